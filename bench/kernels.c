/* Kernel speed. Every side's result must agree with CUDA's before it is timed. The sides then take
 * turns, so that they meet the same clocks and temperature, and each gives its median. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "bench.h"

enum { SAXPY = 1 << 26, MATRIX = 4096, BODIES = 132 * 1024 };

static const benchmark BENCHMARKS[] = {
    {"saxpy",
     "main",
     {{"x", SAXPY, 1}, {"y", SAXPY, 1}},
     "a",
     {{.f = 2}},
     {SAXPY / 256, 1},
     {256, 1}},
    {"matmul",
     "main",
     {{"a", MATRIX *MATRIX, 1}, {"b", MATRIX *MATRIX, 1}, {"c", MATRIX *MATRIX, 1}},
     "size",
     {{MATRIX}, {MATRIX}, {MATRIX}},
     {MATRIX / 64, MATRIX / 64},
     {16, 16}},
    {"nbody",
     "kick",
     {{"bodies", BODIES, 4}, {"velocities", BODIES, 4}},
     "settings",
     {{.f = 0.001F}, {.f = 0.05F}},
     {BODIES / 256, 1},
     {256, 1}},
};

static const side *const SIDES[] = {&CUDA_SIDE, &KEEL_SIDE, &CUBIN_SIDE};
enum { SIDE_COUNT = sizeof SIDES / sizeof SIDES[0], ROUNDS = 9 };

/* An idle card takes 0.4 s of work to reach its full clock. */
static const double WARM_SECONDS = 1, BATCH_SECONDS = 0.05;
static const double TOLERANCE = 1e-5; /* Of the difference's norm, against the result's. */

static keel_module *compile_example(const char *name) {
    static char text[1 << 16];
    char path[4096];
    snprintf(path, sizeof path, SOURCE_DIR "/examples/%s.wgsl", name);
    FILE *file = fopen(path, "rb");
    if (!file)
        die("cannot read %s", path);
    keel_source source = {path, text, fread(text, 1, sizeof text, file)};
    fclose(file);

    keel_module *module;
    keel_error err;
    if (keel_module_compile(&source, NULL, &module, &err))
        die("%s", err.message);
    return module;
}

static job make_job(const benchmark *what) {
    job work = {.what = what, .module = compile_example(what->name)};
    unsigned short seed[3] = {1, 2, 3};
    for (size_t i = 0; i < MAX_BUFFERS && what->buffers[i].name; i++, work.buffer_count++) {
        size_t count = (size_t)what->buffers[i].elements * what->buffers[i].element_floats;
        work.bytes[i] = count * sizeof(float);
        work.inputs[i] = allocate(work.bytes[i]);
        for (size_t at = 0; at < count; at++)
            work.inputs[i][at] = (float)erand48(seed);
    }
    return work;
}

static void check_results(const job *work, void *const *states) {
    size_t bytes = work->bytes[work->buffer_count - 1];
    float *expected = allocate(bytes), *found = allocate(bytes);
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        SIDES[i]->run(states[i], 1);
        SIDES[i]->read_result(states[i], i ? found : expected);
        double difference = 0, norm = 0;
        for (size_t at = 0; i && at < bytes / sizeof(float); at++) {
            difference += pow((double)found[at] - expected[at], 2);
            norm += pow(expected[at], 2);
        }
        if (i && !(sqrt(difference / norm) <= TOLERANCE))
            die("%s: %s differs from CUDA by %g", work->what->name, SIDES[i]->name,
                sqrt(difference / norm));
    }
    free(expected);
    free(found);
}

static double seconds_each(const side *who, void *state, unsigned count) {
    double start = now_seconds();
    who->run(state, count);
    return (now_seconds() - start) / count;
}

static void compare(const benchmark *what) {
    job work = make_job(what);
    void *states[SIDE_COUNT];
    for (size_t i = 0; i < SIDE_COUNT; i++)
        states[i] = SIDES[i]->prepare(&work);
    check_results(&work, states);

    double once = 0;
    for (double start = now_seconds(); now_seconds() - start < WARM_SECONDS;)
        once = seconds_each(SIDES[0], states[0], 4);
    unsigned batch = (unsigned)ceil(BATCH_SECONDS / once);

    double seconds[SIDE_COUNT][ROUNDS], typical[SIDE_COUNT];
    for (size_t round = 0; round < ROUNDS; round++)
        for (size_t i = 0; i < SIDE_COUNT; i++)
            seconds[i][round] = seconds_each(SIDES[i], states[i], batch);
    for (size_t i = 0; i < SIDE_COUNT; i++) {
        typical[i] = median(seconds[i], ROUNDS);
        SIDES[i]->finish(states[i]);
    }
    printf("| %s | %.1f | %.1f | %.2f | %.1f |\n", what->name, typical[0] * 1e6, typical[1] * 1e6,
           typical[0] / typical[1], typical[2] * 1e6);

    for (size_t i = 0; i < work.buffer_count; i++)
        free(work.inputs[i]);
    keel_module_release(work.module);
}

void compare_kernels(void) {
    printf("| kernel | CUDA, µs | keel, µs | keel's speed | %s, µs |\n|---|---|---|---|---|\n",
           CUBIN_SIDE.name);
    for (size_t i = 0; i < sizeof BENCHMARKS / sizeof BENCHMARKS[0]; i++)
        compare(&BENCHMARKS[i]);
}
