/* Each operation of ops.def that has one exact result, in each type and float mode, against host
 * arithmetic on edge and seeded inputs. KEEL_TEST_DEVICE chooses the device. */
#include <fenv.h>
#include <inttypes.h>
#include <math.h>

#include "base/half.h"
#include "ir/words.h"
#include "support/launch.h"

enum { EDGES = 20, CASES = 640, CLOSE_CASES = 32, SOURCES = 3, FORMS = 4 };

typedef struct variant {
    ir_op op;
    ir_type type, result_type, source_types[SOURCES];
    unsigned source_count;
    ir_rounding rounding;
    bool flush;
} variant;

/* ---- Floats of any width, through long double ---- */

static int fraction_bits(ir_type type) {
    return type == IR_F16 ? 10 : type == IR_F32 ? 23 : 52;
}

static int least_exponent(ir_type type) {
    return type == IR_F16 ? -14 : type == IR_F32 ? -126 : -1022;
}

static long double value_of(ir_type type, uint64_t bits) {
    return type == IR_F16   ? f16_from_bits((uint16_t)bits)
           : type == IR_F32 ? f32_from_bits((uint32_t)bits)
                            : f64_from_bits(bits);
}

static uint64_t bits_of(ir_type type, long double x) {
    return type == IR_F16   ? f16_to_bits((double)x)
           : type == IR_F32 ? f32_to_bits((float)x)
                            : f64_to_bits((double)x);
}

static long double flushed(const variant *v, ir_type type, long double x) {
    return v->flush && fabsl(x) < ldexpl(1, least_exponent(type)) ? copysignl(0, x) : x;
}

/* `x` is cut toward zero, and `inexact` says that something was lost. */
static long double round_to_type(const variant *v, long double x, bool inexact) {
    if (!isfinite(x) || x == 0)
        return x;
    int last_place = MAX(ilogbl(x), least_exponent(v->type)) - fraction_bits(v->type);
    long double units = ldexpl(fabsl(x), -last_place), whole = floorl(units), rest = units - whole;
    bool nearest = v->rounding == IR_TO_NEAREST, outward = v->rounding == (x > 0 ? IR_UP : IR_DOWN);
    bool grows = nearest ? rest > 0.5 || (rest == 0.5 && (inexact || fmodl(whole, 2) == 1))
                         : outward && (rest > 0 || inexact);
    long double size = ldexpl(whole + grows, last_place);
    long double largest =
        ldexpl(2 - ldexpl(1, -fraction_bits(v->type)), 1 - least_exponent(v->type));
    return copysignl(size <= largest ? size : nearest || outward ? INFINITY : largest, x);
}

static long double least_of(long double x, long double y) {
    return isnan(x) ? y : isnan(y) ? x : x == y ? (signbit(x) ? x : y) : fminl(x, y);
}

static long double compute(const variant *v, const volatile long double *x) {
    int exponent;
    switch (v->op) {
    case IR_FADD: return x[0] + x[1];
    case IR_FSUB: return x[0] - x[1];
    case IR_FMUL: return x[0] * x[1];
    case IR_FDIV: return x[0] / x[1];
    case IR_FFMA: return fmal(x[0], x[1], x[2]);
    case IR_FSQRT: return sqrtl(x[0]);
    case IR_FNEG: return -x[0];
    case IR_FABS: return fabsl(x[0]);
    case IR_FMIN: return least_of(x[0], x[1]);
    case IR_FMAX: return -least_of(-x[0], -x[1]);
    case IR_FFLOOR: return floorl(x[0]);
    case IR_FCEIL: return ceill(x[0]);
    case IR_FTRUNC: return truncl(x[0]);
    case IR_FROUND: return isinf(x[0]) ? x[0] : copysignl(x[0] - remainderl(x[0], 1), x[0]);
    case IR_FLDEXP: return ldexpl(x[0], (int)fmaxl(fminl(x[1], 5000), -5000));
    case IR_FFRACTION: return frexpl(x[0], &exponent);
    default: return x[0];
    }
}

