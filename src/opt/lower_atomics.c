/* Rewrites the atomics that a target lacks. In a thread's own memory one is a load and a store;
 * elsewhere it is a loop that retries a compare-and-swap on the value's bits. */
#include "opt/pass.h"

static ir_value *combine(ir_builder *b, const ir_instr *atomic, ir_value *old) {
    ir_value *given = atomic->src[IR_DATA];
    if (atomic->op == IR_COMPARE_SWAP)
        return ir_op3(b, IR_SELECT, ir_op2(b, IR_IEQ, old, given), atomic->src[IR_DATA + 1], old);
    if (atomic->variant == IR_COMBINE_EXCHANGE)
        return given;
    return ir_op2(b, ir_combining_op(atomic->variant, atomic->type), old, given);
}

static void load_and_store(ir_instr *atomic) {
    ir_builder b = ir_before(atomic);
    ir_pointer at = ir_pointer_of(atomic);
    at.access.order = at.access.scope = 0;
    ir_value *old = ir_load(&b, at, atomic->type, 1)->results, *next = combine(&b, atomic, old);
    ir_store(&b, at, &next, 1);
    ir_replace(atomic, old);
}

/* Under a false guard both the load and the swap give 0, so the loop ends at once. */
static void retry_swap(ir_instr *atomic) {
    ir_type bits = ir_type_bits(atomic->type) == 64 ? IR_I64 : IR_I32;
    if (ir_type_bits(atomic->type) < 32)
        arena_fail(atomic->block->func->module->mem, KEEL_UNSUPPORTED,
                   "this target has no atomics on values of fewer than 32 bits");
    ir_builder b = ir_before(atomic);
    ir_pointer at = ir_pointer_of(atomic), glance = at;
    glance.access.order = IR_RELAXED;
    ir_value *first = ir_load(&b, glance, bits, 1)->results;

    ir_block *after = ir_split_block(atomic), *loop = ir_block_new(b.func);
    b.before = NULL;
    ir_jump(&b, loop);
    ir_start_block(&b, loop);
    ir_instr *expected = ir_phi(loop, bits);
    ir_value *old = opt_reinterpret(&b, expected->results, atomic->type);
    ir_value *next = opt_reinterpret(&b, combine(&b, atomic, old), bits);
    ir_value *found = ir_compare_swap(&b, at, expected->results, next);
    ir_branch(&b, ir_op2(&b, IR_INE, found, expected->results), loop, after);
    ir_add_src(expected, first);
    ir_add_src(expected, found);

    ir_instr *result = ir_phi(after, atomic->type);
    ir_add_src(result, old);
    ir_replace(atomic, result->results);
}

bool opt_lower_atomics(ir_func *func, const opt_context *context) {
    VEC(ir_instr *) lacking = {0};
    ir_each_block (block, func)
        ir_each_instr (instr, block)
            if ((instr->op == IR_ATOMIC || instr->op == IR_COMPARE_SWAP) &&
                !context->target->is_native(instr))
                vec_push(context->scratch, &lacking, instr);

    /* Last first, so that each split moves only the instructions up to the next. */
    for (uint32_t i = lacking.count; i-- > 0;) {
        if (lacking.items[i]->access.space == IR_SPACE_LOCAL)
            load_and_store(lacking.items[i]);
        else
            retry_swap(lacking.items[i]);
    }
    return lacking.count > 0;
}
