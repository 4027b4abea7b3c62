/* Numbers of a kernel's scalar types, as bytes and as text. No pointer here needs alignment. */
#pragma once

#include "base/util.h"
#include "keel/keel.h"

typedef struct scalar_info {
    const char *name;
    char kind; /* As NumPy has it: 'i', 'u' or 'f'. */
    uint8_t size_bytes;
} scalar_info;

const scalar_info *scalar_describe(keel_scalar type);

/* KEEL_SCALAR_NONE if there is no such type. */
keel_scalar scalar_find(char kind, uint64_t size_bytes);

/* On 64-bit Linux a long double holds every value of every type exactly. */
long double scalar_load(keel_scalar type, const void *from);

/* Rounds to a float type. Returns false if `x` is too large for one, or if an integer type does not
 * hold it exactly. */
bool scalar_store(keel_scalar type, void *to, long double x);

/* Returns how many it converted: it stops at a value that would be lost. Only a float may round. */
uint64_t scalar_convert(keel_scalar to_type, void *to, keel_scalar from_type, const void *from,
                        uint64_t count);

/* Reads a number as C spells it. Returns where it ends; `text` if there is none; or NULL if it does
 * not fit the type. */
const char *scalar_parse(keel_scalar type, void *to, const char *text);

typedef struct scalar_text {
    char chars[32];
} scalar_text;

/* Few digits, but enough to read back as the same value. */
scalar_text scalar_format(keel_scalar type, const void *from);
