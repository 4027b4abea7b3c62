/* PTX declares pointers and most globals as bare bits, so their values bring a type: f32:iota:8. */
#pragma once

#include "keel/keel.h"

typedef struct retyping {
    keel_parameter parameter;
    keel_type element, array;
    char name[32];
} retyping;

/* What the parameter becomes with this value, or NULL if it stays as declared. Moves `*text` past
 * a prefix. With `any_sign`, a negative number suits an unsigned type, as PTX declares C's int. The
 * caller frees the result. */
retyping *retype(const keel_parameter *declared, const char *name, const char **text,
                 bool any_sign);

/* Whether a type before its value makes it the address of a buffer. */
bool retype_may_point(const keel_parameter *declared);
