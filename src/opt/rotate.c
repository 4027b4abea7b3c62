/* Turns `while (test) body` into `if (test) do body while (test)`, so that a trip takes one branch.
 * A copy of the header goes before the loop, the header itself becomes the latch, and the block
 * after it becomes the header, with a phi for each value that the old one gave it. */
#include "opt/clone.h"
#include "opt/pass.h"

enum { MAX_HEADER_COST = 16 };

static bool may_rotate(const ir_loop *loop) {
    const ir_block *header = loop->header;
    if (header->last->op != IR_BRANCH || loop->latch->last->op != IR_JUMP ||
        ir_loop_contains(loop, header->succs[0]) == ir_loop_contains(loop, header->succs[1]))
        return false;
    uint32_t cost = 0;
    ir_each_instr (instr, header)
        cost += ir_has(instr, OP_CONVERGENT) ? MAX_HEADER_COST + 1 : opt_cost(instr);
    return cost <= MAX_HEADER_COST;
}

static void carry_into_body(opt_cloner *cloner, ir_builder *b, ir_value *value, ir_block *body) {
    ir_instr *phi = NULL;
    ir_each_use (use, value) {
        if (ir_use_block(use) == value->instr->block)
            continue;
        if (!phi) {
            phi = ir_phi(body, value->type);
            phi->results->name = value->name;
        }
        ir_set_src(use->instr, ir_use_index(use), phi->results);
    }
    if (phi) {
        ir_add_src(phi, opt_cloned(cloner, b, value));
        ir_add_src(phi, value);
    }
}

static void rotate(opt_cloner *cloner, ir_block *header) {
    ir_block *body = header->next, *latch = header->preds.items[IR_FROM_LATCH];
    ir_each_phi (phi, body)
        ir_replace(phi, phi->src[0]);
    ir_each_phi (phi, header)
        cloner->values[phi->results->id] = phi->src[IR_FROM_PREHEADER];

    ir_builder b = ir_at_end(header->prev);
    ir_remove(b.block->last);
    opt_clone_blocks(cloner, &b, header, header, NULL);
    ir_block *guard = b.block;
    uint32_t stay = header->succs[1] == body;
    ir_start_block(&b, ir_block_new(b.func));
    ir_set_succ(guard, stay, b.block);
    ir_jump(&b, body);
    ir_move_pred_last(body, header);
    ir_block_unplace(header);
    ir_block_place(header, latch);

    ir_each_instr_reverse (instr, header)
        for (uint32_t i = 0; i < instr->result_count; i++)
            carry_into_body(cloner, &b, &instr->results[i], body);
    ir_each_instr (instr, header)
        for (uint32_t i = 0; i < instr->result_count; i++)
            if (instr->results[i].id < cloner->value_count)
                cloner->values[instr->results[i].id] = NULL;
}

bool opt_rotate(ir_func *func, const opt_context *context) {
    ir_require(func, IR_LOOPS);
    VEC(ir_block *) headers = {0};
    vec_each (loop, &func->loops)
        if (may_rotate(*loop))
            vec_push(context->scratch, &headers, (*loop)->header);
    if (!headers.count)
        return false;
    opt_cloner cloner = opt_cloner_new(func, context->scratch);
    vec_each (header, &headers)
        rotate(&cloner, *header);
    return true;
}
