/* Looks at each instruction alone: folds constants, puts them on the right, drops phis that choose
 * nothing and accesses that never happen, and applies the identities of algebra.c. */
#include "opt/access.h"
#include "opt/pass.h"

static ir_value *fold(ir_builder *b, const ir_instr *instr) {
    uint64_t src_bits[IR_MAX_PURE_SOURCES], result;
    for (uint32_t i = 0; i < instr->src_count; i++)
        if (!ir_as_const(instr->src[i], &src_bits[i]))
            return NULL;
    return ir_fold(instr, src_bits, &result) ? ir_const(b, instr->results->type, result) : NULL;
}

static ir_value *known_system_value(ir_builder *b, ir_system_value which, const ir_entry *entry) {
    if (which <= IR_LOCAL_ID_Z && entry->group_size[which - IR_LOCAL_ID_X] == 1)
        return ir_const_u32(b, 0);
    if (which >= IR_GROUP_SIZE_X && which <= IR_GROUP_SIZE_Z && entry->group_size[0])
        return ir_const_u32(b, entry->group_size[which - IR_GROUP_SIZE_X]);
    return NULL;
}

static ir_value *only_source(const ir_instr *phi) {
    ir_value *only = NULL;
    for (uint32_t i = 0; i < phi->src_count; i++) {
        if (phi->src[i] == phi->results)
            continue;
        if (only && phi->src[i] != only)
            return NULL;
        only = phi->src[i];
    }
    return only && opt_is_in_scope(only, phi->block) ? only : NULL;
}

static bool fold_access(ir_builder *b, ir_instr *access) {
    const ir_var *table = opt_base_var(access);
    bool happens = !ir_is_const(access->src[IR_GUARD], false);
    uint64_t offset_bytes = 0;
    bool reads_table = table && table->space == IR_SPACE_LOCAL && table->read_only && table->init &&
                       ir_as_const(access->src[IR_OFFSET], &offset_bytes);
    if ((happens && !reads_table) || access->type == IR_REF)
        return false;

    ir_value *zero = ir_const(b, access->type, 0);
    for (uint32_t i = 0; i < access->result_count; i++) {
        ir_value *value = zero;
        if (happens) {
            uint64_t at = offset_bytes + (uint64_t)i * ir_type_bytes(access->type);
            value = ir_const(b, access->type, ir_initial_bits(table, at, access->type));
            value = ir_op3(b, IR_SELECT, access->src[IR_GUARD], value, zero);
        }
        ir_replace_uses(&access->results[i], value);
    }
    ir_remove(access);
    return true;
}

/* Where its guard holds, an access needs no select on the same condition. */
static bool skip_selects(ir_instr *access) {
    bool progress = false;
    for (uint32_t i = 0; i < access->src_count; i++) {
        const ir_instr *choice = ir_as_op(access->src[i], IR_SELECT);
        if (choice && i != IR_GUARD && opt_implies(access->src[IR_GUARD], choice->src[0])) {
            ir_set_src(access, i, choice->src[1]);
            progress = true;
        }
    }
    return progress;
}

static bool branch_without_not(ir_instr *branch) {
    const ir_instr *negation = ir_as_op(branch->src[0], IR_NOT);
    if (!negation)
        return false;
    ir_swap_succs(branch->block);
    ir_set_src(branch, 0, negation->src[0]);
    return true;
}

static bool put_constant_right(ir_instr *instr) {
    ir_value *left = instr->src[0];
    if (left->kind != IR_VALUE_CONST || instr->src[1]->kind == IR_VALUE_CONST)
        return false;
    ir_set_src(instr, 0, instr->src[1]);
    ir_set_src(instr, 1, left);
    return true;
}

static bool simplify(ir_builder *b, ir_instr *instr, const opt_context *context) {
    switch (instr->op) {
    case IR_PHI: return opt_replace(instr, only_source(instr));
    case IR_SYSTEM:
        return opt_replace(instr, known_system_value(b, instr->variant, context->entry));
    case IR_BRANCH: return branch_without_not(instr);
    default:
        if (!ir_has(instr, OP_PURE))
            return ir_is_access(instr) && (fold_access(b, instr) || skip_selects(instr));
        return opt_replace(instr, fold(b, instr)) ||
               (ir_has(instr, OP_COMMUTES) && put_constant_right(instr)) ||
               opt_replace(instr, opt_apply_algebra(b, instr));
    }
}

bool opt_simplify(ir_func *func, const opt_context *context) {
    ir_require(func, IR_LOOPS);
    return opt_rewrite(func, context, simplify);
}
