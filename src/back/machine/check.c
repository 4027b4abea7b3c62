/* The allocation checker. It follows which value each register holds along every path, and so owes
 * nothing to the liveness that the allocator worked from. */
#include "back/machine/allocate.h"

#include <assert.h>

typedef struct checker {
    mir_func *func;
    uint32_t first_register[MIR_MAX_FILES + 1]; /* All files, end to end. */
    mir_value **at_exit;                        /* By block; NULL until it is reached. */
} checker;

static mir_value *holder(const checker *c, mir_value *contents, mir_value value) {
    const mir_value_info *info = mir_info(c->func, value);
    return &contents[c->first_register[info->file] + info->reg];
}

/* A register holds a value on entry only if it does on every path in. */
static void meet_preds(const checker *c, const mir_block *block, mir_value *contents) {
    for (unsigned file = 0; file < c->func->file_count; file++) {
        bool first = true;
        vec_each (pred, &block->preds[c->func->files[file].per_wave ? MIR_LINEAR : MIR_LOGICAL]) {
            const mir_value *incoming = c->at_exit[(*pred)->index];
            if (!incoming)
                continue;
            for (uint32_t i = c->first_register[file]; i < c->first_register[file + 1]; i++)
                contents[i] = first || contents[i] == incoming[i] ? incoming[i] : 0;
            first = false;
        }
    }
}

static void check_shape(const checker *c, const mir_instr *instr, const mir_operand *operand) {
    const mir_value_info *first = mir_info(c->func, operand->values[0]);
    const mir_file *file = &c->func->files[first->file];
    assert(first->reg % MIN(operand->count == 3 ? 4U : operand->count, file->max_align) == 0);
    assert(!operand->fixed || first->reg == operand->reg);
    assert(!operand->tied || first->reg == mir_info(c->func, instr->operands[0].values[0])->reg);
    for (unsigned i = 0; i < operand->count; i++) {
        const mir_value_info *info = mir_info(c->func, operand->values[i]);
        assert(info->file == first->file && info->reg == first->reg + i && info->reg < file->count);
        assert(info->reg >= 64 || !(file->reserved >> info->reg & 1));
    }
}

static void run_instr(const checker *c, mir_instr *instr, mir_value *contents) {
    for (uint32_t i = 0; i < instr->operand_count; i++)
        check_shape(c, instr, &instr->operands[i]);
    mir_each_source (value, instr)
        assert(*holder(c, contents, *value) == *value && "a register lost its value");

    for (unsigned file = 0; instr->flags & MIR_CLOBBERS && file < c->func->file_count; file++)
        if (!c->func->files[file].is_stack)
            memset(contents + c->first_register[file], 0,
                   c->func->used_count[file] * sizeof(mir_value));
    mir_each_result (value, instr)
        *holder(c, contents, *value) = *value;
}

void mir_check_allocation(mir_func *func) {
    arena *scratch = arena_scratch(func->mem);
    checker c = {.func = func, .at_exit = NEW_ARRAY(scratch, mir_value *, func->blocks.count)};
    for (unsigned file = 0; file < func->file_count; file++)
        c.first_register[file + 1] = c.first_register[file] + func->used_count[file];
    size_t state_bytes = c.first_register[func->file_count] * sizeof(mir_value);
    mir_value *contents = arena_alloc(scratch, state_bytes, 1);

    for (bool changed = true; changed;) {
        changed = false;
        vec_each (block, &func->blocks) {
            bool reached = block == func->blocks.items;
            vec_each (pred, &(*block)->preds[MIR_LINEAR])
                reached |= c.at_exit[(*pred)->index] != NULL;
            if (!reached)
                continue;
            memset(contents, 0, state_bytes);
            meet_preds(&c, *block, contents);
            mir_each_instr (instr, *block)
                run_instr(&c, instr, contents);

            mir_value **at_exit = &c.at_exit[(*block)->index];
            if (!*at_exit || memcmp(*at_exit, contents, state_bytes) != 0) {
                *at_exit = arena_copy(scratch, contents, state_bytes);
                changed = true;
            }
        }
    }
    arena_reset(scratch);
}
