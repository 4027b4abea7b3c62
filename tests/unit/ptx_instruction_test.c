/* Single instructions on seeded and edge values, against the same arithmetic in C.
 * They run on the device that KEEL_TEST_DEVICE names, if it is set. */
#include <math.h>
#include <stdio.h>

#include "base/half.h"
#include "support/ptx.h"

enum { GROUPS = 4, COUNT = GROUPS * TEST_PTX_BLOCK };

typedef unsigned __int128 u128;

static uint32_t field_of(uint32_t a, uint32_t start, uint32_t length, bool is_signed) {
    uint32_t sign = is_signed && length && a >> MIN(start + length - 1, 31) & 1, result = 0;
    for (uint32_t i = 0; i < 32; i++)
        result |= (i < length && start + i < 32 ? a >> (start + i) & 1 : sign) << i;
    return result;
}

static uint32_t with_field(uint32_t a, uint32_t b, uint32_t start, uint32_t length) {
    for (uint32_t i = 0; i < length && start + i < 32; i++)
        b = (b & ~(1U << (start + i))) | (a >> i & 1) << (start + i);
    return b;
}

static uint32_t nth_bit(uint32_t mask, int at, int offset) {
    if (!offset)
        return mask >> at & 1 ? (uint32_t)at : UINT32_MAX;
    for (int left = offset < 0 ? -offset : offset; at >= 0 && at < 32; at += offset < 0 ? -1 : 1)
        if (mask >> at & 1 && !--left)
            return (uint32_t)at;
    return UINT32_MAX;
}

static uint32_t byte_distances(uint32_t a, uint32_t b) {
    uint32_t total = 0;
    for (; a | b; a >>= 8, b >>= 8)
        total += MAX(a & 255, b & 255) - MIN(a & 255, b & 255);
    return total;
}

static double clamp(double x, double low, double high) {
    return x > low ? MIN(x, high) : low;
}

static double bf16(uint32_t bits) {
    return f32_from_bits(bits << 16);
}

/* As the upper half of an f32. */
static uint32_t nearest_bf16(long double x) {
    int exponent;
    frexpl(x, &exponent);
    long double unit = ldexpl(1, MAX(exponent, -125) - 8);
    return f32_to_bits((float)(isfinite(x) ? nearbyintl(x / unit) * unit : x));
}

static uint32_t half(double x) {
    return f32_to_bits(f16_from_bits(f16_to_bits(x)));
}

#define FROM_BF16 " mov.b32 %r0, {0, %h0};"
#define FROM_F16 " cvt.f32.f16 %r0, %h0;"

/* ROW(PTX, value): %r1 to %r3 hold a, b and c, %h1 to %h3 their low halves, and %r0 the result. In
 * C they are also signed (sa) and floats (fa). FLOAT_ROW takes any NaN for another. */