static uint64_t expected_float(const variant *v, const long double *x) {
    fesetround(FE_TOWARDZERO);
    feclearexcept(FE_INEXACT);
    volatile long double cut = compute(v, x);
    bool may_round = v->op < IR_FFLOOR || v->op > IR_FROUND; /* C lets floor say "inexact". */
    bool inexact = may_round && fetestexcept(FE_INEXACT);
    fesetround(FE_DOWNWARD);
    if (cut == 0 && v->rounding == IR_DOWN) /* For the sign of x - x. */
        cut = compute(v, x);
    fesetround(FE_TONEAREST);
    /* Twice a result near the least normal number is rounded to all its digits, as an H200 does
     * before it flushes. */
    bool is_tiny = fabsl(round_to_type(v, 2 * cut, inexact)) < ldexpl(2, least_exponent(v->type));
    return bits_of(v->type,
                   v->flush && is_tiny ? copysignl(0, cut) : round_to_type(v, cut, inexact));
}

static uint64_t saturated(long double x, long double least, long double most) {
    long double whole = isnan(x) ? 0 : truncl(fminl(fmaxl(x, least), most));
    return whole < 0 ? (uint64_t)(int64_t)whole : (uint64_t)whole;
}

static uint64_t expected_from_floats(const variant *v, const uint64_t *bits) {
    long double x[SOURCES] = {0}, half_range = ldexpl(1, (int)ir_type_bits(v->type) - 1);
    for (unsigned i = 0; i < v->source_count; i++) {
        ir_type type = v->source_types[i];
        x[i] = ir_type_is_float(type) ? flushed(v, type, value_of(type, bits[i]))
               : v->op == IR_UTOF     ? (long double)bits[i]
                                      : (long double)sign_extend(bits[i], ir_type_bits(type));
    }
    switch (v->op) {
    case IR_FEQ: return x[0] == x[1];
    case IR_FNE: return x[0] != x[1];
    case IR_FLT: return x[0] < x[1];
    case IR_FLE: return x[0] <= x[1];
    case IR_FTOU: return saturated(x[0], 0, 2 * half_range - 1);
    case IR_FTOS: return saturated(x[0], -half_range, half_range - 1);
    case IR_FEXPONENT: return isfinite(x[0]) && x[0] != 0 ? (uint64_t)(ilogbl(x[0]) + 1) : 0;
    default: return expected_float(v, x);
    }
}

/* ---- Integers, through 128 bits ---- */

static uint64_t expected_from_bits(ir_op op, uint64_t x, unsigned width) {
    uint64_t count = 0, highest = UINT64_MAX, mirror = 0;
    for (unsigned bit = 0; bit < width; bit++) {
        count += x >> bit & 1;
        highest = x >> bit & 1 ? bit : highest;
        mirror = mirror << 1 | (x >> bit & 1);
    }
    return op == IR_POPCOUNT ? count : op == IR_FIND_MSB ? highest : mirror;
}

/* ---- Several numbers in a word ---- */

static uint64_t expected_dot(const uint64_t *bits, bool x_is_signed, bool y_is_signed) {
    int64_t total = (int64_t)bits[2];
    for (unsigned at = 0; at < 32; at += 8) {
        uint8_t x = (uint8_t)(bits[0] >> at), y = (uint8_t)(bits[1] >> at);
        total +=
            (x - (x_is_signed && x > 127 ? 256L : 0)) * (y - (y_is_signed && y > 127 ? 256 : 0));
    }
    return (uint64_t)total;
}

static uint64_t expected_halves(ir_op op, const uint64_t *bits) {
    variant each = {op, IR_F16, IR_F16, {IR_F16, IR_F16, IR_F16}, .source_count = SOURCES};
    uint64_t lows[SOURCES], highs[SOURCES];
    for (unsigned i = 0; i < SOURCES; i++) {
        lows[i] = bits[i] & UINT16_MAX;
        highs[i] = bits[i] >> 16;
    }
    return expected_from_floats(&each, highs) << 16 | expected_from_floats(&each, lows);
}

