/* The built-in functions that count, move, pack and reinterpret bits. */
#include "front/wgsl/builtin.h"

enum { WORD_BITS = 32 };

static uint32_t width_of(const ir_value *x) {
    return ir_type_bits(x->type);
}

static ir_value *shift(const wgsl_calc *m, ir_value *x, wgsl_token_kind way, uint32_t bits) {
    return bits ? wgsl_apply(m, x, way, wgsl_u32(m, bits)) : x;
}

/* ---- Counting. find_msb gives -1 where no bit is set. ---- */

ir_value *wgsl_count_trailing_zeros(const wgsl_calc *m, ir_value *x) {
    ir_value *less = wgsl_sub(m, x, wgsl_bits(m, 1));
    return wgsl_op1(m, IR_POPCOUNT, wgsl_op2(m, IR_AND, less, wgsl_op1(m, IR_NOT, x)));
}

EACH(trailing_zeros) {
    return wgsl_count_trailing_zeros(m, x[0]);
}

EACH(leading_zeros) {
    return wgsl_sub(m, wgsl_bits(m, width_of(x[0]) - 1), wgsl_op1(m, IR_FIND_MSB, x[0]));
}

EACH(first_trailing_bit) {
    return wgsl_op1(m, IR_FIND_MSB, wgsl_op2(m, IR_AND, x[0], wgsl_negate(m, x[0])));
}

/* In a signed number, the first bit that differs from the sign. */
EACH(first_leading_bit) {
    ir_value *bits = x[0];
    if (wgsl_in(m->scalar, SCALARS_SIGNED))
        bits = wgsl_op2(m, IR_XOR, bits, shift(m, bits, TOKEN_SHIFT_RIGHT, width_of(bits) - 1));
    return wgsl_op1(m, IR_FIND_MSB, bits);
}

/* ---- Bit fields ---- */

typedef struct field {
    ir_value *offset, *is_empty;
    ir_value *other_bits; /* The width less the field's size. */
} field;

/* From the last two arguments, cut to fit the word. */
static field field_of(const wgsl_call *call, ir_value *const *x) {
    uint32_t first = call->arg_count - 2, width = width_of(x[0]);
    wgsl_calc m = wgsl_calc_of_pair(call, first);
    m.scalar = WGSL_U32;
    if (m.stage != STAGE_RUNTIME && x[first]->bits + x[first + 1]->bits > width)
        wgsl_fail_early(m.c, m.stage, m.at, "offset + count must be at most %u", width);

    ir_value *all = wgsl_u32(&m, width), *offset = wgsl_min(&m, x[first], all);
    ir_value *count = wgsl_min(&m, x[first + 1], wgsl_sub(&m, all, offset));
    ir_value *is_empty = wgsl_apply(&m, count, TOKEN_EQUAL, wgsl_u32(&m, 0));
    return (field){offset, is_empty, wgsl_sub(&m, all, count)};
}

EACH(extract_bits) {
    field f = field_of(call, x);
    ir_value *at_top = wgsl_op2(m, IR_SHL, x[0], wgsl_op2(m, IR_ISUB, f.other_bits, f.offset));
    ir_value *bits = wgsl_apply(m, at_top, TOKEN_SHIFT_RIGHT, f.other_bits);
    return wgsl_select(m, f.is_empty, wgsl_bits(m, 0), bits);
}

EACH(insert_bits) {
    field f = field_of(call, x);
    ir_value *ones = wgsl_op2(m, IR_USHR, wgsl_bits(m, UINT64_MAX), f.other_bits);
    ir_value *mask =
        wgsl_select(m, f.is_empty, wgsl_bits(m, 0), wgsl_op2(m, IR_SHL, ones, f.offset));
    ir_value *kept = wgsl_op2(m, IR_AND, x[0], wgsl_op1(m, IR_NOT, mask));
    return wgsl_op2(m, IR_OR, kept, wgsl_op2(m, IR_AND, wgsl_op2(m, IR_SHL, x[1], f.offset), mask));
}

/* ---- Packing ---- */

typedef enum packing { CUT, CLAMPED, UNORM, SNORM, HALF } packing;

/* Extends it as the calculation's integer type asks. */
static ir_value *field_in_word(const wgsl_calc *m, ir_value *word, uint32_t index, uint32_t bits) {
    if (m->scalar == WGSL_U32)
        return wgsl_op2(m, IR_AND, shift(m, word, TOKEN_SHIFT_RIGHT, index * bits),
                        wgsl_bits(m, low_mask(bits)));
    ir_value *at_top = shift(m, word, TOKEN_SHIFT_LEFT, WORD_BITS - (index + 1) * bits);
    return shift(m, at_top, TOKEN_SHIFT_RIGHT, WORD_BITS - bits);
}

