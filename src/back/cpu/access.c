/* Any access, one lane at a time: atomics, generic addresses, and whatever memory.c has no quicker
 * way for. Each lane's address passes through `resolve`, which keeps shared, local and parameter
 * accesses within their own memory. */
#include <inttypes.h>

#include "back/cpu/slice.h"

typedef struct place {
    char *host;
    bool is_global; /* Other host threads may reach it. */
} place;

/* A chunk's operands, found once for all its lanes. */
typedef struct chunk_access {
    const cpu_slice *slice;
    const cpu_instr *instr;
    uint32_t chunk;
    unsigned size_bytes, count;
    const lane_u64 *bases;
    const lane_u32 *indices;
    void *data[CPU_MAX_VALUES], *results[CPU_MAX_VALUES];
} chunk_access;

ALWAYS_INLINE place resolve(const chunk_access *a, uint32_t lane) {
    const cpu_instr *instr = a->instr;
    uint64_t address =
        a->bases[lane] + (uint64_t)a->indices[lane] * instr->scale + (uint64_t)instr->offset;
    ir_space space = instr->access.space;
    if (space == IR_SPACE_GENERIC)
        space = address >> 32 == CPU_SHARED_WINDOW  ? IR_SPACE_SHARED
                : address >> 32 == CPU_LOCAL_WINDOW ? IR_SPACE_LOCAL
                                                    : IR_SPACE_GLOBAL;
    if (address & (a->size_bytes - 1))
        cpu_fault(a->slice, instr, a->chunk, lane, "the address %#" PRIx64 " is misaligned",
                  address);
    if (space == IR_SPACE_GLOBAL)
        return (place){(char *)(uintptr_t)address, true};

    cpu_region region = cpu_region_of(a->slice, space, a->chunk);
    uint32_t offset = (uint32_t)address;
    if ((uint64_t)offset + a->count * a->size_bytes > region.size_bytes)
        cpu_fault(a->slice, instr, a->chunk, lane,
                  "an access at byte %" PRIu32 " is outside the %" PRIu64 " bytes of %s memory",
                  offset, region.size_bytes,
                  space == IR_SPACE_SHARED  ? "workgroup"
                  : space == IR_SPACE_LOCAL ? "local"
                                            : "parameter");
    return (place){region.start + lane * region.lane_stride_bytes + offset, false};
}

/* Whole values, so that a volatile or atomic one is never torn. Any order is served by the
 * strongest, which costs a load nothing on x86-64 and little on Arm. */
ALWAYS_INLINE uint64_t read_value(const char *at, unsigned size_bytes) {
    switch (size_bytes) {
    case 1: return __atomic_load_n((const uint8_t *)at, __ATOMIC_SEQ_CST);
    case 2: return __atomic_load_n((const uint16_t *)at, __ATOMIC_SEQ_CST);
    case 4: return __atomic_load_n((const uint32_t *)at, __ATOMIC_SEQ_CST);
    default: return __atomic_load_n((const uint64_t *)at, __ATOMIC_SEQ_CST);
    }
}

ALWAYS_INLINE void write_value(char *at, unsigned size_bytes, uint64_t bits) {
    switch (size_bytes) {
    case 1: __atomic_store_n((uint8_t *)at, (uint8_t)bits, __ATOMIC_RELEASE); break;
    case 2: __atomic_store_n((uint16_t *)at, (uint16_t)bits, __ATOMIC_RELEASE); break;
    case 4: __atomic_store_n((uint32_t *)at, (uint32_t)bits, __ATOMIC_RELEASE); break;
    default: __atomic_store_n((uint64_t *)at, bits, __ATOMIC_RELEASE);
    }
}

