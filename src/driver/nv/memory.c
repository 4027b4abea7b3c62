/* Memory for the card. A memory object costs several system calls, and pinning costs by the page,
 * so each pool cuts up blocks that start small and grow with what it holds. */
#include <assert.h>
#include <stdlib.h>
#include <unistd.h>

#include "driver/nv/device.h"

enum { MIB = 1 << 20, MAX_SPARE_BYTES = 64 * MIB };

/* Handles that keel picks, clear of those that the module does. */
enum { FIRST_IMPORT_HANDLE = 0x10000000, IMPORT_HANDLE_BITS = 28 };

/* No card has this much, and sums of sizes under it cannot overflow. */
static const uint64_t MAX_BYTES = 1ULL << 48;

typedef struct pool_rules {
    const char *what;
    uint32_t class_id, flags, attr, attr2;
    uint32_t page_bytes, min_block_bytes, max_block_bytes;
} pool_rules;

static const pool_rules RULES[NV_POOL_COUNT] = {
    [NV_POOL_VIDEO] = {"allocating video memory", NV_CLASS_VIDEO_MEMORY, NV_MEMORY_PERSISTENT,
                       NV_ATTR_PAGES_HUGE | NV_ATTR_ALLOW_NONCONTIGUOUS,
                       NV_ATTR2_GPU_CACHED | NV_ATTR2_HUGE_2M, NV_HUGE_PAGE_BYTES, 16 * MIB,
                       256 * MIB},
    [NV_POOL_VISIBLE] = {"allocating video memory", NV_CLASS_VIDEO_MEMORY, NV_MEMORY_PERSISTENT,
                         NV_ATTR_PAGES_HUGE | NV_ATTR_CONTIGUOUS,
                         NV_ATTR2_GPU_CACHED | NV_ATTR2_HUGE_2M, NV_HUGE_PAGE_BYTES, 2 * MIB,
                         16 * MIB},
    [NV_POOL_HOST] = {"allocating pinned host memory", NV_CLASS_SYSTEM_MEMORY, 0,
                      NV_ATTR_PAGES_4K | NV_ATTR_LOCATION_PCI | NV_ATTR_NONCONTIGUOUS |
                          NV_ATTR_CPU_CACHED,
                      NV_ATTR2_GPU_UNCACHED, NV_PAGE_BYTES, 5 * MIB / 8, 16 * MIB},
};

/* ---- Blocks ---- */

static keel_status block_alloc(nv_device *device, nv_block *block, keel_error *err) {
    const pool_rules *rules = &RULES[block->kind];
    nv_memory_params params = {
        .owner = device->client.handle,
        .flags = rules->flags | NV_MEMORY_IGNORE_BANK_PLACEMENT | NV_MEMORY_FORCE_ALIGNMENT |
                 NV_MEMORY_MAP_NOT_REQUIRED,
        .attr = rules->attr,
        .attr2 = rules->attr2 | NV_ATTR2_NO_ZBC,
        .kind = NV_KIND_GENERIC,
        .size_bytes = block->size_bytes,
        .alignment = rules->page_bytes,
    };
    return rm_alloc(&device->client, rules->what, device->card.device, rules->class_id, &params,
                    &block->handle, err);
}

static keel_status block_map_gpu(nv_device *device, nv_block *block, keel_error *err) {
    keel_status status = rm_map_gpu(&device->card, device->range, block->handle, block->size_bytes,
                                    block->kind == NV_POOL_HOST, &block->gpu_va, err);
    if (status == KEEL_OK && block->kind == NV_POOL_VISIBLE &&
        (block->gpu_va + block->size_bytes) >> NV_LOW_ADDRESS_BITS)
        return error_set(err, KEEL_NO_MEMORY, "no addresses are left where commands must lie");
    return status;
}

static keel_status block_map_cpu(nv_device *device, nv_block *block, keel_error *err) {
    return rm_map_cpu(&device->card, block->handle, block->size_bytes, block->kind == NV_POOL_HOST,
                      &block->mapping, err);
}

void nv_block_finish(nv_device *device, nv_block *block) {
    nv_system *system = device->client.system;
    if (block->mapping)
        system->munmap(system, block->mapping, block->size_bytes);
    rm_free(&device->client, device->card.device, block->handle);
}

static void block_destroy(nv_device *device, nv_block *block) {
    nv_block_finish(device, block);
    free(block);
}

static keel_status block_create(nv_device *device, nv_pool_kind kind, uint64_t size_bytes,
                                nv_block **out, keel_error *err) {
    nv_block *block = malloc(sizeof *block);
    if (!block)
        return driver_no_host_memory(err);
    *block = (nv_block){.kind = kind, .size_bytes = align_up(size_bytes, RULES[kind].page_bytes)};

    keel_status status = block_alloc(device, block, err);
    if (status == KEEL_OK)
        status = block_map_gpu(device, block, err);
    if (status == KEEL_OK && kind != NV_POOL_VIDEO)
        status = block_map_cpu(device, block, err);
    if (status == KEEL_OK)
        *out = block;
    else
        block_destroy(device, block);
    return status;
}

keel_status nv_page_create(nv_device *device, nv_block *out, keel_error *err) {
    *out = (nv_block){.kind = NV_POOL_HOST, .size_bytes = NV_PAGE_BYTES};
    keel_status status = block_alloc(device, out, err);
    return status == KEEL_OK ? block_map_cpu(device, out, err) : status;
}

