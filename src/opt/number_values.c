/* Replaces a pure operation by an equal one that dominates it. */
#include "opt/pass.h"

static uint64_t hash_value(const ir_value *value) {
    uint64_t word = ir_is_ssa(value)                ? value->id
                    : value->kind == IR_VALUE_CONST ? ~value->bits
                    : value->kind == IR_VALUE_VAR   ? value->var->id
                                                    : value->func->id;
    word *= 0x9e3779b97f4a7c15; /* 2^64 over the golden ratio. */
    return word ^ word >> 32;
}

static uint64_t hash_instr(const ir_instr *instr) {
    uint64_t hash = ((uint64_t)instr->op * 31 + instr->type) * 31 + instr->variant;
    for (uint32_t i = 0; i < instr->src_count; i++)
        hash = hash * (i == 1 && ir_has(instr, OP_COMMUTES) ? 1 : 31) + hash_value(instr->src[i]);
    return hash;
}

static bool are_equal(const ir_instr *a, const ir_instr *b) {
    if (a->op != b->op || a->type != b->type || a->variant != b->variant ||
        a->access.space != b->access.space || memcmp(&a->mode, &b->mode, sizeof a->mode) != 0)
        return false;
    uint32_t same = 0;
    if (ir_has(a, OP_COMMUTES) && a->src[0] == b->src[1] && a->src[1] == b->src[0])
        same = 2;
    while (same < a->src_count && a->src[same] == b->src[same])
        same++;
    return same == a->src_count;
}

bool opt_number_values(ir_func *func, const opt_context *context) {
    ir_require(func, IR_LOOPS);
    ir_block **order = opt_dominator_order(func, context->scratch);
    uint64_t capacity = (uint64_t)4 << log2_u64(func->value_count + 1);
    ir_instr **table = NEW_ARRAY(context->scratch, ir_instr *, capacity);
    bool progress = false;
    for (uint32_t n = 0; n < func->block_count; n++) {
        ir_block *block = order[n];
        ir_each_instr (instr, block) {
            if (!ir_has(instr, OP_PURE))
                continue;
            uint64_t at = hash_instr(instr) & (capacity - 1);
            while (table[at] && !are_equal(table[at], instr))
                at = (at + 1) & (capacity - 1);
            ir_instr *earlier = table[at];
            if (earlier && ir_dominates(earlier->block, block) &&
                opt_is_in_scope(earlier->results, block))
                progress |= opt_replace(instr, earlier->results);
            else
                table[at] = instr;
        }
    }
    return progress;
}
