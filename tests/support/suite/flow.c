/* Twins of tests/kernels/flow.wgsl. */
#include "support/suite/describe.h"

/* Returns false where the kernel returns. */
static bool inner_loops(suite_lane *lane, uint32_t *state, uint32_t i) {
    uint32_t j = 0;
    do {
        *state = stir(*state, j);
        if (*state % 5 == 0)
            break;
        for (uint32_t k = *state % 3 ? *state & 3 : 0; k > 0; k--) {
            *state = stir(*state, lane->in.x + k);
            if (*state % 61 == 0)
                return false;
        }
    } while (++j <= i);
    put(lane, j);
    return true;
}

static void nested_loops(suite_lane *lane) {
    uint32_t state = lane->in.z;
    for (uint32_t i = 0; i < lane->in.w % 7; i++) {
        if ((state >> 3 & 3) == 0)
            state++;
        else if (!inner_loops(lane, &state, i) || state % 11 == 0)
            break;
    }
    put(lane, state);
}

static void switches(suite_lane *lane) {
    uint32_t state = lane->in.z;
    for (uint32_t i = 0; i < 8; i++) {
        int selector = (int)(state >> 28) - 4;
        bool is_nested = selector >= 1 && selector <= 3;
        if (selector == 11)
            return;
        if (selector == 0 || (is_nested && (state & 7) == 5)) {
            state += selector ? 0 : 0x30000001;
            continue;
        }
        if (selector == -4 || selector == -1)
            state = stir(state, 1);
        else if (is_nested)
            state = !(state & 1) ? state : (state & 7) == 1 ? state ^ lane->in.w : ~state;
        else if (selector != 7)
            state -= lane->in.y;
        state = stir(state, i);
        put(lane, state);
    }
    put(lane, state);
}

static bool noted(suite_lane *lane, uint32_t mark, uint32_t word) {
    put(lane, mark);
    return word >> mark & 1;
}

static void short_circuits(suite_lane *lane) {
    uint32_t z = lane->in.z, w = lane->in.w, i = 0;
    put(lane, noted(lane, 1, z) && noted(lane, 2, z));
    put(lane, noted(lane, 3, z) || noted(lane, 4, z));
    put(lane,
        (noted(lane, 5, z) && !noted(lane, 6, z)) || (noted(lane, 7, z) && noted(lane, 8, z)));
    bool left = noted(lane, 9, z), right = noted(lane, 10, z);
    put(lane, left && right);
    while (i < 6 && (noted(lane, i, w) || noted(lane, i + 8, w)))
        i++;
    put(lane, i);
}

static int find_pair(uint32_t bits, uint32_t wanted) {
    for (int row = 0; row < 4; row++) {
        for (int column = 0; column <= row; column++)
            if ((bits >> (8 * row + 2 * column) & 3) == wanted)
                return 10 * row + column;
        if (!(bits >> row & 15))
            return -2;
    }
    return -1;
}

static void early_returns(suite_lane *lane) {
    for (uint32_t wanted = 0; wanted < 4; wanted++) {
        int found = find_pair(lane->in.z, wanted);
        if (found == -1)
            return;
        if (found > 10)
            put(lane, find_pair(lane->in.w, found & 3));
        put(lane, found);
    }
}

static void rotating_values(suite_lane *lane) {
    lane_input in = lane->in;
    uint32_t turns = in.z % 9 + 1, ring[] = {in.x, in.y, in.z, in.w}, state = ring[turns % 4];
    for (uint32_t i = 1; i < 4; i++)
        state = stir(state, ring[(turns + i) % 4]);
    put(lane, state);
    put(lane, __builtin_parityll(in.w & low_mask(turns)) ? in.w - in.z : in.z - in.w);
    put(lane, turns - 1);
    put(lane, turns);
}

static void uniform_until_exit(suite_lane *lane) {
    uint32_t i = 0;
    while (i < 20 && lane->inputs[i].z % 8 != lane->in.w % 8)
        i++;
    put(lane, lane->inputs[MIN(i, 19)].z);
    put(lane, lane->inputs[i].w);
    if (i > 5)
        put(lane, i * 3);
}

static uint32_t word_for_ring(uint32_t *state) {
    if (!(*state & 16))
        return ~*state;
    for (uint32_t i = *state % 13; i > 0; i--) {
        *state = stir(*state, i);
        if (*state % 7 == 0)
            break;
    }
    return *state;
}

static void barriers_after_divergence(suite_lane *lane) {
    uint32_t local = lane->index % LANE_GROUP, states[LANE_GROUP], ring[LANE_GROUP];
    for (uint32_t i = 0; i < LANE_GROUP; i++)
        states[i] = lane->inputs[lane->index - local + i].z;
    for (uint32_t round = 1; round <= 4; round++) {
        for (uint32_t i = 0; i < LANE_GROUP; i++)
            ring[i] = word_for_ring(&states[i]);
        for (uint32_t i = 0; i < LANE_GROUP; i++)
            states[i] += ring[(i + 17 * round) % LANE_GROUP];
        put(lane, states[local]);
    }
}

static void deep_nesting(suite_lane *lane) {
    uint32_t depth = lane->in.z % 24;
    if (depth > 19)
        put(lane, depth);
    for (uint32_t level = MIN(depth, 19) + 1; level--;)
        put(lane, level);
}

#define FLOW KERNELS "flow.wgsl"

const suite_case SUITE_FLOW[] = {
    {"nested_loops", FLOW, .twin = nested_loops},
    {"switches", FLOW, .twin = switches},
    {"short_circuits", FLOW, .twin = short_circuits},
    {"early_returns", FLOW, .twin = early_returns},
    {"rotating_values", FLOW, .twin = rotating_values},
    {"uniform_until_exit", FLOW, .twin = uniform_until_exit},
    {"barriers_after_divergence", FLOW, .twin = barriers_after_divergence},
    {"deep_nesting", FLOW, .twin = deep_nesting},
    {0},
};
