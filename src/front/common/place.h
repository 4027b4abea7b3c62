/* Where the parts of a shader's variables lie, and how an index stays inside them. */
#pragma once

#include "ir/builder.h"

enum {
    /* A value with more scalars lives in memory, which keeps the code for it short. */
    PLACE_MAX_SMALL_SCALARS = 64,
    PLACE_MAX_ALIGN_BYTES = 16,
};

/* base + offset + constant_bytes, to be touched only if the guard holds. */
typedef struct place_sum {
    ir_space space;
    ir_value *base;
    ir_value *offset, *guard; /* NULL for 0 and for true. */
    uint64_t constant_bytes;
    uint32_t align_bytes; /* Of base + offset. */
} place_sum;

/* The whole of a new variable. `owner` is as for ir_var_new. */
place_sum place_new(ir_module *module, ir_func *owner, const char *name, ir_space space,
                    uint64_t size_bytes, uint32_t align_bytes);

/* The alignment that is left after a multiple of `bytes` is added. */
static inline uint32_t place_alignment_after(uint32_t align_bytes, uint64_t bytes) {
    uint64_t bits = align_bytes | bytes | PLACE_MAX_ALIGN_BYTES;
    return (uint32_t)(bits & -bits);
}

/* Adds an offset that is a multiple of the stride. */
void place_add_offset(ir_builder *b, place_sum *at, ir_value *offset, uint32_t stride_bytes);
/* Moves to an element, with no check. `index` is an i32. */
void place_add_index(ir_builder *b, place_sum *at, ir_value *index, uint32_t stride_bytes);
/* Moves to one of `count` elements, an i32. `index` is an i32 or an i64. Past the end, a guarded
 * element reads as 0 and drops its stores; any other is the last. */
void place_add_checked_index(ir_builder *b, place_sum *at, ir_value *index, uint32_t stride_bytes,
                             ir_value *count, bool guarded);
ir_pointer place_address(ir_builder *b, const place_sum *at);

/* A loop over the elements of an array, which has at least one. The first gives the i32 index. */
ir_value *place_begin_loop(ir_builder *b);
void place_end_loop(ir_builder *b, ir_value *index, uint32_t count);
