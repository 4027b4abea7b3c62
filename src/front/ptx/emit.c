/* Small pieces of IR that many instructions need. */
#include "front/ptx/instruction.h"
#include "ir/fold.h"

static bool is_const(const ir_value *x) {
    return x->kind == IR_VALUE_CONST;
}

ir_value *ptx_op(ptx_compiler *c, ir_op op, ir_value *x, ir_value *y) {
    if (is_const(x) && is_const(y) && !ir_type_is_float(x->type)) {
        ir_instr model = {.type = ir_src_letter(op, 0) == 'T' ? x->type : IR_I64};
        uint64_t bits;
        if (ir_fold_op(op, model.type, (ir_bits[]){{x->type, x->bits}, {y->type, y->bits}}, 2,
                       &bits))
            return ir_const(&c->b, ir_letter_type(&model, ir_result_letter(op, 0)), bits);
    }
    return ir_op2(&c->b, op, x, y);
}

ir_value *ptx_op_const(ptx_compiler *c, ir_op op, ir_value *x, uint64_t y) {
    bool shifts = op == IR_SHL || op == IR_USHR || op == IR_SSHR;
    if (!y && (shifts || op == IR_IADD))
        return x;
    return ptx_op(c, op, x, ir_const(&c->b, shifts ? IR_I32 : x->type, y));
}

ir_value *ptx_not(ptx_compiler *c, ir_value *x) {
    return is_const(x) ? ir_const(&c->b, x->type, ~x->bits) : ir_op1(&c->b, IR_NOT, x);
}

ir_value *ptx_select(ptx_compiler *c, ir_value *condition, ir_value *x, ir_value *y) {
    if (is_const(condition))
        return condition->bits ? x : y;
    return ir_op3(&c->b, IR_SELECT, condition, x, y);
}

ir_value *ptx_choose(ptx_compiler *c, ir_value *condition, ir_type type, uint64_t x, uint64_t y) {
    return ptx_select(c, condition, ir_const(&c->b, type, x), ir_const(&c->b, type, y));
}

ir_value *ptx_cast(ptx_compiler *c, ir_value *x, ir_type type) {
    if (x->type == type)
        return x;
    return is_const(x) ? ir_const(&c->b, type, x->bits) : ir_convert(&c->b, IR_BITCAST, type, x);
}

ir_value *ptx_bits_of(ptx_compiler *c, ir_value *x) {
    return ptx_cast(c, x, ptx_integer_type(ir_type_bits(x->type)));
}

ir_value *ptx_resize(ptx_compiler *c, ir_value *x, ir_type type, bool is_signed) {
    unsigned from_bits = ir_type_bits(x->type), to_bits = ir_type_bits(type);
    if (from_bits == to_bits)
        return ptx_cast(c, x, type);
    if (is_const(x))
        return ir_const(&c->b, type,
                        is_signed ? (uint64_t)sign_extend(x->bits, from_bits) : x->bits);
    ir_op op = is_signed && to_bits > from_bits ? IR_SRESIZE : IR_URESIZE;
    return ptx_cast(c, ir_convert(&c->b, op, ptx_integer_type(to_bits), ptx_bits_of(c, x)), type);
}

ir_value *ptx_part(ptx_compiler *c, ir_value *x, ir_type type, unsigned index) {
    unsigned start = index * ir_type_bits(type);
    x = ptx_bits_of(c, x);
    if (start >= 32)
        x = ir_op1(&c->b, IR_HIGH_WORD, x);
    else if (x->type == IR_I64 && ir_type_bits(type) < 64)
        x = ptx_resize(c, x, IR_I32, false);
    return ptx_resize(c, ptx_op_const(c, IR_USHR, x, start % 32), type, false);
}

ir_value *ptx_pair(ptx_compiler *c, ir_value *low, ir_value *high) {
    unsigned bits = ir_type_bits(low->type);
    ir_type type = ptx_integer_type(MIN(2 * bits, 32));
    low = ptx_resize(c, low, type, false);
    high = ptx_resize(c, high, type, false);
    if (bits == 32)
        return ptx_op(c, IR_JOIN, low, high);
    return ptx_op(c, IR_OR, ptx_op_const(c, IR_SHL, high, bits), low);
}

ir_value *ptx_shift(ptx_compiler *c, ir_op op, ir_value *x, ir_value *count) {
    unsigned bits = ir_type_bits(x->type);
    if (op == IR_SSHR)
        return ptx_op(c, op, x, ptx_op_const(c, IR_UMIN, count, bits - 1));
    ir_value *is_short = ptx_op_const(c, IR_ULT, count, bits);
    return ptx_select(c, is_short, ptx_op(c, op, x, count), ir_const(&c->b, x->type, 0));
}

ir_value *ptx_saturate(ptx_compiler *c, ir_value *x, bool from_signed, unsigned bits,
                       bool to_signed) {
    unsigned from_bits = ir_type_bits(x->type);
    if (from_signed && (!to_signed || bits < from_bits))
        x = ptx_op_const(c, IR_SMAX, x, to_signed ? ~low_mask(bits - 1) : 0);
    if (bits - to_signed < from_bits - from_signed)
        x = ptx_op_const(c, from_signed ? IR_SMIN : IR_UMIN, x, low_mask(bits - to_signed));
    return x;
}

ir_value *ptx_is_nan(ptx_compiler *c, ir_value *x) {
    return ir_op2(&c->b, IR_FNE, x, x);
}