static ir_value *pack_one(const wgsl_calc *m, packing how, ir_value *x, uint32_t bits) {
    bool is_signed = how == SNORM || m->scalar == WGSL_I32;
    double largest = (double)low_mask(bits - is_signed);
    if (how == CUT)
        return x;
    if (how == CLAMPED)
        return wgsl_clamp(m, x, is_signed ? -largest - 1 : 0, largest);
    if (how == HALF) {
        ir_value *half = wgsl_convert_by(m, IR_BITCAST, IR_I16, wgsl_cast(m, x, WGSL_F16));
        return wgsl_convert_by(m, IR_URESIZE, IR_I32, half);
    }
    ir_value *scaled =
        wgsl_mul(m, wgsl_clamp(m, x, is_signed ? -1 : 0, 1), wgsl_number(m, largest));
    ir_value *rounded = wgsl_op1(m, IR_FFLOOR, wgsl_add(m, scaled, wgsl_number(m, 0.5)));
    return wgsl_convert_by(m, IR_FTOS, IR_I32, rounded);
}

WHOLE(pack) {
    wgsl_calc word = wgsl_as(m, WGSL_U32);
    uint32_t count = call->args[0].type->count, bits = WORD_BITS / count;
    for (uint32_t i = 0; i < count; i++) {
        ir_value *part = pack_one(m, call->builtin->variant, call->args[0].scalars[i], bits);
        part = shift(&word, field_in_word(&word, part, 0, bits), TOKEN_SHIFT_LEFT, i * bits);
        out->scalars[0] = i ? wgsl_op2(&word, IR_OR, out->scalars[0], part) : part;
    }
}

static ir_value *unpack_one(const wgsl_calc *m, packing how, ir_value *word, uint32_t index,
                            uint32_t bits) {
    wgsl_calc integer = wgsl_as(m, how == CUT ? m->scalar : how == SNORM ? WGSL_I32 : WGSL_U32);
    ir_value *x = field_in_word(&integer, word, index, bits);
    if (how == CUT)
        return x;
    if (how == HALF) {
        x = wgsl_convert_by(m, IR_BITCAST, IR_F16, wgsl_convert_by(m, IR_URESIZE, IR_I16, x));
        return wgsl_convert_by(m, IR_FRESIZE, IR_F32, x);
    }
    ir_value *largest = wgsl_number(m, (double)low_mask(bits - (how == SNORM)));
    x = wgsl_div(m, wgsl_cast(&integer, x, WGSL_F32), largest);
    return how == SNORM ? wgsl_max(m, x, wgsl_number(m, -1)) : x;
}

WHOLE(unpack) {
    uint32_t count = out->type->count;
    for (uint32_t i = 0; i < count; i++)
        out->scalars[i] =
            unpack_one(m, call->builtin->variant, call->args[0].scalars[0], i, WORD_BITS / count);
}

EACH(packed_dot) {
    ir_value *bytes[2][4];
    for (uint32_t side = 0; side < 2; side++)
        for (uint32_t i = 0; i < 4; i++)
            bytes[side][i] = field_in_word(m, x[side], i, 8);
    return wgsl_dot(m, bytes[0], 1, bytes[1], 4);
}

/* ---- bitcast ---- */

static ir_type integer_type(uint32_t size_bytes) {
    return size_bytes == 2 ? IR_I16 : size_bytes == 4 ? IR_I32 : IR_I64;
}

/* Halves each of the integers in place; `parts` has room. */
static void split_parts(const wgsl_calc *m, ir_value **parts, uint32_t count) {
    for (uint32_t i = count; i--;) {
        ir_value *x = parts[i];
        ir_type half = x->type == IR_I64 ? IR_I32 : IR_I16;
        ir_value *high = half == IR_I32 ? wgsl_convert_by(m, IR_HIGH_WORD, half, x)
                                        : shift(m, x, TOKEN_SHIFT_RIGHT, WORD_BITS / 2);
        parts[2 * i] = wgsl_convert_by(m, IR_URESIZE, half, x);
        parts[2 * i + 1] = wgsl_convert_by(m, IR_URESIZE, half, high);
    }
}

static void join_parts(const wgsl_calc *m, ir_value **parts, uint32_t count) {
    for (uint32_t i = 0; i < count; i += 2) {
        bool are_words = parts[i]->type == IR_I32;
        ir_value *low = wgsl_convert_by(m, IR_URESIZE, IR_I32, parts[i]);
        ir_value *high = wgsl_convert_by(m, IR_URESIZE, IR_I32, parts[i + 1]);
        parts[i / 2] =
            are_words ? wgsl_compute(m, IR_JOIN, IR_I64, (ir_value *[]){low, high}, 2)
                      : wgsl_op2(m, IR_OR, low, shift(m, high, TOKEN_SHIFT_LEFT, WORD_BITS / 2));
    }
}

/* Abstract integers count as u32 only where the result is made of u32s, and none is negative. */
static wgsl_value bitcast_source(wgsl_compiler *c, wgsl_value x, const wgsl_type *to) {
    bool as_unsigned = x.type->scalar == WGSL_ABSTRACT_INT && to->scalar == WGSL_U32;
    for (uint32_t i = 0; as_unsigned && i < x.type->scalar_count; i++)
        as_unsigned = x.scalars[i]->bits <= INT64_MAX;
    return as_unsigned ? wgsl_convert_scalars(c, x, WGSL_U32) : wgsl_concrete(c, x);
}

