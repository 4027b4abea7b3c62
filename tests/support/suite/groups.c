/* The host's side of tests/kernels/groups.wgsl. */
#include "support/suite/describe.h"

static uint32_t pack(uint32_t x, uint32_t y, uint32_t z) {
    return x | y << 8 | z << 16;
}

enum { GROUPS_X = 3, GROUPS_Y = 4, GROUPS_Z = 2, SIZE_X = 5, SIZE_Y = 3, SIZE_Z = 3 };

static void grid_3d(suite_job *job) {
    enum { WIDTH = GROUPS_X * SIZE_X, HEIGHT = GROUPS_Y * SIZE_Y, DEPTH = GROUPS_Z * SIZE_Z };
    uint32_t *word = suite_output(job, "output", sizeof(uint32_t[DEPTH][HEIGHT][WIDTH][4]));
    for (uint32_t z = 0; z < DEPTH; z++)
        for (uint32_t y = 0; y < HEIGHT; y++)
            for (uint32_t x = 0; x < WIDTH; x++) {
                *word++ = pack(x % SIZE_X, y % SIZE_Y, z % SIZE_Z);
                *word++ = (z % SIZE_Z * SIZE_Y + y % SIZE_Y) * SIZE_X + x % SIZE_X;
                *word++ = pack(x / SIZE_X, y / SIZE_Y, z / SIZE_Z);
                *word++ = pack(GROUPS_X, GROUPS_Y, GROUPS_Z);
            }
    suite_pass *pass = suite_add_pass(job, "grid_3d", GROUPS_X);
    pass->groups[1] = GROUPS_Y;
    pass->groups[2] = GROUPS_Z;
}

/* The counts start small, so a launch that reads them too early is wrong but harmless. */
static void indirect_grid(suite_job *job) {
    const uint32_t before[] = {GROUPS_X - 1, GROUPS_Y - 2, GROUPS_Z - 1};
    suite_input_copy(job, "counts", before, sizeof before);
    memcpy(suite_expect(job), (uint32_t[]){GROUPS_X, GROUPS_Y, GROUPS_Z}, sizeof before);
    suite_add_pass(job, "choose_grid", 1);
    grid_3d(job);
    job->passes[1].indirect = "counts";
}

static void mirror_twice(suite_job *job, uint32_t size, uint32_t groups) {
    const lane_input *inputs = suite_input(job, "input", size * groups * sizeof *inputs);
    uint32_t *output = suite_output(job, "output", size * groups * sizeof *output);
    for (uint32_t i = 0; i < size * groups; i++) {
        uint32_t index = i % size, other = (index + size / 2) % size;
        uint32_t in_subgroup = MIN(SUBGROUP, size - index / SUBGROUP * SUBGROUP);
        output[i] = stir(inputs[i - index + size - 1 - other].z, other) + in_subgroup;
    }
    suite_add_pass(job, job->origin->name, groups);
}

static void group_of_1(suite_job *job) {
    mirror_twice(job, 1, 70);
}

static void group_of_77(suite_job *job) {
    mirror_twice(job, 77, 5);
}

static void group_of_1024(suite_job *job) {
    mirror_twice(job, 1024, 2);
}

/* ---- Subgroups. A mask has a bit for each thread that takes part. ---- */

typedef struct subgroup {
    suite_lane *lane;
    uint32_t id;
    uint32_t z[SUBGROUP], not_z[SUBGROUP], w[SUBGROUP];
} subgroup;

static subgroup subgroup_of(suite_lane *lane) {
    subgroup group = {.lane = lane, .id = lane->index % SUBGROUP};
    for (uint32_t i = 0; i < SUBGROUP; i++) {
        const lane_input *in = &lane->inputs[lane->index - group.id + i];
        group.z[i] = in->z;
        group.not_z[i] = ~in->z;
        group.w[i] = in->w;
    }
    return group;
}

