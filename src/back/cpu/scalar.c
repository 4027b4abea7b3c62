/* Float arithmetic that is too rare for a vector loop: directed rounding, flushing, f16, and
 * conversions with small integers. It runs one lane at a time, with the host's rounding mode set.
 *
 * It computes in f64 and then rounds to the type. Rounding twice the same way is rounding once, and
 * to nearest f64 has bits enough, but for an f32 fused multiply-add and a 64-bit integer. */
#include <assert.h>
#include <fenv.h>

#include "back/cpu/floats.h"
#include "base/half.h"

static const int HOST_ROUNDING[] = {[IR_TO_NEAREST] = FE_TONEAREST,
                                    [IR_TO_ZERO] = FE_TOWARDZERO,
                                    [IR_DOWN] = FE_DOWNWARD,
                                    [IR_UP] = FE_UPWARD};

static double decode(ir_type type, uint64_t bits) {
    return type == IR_F16   ? from_half((uint32_t)bits)
           : type == IR_F32 ? f32_from_bits((uint32_t)bits)
                            : f64_from_bits(bits);
}

/* rint rounds in the host's current mode. */
static uint64_t encode_half(double x, ir_rounding rounding) {
    enum { LARGEST = 65504 };
    if (isfinite(x) && fabs(x) > LARGEST && rounding != IR_TO_NEAREST)
        x = copysign(rounding == (x > 0 ? IR_UP : IR_DOWN) ? INFINITY : LARGEST, x);
    if (isfinite(x) && x != 0) {
        int last_place = MAX(ilogb(x), -14) - 10;
        x = ldexp(rint(ldexp(x, -last_place)), last_place);
    }
    return f16_to_bits(x);
}

static uint64_t encode(ir_type type, double x, ir_rounding rounding) {
    return type == IR_F16   ? encode_half(x, rounding)
           : type == IR_F32 ? f32_to_bits((float)x)
                            : f64_to_bits(x);
}

static uint64_t flush(const cpu_instr *instr, ir_type type, uint64_t bits) {
    double least_normal = type == IR_F16 ? 0x1p-14 : type == IR_F32 ? FLT_MIN : DBL_MIN;
    bool flushes = instr->flush && fabs(decode(type, bits)) < least_normal;
    return flushes ? bits & ~low_mask(ir_type_bits(type) - 1) : bits;
}

static double nearest_whole(double x) {
    return fabs(x - trunc(x)) == 0.5 ? 2 * round(x / 2) : round(x);
}

static double compute(const cpu_instr *instr, uint64_t integer, double x, double y, double z) {
    int64_t signed_integer = sign_extend(integer, ir_type_bits(instr->source_type));
    bool is_f32 = instr->type == IR_F32;
    switch (instr->op) {
    case IR_FADD: return x + y;
    case IR_FSUB: return x - y;
    case IR_FMUL: return x * y;
    case IR_FDIV: return x / y;
    case IR_FSQRT: return sqrt(x);
    case IR_FFMA: return is_f32 ? fmaf((float)x, (float)y, (float)z) : fma(x, y, z);
    case IR_FNEG: return -x;
    case IR_FABS: return fabs(x);
    case IR_FMIN: return least_f64(x, y);
    case IR_FMAX: return -least_f64(-x, -y);
    case IR_FFLOOR: return floor(x);
    case IR_FCEIL: return ceil(x);
    case IR_FTRUNC: return trunc(x);
    case IR_FROUND: return nearest_whole(x);
    case IR_UTOF: return !integer ? 0 : is_f32 ? (float)integer : (double)integer;
    case IR_STOF: return is_f32 ? (float)signed_integer : (double)signed_integer;
    default: assert(instr->op == IR_FRESIZE); return x;
    }
}

/* Whether a product that rounded to the least normal f32 is less when rounded to all its digits. */
static bool falls_short(const cpu_instr *instr, const double *x) {
    unsigned small = fabs(x[1]) < fabs(x[0]); /* Twice the other might overflow. */
    return (instr->op == IR_FMUL || instr->op == IR_FFMA) &&
           fabsf(fmaf(2 * (float)x[small], (float)x[!small], 2 * (float)x[2])) < 2 * FLT_MIN;
}

