/* Measures keel beside CUDA on this machine's card, and prints Markdown tables. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "bench.h"

void die(const char *format, ...) {
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputc('\n', stderr);
    exit(1);
}

void *allocate(size_t size_bytes) {
    void *data = calloc(1, size_bytes);
    if (!data)
        die("no memory for %zu bytes", size_bytes);
    return data;
}

double now_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static int ascending(const void *left, const void *right) {
    double x = *(const double *)left, y = *(const double *)right;
    return (x > y) - (x < y);
}

double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, ascending);
    return values[count / 2];
}

int main(void) {
    keel_device *device;
    keel_error err;
    if (keel_device_open("gpu", NULL, &device, &err))
        die("%s", err.message);
    keel_device_info info = {.struct_size = sizeof info};
    keel_device_describe(device, &info);
    keel_device_release(device);
    printf("%s, %s\n\n", info.name, info.driver);

    /* First, while no process holds the card open. */
    compare_first_result();
    putchar('\n');
    compare_kernels();
    return 0;
}
