/* Host bytes seen through one of a kernel's types, padding and all. */
#pragma once

#include "tool/scalar.h"

typedef struct view {
    const keel_type *type;
    uint8_t *bytes;
    uint64_t length; /* Of the runtime-sized array, if the type is one or ends in one. */
} view;

/* The runtime-sized array that a type is or ends in, or NULL. */
const keel_type *type_tail(const keel_type *type);
uint64_t type_tail_offset(const keel_type *type);

/* The scalar or struct inside any arrays, matrices and vectors. */
const keel_type *type_leaf(const keel_type *type);

/* `name` need not end with a zero byte. NULL if the type is no struct or has no such field. */
const keel_field *type_field(const keel_type *type, const char *name, size_t name_length);

/* The parts of a view are its elements, columns, components or fields. A scalar has none. */
uint64_t view_part_count(view whole);
view view_part(view whole, uint64_t index);

/* These read no bytes. A size too large for 64 bits comes out as UINT64_MAX. */
uint64_t view_size(view whole);
uint64_t view_scalar_count(view whole);
uint64_t view_leaf_count(view whole);
bool view_is_dense(view whole); /* It has one scalar type, no struct and no padding. */

/* Scalars of one type that lie side by side. */
typedef struct view_run {
    keel_scalar scalar;
    uint8_t *bytes;
    uint64_t count;
} view_run;

/* Visits every scalar in the order of the source. A dense view is one run. */
void view_each_run(view whole, void (*visit)(void *context, view_run run), void *context);
