/* Finds a function's blocks and puts them in the IR's structured order.
 *
 * That is a reverse postorder whose search takes a header's merge block first, and then its
 * continue target. So a construct is one run of blocks, which holds those that only leave it, and
 * lanes meet again just where the module says that they do. */
#include "front/spirv/function.h"

spirv_block *spirv_find_block(spirv_reader *r, uint32_t id) {
    spirv_block *block = spirv_find_as(r, id, ID_BLOCK)->block;
    if (block->function != r->function)
        spirv_fail(r, "%%%u belongs to another function", id);
    return block;
}

/* ---- Finding ---- */

static bool is_wide_type(spirv_reader *r, uint32_t id) {
    const spirv_id *type = spirv_find(r, id);
    return type->kind == ID_TYPE && type->type->scalar == IR_I64;
}

/* A switch's literals are as wide as its selector, which may not have been translated yet. */
static bool is_wide(spirv_reader *r, const map *wide_ids, uint32_t id) {
    const spirv_id *found = spirv_find(r, id);
    return found->kind == ID_VALUE ? found->value->type->scalar == IR_I64
                                   : map_get(wide_ids, &id, sizeof id) != NULL;
}

static spirv_block *start_block(spirv_reader *r) {
    spirv_block *block = NEW(r->mem, spirv_block);
    *block = (spirv_block){r->function, .body_start = r->instr.end};
    spirv_define(r, r->instr.result_id, ID_BLOCK)->block = block;
    return block;
}

static void note_phi(spirv_reader *r, uint32_t start) {
    for (spirv_seek(r, start); spirv_words_left(r);) {
        spirv_handover handover = {start, spirv_word(r)};
        spirv_block *parent = spirv_find_block(r, spirv_word(r));
        vec_push(r->mem, &parent->handovers, handover);
    }
}

/* Returns the first. `wide_ids` gets the results that are 64-bit integers. */
static spirv_block *find_blocks(spirv_reader *r, map *wide_ids) {
    spirv_block *first = start_block(r), *block = first;
    spirv_words phis = {0};
    for (spirv_seek(r, r->instr.end); r->instr.opcode != SpvOpFunctionEnd;
         spirv_seek(r, r->instr.end)) {
        spirv_instr *instr = &r->instr;
        if (instr->type_id && is_wide_type(r, instr->type_id))
            *map_slot(r->mem, wide_ids, &instr->result_id, sizeof instr->result_id) = block;
        switch (instr->opcode) {
        case SpvOpLabel: block = start_block(r); break;
        case SpvOpPhi: vec_push(r->mem, &phis, instr->start); break;
        case SpvOpSelectionMerge: block->merge_id = spirv_word(r); break;
        case SpvOpLoopMerge:
            block->merge_id = spirv_word(r);
            block->continue_id = spirv_word(r);
            break;
        case SpvOpBranch:
        case SpvOpBranchConditional:
        case SpvOpSwitch:
            spirv_require(r, !block->branch_start, "the block has ended already");
            block->branch_start = instr->start;
            break;
        default: spirv_note_table_use(r); break;
        }
    }
    vec_each (start, &phis)
        note_phi(r, *start);
    return first;
}

/* ---- Ordering ---- */

typedef enum visit_kind { ENTER, PASS_MERGE, LEAVE } visit_kind;

typedef struct visit {
    spirv_block *block;
    visit_kind kind;
} visit;

typedef VEC(visit) visits;

static void push_block(spirv_reader *r, visits *stack, uint32_t id) {
    vec_push(r->mem, stack, (visit){spirv_find_block(r, id), ENTER});
}

/* What is pushed first is searched last, and so comes first in the order. */
static void push_successors(spirv_reader *r, visits *stack, spirv_block *block,
                            const map *wide_ids) {
    if (!block->branch_start)
        return;
    spirv_seek(r, block->branch_start);
    SpvOp opcode = r->instr.opcode;
    uint32_t selector = opcode == SpvOpBranch ? 0 : spirv_word(r);
    push_block(r, stack, spirv_word(r));
    if (opcode == SpvOpBranchConditional)
        push_block(r, stack, spirv_word(r));
    while (opcode == SpvOpSwitch && spirv_words_left(r)) {
        spirv_literal(r, is_wide(r, wide_ids, selector) ? IR_I64 : IR_I32);
        push_block(r, stack, spirv_word(r));
    }
    if (block->continue_id)
        push_block(r, stack, block->continue_id);
    vec_push(r->mem, stack, (visit){block, PASS_MERGE});
    if (block->merge_id)
        push_block(r, stack, block->merge_id);
}

spirv_blocks spirv_order_blocks(spirv_reader *r) {
    map wide_ids = {0};
    visits stack = {0};
    spirv_blocks postorder = {0}, order = {0};
    vec_push(r->mem, &stack, (visit){find_blocks(r, &wide_ids), ENTER});
    while (stack.count) {
        visit next = vec_pop(&stack);
        if (next.kind == LEAVE) {
            vec_push(r->mem, &postorder, next.block);
        } else if (next.kind == PASS_MERGE) {
            next.block->loop_end = postorder.count; /* From the end, for now. */
        } else if (!next.block->ordered) {
            next.block->ordered = true;
            vec_push(r->mem, &stack, (visit){next.block, LEAVE});
            push_successors(r, &stack, next.block, &wide_ids);
        }
    }
    for (uint32_t i = postorder.count; i--;) {
        postorder.items[i]->loop_end = postorder.count - postorder.items[i]->loop_end;
        vec_push(r->mem, &order, postorder.items[i]);
    }
    return order;
}
