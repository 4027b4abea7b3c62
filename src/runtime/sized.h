/* Public structs that start with `struct_size`. The caller's may be from an older keel.h, and so
 * shorter than ours, or from a newer one. */
#pragma once

#include "base/error.h"

/* Fields that `theirs` lacks become zero, as do all if it is NULL. A field that this keel does not
 * know must be zero. */
keel_status sized_read(void *ours, size_t our_bytes, const void *theirs, keel_error *err);
#define SIZED_READ(ours, theirs, err) sized_read(ours, sizeof *(ours), theirs, err)

/* Fills as much as `theirs` has room for, with zeros past ours. It keeps its struct_size. */
keel_status sized_write(void *theirs, const void *ours, size_t our_bytes, keel_error *err);
#define SIZED_WRITE(theirs, ours, err) sized_write(theirs, ours, sizeof *(ours), err)
