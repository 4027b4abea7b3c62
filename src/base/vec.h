/* A growing array in an arena. All zeros is an empty one. Growth moves the items. */
#pragma once

#include "base/arena.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        uint32_t count, capacity;                                                                  \
    }

/* The item is evaluated first, so it may itself push to the same array. */
#define vec_push(mem, vec, ...)                                                                    \
    do {                                                                                           \
        __typeof__(*(vec)->items) pushed_ = __VA_ARGS__;                                           \
        if ((vec)->count == (vec)->capacity)                                                       \
            (vec)->items = vec_grow(mem, (vec)->items, &(vec)->capacity, sizeof(pushed_));         \
        (vec)->items[(vec)->count++] = pushed_;                                                    \
    } while (0)

#define vec_pop(vec) ((vec)->items[--(vec)->count])
#define vec_last(vec) ((vec)->items[(vec)->count - 1])

/* `item` points to each item in turn. The body must not push to this array. */
#define vec_each(item, vec)                                                                        \
    for (__typeof__(*(vec)->items) *item = (vec)->items;                                           \
         (vec)->count && (item) < (vec)->items + (vec)->count; (item)++)

void *vec_grow(arena *mem, const void *items, uint32_t *capacity, size_t item_bytes);
