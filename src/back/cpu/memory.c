/* Runs accesses a chunk at a time. Plain loads and stores have quick ways, for an address that all
 * lanes share, for neighbouring addresses and for full chunks; the rest go to access.c. */
#include "back/cpu/slice.h"

/* One chunk's access, where lane i is at start + i * lane_stride_bytes + indices[i] * scale. */
typedef struct chunk_access {
    char *start;
    size_t lane_stride_bytes, scale;
    const lane_u32 *indices;
    uint32_t lanes;
    bool is_run; /* Each index is one more than the last. */
} chunk_access;

ALWAYS_INLINE char *lane_address(const chunk_access *a, uint32_t lane) {
    return a->start + lane * a->lane_stride_bytes + a->indices[lane] * a->scale;
}

/* A value smaller than its lane is the lane's first bytes: both hosts are little-endian. */
ALWAYS_INLINE void move_value(char *memory, char *lanes, uint32_t lane, size_t size_bytes,
                              bool is_store) {
    size_t lane_bytes = MAX(size_bytes, 4);
    uint64_t bits = 0;
    memcpy(&bits, is_store ? lanes + lane * lane_bytes : memory, size_bytes);
    if (is_store)
        memcpy(memory, &bits, size_bytes);
    else
        memcpy(lanes + lane * lane_bytes, &bits, lane_bytes);
}

ALWAYS_INLINE void move_chunk(chunk_access a, char *lanes, size_t size_bytes, bool is_store) {
    if (a.lanes != UINT32_MAX || a.lane_stride_bytes) {
        each_bit (lane, a.lanes)
            move_value(lane_address(&a, lane), lanes, lane, size_bytes, is_store);
    } else if (a.is_run && a.scale == size_bytes) {
        char *first = a.start + a.indices[0] * size_bytes;
        each_lane (lane)
            move_value(first + lane * size_bytes, lanes, lane, size_bytes, is_store);
    } else {
#pragma GCC unroll 8
        for (uint32_t lane = 0; lane < CPU_CHUNK_LANES; lane++)
            move_value(a.start + a.indices[lane] * a.scale, lanes, lane, size_bytes, is_store);
    }
}

ALWAYS_INLINE bool is_run(const lane_u32 *indices) {
    uint32_t first = indices[0], differs = first > UINT32_MAX - CPU_CHUNK_LANES;
#pragma omp simd reduction(| : differs)
    for (uint32_t lane = 0; lane < CPU_CHUNK_LANES; lane++)
        differs |= (indices[lane] - lane) ^ first;
    return !differs;
}

/* Whether each of the lanes has an index from `least` to `most`. */
ALWAYS_INLINE bool indices_within(const chunk_access *a, uint32_t least, uint32_t most) {
    uint32_t outside = 0;
#pragma omp simd reduction(| : outside)
    for (uint32_t lane = 0; lane < CPU_CHUNK_LANES; lane++)
        outside |= -(uint32_t)(a->indices[lane] - least > most - least) & CPU_LANE_BITS[lane];
    return !(outside & a->lanes);
}

/* What holds for all of an instruction's chunks. */
typedef struct plan {
    bool is_quick;
    uint32_t least_index, most_index; /* Those that stay inside memory other than global. */
} plan;

ALWAYS_INLINE plan make_plan(const cpu_slice *slice, const cpu_instr *instr, size_t whole_bytes) {
    ir_access access = instr->access;
    if (access.order || access.is_volatile || access.space == IR_SPACE_GENERIC)
        return (plan){0};
    if (access.space == IR_SPACE_GLOBAL)
        return (plan){.is_quick = true};
    int64_t room = cpu_region_of(slice, access.space, 0).size_bytes - (int64_t)whole_bytes;
    if (room < instr->offset || !instr->scale)
        return (plan){0};
    uint32_t least = instr->offset < 0 ? (uint32_t)div_up(-instr->offset, instr->scale) : 0;
    uint32_t most = (uint32_t)(room - instr->offset) / instr->scale;
    return (plan){least <= most, least, most};
}

