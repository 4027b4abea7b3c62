/* A first keel program: y = a x + y on the best device of this machine.
 *
 *   cc saxpy.c $(pkg-config --cflags --libs keel) && ./a.out */
#include <keel/keel.h>
#include <stdio.h>

static const char WGSL[] = "@group(0) @binding(0) var<storage> x: array<f32>;"
                           "@group(0) @binding(1) var<storage, read_write> y: array<f32>;"
                           "override a: f32;"
                           "@compute @workgroup_size(64)"
                           "fn main(@builtin(global_invocation_id) id: vec3u) {"
                           "    y[id.x] += a * x[id.x];" /* Threads past the end store nothing. */
                           "}";

int main(void) {
    float x[] = {1, 2, 3, 4}, y[] = {10, 20, 30, 40};
    keel_source source = {"saxpy.wgsl", WGSL, sizeof WGSL - 1};
    keel_compile_options options = KEEL_INIT(
        keel_compile_options, .constants = &(keel_constant){"a", "2"}, .constant_count = 1);
    keel_binding in[] = {{.name = "x"}, {.name = "y"}};
    keel_launch launch = KEEL_INIT(keel_launch, .bindings = in, .binding_count = 2, .threads = {4});
    keel_device *device = NULL;
    keel_module *module = NULL;
    keel_error err;

    /* Each call returns KEEL_OK, which is 0, or says in `err` what went wrong. */
    bool failed = keel_device_open("auto", NULL, &device, &err) ||
                  keel_module_compile(&source, &options, &module, &err) ||
                  keel_kernel_create(device, module, "main", &launch.kernel, &err) ||
                  keel_buffer_create(device, sizeof x, NULL, &in[0].buffer, &err) ||
                  keel_buffer_create(device, sizeof y, NULL, &in[1].buffer, &err) ||
                  keel_buffer_write(in[0].buffer, 0, x, sizeof x, &err) ||
                  keel_buffer_write(in[1].buffer, 0, y, sizeof y, &err) ||
                  keel_run(&launch, &err) || keel_buffer_read(in[1].buffer, 0, y, sizeof y, &err);
    if (failed)
        fprintf(stderr, "%s\n", err.message);
    else
        printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);

    keel_buffer_release(in[0].buffer);
    keel_buffer_release(in[1].buffer);
    keel_kernel_release(launch.kernel);
    keel_module_release(module);
    keel_device_release(device);
    return failed;
}
