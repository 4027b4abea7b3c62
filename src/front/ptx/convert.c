/* cvt, between any two types. */
#include "front/ptx/instruction.h"

enum { TF32_DROPPED_BITS = 13 };

static bool is_float(ptx_type type) {
    return ptx_type_in(type, FLOATS | HALVES | 1 << PTX_TF32);
}

static ir_value *round_to_integer(ptx_compiler *c, ir_value *x, ptx_modifier rounding) {
    static const ir_op OPS[] = {IR_FROUND, IR_FTRUNC, IR_FFLOOR, IR_FCEIL};
    return ir_op1(&c->b, OPS[rounding - MOD_RNI], x);
}

/* Where either side has 64 bits, a NaN gives the sign bit alone. */
static ir_value *float_to_integer(ptx_compiler *c, ir_value *x, ptx_type to) {
    ir_type type = PTX_TYPES[to].held_as;
    ptx_modifier rounding = ptx_required_choice(c, MOD_RNI, MOD_RPI);
    ir_value *whole = rounding == MOD_RZI ? x : round_to_integer(c, x, rounding);
    whole =
        ir_convert(&c->b, PTX_TYPES[to].is_signed ? IR_FTOS : IR_FTOU, MAX(type, IR_I32), whole);
    whole = ptx_saturate(c, whole, PTX_TYPES[to].is_signed, ir_type_bits(type),
                         PTX_TYPES[to].is_signed);
    whole = ptx_resize(c, whole, type, false);
    if (x->type != IR_F64 && type != IR_I64)
        return whole;
    ir_value *sign = ir_const(&c->b, type, ~low_mask(ir_type_bits(type) - 1));
    return ptx_select(c, ptx_is_nan(c, x), sign, whole);
}

/* For .satfinite. A NaN stays one. */
static ir_value *limit_to_finite(ptx_compiler *c, ir_value *x, ptx_type to) {
    double largest = to == PTX_F16 ? 0x1.ffcp15 : to == PTX_BF16 ? 0x1.fep127 : 0x1.ffcp127;
    ir_value *limited = ptx_op(c, IR_FMIN, x, ir_const_float(&c->b, x->type, largest));
    limited = ptx_op(c, IR_FMAX, limited, ir_const_float(&c->b, x->type, -largest));
    return ptx_select(c, ptx_is_nan(c, x), x, limited);
}

static ir_value *round_to_tf32(ptx_compiler *c, ir_value *x) {
    ir_value *bits =
        ptx_round_off(c, x, TF32_DROPPED_BITS, ptx_has(c, MOD_RNA) ? IR_TO_ZERO : ptx_rounding(c));
    if (ptx_has(c, MOD_RNA)) {
        ir_value *away = ptx_op_const(c, IR_IADD, bits, 1 << (TF32_DROPPED_BITS - 1));
        bits = ptx_select(c, ptx_is_nan(c, x), bits, away);
    }
    return ptx_op_const(c, IR_AND, bits, ~low_mask(TF32_DROPPED_BITS));
}

/* `op` takes x to any float type that the IR has. */
static ir_value *to_float(ptx_compiler *c, ir_op op, ir_value *x, ptx_type to) {
    ir_type type = PTX_TYPES[to].held_as;
    if (ir_type_is_float(type)) {
        c->b.mode.rounding = ptx_rounding(c);
        return ptx_clamp_float(c, x->type == type ? x : ir_convert(&c->b, op, type, x));
    }
    if (x->type == IR_F16)
        x = ir_convert(&c->b, op, IR_F32, x);
    else if (x->type != IR_F32)
        x = ptx_round_to_odd(c, op, &x, 1);
    x = ptx_clamp_float(c, x);
    return to == PTX_TF32 ? round_to_tf32(c, x) : ptx_round_to_bf16(c, x, ptx_rounding(c));
}

static ir_value *convert_one(ptx_compiler *c, ir_value *x, ptx_type from, ptx_type to) {
    bool is_signed = PTX_TYPES[from].is_signed;
    ir_type type = PTX_TYPES[to].held_as;
    c->b.mode = (ir_float_mode){.flush = ptx_has(c, MOD_FTZ) && (from == PTX_F32 || to == PTX_F32)};
    if (!is_float(from) && is_float(to)) {
        x = ptx_resize(c, x, MAX(x->type, IR_I32), is_signed);
        return to_float(c, is_signed ? IR_STOF : IR_UTOF, x, to);
    }
    if (!is_float(from)) {
        if (ptx_has(c, MOD_SAT))
            x = ptx_saturate(c, x, is_signed, ir_type_bits(type), PTX_TYPES[to].is_signed);
        return ptx_resize(c, x, type, is_signed);
    }

    x = ptx_widen(c, x, from);
    if (!is_float(to))
        return float_to_integer(c, x, to);
    /* It flushes only f32: a source, or what an f64 narrows to. No f16 is subnormal as one. */
    if (c->b.mode.flush && x->type == IR_F32)
        x = ptx_op(c, IR_FMUL, x, ir_const_float(&c->b, IR_F32, 1));
    c->b.mode.flush &= from == PTX_F64;
    ptx_modifier rounding = ptx_choice(c, MOD_RNI, MOD_RPI);
    if (rounding != MOD_COUNT)
        x = round_to_integer(c, x, rounding);
    return to_float(c, IR_FRESIZE, ptx_has(c, MOD_SATFINITE) ? limit_to_finite(c, x, to) : x, to);
}

static ir_value *convert(ptx_compiler *c, ir_value **x) {
    ptx_type to = c->instr->type, from = c->instr->opcode->types[1], half = PTX_TYPES[to].half;
    if (PTX_TYPES[from].half || !half != !x[2])
        ptx_fail_instruction(c, "takes one scalar, or two to make a pair");
    if (!half)
        return convert_one(c, x[1], from, to);
    ir_value *low = convert_one(c, x[2], from, half);
    return ptx_pair(c, low, convert_one(c, x[1], from, half));
}

/* The first source goes above the second, and the third above both. */
static ir_value *pack(ptx_compiler *c, ir_value **x) {
    unsigned bits = 8 * ptx_type_bytes(c->instr->type);
    ir_value *packed = x[3] ? x[3] : ir_const_u32(&c->b, 0);
    for (unsigned i = 1; i <= 2; i++) {
        ir_value *part = ptx_saturate(c, x[i], true, bits, ptx_is_signed(c));
        part = ptx_op_const(c, IR_AND, part, low_mask(bits));
        packed = ptx_op(c, IR_OR, ptx_op_const(c, IR_SHL, packed, bits), part);
    }
    return packed;
}

const ptx_form PTX_CONVERT_FORMS[] = {
    {"cvt.pack", BYTES | 1 << PTX_U16 | 1 << PTX_S16, "dww?w", "sat", pack, 0, 0},
    {"cvt", DATA | 1 << PTX_TF32, "dS?S", "rn rz rm rp rna rni rzi rmi rpi ftz sat satfinite relu",
     convert, 0, FORM_RELAXED},
    {0},
};
