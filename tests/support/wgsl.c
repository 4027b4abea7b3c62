#include "support/wgsl.h"

#include <stdlib.h>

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

static keel_binding bind_data(keel_device *device, const char *name, const void *data,
                              size_t size_bytes) {
    keel_error err;
    keel_binding binding = {.name = name};
    keel_buffer_options options = KEEL_INIT(keel_buffer_options, .data = data);
    assert_ok(keel_buffer_create(device, size_bytes, &options, &binding.buffer, &err), err);
    return binding;
}

void test_run_wgsl(test_wgsl_run run) {
    const char *chosen = getenv("KEEL_TEST_DEVICE");
    keel_error err;
    keel_device *device;
    keel_module *module;
    keel_source source = {"test.wgsl", run.source, strlen(run.source)};
    assert_ok(keel_device_open(chosen ? chosen : "cpu", NULL, &device, &err), err);
    assert_ok(keel_module_compile(&source, NULL, &module, &err), err);

    keel_binding bindings[2] = {bind_data(device, "out", run.out, run.out_bytes)};
    if (run.in)
        bindings[1] = bind_data(device, "in", run.in, run.in_bytes);
    keel_launch launch = KEEL_INIT(keel_launch, .bindings = bindings,
                                   .binding_count = run.in ? 2 : 1, .bytes = run.push_constants,
                                   .byte_count = run.push_constant_bytes, .threads = {run.threads});
    assert_ok(keel_kernel_create(device, module, NULL, &launch.kernel, &err), err);
    assert_ok(keel_run(&launch, &err), err);
    assert_ok(keel_buffer_read(bindings[0].buffer, 0, run.out, run.out_bytes, &err), err);

    keel_buffer_release(bindings[0].buffer);
    keel_buffer_release(bindings[1].buffer);
    keel_kernel_release(launch.kernel);
    keel_module_release(module);
    keel_device_release(device);
}
