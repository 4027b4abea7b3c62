/* Removes what nothing needs. Selection emits every IR instruction, even one that each of its users
 * went on to fold into itself, and relies on this. */
#include "back/machine/mir.h"

static bool is_needed(const mir_instr *instr, const bool *used) {
    bool needed = instr->flags & (MIR_KEEP | MIR_ENDS_BLOCK);
    mir_each_result (value, instr)
        needed |= used[*value];
    return needed;
}

void mir_remove_dead(mir_func *func) {
    arena *scratch = arena_scratch(func->mem);
    mir_instr **writer = NEW_ARRAY(scratch, mir_instr *, func->values.count);
    bool *used = NEW_ARRAY(scratch, bool, func->values.count);
    VEC(mir_instr *) work = {0};

    vec_each (block, &func->blocks)
        mir_each_instr (instr, *block) {
            mir_each_result (value, instr)
                writer[*value] = instr;
            if (is_needed(instr, used))
                vec_push(scratch, &work, instr);
        }

    while (work.count) {
        mir_instr *instr = vec_pop(&work);
        mir_each_source (value, instr) {
            if (!is_needed(writer[*value], used))
                vec_push(scratch, &work, writer[*value]);
            used[*value] = true;
        }
    }

    vec_each (block, &func->blocks)
        mir_each_instr (instr, *block)
            if (!is_needed(instr, used))
                mir_remove(*block, instr);
    arena_reset(scratch);
}