/* A bf16 has the exponents of an f32, and 7 bits of fraction. */
static uint64_t expected_bf16(uint64_t bits) {
    long double x = value_of(IR_F32, bits);
    int last_place = MAX(isfinite(x) && x != 0 ? ilogbl(x) : 0, least_exponent(IR_F32)) - 7;
    return isnan(x) ? INT16_MAX
                    : bits_of(IR_F32, ldexpl(nearbyintl(ldexpl(x, -last_place)), last_place)) >> 16;
}

static uint64_t expected(const variant *v, const uint64_t *bits) {
    if (IR_OPS[v->op].flags & OP_FLOAT)
        return expected_from_floats(v, bits);
    unsigned width = ir_type_bits(v->source_types[0]);
    unsigned __int128 x = bits[0], y = bits[1];
    __int128 sx = sign_extend(bits[0], width), sy = sign_extend(bits[1], width);
    switch (v->op) {
    case IR_IADD: return x + y;
    case IR_ISUB: return x - y;
    case IR_IMUL:
    case IR_UMUL_WIDE: return x * y;
    case IR_SMUL_WIDE: return sx * sy;
    case IR_UMUL_HIGH: return x * y >> width;
    case IR_SMUL_HIGH: return sx * sy >> width;
    case IR_UDIV: return y ? x / y : x;
    case IR_UREM: return y ? x % y : 0;
    case IR_SDIV: return sy ? sx / sy : sx;
    case IR_SREM: return sy ? sx % sy : 0;
    case IR_IABS: return sx < 0 ? -sx : sx;
    case IR_UMIN: return MIN(x, y);
    case IR_UMAX: return MAX(x, y);
    case IR_SMIN: return MIN(sx, sy);
    case IR_SMAX: return MAX(sx, sy);
    case IR_AND: return x & y;
    case IR_OR: return x | y;
    case IR_XOR: return x ^ y;
    case IR_NOT: return ~x;
    case IR_SHL: return x << y % width;
    case IR_USHR: return x >> y % width;
    case IR_SSHR: return sx >> y % width;
    case IR_POPCOUNT:
    case IR_FIND_MSB:
    case IR_REVERSE: return expected_from_bits(v->op, bits[0], width);
    case IR_IEQ: return x == y;
    case IR_INE: return x != y;
    case IR_ULT: return x < y;
    case IR_ULE: return x <= y;
    case IR_SLT: return sx < sy;
    case IR_SLE: return sx <= sy;
    case IR_SRESIZE: return sx;
    case IR_URESIZE:
    case IR_BITCAST: return x;
    case IR_JOIN: return y << 32 | x;
    case IR_HIGH_WORD: return x >> 32;
    case IR_PERMUTE: {
        uint64_t both = y << 32 | x;
        int8_t from[8], to[8] = {0};
        memcpy(from, &both, sizeof from);
        for (unsigned i = 0; i < 4; i++) {
            uint64_t pick = bits[2] >> 4 * i;
            to[i] = (int8_t)(pick & 8 ? -(from[pick & 7] < 0) : from[pick & 7]);
        }
        memcpy(&both, to, sizeof both);
        return both;
    }
    case IR_ADD_CARRY: return x + y + bits[2];
    case IR_CARRY_OUT: return x + y + bits[2] > UINT32_MAX;
    case IR_UDOT4: return expected_dot(bits, false, false);
    case IR_SDOT4: return expected_dot(bits, true, true);
    case IR_SUDOT4: return expected_dot(bits, true, false);
    case IR_ADD_HALVES: return expected_halves(IR_FADD, bits);
    case IR_MUL_HALVES: return expected_halves(IR_FMUL, bits);
    case IR_FMA_HALVES: return expected_halves(IR_FFMA, bits);
    case IR_PACK_BF16: return expected_bf16(bits[1]) << 16 | expected_bf16(bits[0]);
    case IR_SELECT: return x ? y : bits[2];
    default: fail_msg("the test has no rule for %s", IR_OPS[v->op].name); return 0;
    }
}

