#include "support/bare_grid.h"

#include <assert.h>
#include <stdlib.h>

#include "isa/sass_abi.h"

void *bare_alloc(bare_grid *bare, const void *initial, size_t size_bytes) {
    enum { ALIGNMENT = 256 };
    assert(bare->block_count < COUNT_OF(bare->blocks));
    char *data = aligned_alloc(ALIGNMENT, align_up(size_bytes + 1, ALIGNMENT));
    assert(data);
    memset(data, 0, size_bytes);
    if (initial)
        memcpy(data, initial, size_bytes);
    bare->blocks[bare->block_count].data = data;
    bare->blocks[bare->block_count++].size_bytes = size_bytes;
    return data;
}

static void *translate(void *context, uint64_t gpu_va, uint64_t size_bytes,
                       __attribute__((unused)) sim_access access) {
    const bare_grid *bare = context;
    for (unsigned i = 0; i < bare->block_count; i++) {
        uint64_t offset = gpu_va - (uintptr_t)bare->blocks[i].data;
        if (offset < bare->blocks[i].size_bytes &&
            size_bytes <= bare->blocks[i].size_bytes - offset)
            return bare->blocks[i].data + offset;
    }
    return NULL;
}

sim_memory bare_memory(bare_grid *bare) {
    return (sim_memory){translate, bare};
}

void bare_bind_bank(bare_grid *bare, unsigned bank, const void *data, size_t size_bytes) {
    bare->launch.banks[bank].gpu_va = (uintptr_t)bare_alloc(bare, data, size_bytes);
    bare->launch.banks[bank].size_bytes = (uint32_t)size_bytes;
}

void bare_prepare(bare_grid *bare, unsigned sm, const cubin_kernel *kernel,
                  const uint32_t groups[3], const uint32_t group_size[3], const uint64_t *params,
                  size_t param_count) {
    const sass_abi *abi = sass_abi_of(sm);
    char *code = bare_alloc(bare, NULL, kernel->code_bytes + SASS_ABI_PREFETCH_BYTES);
    memcpy(code, kernel->code, kernel->code_bytes);
    sim_launch *launch = &bare->launch;
    *launch = (sim_launch){
        .sm = sm,
        .program_va = (uintptr_t)code,
        .registers = kernel->registers,
        .barriers = kernel->barriers,
        .shared_bytes = abi->shared_base + kernel->shared_bytes,
        .local_bytes = SASS_ABI_LOCAL_RESERVED + kernel->stack_bytes,
        .shared_window = (uint64_t)0xf001 << 48, /* Beyond any host's addresses. */
        .local_window = (uint64_t)0xf002 << 48,
    };
    memcpy(launch->groups, groups, sizeof launch->groups);
    memcpy(launch->group_size, group_size, sizeof launch->group_size);

    char bank[SASS_ABI_MAX_HEAD_BYTES + SASS_ABI_MAX_PARAM_BYTES];
    sass_abi_write_head(abi,
                        &(sass_abi_launch){group_size, groups, launch->shared_window,
                                           launch->local_window, 0, SIM_PROCESSORS},
                        bank);
    memcpy(bank + abi->params, params, param_count * sizeof *params);
    bare_bind_bank(bare, 0, bank, abi->params + param_count * sizeof *params);
}

keel_status bare_run(bare_grid *bare, uint64_t budget, keel_error *err) {
    sim_grid *grid;
    bool done = false;
    keel_status status = sim_grid_create(&bare->launch, bare_memory(bare), &grid, err);
    if (status == KEEL_OK)
        status = sim_grid_step(grid, budget, &done, err);
    bare->executed = grid ? sim_grid_executed(grid) : 0;
    sim_grid_destroy(grid);
    return status == KEEL_OK && !done ? error_set(err, KEEL_TIMEOUT, "it still runs") : status;
}

void bare_free_latest(bare_grid *bare, unsigned count) {
    while (count--)
        free(bare->blocks[--bare->block_count].data);
}

void bare_free(bare_grid *bare) {
    bare_free_latest(bare, bare->block_count);
    *bare = (bare_grid){0};
}
