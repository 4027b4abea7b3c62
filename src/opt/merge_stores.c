/* Makes one store of two to the same place with only arithmetic between them, which is what
 * if-conversion leaves of `if (c) x = a; else x = b;`. */
#include "opt/access.h"
#include "opt/pass.h"

static bool are_twins(const ir_instr *a, const ir_instr *b) {
    return a->type == b->type && a->src_count == b->src_count &&
           a->access.space == b->access.space && a->src[IR_BASE] == b->src[IR_BASE] &&
           a->src[IR_OFFSET] == b->src[IR_OFFSET];
}

static bool are_opposite(const ir_value *x, const ir_value *y) {
    const ir_instr *negation = ir_as_op(y, IR_NOT);
    return negation && negation->src[0] == x;
}

static void merge(ir_instr *first, ir_instr *second) {
    ir_builder b = ir_before(second);
    ir_value *early = first->src[IR_GUARD], *late = second->src[IR_GUARD];
    for (uint32_t i = IR_DATA; i < second->src_count; i++)
        ir_set_src(second, i, ir_op3(&b, IR_SELECT, late, second->src[i], first->src[i]));
    ir_set_src(second, IR_GUARD,
               are_opposite(early, late) ? ir_const_bool(&b, true)
                                         : ir_op2(&b, IR_OR, early, late));
    second->access.align_bytes = MIN(first->access.align_bytes, second->access.align_bytes);
    ir_remove(first);
}

bool opt_merge_stores(ir_func *func, const opt_context *context) {
    (void)context;
    bool progress = false;
    ir_each_block (block, func) {
        ir_instr *last_store = NULL;
        ir_each_instr (instr, block) {
            if (ir_has(instr, OP_PURE))
                continue;
            bool is_store = instr->op == IR_STORE && opt_is_plain_access(instr);
            if (is_store && last_store && are_twins(last_store, instr)) {
                merge(last_store, instr);
                progress = true;
            }
            last_store = is_store ? instr : NULL;
        }
    }
    return progress;
}
