/* The numeric and logical built-in functions, by the formulas of the specifications. */
#include <math.h>

#include "front/common/formula.h"

/* ---- On each component ---- */

ir_value *formula_min(const calc *m, ir_value *const *x) {
    return calc_min(m, x[0], x[1]);
}

ir_value *formula_max(const calc *m, ir_value *const *x) {
    return calc_max(m, x[0], x[1]);
}

ir_value *formula_clamp(const calc *m, ir_value *const *x) {
    return calc_min(m, calc_max(m, x[0], x[1]), x[2]);
}

ir_value *formula_sign(const calc *m, ir_value *const *x) {
    if (ir_type_is_int(x[0]->type))
        return calc_clamp(m, x[0], -1, 1);
    ir_value *zero = calc_number(m, x[0], 0);
    ir_value *below =
        calc_select(m, calc_op2(m, IR_FLT, x[0], zero), calc_number(m, zero, -1), zero);
    return calc_select(m, calc_op2(m, IR_FLT, zero, x[0]), calc_number(m, zero, 1), below);
}

ir_value *formula_step(const calc *m, ir_value *const *x) {
    ir_value *reached = calc_op2(m, IR_FLE, x[0], x[1]);
    return calc_select(m, reached, calc_number(m, x[0], 1), calc_number(m, x[0], 0));
}

ir_value *formula_smoothstep(const calc *m, ir_value *const *x) {
    ir_value *width = calc_sub(m, x[1], x[0]);
    ir_value *t = calc_clamp(m, calc_op2(m, IR_FDIV, calc_sub(m, x[2], x[0]), width), 0, 1);
    ir_value *factor = calc_sub(m, calc_number(m, t, 3), calc_mul(m, calc_number(m, t, 2), t));
    return calc_mul(m, calc_mul(m, t, t), factor);
}

ir_value *formula_mix(const calc *m, ir_value *const *x) {
    ir_value *first = calc_mul(m, x[0], calc_sub(m, calc_number(m, x[0], 1), x[2]));
    return calc_add(m, first, calc_mul(m, x[1], x[2]));
}

ir_value *formula_degrees(const calc *m, ir_value *const *x) {
    return calc_mul(m, x[0], calc_number(m, x[0], 180 / M_PI));
}

ir_value *formula_radians(const calc *m, ir_value *const *x) {
    return calc_mul(m, x[0], calc_number(m, x[0], M_PI / 180));
}

/* If x is a product, fusing it with this subtraction could give a fraction below 0. */
static ir_value *fraction_past(const calc *m, ir_value *x, ir_value *whole) {
    calc exact = *m;
    exact.exact = true;
    return calc_sub(&exact, x, whole);
}

ir_value *formula_fraction(const calc *m, ir_value *const *x) {
    return fraction_past(m, x[0], calc_op1(m, IR_FFLOOR, x[0]));
}

/* ---- On whole vectors ---- */

static ir_value *combine(const calc *m, ir_op op, ir_value *const *x, uint32_t count) {
    ir_value *result = x[0];
    for (uint32_t i = 1; i < count; i++)
        result = calc_op2(m, op, result, x[i]);
    return result;
}

void formula_all(const calc *m, ir_value **const *args, uint32_t count, ir_value **out) {
    *out = combine(m, IR_AND, args[0], count);
}

void formula_any(const calc *m, ir_value **const *args, uint32_t count, ir_value **out) {
    *out = combine(m, IR_OR, args[0], count);
}

void formula_modf(const calc *m, ir_value **const *args, uint32_t count, ir_value **out) {
    for (uint32_t i = 0; i < count; i++) {
        out[count + i] = calc_op1(m, IR_FTRUNC, args[0][i]);
        out[i] = fraction_past(m, args[0][i], out[count + i]);
    }
}

static ir_value *length_of(const calc *m, ir_value *const *x, uint32_t count) {
    return count == 1 ? calc_op1(m, IR_FABS, x[0])
                      : calc_op1(m, IR_FSQRT, calc_dot(m, x, 1, x, count));
}

void formula_dot(const calc *m, ir_value **const *args, uint32_t count, ir_value **out) {
    *out = calc_dot(m, args[0], 1, args[1], count);
}

void formula_length(const calc *m, ir_value **const *args, uint32_t count, ir_value **out) {
    *out = length_of(m, args[0], count);
}

void formula_distance(const calc *m, ir_value **const *args, uint32_t count, ir_value **out) {
    ir_value *difference[4] = {0};
    for (uint32_t i = 0; i < count; i++)
        difference[i] = calc_sub(m, args[0][i], args[1][i]);
    *out = length_of(m, difference, count);
}

void formula_normalize(const calc *m, ir_value **const *args, uint32_t count, ir_value **out) {
    ir_value *size = length_of(m, args[0], count);
    for (uint32_t i = 0; i < count; i++)
        out[i] = calc_op2(m, IR_FDIV, args[0][i], size);
}

