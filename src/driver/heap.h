/* Cuts blocks of device memory into spans, and joins them again. It only keeps the books: the
 * caller gets the blocks, gives them back, and locks. */
#pragma once

#include "base/util.h"

/* Every size, and so every offset, is a multiple of this. */
enum { HEAP_GRAIN_BYTES = 256 };

typedef struct heap_span {
    void *block;
    uint64_t offset_bytes, size_bytes;
    bool free;
    struct heap_span *before, *after;      /* Its neighbours in the block. */
    struct heap_span *next_free, **linked; /* Its place in a bin. */
} heap_span;

/* All zeros is an empty heap. Bin n has the free spans of 2^n up to 2^(n+1) bytes. */
typedef struct heap {
    heap_span *bins[64];
} heap;

/* Adds a block, and takes its first `taken_bytes`. NULL if the host has no memory left. */
heap_span *heap_grow(heap *spans, void *block, uint64_t block_bytes, uint64_t taken_bytes);

/* NULL if no free span fits. */
heap_span *heap_take(heap *spans, uint64_t size_bytes);

/* Returns the free span that it has become a part of. */
heap_span *heap_give(heap *spans, heap_span *span);

static inline bool heap_block_is_free(const heap_span *span) {
    return span->free && !span->before && !span->after;
}

/* Forgets a block that is all free. */
void heap_shrink(heap_span *span);
