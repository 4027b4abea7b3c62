/* The threads of a workgroup zero its shared memory together, 16 bytes each at a time, and then
 * meet at one barrier. That comes as late as the first block allows, so that loads from buffers are
 * under way by then. */
#include "opt/access.h"
#include "opt/pass.h"

enum { STORE_BYTES = OPT_MAX_ACCESS_BYTES, MAX_ROUNDS_WITHOUT_LOOP = 16 };

static ir_value *group_size(ir_builder *b, const ir_entry *entry, uint32_t axis) {
    return entry->group_size[0] ? ir_const_u32(b, entry->group_size[axis])
                                : ir_system(b, IR_GROUP_SIZE_X + axis);
}

static ir_value *thread_index(ir_builder *b, const ir_entry *entry) {
    ir_value *index = NULL;
    for (uint32_t axis = COUNT_OF(entry->group_size); axis-- > 0;) {
        if (entry->group_size[axis] == 1 && (axis || index))
            continue;
        ir_value *id = ir_system(b, IR_LOCAL_ID_X + axis);
        index = index
                    ? ir_op2(b, IR_IADD, ir_op2(b, IR_IMUL, index, group_size(b, entry, axis)), id)
                    : id;
    }
    return index;
}

static void store_zeros(ir_builder *b, ir_value *base, uint32_t offset_bytes, ir_value *guard) {
    ir_value *zero = ir_const_u32(b, 0), *zeros[] = {zero, zero, zero, zero};
    ir_pointer to = {
        base, ir_const_u32(b, offset_bytes), guard, {IR_SPACE_SHARED, .align_bytes = STORE_BYTES}};
    ir_store(b, to, zeros, COUNT_OF(zeros));
}

static void zero_in_loop(ir_builder *b, const ir_entry *entry, ir_value *start, uint32_t address,
                         uint32_t size_bytes) {
    ir_value *step = ir_const_u32(b, STORE_BYTES);
    for (uint32_t axis = 0; axis < COUNT_OF(entry->group_size); axis++)
        step = ir_op2(b, IR_IMUL, group_size(b, entry, axis), step);
    ir_block *loop = ir_block_new(b->func), *rest = ir_split_block(b->before);
    b->before = NULL;
    ir_jump(b, loop);
    ir_start_block(b, loop);
    ir_instr *at = ir_phi(loop, IR_I32);
    store_zeros(b, at->results, address, ir_op_const(b, IR_ULT, at->results, size_bytes));
    ir_value *next = ir_op2(b, IR_IADD, at->results, step);
    ir_branch(b, ir_op_const(b, IR_ULT, next, size_bytes), loop, rest);
    ir_add_src(at, start);
    ir_add_src(at, next);
    *b = ir_before(rest->first);
}

static bool may_need_zeros(const ir_instr *instr) {
    ir_space space = instr->access.space;
    if (ir_is_access(instr))
        return space == IR_SPACE_SHARED || space == IR_SPACE_GENERIC;
    return ir_has(instr, OP_ORDERS | OP_ENDS_BLOCK);
}

void opt_zero_shared(const ir_entry *entry, uint32_t address, uint32_t size_bytes) {
    ir_builder b = ir_before(entry->func->first->first);
    const uint32_t *size = entry->group_size;
    uint64_t round_bytes = (uint64_t)size[0] * size[1] * size[2] * STORE_BYTES;
    ir_value *start = ir_op_const(&b, IR_SHL, thread_index(&b, entry), log2_u64(STORE_BYTES));
    if (size_bytes > round_bytes * MAX_ROUNDS_WITHOUT_LOOP) {
        zero_in_loop(&b, entry, start, address, size_bytes);
    } else {
        for (uint64_t done = 0; done < size_bytes; done += round_bytes) {
            uint64_t left = size_bytes - done;
            store_zeros(&b, start, address + (uint32_t)done,
                        left < round_bytes ? ir_op_const(&b, IR_ULT, start, left) : NULL);
        }
    }
    while (!may_need_zeros(b.before))
        b.before = b.before->next;
    if (b.before->op != IR_BARRIER)
        ir_emit(&b, IR_BARRIER, IR_VOID, NULL, 0, 0);
}
