/* Floating point of the vector unit, on the host's IEEE arithmetic in the wave's rounding mode.
 *
 * Every source becomes a double, which is wide enough that rounding an f16 or f32 twice does no
 * harm. An estimate is the true value, moved by an amount that depends only on the argument and
 * stays within the error that AMD's manuals state. */
#include <fenv.h>
#include <float.h>

#include "sim/amd/unit.h"
#include "sim/numbers.h"

enum { ROUND_NEAREST, ROUND_UP, ROUND_DOWN };
enum { DENORMALS_SHIFT = 4, KEEPS_SOURCES = 1, KEEPS_RESULTS = 2 };

typedef struct format {
    double least_normal;
    int fraction_bits, bias;
} format;

static const format F16 = {0x1p-14, 10, 15}, F32 = {FLT_MIN, 23, 127}, F64 = {DBL_MIN, 52, 1023};

/* The lanes of one instruction, as numbers. */
typedef struct numbers {
    wave_issue *issue;
    const format *kind; /* Of the first source. */
    double src[AMD_MAX_SRCS][WAVE_MAX_LANES], result[WAVE_MAX_LANES];
} numbers;

/* NULL for an integer. */
static const format *format_of(char letter) {
    return letter == 'f' ? &F32 : letter == 'd' ? &F64 : letter == 'h' ? &F16 : NULL;
}

/* The two bits of MODE, from `shift` on, for this format. */
static unsigned mode_for(const wave_issue *issue, const format *kind, unsigned shift) {
    return issue->wave->mode >> (shift + (kind == &F32 ? 0 : 2)) & 3;
}

/* ---- Sources and results ---- */

static void read_column(numbers *n, unsigned index, const format *kind) {
    const uint64_t *bits = n->issue->src[index];
    double *values = n->src[index];
    each_column(lane, n->issue) values[lane] = kind == &F32   ? f32_from_bits((uint32_t)bits[lane])
                                               : kind == &F64 ? f64_from_bits(bits[lane])
                                               : kind == &F16 ? f16_from_bits((uint16_t)bits[lane])
                                                              : (double)(uint32_t)bits[lane];
    if (kind && !(mode_for(n->issue, kind, DENORMALS_SHIFT) & KEEPS_SOURCES))
        each_column(lane, n->issue) values[lane] = sim_flushed(values[lane], kind->least_normal);
}

static void read_mixed(numbers *n, unsigned index) {
    const amd_instr *instr = n->issue->instr;
    bool is_half = instr->op_sel_hi >> index & 1;
    if (is_half && instr->op_sel >> index & 1)
        each_column(lane, n->issue) n->issue->src[index][lane] >>= 16;
    read_column(n, index, is_half ? &F16 : &F32);
    each_column(lane, n->issue) {
        double size = instr->neg_hi >> index & 1 ? fabs(n->src[index][lane]) : n->src[index][lane];
        n->src[index][lane] = instr->src[index].neg ? -size : size;
    }
}

static void read_numbers(numbers *n, amd_op op) {
    n->kind = format_of(amd_src_letter(op, 0));
    for (unsigned i = 0; n->issue->code->src_letters[i]; i++) {
        char letter = amd_src_letter(op, i);
        if (AMD_OPS[op].format == AMD_PACKED)
            read_mixed(n, i);
        else
            read_column(n, i, letter == 'k' ? n->kind : format_of(letter));
    }
    if (amd_has(op, AMD_READS_RESULT))
        read_column(n, WAVE_OLD_RESULT, n->kind);
}

static uint64_t bits_of(const format *kind, double x, unsigned rounding) {
    if (kind != &F16)
        return kind == &F32 ? f32_to_bits((float)x) : f64_to_bits(x);
    return rounding == ROUND_NEAREST || isnan(x)
               ? f16_to_bits(x)
               : sim_f16_beside(x, rounding == (x < 0 ? ROUND_DOWN : ROUND_UP));
}