#define ROWS(ROW, FLOAT_ROW)                                                                       \
    ROW("shl.b32 %r0, %r1, %r2;", b < 32 ? a << b : 0)                                             \
    ROW("shr.s32 %r0, %r1, %r2;", sa >> MIN(b, 31))                                                \
    ROW("shr.s16 %h0, %h1, %r2; cvt.s32.s16 %r0, %h0;", (int16_t)a >> MIN(b, 15))                  \
    ROW("shf.l.wrap.b32 %r0, %r1, %r2, %r3;", ((uint64_t)b << 32 | a) << c % 32 >> 32)             \
    ROW("shf.r.clamp.b32 %r0, %r1, %r2, %r3;", ((uint64_t)b << 32 | a) >> MIN(c, 32))              \
    ROW("bfe.s32 %r0, %r1, %r2, %r3;", field_of(a, b & 255, c & 255, true))                        \
    ROW("bfe.u32 %r0, %r1, %r2, %r3;", field_of(a, b & 255, c & 255, false))                       \
    ROW("bfi.b32 %r0, %r1, 0x5a5a5a5a, %r2, %r3;", with_field(a, 0x5a5a5a5a, b & 255, c & 255))    \
    ROW("szext.clamp.s32 %r0, %r1, %r2;", field_of(a, 0, MIN(b, 32), true))                        \
    ROW("bmsk.wrap.b32 %r0, %r1, %r2;", with_field(UINT32_MAX, 0, a % 32, b % 32))                 \
    ROW("and.b32 %r2, %r2, 31; cvt.s32.s8 %r3, %r3; fns.b32 %r0, %r1, %r2, %r3;",                  \
        nth_bit(a, b % 32, (int8_t)c))                                                             \
    ROW("clz.b32 %r0, %r1;", a ? __builtin_clz(a) : 32)                                            \
    ROW("bfind.s32 %r0, %r1;", 30 - __builtin_clrsb(sa))                                           \
    ROW("lop3.b32 %r0, %r1, %r2, %r3, (0xf0 & 0xcc | 0xaa) ^ 0xf0;", ((a & b) | c) ^ a)            \
    ROW("prmt.b32.f4e %r0, %r1, %r2, %r3;", ((uint64_t)b << 32 | a) >> c % 4 * 8)                  \
    ROW("prmt.b32.b4e %r0, %r1, %r2, 3;", __builtin_bswap32(a))                                    \
    ROW("add.sat.s32 %r0, %r1, %r2;", (int32_t)clamp((double)sa + sb, INT32_MIN, INT32_MAX))       \
    ROW("mad.hi.s32 %r0, %r1, %r2, %r3;", ((int64_t)sa * sb >> 32) + c)                            \
    ROW("mul24.hi.s32 %r0, %r1, %r2;", sign_extend(a, 24) * sign_extend(b, 24) >> 16)              \
    ROW("mul.wide.s16 %r0, %h1, %h2;", (int16_t)a *(int16_t)b)                                     \
    ROW("add.cc.u32 %r0, %r1, %r2; addc.cc.u32 %r0, %r3, %r1; addc.u32 %r0, 0, 0;",                \
        (((u128)c << 32 | a) + ((u128)a << 32 | b)) >> 64)                                         \
    ROW("sub.cc.u32 %r0, %r1, %r2; subc.cc.u32 %r0, %r3, %r1; subc.u32 %r0, 0, 0;",                \
        (((u128)c << 32 | a) - ((u128)a << 32 | b)) >> 64)                                         \
    ROW("vabsdiff4.u32.u32.u32.add %r0, %r1, %r2, %r3;", byte_distances(a, b) + c)                 \
    ROW("vsub.u32.s32.u32.sat %r0, %r1, %r2;", (uint32_t)clamp((double)sa - b, 0, UINT32_MAX))     \
    ROW("cvt.sat.s8.u32 %r0, %r1;", MIN(a, 127))                                                   \
    ROW("cvt.rmi.s16.f32 %r0, %r1;", isnan(fa) ? 0 : (int)clamp(floorf(fa), -32768, 32767))        \
    ROW("cvt.rzi.s64.f32 %d0, %r1; mov.b64 {_, %r0}, %d0;", isnan(fa) || fa < -0x1p63 ? 1U << 31   \
                                                            : fa >= 0x1p63                         \
                                                                ? INT32_MAX                        \
                                                                : (uint64_t)(int64_t)fa >> 32)     \
    ROW("set.ltu.u32.f32 %r0, %r1, %r2;", -!(fa >= fb))                                            \
    ROW("setp.ne.f32 %p0|%p1, %r1, %r2; selp.u32 %r0, 5, 6, %p1; @%p0 mov.u32 %r0, 7;",            \
        islessgreater(fa, fb) ? 7 : 5)                                                             \
    ROW("testp.subnormal.f32 %p0, %r1; selp.u32 %r0, 1, 0, %p0;", fpclassify(fa) == FP_SUBNORMAL)  \
    FLOAT_ROW("add.sat.f32 %r0, %r1, %r2;", f32_to_bits((float)clamp(fa + fb, 0, 1)))              \
    FLOAT_ROW("mul.rn.f32 %r0, %r1, %r2; add.f32 %r0, %r0, %r3;", f32_to_bits(fa *fb + fc))        \
    FLOAT_ROW("div.rn.f32 %r0, %r1, %r2;", f32_to_bits(fa / fb))                                   \
    FLOAT_ROW("sqrt.rn.f32 %r0, %r1;", f32_to_bits(sqrtf(fa)))                                     \
    FLOAT_ROW("abs.f32 %r1, %r1; max.NaN.f32 %r0, %r1, 1.5;",                                      \
              isnan(fa) ? a : f32_to_bits(MAX(fabsf(fa), 1.5F)))                                   \
    FLOAT_ROW("cvt.rn.bf16.f32 %h0, %r1;" FROM_BF16, nearest_bf16(fa))                             \
    FLOAT_ROW("and.b32 %r1, %r1, 0x80ffffff; cvt.rn.ftz.bf16.f32 %h0, %r1;" FROM_BF16,             \
              a & 0x800000 ? nearest_bf16(f32_from_bits(a & 0x80ffffff)) : a & 0x80000000)         \
    FLOAT_ROW("and.b32 %r1, %r1, 0xffffff; or.b32 %r1, %r1, 0x37000000; cvt.rn.ftz.f16.f32 %h0, "  \
              "%r1;" FROM_F16,                                                                     \
              half(f32_from_bits((a & 0xffffff) | 0x37000000)))                                    \
    FLOAT_ROW("and.b16 %h1, %h1, 0x87ff; cvt.ftz.f32.f16 %r0, %h1;",                               \
              f32_to_bits(f16_from_bits(a & 0x87ff)))                                              \
    /* Both products round up to the least normal, but with all its digits the low one does not.   \
     */                                                                                            \
    ROW("mov.b32 %r2, 0x3bfe3bff; and.b32 %r1, %r1, 0x80008000; or.b32 %r1, %r1, 0x04010400; "     \
        "mul.rn.ftz.f16x2 %r0, %r1, %r2;",                                                         \
        (a & 0x80008000) | 0x04000000)                                                             \
    FLOAT_ROW("cvt.rn.bf16.s32 %h0, %r1;" FROM_BF16, nearest_bf16(sa))                             \
    FLOAT_ROW("mul.rn.bf16 %h0, %h1, %h2;" FROM_BF16, nearest_bf16(bf16(a) * bf16(b)))             \
    FLOAT_ROW("fma.rn.bf16x2 %r0, %r1, %r2, %r3; mov.b32 {_, %h0}, %r0;" FROM_BF16,                \
              nearest_bf16(fmal(bf16(a >> 16), bf16(b >> 16), bf16(c >> 16))))                     \
    FLOAT_ROW("add.f16x2 %r0, %r1, %r2; mov.b32 {%h0, _}, %r0;" FROM_F16,                          \
              half((double)f16_from_bits(a) + f16_from_bits(b)))                                   \
    FLOAT_ROW("cvt.rn.f16x2.f32 %r0, %r1, %r2; mov.b32 {_, %h0}, %r0;" FROM_F16, half(fa))