void formula_cross(const calc *m, ir_value **const *args, uint32_t count, ir_value **out) {
    ir_value **x = args[0], **y = args[1];
    for (uint32_t i = 0; i < count; i++) {
        uint32_t j = (i + 1) % count, k = (i + 2) % count;
        ir_value *first = calc_mul(m, x[j], y[k]);
        out[i] = calc_sub(m, first, calc_mul(m, x[k], y[j]));
    }
}

void formula_face_forward(const calc *m, ir_value **const *args, uint32_t count, ir_value **out) {
    ir_value **x = args[0], *cosine = calc_dot(m, args[1], 1, args[2], count);
    ir_value *facing = calc_op2(m, IR_FLT, cosine, calc_number(m, cosine, 0));
    for (uint32_t i = 0; i < count; i++)
        out[i] = calc_select(m, facing, x[i], calc_negate(m, x[i]));
}

void formula_reflect(const calc *m, ir_value **const *args, uint32_t count, ir_value **out) {
    ir_value **ray = args[0], **normal = args[1];
    ir_value *twice = calc_mul(m, calc_number(m, *ray, 2), calc_dot(m, ray, 1, normal, count));
    for (uint32_t i = 0; i < count; i++)
        out[i] = calc_sub(m, ray[i], calc_mul(m, twice, normal[i]));
}

void formula_refract(const calc *m, ir_value **const *args, uint32_t count, ir_value **out) {
    ir_value **ray = args[0], **normal = args[1], *cosine = calc_dot(m, ray, 1, normal, count);
    ir_value *ratio = calc_convert(m, IR_FRESIZE, cosine->type, args[2][0]);
    ir_value *zero = calc_number(m, ratio, 0), *one = calc_number(m, ratio, 1);
    ir_value *sine_squared = calc_sub(m, one, calc_mul(m, cosine, cosine));
    ir_value *k = calc_sub(m, one, calc_mul(m, calc_mul(m, ratio, ratio), sine_squared));
    ir_value *root = calc_op1(m, IR_FSQRT, calc_max(m, k, zero));
    ir_value *bend = calc_add(m, calc_mul(m, ratio, cosine), root);
    ir_value *reflected = calc_op2(m, IR_FLT, k, zero);
    for (uint32_t i = 0; i < count; i++) {
        ir_value *along = calc_mul(m, ratio, ray[i]);
        out[i] = calc_select(m, reflected, zero, calc_sub(m, along, calc_mul(m, bend, normal[i])));
    }
}

/* ---- On matrices ---- */

void formula_transpose(ir_value *const *x, uint32_t columns, uint32_t rows, ir_value **out) {
    for (uint32_t column = 0; column < columns; column++)
        for (uint32_t row = 0; row < rows; row++)
            out[row * columns + column] = x[column * rows + row];
}

void formula_matrix_product(const calc *m, ir_value *const *x, ir_value *const *y, uint32_t rows,
                            uint32_t inner, uint32_t columns, ir_value **out) {
    for (uint32_t column = 0; column < columns; column++)
        for (uint32_t row = 0; row < rows; row++)
            out[column * rows + row] = calc_dot(m, x + row, rows, y + column * inner, inner);
}

/* The determinant of a set of rows and as many columns, by cofactors. */
static ir_value *minor_of(const calc *m, ir_value *const *x, uint32_t size, unsigned columns,
                          unsigned rows) {
    ir_value *const *first = x + (size_t)__builtin_ctz(columns) * size;
    if (is_pow2(rows))
        return first[log2_u64(rows)];
    ir_value *sum = NULL;
    for (uint32_t row = 0, taken = 0; row < size; row++) {
        if (!(rows >> row & 1))
            continue;
        ir_value *rest = minor_of(m, x, size, columns & (columns - 1), rows ^ 1U << row);
        ir_value *term = calc_mul(m, first[row], rest);
        sum = sum ? calc_op2(m, taken % 2 ? IR_FSUB : IR_FADD, sum, term) : term;
        taken++;
    }
    return sum;
}

void formula_determinant(const calc *m, ir_value **const *args, uint32_t count, ir_value **out) {
    *out = minor_of(m, args[0], count, low_mask(count), low_mask(count));
}

void formula_inverse(const calc *m, ir_value **const *args, uint32_t count, ir_value **out) {
    unsigned all = low_mask(count);
    ir_value *determinant = minor_of(m, args[0], count, all, all);
    ir_value *scale = calc_op2(m, IR_FDIV, calc_number(m, determinant, 1), determinant);
    for (uint32_t column = 0; column < count; column++) {
        for (uint32_t row = 0; row < count; row++) {
            ir_value *minor = minor_of(m, args[0], count, all ^ 1U << row, all ^ 1U << column);
            ir_value *cofactor = (row + column) % 2 ? calc_negate(m, minor) : minor;
            out[column * count + row] = calc_mul(m, cofactor, scale);
        }
    }
}
