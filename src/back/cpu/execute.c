/* Runs a launch's workgroups in batches: several small ones packed into a slice, or a large one cut
 * into slices that take turns. */
#include <fenv.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include "back/cpu/slice.h"
#include "base/error.h"

enum {
    MAX_SLICES = CPU_MAX_GROUP_THREADS / CPU_SLICE_LANES,
    CACHE_LINE_BYTES = 64,
    /* Threads take batches several at a time while that leaves this many takings to share out. */
    MIN_TAKINGS = 512,
    MAX_BATCHES_TAKEN = 32,
    ROUNDS_PER_HOST_YIELD = 64,
};

typedef struct block {
    char *memory;
    size_t capacity_bytes;
} block;

struct cpu_worker {
    cpu_batch batch;
    uint32_t group_threads;
    uint32_t group_lanes; /* From one packed workgroup to the next. */
    uint32_t batch_groups;
    cpu_mask whole_batch[MAX_SLICES];
    cpu_slice slices[MAX_SLICES];
    block slice_banks, shared, local;
};

/* ---- Programs and workers ---- */

static cpu_vectors best_vectors(void) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi"))
        return CPU_VECTORS_AVX2;
#endif
    return CPU_VECTORS_BASE;
}

keel_status cpu_program_create(const kernel_code *kernel, cpu_program **out, keel_error *err) {
    /* One allocation: the program, its constants' registers, its code and its name. */
    uint32_t constant_count = cpu_code_at(kernel->code).header->constant_count;
    size_t constants_at = align_up(sizeof **out, CPU_HEADER_BYTES);
    size_t code_at = constants_at + (size_t)constant_count * CPU_CONSTANT_BYTES;
    size_t name_at = code_at + kernel->code_bytes, end = name_at + strlen(kernel->name) + 1;
    char *memory = aligned_alloc(CPU_HEADER_BYTES, align_up(end, CPU_HEADER_BYTES));
    *out = (cpu_program *)memory;
    if (!memory)
        return error_set(err, KEEL_NO_MEMORY, "the host has no memory for the kernel's code");

    **out = (cpu_program){
        .code = cpu_code_at(memcpy(memory + code_at, kernel->code, kernel->code_bytes)),
        .constants = memory + constants_at,
        .vectors = best_vectors(),
        .parameter_bytes = kernel->parameter_bytes,
        .shared_bytes = kernel->shared_bytes,
        .local_bytes = kernel->local_bytes,
        .name = memcpy(memory + name_at, kernel->name, end - name_at),
    };
    for (size_t i = 0; i < constant_count; i++)
        set_uniform((cpu_register *)((*out)->constants + i * CPU_CONSTANT_BYTES), true,
                    (*out)->code.constants[i].pattern);
    return KEEL_OK;
}

void cpu_program_destroy(cpu_program *program) {
    free(program);
}

keel_status cpu_worker_create(cpu_worker **out, keel_error *err) {
    *out = calloc(1, sizeof **out);
    return *out ? KEEL_OK : error_set(err, KEEL_NO_MEMORY, "the host has no memory for a worker");
}

void cpu_worker_destroy(cpu_worker *worker) {
    if (!worker)
        return;
    for (unsigned i = 0; i < MAX_SLICES; i++)
        for (cpu_frame *frame = worker->slices[i].made_frames, *next; frame; frame = next) {
            next = frame->next_made;
            free(frame->registers);
            free(frame);
        }
    free(worker->slice_banks.memory);
    free(worker->shared.memory);
    free(worker->local.memory);
    free(worker);
}

/* ---- Failures ---- */

void *cpu_reserve(cpu_batch *batch, char **memory, size_t *capacity_bytes, size_t size_bytes) {
    if (*memory && size_bytes <= *capacity_bytes)
        return *memory;
    free(*memory);
    *capacity_bytes = align_up(MAX(size_bytes, 1), CPU_HEADER_BYTES);
    *memory = aligned_alloc(CPU_HEADER_BYTES, *capacity_bytes);
    if (*memory)
        return *memory;
    batch->status = error_set(batch->err, KEEL_NO_MEMORY,
                              "kernel '%s': the host has no memory for %zu more bytes",
                              batch->program->name, size_bytes);
    longjmp(batch->escape, 1);
}