/* Loads once for all lanes, if they all ask for the same. */
ALWAYS_INLINE bool load_uniform(cpu_slice *slice, const cpu_instr *instr, plan p,
                                size_t size_bytes) {
    cpu_register *base = register_at(slice, instr->sources[CPU_BASE]);
    cpu_register *index = register_at(slice, instr->sources[CPU_INDEX]);
    cpu_register *guard = register_at(slice, instr->sources[CPU_GUARD]);
    ir_space space = instr->access.space;
    if (!p.is_quick || (base->varying | index->varying | guard->varying) ||
        !lane_get(guard, false, 0, 0) || space == IR_SPACE_LOCAL ||
        (space == IR_SPACE_SHARED && !slice->has_one_group))
        return false;
    uint64_t i = lane_get(index, false, 0, 0);
    if (space != IR_SPACE_GLOBAL && (i < p.least_index || i > p.most_index))
        return false;

    uintptr_t start = space == IR_SPACE_GLOBAL ? lane_get(base, true, 0, 0)
                                               : (uintptr_t)cpu_region_of(slice, space, 0).start;
    const char *at = (char *)(start + i * instr->scale + (uint64_t)instr->offset);
    for (unsigned value = 0; value < instr->result_count; value++) {
        uint64_t bits = 0;
        memcpy(&bits, at + value * size_bytes, size_bytes);
        set_uniform(register_at(slice, instr->results[value]), size_bytes == 8, bits);
    }
    return true;
}

/* For addresses that the lanes hold whole. */
ALWAYS_INLINE void move_scattered(const cpu_instr *instr, chunk_access a, const lane_u64 *bases,
                                  size_t value, char *lanes, size_t size_bytes, bool is_store) {
    uint64_t offset = (uint64_t)instr->offset + value * size_bytes;
    each_bit (lane, a.lanes)
        move_value((char *)(uintptr_t)(bases[lane] + a.indices[lane] * a.scale + offset), lanes,
                   lane, size_bytes, is_store);
}

ALWAYS_INLINE void run_access(cpu_slice *slice, const cpu_instr *instr, size_t size_bytes,
                              bool is_store) {
    size_t count = is_store ? instr->source_count - CPU_DATA : instr->result_count;
    size_t lane_bytes = MAX(size_bytes, 4);
    plan p =
        is_store || instr->op == IR_LOAD ? make_plan(slice, instr, count * size_bytes) : (plan){0};
    if (!is_store && load_uniform(slice, instr, p, size_bytes))
        return;

    cpu_register *values[CPU_MAX_VALUES];
    for (size_t i = 0; i < count; i++) {
        values[i] = register_at(slice, is_store ? instr->sources[CPU_DATA + i] : instr->results[i]);
        if (!is_store)
            values[i]->varying = UINT32_MAX;
    }
    cpu_register *base = register_at(slice, instr->sources[CPU_BASE]);
    cpu_register *index = register_at(slice, instr->sources[CPU_INDEX]);
    cpu_register *guard = register_at(slice, instr->sources[CPU_GUARD]);
    ir_space space = instr->access.space;
    each_bit (chunk, slice->active_chunks) {
        chunk_access a = {.scale = instr->scale, .indices = chunk_of(index, chunk, 4)};
        a.lanes = slice->active.chunks[chunk] & true_lanes(guard, chunk);
        for (size_t i = 0; !is_store && a.lanes != slice->active.chunks[chunk] && i < count; i++)
            memset(chunk_of(values[i], chunk, lane_bytes), 0, CPU_CHUNK_LANES * lane_bytes);
        if (!p.is_quick ||
            (space != IR_SPACE_GLOBAL && !indices_within(&a, p.least_index, p.most_index))) {
            cpu_run_chunk_access(slice, instr, chunk, a.lanes);
            continue;
        }

        cpu_region region = {.start = (char *)(uintptr_t)lane_get(base, true, chunk, 0)};
        if (space != IR_SPACE_GLOBAL)
            region = cpu_region_of(slice, space, chunk);
        a.lane_stride_bytes = region.lane_stride_bytes;
        a.is_run = a.scale == size_bytes && is_run(a.indices);
        for (size_t i = 0; i < count; i++) {
            char *lanes = chunk_of(values[i], chunk, lane_bytes);
            a.start = (char *)((uintptr_t)region.start + (uint64_t)instr->offset + i * size_bytes);
            if (base->varying)
                move_scattered(instr, a, chunk_of(base, chunk, 8), i, lanes, size_bytes, is_store);
            else
                move_chunk(a, lanes, size_bytes, is_store);
        }
    }
}

ALWAYS_INLINE void run_sized(cpu_slice *slice, const cpu_instr *instr, bool is_store) {
    if (instr->type == IR_I32 || instr->type == IR_F32)
        run_access(slice, instr, 4, is_store);
    else if (cpu_is_wide(instr->type))
        run_access(slice, instr, 8, is_store);
    else if (instr->type == IR_I8)
        run_access(slice, instr, 1, is_store);
    else
        run_access(slice, instr, 2, is_store);
}

ALWAYS_INLINE const cpu_instr *run_any(cpu_slice *slice, const cpu_instr *instr) {
    if (instr->op == IR_STORE)
        run_sized(slice, instr, true);
    else
        run_sized(slice, instr, false);
    return instr + 1;
}

FOR_EACH_VECTOR_UNIT(CPU_RUN_ACCESS, run_any);
