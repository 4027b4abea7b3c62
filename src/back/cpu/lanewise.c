/* Arithmetic and moves, as one vector loop for each operation and width. A uniform source is read
 * from the same chunk each time round, so one loop serves every mix of sources; where all are
 * uniform it goes round once. */
#include "back/cpu/floats.h"

#define FOUR_BITS(n) 1U << (n), 2U << (n), 4U << (n), 8U << (n)
const uint32_t CPU_LANE_BITS[CPU_CHUNK_LANES] = {FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),
                                                 FOUR_BITS(12), FOUR_BITS(16), FOUR_BITS(20),
                                                 FOUR_BITS(24), FOUR_BITS(28)};

/* ---- Moves ---- */

ALWAYS_INLINE void copy_chunk(eight_words *to, const eight_words *from, size_t lane_bytes) {
    for (size_t i = 0; i < CPU_CHUNK_LANES * lane_bytes / sizeof *to; i++)
        to[i] = from[i];
}

ALWAYS_INLINE void copy(const cpu_slice *slice, cpu_register *to, cpu_register *from,
                        size_t lane_bytes) {
    to->varying = from->varying;
    each_bit (chunk, from->varying ? slice->active_chunks : 1)
        copy_chunk(chunk_of(to, chunk, lane_bytes), chunk_of(from, chunk, lane_bytes), lane_bytes);
}

ALWAYS_INLINE void blend(const cpu_slice *slice, cpu_register *to, cpu_register *from,
                         size_t lane_bytes) {
    if (!to->varying && !from->varying &&
        !memcmp(to->lanes, from->lanes, CPU_CHUNK_LANES * lane_bytes))
        return;
    if (to->varying != UINT32_MAX) { /* Until its first write, a register holds anything. */
        to->varying = UINT32_MAX;
        each_chunk (chunk)
            copy_chunk(chunk_of(to, chunk, lane_bytes), (void *)to->lanes, lane_bytes);
    }
    each_bit (chunk, slice->active_chunks) {
        uint32_t active = slice->active.chunks[chunk];
        if (lane_bytes == 4) {
            lane_u32 *old = chunk_of(to, chunk, 4), *new = chunk_of(from, chunk, 4);
            each_lane (i)
                old[i] ^= (old[i] ^ new[i]) & -(uint32_t)((active & CPU_LANE_BITS[i]) != 0);
        } else {
            lane_u64 *old = chunk_of(to, chunk, 8), *new = chunk_of(from, chunk, 8);
            each_lane (i)
                old[i] ^= (old[i] ^ new[i]) & -(uint64_t)((active & CPU_LANE_BITS[i]) != 0);
        }
    }
}

ALWAYS_INLINE void move(cpu_slice *slice, const cpu_instr *instr, size_t lane_bytes) {
    cpu_register *to = register_at(slice, instr->results[0]);
    cpu_register *from = register_at(slice, instr->sources[0]);
    if (cpu_must_keep(slice, instr))
        blend(slice, to, from, lane_bytes);
    else if (to != from)
        copy(slice, to, from, lane_bytes);
}

/* ---- Arithmetic ---- */

ALWAYS_INLINE uint64_t reverse_bits(uint64_t x) {
    x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
    x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
    x = (x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f);
    return __builtin_bswap64(x);
}

/* No vector unit divides integers, but an f64 quotient of two words truncates to the right one. */
ALWAYS_INLINE uint32_t unsigned_quotient(uint32_t x, uint32_t y) {
    return (uint32_t)((double)x / (double)(y ? y : 1));
}

ALWAYS_INLINE uint32_t signed_quotient(uint32_t x, uint32_t y) {
    int32_t divisor = y + 1 > 1 ? (int32_t)y : 1;
    uint32_t quotient = (uint32_t)(int32_t)((double)(int32_t)x / divisor);
    return y == UINT32_MAX ? -x : quotient;
}

/* An instruction's registers. The result may be a source, so the sources' states are read first. */
typedef struct operands {
    unsigned char *result, *sources[3];
    uint32_t varying[3];
    uint32_t places; /* A bit for each chunk to compute, the uniform one first. */
} operands;

ALWAYS_INLINE operands find_operands(const cpu_slice *slice, const cpu_instr *instr,
                                     unsigned source_count) {
    operands o = {0};
    for (unsigned i = 0; i < COUNT_OF(o.sources); i++) {
        cpu_register *source = register_at(slice, instr->sources[MIN(i, source_count - 1)]);
        o.sources[i] = source->lanes;
        o.varying[i] = source->varying;
    }
    cpu_register *result = register_at(slice, instr->results[0]);
    result->varying = o.varying[0] | o.varying[1] | o.varying[2];
    o.result = result->lanes;
    o.places = result->varying ? slice->active_chunks << 1 : 1;
    return o;
}