void cpu_fault(const cpu_slice *slice, const cpu_instr *instr, uint32_t chunk, uint32_t lane,
               const char *format, ...) {
    cpu_batch *batch = slice->batch;
    va_list args;
    va_start(args, format);
    error_set_list(batch->err, KEEL_DEVICE_LOST, format, args);
    va_end(args);

    uint32_t ids[IR_GROUP_ID_Z + 1];
    for (unsigned i = 0; i < COUNT_OF(ids); i++)
        ids[i] = (uint32_t)lane_get(system_register(slice, i), false, chunk, lane);
    batch->status = error_wrap(
        batch->err, KEEL_DEVICE_LOST,
        "kernel '%s', line %u, thread (%u, %u, %u) of workgroup (%u, %u, %u)", batch->program->name,
        instr->line, ids[0], ids[1], ids[2], ids[3], ids[4], ids[5]);
    longjmp(batch->escape, 1);
}

/* ---- Setting a launch up ---- */

static lane_u32 *varying_lanes(cpu_slice *slice, ir_system_value which) {
    cpu_register *reg = system_register(slice, which);
    reg->varying = UINT32_MAX;
    return chunk_of(reg, 0, 4);
}

/* Steps a position in a grid on to the next. */
static void advance(uint32_t position[3], const uint32_t size[3]) {
    for (unsigned axis = 0; axis < 3 && ++position[axis] == size[axis]; axis++)
        position[axis] = 0;
}

static void locate(uint32_t position[3], const uint32_t size[3], uint64_t index) {
    for (unsigned axis = 0; axis < 3; index /= size[axis++])
        position[axis] = (uint32_t)(index % size[axis]);
}

static void set_launch_values(const cpu_worker *worker, cpu_slice *slice, uint32_t first_thread) {
    const cpu_dispatch *dispatch = worker->batch.dispatch;
    lane_u32 *ids[3], *lanes = varying_lanes(slice, IR_LANE);
    for (unsigned axis = 0; axis < 3; axis++)
        ids[axis] = varying_lanes(slice, IR_LOCAL_ID_X + axis);
    uint32_t id[3];
    locate(id, dispatch->group_size, first_thread);
    for (uint32_t lane = 0, thread = first_thread; lane < CPU_SLICE_LANES; lane++, thread++) {
        if (thread == worker->group_lanes)
            thread = id[0] = id[1] = id[2] = 0;
        for (unsigned axis = 0; axis < 3; axis++)
            ids[axis][lane] = id[axis];
        lanes[lane] = thread % CPU_SUBGROUP_SIZE;
        advance(id, dispatch->group_size);
    }
    for (unsigned axis = 0; axis < 3; axis++) {
        if (dispatch->group_size[axis] == 1)
            set_uniform(system_register(slice, IR_LOCAL_ID_X + axis), false, 0);
        set_uniform(system_register(slice, IR_GROUP_SIZE_X + axis), false,
                    dispatch->group_size[axis]);
        set_uniform(system_register(slice, IR_GROUP_COUNT_X + axis), false, dispatch->groups[axis]);
    }
}

/* The lanes of one of the batch's workgroups in one of its slices. */
static cpu_mask group_mask(const cpu_worker *worker, uint32_t group, uint32_t slice) {
    uint32_t first = group * worker->group_lanes;
    uint32_t end = MIN(first + worker->group_threads - slice * CPU_SLICE_LANES, CPU_SLICE_LANES);
    cpu_mask mask = {0};
    for (uint32_t chunk = first / CPU_CHUNK_LANES; chunk * CPU_CHUNK_LANES < end; chunk++) {
        uint32_t start = chunk * CPU_CHUNK_LANES;
        mask.chunks[chunk] =
            (uint32_t)(low_mask(end - start) & ~low_mask(MAX(first, start) - start));
    }
    return mask;
}

static cpu_mask batch_mask(const cpu_worker *worker, uint32_t group_count, uint32_t slice) {
    cpu_mask lanes = {0};
    for (uint32_t group = 0; group < group_count; group++)
        lanes = mask_or(lanes, group_mask(worker, group, slice));
    return lanes;
}

/* A launch that failed may have left anything in it. */
static void reset(cpu_slice *slice) {
    slice->at_barrier = slice->gathering = slice->yielded = (cpu_mask){0};
    slice->waiter_count = 0;
    slice->free_frames = slice->made_frames;
    for (cpu_frame *frame = slice->made_frames; frame; frame = frame->next_made)
        frame->next_free = frame->next_made;
}

static char *reserve(cpu_worker *worker, block *b, size_t size_bytes) {
    return cpu_reserve(&worker->batch, &b->memory, &b->capacity_bytes, size_bytes);
}

