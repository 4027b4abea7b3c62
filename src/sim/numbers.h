/* The arithmetic that the simulators of both instruction sets share. */
#pragma once

#include <float.h>
#include <math.h>

#include "base/half.h"
#include "base/util.h"

static inline double sim_saturated(double x) {
    return x > 0 ? MIN(x, 1) : 0;
}

/* A number beats a NaN, and -0 is less than +0. */
static inline bool sim_picks_first(bool is_minimum, double a, double b) {
    if (isnan(a) || isnan(b))
        return !isnan(a);
    return is_minimum == (a < b || (a == b && signbit(a)));
}

static inline double sim_flushed(double x, double least_normal) {
    return fabs(x) < least_normal ? copysign(0, x) : x;
}

/* An H200 flushes a result that is subnormal when rounded to all 24 digits, though with a
 * subnormal's 23 it would round up to FLT_MIN. Twice the result has all of them. */
static inline double sim_flushed_f32(double exact) {
    return fabsf((float)(2 * exact)) < 2 * FLT_MIN ? copysign(0, exact) : exact;
}

/* Rounded once, to an f32 but for that last digit. */
static inline double sim_fused_f32(float a, float b, float c) {
    float rounded = fmaf(a, b, c);
    if (fabsf(rounded) != FLT_MIN)
        return rounded;
    return (fabsf(a) < fabsf(b) ? fmaf(2 * a, b, 2 * c) : fmaf(a, 2 * b, 2 * c)) / 2.0;
}

/* The f16 next to x that lies further from zero, or nearer. It is x itself if that fits. */
static inline uint16_t sim_f16_beside(double x, bool outward) {
    uint16_t bits = f16_to_bits(x);
    double excess = fabsf(f16_from_bits(bits)) - fabs(x);
    return (uint16_t)(bits + (outward ? excess < 0 : -(excess > 0)));
}

/* The nearest integer of `width` bits to a whole number. */
static inline uint64_t sim_clamped_integer(double x, unsigned width, bool is_signed) {
    double limit = ldexp(1, (int)(width - is_signed));
    if (x >= limit)
        return low_mask(width - is_signed);
    return is_signed ? (uint64_t)(int64_t)MAX(x, -limit) : (uint64_t)MAX(x, 0);
}

static inline double sim_sine_of_turns(double turns) {
    /* Folded into a quarter turn around zero, so that the zeros come out exact. */
    double folded = remainder(turns, 1);
    if (fabs(folded) > 0.25)
        folded = copysign(0.5, folded) - folded;
    return sin(2 * M_PI * folded);
}

static inline double sim_cosine_of_turns(double turns) {
    return sim_sine_of_turns(remainder(turns, 1) + 0.25);
}

/* Moves a true value by up to `error`, as `noise` says, unless it fits an f32. */
static inline double sim_blurred(double value, double error, uint64_t noise) {
    return (float)value == value ? value : value + error * ((int32_t)noise / 0x1p31);
}
