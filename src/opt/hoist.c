/* Moves what does not change in a loop to its preheader, out of as many loops as it can. Only
 * blocks on the way to the latch give anything up: the others may seldom run, and a hoisted value
 * holds a register for the whole loop. */
#include "opt/access.h"
#include "opt/pass.h"

typedef struct hoister {
    /* Both by the index of a loop's header. */
    const opt_regions *writes;
    uint32_t *first_exits; /* The index of the first block that may leave it, or never end. */
} hoister;

static bool may_stop(const ir_block *block, const ir_loop *loop) {
    ir_each_succ (succ, block)
        if (!ir_loop_contains(loop, succ))
            return true;
    ir_each_instr (instr, block)
        if (instr->op == IR_CALL)
            return true;
    return !block->succs[0] || block->loop != loop;
}

static uint32_t find_first_exit(const ir_loop *loop) {
    const ir_block *block = loop->header;
    while (block != loop->latch && !may_stop(block, loop))
        block = block->next;
    return block->index;
}

/* Whether the load cannot fault, even where the program would not have made it. */
static bool is_always_in_range(const ir_instr *load) {
    const ir_var *var = opt_base_var(load);
    uint64_t offset_bytes;
    if (!var || !ir_as_const(load->src[IR_OFFSET], &offset_bytes))
        return false;
    uint64_t size_bytes =
        var->space == IR_SPACE_GLOBAL ? var->parameter->min_bytes : var->size_bytes;
    return offset_bytes <= size_bytes &&
           (uint64_t)load->result_count * ir_type_bytes(load->type) <= size_bytes - offset_bytes;
}

static bool may_leave(const hoister *h, const ir_instr *instr, const ir_block *block) {
    const ir_loop *loop = block->loop;
    if (!loop || !ir_dominates(block, loop->latch))
        return false;
    for (uint32_t i = 0; i < instr->src_count; i++)
        if (ir_loop_defines(loop, instr->src[i]))
            return false;
    if (instr->op != IR_LOAD)
        return true;
    uint32_t header = loop->header->index;
    return !(h->writes[header] & opt_regions_touched(instr)) &&
           (block->index <= h->first_exits[header] || is_always_in_range(instr) ||
            (instr->access.space == IR_SPACE_PARAM && instr->src[IR_BASE]->kind == IR_VALUE_CONST &&
             instr->src[IR_OFFSET]->kind == IR_VALUE_CONST));
}

bool opt_hoist(ir_func *func, const opt_context *context) {
    ir_require(func, IR_DOMINANCE | IR_LOOPS);
    if (!func->loops.count)
        return false;
    hoister h = {opt_loop_writes(func, context->scratch),
                 NEW_ARRAY(context->scratch, uint32_t, func->block_count)};
    vec_each (loop, &func->loops)
        h.first_exits[(*loop)->header->index] = find_first_exit(*loop);

    bool progress = false;
    ir_each_block (block, func) {
        ir_each_instr (instr, block) {
            if (instr->op == IR_CALL)
                break; /* It may end the thread. */
            if (!ir_has(instr, OP_PURE) && !(instr->op == IR_LOAD && opt_is_plain_access(instr)))
                continue;
            ir_block *home = block;
            while (may_leave(&h, instr, home))
                home = home->loop->header->prev;
            if (home != block)
                ir_place(instr, home, home->last);
            progress |= home != block;
        }
    }
    return progress;
}