/* Stores `new` if the place still holds `old`. */
ALWAYS_INLINE bool replace_value(place at, unsigned size_bytes, uint64_t old, uint64_t new) {
    if (!at.is_global) {
        write_value(at.host, size_bytes, new);
        return true;
    }
    switch (size_bytes) {
    case 1: return __sync_bool_compare_and_swap((uint8_t *)at.host, old, new);
    case 2: return __sync_bool_compare_and_swap((uint16_t *)at.host, old, new);
    case 4: return __sync_bool_compare_and_swap((uint32_t *)at.host, old, new);
    default: return __sync_bool_compare_and_swap((uint64_t *)at.host, old, new);
    }
}

ALWAYS_INLINE uint64_t data_of(const chunk_access *a, unsigned i, uint32_t lane) {
    return a->size_bytes == 8 ? ((lane_u64 *)a->data[i])[lane] : ((lane_u32 *)a->data[i])[lane];
}

ALWAYS_INLINE uint64_t run_atomic(const chunk_access *a, uint32_t lane, place at) {
    const cpu_instr *instr = a->instr;
    uint64_t operand = data_of(a, 0, lane);
    bool adds_word = instr->op == IR_ATOMIC && instr->variant == IR_COMBINE_ADD &&
                     instr->type == IR_I32; /* The commonest, and one that need never retry. */
    if (adds_word && at.is_global)
        return __atomic_fetch_add((uint32_t *)at.host, (uint32_t)operand, __ATOMIC_SEQ_CST);
    for (;;) {
        uint64_t old = read_value(at.host, a->size_bytes);
        if (instr->op == IR_COMPARE_SWAP && old != operand)
            return old;
        uint64_t new = adds_word ? old + operand
                       : instr->op == IR_COMPARE_SWAP
                           ? data_of(a, 1, lane)
                           : cpu_combine(instr->variant, instr->type, old, operand);
        if (replace_value(at, a->size_bytes, old, new))
            return old;
    }
}

ALWAYS_INLINE void run_lane(const chunk_access *a, uint32_t lane) {
    place at = resolve(a, lane);
    for (unsigned i = 0; i < a->count; i++, at.host += a->size_bytes) {
        if (a->instr->op == IR_STORE) {
            write_value(at.host, a->size_bytes, data_of(a, i, lane));
            continue;
        }
        uint64_t bits =
            a->instr->op == IR_LOAD ? read_value(at.host, a->size_bytes) : run_atomic(a, lane, at);
        if (a->size_bytes == 8)
            ((lane_u64 *)a->results[i])[lane] = bits;
        else
            ((lane_u32 *)a->results[i])[lane] = (uint32_t)bits;
    }
}

ALWAYS_INLINE void run_lanes(const cpu_slice *slice, const cpu_instr *instr, uint32_t chunk,
                             uint32_t lanes, unsigned size_bytes) {
    unsigned data_count = instr->source_count - CPU_DATA, lane_bytes = MAX(size_bytes, 4);
    chunk_access a = {slice,
                      instr,
                      chunk,
                      size_bytes,
                      .count = instr->op == IR_STORE ? data_count : instr->result_count,
                      .bases = chunk_of(register_at(slice, instr->sources[CPU_BASE]), chunk, 8),
                      .indices = chunk_of(register_at(slice, instr->sources[CPU_INDEX]), chunk, 4)};
    for (unsigned i = 0; i < CPU_MAX_VALUES; i++) {
        a.data[i] = chunk_of(register_at(slice, instr->sources[CPU_DATA + i]), chunk, lane_bytes);
        a.results[i] = chunk_of(register_at(slice, instr->results[i]), chunk, lane_bytes);
    }
    each_bit (lane, lanes)
        run_lane(&a, lane);
}

void cpu_run_chunk_access(cpu_slice *slice, const cpu_instr *instr, uint32_t chunk,
                          uint32_t lanes) {
    if (instr->type == IR_I32) /* So that the usual size has code of its own. */
        run_lanes(slice, instr, chunk, lanes, 4);
    else
        run_lanes(slice, instr, chunk, lanes, ir_type_bytes(instr->type));
    if (instr->op == IR_STORE && instr->access.order == IR_SEQ_CST)
        atomic_thread_fence(memory_order_seq_cst);
}
