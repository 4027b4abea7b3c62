/* Keeps a few workgroups resident and deals out turns to their warps. Turns come in a seeded order
 * and differ wildly in length, so that code which counts on warps keeping pace goes wrong. */
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "sim/sass/machine.h"

enum {
    MAX_GROUP_THREADS = 1024,
    MAX_GROUP_REGISTERS = 65536,
    REGISTER_GRANULE = 8,
    MAX_RESIDENT_STACK_BYTES = 64 << 20,
};

uint64_t sim_random(sim_grid *grid) {
    return random_next(&grid->random);
}

uint32_t sim_random_lane(sim_grid *grid, uint32_t lanes) {
    return sim_draw_lane(&grid->random, lanes, SASS_LANES);
}

void sim_thread_id(const sim_issue *issue, unsigned lane, uint32_t id[3]) {
    sim_split_index(issue->warp->first_thread + lane, issue->grid->launch.group_size, id);
}

void sim_fault(const sim_issue *issue, unsigned lane, const char *format, ...) {
    keel_error cause;
    va_list args;
    va_start(args, format);
    error_set_list(&cause, KEEL_DEVICE_LOST, format, args);
    va_end(args);

    uint32_t thread[3];
    sim_thread_id(issue, lane, thread);
    const uint32_t *group = issue->warp->group->id;
    arena_fail(&issue->grid->mem, KEEL_DEVICE_LOST,
               "%s, in thread %u,%u,%u of workgroup %u,%u,%u: %s",
               issue->code ? sim_describe(issue->grid, issue->code) : "fetching code", thread[0],
               thread[1], thread[2], group[0], group[1], group[2], cause.message);
}

static void start_warp(sim_grid *grid, sim_warp *warp) {
    uint32_t lanes = (uint32_t)low_mask(MIN(grid->group_threads - warp->first_thread, SASS_LANES));
    warp->alive = warp->active = lanes;
    warp->pc = grid->launch.program_va;
    warp->yielded = warp->scattered = warp->woken = 0;
    warp->recent.count = warp->queued.count = 0;
    memset(warp->convergence, 0, sizeof warp->convergence);
    memset(warp->left_behind, 0, sizeof warp->left_behind);

    sim_fill_with_garbage(&grid->random, warp->registers,
                          grid->launch.registers * sizeof *warp->registers);
    sim_fill_with_garbage(&grid->random, warp->uniforms, sizeof warp->uniforms);
    sim_fill_with_garbage(&grid->random, warp->stacks, (size_t)grid->stack_bytes * SASS_LANES);
    for (unsigned i = 0; i < SASS_PT; i++) {
        uint64_t garbage = sim_random(grid);
        warp->predicates[i] = (uint32_t)garbage;
        warp->uniform_predicates[i] = garbage >> 63 ? UINT32_MAX : 0;
    }
    warp->predicates[SASS_PT] = warp->uniform_predicates[SASS_PT] = UINT32_MAX;
}

static void start_next_group(sim_grid *grid, sim_group *group) {
    sim_split_index(grid->started_groups++, grid->launch.groups, group->id);
    group->live_warps = grid->group_warps;
    memset(group->barriers, 0, sizeof group->barriers);
    sim_fill_with_garbage(&grid->random, group->shared, grid->launch.shared_bytes);
    for (uint32_t i = 0; i < grid->group_warps; i++)
        start_warp(grid, &group->warps[i]);
}

static void execute(sim_issue *issue) {
    bool is_known = sim_execute_integer(issue) || sim_execute_float(issue) ||
                    sim_execute_memory(issue) || sim_execute_warp(issue) ||
                    sim_execute_control(issue);
    assert(is_known);
}

static void issue_one(sim_issue *issue) {
    sim_warp *warp = issue->warp;
    sim_fetch(issue);
    issue->lanes = warp->active & sim_predicate(warp, issue->instr.guard);
    sim_track_hazards(issue);
    issue->grid->clock += issue->instr.control.stall;
    issue->grid->executed += issue->instr.op != SASS_NOP;
    warp->pc += SASS_INSTR_BYTES;
    if (!issue->lanes)
        return;
    if (issue->instr.uniform)
        issue->lanes = 1U << first_lane(issue->lanes);
    sim_read_sources(issue);
    execute(issue);
    sim_write_results(issue);
}

static _Noreturn void report_deadlock(sim_issue *issue, sim_group *group) {
    /* Lanes at a BAR are waiting for the stuck ones, if there are any others. */
    sim_warp *warp = NULL;
    for (sim_warp *other = group->warps; other < group->warps + issue->grid->group_warps; other++)
        if (other->alive && (!warp || other->at_bsync || other->at_warpsync))
            warp = other;
    assert(warp);
    uint32_t stuck = warp->at_bsync | warp->at_warpsync;
    uint32_t lane = first_lane(stuck ? stuck : warp->alive);
    issue->warp = warp;
    warp->pc = warp->parked[lane].pc - SASS_INSTR_BYTES;
    warp->active = 1U << lane;
    sim_fetch(issue);
    sim_fault(issue, lane,
              "deadlock: every thread of the workgroup waits, and this one for threads that will "
              "never come");
}

