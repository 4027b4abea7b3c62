/* The WGSL front end: source text to structured IR. docs/wgsl.md says what it accepts. */
#pragma once

#include "ir/ir.h"

typedef struct wgsl_options {
    const keel_source *helpers; /* More files, which share the main file's scope. */
    size_t helper_count;
    const keel_constant *constants; /* Values for overrides. */
    size_t constant_count;
    /* For keel's math library: every function is emitted, float operations are exact, and
     * `__NAME(...)` is the operation NAME of ops.def. */
    bool library;
} wgsl_options;

/* The module has its entries, interfaces and reflection, and keeps no pointer into the arguments.
 * Fails through the arena with a located message. `options` may be NULL. */
ir_module *wgsl_compile(arena *mem, const keel_source *source, const wgsl_options *options);
