/* Turns division and remainder by a constant into a multiply and shifts, after Granlund and
 * Montgomery, "Division by Invariant Integers using Multiplication", figures 4.1, 4.2 and 5.1. */
#include "opt/pass.h"

static unsigned log2_up(uint64_t x) {
    return log2_u64(x - 1) + 1;
}

static ir_value *unsigned_quotient(ir_builder *b, ir_value *x, uint64_t divisor) {
    unsigned bits = ir_type_bits(x->type), shift = log2_up(divisor) - 1;
    if (is_pow2(divisor))
        return ir_op_const(b, IR_USHR, x, shift + 1);
    __uint128_t scale = (__uint128_t)1 << (bits + shift);
    uint64_t factor = (uint64_t)(scale / divisor + 1);
    if ((__uint128_t)factor * divisor - scale <= (uint64_t)1 << shift)
        return ir_op_const(b, IR_USHR, ir_op_const(b, IR_UMUL_HIGH, x, factor), shift);

    /* The factor needs one bit more than a word has. That bit adds x, halved so as not to carry. */
    __uint128_t excess = ((__uint128_t)2 << shift) - divisor;
    ir_value *high = ir_op_const(b, IR_UMUL_HIGH, x, (uint64_t)((excess << bits) / divisor + 1));
    ir_value *half = ir_op_const(b, IR_USHR, ir_op2(b, IR_ISUB, x, high), 1);
    return ir_op_const(b, IR_USHR, ir_op2(b, IR_IADD, half, high), shift);
}

static ir_value *signed_quotient(ir_builder *b, ir_value *x, uint64_t magnitude) {
    unsigned bits = ir_type_bits(x->type), shift = log2_up(magnitude);
    ir_value *sign = ir_op_const(b, IR_SSHR, x, bits - 1);
    if (is_pow2(magnitude)) {
        ir_value *bias = ir_op_const(b, IR_AND, sign, magnitude - 1);
        return ir_op_const(b, IR_SSHR, ir_op2(b, IR_IADD, x, bias), shift);
    }
    uint64_t factor = (uint64_t)(((__uint128_t)1 << (bits + shift - 1)) / magnitude + 1);
    ir_value *high = ir_op2(b, IR_IADD, ir_op_const(b, IR_SMUL_HIGH, x, factor), x);
    return ir_op2(b, IR_ISUB, ir_op_const(b, IR_SSHR, high, shift - 1), sign);
}

static bool divide(ir_builder *b, ir_instr *instr, const opt_context *context) {
    (void)context;
    bool is_signed = instr->op == IR_SDIV || instr->op == IR_SREM;
    uint64_t divisor;
    if ((!is_signed && instr->op != IR_UDIV && instr->op != IR_UREM) ||
        !ir_as_const(instr->src[1], &divisor) || divisor <= 1)
        return false;

    ir_value *x = instr->src[0];
    int64_t extended = sign_extend(divisor, ir_type_bits(instr->type));
    bool negative = is_signed && extended < 0;
    uint64_t magnitude = negative ? -(uint64_t)extended : divisor;
    ir_value *quotient = magnitude == 1 ? x
                         : is_signed    ? signed_quotient(b, x, magnitude)
                                        : unsigned_quotient(b, x, magnitude);
    if (instr->op == IR_UREM || instr->op == IR_SREM)
        return opt_replace(instr,
                           ir_op2(b, IR_IADD, ir_op_const(b, IR_IMUL, quotient, -magnitude), x));
    return opt_replace(instr,
                       negative ? ir_op2(b, IR_ISUB, ir_const(b, x->type, 0), quotient) : quotient);
}

bool opt_divide_by_constants(ir_func *func, const opt_context *context) {
    return opt_rewrite(func, context, divide);
}
