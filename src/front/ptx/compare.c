/* Comparisons and selections. */
#include <float.h>
#include <math.h>

#include "front/ptx/instruction.h"

static ir_value *compare_integers(ptx_compiler *c, ptx_modifier test, bool is_signed, ir_value *x,
                                  ir_value *y) {
    if (test > MOD_HS)
        ptx_fail_instruction(c, "compares only floats in this way");
    if (test >= MOD_LO)
        return compare_integers(c, test - MOD_LO + MOD_LT, false, x, y);
    ir_op less = is_signed ? IR_SLT : IR_ULT, at_most = is_signed ? IR_SLE : IR_ULE;
    switch (test) {
    case MOD_EQ: return ptx_op(c, IR_IEQ, x, y);
    case MOD_NE: return ptx_op(c, IR_INE, x, y);
    case MOD_LT: return ptx_op(c, less, x, y);
    case MOD_LE: return ptx_op(c, at_most, x, y);
    case MOD_GT: return ptx_op(c, less, y, x);
    default: return ptx_op(c, at_most, y, x);
    }
}

/* A test that also holds for a NaN is the negation of the opposite test. */
static ir_value *compare_floats(ptx_compiler *c, ptx_modifier test, ir_value *x, ir_value *y) {
    switch (test) {
    case MOD_EQ: return ptx_op(c, IR_FEQ, x, y);
    case MOD_NEU: return ptx_op(c, IR_FNE, x, y);
    case MOD_LT: return ptx_op(c, IR_FLT, x, y);
    case MOD_LE: return ptx_op(c, IR_FLE, x, y);
    case MOD_GT: return ptx_op(c, IR_FLT, y, x);
    case MOD_GE: return ptx_op(c, IR_FLE, y, x);
    case MOD_NE: {
        ir_value *is_less = ptx_op(c, IR_FLT, x, y);
        return ptx_op(c, IR_OR, is_less, ptx_op(c, IR_FLT, y, x));
    }
    case MOD_UNORDERED: {
        ir_value *is_first_nan = ptx_is_nan(c, x);
        return ptx_op(c, IR_OR, is_first_nan, ptx_is_nan(c, y));
    }
    case MOD_EQU: return ptx_not(c, compare_floats(c, MOD_NE, x, y));
    case MOD_LTU: return ptx_not(c, compare_floats(c, MOD_GE, x, y));
    case MOD_LEU: return ptx_not(c, compare_floats(c, MOD_GT, x, y));
    case MOD_GTU: return ptx_not(c, compare_floats(c, MOD_LE, x, y));
    case MOD_GEU: return ptx_not(c, compare_floats(c, MOD_LT, x, y));
    case MOD_NUM: return ptx_not(c, compare_floats(c, MOD_UNORDERED, x, y));
    default: ptx_fail_instruction(c, "compares only integers in this way");
    }
}

static ir_value *compare(ptx_compiler *c, ptx_type type, ir_value *x, ir_value *y) {
    ptx_modifier test = ptx_required_choice(c, MOD_EQ, MOD_UNORDERED);
    if (!ptx_type_in(type, FLOATS | HALVES))
        return compare_integers(c, test, PTX_TYPES[type].is_signed, x, y);
    c->b.mode.flush = ptx_has(c, MOD_FTZ) && type == PTX_F32;
    x = ptx_flush(c, ptx_widen(c, x, type));
    return compare_floats(c, test, x, ptx_flush(c, ptx_widen(c, y, type)));
}

static ir_value *compare_halves(ptx_compiler *c, ptx_type pair, ir_value **x, unsigned index) {
    ptx_type half = PTX_TYPES[pair].half;
    ir_value *left = ptx_part(c, x[1], PTX_TYPES[half].held_as, index);
    return compare(c, half, left, ptx_part(c, x[2], left->type, index));
}

/* `other` may be NULL. */
static ir_value *combine(ptx_compiler *c, ir_value *holds, ir_value *other) {
    if (!other)
        return holds;
    return ptx_op(c, IR_AND + (ptx_required_choice(c, MOD_AND, MOD_XOR) - MOD_AND), holds, other);
}

