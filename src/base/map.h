/* A hash map in an arena, from byte strings to pointers. It cannot be walked, so no output comes to
 * depend on addresses. All zeros is an empty one. */
#pragma once

#include "base/arena.h"

typedef struct map {
    struct map_entry *entries;
    uint32_t count, capacity;
} map;

/* NULL if the key is absent. */
void *map_get(const map *table, const void *key, size_t key_bytes);

/* Where the key's value lives, until the next call. A new key is copied, with the value NULL. */
void **map_slot(arena *mem, map *table, const void *key, size_t key_bytes);

uint64_t hash_bytes(const void *data, size_t size_bytes);
