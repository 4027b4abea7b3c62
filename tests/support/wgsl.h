/* Compiles WGSL text for the front end's tests. */
#pragma once

#include "front/wgsl/wgsl.h"
#include "support/test.h"

/* Also validates. The file is called "test.wgsl". `options` and `out` may be NULL. */
keel_status test_compile_wgsl(arena *mem, const char *source, const wgsl_options *options,
                              ir_module **out, keel_error *err);