static ir_value *set_predicate(ptx_compiler *c, ir_value **x) {
    const ptx_instr *instr = c->instr;
    bool is_pair = PTX_TYPES[instr->type].half;
    ir_value *holds =
        is_pair ? compare_halves(c, instr->type, x, 0) : compare(c, instr->type, x[1], x[2]);
    if (instr->second_result.kind != OPERAND_SINK) {
        ir_value *second = is_pair ? compare_halves(c, instr->type, x, 1) : ptx_not(c, holds);
        ptx_write_to(c, &instr->second_result, combine(c, second, x[3]));
    }
    return combine(c, holds, x[3]);
}

static uint64_t bits_for_true(ptx_type type) {
    ir_type held_as = PTX_TYPES[type].held_as;
    if (type == PTX_BF16)
        return f32_to_bits(1) >> 16;
    return ir_type_is_float(held_as) ? ir_float_to_bits(held_as, 1) : UINT64_MAX;
}

static ir_value *set(ptx_compiler *c, ir_value **x) {
    ptx_type to = c->instr->type, from = c->instr->opcode->types[1];
    if (!PTX_TYPES[from].half) {
        ir_value *holds = combine(c, compare(c, from, x[1], x[2]), x[3]);
        return ptx_choose(c, holds, PTX_TYPES[to].held_as, bits_for_true(to), 0);
    }
    ir_value *halves[2];
    for (unsigned i = 0; i < 2; i++) {
        ir_value *holds = combine(c, compare_halves(c, from, x, i), x[3]);
        halves[i] = ptx_choose(c, holds, IR_I16, bits_for_true(PTX_TYPES[to].half), 0);
    }
    return ptx_pair(c, halves[0], halves[1]);
}

static ir_value *select_by_predicate(ptx_compiler *c, ir_value **x) {
    return ptx_select(c, x[3], x[1], x[2]);
}

static ir_value *select_by_sign(ptx_compiler *c, ir_value **x) {
    c->b.mode.flush = ptx_has(c, MOD_FTZ);
    ir_op at_most = ir_type_is_float(x[3]->type) ? IR_FLE : IR_SLE;
    return ptx_select(c, ptx_op(c, at_most, ir_const(&c->b, x[3]->type, 0), x[3]), x[1], x[2]);
}

/* PTX counts zero as normal. */
static ir_value *test_property(ptx_compiler *c, ir_value **x) {
    ptx_modifier property = ptx_required_choice(c, MOD_FINITE, MOD_SUBNORMAL);
    ir_type type = x[1]->type;
    ir_value *size = ir_op1(&c->b, IR_FABS, x[1]),
             *infinity = ir_const_float(&c->b, type, INFINITY);
    switch (property) {
    case MOD_FINITE: return ptx_op(c, IR_FLT, size, infinity);
    case MOD_INFINITE: return ptx_op(c, IR_FEQ, size, infinity);
    case MOD_NUMBER: return ptx_op(c, IR_FEQ, size, size);
    case MOD_NOTANUMBER: return ptx_is_nan(c, size);
    default: break;
    }
    ir_value *least_normal = ir_const_float(&c->b, type, type == IR_F32 ? FLT_MIN : DBL_MIN);
    ir_value *is_tiny = ptx_op(c, IR_FLT, size, least_normal);
    ir_value *is_subnormal = ptx_op(c, IR_AND, is_tiny, ptx_op_const(c, IR_FNE, size, 0));
    if (property == MOD_SUBNORMAL)
        return is_subnormal;
    ir_value *is_finite = ptx_op(c, IR_FLT, size, infinity);
    return ptx_op(c, IR_AND, is_finite, ptx_not(c, is_subnormal));
}

#define TESTS "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan and or xor ftz"

const ptx_form PTX_COMPARE_FORMS[] = {
    {"setp", DATA, "dTT?p", TESTS, set_predicate, 0, 0},
    {"set", DATA, "dSS?p", TESTS, set, 0, 0},
    {"selp", DATA, "dTTp", "", select_by_predicate, 0, 0},
    {"slct", DATA, "dTTS", "ftz", select_by_sign, 0, 0},
    {"testp", FLOATS, "dT", "finite infinite number notanumber normal subnormal", test_property, 0,
     0},
    {0},
};
