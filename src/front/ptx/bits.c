/* Shifts, bit fields, bit counts and truth tables. */
#include "front/ptx/instruction.h"

enum { BYTE_MASK = 0xff };

static ir_value *invert(ptx_compiler *c, ir_value **x) {
    return ptx_not(c, x[1]);
}

static ir_value *is_zero(ptx_compiler *c, ir_value **x) {
    return ptx_choose(c, ptx_op_const(c, IR_IEQ, x[1], 0), x[1]->type, 1, 0);
}

/* Bits of x where the mask is set, else of y. */
static ir_value *blend(ptx_compiler *c, ir_value *mask, ir_value *x, ir_value *y) {
    ir_value *from_x = ptx_op(c, IR_AND, x, mask);
    return ptx_op(c, IR_OR, from_x, ptx_op(c, IR_AND, y, ptx_not(c, mask)));
}

/* Splits the table on its first input, until it has none. */
static ir_value *apply_table(ptx_compiler *c, uint64_t table, ir_value **inputs, unsigned count) {
    if (!count)
        return ir_const(&c->b, IR_I32, -(table & 1));
    unsigned half = 1U << (count - 1);
    uint64_t low = table & low_mask(half), high = table >> half & low_mask(half);
    ir_value *if_clear = apply_table(c, low, inputs + 1, count - 1);
    if (low == high)
        return if_clear;
    if ((low ^ high) == low_mask(half))
        return ptx_op(c, IR_XOR, *inputs, if_clear);
    return blend(c, *inputs, apply_table(c, high, inputs + 1, count - 1), if_clear);
}

static ir_value *truth_table(ptx_compiler *c, ir_value **x) {
    uint64_t table;
    if (!ir_as_const(x[4], &table))
        ptx_fail(&c->lex, c->instr->operands[4].token, "the table is a constant");
    ir_value *result = apply_table(c, table, x + 1, 3);
    if (x[5]) {
        ir_op op = ptx_required_choice(c, MOD_AND, MOD_OR) == MOD_AND ? IR_AND : IR_OR;
        ptx_write_to(c, &c->instr->second_result,
                     ptx_op(c, op, ptx_op_const(c, IR_INE, result, 0), x[5]));
    }
    return result;
}

/* ---- Shifts ---- */

static ir_value *shift(ptx_compiler *c, ir_value **x) {
    ir_op op = ptx_variant(c);
    return ptx_shift(c, op == IR_USHR && ptx_is_signed(c) ? IR_SSHR : op, x[1], x[2]);
}

ir_value *ptx_clamp_or_wrap(ptx_compiler *c, ir_value *count) {
    bool clamps = ptx_required_choice(c, MOD_CLAMP, MOD_WRAP) == MOD_CLAMP;
    return clamps ? ptx_op_const(c, IR_UMIN, count, 32) : ptx_op_const(c, IR_AND, count, 31);
}

static ir_value *funnel_shift(ptx_compiler *c, ir_value **x) {
    bool goes_left = ptx_required_choice(c, MOD_LEFT, MOD_RIGHT) == MOD_LEFT;
    ir_value *count = ptx_clamp_or_wrap(c, x[3]);
    ir_value *both = ptx_op(c, goes_left ? IR_SHL : IR_USHR, ptx_pair(c, x[1], x[2]), count);
    return ptx_part(c, both, IR_I32, goes_left);
}

