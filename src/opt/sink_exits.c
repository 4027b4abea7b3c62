/* Moves the code before a `break` or `return` to after its loop. Inside, it would run once for each
 * trip on which some lane leaves; outside, it runs once for them all. Code that could tell the
 * difference stays: subgroup operations, and atomics, which other lanes may be spinning on. */
#include "opt/access.h"
#include "opt/pass.h"

enum { MOVED = INT32_MAX }; /* As a block's index, this lies in no loop. */

static bool may_sink(const ir_block *block) {
    ir_each_succ (succ, block)
        if (ir_loop_contains(block->loop, succ))
            return false;
    ir_each_instr (instr, block)
        if (!ir_has(instr, OP_PURE | OP_ENDS_BLOCK) && instr->op != IR_PHI &&
            !opt_is_plain_access(instr))
            return false;
    return true;
}

/* Makes a source that `block` takes from its loop pass through a phi. `phis` goes by id. */
static void close_source(ir_value **phis, ir_block *block, ir_instr *user, uint32_t index) {
    ir_value *value = user->src[index];
    if (!ir_loop_defines(block->loop, value) || value->instr->block == block)
        return;
    ir_value **phi = &phis[value->id];
    if (!*phi || (*phi)->instr->block != block) {
        *phi = ir_phi(block, value->type)->results;
        (*phi)->name = value->name;
        for (uint32_t i = 0; i < block->preds.count; i++)
            ir_add_src((*phi)->instr, value);
    }
    ir_set_src(user, index, *phi);
}

static void sink(ir_value **phis, ir_block *block) {
    for (ir_instr *instr = ir_after_phis(block); instr; instr = instr->next)
        for (uint32_t i = 0; i < instr->src_count; i++)
            close_source(phis, block, instr, i);
    ir_each_succ (succ, block) {
        uint32_t index = ir_pred_index(succ, block);
        ir_each_phi (phi, succ)
            close_source(phis, block, phi, index);
    }
    ir_block_unplace(block);
    ir_block_place(block, block->loop->latch);
    block->index = MOVED;
}

bool opt_sink_exits(ir_func *func, const opt_context *context) {
    ir_require(func, IR_LOOPS);
    ir_value **phis = NEW_ARRAY(context->scratch, ir_value *, func->value_count);
    bool progress = false;
    for (ir_block *block = func->last, *prev; block; block = prev) {
        prev = block->prev;
        if (block->loop && may_sink(block)) {
            sink(phis, block);
            progress = true;
        }
    }
    return progress;
}
