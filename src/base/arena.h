/* The memory of one compile. Nothing in it is freed alone, so a failure anywhere, lack of memory
 * included, can unwind straight to arena_try without a leak. */
#pragma once

#include <setjmp.h>

#include "base/error.h"

/* All zeros is an empty arena. */
typedef struct arena {
    struct arena_chunk *chunks;
    char *next, *end;
    struct arena *parent, *scratch;
    jmp_buf *escape;
    keel_error *err;
} arena;

/* Runs `work`, which may allocate and may call arena_fail. */
keel_status arena_try(arena *mem, void (*work)(arena *mem, void *context), void *context,
                      keel_error *err);
PRINTF_LIKE(3) _Noreturn void arena_fail(arena *mem, keel_status status, const char *format, ...);

/* Zeroed, aligned for any type, and never NULL. */
void *arena_alloc(arena *mem, size_t count, size_t size_bytes) __attribute__((returns_nonnull));
#define NEW(mem, type) ((type *)arena_alloc(mem, 1, sizeof(type)))
#define NEW_ARRAY(mem, type, count) ((type *)arena_alloc(mem, count, sizeof(type)))

/* A zero byte follows the copy, so this copies strings too. */
void *arena_copy(arena *mem, const void *data, size_t size_bytes);
PRINTF_LIKE(2) char *arena_printf(arena *mem, const char *format, ...);

/* A second arena for a pass's own tables. Whoever runs the passes resets it between them. */
arena *arena_scratch(arena *mem);
void arena_reset(arena *mem);
void arena_free(arena *mem);
