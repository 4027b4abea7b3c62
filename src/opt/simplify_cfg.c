/* Folds constant branches, merges blocks that always follow each other, and leads edges past blocks
 * that do nothing. No instruction comes to run with other lanes than before, so convergence is
 * kept.
 *
 * opt_thread_jumps also leads an edge past a branch on a phi that is constant for it, as `a && b`
 * gives. That comes after opt_convert_ifs has had its chance to remove the first branch instead. */
#include "opt/pass.h"

static bool fold_branches(ir_func *func) {
    bool progress = false;
    ir_each_block (block, func) {
        uint64_t condition;
        if (block->last->op == IR_BRANCH && ir_as_const(block->last->src[0], &condition)) {
            ir_jump_instead(block, !condition);
            progress = true;
        }
    }
    if (progress)
        ir_remove_unreachable(func);
    return progress;
}

/* A preheader or a latch, whose place in the order matters. */
static bool leads_to_header(const ir_block *block) {
    ir_each_succ (succ, block)
        if (ir_loop_headed_by(succ))
            return true;
    return false;
}

bool opt_merge_successor(ir_block *block) {
    ir_block *succ = block->succs[0];
    if (block->last->op != IR_JUMP || succ->preds.count != 1 || succ->loop != block->loop ||
        (succ != block->next && leads_to_header(succ)))
        return false;
    ir_each_phi (phi, succ)
        ir_replace(phi, phi->src[0]);
    ir_remove(block->last);
    ir_move_contents(succ, block);
    ir_block_unplace(succ);
    return true;
}

/* Whether the block has only phis before its end, and they are needed only on its edges. */
static bool only_chooses(const ir_block *block) {
    if (ir_after_phis(block) != block->last || !block->succs[0])
        return false;
    ir_each_phi (phi, block)
        ir_each_use (use, phi->results)
            if (use->instr->block == block ? use->instr != block->last : ir_use_block(use) != block)
                return false;
    return true;
}

/* What `value` is at the end of `block` for lanes that come from its predecessor `index`. */
static ir_value *value_from(ir_value *value, const ir_block *block, uint32_t index) {
    const ir_instr *phi = ir_as_op(value, IR_PHI);
    return phi && phi->block == block ? phi->src[index] : value;
}

/* Leads the edge from a predecessor straight to `target`, a successor of `block`. */
static bool bypass(ir_block *block, uint32_t index, ir_block *target) {
    ir_block *pred = block->preds.items[index];
    uint32_t edge = pred->succs[1] == block, through = ir_pred_index(target, block);
    if (pred->succs[!edge] == target) {
        uint32_t direct = ir_pred_index(target, pred);
        ir_each_phi (phi, target)
            if (phi->src[direct] != value_from(phi->src[through], block, index))
                return false;
        ir_jump_instead(pred, !edge);
        return true;
    }
    ir_each_phi (phi, target)
        ir_add_src(phi, value_from(phi->src[through], block, index));
    ir_set_succ(pred, edge, target);
    return true;
}

/* The block before an empty latch can be the latch itself. */
static bool may_skip_latch(const ir_block *latch) {
    return latch->preds.count == 1 && latch->preds.items[0] == latch->prev &&
           latch->prev->loop == latch->loop && latch->succs[0] == latch->loop->header;
}

static ir_block *known_target(const ir_block *block, uint32_t index) {
    uint64_t condition = true;
    if (block->last->op == IR_BRANCH &&
        !ir_as_const(value_from(block->last->src[0], block, index), &condition))
        return NULL;
    return block->succs[!condition];
}

/* Backward, so that in a chain of such blocks each edge moves once. */
static bool bypass_blocks(ir_func *func, ir_op ending) {
    ir_require(func, IR_LOOPS);
    bool progress = false;
    ir_each_block_reverse (block, func) {
        if (block->last->op != ending || ir_loop_headed_by(block) || !only_chooses(block))
            continue;
        if (leads_to_header(block) && !(ending == IR_JUMP && block->loop && may_skip_latch(block)))
            continue;
        for (uint32_t i = block->preds.count; i-- > 0;) {
            ir_block *target = known_target(block, i);
            progress |= target && target != block && bypass(block, i, target);
        }
        if (!block->preds.count && block != func->first && ending == IR_JUMP)
            ir_set_succ(block, 0, NULL);
    }
    if (progress)
        ir_remove_unreachable(func);
    return progress;
}

static bool merge_blocks(ir_func *func) {
    ir_require(func, IR_LOOPS);
    bool progress = false;
    ir_each_block (block, func)
        while (opt_merge_successor(block))
            progress = true;
    return progress;
}

bool opt_simplify_cfg(ir_func *func, const opt_context *context) {
    (void)context;
    bool progress = fold_branches(func);
    progress |= merge_blocks(func);
    /* The first round may clear the way between an empty latch and the block before it. */
    for (uint32_t round = 0; round < 2 && bypass_blocks(func, IR_JUMP); round++) {
        merge_blocks(func);
        progress = true;
    }
    return progress;
}

bool opt_thread_jumps(ir_func *func, const opt_context *context) {
    (void)context;
    return bypass_blocks(func, IR_BRANCH);
}