static void write_numbers(numbers *n, const format *kind) {
    static const double SCALES[] = {1, 2, 4, 0.5};
    wave_issue *issue = n->issue;
    const amd_instr *instr = issue->instr;
    bool flushes = !(mode_for(issue, kind, DENORMALS_SHIFT) & KEEPS_RESULTS);
    if (instr->omod && !flushes)
        wave_fault(issue, issue->first,
                   "the card ignores an output modifier while it keeps subnormals");
    if (instr->omod || instr->clamp || flushes)
        each_column(lane, issue) {
            double x = n->result[lane] * SCALES[instr->omod];
            if (flushes)
                x = kind == &F32 ? sim_flushed_f32(x) : sim_flushed(x, kind->least_normal);
            n->result[lane] = instr->clamp ? sim_saturated(x) : x;
        }
    unsigned rounding = mode_for(issue, kind, 0);
    each_column(lane, issue) issue->dst[0][lane] = bits_of(kind, n->result[lane], rounding);
}

/* ---- Operations ---- */

static inline double least(double a, double b) {
    return sim_picks_first(true, a, b) ? a : b;
}

static inline double greatest(double a, double b) {
    return sim_picks_first(false, a, b) ? a : b;
}

static double median(double a, double b, double c) {
    if (isnan(a) || isnan(b) || isnan(c))
        return least(least(a, b), c);
    return greatest(least(a, b), least(greatest(a, b), c));
}

static inline double fused(const numbers *n, double a, double b, double c) {
    return n->kind == &F32 ? sim_fused_f32((float)a, (float)b, (float)c) : fma(a, b, c);
}

/* It rounds twice, and has no subnormals. */
static double unfused(double a, double b, double c) {
    double product =
        sim_flushed((float)(sim_flushed(a, FLT_MIN) * sim_flushed(b, FLT_MIN)), FLT_MIN);
    return sim_flushed((float)(product + sim_flushed(c, FLT_MIN)), FLT_MIN);
}

static double fraction(const numbers *n, double x) {
    double rest = x - floor(x), most = 1 - ldexp(1, -n->kind->fraction_bits - 1);
    return rest > most ? most : rest;
}

static double scaled(double x, double exponent_bits) {
    enum { ENOUGH = 4096 };
    int32_t exponent = (int32_t)(uint32_t)exponent_bits;
    return (double)ldexpl(x, MAX(MIN(exponent, ENOUGH), -ENOUGH));
}

static int exponent_of(double x) {
    return isfinite(x) && x != 0 ? ilogb(x) + 1 : 0;
}

static bool is_in_class(const numbers *n, unsigned lane) {
    enum { SIGNALLING, QUIET, MINUS_ZERO = 5, PLUS_ZERO };
    uint64_t bits = n->issue->src[0][lane];
    double x = n->kind == &F32 ? f32_from_bits((uint32_t)bits) : f64_from_bits(bits);
    unsigned size = isinf(x) ? 3 : fabs(x) >= n->kind->least_normal ? 2 : x != 0;
    unsigned place = isnan(x)     ? (bits >> (n->kind->fraction_bits - 1) & 1 ? QUIET : SIGNALLING)
                     : signbit(x) ? MINUS_ZERO - size
                                  : PLUS_ZERO + size;
    return n->issue->src[1][lane] >> place & 1;
}

static inline bool compare(const numbers *n, double a, double b) {
    return wave_holds(n->issue, a < b, a == b, b < a);
}

static uint64_t to_integer(double x, unsigned width, bool is_signed) {
    return isnan(x) ? 0 : sim_clamped_integer(trunc(x), width, is_signed);
}

/* ---- Estimates. Those of f32 have no subnormals. ---- */

static double reciprocal(double x) {
    return 1 / x;
}

static double reciprocal_root(double x) {
    return 1 / sqrt(x);
}

