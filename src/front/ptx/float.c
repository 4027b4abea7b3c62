/* Float arithmetic, and the approximations of the special function unit. */
#include <assert.h>
#include <math.h>

#include "front/ptx/instruction.h"

/* ---- Arithmetic ---- */

/* Sets the builder's mode, and brings the sources into a type that the IR computes with. Returns
 * their number. */
static uint32_t prepare(ptx_compiler *c, ir_value **x) {
    c->b.mode = (ir_float_mode){.flush = ptx_has(c, MOD_FTZ) &&
                                         (c->instr->type == PTX_F32 || c->instr->type == PTX_F16)};
    uint32_t count = c->instr->operand_count - 1;
    for (uint32_t i = 1; i <= count; i++)
        x[i] = ptx_widen(c, x[i], c->instr->type);
    return count;
}

static ir_value *finish(ptx_compiler *c, ir_value *result) {
    result = ptx_clamp_float(c, result);
    return c->instr->type == PTX_BF16 ? ptx_round_to_bf16(c, result, IR_TO_NEAREST) : result;
}

/* An f32 has more than twice the digits of a bf16, so only a fused sum suffers by rounding twice.
 */
static ir_value *arithmetic(ptx_compiler *c, ir_value **x) {
    ir_op op = ptx_variant(c);
    uint32_t count = prepare(c, x);
    bool is_bf16 = c->instr->type == PTX_BF16;
    if (is_bf16 && op == IR_FFMA)
        return finish(c, ptx_round_to_odd(c, op, x + 1, count));
    c->b.mode.rounding = ptx_rounding(c);
    c->b.mode.contract = op != IR_FFMA && !is_bf16 && ptx_choice(c, MOD_RN, MOD_RP) == MOD_COUNT;
    return finish(c, ir_emit(&c->b, op, x[1]->type, x + 1, count, 1)->results);
}

static uint64_t sign_bit(ir_type type) {
    return (uint64_t)1 << (ir_type_bits(type) - 1);
}

static ir_value *change_sign(ptx_compiler *c, ir_value **x) {
    uint64_t sign = sign_bit(x[1]->type);
    if (ptx_type_in(c->instr->type, HALVES)) {
        ir_value *bits = ptx_bits_of(c, ptx_flush(c, x[1]));
        return ptx_variant(c) == IR_FNEG ? ptx_op_const(c, IR_XOR, bits, sign)
                                         : ptx_op_const(c, IR_AND, bits, ~sign);
    }
    prepare(c, x);
    return ir_op1(&c->b, ptx_variant(c), x[1]);
}

static ir_value *with_sign_of(ptx_compiler *c, ir_value *x, ir_value *signed_bits) {
    uint64_t sign = sign_bit(x->type);
    ir_value *magnitude = ptx_op_const(c, IR_AND, ptx_bits_of(c, x), ~sign);
    return ptx_cast(c, ptx_op(c, IR_OR, magnitude, ptx_op_const(c, IR_AND, signed_bits, sign)),
                    x->type);
}

static ir_value *copy_sign(ptx_compiler *c, ir_value **x) {
    return with_sign_of(c, x[2], ptx_bits_of(c, x[1]));
}

static ir_value *min_or_max(ptx_compiler *c, ir_value **x) {
    uint32_t count = prepare(c, x);
    assert(count >= 2);
    ir_value *result = NULL, *any_nan = ir_const_bool(&c->b, false);
    for (uint32_t i = 1; i <= count; i++) {
        ir_value *next = ptx_has(c, MOD_ABS) ? ir_op1(&c->b, IR_FABS, x[i]) : x[i];
        result = result ? ptx_op(c, ptx_variant(c), result, next) : next;
        if (ptx_has(c, MOD_NAN))
            any_nan = ptx_op(c, IR_OR, any_nan, ptx_is_nan(c, next));
    }
    if (ptx_has(c, MOD_XORSIGN)) {
        ir_value *left = ptx_bits_of(c, x[1]);
        any_nan = ptx_op(c, IR_OR, any_nan, ptx_is_nan(c, result));
        result = with_sign_of(c, result, ptx_op(c, IR_XOR, left, ptx_bits_of(c, x[2])));
    }
    return finish(c, ptx_select(c, any_nan, ptx_canonical_nan(c, result->type), result));
}

/* ---- Approximations. The unit flushes subnormals, so without .ftz they are scaled first. ---- */