/* Most bounds checks pass in every lane and most branches go one way, and a uniform bool makes all
 * that depends on it cheaper. */
ALWAYS_INLINE void notice_agreement(const cpu_slice *slice, cpu_register *result) {
    if (!result->varying)
        return;
    uint32_t first = (uint32_t)lane_get(result, false, __builtin_ctz(slice->active_chunks), 0);
    eight_words differs = {0};
    each_bit (chunk, slice->active_chunks)
        for (unsigned i = 0; i < CPU_CHUNK_LANES / 8; i++)
            differs |= ((const eight_words *)chunk_of(result, chunk, 4))[i] ^ first;
    if (!any_word(&differs))
        set_uniform(result, false, first);
}

/* A case that computes `value`, of type R, from the sources x, y and z of the types X, Y and Z. */
#define LOOP(op, form, source_count, R, X, Y, Z, value)                                            \
    case CPU_LOOP(op, CPU_FORM_##form): {                                                          \
        operands o = find_operands(slice, instr, source_count);                                    \
        each_bit (place, o.places) {                                                               \
            R *results = (R *)o.result + (size_t)place * CPU_CHUNK_LANES;                          \
            const X *xs = (X *)o.sources[0] + (size_t)(place & o.varying[0]) * CPU_CHUNK_LANES;    \
            const Y *ys = (Y *)o.sources[1] + (size_t)(place & o.varying[1]) * CPU_CHUNK_LANES;    \
            const Z *zs = (Z *)o.sources[2] + (size_t)(place & o.varying[2]) * CPU_CHUNK_LANES;    \
            each_lane (lane) {                                                                     \
                __attribute__((unused)) X x = xs[lane];                                            \
                __attribute__((unused)) Y y = source_count > 1 ? ys[lane] : 0;                     \
                __attribute__((unused)) Z z = source_count > 2 ? zs[lane] : 0;                     \
                results[lane] = (R)(value);                                                        \
            }                                                                                      \
        }                                                                                          \
        if (op >= (int)IR_IEQ && op <= (int)IR_SLE)                                                \
            notice_agreement(slice, register_at(slice, instr->results[0]));                        \
        break;                                                                                     \
    }

#define I32(op, count, value) LOOP(op, NARROW, count, lane_u32, lane_u32, lane_u32, lane_u32, value)
#define I64(op, count, value) LOOP(op, WIDE, count, lane_u64, lane_u64, lane_u64, lane_u64, value)
#define F32(op, count, value) LOOP(op, NARROW, count, lane_f32, lane_f32, lane_f32, lane_f32, value)
#define F64(op, count, value) LOOP(op, WIDE, count, lane_f64, lane_f64, lane_f64, lane_f64, value)
#define INTEGER(op, count, value) I32(op, count, value) I64(op, count, value)
#define FLOAT(op, count, value) F32(op, count, value) F64(op, count, value)
#define CONVERT(op, form, R, X, value) LOOP(op, form, 1, R, X, X, X, value)
#define FROM_WORDS(op, value) LOOP(op, WIDENS, 2, lane_u64, lane_u32, lane_u32, lane_u32, value)
#define SHIFT(op, value)                                                                           \
    I32(op, 2, value) LOOP(op, WIDENS, 2, lane_u64, lane_u64, lane_u32, lane_u32, value)
#define COMPARE(op, N, W, holds)                                                                   \
    LOOP(op, NARROW, 2, lane_u32, N, N, N, -(uint32_t)(holds))                                     \
    LOOP(op, NARROWS, 2, lane_u32, W, W, W, -(uint32_t)(holds))

#define SIGNED(x) _Generic(x, uint32_t : (int32_t)(x), uint64_t : (int64_t)(x))
#define COUNT (y & (sizeof x * 8 - 1))

ALWAYS_INLINE const cpu_instr *run_lanewise(cpu_slice *slice, const cpu_instr *instr) {
    for (;; instr++) {
        switch (instr->loop) {
#include "back/cpu/lanewise.def"
        case CPU_LOOP(CPU_MOVE, CPU_FORM_NARROW): move(slice, instr, 4); break;
        case CPU_LOOP(CPU_MOVE, CPU_FORM_WIDE): move(slice, instr, 8); break;
        case CPU_LOOP(IR_BRANCH, CPU_FORM_NARROW): /* control.c goes on from this mask. */
            each_bit (chunk, slice->active_chunks & register_at(slice, instr->sources[0])->varying)
                slice->condition.chunks[chunk] =
                    true_lanes(register_at(slice, instr->sources[0]), chunk);
            return instr;
        default: return instr;
        }
    }
}

FOR_EACH_VECTOR_UNIT(CPU_RUN_LANEWISE, run_lanewise);
