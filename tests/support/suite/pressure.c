/* Twins of tests/kernels/pressure.wgsl. */
#include "support/suite/describe.h"

static void live_words(suite_lane *lane) {
    enum { BLOCKS = 5, WORDS = 64 };
    uint32_t blocks[BLOCKS][WORDS];
    memcpy(blocks, &lane->inputs[lane->in.z % 256], sizeof blocks);
    for (uint32_t i = 0; i < lane->in.w % 4; i++)
        for (int block = 0; block < BLOCKS; block++)
            for (int k = 0; k < WORDS && (block != 2 || lane->in.z >> (8 + i) & 1); k++)
                blocks[block][k] = 3 * blocks[block][k] + blocks[(block + 1) % BLOCKS][k];

    for (int first = 0; first < BLOCKS * WORDS; first += 16) {
        uint32_t folded[4] = {0};
        for (int k = 0; k < 16; k++)
            folded[k % 4] = folded[k % 4] * 5 + blocks[first / WORDS][first % WORDS + k];
        put(lane, stir(stir(stir(folded[0], folded[1]), folded[2]), folded[3]));
    }
}

static void live_doubles(suite_lane *lane) {
    enum { COUNT = 128, BLOCK = 32 };
    uint32_t words[COUNT];
    uint64_t values[COUNT];
    memcpy(words, &lane->inputs[lane->in.z % 256], sizeof words);
    for (int k = 0; k < COUNT; k++)
        values[k] = words[k];
    for (uint32_t i = 0; i < lane->in.w % 4; i++)
        for (int k = 0; k < COUNT; k++)
            values[k] = 3 * values[k] + values[(k + BLOCK) % COUNT];

    for (int first = 0; first < COUNT; first += 16) {
        uint64_t sum = 0;
        for (int k = 0; k < 16; k++)
            sum += values[first + k] * (1 + k / 4) * (1 + 4 * (k % 4));
        put_f64(lane, (double)sum);
    }
}

static void live_bools(suite_lane *lane) {
    uint32_t z = lane->in.z;
    uint32_t a = z & 15, b = z >> 4 & 15, c = z >> 8 & 15, d = z >> 12 & 15, e = z >> 16 & 15;
    for (uint32_t i = 0; i < lane->in.w % 6; i++) {
        a ^= b & c;
        if (a & 1)
            b = (b >> 1 | b << 3) & 15;
        c ^= d | e;
        d = (d & ~a) | (~e & a);
        if (c == 15)
            break;
        e = ~(e ^ b) & 15;
    }
    const uint32_t all[] = {a, b, c, d, e};
    for (size_t i = 0; i < COUNT_OF(all); i++) {
        if (all[i] & 1)
            put(lane, 1);
        put(lane, all[i] & 2 ? 2 : 3);
        put(lane, 4 + (all[i] >> 2));
    }
}

const suite_case SUITE_PRESSURE[] = {
    {"live_words", KERNELS "pressure.wgsl", .twin = live_words},
    {"live_doubles", KERNELS "pressure.wgsl", .twin = live_doubles},
    {"live_bools", KERNELS "pressure.wgsl", .twin = live_bools},
    {0},
};
