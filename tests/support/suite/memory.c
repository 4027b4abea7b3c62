/* The host's side of tests/kernels/memory.wgsl. */
#include <math.h>

#include "support/suite/describe.h"

/* The offsets follow from the WGSL specification's rules of alignment. */
typedef struct part {
    uint32_t tag, padding[3];
    float direction[3], scale;
    float frame[3][4];
    int32_t count, more_padding[3];
    float pair[2], last_padding[2];
} part;

static void fill_small(suite_job *job, float *values, size_t count) {
    for (size_t i = 0; i < count; i++)
        values[i] = floorf((float)suite_fraction(job) * 100) + 1;
}

static void padded_structs(suite_job *job) {
    part *parts = suite_input(job, "parts", LANE_GROUP * sizeof *parts);
    float(*table)[4] = suite_input(job, "table", sizeof(float[6][4]));
    for (size_t row = 0; row < 6; row++)
        fill_small(job, table[row], 4);
    struct {
        uint32_t count, padding[3];
        part items[LANE_GROUP];
    } *moved = suite_output(job, "moved", sizeof *moved);

    moved->count = LANE_GROUP;
    for (size_t i = 0; i < LANE_GROUP; i++) {
        part *from = &parts[LANE_GROUP - 1 - i], *to = &moved->items[i];
        fill_small(job, from->direction, 3);
        fill_small(job, from->pair, 2);
        fill_small(job, &from->scale, 1);
        for (size_t column = 0; column < 3; column++)
            fill_small(job, from->frame[column], 3);
        to->tag = from->tag;
        to->scale = from->scale;
        to->count = from->count;
        to->pair[0] = from->pair[1];
        to->pair[1] = from->pair[0];
        for (size_t row = 0; row < 3; row++) {
            to->direction[row] = table[3 + from->tag % 3][row];
            for (size_t column = 0; column < 3; column++) {
                to->direction[row] += table[column][row] * from->direction[column];
                to->frame[column][row] = from->frame[row][column];
            }
        }
    }
    suite_add_pass(job, "padded_structs", 1);
}

enum { SHORT_COUNT = 33 };

static uint32_t short_at(uint32_t index) {
    return index < SHORT_COUNT ? stir(index, 77) : 0;
}

static uint32_t input_at(const suite_lane *lane, uint32_t index) {
    return index < LANE_COUNT ? lane->inputs[index].z : 0;
}

static void loads_twin(suite_lane *lane) {
    uint32_t i = lane->index, sum = 0;
    put(lane, short_at(lane->in.x));
    put(lane, short_at(lane->in.y));
    put(lane, short_at(i));
    put(lane, 0);
    put(lane, short_at(i - 2) + short_at(i - 1) + short_at(i + 1) + short_at(i + 2));
    put(lane, input_at(lane, lane->in.x) + input_at(lane, i + 300));
    for (uint32_t k = 0; k < lane->in.z % 50; k++)
        sum += short_at(k);
    put(lane, sum);
}

static void loads_out_of_range(suite_job *job) {
    uint32_t *words = suite_input(job, "short", SHORT_COUNT * sizeof *words);
    for (uint32_t i = 0; i < SHORT_COUNT; i++)
        words[i] = short_at(i);
    suite_describe_lanes(job, loads_twin);
}

static void stores_out_of_range(suite_job *job) {
    /* The binding ends two words into an element, which is therefore out of range as a whole. */
    uint32_t(*triples)[4] = suite_output(job, "triples", (4 * SHORT_COUNT + 2) * sizeof(uint32_t));
    uint32_t *counters = suite_output(job, "counters", SHORT_COUNT * sizeof *counters);
    for (uint32_t i = 0; i < SHORT_COUNT; i++) {
        memcpy(triples[i], (uint32_t[]){i, 2 * i, 3 * i}, sizeof(uint32_t[3]));
        counters[i] += i;
    }
    suite_add_pass(job, "stores_out_of_range", 2);
}

static void aliasing(suite_lane *lane) {
    uint32_t *own = lane->results;
    for (uint32_t i = 0; i < 4; i++)
        put(lane, i);
    for (uint32_t i = 0; i < 6; i++) {
        uint32_t first = own[0];
        own[(lane->in.z >> 2 * i) % 4] = first + own[(lane->in.w >> 2 * i) % 4] + 1;
        put(lane, own[0] - first);
    }
}

static void zeroed_twin(suite_lane *lane) {
    put(lane, 0);
    put(lane, ~(lane->in.z % 1000) + LANE_GROUP);
}

/* A card gives each of so few workgroups memory of its own, so later passes meet the dirt. */
static void zeroed_workgroup_memory(suite_job *job) {
    suite_describe_lanes(job, zeroed_twin);
    while (job->pass_count < 4)
        suite_add_pass(job, job->passes[0].entry, job->passes[0].groups[0]);
}