static double estimate(const numbers *n, double (*function)(double), double x) {
    uint64_t noise = random_mix(f64_to_bits(x));
    if (n->kind == &F16)
        return function(x);
    if (n->kind == &F64) /* Within 2^29 units. */
        return sim_blurred(function(x), fabs(function(x)) * 0x1p-24, noise);
    double value = function(sim_flushed(x, FLT_MIN));
    return isnan(value)
               ? value
               : sim_flushed(sim_blurred(value, ldexp(FLT_EPSILON / 2, ilogb(value)), noise),
                             FLT_MIN);
}

/* Before RDNA, more than 256 turns count as none. */
static double wave_of(const numbers *n, double (*function)(double), double turns) {
    if (!n->issue->all->chip->rdna && isfinite(turns) && fabs(turns) > 256)
        turns = 0;
    double value = sim_blurred(function(turns), 0x1p-22, random_mix(f64_to_bits(turns)));
    return fabs(value) > 1 ? copysign(1, value) : value;
}

/* ---- The steps of a division ---- */

static int division_shift(const numbers *n) {
    return n->kind == &F32 ? 64 : 128;
}

static int biased_exponent(const numbers *n, double x) {
    return fabs(x) < n->kind->least_normal ? 0 : MIN(ilogb(x), n->kind->bias + 1) + n->kind->bias;
}

/* Moves `x`, which is one of the other two, clear of the ends of the range. The lane's flag says
 * that the quotient has moved with it. */
static double scale_for_division(numbers *n, unsigned lane, double x, double bottom, double top) {
    uint64_t *moved = &n->issue->dst[1][lane];
    int shift = division_shift(n), too_far = (n->kind->bias + 1) * 3 / 4;
    *moved = false;
    if (top == 0 || bottom == 0 || isnan(top) || isnan(bottom))
        return NAN;
    bool small_reciprocal = fabs(bottom) > 1 / n->kind->least_normal;
    bool small_quotient = fabsl((long double)top / bottom) < n->kind->least_normal;
    if ((*moved = biased_exponent(n, top) - biased_exponent(n, bottom) >= too_far))
        return x == bottom ? ldexp(x, shift) : x;
    if (fabs(bottom) < n->kind->least_normal)
        return ldexp(x, shift);
    if ((*moved = small_quotient))
        return small_reciprocal ? (x == bottom ? ldexp(x, -shift) : x)
                                : (x == top ? ldexp(x, shift) : x);
    if (small_reciprocal)
        return ldexp(x, -shift);
    return biased_exponent(n, top) <= n->kind->fraction_bits + 1 ? ldexp(x, shift) : x;
}

/* It moves the quotient back before its one rounding. The sign of what is left over breaks a tie.
 */
static double finish_division(const numbers *n, unsigned lane, double a, double b,
                              double quotient) {
    double sum = fused(n, a, b, quotient);
    if (!(wave_mask(n->issue, AMD_VCC) >> lane & 1))
        return sum;
    long double rest = fmal(a, b, (long double)quotient - sum);
    long double nudge =
        rest > 0 || rest < 0 ? copysignl(sum * (n->kind == &F32 ? 0x1p-40L : 0x1p-60L), rest) : 0;
    return (double)ldexpl(sum + nudge,
                          fabs(quotient) >= 1 ? division_shift(n) : -division_shift(n));
}

static double mend_division(const numbers *n, double quotient, double bottom, double top) {
    if (!isfinite(top) || !isfinite(bottom) || top == 0 || bottom == 0)
        return top / bottom;
    double size = isfinite(quotient) ? fabs(quotient) : INFINITY;
    if (biased_exponent(n, top) - biased_exponent(n, bottom) <
        -n->kind->bias - n->kind->fraction_bits)
        size = 0;
    return !signbit(top) == !signbit(bottom) ? size : -size;
}

/* ---- Instructions ---- */

/* The result in each lane, from its sources a, b and c, and what the result's register had. */
#define EACH(target, value)                                                                        \
    each_column(lane, n->issue) {                                                                  \
        const UNUSED double *a = &n->src[0][lane], *b = &n->src[1][lane], *c = &n->src[2][lane],   \
                            *old = &n->src[WAVE_OLD_RESULT][lane];                                 \
        (target)[lane] = value;                                                                    \
    }                                                                                              \
    return true
