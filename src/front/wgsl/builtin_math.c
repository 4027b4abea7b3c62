/* The numeric and logical built-in functions, by the formulas of the specification. */
#include <float.h>
#include <math.h>

#include "front/wgsl/builtin.h"

/* ---- On each component ---- */

EACH(absolute) {
    return wgsl_in(m->scalar, SCALARS_FLOAT)    ? wgsl_op1(m, IR_FABS, x[0])
           : wgsl_in(m->scalar, SCALARS_SIGNED) ? wgsl_op1(m, IR_IABS, x[0])
                                                : x[0];
}

EACH(minimum) {
    return wgsl_min(m, x[0], x[1]);
}

EACH(maximum) {
    return wgsl_max(m, x[0], x[1]);
}

EACH(clamp) {
    wgsl_calc bounds = wgsl_calc_of_pair(call, 1);
    if (bounds.stage != STAGE_RUNTIME && wgsl_apply(&bounds, x[1], TOKEN_GREATER, x[2])->bits)
        wgsl_fail_early(m->c, bounds.stage, m->at, "clamp's low bound is above its high bound");
    return wgsl_min(m, wgsl_max(m, x[0], x[1]), x[2]);
}

EACH(saturate) {
    return wgsl_clamp(m, x[0], 0, 1);
}

EACH(sign) {
    if (wgsl_in(m->scalar, SCALARS_INT))
        return wgsl_clamp(m, x[0], -1, 1);
    ir_value *zero = wgsl_number(m, 0);
    ir_value *below =
        wgsl_select(m, wgsl_apply(m, x[0], TOKEN_LESS, zero), wgsl_number(m, -1), zero);
    return wgsl_select(m, wgsl_apply(m, x[0], TOKEN_GREATER, zero), wgsl_number(m, 1), below);
}

EACH(step) {
    ir_value *reached = wgsl_apply(m, x[0], TOKEN_LESS_EQUAL, x[1]);
    return wgsl_select(m, reached, wgsl_number(m, 1), wgsl_number(m, 0));
}

EACH(smoothstep) {
    wgsl_calc edges = wgsl_calc_of_pair(call, 0);
    if (edges.stage != STAGE_RUNTIME && wgsl_apply(&edges, x[0], TOKEN_EQUAL, x[1])->bits)
        wgsl_fail_early(m->c, edges.stage, m->at, "smoothstep's edges are equal");
    ir_value *width = wgsl_sub(m, x[1], x[0]);
    ir_value *t = wgsl_clamp(m, wgsl_div(m, wgsl_sub(m, x[2], x[0]), width), 0, 1);
    ir_value *factor = wgsl_sub(m, wgsl_number(m, 3), wgsl_mul(m, wgsl_number(m, 2), t));
    return wgsl_mul(m, wgsl_mul(m, t, t), factor);
}

EACH(mix) {
    ir_value *first = wgsl_mul(m, x[0], wgsl_sub(m, wgsl_number(m, 1), x[2]));
    return wgsl_add(m, first, wgsl_mul(m, x[1], x[2]));
}

EACH(degrees) {
    return wgsl_mul(m, x[0], wgsl_number(m, 180 / M_PI));
}

EACH(radians) {
    return wgsl_mul(m, x[0], wgsl_number(m, M_PI / 180));
}

/* If x is a product, fusing it with this subtraction could give a fraction below 0. */
static ir_value *fraction_past(const wgsl_calc *m, ir_value *x, ir_value *whole) {
    wgsl_calc exact = *m;
    exact.exact = true;
    return wgsl_sub(&exact, x, whole);
}

EACH(fraction) {
    return fraction_past(m, x[0], wgsl_op1(m, IR_FFLOOR, x[0]));
}

EACH(scale) {
    enum { F16_MAX_EXP = 16 };
    int most = m->scalar == WGSL_F16   ? F16_MAX_EXP
               : m->scalar == WGSL_F32 ? FLT_MAX_EXP
                                       : DBL_MAX_EXP;
    wgsl_stage stage = call->args[1].stage;
    if (stage != STAGE_RUNTIME && sign_extend(x[1]->bits, 32) > most)
        wgsl_fail_early(m->c, stage, m->at, "ldexp's exponent must be at most %d", most);
    return wgsl_op2(m, IR_FLDEXP, x[0], x[1]);
}

EACH(quantize) {
    wgsl_calc half = wgsl_as(m, WGSL_F16);
    return wgsl_cast(&half, wgsl_cast(m, x[0], WGSL_F16), WGSL_F32);
}

EACH(choose) {
    return wgsl_select(m, x[2], x[1], x[0]);
}

/* ---- On whole vectors and matrices ---- */

WHOLE(combine) {
    ir_value **x = call->args[0].scalars;
    out->scalars[0] = x[0];
    for (uint32_t i = 1; i < call->count; i++)
        out->scalars[0] = wgsl_op2(m, call->builtin->op, out->scalars[0], x[i]);
}

