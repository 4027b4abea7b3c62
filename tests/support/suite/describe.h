/* What a case uses to describe its job. */
#pragma once

#include "support/suite/suite.h"

/* Each list ends with an empty row. */
extern const suite_case SUITE_EXAMPLES[], SUITE_FLOW[], SUITE_PRESSURE[], SUITE_VARIABLES[],
    SUITE_ARITHMETIC[], SUITE_MEMORY[], SUITE_GROUPS[];

#define KERNELS "tests/kernels/"

/* Every byte of an output holds this until a kernel stores to it. */
enum { SUITE_POISON = 0xcd };

/* Adds a buffer of random bytes, and returns them to be changed at will. */
void *suite_input(suite_job *job, const char *name, size_t size_bytes);
void *suite_input_copy(suite_job *job, const char *name, const void *data, size_t size_bytes);
float *suite_input_floats(suite_job *job, const char *name, size_t count);

/* Both return the contents expected of the latest buffer, at first a copy of those it starts with.
 * suite_output adds a buffer of poison first. */
void *suite_expect(suite_job *job);
void *suite_output(suite_job *job, const char *name, size_t size_bytes);

/* How the latest buffer is compared. */
void suite_match_by(suite_job *job, suite_match match, double tolerance);

suite_pass *suite_add_pass(suite_job *job, const char *entry, uint32_t groups);

/* Uniform in [0, 1). */
double suite_fraction(suite_job *job);

/* ---- The host's side of tests/kernels/lanes.wgsl ---- */

enum { LANE_COUNT = 384, LANE_GROUP = 64, LANE_RESULTS = 64, SUBGROUP = 32 };

typedef struct lane_input {
    uint32_t x, y, z, w;
} lane_input;

struct suite_lane {
    uint32_t index;
    const lane_input *inputs; /* Of all threads. */
    lane_input in;
    uint32_t *results;
    unsigned result_count;
};

void suite_describe_lanes(suite_job *job, void (*twin)(suite_lane *lane));

void put(suite_lane *lane, uint32_t word);
void put_words(suite_lane *lane, const uint32_t *words, size_t count);
void put_u64(suite_lane *lane, uint64_t x);
void put_f32(suite_lane *lane, float x);
void put_f64(suite_lane *lane, double x);

#define PUT_WORDS(lane, ...)                                                                       \
    put_words(lane, (uint32_t[]){__VA_ARGS__}, COUNT_OF(((uint32_t[]){__VA_ARGS__})))

static inline uint32_t stir(uint32_t state, uint32_t word) {
    return (state ^ word) * 0x01000193 + (state >> 7);
}