/* ---- Inputs ---- */

static uint64_t edge(ir_type type, unsigned index) {
    uint64_t top = (uint64_t)1 << (ir_type_bits(type) - 1);
    const uint64_t integers[EDGES] = {
        0,  1,  2,  3,       7,        31,       32,  63,    64,         top - 1,
        -1, -2, -7, top + 1, top >> 1, 16777217, top, -1074, 0xffffffff, 0x100000001};
    if (!ir_type_is_float(type))
        return integers[index] & low_mask(ir_type_bits(type));

    uint64_t normal = (uint64_t)1 << fraction_bits(type), infinite = bits_of(type, INFINITY);
    const uint64_t patterns[] = {1, top | (normal - 1), normal, infinite - 1, bits_of(type, 2) - 1};
    const long double numbers[EDGES - COUNT_OF(patterns)] = {
        0,        -0.0,      1,   -1,     0.5,     -1.5,   2.5,   3,
        INFINITY, -INFINITY, NAN, 0x1p31, -0x1p31, 0x1p32, 0x1p63};
    return index < COUNT_OF(numbers) ? bits_of(type, numbers[index])
                                     : patterns[index - COUNT_OF(numbers)];
}

static uint64_t random_value(ir_type type, uint64_t *seed) {
    uint64_t bits = random_next(seed), kind = random_next(seed);
    if (kind % 3 && ir_type_is_float(type))
        return bits_of(type, ldexpl((int64_t)bits, (int)(kind / 3 % 24) - 72));
    if (kind % 3)
        bits = (uint64_t)((int64_t)bits >> kind / 3 % 64);
    return bits & low_mask(ir_type_bits(type));
}

/* ---- Kernels. Each form but the first has a constant for its second source. ---- */

static void print_load(text *out, ir_type type, unsigned source) {
    text_printf(out, "    %%at%u = iadd.i64 %%in, %u\n", source, source * 8);
    text_printf(out, "    %%%s%u = load.%s @input, %%at%u, true [global align8]\n",
                type == IR_BOOL ? "w" : "s", source, IR_TYPE_WORDS[type == IR_BOOL ? IR_I32 : type],
                source);
    if (type == IR_BOOL)
        text_printf(out, "    %%s%u = ine.i32 %%w%u, 0\n", source, source);
}

static void print_form(text *out, const variant *v, unsigned form, uint64_t constant) {
    static const char *const ROUNDINGS[] = {"", "to_zero", "down", "up"};
    text_printf(out, "    %%r%u = %s.%s %%s0", form, IR_OPS[v->op].name, IR_TYPE_WORDS[v->type]);
    for (unsigned i = 1; i < v->source_count; i++)
        if (i != 1 || !form)
            text_printf(out, ", %%s%u", i);
        else if (v->source_types[i] == IR_BOOL)
            text_printf(out, constant ? ", true" : ", false");
        else
            text_printf(out, ", 0x%" PRIx64, constant);
    if (v->rounding || v->flush)
        text_printf(out, " [%s %s]", ROUNDINGS[v->rounding], v->flush ? "flush" : "");

    bool is_bool = v->result_type == IR_BOOL;
    text_printf(out, "\n    %%to%u = iadd.i64 %%out, %u\n", form, form * 8);
    if (is_bool)
        text_printf(out, "    %%n%u = select.i32 %%r%u, 1, 0\n", form, form);
    text_printf(out, "    store.%s @output, %%to%u, true, %%%c%u [global align8]\n",
                IR_TYPE_WORDS[is_bool ? IR_I32 : v->result_type], form, is_bool ? 'n' : 'r', form);
}

