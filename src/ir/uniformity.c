/* Finds which values may differ between lanes that run together.
 *
 * Divergence spreads along uses, and from a branch to the phis where its lanes meet again. Lanes
 * run in block order, so those that part at a block are all together again at its horizon: the
 * first later block that no edge from in between passes. A merge is divergent if a divergent branch
 * lies between it and its immediate dominator and has not reached its horizon before it. A loop is
 * divergent if such a horizon lies past its latch; it then parts lanes over all its exits. */
#include "ir/analysis.h"

typedef struct parting {
    uint32_t index, horizon;
} parting;

typedef struct spread {
    arena *scratch;
    uint32_t *horizons; /* By block index. A preheader has that of its whole loop. */
    VEC(ir_value *) work;
    VEC(parting) partings;
} spread;

static bool system_value_varies(ir_system_value which, ir_span span) {
    if ((which >= IR_GROUP_ID_X && which <= IR_GROUP_ID_Z) || which == IR_PROCESSOR)
        return span == IR_SPAN_LAUNCH;
    if (which == IR_SLOT)
        return span != IR_SPAN_SUBGROUP;
    return which <= IR_LOCAL_ID_Z || which == IR_LANE;
}

/* Whether the results may differ though the sources do not. */
static bool varies_by_itself(const ir_instr *instr, ir_span span) {
    ir_space space = instr->access.space;
    switch (instr->op) {
    case IR_SYSTEM: return system_value_varies(instr->variant, span);
    case IR_LOAD:
    case IR_TO_GENERIC:
        return space == IR_SPACE_LOCAL || space == IR_SPACE_GENERIC ||
               (space == IR_SPACE_SHARED && span == IR_SPAN_LAUNCH);
    case IR_CALL: return !ir_is_rare_call(instr);
    case IR_PROBE:
    case IR_CYCLES:
    case IR_NANOSECONDS:
    case IR_ATOMIC:
    case IR_COMPARE_SWAP:
    case IR_INCLUSIVE_SCAN:
    case IR_EXCLUSIVE_SCAN: return true;
    default: return ir_has(instr, OP_CONVERGENT) && span != IR_SPAN_SUBGROUP;
    }
}

/* A ballot, reduction or shuffle gives every lane the same, whatever values the lanes bring. */
static bool passes_divergence(const ir_use *use) {
    ir_op op = use->instr->op;
    return !(ir_use_index(use) == 1 && (op == IR_BALLOT || op == IR_REDUCE || op == IR_SHUFFLE));
}

static void mark(spread *s, ir_value *values, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (!values[i].divergent)
            vec_push(s->scratch, &s->work, &values[i]);
        values[i].divergent = true;
    }
}

static void spread_along_uses(spread *s) {
    while (s->work.count) {
        ir_value *value = vec_pop(&s->work);
        ir_each_use (use, value)
            if (passes_divergence(use))
                mark(s, use->instr->results, use->instr->result_count);
    }
}

static bool branches_apart(const ir_block *block) {
    return block->last->op == IR_BRANCH && block->last->src[0]->divergent;
}

static void find_horizons(spread *s, ir_func *func) {
    s->horizons = NEW_ARRAY(s->scratch, uint32_t, func->block_count);
    ir_each_block_reverse (block, func) {
        const ir_loop *entered = block->next ? ir_loop_headed_by(block->next) : NULL;
        uint32_t horizon = (entered ? entered->latch : block)->index + 1;
        ir_each_succ (succ, block)
            horizon = MAX(horizon, succ->index);
        for (uint32_t i = block->index + 1; i < horizon; i = s->horizons[i])
            horizon = MAX(horizon, s->horizons[i]);
        s->horizons[block->index] = horizon;
    }
}

static bool lanes_meet_at(spread *s, const ir_block *block) {
    while (s->partings.count && vec_last(&s->partings).horizon < block->index)
        s->partings.count--;
    if (block->preds.count == 1) {
        for (ir_loop *left = block->idom->loop; left != block->loop; left = left->parent)
            if (left->divergent)
                return true;
        return false;
    }
    return s->partings.count && !ir_loop_headed_by(block) &&
           vec_last(&s->partings).index >= block->idom->index;
}

static void part(spread *s, const ir_block *block, uint32_t horizon, ir_loop *around) {
    vec_push(s->scratch, &s->partings, (parting){block->index, horizon});
    if (around && horizon > around->latch->index)
        around->divergent = true;
}

/* Returns whether a value has become divergent. */
static bool spread_along_edges(spread *s, ir_func *func) {
    bool progress = false;
    s->partings.count = 0;
    ir_each_block (block, func) {
        if (!block->divergent && lanes_meet_at(s, block)) {
            block->divergent = true;
            ir_each_phi (phi, block)
                mark(s, phi->results, 1);
            progress |= s->work.count > 0;
            spread_along_uses(s);
        }
        ir_loop *loop = block->loop;
        if (branches_apart(block))
            part(s, block, s->horizons[block->index], loop);
        if (loop && loop->latch == block && loop->divergent)
            part(s, block, s->horizons[loop->header->prev->index], loop->parent);
    }
    return progress;
}

/* As `if (index >= count) return;` does, outside any loop. */
static bool leaves_to_end(const ir_block *block) {
    for (unsigned side = 0; side < 2 && !block->loop; side++)
        if (block->succs[side]->first->op == IR_RET && !block->func->result_types.count)
            return true;
    return false;
}

static void mark_apart(const spread *s, ir_func *func) {
    uint32_t horizon = 0;
    ir_each_block (block, func) {
        const ir_loop *loop = ir_loop_headed_by(block);
        if (loop && loop->divergent)
            horizon = MAX(horizon, s->horizons[block->prev->index]);
        block->apart = block->index < horizon;
        if (branches_apart(block) && !leaves_to_end(block))
            horizon = MAX(horizon, s->horizons[block->index]);
    }
}

/* A free function promises no reconvergence, so one divergent branch leaves nothing uniform. */
static void spread_in_free_function(ir_func *func) {
    bool parted = false;
    ir_each_block (block, func)
        parted |= branches_apart(block);
    if (!parted)
        return;
    ir_each_block (block, func) {
        block->divergent = block->preds.count > 1;
        ir_each_instr (instr, block)
            for (uint32_t i = 0; i < instr->result_count; i++)
                instr->results[i].divergent = true;
    }
}

void ir_find_divergence(ir_func *func, ir_span span) {
    ir_require(func, IR_DOMINANCE | IR_LOOPS);
    spread s = {.scratch = arena_scratch(func->module->mem)};
    for (uint32_t i = 0; i < func->param_count; i++)
        func->params[i].divergent = false;
    mark(&s, func->params, func->param_count);
    vec_each (loop, &func->loops)
        (*loop)->divergent = false;
    ir_each_block (block, func) {
        block->divergent = false;
        block->apart = true;
        ir_each_instr (instr, block) {
            for (uint32_t i = 0; i < instr->result_count; i++)
                instr->results[i].divergent = false;
            if (varies_by_itself(instr, span))
                mark(&s, instr->results, instr->result_count);
        }
    }
    spread_along_uses(&s);

    if (func->structured) {
        find_horizons(&s, func);
        while (spread_along_edges(&s, func))
            continue;
        mark_apart(&s, func);
    } else {
        spread_in_free_function(func);
    }
    func->analyses |= IR_UNIFORMITY;
}