static void prepare(cpu_worker *worker) {
    cpu_batch *batch = &worker->batch;
    const cpu_program *program = batch->program;
    const uint32_t *size = batch->dispatch->group_size;
    batch->shared_bytes = batch->dispatch->shared_bytes
                              ? align_up(program->shared_bytes, 16) + batch->dispatch->shared_bytes
                              : program->shared_bytes;
    bool whole_chunks = program->code.header->whole_subgroups || batch->shared_bytes;
    worker->group_threads = size[0] * size[1] * size[2];
    worker->group_lanes = align_up(worker->group_threads, whole_chunks ? CPU_CHUNK_LANES : 1);
    worker->batch_groups = MAX(CPU_SLICE_LANES / worker->group_lanes, 1);
    batch->slice_count = div_up(worker->group_lanes, CPU_SLICE_LANES);
    /* An odd number of lines, so that the lanes' variables do not all fall in one cache set. */
    batch->local_stride_bytes =
        program->local_bytes <= CACHE_LINE_BYTES
            ? program->local_bytes
            : align_up(program->local_bytes, CACHE_LINE_BYTES) | CACHE_LINE_BYTES;

    size_t bank_bytes =
        (size_t)(CPU_SYSTEM_REGISTERS + program->code.header->transfer_count) * CPU_WIDE_BYTES;
    size_t shared_bytes = align_up(batch->shared_bytes, CACHE_LINE_BYTES);
    size_t local_bytes = batch->local_stride_bytes * CPU_SLICE_LANES;
    char *banks = reserve(worker, &worker->slice_banks, bank_bytes * batch->slice_count);
    char *shared = reserve(worker, &worker->shared, shared_bytes * worker->batch_groups);
    char *local = reserve(worker, &worker->local, local_bytes * batch->slice_count);
    for (uint32_t i = 0; i < batch->slice_count; i++) {
        cpu_slice *slice = &worker->slices[i];
        reset(slice);
        slice->batch = batch;
        slice->banks[CPU_BANK_CONSTANT] = program->constants;
        slice->banks[CPU_BANK_SLICE] = banks + i * bank_bytes;
        slice->local = local + i * local_bytes;
        each_chunk (chunk) {
            uint32_t group = chunk * CPU_CHUNK_LANES / worker->group_lanes;
            slice->shared[chunk] = shared + MIN(group, worker->batch_groups - 1) * shared_bytes;
        }
        worker->whole_batch[i] = batch_mask(worker, worker->batch_groups, i);
        set_launch_values(worker, slice, i * CPU_SLICE_LANES);
    }
}

/* ---- Running a batch ---- */

static void set_group_ids(const cpu_worker *worker, cpu_slice *slice, const uint32_t first[3],
                          uint32_t count) {
    const uint32_t *grid = worker->batch.dispatch->groups;
    unsigned varying_axes = count == 1 ? 0 : count <= grid[0] - first[0] ? 1 : 3;
    for (unsigned axis = varying_axes; axis < 3; axis++)
        set_uniform(system_register(slice, IR_GROUP_ID_X + axis), false, first[axis]);
    for (unsigned axis = 0; axis < varying_axes; axis++) {
        lane_u32 *lanes = varying_lanes(slice, IR_GROUP_ID_X + axis);
        uint32_t id[3] = {first[0], first[1], first[2]}, group_lanes = worker->group_lanes;
        for (uint32_t group = 0; group < count; group++, lanes += group_lanes, advance(id, grid))
#pragma omp simd
            for (uint32_t lane = 0; lane < group_lanes; lane++)
                lanes[lane] = id[axis];
    }
}

static bool release_barrier(cpu_worker *worker, uint32_t group) {
    bool any_waits = false;
    for (uint32_t i = 0; i < worker->batch.slice_count; i++) {
        const cpu_slice *slice = &worker->slices[i];
        cpu_mask members = group_mask(worker, group, i);
        cpu_mask alive = mask_without(members, mask_without(members, slice->alive));
        if (mask_any(mask_without(alive, slice->at_barrier)))
            return false;
        any_waits |= mask_any(alive);
    }
    for (uint32_t i = 0; i < worker->batch.slice_count; i++)
        worker->slices[i].at_barrier =
            mask_without(worker->slices[i].at_barrier, group_mask(worker, group, i));
    return any_waits;
}

static bool release_gathered(cpu_slice *slice) {
    cpu_mask released = {0};
    each_chunk (chunk) {
        uint32_t elsewhere = slice->alive.chunks[chunk] & ~slice->gathering.chunks[chunk];
        each_bit (lane, slice->gathering.chunks[chunk])
            if (!(slice->gathered[chunk * CPU_CHUNK_LANES + lane] & elsewhere))
                released.chunks[chunk] |= 1U << lane;
    }
    slice->gathering = mask_without(slice->gathering, released);
    return mask_any(released);
}