static const double LEAST_NORMAL = 0x1p-126, LARGEST_INVERTIBLE = 0x1p126, SCALE = 0x1p24;

static ir_value *number(ptx_compiler *c, double value) {
    return ir_const_float(&c->b, IR_F32, value);
}

static ir_value *times(ptx_compiler *c, ir_value *x, ir_value *factor) {
    return ir_is_const(factor, f32_to_bits(1)) ? x : ptx_op(c, IR_FMUL, x, factor);
}

static ir_value *is_subnormal(ptx_compiler *c, ir_value *x) {
    if (ptx_has(c, MOD_FTZ))
        return ir_const_bool(&c->b, false);
    return ptx_op(c, IR_FLT, ir_op1(&c->b, IR_FABS, x), number(c, LEAST_NORMAL));
}

static ir_value *times_if(ptx_compiler *c, ir_value *condition, ir_value *x, ir_value *factor) {
    return ir_is_const(condition, false) ? x : ptx_select(c, condition, times(c, x, factor), x);
}

/* `dividend` is NULL for a reciprocal. */
static ir_value *quick_quotient(ptx_compiler *c, ir_value *dividend, ir_value *divisor,
                                bool has_full_range) {
    ir_value *is_extreme = is_subnormal(c, divisor), *scale = number(c, SCALE);
    if (has_full_range) {
        ir_value *size = ir_op1(&c->b, IR_FABS, divisor);
        ir_value *is_huge = ptx_op(c, IR_FLT, number(c, LARGEST_INVERTIBLE), size);
        scale =
            ptx_select(c, is_huge, number(c, 0.25), ptx_has(c, MOD_FTZ) ? number(c, 0.25) : scale);
        is_extreme = ptx_op(c, IR_OR, is_huge, is_extreme);
    }
    ir_value *inverse = ir_op1(&c->b, IR_QUICK_RCP, times_if(c, is_extreme, divisor, scale));
    return dividend ? times(c, inverse, times_if(c, is_extreme, dividend, scale))
                    : times_if(c, is_extreme, inverse, scale);
}

/* Also rcp, which has one source. */
static ir_value *divide(ptx_compiler *c, ir_value **x) {
    uint32_t count = prepare(c, x);
    ir_value *divisor = x[count], *dividend = count > 1 ? x[1] : NULL;
    if (ptx_has(c, MOD_APPROX) && divisor->type == IR_F64 && !dividend)
        return ir_op1(&c->b, IR_QUICK_RCP, divisor);
    if ((ptx_has(c, MOD_APPROX) || ptx_has(c, MOD_FULL)) && divisor->type == IR_F32)
        return quick_quotient(c, dividend, divisor,
                              dividend ? ptx_has(c, MOD_FULL) : !ptx_has(c, MOD_FTZ));
    c->b.mode.rounding = ptx_rounding(c);
    return ptx_op(c, IR_FDIV, dividend ? dividend : ir_const_float(&c->b, divisor->type, 1),
                  divisor);
}

static ir_value *root(ptx_compiler *c, ir_value **x) {
    ir_op op = ptx_variant(c);
    prepare(c, x);
    if (x[1]->type == IR_F64 && op == IR_QUICK_RSQRT)
        return ir_op1(&c->b, ptx_has(c, MOD_FTZ) ? op : IR_FRSQRT, x[1]);
    if (x[1]->type == IR_F64 || (op == IR_QUICK_SQRT && !ptx_has(c, MOD_APPROX))) {
        c->b.mode.rounding = ptx_rounding(c);
        return ir_op1(&c->b, IR_FSQRT, x[1]);
    }
    ir_value *is_tiny = is_subnormal(c, x[1]);
    ir_value *result = ir_op1(&c->b, op, times_if(c, is_tiny, x[1], number(c, SCALE)));
    return times_if(c, is_tiny, result,
                    number(c, op == IR_QUICK_SQRT ? 1 / sqrt(SCALE) : sqrt(SCALE)));
}

static ir_value *quick_log2(ptx_compiler *c, ir_value *x) {
    if (ptx_has(c, MOD_FTZ))
        return ir_op1(&c->b, IR_QUICK_LOG2, x);
    ir_value *is_tiny = is_subnormal(c, x);
    ir_value *result = ir_op1(&c->b, IR_QUICK_LOG2, times_if(c, is_tiny, x, number(c, SCALE)));
    return ptx_select(c, is_tiny, ptx_op(c, IR_FSUB, result, number(c, log2(SCALE))), result);
}

