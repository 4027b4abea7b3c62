/* A benchmark is one job that several sides run: keel, and its peers. */
#pragma once

#include <keel/keel.h>

enum { MAX_BUFFERS = 4, MAX_SETTING_WORDS = 8 };

typedef struct bench_buffer {
    const char *name;
    uint32_t elements, element_floats; /* It starts with seeded floats from 0 to 1. */
} bench_buffer;

typedef struct benchmark {
    const char *name; /* Of the example, and of its CUDA twin. */
    const char *entry;
    bench_buffer buffers[MAX_BUFFERS]; /* The last holds the result. */
    const char *settings_name;         /* A uniform buffer in WGSL; an argument in CUDA. */
    union {
        uint32_t u;
        float f;
    } settings[MAX_SETTING_WORDS];
    uint32_t groups[2], group_size[2];
} benchmark;

/* What a side needs to run a benchmark. */
typedef struct job {
    const benchmark *what;
    size_t buffer_count;
    float *inputs[MAX_BUFFERS];
    size_t bytes[MAX_BUFFERS];
    keel_module *module;
} job;

typedef struct side {
    const char *name;
    void *(*prepare)(const job *work);
    /* Launches the kernel `count` times, each after the last, and waits. */
    void (*run)(void *state, unsigned count);
    void (*read_result)(void *state, float *result);
    void (*finish)(void *state);
} side;

/* keel's code on keel's driver; nvcc's code on CUDA's; keel's cubin on CUDA's. */
extern const side KEEL_SIDE, CUDA_SIDE, CUBIN_SIDE;

__attribute__((format(printf, 1, 2))) _Noreturn void die(const char *format, ...);
void *allocate(size_t size_bytes);
double now_seconds(void);
double median(double *values, size_t count);

/* Each prints its table. */
void compare_kernels(void);
void compare_first_result(void);
