/* Arithmetic on single scalars, for the shader languages. An operation is emitted or folded, as its
 * calculation says, so each formula is written once for running code and for constants. */
#pragma once

#include "ir/builder.h"

typedef struct calc {
    ir_module *module;
    ir_builder *b;
    bool is_signed; /* How integers are read. */
    bool exact;     /* Float operations are neither fused nor approximate. */
    /* Unless NULL, it takes the builder's place. */
    ir_value *(*fold)(const void *context, ir_op op, ir_type type, ir_value *const *src,
                      uint32_t src_count);
    const void *context;
} calc;

/* ---- Constants ---- */

ir_value *calc_u32(const calc *m, uint32_t number);
/* These have the type of `like`. */
ir_value *calc_bits(const calc *m, const ir_value *like, uint64_t bits);
ir_value *calc_number(const calc *m, const ir_value *like, double number);

/* ---- Operations of the IR ---- */

ir_value *calc_compute(const calc *m, ir_op op, ir_type type, ir_value *const *src,
                       uint32_t src_count);
ir_value *calc_op1(const calc *m, ir_op op, ir_value *x);
ir_value *calc_op2(const calc *m, ir_op op, ir_value *x, ir_value *y);
ir_value *calc_select(const calc *m, ir_value *condition, ir_value *x, ir_value *y);
/* Gives `x` itself if it has that type. */
ir_value *calc_convert(const calc *m, ir_op op, ir_type to, ir_value *x);

/* ---- Operations that the type and the signedness choose ---- */

ir_value *calc_add(const calc *m, ir_value *x, ir_value *y);
ir_value *calc_sub(const calc *m, ir_value *x, ir_value *y);
ir_value *calc_mul(const calc *m, ir_value *x, ir_value *y);
ir_value *calc_min(const calc *m, ir_value *x, ir_value *y);
ir_value *calc_max(const calc *m, ir_value *x, ir_value *y);
ir_value *calc_negate(const calc *m, ir_value *x);
ir_value *calc_clamp(const calc *m, ir_value *x, double low, double high);
ir_value *calc_shift_right(const calc *m, ir_value *x, ir_value *count);
ir_value *calc_resize(const calc *m, ir_type to, ir_value *x); /* Of an integer. */

/* The sum of x[i * x_step] * y[i]. */
ir_value *calc_dot(const calc *m, ir_value *const *x, uint32_t x_step, ir_value *const *y,
                   uint32_t count);
/* x - y * round(x / y), where `round` is ftrunc or ffloor. */
ir_value *calc_remainder(const calc *m, ir_value *x, ir_value *y, ir_op round);
