/* What the two unrollers share: counting a loop's trips, and copying one trip. */
#pragma once

#include "opt/clone.h"
#include "opt/pass.h"

/* No function is unrolled past this many values, which bounds the time that any input takes. */
enum { OPT_MAX_UNROLLED_VALUES = 1 << 16 };

/* How often the branch that ends `test`, a block that every trip passes, runs before it is sure to
 * leave the loop. On each run before the last two it is sure to stay. 0 if that is not known within
 * `max_trips`. */
uint32_t opt_count_trips(const ir_block *test, uint32_t max_trips, const opt_context *context);

/* Appends one trip of the loop to the builder's block. `carried` has a value for each phi of the
 * header, and is given those for the next trip. The back edge leads to a new block, where the
 * builder is left. */
void opt_copy_trip(opt_cloner *cloner, ir_builder *b, const ir_loop *loop, ir_value **carried);

/* The values that the header's phis start with. */
ir_value **opt_first_values(const ir_loop *loop, arena *scratch);

/* Makes the latest copy of an exit's branch stay in the loop, or leave it. */
void opt_decide_exit(opt_cloner *cloner, const ir_loop *loop, const ir_block *test, bool stay);