_Noreturn static void report_deadlock(const cpu_slice *slice) {
    while (!mask_any(slice->gathering))
        slice++;
    const cpu_waiter *waiter = slice->waiters;
    uint32_t chunk = 0;
    while (!(waiter->lanes.chunks[chunk] & slice->gathering.chunks[chunk]))
        waiter += (chunk = (chunk + 1) % CPU_SLICE_CHUNKS) == 0;
    cpu_fault(slice, waiter->at - 1, chunk,
              (uint32_t)__builtin_ctz(waiter->lanes.chunks[chunk] & slice->gathering.chunks[chunk]),
              "it waits for lanes of its subgroup that wait for it elsewhere");
}

/* Each round runs every slice as far as it goes, and then frees the lanes that may go on. */
static void run_rounds(cpu_worker *worker, uint32_t group_count) {
    cpu_slice *end = worker->slices + worker->batch.slice_count;
    for (uint32_t polling_rounds = 0;;) {
        bool any_alive = false, any_yielded = false, any_released = false;
        for (cpu_slice *slice = worker->slices; slice < end; slice++) {
            cpu_slice_run(slice);
            any_alive |= mask_any(slice->alive);
        }
        if (!any_alive)
            return;
        for (cpu_slice *slice = worker->slices; slice < end; slice++) {
            any_yielded |= mask_any(slice->yielded);
            slice->yielded = (cpu_mask){0};
            any_released |= release_gathered(slice);
        }
        for (uint32_t group = 0; group < group_count; group++)
            any_released |= release_barrier(worker, group);
        if (!any_released && !any_yielded)
            report_deadlock(worker->slices);
        /* What the lanes poll for may be the work of a host thread that needs this core. */
        if (!any_released && ++polling_rounds % ROUNDS_PER_HOST_YIELD == 0)
            sched_yield();
    }
}

static void run_batch(cpu_worker *worker, uint64_t first_group, uint32_t group_count) {
    uint32_t first[3];
    locate(first, worker->batch.dispatch->groups, first_group);
    for (uint32_t i = 0; i < worker->batch.slice_count; i++) {
        cpu_slice *slice = &worker->slices[i];
        cpu_mask lanes = group_count == worker->batch_groups ? worker->whole_batch[i]
                                                             : batch_mask(worker, group_count, i);
        slice->has_one_group = group_count == 1;
        set_group_ids(worker, slice, first, group_count);
        cpu_slice_start(slice, lanes);
    }
    run_rounds(worker, group_count);
}

static void run_batches(cpu_worker *worker) {
    const cpu_dispatch *dispatch = worker->batch.dispatch;
    uint64_t total = (uint64_t)dispatch->groups[0] * dispatch->groups[1] * dispatch->groups[2];
    if (atomic_load_explicit(dispatch->next_group, memory_order_relaxed) >= total)
        return;
    prepare(worker);

    /* A workgroup that another waits for must not lie in a thread's backlog. */
    uint64_t batches = worker->batch.program->code.header->ordered
                           ? total / worker->batch_groups / MIN_TAKINGS
                           : 1;
    uint64_t taken = MAX(MIN(batches, MAX_BATCHES_TAKEN), 1) * worker->batch_groups;
    for (uint64_t next; (next = atomic_fetch_add(dispatch->next_group, taken)) < total;)
        for (uint64_t end = MIN(next + taken, total); next < end; next += worker->batch_groups) {
            if (atomic_load_explicit(dispatch->cancel, memory_order_relaxed))
                return;
            run_batch(worker, next, (uint32_t)MIN(end - next, worker->batch_groups));
        }
}

static void run_until_escape(cpu_worker *worker) {
    if (!setjmp(worker->batch.escape))
        run_batches(worker);
}

keel_status cpu_run_groups(cpu_worker *worker, const cpu_program *program,
                           const cpu_dispatch *dispatch, keel_error *err) {
    worker->batch.program = program;
    worker->batch.dispatch = dispatch;
    worker->batch.status = KEEL_OK;
    worker->batch.err = err;

    /* The host program may flush subnormals, round otherwise, or trap. */
    fenv_t host_environment;
    fegetenv(&host_environment);
    fesetenv(FE_DFL_ENV);
    run_until_escape(worker);
    fesetenv(&host_environment);
    return worker->batch.status;
}
