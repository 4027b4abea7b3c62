/* Twins of tests/kernels/arithmetic.wgsl. Where C leaves a result open, WGSL's rule is spelled out.
 */
#include <math.h>
#include <stdlib.h>

#include "support/suite/describe.h"

/* Signed values are held in 64 bits, where nothing here overflows. */
static void integer_operations(suite_lane *lane) {
    uint32_t a = lane->in.x, b = lane->in.y, c = lane->in.z;
    int64_t s = (int32_t)a, t = (int32_t)b;
    PUT_WORDS(lane, a + b, a - b, a * b, a * b + c, a + b - c);
    PUT_WORDS(lane, b ? a / b : a, b ? a % b : 0, t ? s / t : s, t ? s % t : 0);
    PUT_WORDS(lane, a << b % 32, a >> b % 32, s >> b % 32);
    PUT_WORDS(lane, MIN(a, b), MAX(a, b), MIN(s, t), MAX(s, t));
    PUT_WORDS(lane, -s, llabs(s), (s > 0) - (s < 0), MIN(MAX(s, -7), 33));
    PUT_WORDS(lane, (a & b) | (~a & c), a ^ ~b, a < b, a >= b, s < t, s <= t, a != b);
}

static void integer_constants(suite_lane *lane) {
    for (int round = 0; round < 2; round++) {
        uint32_t a = round ? lane->in.z : lane->in.x;
        int64_t s = (int32_t)a;
        PUT_WORDS(lane, a / 3, a / 7, a / 16, a / 641, a / 0x80000001, a % 10);
        PUT_WORDS(lane, s / 2, s / 7, s / -8, -s, s / INT32_MIN, s % 4, s % -3, 0);
        PUT_WORDS(lane, -a, a * 24, a * 32 + lane->in.w, a << 9 | a >> 23);
        PUT_WORDS(lane, (uint8_t)(a >> 8), sign_extend(a >> 8, 8));
        PUT_WORDS(lane, a != UINT32_MAX, s != INT32_MAX, (int32_t)(a - 5) < 0);
    }
}

static uint32_t highest_bit(uint32_t x) {
    return x ? log2_u64(x) : UINT32_MAX;
}

static void bit_operations(suite_lane *lane) {
    uint32_t x = lane->in.x, w = lane->in.w, lowest = highest_bit(x & -x), reversed = 0;
    uint32_t offset = MIN(lane->in.y % 37, 32), count = MIN(lane->in.z % 37, 32 - offset);
    for (int bit = 0; bit < 32; bit++)
        reversed = reversed << 1 | (x >> bit & 1);
    uint64_t field = (uint64_t)w >> offset & low_mask(count), mask = low_mask(count) << offset;
    PUT_WORDS(lane, __builtin_popcount(x), 31 - highest_bit(x), MIN(lowest, 32));
    PUT_WORDS(lane, highest_bit(x), highest_bit(x >> 31 ? ~x : x), lowest, reversed);
    PUT_WORDS(lane, field, count ? sign_extend(field, count) : 0);
    put(lane, (w & ~mask) | ((uint64_t)x << offset & mask));
}

static uint64_t join(uint32_t high, uint32_t low) {
    return (uint64_t)high << 32 | low;
}

static void wide_integers(suite_lane *lane) {
    lane_input in = lane->in;
    uint64_t a = join(in.x, in.w & 1 ? in.z : 0);
    uint64_t b = in.w & 2 ? join(in.y, in.w) : (uint64_t)sign_extend(in.y, 32);
    int64_t s = (int64_t)a, t = (int64_t)b;
    bool divides = t && !(s == INT64_MIN && t == -1);
    const uint64_t results[] = {
        a + b,
        a - b,
        a * b,
        (uint64_t)in.x * in.y,
        b ? a / b : a,
        b ? a % b : 0,
        divides ? s / t : s,
        divides ? s % t : 0,
        a / 10,
        a << in.z % 64,
        a >> in.z % 64,
        s >> in.z % 64,
        a << 40,
        s >> 33,
        MIN(a, b),
        MAX(s, t),
        -a,
        s < 0 ? -a : a,
        a ^ ~b,
    };
    for (size_t i = 0; i < COUNT_OF(results); i++)
        put_u64(lane, results[i]);
    PUT_WORDS(lane, a < b, s < t, a == b, s >= 0);
    put_f64(lane, (double)s);
    put_f64(lane, (double)a);
    put_f32(lane, (float)s);
    put_u64(lane, (int64_t)((int32_t)in.z * 12345.5));
}

static int64_t saturate(double x, double low, double high) {
    return (int64_t)fmin(fmax(x, low), high);
}

/* For zero and normal numbers that an f16 holds exactly. */
static uint32_t half_bits(float x) {
    uint32_t bits = f32_to_bits(x);
    return x == 0 ? 0 : (bits >> 16 & 0x8000) | (f32_to_bits(fabsf(x) * 0x1p-112F) >> 13);
}