WHOLE(split_exponent) {
    wgsl_calc exponent = wgsl_as(m, WGSL_I32);
    for (uint32_t i = 0; i < call->count; i++) {
        ir_value *x = call->args[0].scalars[i];
        out->scalars[i] = wgsl_op1(m, IR_FFRACTION, x);
        out->scalars[call->count + i] =
            wgsl_cast(&exponent, wgsl_op1(m, IR_FEXPONENT, x), out->type->members[1].type->scalar);
    }
}

WHOLE(split_whole) {
    for (uint32_t i = 0; i < call->count; i++) {
        ir_value *x = call->args[0].scalars[i], *whole = wgsl_op1(m, IR_FTRUNC, x);
        out->scalars[i] = fraction_past(m, x, whole);
        out->scalars[call->count + i] = whole;
    }
}

static ir_value *dot_of(const wgsl_call *call, uint32_t first, uint32_t second) {
    return wgsl_dot(&call->m, call->args[first].scalars, 1, call->args[second].scalars,
                    call->count);
}

static ir_value *length_of(const wgsl_calc *m, ir_value *const *x, uint32_t count) {
    return count == 1 ? wgsl_op1(m, IR_FABS, x[0])
                      : wgsl_op1(m, IR_FSQRT, wgsl_dot(m, x, 1, x, count));
}

WHOLE(dot) {
    out->scalars[0] = dot_of(call, 0, 1);
}

WHOLE(length) {
    out->scalars[0] = length_of(m, call->args[0].scalars, call->count);
}

WHOLE(distance) {
    ir_value *difference[4] = {0};
    for (uint32_t i = 0; i < call->count; i++)
        difference[i] = wgsl_sub(m, call->args[0].scalars[i], call->args[1].scalars[i]);
    out->scalars[0] = length_of(m, difference, call->count);
}

WHOLE(normalize) {
    ir_value **x = call->args[0].scalars, *size = length_of(m, x, call->count);
    for (uint32_t i = 0; i < call->count; i++)
        out->scalars[i] = wgsl_div(m, x[i], size);
}

WHOLE(cross) {
    ir_value **x = call->args[0].scalars, **y = call->args[1].scalars;
    for (uint32_t i = 0; i < 3; i++) {
        uint32_t j = (i + 1) % 3, k = (i + 2) % 3;
        ir_value *first = wgsl_mul(m, x[j], y[k]);
        out->scalars[i] = wgsl_sub(m, first, wgsl_mul(m, x[k], y[j]));
    }
}

WHOLE(face_forward) {
    ir_value **x = call->args[0].scalars;
    ir_value *facing = wgsl_apply(m, dot_of(call, 1, 2), TOKEN_LESS, wgsl_number(m, 0));
    for (uint32_t i = 0; i < call->count; i++)
        out->scalars[i] = wgsl_select(m, facing, x[i], wgsl_negate(m, x[i]));
}

WHOLE(reflect) {
    ir_value **ray = call->args[0].scalars, **normal = call->args[1].scalars;
    ir_value *twice = wgsl_mul(m, wgsl_number(m, 2), dot_of(call, 0, 1));
    for (uint32_t i = 0; i < call->count; i++)
        out->scalars[i] = wgsl_sub(m, ray[i], wgsl_mul(m, twice, normal[i]));
}

WHOLE(refract) {
    ir_value **ray = call->args[0].scalars, **normal = call->args[1].scalars;
    ir_value *ratio = call->args[2].scalars[0], *cosine = dot_of(call, 0, 1);
    ir_value *zero = wgsl_number(m, 0), *one = wgsl_number(m, 1);
    ir_value *sine_squared = wgsl_sub(m, one, wgsl_mul(m, cosine, cosine));
    ir_value *k = wgsl_sub(m, one, wgsl_mul(m, wgsl_mul(m, ratio, ratio), sine_squared));
    ir_value *root = wgsl_op1(m, IR_FSQRT, wgsl_max(m, k, zero));
    ir_value *bend = wgsl_add(m, wgsl_mul(m, ratio, cosine), root);
    ir_value *reflected = wgsl_apply(m, k, TOKEN_LESS, zero);
    for (uint32_t i = 0; i < call->count; i++) {
        ir_value *along = wgsl_mul(m, ratio, ray[i]);
        out->scalars[i] =
            wgsl_select(m, reflected, zero, wgsl_sub(m, along, wgsl_mul(m, bend, normal[i])));
    }
}

WHOLE(transpose) {
    uint32_t columns = call->count, rows = out->type->count;
    for (uint32_t column = 0; column < columns; column++)
        for (uint32_t row = 0; row < rows; row++)
            out->scalars[row * columns + column] = call->args[0].scalars[column * rows + row];
}

/* The determinant of a set of rows in the columns from `x` on, by cofactors. */
static ir_value *minor_of(const wgsl_calc *m, ir_value *const *x, uint32_t size, unsigned rows) {
    if (is_pow2(rows))
        return x[log2_u64(rows)];
    ir_value *sum = NULL;
    for (uint32_t row = 0, taken = 0; row < size; row++) {
        if (!(rows >> row & 1))
            continue;
        ir_value *term = wgsl_mul(m, x[row], minor_of(m, x + size, size, rows ^ 1U << row));
        sum = sum ? wgsl_apply(m, sum, taken % 2 ? TOKEN_MINUS : TOKEN_PLUS, term) : term;
        taken++;
    }
    return sum;
}

