#include "front/ptx/types.h"

#include "ir/builder.h"

const ptx_type_info PTX_TYPES[PTX_TYPE_COUNT] = {
    [PTX_NO_TYPE] = {.name = ""},
    [PTX_PRED] = {"pred", .held_as = IR_BOOL},
    [PTX_B8] = {"b8", IR_I8, .scalar = KEEL_U8},
    [PTX_B16] = {"b16", IR_I16, .scalar = KEEL_U16},
    [PTX_B32] = {"b32", IR_I32, .scalar = KEEL_U32},
    [PTX_B64] = {"b64", IR_I64, .scalar = KEEL_U64},
    [PTX_U8] = {"u8", IR_I8, .scalar = KEEL_U8},
    [PTX_U16] = {"u16", IR_I16, .scalar = KEEL_U16},
    [PTX_U32] = {"u32", IR_I32, .scalar = KEEL_U32},
    [PTX_U64] = {"u64", IR_I64, .scalar = KEEL_U64},
    [PTX_S8] = {"s8", IR_I8, KEEL_I8, .is_signed = true},
    [PTX_S16] = {"s16", IR_I16, KEEL_I16, .is_signed = true},
    [PTX_S32] = {"s32", IR_I32, KEEL_I32, .is_signed = true},
    [PTX_S64] = {"s64", IR_I64, KEEL_I64, .is_signed = true},
    [PTX_F16] = {"f16", IR_F16, .scalar = KEEL_F16},
    [PTX_BF16] = {"bf16", IR_I16, .scalar = KEEL_U16},
    [PTX_F32] = {"f32", IR_F32, .scalar = KEEL_F32},
    [PTX_F64] = {"f64", IR_F64, .scalar = KEEL_F64},
    [PTX_U16X2] = {"u16x2", IR_I32, KEEL_U32, .half = PTX_U16},
    [PTX_S16X2] = {"s16x2", IR_I32, KEEL_U32, .half = PTX_S16},
    [PTX_F16X2] = {"f16x2", IR_I32, KEEL_U32, .half = PTX_F16},
    [PTX_BF16X2] = {"bf16x2", IR_I32, KEEL_U32, .half = PTX_BF16},
    [PTX_TF32] = {"tf32", IR_I32, .scalar = KEEL_U32},
};

ptx_type ptx_find_type(const char *name, size_t length) {
    for (ptx_type type = PTX_PRED; type < PTX_TYPE_COUNT; type++) {
        const char *known = PTX_TYPES[type].name;
        if (*known == *name && !strncmp(known, name, length) && !known[length])
            return type;
    }
    return PTX_NO_TYPE;
}

ir_type ptx_integer_type(unsigned bits) {
    return bits == 8 ? IR_I8 : bits == 16 ? IR_I16 : bits == 32 ? IR_I32 : IR_I64;
}

uint64_t ptx_constant_bits(ptx_constant constant, ir_type type) {
    unsigned bits = ir_type_bits(type);
    if (type == IR_BOOL)
        return constant.bits != 0;
    if (constant.kind == CONSTANT_INTEGER && !ir_type_is_float(type))
        return constant.bits;
    if (constant.kind == CONSTANT_INTEGER)
        return ir_float_to_bits(type, constant.is_unsigned ? (double)constant.bits
                                                           : (double)(int64_t)constant.bits);
    ir_type from = constant.kind == CONSTANT_F32 ? IR_F32 : IR_F64;
    if (ir_type_bits(from) == bits)
        return constant.bits;
    return ir_float_to_bits(bits == 64   ? IR_F64
                            : bits == 32 ? IR_F32
                                         : IR_F16,
                            ir_float_from_bits(from, constant.bits));
}
