/* A quick run of the differential fuzzer, and proof that it can find and shrink a fault. */
#include <stdlib.h>

#include "fuzz/trial.h"
#include "support/test.h"

enum { SEEDS = 150 };

static void run_seeds(language in) {
    sides on = {.device_id = getenv("KEEL_TEST_DEVICE")};
    for (uint64_t seed = 0; seed < SEEDS; seed++) {
        arena mem = {0};
        chooser c = choices_from_seed(&mem, seed);
        program p = program_write(in, &c);
        trial_data data;
        verdict v;
        trial_run(&on, &p, seed, &data, &v);
        arena_free(&mem);
        if (v.outcome == OUTCOME_PASSED)
            continue;
        print_error("%s on %s: %s\nsee keel-fuzz --language %s --first %d --shrink\n",
                    outcome_name(v.outcome), side_name(v.side), v.err.message, language_name(in),
                    (int)seed);
        if (verdict_stops_all(&v))
            _Exit(EXIT_FAILURE);
        fail();
    }
    sides_close(&on);
}

TEST(random_wgsl_agrees_on_every_side) {
    run_seeds(LANGUAGE_WGSL);
}

/* The simulator's estimates are off on purpose, so this program has no one right result. */
TEST(a_difference_is_caught) {
    arena mem = {0};
    program p = {LANGUAGE_WGSL, text_new(&mem), .group_size = 32, .groups = 1};
    text_printf(&p.source, "@group(0) @binding(0) var<storage> input: array<u32>;\n"
                           "@group(0) @binding(1) var<storage, read_write> output: array<f32>;\n"
                           "@compute @workgroup_size(32)\n"
                           "fn main(@builtin(local_invocation_index) i: u32) {\n"
                           "    output[i] = exp2(f32(input[i] & 255) / 77);\n}\n");
    sides on = {0};
    trial_data data;
    verdict v;
    trial_run(&on, &p, 1, &data, &v);
    assert_int_equal(v.outcome, OUTCOME_DIFFERED);
    assert_int_equal(v.side, SIDE_SIM);
    sides_close(&on);
    arena_free(&mem);
}

typedef struct search {
    arena mem;
    choice_node *root;
    size_t size;
} search;

static bool has_a_continue(void *context) {
    search *s = context;
    chooser c = choices_from_tree(&s->mem, s->root);
    text source = program_write_wgsl(&c).source;
    s->size = source.size;
    return strstr(source.data, "continue;");
}

TEST(the_shrinker_keeps_only_what_matters) {
    search s = {0};
    uint64_t seed = 0;
    do {
        chooser c = choices_from_seed(&s.mem, seed++);
        s.root = c.at;
        program_write_wgsl(&c);
    } while (!has_a_continue(&s) || s.size < 4000);
    choices_shrink(s.root, has_a_continue, &s);
    assert_true(has_a_continue(&s));
    assert_in_range(s.size, 0, 1500);
    arena_free(&s.mem);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_wgsl_agrees_on_every_side),
        cmocka_unit_test(a_difference_is_caught),
        cmocka_unit_test(the_shrinker_keeps_only_what_matters),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
