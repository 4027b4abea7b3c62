/* The built-in functions that count, move, pack and reinterpret bits. */
#include "front/common/formula.h"

enum { WORD_BITS = 32, MAX_PARTS = 4 };

static uint32_t width_of(const ir_value *x) {
    return ir_type_bits(x->type);
}

static ir_value *shift(const calc *m, ir_op op, ir_value *x, uint32_t bits) {
    return bits ? calc_op2(m, op, x, calc_u32(m, bits)) : x;
}

/* ---- Counting. find_msb gives -1 where no bit is set. ---- */

ir_value *formula_trailing_zeros(const calc *m, ir_value *const *x) {
    ir_value *less = calc_sub(m, x[0], calc_bits(m, x[0], 1));
    return calc_op1(m, IR_POPCOUNT, calc_op2(m, IR_AND, less, calc_op1(m, IR_NOT, x[0])));
}

ir_value *formula_first_trailing_bit(const calc *m, ir_value *const *x) {
    return calc_op1(m, IR_FIND_MSB, calc_op2(m, IR_AND, x[0], calc_negate(m, x[0])));
}

/* In a signed number, the first bit that differs from the sign. */
ir_value *formula_first_leading_bit(const calc *m, ir_value *const *x) {
    ir_value *bits = x[0];
    if (m->is_signed)
        bits = calc_op2(m, IR_XOR, bits, shift(m, IR_SSHR, bits, width_of(bits) - 1));
    return calc_op1(m, IR_FIND_MSB, bits);
}

/* ---- Bit fields ---- */

typedef struct field {
    ir_value *offset, *is_empty;
    ir_value *other_bits; /* The width less the field's size. */
} field;

static field field_of(const calc *m, const ir_value *word, ir_value *offset, ir_value *count) {
    ir_value *all = calc_u32(m, width_of(word));
    offset = calc_op2(m, IR_UMIN, offset, all);
    count = calc_op2(m, IR_UMIN, count, calc_sub(m, all, offset));
    ir_value *is_empty = calc_op2(m, IR_IEQ, count, calc_u32(m, 0));
    return (field){offset, is_empty, calc_sub(m, all, count)};
}

ir_value *formula_extract_bits(const calc *m, ir_value *const *x) {
    field f = field_of(m, x[0], x[1], x[2]);
    ir_value *at_top = calc_op2(m, IR_SHL, x[0], calc_sub(m, f.other_bits, f.offset));
    ir_value *bits = calc_shift_right(m, at_top, f.other_bits);
    return calc_select(m, f.is_empty, calc_bits(m, bits, 0), bits);
}

ir_value *formula_insert_bits(const calc *m, ir_value *const *x) {
    field f = field_of(m, x[0], x[2], x[3]);
    ir_value *ones = calc_op2(m, IR_USHR, calc_bits(m, x[0], UINT64_MAX), f.other_bits);
    ir_value *mask =
        calc_select(m, f.is_empty, calc_bits(m, ones, 0), calc_op2(m, IR_SHL, ones, f.offset));
    ir_value *kept = calc_op2(m, IR_AND, x[0], calc_op1(m, IR_NOT, mask));
    return calc_op2(m, IR_OR, kept, calc_op2(m, IR_AND, calc_op2(m, IR_SHL, x[1], f.offset), mask));
}

/* ---- Packing ---- */

static ir_value *field_in_word(const calc *m, ir_value *word, uint32_t index, uint32_t bits,
                               bool is_signed) {
    if (!is_signed)
        return calc_op2(m, IR_AND, shift(m, IR_USHR, word, index * bits),
                        calc_bits(m, word, low_mask(bits)));
    ir_value *at_top = shift(m, IR_SHL, word, WORD_BITS - (index + 1) * bits);
    return shift(m, IR_SSHR, at_top, WORD_BITS - bits);
}

static ir_value *pack_one(const calc *m, packing how, ir_value *x, uint32_t bits) {
    bool is_signed = how == PACK_CLAMPED ? m->is_signed : how == PACK_SNORM;
    double largest = (double)low_mask(bits - is_signed);
    if (how == PACK_CUT)
        return x;
    if (how == PACK_CLAMPED)
        return calc_clamp(m, x, is_signed ? -largest - 1 : 0, largest);
    if (how == PACK_HALF) {
        ir_value *half = calc_convert(m, IR_FRESIZE, IR_F16, x);
        return calc_convert(m, IR_URESIZE, IR_I32, calc_convert(m, IR_BITCAST, IR_I16, half));
    }
    ir_value *scaled =
        calc_mul(m, calc_clamp(m, x, is_signed ? -1 : 0, 1), calc_number(m, x, largest));
    ir_value *rounded = calc_op1(m, IR_FFLOOR, calc_add(m, scaled, calc_number(m, x, 0.5)));
    return calc_convert(m, IR_FTOS, IR_I32, rounded);
}