static bool agrees(const variant *v, uint64_t got, uint64_t wanted) {
    if (v->op >= IR_ADD_HALVES && v->op <= IR_FMA_HALVES) {
        variant each = {IR_FADD, IR_F16, .result_type = IR_F16};
        return agrees(&each, got & UINT16_MAX, wanted & UINT16_MAX) &&
               agrees(&each, got >> 16, wanted >> 16);
    }
    if (got == wanted || !ir_type_is_float(v->result_type) || !(IR_OPS[v->op].flags & OP_FLOAT))
        return got == wanted;
    long double x = value_of(v->type, got), y = value_of(v->type, wanted);
    /* Only SPIR-V has this one, and lets it round before it flushes. */
    return (isnan(x) && isnan(y)) || (v->flush && v->op == IR_FLDEXP && y == 0 &&
                                      fabsl(x) == ldexpl(1, least_exponent(v->type)));
}

static bool is_subnormal_f32(ir_type type, uint64_t bits) {
    return type == IR_F32 && fpclassify(f32_from_bits((uint32_t)bits)) == FP_SUBNORMAL;
}

/* A result that has rounded up to the least normal number counts too. */
static bool meets_subnormal_f32(const variant *v, const uint64_t *sources, uint64_t result) {
    bool meets =
        is_subnormal_f32(v->result_type, result) || is_subnormal_f32(v->result_type, result - 1);
    for (unsigned i = 0; i < v->source_count; i++)
        meets |= is_subnormal_f32(v->source_types[i], sources[i]);
    return meets;
}

/* Sources whose product, quotient or conversion is within a unit of the least normal number. */
static void aim_at_least_normal(const variant *v, uint64_t *sources, uint64_t *seed) {
    bool divides = v->op == IR_FDIV, multiplies = v->op == IR_FMUL || v->op == IR_FFMA;
    if (!divides && !multiplies && v->op != IR_FRESIZE)
        return;
    long double gap = ldexpl(random_next(seed) % 16, -4 - fraction_bits(v->type));
    long double aim = ldexpl(random_next(seed) % 2 ? 1 - gap : gap - 1, least_exponent(v->type));
    sources[1] = bits_of(v->type, ldexpl(random_next(seed) | 1ULL << 63, divides ? -62 : -66));
    sources[2] =
        v->op == IR_FFMA
            ? bits_of(v->type,
                      copysignl(ldexpl(random_next(seed) % 2 * 3, least_exponent(v->type)), aim))
            : 0;
    aim -= value_of(v->type, sources[2]);
    long double y = value_of(v->type, sources[1]);
    sources[0] = bits_of(v->source_types[0], divides ? aim * y : multiplies ? aim / y : aim);
}