/* The threads whose word, modulo `modulus`, is at least `low` and below `high`. */
static uint32_t mask_where(const uint32_t *words, uint32_t modulus, uint32_t low, uint32_t high) {
    uint32_t mask = 0;
    for (uint32_t i = 0; i < SUBGROUP; i++)
        mask |= (uint32_t)(words[i] % modulus >= low && words[i] % modulus < high) << i;
    return mask;
}

static uint32_t sum_of(const uint32_t *words, uint64_t mask) {
    uint32_t sum = 0;
    for (uint32_t i = 0; i < SUBGROUP; i++)
        sum += mask >> i & 1 ? words[i] : 0;
    return sum;
}

static void put_collectives(const subgroup *group, const uint32_t *words, uint32_t mask) {
    uint32_t first = __builtin_ctz(mask), product = 1, least = UINT32_MAX, odd = 0, low_bytes = 0;
    int32_t most = INT32_MIN;
    for (uint32_t i = 0; i < SUBGROUP; i++) {
        if (!(mask >> i & 1))
            continue;
        product *= words[i] | 1;
        least = MIN(least, words[i]);
        most = MAX(most, (int32_t)words[i]);
        odd ^= words[i];
        low_bytes += words[i] % 256;
    }
    bool any = mask & mask_where(words, 16, 0, 1);
    suite_lane *lane = group->lane;
    PUT_WORDS(lane, mask, mask & mask_where(words, 8, 4, 8), group->id == first, words[first]);
    PUT_WORDS(lane, !any, any, sum_of(words, mask), sum_of(words, mask & low_mask(group->id)));
    PUT_WORDS(lane, sum_of(words, mask & low_mask(group->id + 1)), product, least, most, odd);
    put_f32(lane, (float)low_bytes);
}

static void whole_subgroups(suite_lane *lane) {
    subgroup group = subgroup_of(lane);
    uint32_t id = group.id;
    put(lane, id);
    put(lane, SUBGROUP);
    put(lane, group.z[5]);
    put(lane, group.z[lane->in.w % SUBGROUP]);
    put(lane, group.z[id ^ 9]);
    put(lane, group.z[id ^ 3]);
    put(lane, id >= 3 ? group.z[id - 3] : 0);
    put(lane, id + 2 < SUBGROUP ? group.z[id + 2] : 0);
    put_collectives(&group, group.z, UINT32_MAX);
}

static void divergent_subgroups(suite_lane *lane) {
    subgroup group = subgroup_of(lane);
    uint32_t self = 1U << group.id, first_way = mask_where(group.w, 3, 0, 1);
    uint32_t inner_way = ~first_way & mask_where(group.w, 5, 0, 2);
    if (self & first_way)
        put_collectives(&group, group.z, first_way);
    if (self & inner_way)
        put_collectives(&group, group.not_z, inner_way);
    if (self & ~first_way)
        put(lane, sum_of(group.z, ~first_way));
    put(lane, UINT32_MAX);

    uint32_t rounds = lane->in.w % 6;
    for (uint32_t i = 0; i < rounds; i++) {
        uint32_t adding = mask_where(group.w, 6, i + 1, 6) & mask_where(group.z, 2 << i, 0, 1 << i);
        if (self & adding)
            put(lane, sum_of(group.z, adding));
    }
    put(lane, mask_where(group.w, 6, rounds, rounds + 1));
    put(lane, UINT32_MAX);

    uint32_t staying = mask_where(group.z, 4, 1, 4);
    if (self & staying)
        put_collectives(&group, group.w, staying);
}

#define GROUPS KERNELS "groups.wgsl"

const suite_case SUITE_GROUPS[] = {
    {"grid_3d", GROUPS, .describe = grid_3d},
    {"indirect_grid", GROUPS, .describe = indirect_grid},
    {"group_of_1", GROUPS, .describe = group_of_1},
    {"group_of_77", GROUPS, .describe = group_of_77},
    {"group_of_1024", GROUPS, .describe = group_of_1024},
    {"whole_subgroups", GROUPS, .twin = whole_subgroups},
    {"divergent_subgroups", GROUPS, .twin = divergent_subgroups},
    {0},
};