static uint64_t evaluate(const cpu_instr *instr, const uint64_t *sources) {
    ir_type from = instr->source_type, to = instr->type;
    double x[3] = {0};
    for (unsigned i = 0; i < instr->source_count && ir_type_is_float(from); i++)
        x[i] = decode(from, flush(instr, from, sources[i]));
    switch (instr->op) {
    case IR_FEQ: return -(uint64_t)(x[0] == x[1]);
    case IR_FNE: return -(uint64_t)(x[0] != x[1]);
    case IR_FLT: return -(uint64_t)(x[0] < x[1]);
    case IR_FLE: return -(uint64_t)(x[0] <= x[1]);
    case IR_FTOU: return f64_to_unsigned(x[0], ir_type_bits(to));
    case IR_FTOS: return f64_to_signed(x[0], ir_type_bits(to));
    }
    double result = compute(instr, sources[0], x[0], x[1], x[2]);
    uint64_t bits = encode(to, result, instr->rounding);
    if (instr->flush && to == IR_F32 && fabs(decode(to, bits)) == FLT_MIN && falls_short(instr, x))
        return bits & ~low_mask(31);
    return flush(instr, to, bits);
}

void cpu_run_scalar(cpu_slice *slice, const cpu_instr *instr) {
    assert(instr->op < IR_OP_COUNT && IR_OPS[instr->op].flags & OP_FLOAT);
    cpu_register *result = register_at(slice, instr->results[0]);
    bool wide = instr->results[0] & CPU_OPERAND_WIDE;
    uint64_t values[CPU_SLICE_CHUNKS][CPU_CHUNK_LANES]; /* The result may be a uniform source. */
    fesetround(HOST_ROUNDING[instr->rounding]);
    each_bit (chunk, slice->active_chunks)
        each_bit (lane, slice->active.chunks[chunk]) {
            uint64_t sources[3] = {0};
            for (unsigned i = 0; i < instr->source_count; i++)
                sources[i] = lane_get(register_at(slice, instr->sources[i]),
                                      cpu_is_wide(instr->source_type), chunk, lane);
            values[chunk][lane] = evaluate(instr, sources);
        }
    fesetround(FE_TONEAREST);

    result->varying = UINT32_MAX;
    each_bit (chunk, slice->active_chunks)
        each_bit (lane, slice->active.chunks[chunk])
            lane_set(result, wide, chunk, lane, values[chunk][lane]);
}

static double combine_floats(ir_combiner combiner, double a, double b) {
    switch (combiner) {
    case IR_COMBINE_ADD: return a + b;
    case IR_COMBINE_MUL: return a * b;
    case IR_COMBINE_SMIN: return least_f64(a, b);
    default: return -least_f64(-a, -b);
    }
}

uint64_t cpu_combine(ir_combiner combiner, ir_type type, uint64_t a, uint64_t b) {
    if (combiner == IR_COMBINE_EXCHANGE)
        return b;
    if (ir_type_is_float(type))
        return encode(type, combine_floats(combiner, decode(type, a), decode(type, b)),
                      IR_TO_NEAREST);
    unsigned bits = ir_type_bits(type);
    switch (combiner) {
    case IR_COMBINE_ADD: return (a + b) & low_mask(bits);
    case IR_COMBINE_MUL: return a * b & low_mask(bits);
    case IR_COMBINE_SMIN: return sign_extend(a, bits) < sign_extend(b, bits) ? a : b;
    case IR_COMBINE_SMAX: return sign_extend(a, bits) > sign_extend(b, bits) ? a : b;
    case IR_COMBINE_UMIN: return MIN(a, b);
    case IR_COMBINE_UMAX: return MAX(a, b);
    case IR_COMBINE_AND: return a & b;
    case IR_COMBINE_OR: return a | b;
    default: return a ^ b;
    }
}
