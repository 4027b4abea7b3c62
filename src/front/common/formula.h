/* The built-in functions that WGSL and GLSL.std.450 share, with their arguments in one order. */
#pragma once

#include "front/common/calc.h"

/* Gives one component of a result, from one component of each argument. */
typedef ir_value *formula(const calc *m, ir_value *const *x);

/* Gives a whole result, from the scalars of each argument. `count` is the components of a vector,
 * or the columns of a square matrix. A matrix lies column by column. */
typedef void vector_formula(const calc *m, ir_value **const *args, uint32_t count, ir_value **out);

/* ---- formula_math.c ---- */

formula formula_min, formula_max, formula_clamp, formula_sign, formula_step, formula_smoothstep,
    formula_mix, formula_degrees, formula_radians, formula_fraction;

vector_formula formula_all, formula_any, formula_dot, formula_length, formula_distance,
    formula_normalize, formula_cross, formula_face_forward, formula_reflect, formula_refract,
    formula_determinant, formula_inverse;
/* The fractions, and then the whole parts. */
vector_formula formula_modf;

void formula_transpose(ir_value *const *x, uint32_t columns, uint32_t rows, ir_value **out);
/* `x` has `rows` rows and `inner` columns; `y` has `inner` rows and `columns` columns. */
void formula_matrix_product(const calc *m, ir_value *const *x, ir_value *const *y, uint32_t rows,
                            uint32_t inner, uint32_t columns, ir_value **out);

/* ---- formula_bits.c ---- */

formula formula_trailing_zeros, formula_first_trailing_bit, formula_first_leading_bit;
/* The last two arguments are an i32 offset and count, which are cut to fit the word. */
formula formula_extract_bits, formula_insert_bits;

/* How the components of a vector lie in an i32. */
typedef enum packing { PACK_CUT, PACK_CLAMPED, PACK_UNORM, PACK_SNORM, PACK_HALF } packing;

ir_value *formula_pack(const calc *m, packing how, ir_value *const *x, uint32_t count);
void formula_unpack(const calc *m, packing how, ir_value *word, uint32_t count, ir_value **out);

/* The two sides have the same number of bits, in at most 4 components. */
void formula_bitcast(const calc *m, ir_value *const *x, uint32_t count, ir_type to,
                     uint32_t to_count, ir_value **out);
