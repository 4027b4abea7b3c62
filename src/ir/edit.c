/* Changes to instructions, edges and blocks that keep uses, predecessors and phis in step. */
#include <assert.h>

#include "ir/analysis.h"

/* ---- Sources ---- */

void ir_set_src(ir_instr *instr, uint32_t index, ir_value *value) {
    ir_use *use = &instr->src_uses[index];
    ir_value *old = instr->src[index];
    if (old && ir_is_ssa(old)) {
        *(use->prev ? &use->prev->next : &old->uses) = use->next;
        if (use->next)
            use->next->prev = use->prev;
    }
    instr->src[index] = value;
    *use = (ir_use){.instr = instr};
    if (value && ir_is_ssa(value)) {
        use->next = value->uses;
        if (use->next)
            use->next->prev = use;
        value->uses = use;
    }
}

static void grow_sources(ir_instr *instr) {
    arena *mem = instr->block->func->module->mem;
    ir_instr old = *instr;
    instr->src_capacity = MAX(old.src_count * 2, 2);
    instr->src = NEW_ARRAY(mem, ir_value *, instr->src_capacity);
    instr->src_uses = NEW_ARRAY(mem, ir_use, instr->src_capacity);
    for (uint32_t i = 0; i < old.src_count; i++) {
        ir_set_src(instr, i, old.src[i]);
        ir_set_src(&old, i, NULL);
    }
}

void ir_add_src(ir_instr *instr, ir_value *value) {
    if (instr->src_count == instr->src_capacity)
        grow_sources(instr);
    ir_set_src(instr, instr->src_count++, value);
}

void ir_replace_uses(ir_value *old, ir_value *with) {
    while (old != with && old->uses)
        ir_set_src(old->uses->instr, ir_use_index(old->uses), with);
}

/* ---- Instructions ---- */

static void unlink_instr(ir_instr *instr) {
    *(instr->prev ? &instr->prev->next : &instr->block->first) = instr->next;
    *(instr->next ? &instr->next->prev : &instr->block->last) = instr->prev;
    instr->block = NULL;
}

void ir_place(ir_instr *instr, ir_block *block, ir_instr *before) {
    if (instr->block)
        unlink_instr(instr);
    instr->block = block;
    instr->next = before;
    instr->prev = before ? before->prev : block->last;
    *(instr->prev ? &instr->prev->next : &block->first) = instr;
    *(before ? &before->prev : &block->last) = instr;
}

void ir_remove(ir_instr *instr) {
    if (ir_has(instr, OP_ENDS_BLOCK)) {
        ir_set_succ(instr->block, 1, NULL);
        ir_set_succ(instr->block, 0, NULL);
    }
    for (uint32_t i = 0; i < instr->src_count; i++)
        ir_set_src(instr, i, NULL);
    unlink_instr(instr);
}

void ir_replace(ir_instr *instr, ir_value *with) {
    assert(instr->result_count == 1 && with->type == instr->results->type);
    if (with->kind == IR_VALUE_RESULT && !with->name && !with->uses)
        with->name = instr->results->name;
    ir_replace_uses(instr->results, with);
    ir_remove(instr);
}

ir_instr *ir_after_phis(const ir_block *block) {
    ir_instr *instr = block->first;
    while (instr && instr->op == IR_PHI)
        instr = instr->next;
    return instr;
}

void ir_number_values(ir_func *func) {
    func->value_count = func->param_count;
    ir_each_block (block, func)
        ir_each_instr (instr, block)
            for (uint32_t i = 0; i < instr->result_count; i++)
                instr->results[i].id = func->value_count++;
}

/* ---- Edges ---- */

static void put_pred(ir_block *block, uint32_t index, ir_block *pred) {
    block->preds.items[index] = pred;
    pred->pred_indices[pred->succs[1] == block] = index;
}

static void remove_pred(ir_block *block, uint32_t index) {
    put_pred(block, index, vec_last(&block->preds));
    block->preds.count--;
    ir_each_phi (phi, block) {
        if (index >= phi->src_count) /* A phi that is still being built. */
            continue;
        ir_set_src(phi, index, phi->src[phi->src_count - 1]);
        ir_set_src(phi, --phi->src_count, NULL);
    }
}

