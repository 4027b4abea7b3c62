#include "cli/retype.h"

#include <stdio.h>
#include <stdlib.h>

#include "tool/fail.h"
#include "tool/scalar.h"

static keel_scalar take_prefix(const char **text) {
    for (keel_scalar scalar = KEEL_I8; scalar <= KEEL_F64; scalar++) {
        const char *name = scalar_describe(scalar)->name;
        size_t length = strlen(name);
        if (!strncmp(*text, name, length) && (*text)[length] == ':') {
            *text += length + 1;
            return scalar;
        }
    }
    return KEEL_SCALAR_NONE;
}

static retyping *as_scalar(const keel_parameter *declared, keel_scalar scalar) {
    const scalar_info *info = scalar_describe(scalar);
    retyping *r = must_allocate(1, sizeof *r);
    r->element = (keel_type){KEEL_TYPE_SCALAR, scalar, info->name, .size_bytes = info->size_bytes};
    r->parameter = *declared;
    r->parameter.type = &r->element;
    return r;
}

/* A count of 0 leaves the length to the value. */
static retyping *as_array(const keel_parameter *declared, keel_scalar scalar, uint64_t count) {
    retyping *r = as_scalar(declared, scalar);
    uint64_t stride = r->element.size_bytes;
    snprintf(r->name, sizeof r->name, "array<%s>", r->element.name);
    r->array = (keel_type){KEEL_TYPE_ARRAY,       scalar, r->name, count * stride, count, stride,
                           .element = &r->element};
    r->parameter.type = &r->array;
    return r;
}

static retyping *as_buffer(const keel_parameter *declared, keel_scalar scalar) {
    retyping *r = as_array(declared, scalar, 0);
    r->parameter.kind = KEEL_PARAMETER_STORAGE;
    r->parameter.writable = true;
    r->parameter.min_bytes = 0;
    return r;
}

bool retype_may_point(const keel_parameter *declared) {
    return declared->kind == KEEL_PARAMETER_BYTES && declared->type->kind == KEEL_TYPE_SCALAR &&
           declared->type->size_bytes == sizeof(uint64_t);
}

retyping *retype(const keel_parameter *declared, const char *name, const char **text,
                 bool any_sign) {
    const keel_type *type = declared->type;
    keel_scalar scalar = take_prefix(text);
    if (!scalar) {
        bool is_unsigned = type->kind == KEEL_TYPE_SCALAR && type->scalar &&
                           scalar_describe(type->scalar)->kind == 'u';
        return any_sign && is_unsigned && **text == '-'
                   ? as_scalar(declared, scalar_find('i', type->size_bytes))
                   : NULL;
    }

    uint64_t scalar_bytes = scalar_describe(scalar)->size_bytes;
    if (retype_may_point(declared))
        return as_buffer(declared, scalar);
    if (declared->kind <= KEEL_PARAMETER_UNIFORM)
        fail(EXIT_BAD_INPUT, "%s is declared as %s, so its value takes no type", name, type->name);
    if (!type->size_bytes || type->size_bytes % scalar_bytes)
        fail(EXIT_BAD_INPUT, "%s, a %s, is no whole number of %s", name, type->name,
             scalar_describe(scalar)->name);
    return as_array(declared, scalar, type->size_bytes / scalar_bytes);
}
