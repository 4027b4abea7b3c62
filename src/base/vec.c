#include "base/vec.h"

void *vec_grow(arena *mem, const void *items, uint32_t *capacity, size_t item_bytes) {
    uint32_t count = *capacity;
    if (count > UINT32_MAX / 2)
        arena_fail(mem, KEEL_NO_MEMORY, "a table has grown past 2^31 items");
    *capacity = MAX(count * 2, 4);
    void *larger = arena_alloc(mem, *capacity, item_bytes);
    return count ? memcpy(larger, items, count * item_bytes) : larger;
}