#define GIVES(value) EACH(n->result, value)
#define GIVES_BITS(value) EACH(n->issue->dst[0], (uint64_t)(value))

/* clang-format off */
static bool compute_arithmetic(numbers *n, amd_op op) {
    switch (op) {
    case AMD_V_ADD_F16: case AMD_V_ADD_F32: case AMD_V_ADD_F64: GIVES(*a + *b);
    case AMD_V_SUB_F16: case AMD_V_SUB_F32: GIVES(*a - *b);
    case AMD_V_SUBREV_F16: case AMD_V_SUBREV_F32: GIVES(*b - *a);
    case AMD_V_MUL_F16: case AMD_V_MUL_F32: case AMD_V_MUL_F64: GIVES(*a * *b);
    case AMD_V_MIN_F16: case AMD_V_MIN_F32: case AMD_V_MIN_F64: GIVES(least(*a, *b));
    case AMD_V_MAX_F16: case AMD_V_MAX_F32: case AMD_V_MAX_F64: GIVES(greatest(*a, *b));
    case AMD_V_MIN3_F32: GIVES(least(least(*a, *b), *c));
    case AMD_V_MAX3_F32: GIVES(greatest(greatest(*a, *b), *c));
    case AMD_V_MED3_F32: GIVES(median(*a, *b, *c));
    case AMD_V_FMA_F16: case AMD_V_FMAMK_F16: case AMD_V_FMAAK_F16:
    case AMD_V_FMA_F32: case AMD_V_FMAMK_F32: case AMD_V_FMAAK_F32:
    case AMD_V_FMA_MIX_F32: case AMD_V_FMA_MIXLO_F16: case AMD_V_FMA_MIXHI_F16:
    case AMD_V_FMA_F64: GIVES(fused(n, *a, *b, *c));
    case AMD_V_FMAC_F16: case AMD_V_FMAC_F32: GIVES(fused(n, *a, *b, *old));
    case AMD_V_MAD_F32: case AMD_V_MADMK_F32: case AMD_V_MADAK_F32: GIVES(unfused(*a, *b, *c));
    case AMD_V_MAC_F32: GIVES(unfused(*a, *b, *old));
    case AMD_V_DIV_SCALE_F32:
    case AMD_V_DIV_SCALE_F64: GIVES(scale_for_division(n, lane, *a, *b, *c));
    case AMD_V_DIV_FMAS_F32: case AMD_V_DIV_FMAS_F64: GIVES(finish_division(n, lane, *a, *b, *c));
    case AMD_V_DIV_FIXUP_F16: case AMD_V_DIV_FIXUP_F32:
    case AMD_V_DIV_FIXUP_F64: GIVES(mend_division(n, *a, *b, *c));
    case AMD_V_RCP_F16: case AMD_V_RCP_F32: case AMD_V_RCP_IFLAG_F32:
    case AMD_V_RCP_F64: GIVES(estimate(n, reciprocal, *a));
    case AMD_V_RSQ_F32: case AMD_V_RSQ_F64: GIVES(estimate(n, reciprocal_root, *a));
    case AMD_V_SQRT_F16: case AMD_V_SQRT_F32: case AMD_V_SQRT_F64: GIVES(estimate(n, sqrt, *a));
    case AMD_V_EXP_F32: GIVES(estimate(n, exp2, *a));
    case AMD_V_LOG_F32: GIVES(estimate(n, log2, *a));
    case AMD_V_SIN_F32: GIVES(wave_of(n, sim_sine_of_turns, *a));
    case AMD_V_COS_F32: GIVES(wave_of(n, sim_cosine_of_turns, *a));
    default: return false;
    }
}