/* ---- Pools ---- */

static void pool_shrink(nv_device *device, nv_pool *pool, heap_span *whole_block) {
    nv_block *block = whole_block->block;
    pool->held_bytes -= block->size_bytes;
    heap_shrink(whole_block);
    block_destroy(device, block);
}

static void drop_spare(nv_device *device, nv_pool *pool) {
    if (pool->spare)
        pool_shrink(device, pool, pool->spare);
    pool->spare = NULL;
}

void nv_pools_finish(nv_device *device) {
    for (nv_pool *pool = device->pools; pool < device->pools + NV_POOL_COUNT; pool++) {
        drop_spare(device, pool);
        assert(pool->held_bytes == 0);
    }
}

static keel_status pool_grow(nv_device *device, nv_pool_kind kind, uint64_t size_bytes,
                             heap_span **out, keel_error *err) {
    const pool_rules *rules = &RULES[kind];
    nv_pool *pool = &device->pools[kind];
    drop_spare(device, pool);

    uint64_t usual = MIN(MAX(pool->held_bytes, rules->min_block_bytes), rules->max_block_bytes);
    nv_block *block = NULL;
    keel_status status = block_create(device, kind, MAX(size_bytes, usual), &block, err);
    if (status == KEEL_NO_MEMORY) {
        for (nv_pool_kind other = 0; other < NV_POOL_COUNT; other++)
            drop_spare(device, &device->pools[other]);
        status = block_create(device, kind, size_bytes, &block, err);
    }
    if (!block)
        return status;

    /* A large request has its block to itself, so that nothing small keeps the block alive. */
    uint64_t taken = size_bytes > usual ? block->size_bytes : size_bytes;
    *out = heap_grow(&pool->spans, block, block->size_bytes, taken);
    if (!*out) {
        block_destroy(device, block);
        return driver_no_host_memory(err);
    }
    pool->held_bytes += block->size_bytes;
    return KEEL_OK;
}

keel_status nv_memory_alloc(nv_device *device, nv_pool_kind kind, uint64_t size_bytes,
                            uint64_t alignment, nv_memory *out, keel_error *err) {
    if (size_bytes > MAX_BYTES)
        return error_set(err, KEEL_NO_MEMORY, "%s: no card has that much", RULES[kind].what);
    alignment = MAX(alignment, HEAP_GRAIN_BYTES);
    uint64_t padded = align_up(size_bytes, HEAP_GRAIN_BYTES) + alignment - HEAP_GRAIN_BYTES;

    nv_pool *pool = &device->pools[kind];
    pthread_mutex_lock(&device->memory_lock);
    heap_span *span = heap_take(&pool->spans, padded);
    if (span == pool->spare)
        pool->spare = NULL;
    keel_status status = span ? KEEL_OK : pool_grow(device, kind, padded, &span, err);
    pthread_mutex_unlock(&device->memory_lock);
    if (status != KEEL_OK)
        return status;

    nv_block *block = span->block;
    uint64_t gpu_va = align_up(block->gpu_va + span->offset_bytes, alignment);
    char *mapping = block->mapping ? (char *)block->mapping + (gpu_va - block->gpu_va) : NULL;
    *out = (nv_memory){.base = {gpu_va, mapping}, .block = block, .span = span};
    return KEEL_OK;
}

static void pool_give(nv_device *device, nv_pool *pool, heap_span *span) {
    pthread_mutex_lock(&device->memory_lock);
    span = heap_give(&pool->spans, span);
    if (heap_block_is_free(span)) {
        if (pool->spare || span->size_bytes > MAX_SPARE_BYTES)
            pool_shrink(device, pool, span);
        else
            pool->spare = span;
    }
    pthread_mutex_unlock(&device->memory_lock);
}

void nv_memory_free(nv_device *device, nv_memory *memory) {
    if (memory->span)
        pool_give(device, &device->pools[memory->block->kind], memory->span);
    else if (memory->block)
        block_destroy(device, memory->block);
    *memory = (nv_memory){0};
}

keel_status nv_memory_import(nv_device *device, void *data, uint64_t size_bytes, nv_memory *out,
                             keel_error *err) {
    if (size_bytes > MAX_BYTES)
        return error_set(err, KEEL_NO_MEMORY, "no card can map that much");
    nv_block *block = malloc(sizeof *block);
    if (!block)
        return driver_no_host_memory(err);

    uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE), lead = (uintptr_t)data % page_bytes;
    *block =
        (nv_block){.kind = NV_POOL_HOST, .size_bytes = align_up(lead + size_bytes, page_bytes)};
    nv_handle handle = FIRST_IMPORT_HANDLE + (device->imports++ & low_mask(IMPORT_HANDLE_BITS));
    keel_status status =
        rm_import(&device->card, handle, (void *)((uintptr_t)data - lead), block->size_bytes, err);
    if (status == KEEL_OK) {
        block->handle = handle;
        status = block_map_gpu(device, block, err);
    }
    if (status == KEEL_OK)
        *out = (nv_memory){.base = {block->gpu_va + lead, data}, .block = block};
    else
        block_destroy(device, block);
    return status;
}
