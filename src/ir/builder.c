#include "ir/builder.h"

#include <assert.h>

#include "base/half.h"

enum { MAX_ACCESS_SOURCES = IR_DATA + 4 };

ir_builder ir_at_end(ir_block *block) {
    return (ir_builder){.func = block->func, .block = block};
}

ir_builder ir_before(ir_instr *instr) {
    return (ir_builder){instr->block->func, instr->block, instr, instr->location, instr->mode};
}

ir_value *ir_const(ir_builder *b, ir_type type, uint64_t bits) {
    return ir_module_const(b->func->module, type, bits);
}

ir_value *ir_const_u32(ir_builder *b, uint32_t value) {
    return ir_const(b, IR_I32, value);
}

ir_value *ir_const_bool(ir_builder *b, bool value) {
    return ir_const(b, IR_BOOL, value);
}

ir_value *ir_const_float(ir_builder *b, ir_type type, double value) {
    return ir_const(b, type, ir_float_to_bits(type, value));
}

uint64_t ir_float_to_bits(ir_type type, double value) {
    return type == IR_F16   ? f16_to_bits(value)
           : type == IR_F32 ? f32_to_bits((float)value)
                            : f64_to_bits(value);
}

double ir_float_from_bits(ir_type type, uint64_t bits) {
    return type == IR_F16   ? f16_from_bits((uint16_t)bits)
           : type == IR_F32 ? f32_from_bits((uint32_t)bits)
                            : f64_from_bits(bits);
}

/* The instruction, its results, its uses and its sources share one allocation. */
static ir_instr *allocate(arena *mem, uint32_t src_capacity, uint32_t result_count) {
    ir_instr *instr = arena_alloc(mem, 1,
                                  sizeof(ir_instr) + result_count * sizeof(ir_value) +
                                      src_capacity * (sizeof(ir_use) + sizeof(ir_value *)));
    instr->results = (ir_value *)(instr + 1);
    instr->src_uses = (ir_use *)(instr->results + result_count);
    instr->src = (ir_value **)(instr->src_uses + src_capacity);
    instr->src_capacity = src_capacity;
    instr->result_count = result_count;
    return instr;
}

ir_instr *ir_emit(ir_builder *b, ir_op op, ir_type type, ir_value *const *src, uint32_t src_count,
                  uint32_t result_count) {
    uint32_t capacity = op == IR_PHI ? MAX(src_count, 2) : src_count;
    ir_instr *instr = allocate(b->func->module->mem, capacity, result_count);
    instr->op = op;
    instr->type = type;
    instr->location = b->location;
    if (ir_has(instr, OP_FLOAT))
        instr->mode = b->mode;
    for (uint32_t i = 0; i < result_count; i++)
        instr->results[i] = (ir_value){.kind = IR_VALUE_RESULT,
                                       .type = ir_letter_type(instr, ir_result_letter(op, i)),
                                       .id = b->func->value_count++,
                                       .instr = instr};
    for (uint32_t i = 0; i < src_count; i++)
        ir_add_src(instr, src ? src[i] : NULL);
    ir_place(instr, b->block, b->before);
    return instr;
}

ir_instr *ir_emit_like(ir_builder *b, const ir_instr *model, ir_value *const *src,
                       uint32_t src_count, uint32_t result_count) {
    ir_instr *instr = ir_emit(b, model->op, model->type, src, src_count, result_count);
    instr->variant = model->variant;
    instr->mode = model->mode;
    instr->access = model->access;
    instr->location = model->location;
    if (model->op == IR_CALL)
        for (uint32_t i = 0; i < MIN(result_count, model->result_count); i++)
            instr->results[i].type = model->results[i].type;
    return instr;
}

static ir_value *emit_inferred(ir_builder *b, ir_op op, ir_value *const *src, uint32_t src_count) {
    ir_type type = (ir_type)log2_u64(IR_OPS[op].types);
    for (uint32_t i = src_count; i-- > 0;)
        if (ir_src_letter(op, i) == 'T')
            type = src[i]->type;
    return ir_emit(b, op, type, src, src_count, 1)->results;
}

ir_value *ir_op1(ir_builder *b, ir_op op, ir_value *x) {
    return emit_inferred(b, op, &x, 1);
}

ir_value *ir_op2(ir_builder *b, ir_op op, ir_value *x, ir_value *y) {
    return emit_inferred(b, op, (ir_value *[]){x, y}, 2);
}

