/* A growing string or byte string in an arena. A zero byte always follows it. */
#pragma once

#include "base/arena.h"

typedef struct text {
    arena *mem;
    char *data;
    size_t size, capacity;
} text;

text text_new(arena *mem);
void text_append(text *out, const void *data, size_t size_bytes);
PRINTF_LIKE(2) void text_printf(text *out, const char *format, ...);

/* Appends zeros up to a multiple of `alignment`. */
void text_align(text *out, size_t alignment);