static bool compute_conversion(numbers *n, amd_op op) {
    switch (op) {
    case AMD_V_TRUNC_F16: case AMD_V_TRUNC_F32: case AMD_V_TRUNC_F64: GIVES(trunc(*a));
    case AMD_V_CEIL_F16: case AMD_V_CEIL_F32: case AMD_V_CEIL_F64: GIVES(ceil(*a));
    case AMD_V_FLOOR_F16: case AMD_V_FLOOR_F32: case AMD_V_FLOOR_F64: GIVES(floor(*a));
    case AMD_V_RNDNE_F16: case AMD_V_RNDNE_F32: case AMD_V_RNDNE_F64: GIVES(roundeven(*a));
    case AMD_V_FRACT_F32: case AMD_V_FRACT_F64: GIVES(fraction(n, *a));
    case AMD_V_LDEXP_F32: case AMD_V_LDEXP_F64: GIVES(scaled(*a, *b));
    case AMD_V_FREXP_MANT_F32: case AMD_V_FREXP_MANT_F64: GIVES(ldexp(*a, -exponent_of(*a)));
    case AMD_V_FREXP_EXP_I32_F32: case AMD_V_FREXP_EXP_I32_F64: GIVES_BITS(exponent_of(*a));
    case AMD_V_CVT_F16_F32: case AMD_V_CVT_F32_F16: case AMD_V_CVT_F32_F64: case AMD_V_CVT_F64_F32:
    case AMD_V_CVT_F16_U16: case AMD_V_CVT_F32_U32: case AMD_V_CVT_F64_U32: GIVES(*a);
    case AMD_V_CVT_F32_I32: case AMD_V_CVT_F64_I32: GIVES((int32_t)(uint32_t)*a);
    case AMD_V_CVT_F16_I16: GIVES((int16_t)(uint16_t)*a);
    case AMD_V_CVT_F32_UBYTE0: case AMD_V_CVT_F32_UBYTE1: case AMD_V_CVT_F32_UBYTE2:
    case AMD_V_CVT_F32_UBYTE3: GIVES((uint8_t)((uint32_t)*a >> (op - AMD_V_CVT_F32_UBYTE0) * 8));
    case AMD_V_CVT_I32_F32: case AMD_V_CVT_I32_F64: GIVES_BITS(to_integer(*a, 32, true));
    case AMD_V_CVT_U32_F32: case AMD_V_CVT_U32_F64: GIVES_BITS(to_integer(*a, 32, false));
    case AMD_V_CVT_I16_F16: GIVES_BITS(to_integer(*a, 16, true));
    case AMD_V_CVT_U16_F16: GIVES_BITS(to_integer(*a, 16, false));
    case AMD_V_CMP_F16: case AMD_V_CMP_F32: case AMD_V_CMP_F64: GIVES_BITS(compare(n, *a, *b));
    case AMD_V_CMPU_F16: case AMD_V_CMPU_F32:
    case AMD_V_CMPU_F64: GIVES_BITS(isunordered(*a, *b) || compare(n, *a, *b));
    case AMD_V_CMP_CLASS_F32: case AMD_V_CMP_CLASS_F64: GIVES_BITS(is_in_class(n, lane));
    default: return false;
    }
}
/* clang-format on */

/* Not inlined, so that no arithmetic moves past a change of the rounding mode. */
__attribute__((noinline)) static bool compute(wave_issue *issue, amd_op op, const format *kind) {
    numbers n;
    n.issue = issue;
    read_numbers(&n, op);
    if (!compute_arithmetic(&n, op) && !compute_conversion(&n, op))
        return false;
    if (kind)
        write_numbers(&n, kind);
    return true;
}

bool wave_compute_float(wave_issue *issue, amd_op op) {
    static const int HOST_MODES[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    const format *kind = format_of(amd_dst_letter(op, 0));
    unsigned rounding = kind ? mode_for(issue, kind, 0) : ROUND_NEAREST;
    if (rounding == ROUND_NEAREST)
        return compute(issue, op, kind);
    fesetround(HOST_MODES[rounding]);
    bool is_known = compute(issue, op, kind);
    fesetround(FE_TONEAREST);
    return is_known;
}
