/* Twins of tests/kernels/variables.wgsl. */
#include "support/suite/describe.h"

static const uint32_t PRIMES[] = {2, 3, 5, 7, 11, 13, 17, 19, 23, 29, 31};

/* Puts each item where its rank says, with no sorting. */
static void local_array(suite_lane *lane) {
    uint32_t count = lane->in.w % 24, items[24], sorted[24] = {0};
    for (uint32_t i = 0; i < count; i++)
        items[i] = stir(i ? items[i - 1] : lane->in.z, i);
    for (uint32_t i = 0; i < count; i++) {
        uint32_t rank = 0;
        for (uint32_t j = 0; j < count; j++)
            rank += items[j] < items[i] || (items[j] == items[i] && j < i);
        sorted[rank] = items[i];
    }
    for (size_t i = 0; i < COUNT_OF(sorted); i++)
        put(lane, sorted[i]);
}

static void fresh_variables(suite_lane *lane) {
    for (uint32_t round = 0; round < 6; round++)
        put(lane, (lane->in.z >> round) % 5 == (lane->in.w >> round) % 5 ? round + 1 : 0);
}

static void private_arrays(suite_lane *lane) {
    struct cell {
        bool used;
        float weight;
        uint32_t tags[3];
    } grid[2][3] = {0};
    uint32_t state = lane->in.z, steps[] = {5, 7, 11, 13};
    for (uint32_t i = 0; i < 10; i++) {
        state = stir(state, steps[state % 4]);
        steps[(state >> 4) % 4] += i;
        struct cell *cell = &grid[(state >> 8) % 2][(state >> 12) % 3];
        cell->used = !cell->used;
        cell->weight += (float)i;
        cell->tags[(state >> 16) % 3] ^= state;
    }
    for (const struct cell *cell = grid[state % 2]; cell < grid[state % 2] + 3; cell++) {
        put(lane, cell->used);
        put_f32(lane, cell->weight);
        put(lane, cell->tags[(state >> 20) % 3]);
    }
}

static void constant_arrays(suite_lane *lane) {
    put(lane, PRIMES[lane->in.z % 11]);
    put(lane, PRIMES[lane->inputs[0].z % 11]);
    put(lane, PRIMES[PRIMES[lane->in.w % 4]]);
    put_f32(lane, (float)(1 + 3 * (lane->in.z % 3) + lane->in.w % 3));
}

static void indexed_vectors(suite_lane *lane) {
    lane_input in = lane->in;
    uint32_t vector[] = {in.x, in.y, in.z, in.w}, matrix[3][2] = {{1, 2}, {3, 4}, {5, 6}};
    vector[in.z % 4] = 99;
    put(lane, vector[in.w % 4]);
    uint32_t row = (in.w >> 8) % 2;
    matrix[in.z % 3][(in.z >> 8) % 2] = 9;
    matrix[in.w % 3][row] *= 2;
    put_f32(lane, (float)(matrix[0][row] + 100 * matrix[1][row] + 10000 * matrix[2][row]));
}

static void clamped_indices(suite_lane *lane) {
    lane_input in = lane->in;
    put(lane, MIN(in.x, 4) == MIN(in.y, 4) ? 77 : 10 + MIN(in.y, 4));
    put(lane, PRIMES[MIN(in.x, 10)]);
    put(lane, (uint32_t[]){5, 7, 11, 13}[MIN(in.y, 3)]);
    put(lane, (uint32_t[]){in.x, in.y, in.z, in.w}[MIN(in.x, 3)]);
}

static void pointer_parameters(suite_lane *lane) {
    lane_input in = lane->in;
    uint32_t items[] = {in.x, in.y, in.z, in.w}, steps[] = {5, 7, 11, 13};
    uint32_t spare = lane->inputs[in.z % LANE_COUNT].x;
    for (uint32_t i = 0; i < 5; i++) {
        uint32_t bits = in.w >> 6 * i, was = items[bits % 4];
        items[bits % 4] = spare;
        spare = was;
        if (bits & 32) {
            items[(bits >> 2) % 4] += steps[(bits >> 3) % 4];
            steps[(bits >> 3) % 4] *= 3;
        }
    }
    for (size_t i = 0; i < COUNT_OF(items); i++)
        put(lane, items[i]);
    put(lane, spare);
}

#define VARIABLES KERNELS "variables.wgsl"

const suite_case SUITE_VARIABLES[] = {
    {"local_array", VARIABLES, .twin = local_array},
    {"fresh_variables", VARIABLES, .twin = fresh_variables},
    {"private_arrays", VARIABLES, .twin = private_arrays},
    {"constant_arrays", VARIABLES, .twin = constant_arrays},
    {"indexed_vectors", VARIABLES, .twin = indexed_vectors},
    {"clamped_indices", VARIABLES, .twin = clamped_indices},
    {"pointer_parameters", VARIABLES, .twin = pointer_parameters},
    {0},
};