typedef struct totals {
    uint32_t sum, difference, least, most;
    int32_t signed_least, signed_most;
    uint32_t every, some, odd, product, next_ticket, last;
} totals;

static const totals START = {.least = UINT32_MAX, .every = UINT32_MAX, .product = 1};

static totals total_of(const lane_input *inputs, size_t count) {
    totals t = START;
    for (const lane_input *in = inputs; in < inputs + count; in++) {
        t.sum += in->z;
        t.difference -= in->w;
        t.least = MIN(t.least, in->z);
        t.most = MAX(t.most, in->z);
        t.signed_least = MIN(t.signed_least, (int32_t)in->w);
        t.signed_most = MAX(t.signed_most, (int32_t)in->w);
        t.every &= in->z | 0xff00ff00;
        t.some |= in->z & 0x0ff00ff0;
        t.odd ^= in->w;
        t.product *= t.next_ticket++ % 8 ? 1 : in->z | 1;
    }
    return t;
}

static void buffer_atomics(suite_job *job) {
    const lane_input *inputs = suite_input(job, "input", LANE_COUNT * sizeof *inputs);
    suite_input_copy(job, "totals", &START, sizeof START);
    totals *expected = suite_expect(job);
    *expected = total_of(inputs, LANE_COUNT);
    expected->last = 42;

    uint32_t *counters = suite_output(job, "counters", LANE_COUNT * sizeof *counters);
    uint32_t *tickets = suite_output(job, "tickets", LANE_COUNT * sizeof *tickets);
    suite_match_by(job, SUITE_ANY_ORDER, 0);
    for (uint32_t i = 0; i < LANE_COUNT; i++) {
        tickets[i] = i + counters[i];
        counters[i] = inputs[i].w;
    }
    suite_add_pass(job, "buffer_atomics", LANE_COUNT / LANE_GROUP);
}

static void workgroup_atomics(suite_lane *lane) {
    totals t = total_of(&lane->inputs[lane->index / LANE_GROUP * LANE_GROUP], LANE_GROUP);
    PUT_WORDS(lane, t.sum, t.difference, t.least, t.most, t.signed_least, t.signed_most);
    PUT_WORDS(lane, t.every, t.some, t.odd, t.product, t.next_ticket, 1, -t.difference);
}

static void wide_atomics(suite_job *job) {
    const lane_input *inputs = suite_input(job, "input", LANE_COUNT * sizeof *inputs);
    struct wide {
        uint64_t sum, most;
        int64_t signed_least;
        float weight, padding;
    } start = {0};
    suite_input_copy(job, "wide", &start, sizeof start);
    struct wide *wide = suite_expect(job);
    for (const lane_input *in = inputs; in < inputs + LANE_COUNT; in++) {
        uint64_t x = (uint64_t)in->z << 32 | in->w;
        wide->sum += x;
        wide->most = MAX(wide->most, x);
        wide->signed_least = MIN(wide->signed_least, (int64_t)x);
        wide->weight += (float)(in->x % 100);
    }
    suite_add_pass(job, "wide_atomics", LANE_COUNT / LANE_GROUP);
}

static void large_workgroup_memory(suite_lane *lane) {
    put(lane, lane->inputs[lane->index / LANE_GROUP * LANE_GROUP + lane->in.w % LANE_GROUP].z);
    put(lane, 0);
}

static void stacks_of_a_full_card(suite_job *job) {
    enum { THREADS = 132 * 2048 }; /* What an H100 holds at once. */
    uint32_t *output = suite_output(job, "output", THREADS * sizeof *output);
    for (uint32_t i = 0; i < THREADS; i++) {
        uint32_t items[40] = {0};
        items[i % 40] = i;
        items[i % 37]++;
        output[i] = items[i % 40] + items[i % 3];
    }
    suite_add_pass(job, "stacks_of_a_full_card", THREADS / 256);
}

#define MEMORY KERNELS "memory.wgsl"

const suite_case SUITE_MEMORY[] = {
    {"padded_structs", MEMORY, .describe = padded_structs},
    {"loads_out_of_range", MEMORY, .describe = loads_out_of_range},
    {"stores_out_of_range", MEMORY, .describe = stores_out_of_range},
    {"aliasing", MEMORY, .twin = aliasing},
    {"zeroed_workgroup_memory", MEMORY, .describe = zeroed_workgroup_memory},
    {"buffer_atomics", MEMORY, .describe = buffer_atomics},
    {"workgroup_atomics", MEMORY, .twin = workgroup_atomics},
    {"wide_atomics", MEMORY, .describe = wide_atomics},
    {"large_workgroup_memory", MEMORY, .twin = large_workgroup_memory},
    {"stacks_of_a_full_card", MEMORY, .describe = stacks_of_a_full_card},
    {0},
};
