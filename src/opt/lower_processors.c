/* A target that does not tell where a subgroup runs has one processor, with one slot. No language
 * promises a subgroup its place to itself, or even that it stays there. */
#include "opt/pass.h"

static bool lower(ir_builder *b, ir_instr *instr, UNUSED const opt_context *context) {
    if (instr->op != IR_SYSTEM || instr->variant < IR_PROCESSOR)
        return false;
    bool is_count = instr->variant == IR_PROCESSOR_COUNT || instr->variant == IR_SLOT_COUNT;
    return opt_replace(instr, ir_const_u32(b, is_count ? 1 : 0));
}

bool opt_lower_processors(ir_func *func, const opt_context *context) {
    return opt_rewrite(func, context, lower);
}
