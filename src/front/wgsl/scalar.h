/* Arithmetic on single scalars. An operation is folded if its stage is early, and emitted if not,
 * so each operator and built-in function is written once for constants and for running code. */
#pragma once

#include "front/wgsl/compiler.h"

/* One calculation. */
typedef struct wgsl_calc {
    wgsl_compiler *c;
    wgsl_scalar scalar; /* Of its operands. */
    wgsl_stage stage;
    wgsl_position at;
    bool exact; /* Float operations are neither fused nor approximate. */
} wgsl_calc;

/* ---- Constants ---- */

uint64_t wgsl_largest_integer(wgsl_scalar scalar);
/* As strtod, in any locale, rounded to that type. */
double wgsl_read_float(wgsl_compiler *c, const char *string, char **end, wgsl_scalar scalar);
/* WGSL has no infinite or NaN constants. With naga, f64 has them; so does keel's math library. */
bool wgsl_is_valid_constant(const wgsl_compiler *c, wgsl_scalar scalar, const ir_value *x);
/* Of any scalar type that holds the number. */
ir_value *wgsl_number(const wgsl_calc *m, double number);
/* Of the calculation's type, cut to its width. */
ir_value *wgsl_bits(const wgsl_calc *m, uint64_t bits);
ir_value *wgsl_u32(const wgsl_calc *m, uint32_t number);

/* The same calculation on another type. */
static inline wgsl_calc wgsl_as(const wgsl_calc *m, wgsl_scalar scalar) {
    wgsl_calc other = *m;
    other.scalar = scalar;
    return other;
}

/* ---- Operations of the IR ---- */

ir_value *wgsl_compute(const wgsl_calc *m, ir_op op, ir_type type, ir_value *const *src,
                       uint32_t src_count);
ir_value *wgsl_op1(const wgsl_calc *m, ir_op op, ir_value *x);
ir_value *wgsl_op2(const wgsl_calc *m, ir_op op, ir_value *x, ir_value *y);
ir_value *wgsl_select(const wgsl_calc *m, ir_value *condition, ir_value *x, ir_value *y);
ir_value *wgsl_convert_by(const wgsl_calc *m, ir_op op, ir_type to, ir_value *x);
/* Fails as the specification asks, where a result is not finite or an abstract one overflows. */
ir_value *wgsl_fold(const wgsl_calc *m, ir_op op, ir_type type, ir_value *const *src,
                    uint32_t src_count);

/* ---- Operations of WGSL, chosen by the calculation's type ---- */

ir_value *wgsl_apply(const wgsl_calc *m, ir_value *x, wgsl_token_kind op, ir_value *y);
ir_value *wgsl_negate(const wgsl_calc *m, ir_value *x);
ir_value *wgsl_min(const wgsl_calc *m, ir_value *x, ir_value *y);
ir_value *wgsl_max(const wgsl_calc *m, ir_value *x, ir_value *y);
ir_value *wgsl_clamp(const wgsl_calc *m, ir_value *x, double low, double high);
/* The sum of x[i * x_step] * y[i]. */
ir_value *wgsl_dot(const wgsl_calc *m, ir_value *const *x, uint32_t x_step, ir_value *const *y,
                   uint32_t count);
/* As the value constructor of `to` does. */
ir_value *wgsl_cast(const wgsl_calc *m, ir_value *x, wgsl_scalar to);

static inline ir_value *wgsl_add(const wgsl_calc *m, ir_value *x, ir_value *y) {
    return wgsl_apply(m, x, TOKEN_PLUS, y);
}

static inline ir_value *wgsl_sub(const wgsl_calc *m, ir_value *x, ir_value *y) {
    return wgsl_apply(m, x, TOKEN_MINUS, y);
}

static inline ir_value *wgsl_mul(const wgsl_calc *m, ir_value *x, ir_value *y) {
    return wgsl_apply(m, x, TOKEN_STAR, y);
}

static inline ir_value *wgsl_div(const wgsl_calc *m, ir_value *x, ir_value *y) {
    return wgsl_apply(m, x, TOKEN_SLASH, y);
}
