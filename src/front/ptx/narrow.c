/* bf16, which is the upper half of an f32, and the modifiers that limit a float's range. */
#include "front/ptx/instruction.h"

enum { BF16_SHIFT = 16, F16_EXPONENT_MASK = 0x7c00, F16_SIGN = 0x8000 };

ir_value *ptx_widen(ptx_compiler *c, ir_value *x, ptx_type type) {
    if (type != PTX_BF16)
        return x;
    return ptx_cast(c, ptx_op_const(c, IR_SHL, ptx_resize(c, x, IR_I32, false), BF16_SHIFT),
                    IR_F32);
}

ir_value *ptx_canonical_nan(ptx_compiler *c, ir_type type) {
    return ir_const(&c->b, type, low_mask(ir_type_bits(type) - 1));
}

/* A carry out of the fraction steps the exponent, and from the largest number reaches infinity. */
ir_value *ptx_round_off(ptx_compiler *c, ir_value *x, unsigned dropped_bits, ir_rounding rounding) {
    ir_value *bits = ptx_bits_of(c, x), *bias = ir_const_u32(&c->b, 0);
    uint64_t dropped = low_mask(dropped_bits);
    if (rounding == IR_TO_NEAREST) {
        bias = ptx_op_const(c, IR_AND, ptx_op_const(c, IR_USHR, bits, dropped_bits), 1);
        bias = ptx_op_const(c, IR_IADD, bias, dropped / 2);
    } else if (rounding != IR_TO_ZERO) {
        bias = ptx_choose(c, ptx_op_const(c, IR_SLT, bits, 0), IR_I32,
                          rounding == IR_DOWN ? dropped : 0, rounding == IR_UP ? dropped : 0);
    }
    bits = ptx_op(c, IR_IADD, bits, bias);
    return ptx_select(c, ptx_is_nan(c, x), ptx_canonical_nan(c, IR_I32), bits);
}

ir_value *ptx_round_to_bf16(ptx_compiler *c, ir_value *x, ir_rounding rounding) {
    if (rounding == IR_TO_NEAREST)
        return ptx_part(c, ir_op2(&c->b, IR_PACK_BF16, x, ir_const(&c->b, IR_F32, 0)), IR_I16, 0);
    return ptx_part(c, ptx_round_off(c, x, BF16_SHIFT, rounding), IR_I16, 1);
}

/* Of the neighbours below and above, the odd one records that something was lost (Boldo and
 * Melquiond, 2008). */
ir_value *ptx_round_to_odd(ptx_compiler *c, ir_op op, ir_value *const *src, uint32_t src_count) {
    ir_instr *down = ir_emit(&c->b, op, IR_F32, src, src_count, 1);
    ir_instr *up = ir_emit(&c->b, op, IR_F32, src, src_count, 1);
    down->mode = (ir_float_mode){.rounding = IR_DOWN};
    up->mode = (ir_float_mode){.rounding = IR_UP};
    ir_value *last_bit = ptx_op_const(c, IR_AND, ptx_bits_of(c, down->results), 1);
    return ptx_select(c, ptx_op_const(c, IR_INE, last_bit, 0), down->results, up->results);
}

ir_value *ptx_flush(ptx_compiler *c, ir_value *x) {
    if (!ptx_has(c, MOD_FTZ) || x->type != IR_F16)
        return x;
    ir_value *bits = ptx_bits_of(c, x);
    ir_value *is_tiny =
        ptx_op_const(c, IR_IEQ, ptx_op_const(c, IR_AND, bits, F16_EXPONENT_MASK), 0);
    return ptx_cast(c, ptx_select(c, is_tiny, ptx_op_const(c, IR_AND, bits, F16_SIGN), bits),
                    IR_F16);
}

ir_value *ptx_clamp_float(ptx_compiler *c, ir_value *x) {
    if (!ptx_has(c, MOD_SAT) && !ptx_has(c, MOD_RELU))
        return x;
    c->b.mode = (ir_float_mode){.flush = c->b.mode.flush && x->type == IR_F32};
    ir_value *positive = ptx_op(c, IR_FMAX, x, ir_const(&c->b, x->type, 0));
    if (ptx_has(c, MOD_SAT))
        return ptx_op(c, IR_FMIN, positive, ir_const_float(&c->b, x->type, 1));
    return ptx_select(c, ptx_is_nan(c, x), ptx_canonical_nan(c, x->type), positive);
}

ir_rounding ptx_rounding(const ptx_compiler *c) {
    ptx_modifier rounding = ptx_choice(c, MOD_RN, MOD_RP);
    return rounding == MOD_COUNT ? IR_TO_NEAREST : (ir_rounding)(rounding - MOD_RN);
}
