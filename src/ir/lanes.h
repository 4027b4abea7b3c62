/* Reductions and scans made of shuffles, for any mask. */
#pragma once

#include "ir/builder.h"

/* The value of the highest of `lanes`. Where there is none, `*found` is false. */
ir_value *ir_take_from_last(ir_builder *b, ir_value *mask, ir_value *value, ir_value *lanes,
                            ir_value **found);

/* Combines a lane's value with those of the `givers` in its cluster, whose size is a power of two.
 * The givers are all of the mask for a reduction, and its lower lanes for a scan. */
ir_value *ir_combine_lanes(ir_builder *b, ir_op op, ir_value *mask, ir_value *givers,
                           ir_value *value, uint32_t cluster_size);
