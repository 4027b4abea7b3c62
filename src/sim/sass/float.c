/* Floating point, on the host's IEEE arithmetic in the instruction's rounding mode. Each function
 * gives one lane's first result. */
#include <fenv.h>

#include "sim/numbers.h"
#include "sim/sass/machine.h"

static const uint32_t F32_SIGN = 1U << 31, F32_EXPONENT = 0x7f800000, F32_NAN = 0x7fffffff;
static const uint16_t F16_SIGN = 1U << 15, F16_EXPONENT = 0x7c00, F16_NAN = 0x7fff;

/* ---- Sources and results ---- */

static inline uint64_t with_signs(const sim_issue *issue, unsigned src, uint64_t bits,
                                  uint64_t sign) {
    const sass_operand *operand = &issue->instr.src[src];
    return (bits & ~(operand->abs ? sign : 0)) ^ (operand->negate ? sign : 0);
}

static inline uint32_t flushed(uint32_t bits, bool ftz, uint32_t exponent, uint32_t sign) {
    return ftz && !(bits & exponent) ? bits & sign : bits;
}

static inline uint32_t f32_bits(const sim_issue *issue, unsigned src, unsigned lane) {
    uint32_t bits = (uint32_t)with_signs(issue, src, issue->src[src][lane], F32_SIGN);
    return flushed(bits, issue->instr.mod.ftz, F32_EXPONENT, F32_SIGN);
}

static inline float f32(const sim_issue *issue, unsigned src, unsigned lane) {
    return f32_from_bits(f32_bits(issue, src, lane));
}

static inline double f64(const sim_issue *issue, unsigned src, unsigned lane) {
    return f64_from_bits(with_signs(issue, src, issue->src[src][lane], (uint64_t)1 << 63));
}

static double f16(const sim_issue *issue, unsigned src, unsigned lane, unsigned half) {
    sass_swizzle swizzle = issue->instr.src[src].swizzle;
    half = swizzle == SASS_H1_H0 ? half : swizzle == SASS_H1_H1;
    uint16_t bits = (uint16_t)with_signs(issue, src, issue->src[src][lane] >> 16 * half, F16_SIGN);
    return f16_from_bits((uint16_t)flushed(bits, issue->instr.mod.ftz, F16_EXPONENT, F16_SIGN));
}

static inline uint32_t f32_result(const sass_modifiers *mod, float x) {
    if (mod->saturate)
        x = (float)sim_saturated(x);
    return isnan(x) ? F32_NAN : flushed(f32_to_bits(x), mod->ftz, F32_EXPONENT, F32_SIGN);
}

static uint32_t f16_result(const sass_modifiers *mod, double x) {
    if (mod->saturate)
        x = sim_saturated(x);
    if (isnan(x))
        return F16_NAN;
    uint16_t bits = mod->round == SASS_RN
                        ? f16_to_bits(x)
                        : sim_f16_beside(x, mod->round == (x < 0 ? SASS_RM : SASS_RP));
    return flushed(bits, mod->ftz, F16_EXPONENT, F16_SIGN);
}

static inline bool holds(sass_compare compare, double a, double b) {
    return compare & (a < b ? SASS_LT : a == b ? SASS_EQ : a > b ? SASS_GT : SASS_UNORDERED);
}

static inline double extreme(const sim_issue *issue, unsigned lane, double a, double b) {
    if (issue->instr.mod.nan && (isnan(a) || isnan(b)))
        return NAN;
    return sim_picks_first(issue->src[2][lane], a, b) ? a : b;
}

/* ---- f32 and f64 ---- */

static inline uint64_t select_f32(sim_issue *issue, unsigned lane) {
    return f32_bits(issue, issue->src[2][lane] ? 0 : 1, lane);
}

static inline uint64_t add_f32(sim_issue *issue, unsigned lane) {
    return f32_result(&issue->instr.mod, f32(issue, 0, lane) + f32(issue, 1, lane));
}

static inline uint32_t product_result(const sass_modifiers *mod, double exact) {
    return f32_result(mod, (float)(mod->ftz ? sim_flushed_f32(exact) : exact));
}

static inline uint64_t multiply_f32(sim_issue *issue, unsigned lane) {
    static const double SCALES[] = {
        [SASS_SCALE_1] = 1,     [SASS_SCALE_2] = 2,          [SASS_SCALE_4] = 4,
        [SASS_SCALE_8] = 8,     [SASS_SCALE_EIGHTH] = 0.125, [SASS_SCALE_QUARTER] = 0.25,
        [SASS_SCALE_HALF] = 0.5};
    double exact = SCALES[issue->instr.mod.mode] * f32(issue, 0, lane) * f32(issue, 1, lane);
    return product_result(&issue->instr.mod, exact);
}

static inline uint64_t fma_f32(sim_issue *issue, unsigned lane) {
    return product_result(&issue->instr.mod, sim_fused_f32(f32(issue, 0, lane), f32(issue, 1, lane),
                                                           f32(issue, 2, lane)));
}

