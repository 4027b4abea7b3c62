#include "base/text.h"

#include <stdio.h>

text text_new(arena *mem) {
    return (text){.mem = mem, .data = arena_alloc(mem, 1, 1), .capacity = 1};
}

/* Returns the new bytes, which are zeros. */
static char *extend(text *out, size_t size_bytes) {
    if (size_bytes >= out->capacity - out->size) {
        out->capacity = (out->size + size_bytes + 32) * 2;
        out->data = memcpy(arena_alloc(out->mem, out->capacity, 1), out->data, out->size);
    }
    out->size += size_bytes;
    return out->data + out->size - size_bytes;
}

void text_append(text *out, const void *data, size_t size_bytes) {
    if (size_bytes)
        memcpy(extend(out, size_bytes), data, size_bytes);
}

void text_printf(text *out, const char *format, ...) {
    va_list args;
    va_start(args, format);
    size_t length = (size_t)vsnprintf(NULL, 0, format, args);
    va_end(args);

    char *end = extend(out, length);
    va_start(args, format);
    vsnprintf(end, length + 1, format, args);
    va_end(args);
}

void text_align(text *out, size_t alignment) {
    extend(out, align_up(out->size, alignment) - out->size);
}
