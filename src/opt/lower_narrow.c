/* Does 8- and 16-bit arithmetic in 32 bits: the sources are widened and the result is cut or
 * rounded. What is left on narrow types only moves them: loads, stores, phis, selects, bitcasts,
 * calls, resizes to and from i32, and fresize.
 *
 * f32 has more than twice the digits of f16, so rounding twice gives the right sum, product,
 * quotient and root. A fused multiply-add needs f64 for that. */
#include "opt/pass.h"

static bool is_narrow(ir_type type) {
    return type == IR_I8 || type == IR_I16 || type == IR_F16;
}

static bool needs_lowering(const ir_instr *instr) {
    bool narrow = is_narrow(instr->type) || (instr->src_count && is_narrow(instr->src[0]->type));
    if (!narrow)
        return false;
    switch (instr->op) {
    case IR_LOAD:
    case IR_STORE:
    case IR_PHI:
    case IR_SELECT:
    case IR_BITCAST:
    case IR_FRESIZE:
    case IR_RET: return false;
    case IR_URESIZE:
    case IR_SRESIZE: return instr->type != IR_I32 && instr->src[0]->type != IR_I32;
    default: return true;
    }
}

static bool reads_signed(ir_op op) {
    switch (op) {
    case IR_SMUL_HIGH:
    case IR_SDIV:
    case IR_SREM:
    case IR_IABS:
    case IR_SMIN:
    case IR_SMAX:
    case IR_SSHR:
    case IR_SLT:
    case IR_SLE:
    case IR_SRESIZE:
    case IR_STOF: return true;
    default: return false;
    }
}

static ir_type wide_type(ir_op op, ir_type type) {
    if (type == IR_F16)
        return op == IR_FFMA ? IR_F64 : IR_F32;
    return is_narrow(type) ? IR_I32 : type;
}

static ir_value *resize(ir_builder *b, ir_value *x, ir_type type, bool is_signed) {
    ir_op op = ir_type_is_float(type) ? IR_FRESIZE : is_signed ? IR_SRESIZE : IR_URESIZE;
    return x->type == type ? x : ir_convert(b, op, type, x);
}

static ir_value *wide_result(ir_builder *b, const ir_instr *instr, ir_value **src) {
    ir_op op = instr->op;
    unsigned bits = ir_type_bits(instr->type);
    if (op == IR_UMUL_HIGH || op == IR_SMUL_HIGH)
        return ir_op_const(b, IR_USHR, ir_op2(b, IR_IMUL, src[0], src[1]), bits);
    if (op == IR_SHL || op == IR_USHR || op == IR_SSHR)
        src[1] = ir_op_const(b, IR_AND, src[1], bits - 1);

    ir_value *wide = ir_emit(b, op, wide_type(op, instr->type), src, instr->src_count, 1)->results;
    if (!is_narrow(instr->type))
        return wide;
    switch (op) {
    case IR_REVERSE: return ir_op_const(b, IR_USHR, wide, 32 - bits);
    case IR_FTOU: return ir_op_const(b, IR_UMIN, wide, low_mask(bits));
    case IR_FTOS:
        wide = ir_op_const(b, IR_SMIN, wide, low_mask(bits - 1));
        return ir_op_const(b, IR_SMAX, wide, ~low_mask(bits - 1));
    default: return wide;
    }
}

static bool lower(ir_builder *b, ir_instr *instr, const opt_context *context) {
    if (!needs_lowering(instr) || context->target->is_native(instr))
        return false;
    if (ir_is_access(instr))
        arena_fail(context->module->mem, KEEL_UNSUPPORTED,
                   "%s: the target has no atomics on %u-bit values; use 32 bits", b->func->name,
                   ir_type_bits(instr->type));

    ir_value *src[IR_MAX_PURE_SOURCES] = {0};
    for (uint32_t i = 0; i < instr->src_count; i++)
        src[i] = resize(b, instr->src[i], wide_type(instr->op, instr->src[i]->type),
                        reads_signed(instr->op));
    return opt_replace(instr, resize(b, wide_result(b, instr, src), instr->results->type, false));
}

bool opt_lower_narrow(ir_func *func, const opt_context *context) {
    return opt_rewrite(func, context, lower);
}
