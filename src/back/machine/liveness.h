/* Where each value is live. It works in SSA and out of it, where a value has several writers. */
#pragma once

#include "back/machine/mir.h"

/* Instruction positions from `start` up to, but not including, `end`. */
typedef struct mir_range {
    uint32_t start, end;
} mir_range;

/* In order, and apart from each other. */
typedef VEC(mir_range) mir_ranges;
typedef VEC(mir_value) mir_values;

typedef struct mir_liveness {
    mir_values *live_out; /* By block. */
    mir_ranges *ranges;   /* By value. */
    uint32_t end;         /* Past the last position. */
} mir_liveness;

/* Numbers the instructions too. The result lives in the function's scratch arena. */
mir_liveness mir_find_liveness(mir_func *func);
