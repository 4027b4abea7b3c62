/* The VALUE of NAME=VALUE: a file, a list or a generator, laid out as the kernel's type. */
#pragma once

#include "tool/npy.h"

typedef enum value_form {
    VALUE_LIST,
    VALUE_ZEROS,
    VALUE_IOTA,
    VALUE_RANDOM,
    VALUE_RAW,
    VALUE_NPY,
} value_form;

typedef struct value {
    const char *name, *text; /* As typed. */
    const keel_type *type;
    value_form form;
    uint64_t length;     /* What it gives the type's runtime-sized array, if there is one. */
    uint64_t size_bytes; /* When laid out. */
    file_contents file;
    npy_array array;
} value;

/* Fails unless the text has the right amount for the type. */
value value_parse(const char *name, const char *text, const keel_type *type);

/* The bytes of a file that is already laid out as the kernel wants, or NULL. */
uint8_t *value_in_place(const value *v);

/* Sets `size_bytes` bytes. The same `seed` gives the same random numbers on every machine. */
void value_store(const value *v, uint8_t *bytes, uint64_t seed);

void value_release(value *v);