ir_value *ir_op3(ir_builder *b, ir_op op, ir_value *x, ir_value *y, ir_value *z) {
    return emit_inferred(b, op, (ir_value *[]){x, y, z}, 3);
}

ir_value *ir_op_const(ir_builder *b, ir_op op, ir_value *x, uint64_t y) {
    ir_type type = ir_letter_type(&(ir_instr){.type = x->type}, ir_src_letter(op, 1));
    return ir_op2(b, op, x, ir_const(b, type, y));
}

ir_value *ir_convert(ir_builder *b, ir_op op, ir_type to, ir_value *x) {
    return ir_emit(b, op, to, &x, 1, 1)->results;
}

ir_value *ir_system(ir_builder *b, ir_system_value which) {
    ir_instr *instr = ir_emit(b, IR_SYSTEM, IR_I32, NULL, 0, 1);
    instr->variant = which;
    return instr->results;
}

static ir_instr *emit_access(ir_builder *b, ir_op op, ir_type type, ir_pointer at,
                             ir_value *const *data, uint32_t data_count, uint32_t result_count) {
    assert(IR_DATA + data_count <= MAX_ACCESS_SOURCES);
    ir_value *src[MAX_ACCESS_SOURCES] = {at.base, at.offset,
                                         at.guard ? at.guard : ir_const_bool(b, true)};
    for (uint32_t i = 0; i < data_count; i++)
        src[IR_DATA + i] = data[i];
    ir_instr *instr = ir_emit(b, op, type, src, IR_DATA + data_count, result_count);
    instr->access = at.access;
    return instr;
}

ir_instr *ir_load(ir_builder *b, ir_pointer from, ir_type type, uint32_t count) {
    return emit_access(b, IR_LOAD, type, from, NULL, 0, count);
}

ir_instr *ir_store(ir_builder *b, ir_pointer to, ir_value *const *values, uint32_t count) {
    return emit_access(b, IR_STORE, values[0]->type, to, values, count, 0);
}

ir_value *ir_atomic(ir_builder *b, ir_combiner combiner, ir_pointer at, ir_value *value) {
    ir_instr *instr = emit_access(b, IR_ATOMIC, value->type, at, &value, 1, 1);
    instr->variant = combiner;
    return instr->results;
}

ir_value *ir_compare_swap(ir_builder *b, ir_pointer at, ir_value *expected, ir_value *desired) {
    ir_value *data[] = {expected, desired};
    return emit_access(b, IR_COMPARE_SWAP, desired->type, at, data, 2, 1)->results;
}

ir_pointer ir_pointer_of(const ir_instr *access) {
    return (ir_pointer){access->src[IR_BASE], access->src[IR_OFFSET], access->src[IR_GUARD],
                        access->access};
}

ir_instr *ir_phi(ir_block *block, ir_type type) {
    ir_builder b = {.func = block->func, .block = block, .before = block->first};
    return ir_emit(&b, IR_PHI, type, NULL, 0, 1);
}

ir_instr *ir_call(ir_builder *b, ir_func *callee, ir_value *const *args) {
    ir_instr *call =
        ir_emit(b, IR_CALL, IR_VOID, NULL, 1 + callee->param_count, callee->result_types.count);
    ir_set_src(call, 0, &callee->value);
    for (uint32_t i = 0; i < callee->param_count; i++)
        ir_set_src(call, 1 + i, args[i]);
    for (uint32_t i = 0; i < call->result_count; i++)
        call->results[i].type = callee->result_types.items[i];
    return call;
}

void ir_jump(ir_builder *b, ir_block *to) {
    ir_emit(b, IR_JUMP, IR_VOID, NULL, 0, 0);
    ir_set_succ(b->block, 0, to);
}

void ir_branch(ir_builder *b, ir_value *condition, ir_block *if_true, ir_block *if_false) {
    ir_emit(b, IR_BRANCH, IR_VOID, &condition, 1, 0);
    ir_set_succ(b->block, 0, if_true);
    ir_set_succ(b->block, 1, if_false);
}

void ir_ret(ir_builder *b, ir_value *const *values, uint32_t count) {
    ir_emit(b, IR_RET, IR_VOID, values, count, 0);
}

void ir_start_block(ir_builder *b, ir_block *block) {
    ir_block_place(block, b->block);
    b->block = block;
    b->before = NULL;
}
