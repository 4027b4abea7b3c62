/* Segregated free lists, with neighbours joined at once. Each call takes constant time. */
#include "driver/heap.h"

#include <assert.h>
#include <stdlib.h>

/* How far to look in a request's own bin, where a span may be too small. */
enum { MAX_TRIES = 16 };

static void bin(heap *spans, heap_span *span) {
    span->free = true;
    span->linked = &spans->bins[log2_u64(span->size_bytes)];
    span->next_free = *span->linked;
    if (span->next_free)
        span->next_free->linked = &span->next_free;
    *span->linked = span;
}

static void unbin(heap_span *span) {
    span->free = false;
    *span->linked = span->next_free;
    if (span->next_free)
        span->next_free->linked = span->linked;
}

/* Frees all but the first `size_bytes`. With no host memory for that, the span stays whole. */
static heap_span *trim(heap *spans, heap_span *span, uint64_t size_bytes) {
    assert(size_bytes && size_bytes % HEAP_GRAIN_BYTES == 0 && size_bytes <= span->size_bytes);
    heap_span *rest = size_bytes < span->size_bytes ? malloc(sizeof *rest) : NULL;
    if (!rest)
        return span;

    *rest = (heap_span){.block = span->block,
                        .offset_bytes = span->offset_bytes + size_bytes,
                        .size_bytes = span->size_bytes - size_bytes,
                        .before = span,
                        .after = span->after};
    if (rest->after)
        rest->after->before = rest;
    span->after = rest;
    span->size_bytes = size_bytes;
    bin(spans, rest);
    return span;
}

heap_span *heap_grow(heap *spans, void *block, uint64_t block_bytes, uint64_t taken_bytes) {
    heap_span *span = malloc(sizeof *span);
    if (!span)
        return NULL;
    *span = (heap_span){.block = block, .size_bytes = block_bytes};
    return trim(spans, span, taken_bytes);
}

heap_span *heap_take(heap *spans, uint64_t size_bytes) {
    for (unsigned index = log2_u64(size_bytes); index < COUNT_OF(spans->bins); index++) {
        heap_span *span = spans->bins[index];
        for (unsigned tries = 0; span && tries < MAX_TRIES; tries++, span = span->next_free) {
            if (span->size_bytes >= size_bytes) {
                unbin(span);
                return trim(spans, span, size_bytes);
            }
        }
    }
    return NULL;
}

static void swallow_next(heap_span *span) {
    heap_span *next = span->after;
    span->size_bytes += next->size_bytes;
    span->after = next->after;
    if (span->after)
        span->after->before = span;
    free(next);
}

heap_span *heap_give(heap *spans, heap_span *span) {
    if (span->after && span->after->free) {
        unbin(span->after);
        swallow_next(span);
    }
    if (span->before && span->before->free) {
        span = span->before;
        unbin(span);
        swallow_next(span);
    }
    bin(spans, span);
    return span;
}

void heap_shrink(heap_span *span) {
    assert(heap_block_is_free(span));
    unbin(span);
    free(span);
}