static float half_value(uint32_t bits) {
    return f32_from_bits((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 0x1p112F;
}

static float round_to_half(float x) {
    int exponent;
    float fraction = frexpf(x, &exponent);
    return ldexpf(rintf(ldexpf(fraction, 11)), exponent - 11);
}

static void conversions(suite_lane *lane) {
    lane_input in = lane->in;
    put_f32(lane, (float)in.x);
    put_f32(lane, (float)(int32_t)in.x);
    put_f32(lane, (float)in.z);
    put_f32(lane, in.x != 0);
    put_f64(lane, in.x);
    put_f64(lane, (int32_t)in.x);
    float small = (float)(int32_t)in.z / 1024;
    PUT_WORDS(lane, (int32_t)small, saturate(small, 0, UINT32_MAX));
    put_f64(lane, small);
    double wide = (int32_t)in.z * 2.75;
    PUT_WORDS(lane, saturate(wide, INT32_MIN, INT32_MAX), saturate(wide, 0, UINT32_MAX));
    put_f32(lane, (float)wide);
    PUT_WORDS(lane, saturate(-4096 * fabsf(small), INT32_MIN, 0), in.x != 0, in.y != 0);
    /* WGSL saturates at the largest integer that the float's own type holds too. */
    PUT_WORDS(lane, saturate(4096 * fabsf(small), 0, 0x7fffff80),
              saturate(4 * (float)in.z, 0, 0xffffff00));
    float quarters = (float)((int)(in.z % 41) - 20) / 4;
    PUT_WORDS(lane, lrintf(quarters), (int)floorf(quarters), (int)ceilf(quarters), (int)quarters);
    put_f32(lane, quarters - floorf(quarters));
    PUT_WORDS(lane, in.w, half_bits(quarters) | half_bits(1) << 16);
    put_f32(lane, half_value(in.w >> 16 & 0x3fff));
}

static void float_operations(suite_lane *lane) {
    float a = f32_from_bits((lane->in.z & 0x83ffffff) | 0x3c000000);
    float b = f32_from_bits((lane->in.w & 0x83ffffff) | 0x3c000000);
    const float results[] = {
        a + b,
        a - b,
        a * b,
        -fabsf(a),
        fabsf(a) - fabsf(b),
        fminf(a, b),
        fmaxf(-a, b),
        fminf(fmaxf(a, 0), 1),
        copysignf(1, a),
        a <= b,
        ldexpf(a, (int)(lane->in.x % 40) - 20),
    };
    for (size_t i = 0; i < COUNT_OF(results); i++)
        put_f32(lane, results[i]);
    PUT_WORDS(lane, a<b, a >= b, fabsf(a)> 0.125F);
}

static void double_operations(suite_lane *lane) {
    lane_input in = lane->in;
    double a = f64_from_bits(join((in.z & 0x81ffffff) | 0x40000000, in.x));
    double b = f64_from_bits(join((in.w & 0x81ffffff) | 0x3e000000, in.y));
    const double results[] = {
        a + b,         a - b,      a * b,       fma(a, b, a),        a * 0.1,  a / b,   1 / a,
        sqrt(fabs(a)), fmin(a, b), fmax(-a, b), in.x < in.y ? b : a, floor(a), ceil(a), trunc(a),
        rint(a),
    };
    for (size_t i = 0; i < COUNT_OF(results); i++)
        put_f64(lane, results[i]);
    PUT_WORDS(lane, a < b, fabs(a * b) >= 1);
}

static void half_operations(suite_lane *lane) {
    uint32_t pair = (lane->in.z & 0x8fff8fff) | 0x30003000;
    float a = half_value(pair), b = half_value(pair >> 16);
    put_f32(lane, round_to_half(a + b));
    put_f32(lane, round_to_half(a * b));
    put_f32(lane, fminf(-a, b));
    put(lane, a < b);
    put_f32(lane, round_to_half((float)(lane->in.w % 5000)));
    PUT_WORDS(lane, (int32_t)(a * 64), pair << 16 | pair >> 16);
}

static void float_functions_twin(suite_lane *lane) {
    double x = lane->in.z % 6000 / 1024.0 - 3, p = (lane->in.w % 8000 + 100) / 1024.0;
    double t = (x + 3) / 6, length = sqrt(x * x + p * p + 1);
    const double results[] = {
        x / p,
        sqrt(p),
        1 / sqrt(p),
        exp(x),
        exp2(x),
        log(p),
        log2(p),
        pow(p, x),
        sin(x),
        cos(x),
        tan(x / 3),
        tanh(x),
        sinh(x),
        atan(x),
        atan2(x, p),
        asin(x / 4),
        acos(x / 4),
        0.75 * x + 0.25 * p,
        t * t * (3 - 2 * t),
        length,
        p / length,
        p * x - 1,
        2 * x - p,
    };
    for (size_t i = 0; i < COUNT_OF(results); i++)
        put_f32(lane, (float)results[i]);
}

static void float_functions(suite_job *job) {
    suite_describe_lanes(job, float_functions_twin);
    suite_match_by(job, SUITE_NEAR_F32, 1e-5);
}

#define ARITHMETIC KERNELS "arithmetic.wgsl"

const suite_case SUITE_ARITHMETIC[] = {
    {"integer_operations", ARITHMETIC, .twin = integer_operations},
    {"integer_constants", ARITHMETIC, .twin = integer_constants},
    {"bit_operations", ARITHMETIC, .twin = bit_operations},
    {"wide_integers", ARITHMETIC, .twin = wide_integers},
    {"conversions", ARITHMETIC, .twin = conversions},
    {"float_operations", ARITHMETIC, .twin = float_operations},
    {"double_operations", ARITHMETIC, .twin = double_operations},
    {"half_operations", ARITHMETIC, .twin = half_operations},
    {"float_functions", ARITHMETIC, .describe = float_functions},
    {0},
};
