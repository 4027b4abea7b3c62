/* NumPy's array files, versions 1 to 3, as numpy.lib.format describes them. */
#pragma once

#include "tool/file.h"
#include "tool/view.h"

#define NPY_MAGIC "\x93NUMPY"

typedef struct npy_array {
    /* One array type for each axis, around a scalar or a struct; in C order and the host's byte
     * order. A complex number is an array of two floats, and a bool is a u8. */
    view contents;
    struct npy_storage *storage;
} npy_array;

/* Uses the file's bytes in place, and may change them. `name` is for messages. */
keel_status npy_parse(const char *name, uint8_t *data, size_t size, npy_array *out,
                      keel_error *err);
void npy_release(npy_array *array);

/* Drops the padding. Arrays, matrices and vectors become axes, and structs become records. */
keel_status npy_save(const char *path, view contents, keel_error *err);
