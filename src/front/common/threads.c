#include "front/common/threads.h"

#include "front/common/formula.h"

/* ---- Inputs ---- */

static ir_value *linear_index(ir_builder *b, const uint32_t group_size[3], thread_input id) {
    ir_value *index = thread_read_input(b, group_size, id, 2);
    for (uint32_t axis = 2; axis--;) {
        ir_value *size = thread_read_input(
            b, group_size, id == INPUT_LOCAL_ID ? INPUT_GROUP_SIZE : INPUT_GROUP_COUNT, axis);
        if (id == INPUT_GLOBAL_ID)
            size = ir_op_const(b, IR_IMUL, size, group_size[axis]);
        index = ir_op2(b, IR_IMUL, index, size);
        index = ir_op2(b, IR_IADD, index, thread_read_input(b, group_size, id, axis));
    }
    return index;
}

static ir_value *global_id(ir_builder *b, uint32_t group_size, uint32_t axis) {
    ir_value *first = ir_op_const(b, IR_IMUL, ir_system(b, IR_GROUP_ID_X + axis), group_size);
    return ir_op2(b, IR_IADD, first, ir_system(b, IR_LOCAL_ID_X + axis));
}

ir_value *thread_read_input(ir_builder *b, const uint32_t group_size[3], thread_input which,
                            uint32_t axis) {
    uint32_t threads = group_size[0] * group_size[1] * group_size[2];
    switch (which) {
    case INPUT_LOCAL_ID: return ir_system(b, IR_LOCAL_ID_X + axis);
    case INPUT_GLOBAL_ID: return global_id(b, group_size[axis], axis);
    case INPUT_GROUP_ID: return ir_system(b, IR_GROUP_ID_X + axis);
    case INPUT_GROUP_COUNT: return ir_system(b, IR_GROUP_COUNT_X + axis);
    case INPUT_GROUP_SIZE: return ir_const_u32(b, group_size[axis]);
    case INPUT_LOCAL_INDEX: return linear_index(b, group_size, INPUT_LOCAL_ID);
    case INPUT_GLOBAL_INDEX: return linear_index(b, group_size, INPUT_GLOBAL_ID);
    case INPUT_GROUP_INDEX: return linear_index(b, group_size, INPUT_GROUP_ID);
    case INPUT_LANE: return ir_system(b, IR_LANE);
    case INPUT_SUBGROUP_SIZE: return ir_const_u32(b, THREADS_IN_SUBGROUP);
    case INPUT_SUBGROUP_ID:
        return ir_op_const(b, IR_UDIV, linear_index(b, group_size, INPUT_LOCAL_ID),
                           THREADS_IN_SUBGROUP);
    default: return ir_const_u32(b, (uint32_t)div_up(threads, THREADS_IN_SUBGROUP));
    }
}

/* ---- Subgroups ---- */

ir_value *lanes_active(const calc *m) {
    return ir_emit(m->b, IR_ACTIVE_MASK, IR_I32, NULL, 0, 1)->results;
}

static ir_value *first_lane(const calc *m) {
    return formula_trailing_zeros(m, (ir_value *[]){lanes_active(m)});
}

ir_value *lanes_where(const calc *m, ir_value *condition) {
    return ir_op2(m->b, IR_BALLOT, lanes_active(m), condition);
}

ir_value *lanes_all(const calc *m, ir_value *condition) {
    return ir_op_const(m->b, IR_IEQ, lanes_where(m, ir_op1(m->b, IR_NOT, condition)), 0);
}

ir_value *lanes_any(const calc *m, ir_value *condition) {
    return ir_op_const(m->b, IR_INE, lanes_where(m, condition), 0);
}

ir_value *lanes_elect(const calc *m) {
    ir_value *first = first_lane(m);
    return ir_op2(m->b, IR_IEQ, ir_system(m->b, IR_LANE), first);
}

void lanes_barrier(const calc *m) {
    ir_emit(m->b, IR_SUBGROUP_BARRIER, IR_VOID, (ir_value *[]){lanes_active(m)}, 1, 0);
}

ir_value *lanes_combine(const calc *m, ir_op op, ir_combiner combiner, ir_value *x) {
    ir_value *result = ir_op2(m->b, op, lanes_active(m), x);
    result->instr->variant = combiner;
    return result;
}

ir_value *lanes_read(const calc *m, ir_value *x, ir_value *lane) {
    if (x->type != IR_BOOL)
        return ir_op3(m->b, IR_SHUFFLE, lanes_active(m), x, lane);
    ir_value *from_lane = ir_op2(m->b, IR_USHR, lanes_where(m, x), lane);
    return ir_op_const(m->b, IR_INE, ir_op_const(m->b, IR_AND, from_lane, 1), 0);
}

ir_value *lanes_read_first(const calc *m, ir_value *x) {
    return lanes_read(m, x, first_lane(m));
}

ir_value *lanes_read_relative(const calc *m, ir_value *x, ir_op op, ir_value *distance) {
    return lanes_read(m, x, ir_op2(m->b, op, ir_system(m->b, IR_LANE), distance));
}

ir_value *lanes_read_in_cluster(const calc *m, ir_value *x, uint32_t size, ir_value *lane) {
    ir_value *first = ir_op_const(m->b, IR_AND, ir_system(m->b, IR_LANE), -size);
    return lanes_read(m, x, ir_op2(m->b, IR_OR, first, ir_op_const(m->b, IR_AND, lane, size - 1)));
}