WHOLE(determinant) {
    out->scalars[0] = minor_of(m, call->args[0].scalars, call->count, low_mask(call->count));
}

const wgsl_builtin WGSL_MATH_BUILTINS[] = {
    {"abs", "T:T", SCALARS_NUMBER, .each = absolute},
    {"acos", "T:T", SCALARS_FLOAT, .op = IR_FACOS},
    {"acosh", "T:T", SCALARS_FLOAT, .op = IR_FACOSH},
    {"all", "b:T", SCALARS_BOOL, .op = IR_AND, .whole = combine},
    {"any", "b:T", SCALARS_BOOL, .op = IR_OR, .whole = combine},
    {"asin", "T:T", SCALARS_FLOAT, .op = IR_FASIN},
    {"asinh", "T:T", SCALARS_FLOAT, .op = IR_FASINH},
    {"atan", "T:T", SCALARS_FLOAT, .op = IR_FATAN},
    {"atan2", "T:TT", SCALARS_FLOAT, .op = IR_FATAN2},
    {"atanh", "T:T", SCALARS_FLOAT, .op = IR_FATANH},
    {"ceil", "T:T", SCALARS_FLOAT, .op = IR_FCEIL},
    {"clamp", "T:TTT", SCALARS_NUMBER, .each = clamp},
    {"cos", "T:T", SCALARS_FLOAT, .op = IR_FCOS},
    {"cosh", "T:T", SCALARS_FLOAT, .op = IR_FCOSH},
    {"cross", "3:33", SCALARS_FLOAT, .whole = cross},
    {"degrees", "T:T", SCALARS_FLOAT, .each = degrees},
    {"determinant", "S:Q", SCALARS_FLOAT, .whole = determinant},
    {"distance", "S:TT", SCALARS_FLOAT, .whole = distance},
    {"dot", "S:VV", SCALARS_NUMBER, .whole = dot},
    {"exp", "T:T", SCALARS_FLOAT, .op = IR_FEXP},
    {"exp2", "T:T", SCALARS_FLOAT, .op = IR_FEXP2},
    {"faceForward", "V:VVV", SCALARS_FLOAT, .whole = face_forward},
    {"floor", "T:T", SCALARS_FLOAT, .op = IR_FFLOOR},
    {"fma", "T:TTT", SCALARS_FLOAT, .op = IR_FFMA},
    {"fract", "T:T", SCALARS_FLOAT, .each = fraction},
    {"frexp", "f:T", SCALARS_FLOAT, .whole = split_exponent},
    {"inverseSqrt", "T:T", SCALARS_FLOAT, .op = IR_FRSQRT},
    {"ldexp", "T:Te", SCALARS_FLOAT, .each = scale},
    {"length", "S:T", SCALARS_FLOAT, .whole = length},
    {"log", "T:T", SCALARS_FLOAT, .op = IR_FLOG},
    {"log2", "T:T", SCALARS_FLOAT, .op = IR_FLOG2},
    {"max", "T:TT", SCALARS_NUMBER, .each = maximum},
    {"min", "T:TT", SCALARS_NUMBER, .each = minimum},
    {"mix", "T:TTT V:VVS", SCALARS_FLOAT, .each = mix},
    {"modf", "m:T", SCALARS_FLOAT, .whole = split_whole},
    {"normalize", "V:V", SCALARS_FLOAT, .whole = normalize},
    {"pow", "T:TT", SCALARS_FLOAT, .op = IR_FPOW},
    {"quantizeToF16", "T:T", SCALARS_F32, .each = quantize},
    {"radians", "T:T", SCALARS_FLOAT, .each = radians},
    {"reflect", "V:VV", SCALARS_FLOAT, .whole = reflect},
    {"refract", "V:VVS", SCALARS_FLOAT, .whole = refract},
    {"round", "T:T", SCALARS_FLOAT, .op = IR_FROUND},
    {"saturate", "T:T", SCALARS_FLOAT, .each = saturate},
    {"select", "T:TTb V:VVc", SCALARS_ANY, .each = choose},
    {"sign", "T:T", SCALARS_SIGNED, .each = sign},
    {"sin", "T:T", SCALARS_FLOAT, .op = IR_FSIN},
    {"sinh", "T:T", SCALARS_FLOAT, .op = IR_FSINH},
    {"smoothstep", "T:TTT", SCALARS_FLOAT, .each = smoothstep},
    {"sqrt", "T:T", SCALARS_FLOAT, .op = IR_FSQRT},
    {"step", "T:TT", SCALARS_FLOAT, .each = step},
    {"tan", "T:T", SCALARS_FLOAT, .op = IR_FTAN},
    {"tanh", "T:T", SCALARS_FLOAT, .op = IR_FTANH},
    {"transpose", "t:M", SCALARS_FLOAT, .whole = transpose},
    {"trunc", "T:T", SCALARS_FLOAT, .op = IR_FTRUNC},
    {.name = ""},
};
