/* The instructions of random PTX, as patterns.
 *
 * A letter names a kind of register: r, l and h hold integers of 32, 64 and 16 bits, f and d floats
 * of 32 and 64, and p predicates. `$r` is a register, and `#r` may be a constant instead. `$s` is a
 * number below 32 and `$k` one below 4. `<a|b>` is one of its parts, and `?` may be a guard.
 * %t, %u, %v, %a, %b, %g, %e and %q are scratch, and hold nothing from one pattern to the next. */
#pragma once

#include "base/util.h"

typedef struct ptx_forms {
    const char *const *patterns;
    uint32_t count;
} ptx_forms;

extern const ptx_forms RANDOM_INTEGER_FORMS, RANDOM_WIDE_FORMS, RANDOM_FLOAT_FORMS,
    RANDOM_MEMORY_FORMS;
extern const ptx_forms RANDOM_TESTS;         /* Each sets %q. */
extern const ptx_forms RANDOM_MEETING_FORMS; /* For where the whole workgroup meets. */