static ir_value *quick_exp2(ptx_compiler *c, ir_value *x) {
    if (ptx_has(c, MOD_FTZ) || c->instr->type == PTX_F16)
        return ir_op1(&c->b, IR_QUICK_EXP2, x);
    ir_value *is_tiny = ptx_op(c, IR_FLT, x, number(c, log2(LEAST_NORMAL)));
    ir_value *result = ir_op1(&c->b, IR_QUICK_EXP2, times_if(c, is_tiny, x, number(c, 0.5)));
    return times_if(c, is_tiny, result, result);
}

static ir_value *approximate(ptx_compiler *c, ir_value **x) {
    ir_op op = ptx_variant(c);
    prepare(c, x);
    bool is_f16 = x[1]->type == IR_F16;
    ir_value *single = is_f16 ? ir_convert(&c->b, IR_FRESIZE, IR_F32, x[1]) : x[1];
    single = op == IR_QUICK_LOG2   ? quick_log2(c, single)
             : op == IR_QUICK_EXP2 ? quick_exp2(c, single)
                                   : ir_op1(&c->b, op, single);
    return finish(c, is_f16 ? ir_convert(&c->b, IR_FRESIZE, IR_F16, single) : single);
}

#define ROUNDED "rn rz rm rp ftz "
#define CHOOSING "ftz NaN xorsign abs"

const ptx_form PTX_FLOAT_FORMS[] = {
    {"add", FLOATS, "dTT", ROUNDED "sat", arithmetic, IR_FADD, 0},
    {"sub", FLOATS, "dTT", ROUNDED "sat", arithmetic, IR_FSUB, 0},
    {"mul", FLOATS, "dTT", ROUNDED "sat", arithmetic, IR_FMUL, 0},
    {"fma", FLOATS, "dTTT", ROUNDED "sat", arithmetic, IR_FFMA, 0},
    {"mad", FLOATS, "dTTT", ROUNDED "sat", arithmetic, IR_FFMA, 0},
    {"add", HALVES, "dTT", "rn ftz sat", arithmetic, IR_FADD, FORM_BY_HALVES},
    {"sub", HALVES, "dTT", "rn ftz sat", arithmetic, IR_FSUB, FORM_BY_HALVES},
    {"mul", HALVES, "dTT", "rn ftz sat", arithmetic, IR_FMUL, FORM_BY_HALVES},
    {"fma", HALVES, "dTTT", "rn ftz sat relu", arithmetic, IR_FFMA, FORM_BY_HALVES},
    {"neg", FLOATS | HALVES, "dT", "ftz", change_sign, IR_FNEG, FORM_BY_HALVES},
    {"abs", FLOATS | HALVES, "dT", "ftz", change_sign, IR_FABS, FORM_BY_HALVES},
    {"min", FLOATS | HALVES, "dTT?T", CHOOSING, min_or_max, IR_FMIN, FORM_BY_HALVES},
    {"max", FLOATS | HALVES, "dTT?T", CHOOSING, min_or_max, IR_FMAX, FORM_BY_HALVES},
    {"copysign", FLOATS, "dTT", "", copy_sign, 0, 0},
    {"div", FLOATS, "dTT", ROUNDED "approx full", divide, 0, 0},
    {"rcp", FLOATS, "dT", ROUNDED "approx", divide, 0, 0},
    {"sqrt", FLOATS, "dT", ROUNDED "approx", root, IR_QUICK_SQRT, 0},
    {"rsqrt", FLOATS, "dT", "approx ftz", root, IR_QUICK_RSQRT, 0},
    {"sin", SINGLES, "dT", "approx ftz", approximate, IR_QUICK_SIN, 0},
    {"cos", SINGLES, "dT", "approx ftz", approximate, IR_QUICK_COS, 0},
    {"lg2", SINGLES, "dT", "approx ftz", approximate, IR_QUICK_LOG2, 0},
    {"ex2", SINGLES | HALVES, "dT", "approx ftz", approximate, IR_QUICK_EXP2, FORM_BY_HALVES},
    {"tanh", SINGLES | HALVES, "dT", "approx", approximate, IR_QUICK_TANH, FORM_BY_HALVES},
    {0},
};
