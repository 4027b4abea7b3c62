/* A bench for tests of the NVIDIA driver alone: no runtime, and one fixed kernel for a compiler. */
#pragma once

#include "driver/nv/nv.h"
#include "support/test.h"

enum { MIRROR_STACK_BYTES = 64, GROUP_THREADS = 64 };

/* The mirror kernel:
 *     i = the thread's index; n = how many there are
 *     x = from[n - 1 - i]
 *     if (stack_offset) { store x at that offset in the stack, and load it again }
 *     to[i] = x + add */
typedef struct mirror_parameters {
    uint64_t to, from;
    uint32_t add, stack_offset;
} mirror_parameters;

#define PATIENCE_NS (20ULL * NS_PER_S)

/* One open device, with its queues and everything that a test has made on it. */
typedef struct bench {
    driver_device *device;
    const driver_ops *ops;
    driver_queue *queues[2];
    driver_memory *memories[8];
    driver_program *programs[4];
    driver_fence *fences[4];
    size_t memory_count, program_count, fence_count;
    keel_error err;
} bench;

#define BENCH_TEST(name) TEST_WITH(name, bench *b)

#define ON_BENCH(name) cmocka_unit_test_setup_teardown(name, bench_open, bench_close)

/* The device is the simulator, or the card whose id is the test's initial state. */
int bench_open(void **state);
int bench_close(void **state);
driver_memory *bench_memory(bench *b, uint64_t size_bytes, keel_memory kind, void *import);
driver_fence *bench_fence(bench *b, uint64_t value);
driver_program *bench_mirror(bench *b, uint32_t local_bytes);
driver_command mirror_command(const driver_program *program, const mirror_parameters *parameters,
                              uint32_t threads);
driver_command copy_command(uint64_t to, uint64_t from, uint64_t size_bytes);
driver_point bench_submit(bench *b, size_t queue, driver_submit work);
driver_point bench_submit_list(bench *b, size_t queue, driver_list *list);
keel_status bench_wait(bench *b, driver_point point, uint64_t timeout_ns);
void bench_finish(bench *b, driver_point point);
void bench_run(bench *b, driver_command *commands, size_t count);
