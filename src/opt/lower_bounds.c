/* Turns bounds operations into plain arithmetic, or drops them if the program runs unchecked. */
#include "opt/pass.h"

static bool lower(ir_builder *b, ir_instr *instr, const opt_context *context) {
    if (instr->op != IR_IN_BOUNDS && instr->op != IR_CLAMP_INDEX)
        return false;
    ir_value *index = instr->src[0], *count = instr->src[1];
    if (context->options->unchecked)
        ir_replace(instr, instr->op == IR_IN_BOUNDS ? ir_const_bool(b, true) : index);
    else if (instr->op == IR_IN_BOUNDS)
        ir_replace(instr, ir_op2(b, IR_ULT, index, count));
    else
        ir_replace(instr, ir_op2(b, IR_UMIN, index, ir_op_const(b, IR_IADD, count, UINT64_MAX)));
    return true;
}

bool opt_lower_bounds(ir_func *func, const opt_context *context) {
    return opt_rewrite(func, context, lower);
}
