/* Ballots, shuffles, reductions and scans. A chunk is a subgroup, and its lanes take part in teams:
 * those that name the same mask. */
#include <math.h>

#include "back/cpu/slice.h"
#include "base/half.h"

static uint64_t float_bits(ir_type type, double x) {
    return type == IR_F16   ? f16_to_bits(x)
           : type == IR_F32 ? f32_to_bits((float)x)
                            : f64_to_bits(x);
}

static uint64_t identity(ir_combiner combiner, ir_type type) {
    bool is_float = ir_type_is_float(type);
    uint64_t ones = low_mask(ir_type_bits(type));
    switch (combiner) {
    case IR_COMBINE_MUL: return is_float ? float_bits(type, 1) : 1;
    case IR_COMBINE_SMIN: return is_float ? float_bits(type, INFINITY) : ones >> 1;
    case IR_COMBINE_SMAX: return is_float ? float_bits(type, -INFINITY) : ones ^ ones >> 1;
    case IR_COMBINE_UMIN:
    case IR_COMBINE_AND: return ones;
    default: return 0;
    }
}

/* Sums of words are most of what kernels ask for. */
static inline uint64_t combine(const cpu_instr *instr, uint64_t a, uint64_t b) {
    if (instr->variant == IR_COMBINE_ADD && instr->type == IR_I32)
        return (uint32_t)(a + b);
    if (instr->variant == IR_COMBINE_ADD && instr->type == IR_F32)
        return f32_to_bits(f32_from_bits((uint32_t)a) + f32_from_bits((uint32_t)b));
    return cpu_combine(instr->variant, instr->type, a, b);
}

static void run_team(cpu_slice *slice, const cpu_instr *instr, uint32_t chunk, uint32_t team) {
    cpu_register *result = register_at(slice, instr->results[0]);
    cpu_register *value = register_at(slice, instr->sources[1]);
    bool wide = cpu_is_wide(instr->type);
    if (instr->op == IR_SHUFFLE) {
        cpu_register *from = register_at(slice, instr->sources[2]);
        each_bit (lane, team) {
            uint32_t source = lane_get(from, false, chunk, lane) % CPU_CHUNK_LANES;
            lane_set(result, wide, chunk, lane, lane_get(value, wide, chunk, source));
        }
        return;
    }

    uint64_t total = instr->op == IR_BALLOT ? true_lanes(value, chunk) & team
                                            : identity(instr->variant, instr->type);
    each_bit (lane, instr->op == IR_BALLOT ? 0 : team) {
        uint64_t before = total, own = lane_get(value, wide, chunk, lane);
        total = team & low_mask(lane) ? combine(instr, before, own) : own;
        lane_set(result, wide, chunk, lane, instr->op == IR_EXCLUSIVE_SCAN ? before : total);
    }
    if (instr->op == IR_BALLOT || instr->op == IR_REDUCE)
        each_bit (lane, team)
            lane_set(result, wide, chunk, lane, total);
}

void cpu_run_subgroup(cpu_slice *slice, const cpu_instr *instr) {
    cpu_register *masks = register_at(slice, instr->sources[0]);
    register_at(slice, instr->results[0])->varying = UINT32_MAX;
    each_bit (chunk, slice->active_chunks) {
        uint32_t active = slice->active.chunks[chunk];
        for (uint32_t left = active, team; left; left &= ~team) {
            uint32_t first = (uint32_t)__builtin_ctz(left);
            team =
                (lane_get(masks, false, chunk, first) & slice->alive.chunks[chunk]) | 1U << first;
            if (team & ~active)
                cpu_fault(slice, instr, chunk, first,
                          "lanes %#x of its subgroup are in the mask, but at another operation",
                          team & ~active);
            run_team(slice, instr, chunk, team);
        }
    }
}