static uint32_t operand(uint64_t *seed) {
    static const uint32_t EDGES[] = {0x80000000, 0x7fffffff, 0xffffffff, 0x7f800000, 0x3f800000,
                                     0x3f808000, 0x3f818000, 0x00800000, 0xff7fffff, 0};
    uint64_t random = random_next(seed);
    uint32_t word = (uint32_t)(random >> 32);
    switch (random % 4) {
    case 0: return EDGES[word % COUNT_OF(EDGES)];
    case 1: return word % 40;
    case 2: return (word & 0x83ffffff) | 0x3c000000;
    default: return word;
    }
}

/* Thread i reads four words and writes one. False if it is beyond the device. */
static bool run(const char *device, const char *code, const void *input, uint32_t output[COUNT]) {
    char source[2048];
    snprintf(source, sizeof source, "%s%s%s",
             TEST_PTX_HEADER TEST_PTX_KERNEL
             "mad.wide.u32 %in, %i, 16, %in; ld.global.v4.b32 {%r1, %r2, %r3, _}, [%in];\n"
             "cvt.u16.u32 %h1, %r1; cvt.u16.u32 %h2, %r2; cvt.u16.u32 %h3, %r3;\n",
             code, "\nmad.wide.u32 %out, %i, 4, %out; st.global.b32 [%out], %r0; }");
    memset(output, 0, COUNT * sizeof *output);
    return test_launch_ptx(device, &(test_launch){source,
                                                  NULL,
                                                  {GROUPS},
                                                  input,
                                                  COUNT * sizeof(uint32_t[4]),
                                                  output,
                                                  .output_bytes = COUNT * sizeof *output});
}

