/* Hardware flushes subnormal numbers only in f32, if at all. An operation that flushes another
 * type, or divides exactly, loses the flag, and its float sources and result are flushed by
 * instructions of their own.
 *
 * As on NVIDIA's cards, a result is flushed if it would be subnormal when rounded to all its
 * digits. With a subnormal's fewer digits, it may round up to the least normal number. */
#include "opt/pass.h"

static bool is_other_float(ir_type type) {
    return type == IR_F16 || type == IR_F64;
}

static ir_value *least_normal(ir_builder *b, ir_type type, double times) {
    double least = type == IR_F16 ? 0x1p-14 : type == IR_F32 ? 0x1p-126 : 0x1p-1022;
    return ir_const_float(b, type, least * times);
}

static ir_value *is_below(ir_builder *b, ir_value *x, ir_value *limit) {
    return ir_op2(b, IR_FLT, ir_op1(b, IR_FABS, x), limit);
}

static ir_value *zero_if(ir_builder *b, ir_value *condition, ir_value *x) {
    return ir_op3(b, IR_SELECT, condition, ir_op2(b, IR_FMUL, x, ir_const_float(b, x->type, 0)), x);
}

static ir_value *flushed(ir_builder *b, ir_value *x) {
    return ir_type_is_float(x->type) ? zero_if(b, is_below(b, x, least_normal(b, x->type, 1)), x)
                                     : x;
}

static ir_value *unflushed(ir_builder *b, const ir_instr *instr, ir_value **sources) {
    ir_instr *plain = ir_emit_like(b, instr, sources, instr->src_count, 1);
    plain->mode.flush = false;
    return plain->results;
}

/* With all its digits, no quotient rounds up to the least normal number. Twice a product or a
 * narrowed number has them all. */
static ir_value *flushed_result(ir_builder *b, const ir_instr *instr, ir_value **x) {
    ir_value *result = unflushed(b, instr, x);
    if (instr->op == IR_FDIV) {
        ir_value *limit =
            ir_op2(b, IR_FMUL, ir_op1(b, IR_FABS, x[1]), least_normal(b, instr->type, 1));
        return zero_if(b, is_below(b, x[0], limit), result);
    }
    result = flushed(b, result);
    bool narrows = instr->op == IR_FRESIZE && instr->type < instr->src[0]->type;
    if (instr->op != IR_FMUL && instr->op != IR_FFMA && !narrows)
        return result;
    for (uint32_t i = 0; i < instr->src_count; i += 2) /* One factor, and any addend. */
        x[i] = ir_op2(b, IR_FADD, x[i], x[i]);
    return zero_if(b, is_below(b, unflushed(b, instr, x), least_normal(b, instr->type, 2)), result);
}

static bool lower(ir_builder *b, ir_instr *instr, const opt_context *context) {
    if (!ir_has(instr, OP_FLOAT) || !instr->mode.flush)
        return false;
    ir_type from = instr->src[0]->type;
    bool only_flushes = instr->op == IR_FRESIZE && from == instr->type;
    bool divides_exactly = instr->op == IR_FDIV && !instr->mode.approximate;
    if (!is_other_float(instr->type) && !is_other_float(from) && !only_flushes &&
        !divides_exactly && !(context->target->float_gaps & OPT_LACKS_FLUSH))
        return false;
    b->mode = (ir_float_mode){.tier = instr->mode.tier};
    ir_value *sources[IR_MAX_PURE_SOURCES] = {0};
    for (uint32_t i = 0; i < instr->src_count; i++)
        sources[i] = flushed(b, instr->src[i]);
    return opt_replace(instr, flushed_result(b, instr, sources));
}

bool opt_lower_flush(ir_func *func, const opt_context *context) {
    return opt_rewrite(func, context, lower);
}