static bool is_numeric(const wgsl_type *type) {
    return wgsl_is_scalar_or_vector(type) && wgsl_in(type->scalar, SCALARS_NUMBER);
}

/* No constant is infinite or a NaN, but naga's users spell those so. They become run-time values.
 */
static wgsl_stage stage_of_bitcast(wgsl_compiler *c, wgsl_value result) {
    for (uint32_t i = 0; i < result.type->count; i++) {
        const ir_value *x = result.scalars[i];
        if (result.stage == STAGE_RUNTIME || wgsl_is_valid_constant(c, result.type->scalar, x))
            continue;
        if (c->function)
            return STAGE_RUNTIME;
        wgsl_fail_early(c, result.stage, result.at, "a constant must be finite; use 'let'");
    }
    return result.stage;
}

WHOLE(bitcast) {
    const wgsl_type *to = call->template;
    wgsl_value from = bitcast_source(m->c, call->args[0], to);
    if (!is_numeric(from.type) || !is_numeric(to) || from.type->size_bytes != to->size_bytes)
        wgsl_fail(m->c, m->at, "bitcast cannot make %s from %s", wgsl_type_name(m->c, to),
                  wgsl_type_name(m->c, from.type));

    wgsl_calc bits = wgsl_as(m, WGSL_U32);
    ir_value *parts[4] = {0};
    uint32_t count = from.type->count;
    ir_type part_type = integer_type(from.type->size_bytes / count);
    for (uint32_t i = 0; i < count; i++)
        parts[i] = wgsl_convert_by(&bits, IR_BITCAST, part_type, from.scalars[i]);
    for (; count < to->count; count *= 2)
        split_parts(&bits, parts, count);
    for (; count > to->count; count /= 2)
        join_parts(&bits, parts, count);

    *out = wgsl_new_value(m->c, m->at, to, m->stage);
    for (uint32_t i = 0; i < count; i++)
        out->scalars[i] = wgsl_convert_by(&bits, IR_BITCAST, WGSL_SCALARS[to->scalar].ir, parts[i]);
    out->stage = stage_of_bitcast(m->c, *out);
}

const wgsl_builtin WGSL_BIT_BUILTINS[] = {
    {"bitcast", "-:a", .whole = bitcast, .has_template = true},
    {"countLeadingZeros", "T:T", SCALARS_CONCRETE_INT, .each = leading_zeros},
    {"countOneBits", "T:T", SCALARS_CONCRETE_INT, .op = IR_POPCOUNT},
    {"countTrailingZeros", "T:T", SCALARS_CONCRETE_INT, .each = trailing_zeros},
    {"dot4I8Packed", "S:uu", SCALARS_I32, .each = packed_dot},
    {"dot4U8Packed", "S:uu", SCALARS_U32, .each = packed_dot},
    {"extractBits", "T:Tuu", SCALARS_CONCRETE_INT, .each = extract_bits},
    {"firstLeadingBit", "T:T", SCALARS_CONCRETE_INT, .each = first_leading_bit},
    {"firstTrailingBit", "T:T", SCALARS_CONCRETE_INT, .each = first_trailing_bit},
    {"insertBits", "T:TTuu", SCALARS_CONCRETE_INT, .each = insert_bits},
    {"reverseBits", "T:T", SCALARS_CONCRETE_INT, .op = IR_REVERSE},
    {"pack2x16float", "u:2", SCALARS_F32, .variant = HALF, .whole = pack},
    {"pack2x16snorm", "u:2", SCALARS_F32, .variant = SNORM, .whole = pack},
    {"pack2x16unorm", "u:2", SCALARS_F32, .variant = UNORM, .whole = pack},
    {"pack4x8snorm", "u:4", SCALARS_F32, .variant = SNORM, .whole = pack},
    {"pack4x8unorm", "u:4", SCALARS_F32, .variant = UNORM, .whole = pack},
    {"pack4xI8", "u:4", SCALARS_I32, .variant = CUT, .whole = pack},
    {"pack4xI8Clamp", "u:4", SCALARS_I32, .variant = CLAMPED, .whole = pack},
    {"pack4xU8", "u:4", SCALARS_U32, .variant = CUT, .whole = pack},
    {"pack4xU8Clamp", "u:4", SCALARS_U32, .variant = CLAMPED, .whole = pack},
    {"unpack2x16float", "2:u", SCALARS_F32, .variant = HALF, .whole = unpack},
    {"unpack2x16snorm", "2:u", SCALARS_F32, .variant = SNORM, .whole = unpack},
    {"unpack2x16unorm", "2:u", SCALARS_F32, .variant = UNORM, .whole = unpack},
    {"unpack4x8snorm", "4:u", SCALARS_F32, .variant = SNORM, .whole = unpack},
    {"unpack4x8unorm", "4:u", SCALARS_F32, .variant = UNORM, .whole = unpack},
    {"unpack4xI8", "4:u", SCALARS_I32, .variant = CUT, .whole = unpack},
    {"unpack4xU8", "4:u", SCALARS_U32, .variant = CUT, .whole = unpack},
    {.name = ""},
};
