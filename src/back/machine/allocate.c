/* Register allocation: coalesce, spill, assign, and again until everything fits.
 *
 * A value keeps one register for its whole life, so a loop holds no move that its source did not
 * ask for. The price is that a file can be too fragmented for values that would fit by count. Then
 * its limit is lowered, which spills more; with everything spilled, any instruction fits. */
#include "back/machine/allocate.h"

static bool assign_all(mir_allocation *a, uint32_t *limits) {
    for (unsigned file = 0; file < a->func->file_count; file++) {
        if (mir_assign(a, file))
            continue;
        const mir_file *full = &a->func->files[file];
        if (full->is_stack || !limits[file])
            arena_fail(a->func->mem, KEEL_UNSUPPORTED,
                       "register allocation: '%s' needs more than the %u %s that a thread can have",
                       a->func->name, full->count, full->name);
        limits[file] -= 1 + limits[file] / 32;
        return false;
    }
    return true;
}

static void record_registers(mir_allocation *a) {
    mir_func *func = a->func;
    vec_each (block, &func->blocks)
        mir_each_instr (instr, *block)
            mir_each_value (value, instr, 0, instr->operand_count) {
                const mir_web *web = mir_web_of(a, *value);
                mir_value_info *info = mir_info(func, *value);
                info->reg = web->bundle->reg + web->offset;
                func->used_count[info->file] = MAX(func->used_count[info->file], info->reg + 1);
            }
}

static void remove_idle_copies(mir_func *func) {
    vec_each (block, &func->blocks)
        mir_each_instr (instr, *block) {
            if (instr->kind != MIR_COPY)
                continue;
            const mir_value_info *to = mir_info(func, instr->operands[0].values[0]);
            const mir_value_info *from = mir_info(func, instr->operands[1].values[0]);
            if (to->file == from->file && to->reg == from->reg)
                mir_remove(*block, instr);
        }
}

void mir_allocate(mir_func *func, debug_flags debug) {
    uint32_t limits[MIR_MAX_FILES] = {0};
    for (unsigned i = 0; i < func->file_count; i++) {
        const mir_file *file = &func->files[i];
        limits[i] = file->count - (uint32_t)__builtin_popcountll(file->reserved);
        if (debug & DEBUG_SPILL && !file->is_stack)
            limits[i] = MIN(limits[i], 2 * file->max_align);
    }

    mir_leave_ssa(func);
    for (bool done = false; !done; arena_reset(arena_scratch(func->mem))) {
        mir_allocation a = mir_coalesce(func);
        done = !mir_spill(&a, limits) && assign_all(&a, limits);
        if (done)
            record_registers(&a);
    }
    if (debug & DEBUG_VALIDATE)
        mir_check_allocation(func);
    remove_idle_copies(func);
}
