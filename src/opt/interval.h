/* What values an i32 or a bool may have. An interval is a run of whole numbers that counts modulo
 * 2^32, so one form serves signed and unsigned values: [-1, 1] holds 0xffffffff, 0 and 1. */
#pragma once

#include "ir/ir.h"

typedef struct opt_interval {
    int64_t low, high;
} opt_interval;

static inline bool opt_has_interval(ir_type type) {
    return type == IR_I32 || type == IR_BOOL;
}

static inline bool opt_is_point(opt_interval x) {
    return x.low == x.high;
}

/* All that is known without looking at the value's sources. */
opt_interval opt_interval_of(const ir_value *value);

/* An interval that holds `x`, within the signed or the unsigned numbers. */
opt_interval opt_interval_as(opt_interval x, bool is_signed);
opt_interval opt_narrower(opt_interval x, opt_interval y);
opt_interval opt_interval_union(opt_interval x, opt_interval y);

/* The result of a pure operation, from its sources' intervals. */
opt_interval opt_interval_apply(const ir_instr *instr, const opt_interval *src,
                                const ir_entry *entry);