static ir_value *permute(ptx_compiler *c, ir_value **x) {
    /* The selectors that each mode gives for the four values of its own. */
    static const uint16_t MODES[][4] = {
        {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
        {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
        {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
    ptx_modifier mode = ptx_choice(c, MOD_F4E, MOD_RC16);
    ir_value *selector = x[3];
    if (mode != MOD_COUNT) {
        uint64_t row;
        memcpy(&row, MODES[mode - MOD_F4E], sizeof row);
        selector =
            ptx_op(c, IR_USHR, ir_const(&c->b, IR_I64, row), ptx_op_const(c, IR_SHL, selector, 4));
        selector = ptx_resize(c, selector, IR_I32, false);
    }
    return ir_op3(&c->b, IR_PERMUTE, x[1], x[2], selector);
}

/* ---- Fields ---- */

static ir_value *low_ones(ptx_compiler *c, ir_type type, ir_value *count) {
    return ptx_not(c, ptx_shift(c, IR_SHL, ir_const(&c->b, type, UINT64_MAX), count));
}

/* Keeps the low `length` bits. */
static ir_value *extend(ptx_compiler *c, ir_value *x, ir_value *length) {
    if (!ptx_is_signed(c))
        return ptx_op(c, IR_AND, x, low_ones(c, x->type, length));
    ir_value *bits = ir_const_u32(&c->b, ir_type_bits(x->type));
    ir_value *spare = ptx_op(c, IR_ISUB, bits, ptx_op(c, IR_UMIN, length, bits));
    return ptx_shift(c, IR_SSHR, ptx_shift(c, IR_SHL, x, spare), spare);
}

static ir_value *extract(ptx_compiler *c, ir_value **x) {
    ir_value *start = ptx_op_const(c, IR_AND, x[2], BYTE_MASK);
    ir_value *field = ptx_shift(c, ptx_is_signed(c) ? IR_SSHR : IR_USHR, x[1], start);
    return extend(c, field, ptx_op_const(c, IR_AND, x[3], BYTE_MASK));
}

static ir_value *insert(ptx_compiler *c, ir_value **x) {
    ir_value *start = ptx_op_const(c, IR_AND, x[3], BYTE_MASK);
    ir_value *mask = low_ones(c, x[1]->type, ptx_op_const(c, IR_AND, x[4], BYTE_MASK));
    mask = ptx_shift(c, IR_SHL, mask, start);
    return blend(c, mask, ptx_op(c, IR_SHL, x[1], start), x[2]);
}

static ir_value *extend_low(ptx_compiler *c, ir_value **x) {
    return extend(c, x[1], ptx_clamp_or_wrap(c, x[2]));
}

static ir_value *make_mask(ptx_compiler *c, ir_value **x) {
    ir_value *ones = low_ones(c, IR_I32, ptx_clamp_or_wrap(c, x[2]));
    return ptx_shift(c, IR_SHL, ones, ptx_clamp_or_wrap(c, x[1]));
}

/* ---- Counts ---- */

static ir_value *count_with(ptx_compiler *c, ir_op op, ir_value *x) {
    return ptx_resize(c, ir_op1(&c->b, op, x), IR_I32, false);
}

static ir_value *count_ones(ptx_compiler *c, ir_value **x) {
    return count_with(c, IR_POPCOUNT, x[1]);
}

static ir_value *from_top(ptx_compiler *c, ir_type type, ir_value *index) {
    return ptx_op(c, IR_ISUB, ir_const_u32(&c->b, ir_type_bits(type) - 1), index);
}

static ir_value *count_leading_zeros(ptx_compiler *c, ir_value **x) {
    return from_top(c, x[1]->type, count_with(c, IR_FIND_MSB, x[1]));
}

static ir_value *find_top_bit(ptx_compiler *c, ir_value **x) {
    ir_value *bits = x[1];
    if (ptx_is_signed(c))
        bits =
            ptx_op(c, IR_XOR, bits, ptx_op_const(c, IR_SSHR, bits, ir_type_bits(bits->type) - 1));
    ir_value *index = count_with(c, IR_FIND_MSB, bits);
    if (!ptx_has(c, MOD_SHIFTAMT))
        return index;
    ir_value *is_missing = ptx_op_const(c, IR_IEQ, bits, 0);
    return ptx_select(c, is_missing, index, from_top(c, bits->type, index));
}

static ir_value *reverse(ptx_compiler *c, ir_value **x) {
    return ir_op1(&c->b, IR_REVERSE, x[1]);
}

/* A search downward is one upward in the mirror image. It halves the range five times. */
static ir_value *find_nth_bit(ptx_compiler *c, ir_value **x) {
    ir_value *goes_down = ptx_op_const(c, IR_SLT, x[3], 0);
    ir_value *mirror = ptx_choose(c, goes_down, IR_I32, 31, 0);
    ir_value *base = ptx_op(c, IR_XOR, x[2], mirror);
    ir_value *range = ptx_choose(c, ptx_op_const(c, IR_IEQ, x[3], 0), IR_I32, 1, UINT32_MAX);
    ir_value *bits = ptx_select(c, goes_down, reverse(c, x), x[1]);
    bits = ptx_op(c, IR_AND, bits, ptx_op(c, IR_SHL, range, base));

    ir_value *wanted = ptx_op_const(c, IR_UMAX, ir_op1(&c->b, IR_IABS, x[3]), 1);
    ir_value *index = ir_const_u32(&c->b, 0);
    for (unsigned step = 16; step; step /= 2) {
        ir_value *next = ptx_op_const(c, IR_IADD, index, step);
        ir_value *below = ptx_op(c, IR_AND, bits, low_ones(c, IR_I32, next));
        index = ptx_select(c, ptx_op(c, IR_ULT, count_with(c, IR_POPCOUNT, below), wanted), next,
                           index);
    }
    ir_value *is_found = ptx_op(c, IR_ULE, wanted, count_with(c, IR_POPCOUNT, bits));
    return ptx_select(c, is_found, ptx_op(c, IR_XOR, index, mirror),
                      ir_const_u32(&c->b, UINT32_MAX));
}

const ptx_form PTX_BIT_FORMS[] = {
    {"not", INTEGERS | PREDICATES, "dT", "", invert, 0, 0},
    {"cnot", INTEGERS, "dT", "", is_zero, 0, 0},
    {"lop3", WORDS, "dwwww?p", "and or", truth_table, 0, 0},
    {"shl", INTEGERS, "dTw", "", shift, IR_SHL, 0},
    {"shr", INTEGERS, "dTw", "", shift, IR_USHR, 0},
    {"shf", WORDS, "dwww", "l r clamp wrap", funnel_shift, 0, 0},
    {"prmt", WORDS, "dwww", "f4e b4e rc8 ecl ecr rc16", permute, 0, 0},
    {"bfe", WORDS | LONGS, "dTww", "", extract, 0, 0},
    {"bfi", WORDS | LONGS, "dTTww", "", insert, 0, 0},
    {"szext", WORDS, "dww", "clamp wrap", extend_low, 0, 0},
    {"bmsk", WORDS, "dww", "clamp wrap", make_mask, 0, 0},
    {"popc", WORDS | LONGS, "dT", "", count_ones, 0, 0},
    {"clz", WORDS | LONGS, "dT", "", count_leading_zeros, 0, 0},
    {"bfind", WORDS | LONGS, "dT", "shiftamt", find_top_bit, 0, 0},
    {"brev", WORDS | LONGS, "dT", "", reverse, 0, 0},
    {"fns", WORDS, "dwww", "", find_nth_bit, 0, 0},
    {0},
};
