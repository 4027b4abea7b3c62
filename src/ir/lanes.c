#include "ir/lanes.h"

ir_value *ir_take_from_last(ir_builder *b, ir_value *mask, ir_value *value, ir_value *lanes,
                            ir_value **found) {
    *found = ir_op_const(b, IR_INE, lanes, 0);
    ir_value *last = ir_op1(b, IR_FIND_MSB, lanes);
    return ir_op3(b, IR_SHUFFLE, mask, value,
                  ir_op3(b, IR_SELECT, *found, last, ir_system(b, IR_LANE)));
}

/* In each round a lane takes from the last giver in the neighbouring run of 1, 2, 4, 8 or 16 lanes,
 * which by then holds that run's total. */
ir_value *ir_combine_lanes(ir_builder *b, ir_op op, ir_value *mask, ir_value *givers,
                           ir_value *value, uint32_t cluster_size) {
    ir_value *lane = ir_system(b, IR_LANE), *found;
    for (uint32_t run = 1; run < cluster_size; run *= 2) {
        ir_value *start = ir_op_const(b, IR_AND, ir_op_const(b, IR_XOR, lane, run), ~(run - 1));
        ir_value *neighbours = ir_op2(b, IR_SHL, ir_const_u32(b, (uint32_t)low_mask(run)), start);
        ir_value *taken =
            ir_take_from_last(b, mask, value, ir_op2(b, IR_AND, neighbours, givers), &found);
        value = ir_op3(b, IR_SELECT, found, ir_op2(b, op, taken, value), value);
    }
    return value;
}
