/* Compiles and runs WGSL text for the front end's tests. */
#pragma once

#include "front/wgsl/wgsl.h"
#include "support/test.h"

/* Also validates. The file is called "test.wgsl". `options` and `out` may be NULL. */
keel_status test_compile_wgsl(arena *mem, const char *source, const wgsl_options *options,
                              ir_module **out, keel_error *err);

/* Runs the only entry point on the device that KEEL_TEST_DEVICE names, else on the CPU. It may use
 * the buffers `in` and `out`; `out` is written to the device first, and read back after. */
typedef struct test_wgsl_run {
    const char *source;
    uint32_t threads;
    const void *in, *push_constants;
    void *out;
    size_t in_bytes, push_constant_bytes, out_bytes;
} test_wgsl_run;

void test_run_wgsl(test_wgsl_run run);
