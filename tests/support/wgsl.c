#include "support/wgsl.h"

#include "ir/validate.h"

typedef struct compile {
    keel_source source;
    const wgsl_options *options;
    ir_module *module;
} compile;

static void compile_and_validate(arena *mem, void *context) {
    compile *job = context;
    job->module = wgsl_compile(mem, &job->source, job->options);
    ir_validate(job->module);
}

keel_status test_compile_wgsl(arena *mem, const char *source, const wgsl_options *options,
                              ir_module **out, keel_error *err) {
    compile job = {{"test.wgsl", source, strlen(source)}, options, NULL};
    keel_status status = arena_try(mem, compile_and_validate, &job, err);
    if (out)
        *out = job.module;
    return status;
}