ir_value *formula_pack(const calc *m, packing how, ir_value *const *x, uint32_t count) {
    uint32_t bits = WORD_BITS / count;
    ir_value *word = NULL;
    for (uint32_t i = 0; i < count; i++) {
        ir_value *part = field_in_word(m, pack_one(m, how, x[i], bits), 0, bits, false);
        part = shift(m, IR_SHL, part, i * bits);
        word = word ? calc_op2(m, IR_OR, word, part) : part;
    }
    return word;
}

static ir_value *unpack_one(const calc *m, packing how, ir_value *word, uint32_t index,
                            uint32_t bits) {
    bool is_signed = how == PACK_CUT ? m->is_signed : how == PACK_SNORM;
    ir_value *x = field_in_word(m, word, index, bits, is_signed);
    if (how == PACK_CUT)
        return x;
    if (how == PACK_HALF) {
        x = calc_convert(m, IR_BITCAST, IR_F16, calc_convert(m, IR_URESIZE, IR_I16, x));
        return calc_convert(m, IR_FRESIZE, IR_F32, x);
    }
    x = calc_convert(m, is_signed ? IR_STOF : IR_UTOF, IR_F32, x);
    x = calc_op2(m, IR_FDIV, x, calc_number(m, x, (double)low_mask(bits - is_signed)));
    return is_signed ? calc_max(m, x, calc_number(m, x, -1)) : x;
}

void formula_unpack(const calc *m, packing how, ir_value *word, uint32_t count, ir_value **out) {
    for (uint32_t i = 0; i < count; i++)
        out[i] = unpack_one(m, how, word, i, WORD_BITS / count);
}

/* ---- Reinterpreting ---- */

static ir_type integer_type(uint32_t bits) {
    return bits == 8 ? IR_I8 : bits == 16 ? IR_I16 : bits == 32 ? IR_I32 : IR_I64;
}

/* Halves each of the integers in place; `parts` has room. */
static void split_parts(const calc *m, ir_value **parts, uint32_t count) {
    for (uint32_t i = count; i--;) {
        ir_value *x = parts[i];
        uint32_t half_bits = width_of(x) / 2;
        ir_value *high = x->type == IR_I64 ? calc_convert(m, IR_HIGH_WORD, IR_I32, x)
                                           : shift(m, IR_USHR, x, half_bits);
        parts[2 * i] = calc_convert(m, IR_URESIZE, integer_type(half_bits), x);
        parts[2 * i + 1] = calc_convert(m, IR_URESIZE, integer_type(half_bits), high);
    }
}

static void join_parts(const calc *m, ir_value **parts, uint32_t count) {
    for (uint32_t i = 0; i < count; i += 2) {
        uint32_t half_bits = width_of(parts[i]);
        ir_value *low = calc_convert(m, IR_URESIZE, IR_I32, parts[i]);
        ir_value *high = calc_convert(m, IR_URESIZE, IR_I32, parts[i + 1]);
        ir_value *both = half_bits == WORD_BITS
                             ? calc_compute(m, IR_JOIN, IR_I64, (ir_value *[]){low, high}, 2)
                             : calc_op2(m, IR_OR, low, shift(m, IR_SHL, high, half_bits));
        parts[i / 2] = calc_convert(m, IR_URESIZE, integer_type(2 * half_bits), both);
    }
}

void formula_bitcast(const calc *m, ir_value *const *x, uint32_t count, ir_type to,
                     uint32_t to_count, ir_value **out) {
    ir_value *parts[MAX_PARTS] = {0};
    for (uint32_t i = 0; i < count; i++)
        parts[i] = calc_convert(m, IR_BITCAST, integer_type(width_of(x[i])), x[i]);
    for (; count < to_count; count *= 2)
        split_parts(m, parts, count);
    for (; count > to_count; count /= 2)
        join_parts(m, parts, count);
    for (uint32_t i = 0; i < count; i++)
        out[i] = calc_convert(m, IR_BITCAST, to, parts[i]);
}
