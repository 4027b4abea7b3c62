/* What a shader's thread knows of its place in the launch, and of the other lanes of its subgroup.
 */
#pragma once

#include "front/common/calc.h"

enum { THREADS_IN_SUBGROUP = 32, THREADS_IN_QUAD = 4, THREADS_MAX_IN_GROUP = 1024 };

/* The first five have three axes. */
typedef enum thread_input {
    INPUT_LOCAL_ID,
    INPUT_GLOBAL_ID,
    INPUT_GROUP_ID,
    INPUT_GROUP_COUNT,
    INPUT_GROUP_SIZE,
    INPUT_LOCAL_INDEX,
    INPUT_GLOBAL_INDEX,
    INPUT_GROUP_INDEX,
    INPUT_LANE,
    INPUT_SUBGROUP_SIZE,
    INPUT_SUBGROUP_ID,
    INPUT_SUBGROUP_COUNT,
    INPUT_COUNT
} thread_input;

static inline uint32_t thread_input_axes(thread_input which) {
    return which <= INPUT_GROUP_SIZE ? 3 : 1;
}

ir_value *thread_read_input(ir_builder *b, const uint32_t group_size[3], thread_input which,
                            uint32_t axis);

/* ---- Subgroups. The active lanes take part. ---- */

ir_value *lanes_active(const calc *m);
ir_value *lanes_where(const calc *m, ir_value *condition);
ir_value *lanes_all(const calc *m, ir_value *condition);
ir_value *lanes_any(const calc *m, ir_value *condition);
ir_value *lanes_elect(const calc *m);
void lanes_barrier(const calc *m);
/* `op` is a reduction or a scan. */
ir_value *lanes_combine(const calc *m, ir_op op, ir_combiner combiner, ir_value *x);

/* What another lane has for `x`. */
ir_value *lanes_read(const calc *m, ir_value *x, ir_value *lane);
ir_value *lanes_read_first(const calc *m, ir_value *x);
/* The lane is `op` of this one and `distance`. */
ir_value *lanes_read_relative(const calc *m, ir_value *x, ir_op op, ir_value *distance);
/* The lane counts round within this one's cluster, whose size is a power of two. */
ir_value *lanes_read_in_cluster(const calc *m, ir_value *x, uint32_t size, ir_value *lane);