static inline uint64_t extreme_f32(sim_issue *issue, unsigned lane) {
    return f32_result(&issue->instr.mod,
                      (float)extreme(issue, lane, f32(issue, 0, lane), f32(issue, 1, lane)));
}

static inline uint64_t compare_f32(sim_issue *issue, unsigned lane) {
    bool outcome = sim_set_predicates(
        issue, lane, holds(issue->instr.mod.compare, f32(issue, 0, lane), f32(issue, 1, lane)));
    return issue->instr.op == SASS_FSET ? f32_to_bits(outcome) : outcome;
}

/* The card's limits are not published. These keep the reciprocal, the quotient and the remainder
 * of the short sequence among the normal numbers. */
static inline uint64_t check_division(sim_issue *issue, unsigned lane) {
    float a = f32(issue, 0, lane), b = f32(issue, 1, lane);
    if (!isnormal(a) || !isnormal(b))
        return true;
    int top = ilogbf(a), bottom = ilogbf(b);
    return top <= -103 || bottom <= -126 || bottom >= 125 || top - bottom >= 127 ||
           top - bottom <= -125;
}

static inline uint64_t estimate(sim_issue *issue, unsigned lane) {
    return sim_estimate(issue->instr.mod.mode, f32_bits(issue, 0, lane));
}

static inline uint64_t add_f64(sim_issue *issue, unsigned lane) {
    return f64_to_bits(f64(issue, 0, lane) + f64(issue, 1, lane));
}

static inline uint64_t multiply_f64(sim_issue *issue, unsigned lane) {
    return f64_to_bits(f64(issue, 0, lane) * f64(issue, 1, lane));
}

static inline uint64_t fma_f64(sim_issue *issue, unsigned lane) {
    return f64_to_bits(fma(f64(issue, 0, lane), f64(issue, 1, lane), f64(issue, 2, lane)));
}

static inline uint64_t compare_f64(sim_issue *issue, unsigned lane) {
    const sass_modifiers *mod = &issue->instr.mod;
    double a = f64(issue, 0, lane), b = f64(issue, 1, lane);
    if (mod->compare != SASS_NEVER && mod->compare != SASS_ALWAYS)
        return sim_set_predicates(issue, lane, holds(mod->compare, a, b));
    issue->dst[1][lane] = sim_combine(mod->combine, isnan(a) && isnan(b), issue->src[2][lane]);
    return sim_combine(mod->combine, sim_picks_first(mod->compare == SASS_NEVER, a, b),
                       issue->src[2][lane]);
}

/* ---- Pairs of f16, computed in f64, which is wide enough that rounding twice does no harm ---- */

static uint32_t half_product(const sass_modifiers *mod, double exact) {
    bool is_tiny = mod->ftz && fabsf(f16_from_bits(f16_to_bits(2 * exact))) < 0x1p-13;
    return f16_result(mod, is_tiny ? copysign(0, exact) : exact);
}

static uint32_t one_half(sim_issue *issue, unsigned lane, unsigned half) {
    const sass_modifiers *mod = &issue->instr.mod;
    double a = f16(issue, 0, lane, half), b = f16(issue, 1, lane, half);
    switch (issue->instr.op) {
    case SASS_HADD2:
        return mod->type == SASS_F32 ? f32_result(mod, (float)(a + b)) : f16_result(mod, a + b);
    case SASS_HMUL2: return half_product(mod, a * b);
    case SASS_HMNMX2: return f16_result(mod, extreme(issue, lane, a, b));
    case SASS_HFMA2:
    case SASS_HFMA2_MMA: return half_product(mod, a * b + f16(issue, 2, lane, half));
    default: {
        bool outcome = sim_combine(mod->combine, holds(mod->compare, a, b), issue->src[2][lane]);
        return issue->instr.op == SASS_HSETP2 ? outcome
               : mod->type == SASS_F16        ? f16_to_bits(outcome)
                                              : outcome * UINT16_MAX;
    }
    }
}

static inline uint64_t both_halves(sim_issue *issue, unsigned lane) {
    uint32_t low = one_half(issue, lane, 0), high = one_half(issue, lane, 1);
    issue->dst[1][lane] = high;
    bool is_packed = issue->instr.op != SASS_HSETP2 && issue->instr.mod.type != SASS_F32;
    return is_packed ? high << 16 | low : low;
}

/* ---- Conversions ---- */

static double float_source(const sim_issue *issue, unsigned lane) {
    sass_type type = issue->instr.mod.src_type;
    return type == SASS_F16   ? f16(issue, 0, lane, 0)
           : type == SASS_F32 ? f32(issue, 0, lane)
                              : f64(issue, 0, lane);
}

static uint64_t float_result(const sass_modifiers *mod, double x) {
    return mod->type == SASS_F16   ? f16_result(mod, x)
           : mod->type == SASS_F32 ? f32_result(mod, (float)x)
                                   : f64_to_bits(x);
}

static inline uint64_t round_to_whole(sim_issue *issue, unsigned lane) {
    return float_result(&issue->instr.mod, nearbyint(float_source(issue, lane)));
}

