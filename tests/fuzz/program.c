/* The numbers that programs and their inputs are made of. */
#include "fuzz/program.h"

uint32_t program_word(chooser *c) {
    enum { SMALL, NEGATIVE, NEAR_POWER, HIGH_MASK, EDGE, MODERATE_FLOAT, ANY, KINDS };
    static const uint32_t EDGES[] = {0,          0xffffffff, 0x80000000, 0x7fffffff, 0x7f800000,
                                     0xff800000, 0x00800000, 0x3f800000, 0x4f000000, 0xcf000000};
    uint32_t kind = choose(c, KINDS), any = choose(c, UINT32_MAX);
    switch (kind) {
    case SMALL: return any % 40;
    case NEGATIVE: return -(any % 9);
    case NEAR_POWER: return (1U << any % 32) - any / 32 % 2;
    case HIGH_MASK: return UINT32_MAX << any % 32;
    case EDGE: return EDGES[any % COUNT_OF(EDGES)];
    case MODERATE_FLOAT: return f32_to_bits((float)(int32_t)any / (1 << 24));
    default: return any;
    }
}

uint64_t program_long_word(chooser *c) {
    uint64_t low = program_word(c), high = program_word(c);
    if (choose_chance(c, 50))
        return high << 32 | low;
    return choose_chance(c, 50) ? (uint64_t)sign_extend(low, 32) : low;
}
