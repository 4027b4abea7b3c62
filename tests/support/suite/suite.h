/* The kernel suite. A case describes a job as plain data: a source, its passes, and each buffer's
 * contents before and after, the latter worked out on the host. Nothing here fails a test by
 * itself, so a test can also run a job that it expects to go wrong. */
#pragma once

#include "base/util.h"
#include "keel/keel.h"

enum { SUITE_MAX_BUFFERS = 8, SUITE_MAX_PASSES = 8 };

typedef enum suite_match {
    SUITE_EXACT,
    SUITE_NEAR_F32, /* Within `tolerance`: absolute for values below 1, and relative above. */
    SUITE_NEAR_F64,
    SUITE_NEAR_BYTES, /* Within `tolerance` steps. */
    SUITE_ANY_ORDER,  /* The same 32-bit words. */
    SUITE_ANYTHING,
} suite_match;

typedef struct suite_buffer {
    const char *name;
    size_t size_bytes;
    void *before;
    void *after; /* NULL if it must not change. */
    suite_match match;
    double tolerance;
    unsigned row_length; /* If not 0, messages name an element by its row and column. */
} suite_buffer;

typedef struct suite_pass {
    const char *entry;
    uint32_t groups[3];
    const char *indirect; /* If set, this buffer holds the counts of groups. */
} suite_pass;

typedef struct suite_job {
    const struct suite_case *origin;
    uint64_t seed;
    suite_buffer buffers[SUITE_MAX_BUFFERS];
    size_t buffer_count;
    suite_pass passes[SUITE_MAX_PASSES];
    size_t pass_count;
} suite_job;

typedef struct suite_lane suite_lane;

/* Either `describe` fills in the job, or the kernel is an entry point named as the case is, which
 * follows tests/kernels/lanes.wgsl, and `twin` does on the host what one of its threads does. */
typedef struct suite_case {
    const char *name;
    const char *file; /* From the root of the project. */
    void (*describe)(suite_job *job);
    void (*twin)(suite_lane *lane);
} suite_case;

/* NULL past the last one. */
const suite_case *suite_case_at(size_t index);

suite_job suite_job_create(const suite_case *origin);
void suite_job_release(suite_job *job);

keel_status suite_compile(const suite_job *job, keel_module **out, keel_error *err);

/* Runs the passes and compares every buffer, and the bytes around it. A wrong value gives
 * KEEL_BAD_INPUT, and `err` says where it is. */
keel_status suite_run(const suite_job *job, keel_device *device, keel_module *module,
                      keel_error *err);
