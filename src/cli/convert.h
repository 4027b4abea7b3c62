/* Fits the contents of a .npy file to a kernel's type. Plain numbers fill it in order; records fill
 * structs by the names of their fields. Each function fails with `name` in its message. */
#pragma once

#include "tool/view.h"

/* Both check that the amount fits, and return the length of the type's runtime-sized array. */
uint64_t convert_length(const char *name, const keel_type *to, const keel_type *from);
uint64_t convert_length_for_scalars(const char *name, const keel_type *to, uint64_t scalar_count);

/* For views that convert_length passed. Fails at a value that would be lost. */
void convert_array(const char *name, view to, view from);
