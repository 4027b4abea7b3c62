/* Bit fields in an array of 32-bit words, numbered as hardware manuals number them. */
#pragma once

#include "base/util.h"

/* Both ends are included. At most 64 bits. */
typedef struct bit_range {
    uint16_t hi, lo;
} bit_range;

static inline unsigned bits_width(bit_range range) {
    return range.hi - range.lo + 1U;
}

/* Checks in every build that the value fits: a cut field would reach the card unnoticed. */
void bits_put(uint32_t *words, bit_range range, uint64_t value);
uint64_t bits_get(const uint32_t *words, bit_range range);