static void take_turn(sim_issue *issue, sim_group *group) {
    sim_grid *grid = issue->grid;
    uint64_t start = sim_random(grid);
    for (uint32_t tried = 0;; tried++) {
        if (tried == grid->group_warps)
            report_deadlock(issue, group);
        issue->warp = &group->warps[((uint32_t)start + (uint64_t)tried) % grid->group_warps];
        if (sim_resume(grid, issue->warp))
            break;
    }
    uint64_t length = sim_draw_turn(&grid->random, start >> 32);
    do {
        issue_one(issue);
        grid->budget -= grid->budget > 0;
    } while (--length && issue->instr.op != SASS_YIELD &&
             (issue->warp->active || sim_resume(grid, issue->warp)));
}

static void run(__attribute__((unused)) arena *mem, void *context) {
    sim_grid *grid = context;
    sim_issue issue = {.grid = grid};
    while (grid->budget && grid->finished_groups < grid->group_count) {
        sim_group *group = &grid->resident[sim_random(grid) % grid->resident_count];
        if (!group->live_warps && grid->started_groups < grid->group_count)
            start_next_group(grid, group);
        if (!group->live_warps)
            continue;
        take_turn(&issue, group);
        grid->finished_groups += !group->live_warps;
    }
}

keel_status sim_grid_step(sim_grid *grid, uint64_t budget, bool *done, keel_error *err) {
    grid->budget = budget;
    keel_status status = arena_try(&grid->mem, run, grid, err);
    *done = grid->finished_groups == grid->group_count;
    return status;
}

static void check_launch(arena *mem, const sim_launch *launch) {
    uint64_t threads =
        (uint64_t)launch->group_size[0] * launch->group_size[1] * launch->group_size[2];
    if (!sass_supports(launch->sm))
        arena_fail(mem, KEEL_UNSUPPORTED, "the simulator does not know sm_%u", launch->sm);
    if (threads == 0 || threads > MAX_GROUP_THREADS)
        arena_fail(mem, KEEL_DEVICE_LOST, "a workgroup of %" PRIu64 " threads cannot be launched",
                   threads);
    if (launch->registers > SASS_ABI_MAX_REGISTERS ||
        align_up(threads, SASS_LANES) * align_up(launch->registers, REGISTER_GRANULE) >
            MAX_GROUP_REGISTERS)
        arena_fail(mem, KEEL_DEVICE_LOST,
                   "%" PRIu64 " threads of %u registers do not fit on a multiprocessor", threads,
                   launch->registers);
    if (launch->program_va % SASS_ABI_CODE_ALIGN)
        arena_fail(mem, KEEL_DEVICE_LOST, "the program at 0x%" PRIx64 " is not aligned to %d bytes",
                   launch->program_va, SASS_ABI_CODE_ALIGN);
}

static void set_up(arena *mem, void *context) {
    sim_grid *grid = context;
    const sim_launch *launch = &grid->launch;
    check_launch(mem, launch);
    grid->group_threads = launch->group_size[0] * launch->group_size[1] * launch->group_size[2];
    grid->group_warps = (uint32_t)div_up(grid->group_threads, SASS_LANES);
    grid->group_count = (uint64_t)launch->groups[0] * launch->groups[1] * launch->groups[2];
    grid->stack_bytes = MAX(launch->local_bytes, SASS_ABI_LOCAL_RESERVED) - SASS_ABI_LOCAL_RESERVED;

    uint64_t group_stack_bytes = (uint64_t)grid->stack_bytes * grid->group_warps * SASS_LANES;
    uint64_t room = div_up(MAX_RESIDENT_STACK_BYTES, group_stack_bytes + 1);
    grid->resident_count = (uint32_t)MIN(MIN(room, SIM_PROCESSORS), grid->group_count);
    grid->resident = NEW_ARRAY(mem, sim_group, grid->resident_count);
    for (sim_group *group = grid->resident; group < grid->resident + grid->resident_count;
         group++) {
        group->shared = NEW_ARRAY(mem, uint8_t, launch->shared_bytes);
        group->warps = NEW_ARRAY(mem, sim_warp, grid->group_warps);
        for (uint32_t i = 0; i < grid->group_warps; i++) {
            sim_warp *warp = &group->warps[i];
            warp->group = group;
            warp->first_thread = i * SASS_LANES;
            warp->registers = arena_alloc(mem, launch->registers, sizeof *warp->registers);
            warp->stacks = arena_alloc(mem, SASS_LANES, grid->stack_bytes);
        }
    }
}

keel_status sim_grid_create(const sim_launch *launch, sim_memory memory, sim_grid **out,
                            keel_error *err) {
    *out = malloc(sizeof **out);
    if (!*out)
        return error_set(err, KEEL_NO_MEMORY, "no memory to simulate a launch");
    **out = (sim_grid){.launch = *launch, .memory = memory, .random = launch->seed};
    keel_status status = arena_try(&(*out)->mem, set_up, *out, err);
    if (status != KEEL_OK) {
        sim_grid_destroy(*out);
        *out = NULL;
    }
    return status;
}

uint64_t sim_grid_executed(const sim_grid *grid) {
    return grid->executed;
}

void sim_grid_destroy(sim_grid *grid) {
    if (grid)
        arena_free(&grid->mem);
    free(grid);
}