void ir_set_succ(ir_block *block, uint32_t index, ir_block *to) {
    if (block->succs[index])
        remove_pred(block->succs[index], block->pred_indices[index]);
    block->succs[index] = to;
    if (to) {
        block->pred_indices[index] = to->preds.count;
        vec_push(block->func->module->mem, &to->preds, block);
    }
    block->func->analyses = 0;
}

void ir_swap_succs(ir_block *block) {
    ir_block old = *block;
    for (uint32_t i = 0; i < COUNT_OF(block->succs); i++) {
        block->succs[i] = old.succs[!i];
        block->pred_indices[i] = old.pred_indices[!i];
    }
}

void ir_jump_instead(ir_block *block, uint32_t taken) {
    if (taken)
        ir_swap_succs(block);
    ir_set_succ(block, 1, NULL);
    ir_set_src(block->last, 0, NULL);
    block->last->src_count = 0;
    block->last->op = IR_JUMP;
}

void ir_move_pred_last(ir_block *block, ir_block *pred) {
    uint32_t index = ir_pred_index(block, pred), last = block->preds.count - 1;
    put_pred(block, index, block->preds.items[last]);
    put_pred(block, last, pred);
    ir_each_phi (phi, block) {
        ir_value *source = phi->src[index];
        ir_set_src(phi, index, phi->src[last]);
        ir_set_src(phi, last, source);
    }
}

/* ---- Blocks ---- */

ir_block *ir_block_new(ir_func *func) {
    ir_block *block = NEW(func->module->mem, ir_block);
    block->func = func;
    return block;
}

void ir_block_place(ir_block *block, ir_block *after) {
    ir_func *func = block->func;
    block->prev = after ? after : func->last;
    block->next = after ? after->next : NULL;
    *(block->prev ? &block->prev->next : &func->first) = block;
    *(block->next ? &block->next->prev : &func->last) = block;
    func->analyses = 0;
}

void ir_block_unplace(ir_block *block) {
    *(block->prev ? &block->prev->next : &block->func->first) = block->next;
    *(block->next ? &block->next->prev : &block->func->last) = block->prev;
    block->func->analyses = 0;
}

static void move_tail(ir_block *from, ir_instr *first, ir_block *to) {
    for (ir_instr *instr = first, *next; instr; instr = next) {
        next = instr->next;
        ir_place(instr, to, NULL);
    }
    for (uint32_t i = 0; i < COUNT_OF(from->succs); i++) {
        ir_block *succ = to->succs[i] = from->succs[i];
        from->succs[i] = NULL;
        if (succ)
            put_pred(succ, from->pred_indices[i], to);
    }
    from->func->analyses = 0;
}

void ir_move_contents(ir_block *from, ir_block *to) {
    move_tail(from, from->first, to);
}

ir_block *ir_split_block(ir_instr *instr) {
    ir_block *head = instr->block, *tail = ir_block_new(head->func);
    ir_block_place(tail, head);
    move_tail(head, instr, tail);
    return tail;
}

bool *ir_find_reachable(ir_func *func) {
    arena *scratch = arena_scratch(func->module->mem);
    ir_keep(func, IR_KEEPS_NOTHING);
    ir_require(func, IR_INDICES);
    bool *reachable = NEW_ARRAY(scratch, bool, func->block_count);
    ir_block **stack = NEW_ARRAY(scratch, ir_block *, func->block_count);
    uint32_t depth = 0;
    stack[depth++] = func->first;
    reachable[0] = true;
    while (depth) {
        const ir_block *block = stack[--depth];
        ir_each_succ (succ, block) {
            if (!reachable[succ->index])
                stack[depth++] = succ;
            reachable[succ->index] = true;
        }
    }
    return reachable;
}

bool ir_remove_unreachable(ir_func *func) {
    const bool *reachable = ir_find_reachable(func);
    bool progress = false;
    /* Edges go first, so that no phi is edited after its removal. */
    ir_each_block_reverse (block, func) {
        if (!reachable[block->index]) {
            ir_set_succ(block, 1, NULL);
            ir_set_succ(block, 0, NULL);
        }
    }
    ir_each_block (block, func) {
        if (reachable[block->index])
            continue;
        ir_each_instr (instr, block)
            ir_remove(instr);
        ir_block_unplace(block);
        progress = true;
    }
    return progress;
}
