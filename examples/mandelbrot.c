/* Draws the Mandelbrot set with mandelbrot.wgsl, and saves it as a PPM picture.
 *
 *   build/examples/mandelbrot examples/mandelbrot.wgsl mandelbrot.ppm */
#include <keel/keel.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 1200, HEIGHT = 800, MAX_SOURCE_BYTES = 1 << 16 };

/* Laid out as the kernel's View is; `keel inspect` shows the offsets. */
typedef struct view {
    float centre[2];
    uint32_t size[2];
    float width;
    uint32_t max_steps;
} view;

typedef struct pixel {
    uint8_t colour[3], alpha;
} pixel;

static void must(keel_status status, const keel_error *err) {
    if (status != KEEL_OK) {
        fprintf(stderr, "%s\n", err->message);
        exit(EXIT_FAILURE);
    }
}

static _Noreturn void fail_on(const char *path) {
    perror(path);
    exit(EXIT_FAILURE);
}

static keel_kernel *load_kernel(keel_device *device, const char *path) {
    char text[MAX_SOURCE_BYTES];
    FILE *file = fopen(path, "rb");
    if (!file)
        fail_on(path);
    keel_source source = {path, text, fread(text, 1, sizeof text, file)};
    fclose(file);

    keel_error err;
    keel_module *module;
    keel_kernel *kernel;
    must(keel_module_compile(&source, NULL, &module, &err), &err);
    must(keel_kernel_create(device, module, NULL, &kernel, &err), &err);
    keel_module_release(module);
    return kernel;
}

static void save_picture(const char *path, const pixel *pixels) {
    FILE *file = fopen(path, "wb");
    if (!file)
        fail_on(path);
    fprintf(file, "P6\n%d %d\n255\n", WIDTH, HEIGHT);
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        fwrite(pixels[i].colour, sizeof pixels[i].colour, 1, file);
    if (ferror(file) || fclose(file))
        fail_on(path);
}

int main(int argc, char **argv) {
    if (argc != 3) {
        fprintf(stderr, "usage: %s mandelbrot.wgsl PICTURE.ppm\n", argv[0]);
        return EXIT_FAILURE;
    }
    keel_error err;
    keel_device *device;
    must(keel_device_open("auto", NULL, &device, &err), &err);

    /* The kernel writes the pixels straight into host memory, so they need no copy. */
    view whole_set = {
        .centre = {-0.7F, 0}, .size = {WIDTH, HEIGHT}, .width = 3.6F, .max_steps = 256};
    keel_buffer_options filled = KEEL_INIT(keel_buffer_options, .data = &whole_set);
    keel_buffer_options mapped = KEEL_INIT(keel_buffer_options, .memory = KEEL_MEMORY_HOST);
    keel_buffer *settings, *pixels;
    must(keel_buffer_create(device, sizeof whole_set, &filled, &settings, &err), &err);
    must(keel_buffer_create(device, sizeof(pixel[HEIGHT][WIDTH]), &mapped, &pixels, &err), &err);

    keel_binding bindings[] = {{.name = "view", .buffer = settings},
                               {.name = "pixels", .buffer = pixels}};
    keel_launch launch =
        KEEL_INIT(keel_launch, .kernel = load_kernel(device, argv[1]), .bindings = bindings,
                  .binding_count = 2, .threads = {WIDTH, HEIGHT});
    must(keel_run(&launch, &err), &err);
    save_picture(argv[2], keel_buffer_mapping(pixels));
    printf("saved %s\n", argv[2]);

    keel_kernel_release(launch.kernel);
    keel_buffer_release(pixels);
    keel_buffer_release(settings);
    keel_device_release(device);
    return EXIT_SUCCESS;
}