static void check_variant(const char *device, const variant *v, uint64_t *seed) {
    if (!test_is_in_share(random_next(seed)))
        return;
    uint64_t inputs[CASES][SOURCES] = {0}, outputs[CASES][FORMS] = {0}, constants[FORMS] = {0};
    unsigned forms = v->source_count > 1 ? FORMS : 1;
    for (unsigned n = 0; n < CASES; n++)
        for (unsigned i = 0; i < v->source_count; i++)
            inputs[n][i] = n < EDGES * EDGES ? edge(v->source_types[i],
                                                    (i ? n / EDGES + (i - 1) * n * 7 : n) % EDGES)
                                             : random_value(v->source_types[i], seed);
    for (unsigned n = CASES - CLOSE_CASES; v->flush && n < CASES; n++)
        aim_at_least_normal(v, inputs[n], seed);

    arena mem = {0};
    text source = text_new(&mem);
    text_printf(&source, "%s", TEST_IR_HEADING(64) "func @main() {\n" TEST_IR_THREAD);
    text_printf(&source, "    %%in = umul_wide.i64 %%thread, %zu\n", sizeof inputs[0]);
    text_printf(&source, "    %%out = umul_wide.i64 %%thread, %zu\n", sizeof outputs[0]);
    for (unsigned i = 0; i < v->source_count; i++)
        print_load(&source, v->source_types[i], i);
    for (unsigned form = 0; form < forms; form++) {
        constants[form] = inputs[random_next(seed) % CASES][1];
        print_form(&source, v, form, constants[form]);
    }
    text_printf(&source, "    ret\n}\n");
    test_launch_on(device, &(test_launch){source.data, .groups = {CASES / 64}, inputs,
                                          sizeof inputs, outputs, sizeof outputs});

    for (unsigned n = 0; n < CASES; n++)
        for (unsigned form = 0; form < forms; form++) {
            uint64_t x[SOURCES] = {inputs[n][0], form ? constants[form] : inputs[n][1],
                                   inputs[n][2]};
            uint64_t wanted = expected(v, x) & low_mask(ir_type_bits(v->result_type));
            if (!agrees(v, outputs[n][form], wanted) &&
                !(meets_subnormal_f32(v, x, wanted) && test_flushes_f32(device)))
                fail_msg("on %s, %%r%u of %#" PRIx64 ", %#" PRIx64 ", %#" PRIx64 " is %#" PRIx64
                         ", not %#" PRIx64 "\n%s",
                         device, form, x[0], x[1], x[2], outputs[n][form], wanted,
                         strstr(source.data, "    %r0 ="));
        }
    arena_free(&mem);
}

/* ---- Every variant ---- */

static bool letter_allows(char letter, ir_type type, ir_type source) {
    switch (letter) {
    case 'I': return ir_type_is_int(source);
    case 'F': return ir_type_is_float(source);
    case 'X': return ir_type_bits(source) == ir_type_bits(type);
    default: return source == IR_BOOL; /* No choice, so just once. */
    }
}

static void check_op(const char *device, ir_op op, ir_type type, ir_type chosen, uint64_t *seed) {
    ir_instr model = {.op = op, .type = type};
    variant v = {op, type, .result_type = ir_letter_type(&model, ir_result_letter(op, 0))};
    for (char letter; (letter = ir_src_letter(op, v.source_count)); v.source_count++) {
        ir_type fixed = ir_letter_type(&model, letter);
        v.source_types[v.source_count] = fixed ? fixed : chosen;
    }
    bool is_float = IR_OPS[op].flags & OP_FLOAT;
    bool rounds = is_float && ir_type_is_float(v.result_type) && (op < IR_FNEG || op > IR_FROUND);
    for (v.rounding = IR_TO_NEAREST; v.rounding <= (rounds ? IR_UP : IR_TO_NEAREST); v.rounding++)
        for (int flush = 0; flush <= is_float; flush++) {
            v.flush = flush;
            check_variant(device, &v, seed);
        }
}

static void check_ops(const char *device, ir_op first, ir_op last) {
    uint64_t seed = first;
    for (ir_op op = first; op <= last; op++)
        for (ir_type type = IR_BOOL; type <= IR_F64; type++)
            for (ir_type source = IR_BOOL; source <= IR_F64; source++)
                if (IR_OPS[op].types & 1 << type &&
                    letter_allows(ir_src_letter(op, 0), type, source))
                    check_op(device, op, type, source, &seed);
}

DEVICE_TEST(integer_arithmetic) {
    check_ops(device, IR_IADD, IR_SLE);
}

DEVICE_TEST(float_arithmetic) {
    check_ops(device, IR_FADD, IR_PACK_BF16);
}

DEVICE_TEST(exact_math_functions) {
    check_ops(device, IR_FDIV, IR_FSQRT);
    check_ops(device, IR_FLDEXP, IR_FEXPONENT);
}

DEVICE_TEST(conversions_and_select) {
    check_ops(device, IR_URESIZE, IR_SELECT);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(integer_arithmetic),
        cmocka_unit_test(float_arithmetic),
        cmocka_unit_test(exact_math_functions),
        cmocka_unit_test(conversions_and_select),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
