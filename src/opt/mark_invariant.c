/* Marks the loads from launch bytes, and from buffers that the entry point never writes. A
 * global may be written through a pointer that an earlier launch left. */
#include "opt/access.h"
#include "opt/pass.h"

bool opt_mark_invariant(ir_func *func, const opt_context *context) {
    bool *unwritten = NEW_ARRAY(context->scratch, bool, context->module->var_count);
    vec_each (use, &context->entry->buffers)
        unwritten[use->var->id] = ir_is_global(use->var) ? use->var->read_only : !use->written;

    bool progress = false;
    ir_each_block (block, func) {
        ir_each_instr (instr, block) {
            if (instr->op != IR_LOAD || !opt_is_plain_access(instr) || instr->access.invariant)
                continue;
            const ir_var *var = opt_base_var(instr);
            instr->access.invariant =
                instr->access.space == IR_SPACE_PARAM || (var && unwritten[var->id]);
            progress |= instr->access.invariant;
        }
    }
    return progress;
}
