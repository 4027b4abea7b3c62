/* Block indices, dominators and loops. Dominators follow Cooper, Harvey and Kennedy, "A Simple,
 * Fast Dominance Algorithm"; a structured function needs one sweep of it. */
#include "ir/analysis.h"

#include <assert.h>

static void number_blocks(ir_func *func) {
    func->block_count = 0;
    ir_each_block (block, func)
        block->index = func->block_count++;
}

/* Every block comes after its dominators. The depth-first search keeps its own stack. */
static ir_block **reverse_postorder(ir_func *func, arena *scratch) {
    ir_block **order = NEW_ARRAY(scratch, ir_block *, func->block_count);
    if (func->structured) {
        ir_each_block (block, func)
            order[block->index] = block;
        return order;
    }
    ir_block **stack = NEW_ARRAY(scratch, ir_block *, func->block_count);
    bool *seen = NEW_ARRAY(scratch, bool, func->block_count);
    uint32_t depth = 0, left = func->block_count;
    stack[depth++] = func->first;
    while (depth) {
        ir_block *block = stack[depth - 1], *unseen = NULL;
        seen[block->index] = true;
        ir_each_succ (succ, block)
            unseen = seen[succ->index] ? unseen : succ;
        if (unseen)
            stack[depth++] = unseen;
        else
            order[--left] = stack[--depth];
    }
    return order;
}

/* While dominators are sought, dom_enter is a block's place in reverse postorder. dom_leave is set
 * to `search` in blocks known to lie below `idom`, so that a ladder of jumps is climbed only once.
 */
static ir_block *common_dominator(ir_block *idom, ir_block *pred, uint32_t search) {
    while (pred != idom && pred->dom_leave != search) {
        ir_block **later = pred->dom_enter > idom->dom_enter ? &pred : &idom;
        (*later)->dom_leave = search;
        *later = (*later)->idom;
        assert(idom && pred); /* The first block is never the later one. */
    }
    return idom;
}

static bool update_idom(ir_block *block, uint32_t search) {
    ir_block *idom = NULL;
    vec_each (pred, &block->preds)
        if ((*pred)->idom || *pred == block->func->first)
            idom = idom ? common_dominator(idom, *pred, search) : *pred;
    bool changed = idom != block->idom;
    block->idom = idom;
    return changed;
}

/* Gives each block an interval that holds those of the blocks it dominates. */
static void number_dominator_tree(ir_block **order, uint32_t count, arena *scratch) {
    uint32_t *size = NEW_ARRAY(scratch, uint32_t, count);
    for (uint32_t i = count; i-- > 1;) {
        assert(order[i]->idom); /* Every block is reachable. */
        size[order[i]->idom->index] += ++size[order[i]->index];
    }
    /* dom_leave grows as children take their places. */
    order[0]->dom_enter = order[0]->dom_leave = 0;
    for (uint32_t i = 1; i < count; i++) {
        ir_block *block = order[i];
        block->dom_enter = block->dom_leave = block->idom->dom_leave + 1;
        block->idom->dom_leave += size[block->index];
    }
}

static void find_dominators(ir_func *func) {
    arena *scratch = arena_scratch(func->module->mem);
    ir_block **order = reverse_postorder(func, scratch);
    for (uint32_t i = 0; i < func->block_count; i++) {
        order[i]->idom = NULL;
        order[i]->dom_enter = i;
        order[i]->dom_leave = 0;
    }
    uint32_t searches = 0;
    for (bool again = true; again;) {
        again = false;
        for (uint32_t i = 1; i < func->block_count; i++)
            again |= update_idom(order[i], ++searches) && !func->structured;
    }
    number_dominator_tree(order, func->block_count, scratch);
}

static void find_loops(ir_func *func) {
    ir_loop *loop = NULL;
    func->loops.count = 0;
    ir_each_block (block, func) {
        ir_block *latch = block->preds.count == 2 ? block->preds.items[IR_FROM_LATCH] : NULL;
        if (func->structured && latch && latch->index >= block->index) {
            ir_loop *inner = NEW(func->module->mem, ir_loop);
            *inner = (ir_loop){block, latch, loop, loop ? loop->depth + 1 : 1, false};
            vec_push(func->module->mem, &func->loops, inner);
            loop = inner;
        }
        block->loop = loop;
        if (loop && loop->latch == block)
            loop = loop->parent;
    }
}

void ir_require(ir_func *func, ir_analysis wanted) {
    unsigned missing = (wanted | IR_INDICES) & ~func->analyses;
    if (missing & IR_INDICES)
        number_blocks(func);
    if (missing & IR_DOMINANCE)
        find_dominators(func);
    if (missing & IR_LOOPS)
        find_loops(func);
    func->analyses |= missing;
    if (missing & IR_UNIFORMITY)
        ir_find_divergence(func, IR_SPAN_SUBGROUP);
}

void ir_keep(ir_func *func, ir_analysis kept) {
    func->analyses &= kept;
}
