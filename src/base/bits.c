#include "base/bits.h"

#include <assert.h>

void bits_put(uint32_t *words, bit_range range, uint64_t value) {
    assert(value <= low_mask(bits_width(range)));
    for (unsigned bit = range.lo, taken; bit <= range.hi; bit += taken, value >>= taken) {
        taken = MIN(32 - bit % 32, range.hi + 1 - bit);
        uint32_t mask = (uint32_t)(low_mask(taken) << bit % 32);
        words[bit / 32] = (words[bit / 32] & ~mask) | ((uint32_t)(value << bit % 32) & mask);
    }
}

uint64_t bits_get(const uint32_t *words, bit_range range) {
    uint64_t value = 0;
    for (unsigned bit = range.lo, taken; bit <= range.hi; bit += taken) {
        taken = MIN(32 - bit % 32, range.hi + 1 - bit);
        value |= (words[bit / 32] >> bit % 32 & low_mask(taken)) << (bit - range.lo);
    }
    return value;
}