#define CODE(code, value) {code, false},
#define FLOAT_CODE(code, value) {code, true},
#define VALUE(code, value) (uint32_t)(value),

static const struct {
    const char *code;
    bool is_float;
} CODES[] = {ROWS(CODE, FLOAT_CODE)};

static uint32_t expected(size_t row, uint32_t a, uint32_t b, uint32_t c) {
    int32_t sa = (int32_t)a, sb = (int32_t)b;
    float fa = f32_from_bits(a), fb = f32_from_bits(b), fc = f32_from_bits(c);
    return (uint32_t[]){ROWS(VALUE, VALUE)}[row];
}

PTX_TEST(exact_instructions_match_the_host) {
    uint32_t input[COUNT][4], output[COUNT];
    uint64_t seed = 1;
    for (size_t row = 0; row < COUNT_OF(CODES); row++) {
        for (size_t i = 0; i < sizeof input / 4; i++)
            input[i / 4][i % 4] = operand(&seed);
        if (!test_is_in_share(row) || !run(device, CODES[row].code, input, output))
            continue;
        for (size_t i = 0; i < COUNT; i++) {
            uint32_t *x = input[i], wanted = expected(row, x[0], x[1], x[2]);
            bool both_nan = isnan(f32_from_bits(wanted)) && isnan(f32_from_bits(output[i]));
            bool is_flushed = false;
            for (size_t k = 0; k < 4 && output[i] != wanted && strstr(CODES[row].code, "f32"); k++)
                is_flushed |= fpclassify(f32_from_bits(k < 3 ? x[k] : wanted)) == FP_SUBNORMAL &&
                              test_flushes_f32(device);
            if (output[i] != wanted && !(CODES[row].is_float && both_nan) && !is_flushed)
                fail_msg("%s: %s of %#x, %#x, %#x gives %#x, not %#x", device, CODES[row].code,
                         x[0], x[1], x[2], output[i], wanted);
        }
    }
}

static double inverse(double x) {
    return 1 / x;
}

static double inverse_root(double x) {
    return 1 / sqrt(x);
}

PTX_TEST(approximations_keep_subnormals) {
    if (test_flushes_f32(device)) {
        print_message("skipped: this Vulkan device flushes subnormal f32\n");
        skip();
    }
    static const struct {
        const char *code;
        double (*exact)(double);
        float first, step;
    } CASES[] = {
        {"rcp.approx.f32 %r0, %r1;", inverse, 0x1p-127F, 0x1p-134F},
        {"div.full.f32 %r0, 1.0, %r1;", inverse, 0x1p125F, 0x1p119F},
        {"sqrt.approx.f32 %r0, %r1;", sqrt, 0x1p-149F, 0x1p-133F},
        {"rsqrt.approx.f32 %r0, %r1;", inverse_root, 0x1p-149F, 0x1p-133F},
        {"lg2.approx.f32 %r0, %r1;", log2, 0x1p-149F, 0x1p-133F},
        {"ex2.approx.f32 %r0, %r1;", exp2, -140, 0.125F},
        {"tanh.approx.f32 %r0, %r1;", tanh, 1, 0.01F},
    };
    for (size_t row = 0; row < COUNT_OF(CASES); row++) {
        float input[COUNT][4] = {0};
        uint32_t output[COUNT];
        for (size_t i = 0; i < COUNT; i++)
            input[i][0] = CASES[row].first + (float)i * CASES[row].step;
        run(device, CASES[row].code, input, output);
        double tolerance = CASES[row].exact == tanh ? 0x1p-11 : 0x1p-21;
        for (size_t i = 0; i < COUNT; i++) {
            double wanted = CASES[row].exact(input[i][0]), got = f32_from_bits(output[i]);
            if (!(fabs(got - wanted) <= fabs(wanted) * tolerance + 0x1p-149))
                fail_msg("%s: %s of %a gives %a, not %a", device, CASES[row].code, input[i][0], got,
                         wanted);
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(exact_instructions_match_the_host),
                                       cmocka_unit_test(approximations_keep_subnormals)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
