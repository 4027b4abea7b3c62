#include "front/common/calc.h"

ir_value *calc_u32(const calc *m, uint32_t number) {
    return ir_module_const(m->module, IR_I32, number);
}

ir_value *calc_bits(const calc *m, const ir_value *like, uint64_t bits) {
    return ir_module_const(m->module, like->type, bits);
}

ir_value *calc_number(const calc *m, const ir_value *like, double number) {
    return calc_bits(m, like,
                     ir_type_is_float(like->type) ? ir_float_to_bits(like->type, number)
                                                  : (uint64_t)(int64_t)number);
}

ir_value *calc_compute(const calc *m, ir_op op, ir_type type, ir_value *const *src,
                       uint32_t src_count) {
    if (m->fold)
        return m->fold(m->context, op, type, src, src_count);

    ir_instr *instr = ir_emit(m->b, op, type, src, src_count, 1);
    if (ir_has(instr, OP_FLOAT) && !m->exact) {
        instr->mode.contract = true;
        instr->mode.approximate = ir_has(instr, OP_LIBRARY) && type != IR_F64;
    }
    return instr->results;
}

ir_value *calc_op1(const calc *m, ir_op op, ir_value *x) {
    return calc_compute(m, op, x->type, &x, 1);
}

ir_value *calc_op2(const calc *m, ir_op op, ir_value *x, ir_value *y) {
    return calc_compute(m, op, x->type, (ir_value *[]){x, y}, 2);
}

ir_value *calc_select(const calc *m, ir_value *condition, ir_value *x, ir_value *y) {
    return calc_compute(m, IR_SELECT, x->type, (ir_value *[]){condition, x, y}, 3);
}

ir_value *calc_convert(const calc *m, ir_op op, ir_type to, ir_value *x) {
    return x->type == to ? x : calc_compute(m, op, to, &x, 1);
}

ir_value *calc_add(const calc *m, ir_value *x, ir_value *y) {
    return calc_op2(m, ir_type_is_float(x->type) ? IR_FADD : IR_IADD, x, y);
}

ir_value *calc_sub(const calc *m, ir_value *x, ir_value *y) {
    return calc_op2(m, ir_type_is_float(x->type) ? IR_FSUB : IR_ISUB, x, y);
}

ir_value *calc_mul(const calc *m, ir_value *x, ir_value *y) {
    return calc_op2(m, ir_type_is_float(x->type) ? IR_FMUL : IR_IMUL, x, y);
}

ir_value *calc_min(const calc *m, ir_value *x, ir_value *y) {
    return calc_op2(m,
                    ir_type_is_float(x->type) ? IR_FMIN
                    : m->is_signed            ? IR_SMIN
                                              : IR_UMIN,
                    x, y);
}

ir_value *calc_max(const calc *m, ir_value *x, ir_value *y) {
    return calc_op2(m,
                    ir_type_is_float(x->type) ? IR_FMAX
                    : m->is_signed            ? IR_SMAX
                                              : IR_UMAX,
                    x, y);
}

ir_value *calc_negate(const calc *m, ir_value *x) {
    return ir_type_is_float(x->type) ? calc_op1(m, IR_FNEG, x) : calc_sub(m, calc_bits(m, x, 0), x);
}

ir_value *calc_clamp(const calc *m, ir_value *x, double low, double high) {
    return calc_min(m, calc_max(m, x, calc_number(m, x, low)), calc_number(m, x, high));
}

ir_value *calc_shift_right(const calc *m, ir_value *x, ir_value *count) {
    return calc_op2(m, m->is_signed ? IR_SSHR : IR_USHR, x, count);
}

ir_value *calc_resize(const calc *m, ir_type to, ir_value *x) {
    return calc_convert(m, m->is_signed ? IR_SRESIZE : IR_URESIZE, to, x);
}

ir_value *calc_dot(const calc *m, ir_value *const *x, uint32_t x_step, ir_value *const *y,
                   uint32_t count) {
    ir_value *sum = calc_mul(m, x[0], y[0]);
    for (uint32_t i = 1; i < count; i++)
        sum = calc_add(m, sum, calc_mul(m, x[i * x_step], y[i]));
    return sum;
}

/* An approximate quotient could fall just short of a whole number, and make 6 % 3 equal 3. */
ir_value *calc_remainder(const calc *m, ir_value *x, ir_value *y, ir_op round) {
    calc exact = *m;
    exact.exact = true;
    ir_value *quotient = calc_op1(m, round, calc_op2(&exact, IR_FDIV, x, y));
    return calc_sub(&exact, x, calc_mul(&exact, y, quotient));
}