static inline uint64_t float_to_float(sim_issue *issue, unsigned lane) {
    return float_result(&issue->instr.mod, float_source(issue, lane));
}

static uint32_t bf16_result(const sass_modifiers *mod, float x) {
    uint32_t bits = f32_to_bits(x), dropped = bits & UINT16_MAX, kept = bits >> 16;
    bool grows = mod->round == SASS_RN && dropped + kept % 2 > 0x8000;
    return isnan(x) ? INT16_MAX : kept + grows;
}

static inline uint64_t pack_halves(sim_issue *issue, unsigned lane) {
    if (issue->instr.mod.type == SASS_BF16)
        return bf16_result(&issue->instr.mod, f32(issue, 0, lane)) << 16 |
               bf16_result(&issue->instr.mod, f32(issue, 1, lane));
    const sass_modifiers *mod = &issue->instr.mod;
    return f16_result(mod, f32(issue, 0, lane)) << 16 | f16_result(mod, f32(issue, 1, lane));
}

static inline uint64_t float_to_integer(sim_issue *issue, unsigned lane) {
    const sass_modifiers *mod = &issue->instr.mod;
    double x = nearbyint(float_source(issue, lane));
    unsigned width = 8 * sass_type_bytes(mod->type);
    if (isnan(x))
        return mod->src_type == SASS_F64 || width == 64 ? (uint64_t)1 << (width - 1) : 0;
    return sim_clamped_integer(x, width, sim_is_signed(mod->type));
}

static inline uint64_t integer_to_float(sim_issue *issue, unsigned lane) {
    const sass_modifiers *mod = &issue->instr.mod;
    unsigned width = 8 * sass_type_bytes(mod->src_type);
    uint64_t bits = issue->src[0][lane] >> width * mod->mode & low_mask(width);
    /* Straight to f32: by way of f64, 64 bits would be rounded twice. */
    if (mod->type == SASS_F32)
        return f32_to_bits(sim_is_signed(mod->src_type) ? (float)sign_extend(bits, width)
                                                        : (float)bits);
    return float_result(mod, sim_is_signed(mod->src_type) ? (double)sign_extend(bits, width)
                                                          : (double)bits);
}

uint64_t sim_atomic_float_add(sass_type type, uint64_t a, uint64_t b) {
    sim_issue issue = {.instr = {.op = SASS_HADD2, .mod.ftz = type == SASS_F32}, .src = {{a}, {b}}};
    return type == SASS_F64   ? add_f64(&issue, 0)
           : type == SASS_F32 ? add_f32(&issue, 0)
                              : both_halves(&issue, 0);
}

/* Not inlined, so that no arithmetic moves past a change of the rounding mode. */
__attribute__((noinline)) static bool execute(sim_issue *issue) {
    switch (issue->instr.op) {
    case SASS_FSEL: sim_map_lanes(issue, select_f32); return true;
    case SASS_FADD: sim_map_lanes(issue, add_f32); return true;
    case SASS_FMUL: sim_map_lanes(issue, multiply_f32); return true;
    case SASS_FFMA: sim_map_lanes(issue, fma_f32); return true;
    case SASS_FMNMX: sim_map_lanes(issue, extreme_f32); return true;
    case SASS_FSET:
    case SASS_FSETP: sim_map_lanes(issue, compare_f32); return true;
    case SASS_FCHK: sim_map_lanes(issue, check_division); return true;
    case SASS_MUFU: sim_map_lanes(issue, estimate); return true;
    case SASS_DADD: sim_map_lanes(issue, add_f64); return true;
    case SASS_DMUL: sim_map_lanes(issue, multiply_f64); return true;
    case SASS_DFMA: sim_map_lanes(issue, fma_f64); return true;
    case SASS_DSETP: sim_map_lanes(issue, compare_f64); return true;
    case SASS_HADD2:
    case SASS_HMUL2:
    case SASS_HFMA2:
    case SASS_HFMA2_MMA:
    case SASS_HMNMX2:
    case SASS_HSET2:
    case SASS_HSETP2: sim_map_lanes(issue, both_halves); return true;
    case SASS_FRND: sim_map_lanes(issue, round_to_whole); return true;
    case SASS_F2F: sim_map_lanes(issue, float_to_float); return true;
    case SASS_F2FP: sim_map_lanes(issue, pack_halves); return true;
    case SASS_F2I: sim_map_lanes(issue, float_to_integer); return true;
    case SASS_I2F:
    case SASS_I2FP: sim_map_lanes(issue, integer_to_float); return true;
    default: return false;
    }
}

bool sim_execute_float(sim_issue *issue) {
    static const int HOST_MODES[] = {
        [SASS_RM] = FE_DOWNWARD, [SASS_RP] = FE_UPWARD, [SASS_RZERO] = FE_TOWARDZERO};
    if (issue->instr.mod.round == SASS_RN)
        return execute(issue);
    fesetround(HOST_MODES[issue->instr.mod.round]);
    bool is_known = execute(issue);
    fesetround(FE_TONEAREST);
    return is_known;
}
