/* Any access, one lane at a time: atomics, generic addresses, and whatever memory.c has no quicker
 * way for. Each lane's address passes through `resolve`, which keeps shared, local and parameter
 * accesses within their own memory. */
#include <inttypes.h>

#include "back/cpu/slice.h"

typedef struct place {
    char *host;
    bool is_global; /* Other host threads may reach it. */
} place;

static place resolve(const cpu_slice *slice, const cpu_instr *instr, uint32_t chunk, uint32_t lane,
                     uint32_t size_bytes) {
    uint64_t base = lane_get(register_at(slice, instr->sources[CPU_BASE]), true, chunk, lane);
    uint64_t index = lane_get(register_at(slice, instr->sources[CPU_INDEX]), false, chunk, lane);
    uint64_t address = base + index * instr->scale + (uint64_t)instr->offset;
    ir_space space = instr->access.space;
    if (space == IR_SPACE_GENERIC)
        space = address >> 32 == CPU_SHARED_WINDOW  ? IR_SPACE_SHARED
                : address >> 32 == CPU_LOCAL_WINDOW ? IR_SPACE_LOCAL
                                                    : IR_SPACE_GLOBAL;
    if (address % ir_type_bytes(instr->type))
        cpu_fault(slice, instr, chunk, lane, "the address %#" PRIx64 " is misaligned", address);
    if (space == IR_SPACE_GLOBAL)
        return (place){(char *)(uintptr_t)address, true};

    cpu_region region = cpu_region_of(slice, space, chunk);
    uint32_t offset = (uint32_t)address;
    if ((uint64_t)offset + size_bytes > region.size_bytes)
        cpu_fault(slice, instr, chunk, lane,
                  "an access at byte %" PRIu32 " is outside the %" PRIu64 " bytes of %s memory",
                  offset, region.size_bytes,
                  space == IR_SPACE_SHARED  ? "workgroup"
                  : space == IR_SPACE_LOCAL ? "local"
                                            : "parameter");
    return (place){region.start + lane * region.lane_stride_bytes + offset, false};
}

/* Whole values, so that a volatile or atomic one is never torn. Any order is served by the
 * strongest, which costs a load nothing on x86-64 and little on Arm. */
static uint64_t read_value(const char *at, unsigned size_bytes) {
    switch (size_bytes) {
    case 1: return __atomic_load_n((const uint8_t *)at, __ATOMIC_SEQ_CST);
    case 2: return __atomic_load_n((const uint16_t *)at, __ATOMIC_SEQ_CST);
    case 4: return __atomic_load_n((const uint32_t *)at, __ATOMIC_SEQ_CST);
    default: return __atomic_load_n((const uint64_t *)at, __ATOMIC_SEQ_CST);
    }
}

static void write_value(char *at, unsigned size_bytes, uint64_t bits) {
    switch (size_bytes) {
    case 1: __atomic_store_n((uint8_t *)at, (uint8_t)bits, __ATOMIC_RELEASE); break;
    case 2: __atomic_store_n((uint16_t *)at, (uint16_t)bits, __ATOMIC_RELEASE); break;
    case 4: __atomic_store_n((uint32_t *)at, (uint32_t)bits, __ATOMIC_RELEASE); break;
    default: __atomic_store_n((uint64_t *)at, bits, __ATOMIC_RELEASE);
    }
}

/* Stores `new` if the place still holds `old`. */
static bool replace_value(place at, unsigned size_bytes, uint64_t old, uint64_t new) {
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

static uint64_t run_atomic(const cpu_instr *instr, place at, unsigned size_bytes,
                           const uint64_t *data) {
    bool adds_word = instr->op == IR_ATOMIC && instr->variant == IR_COMBINE_ADD &&
                     instr->type == IR_I32; /* The commonest, and one that need never retry. */
    if (adds_word && at.is_global)
        return __atomic_fetch_add((uint32_t *)at.host, (uint32_t)data[0], __ATOMIC_SEQ_CST);
    for (;;) {
        uint64_t old = read_value(at.host, size_bytes);
        if (instr->op == IR_COMPARE_SWAP && old != data[0])
            return old;
        uint64_t new = instr->op == IR_COMPARE_SWAP ? data[1]
                       : adds_word                  ? old + data[0]
                                   : cpu_combine(instr->variant, instr->type, old, data[0]);
        if (replace_value(at, size_bytes, old, new))
            return old;
    }
}

static void run_lane(cpu_slice *slice, const cpu_instr *instr, uint32_t chunk, uint32_t lane,
                     unsigned size_bytes) {
    bool wide = size_bytes == 8;
    unsigned data_count = instr->source_count - CPU_DATA;
    uint64_t data[CPU_MAX_VALUES] = {0};
    for (unsigned i = 0; i < data_count; i++)
        data[i] = lane_get(register_at(slice, instr->sources[CPU_DATA + i]), wide, chunk, lane);

    unsigned count = instr->op == IR_STORE ? data_count : instr->result_count;
    place at = resolve(slice, instr, chunk, lane, count * size_bytes);
    for (unsigned i = 0; i < count; i++, at.host += size_bytes) {
        if (instr->op == IR_STORE)
            write_value(at.host, size_bytes, data[i]);
        else
            lane_set(register_at(slice, instr->results[i]), wide, chunk, lane,
                     instr->op == IR_LOAD ? read_value(at.host, size_bytes)
                                          : run_atomic(instr, at, size_bytes, data));
    }
}

void cpu_run_chunk_access(cpu_slice *slice, const cpu_instr *instr, uint32_t chunk,
                          uint32_t lanes) {
    unsigned size_bytes = ir_type_bytes(instr->type);
    each_bit (lane, lanes)
        run_lane(slice, instr, chunk, lane, size_bytes);
    if (instr->op == IR_STORE && instr->access.order == IR_SEQ_CST)
        atomic_thread_fence(memory_order_seq_cst);
}
