/* Runs a job through the public API alone, and judges its buffers. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/error.h"
#include "support/suite/describe.h"
#include "support/test.h"

/* Each binding lies between two guards, so an access out of range meets poison and no fault. */
enum { GUARD_BYTES = 256, TIMEOUT_S = 60 };

static keel_source read_source(const char *file) {
    char path[1024];
    snprintf(path, sizeof path, "%s/%s", SOURCE_DIR, file);
    keel_source source = {.name = file};
    source.data = test_read_file(path, &source.size);
    return source;
}

keel_status suite_compile(const suite_job *job, keel_module **out, keel_error *err) {
    const char *file = job->origin->file;
    keel_source source = read_source(file), lanes = read_source(KERNELS "lanes.wgsl");
    keel_compile_options options =
        KEEL_INIT(keel_compile_options, .helpers = &lanes,
                  .helper_count = !strncmp(file, KERNELS, strlen(KERNELS)));
    keel_status status = keel_module_compile(&source, &options, out, err);
    free((void *)source.data);
    free((void *)lanes.data);
    return status;
}

/* ---- Comparing ---- */

static size_t element_bytes(suite_match match) {
    return match == SUITE_NEAR_F64 ? sizeof(double) : match == SUITE_NEAR_BYTES ? 1 : sizeof(float);
}

static uint64_t bits_at(const suite_buffer *buffer, const uint8_t *data, size_t index) {
    uint64_t bits = 0;
    memcpy(&bits, data + index * element_bytes(buffer->match), element_bytes(buffer->match));
    return bits;
}

static double value_of(suite_match match, uint64_t bits) {
    return match == SUITE_NEAR_F64   ? f64_from_bits(bits)
           : match == SUITE_NEAR_F32 ? f32_from_bits((uint32_t)bits)
                                     : (double)bits;
}

static bool agree(const suite_buffer *buffer, uint64_t got, uint64_t expected) {
    double x = value_of(buffer->match, got), y = value_of(buffer->match, expected);
    double scale = buffer->match == SUITE_NEAR_BYTES ? 1 : fmax(1, fabs(y));
    return got == expected || (buffer->tolerance > 0 && fabs(x - y) <= buffer->tolerance * scale);
}

static int compare_words(const void *a, const void *b) {
    uint32_t x = *(const uint32_t *)a, y = *(const uint32_t *)b;
    return (x > y) - (x < y);
}

static keel_status compare(const suite_buffer *buffer, uint8_t *data, keel_error *err) {
    size_t count = buffer->size_bytes / element_bytes(buffer->match), wrong = 0, first = 0;
    uint8_t *after = buffer->after ? buffer->after : buffer->before;
    if (buffer->match == SUITE_ANY_ORDER) {
        qsort(data, count, sizeof(uint32_t), compare_words);
        qsort(after, count, sizeof(uint32_t), compare_words);
    }
    for (size_t i = 0; i < count && buffer->match != SUITE_ANYTHING; i++)
        if (!agree(buffer, bits_at(buffer, data, i), bits_at(buffer, after, i)) && !wrong++)
            first = i;
    if (!wrong)
        return KEEL_OK;

    char where[64];
    if (buffer->row_length)
        snprintf(where, sizeof where, "thread %zu, result %zu", first / buffer->row_length,
                 first % buffer->row_length);
    else
        snprintf(where, sizeof where, "%zu", first);
    uint64_t got = bits_at(buffer, data, first), expected = bits_at(buffer, after, first);
    return error_set(err, KEEL_BAD_INPUT,
                     "%s[%s] is %.17g (%#" PRIx64 "), not %.17g (%#" PRIx64 "); %zu of %zu differ",
                     buffer->name, where, value_of(buffer->match, got), got,
                     value_of(buffer->match, expected), expected, wrong, count);
}

/* ---- Running ---- */

static keel_status upload(const suite_buffer *buffer, keel_device *device, keel_binding *binding,
                          keel_error *err) {
    size_t size = buffer->size_bytes + 2 * GUARD_BYTES;
    uint8_t *image = memset(malloc(size), SUITE_POISON, size);
    memcpy(image + GUARD_BYTES, buffer->before, buffer->size_bytes);
    *binding = (keel_binding){
        .name = buffer->name, .offset_bytes = GUARD_BYTES, .size_bytes = buffer->size_bytes};
    keel_status status = keel_buffer_create(
        device, size, &KEEL_INIT(keel_buffer_options, .data = image), &binding->buffer, err);
    free(image);
    return status;
}

static keel_status check(const suite_buffer *buffer, keel_buffer *copy, keel_error *err) {
    size_t size = keel_buffer_size(copy);
    uint8_t *image = malloc(size);
    keel_status status = keel_buffer_read(copy, 0, image, size, err);
    for (size_t i = 0; status == KEEL_OK && i < GUARD_BYTES; i++)
        if (image[i] != SUITE_POISON || image[size - 1 - i] != SUITE_POISON)
            status = error_set(err, KEEL_BAD_INPUT, "a store landed outside %s", buffer->name);
    if (status == KEEL_OK)
        status = compare(buffer, image + GUARD_BYTES, err);
    free(image);
    return status;
}

typedef struct execution {
    const suite_job *job;
    keel_device *device;
    keel_module *module;
    keel_binding bindings[SUITE_MAX_BUFFERS];
    keel_list *list;
} execution;

static keel_status record(execution *run, const suite_pass *pass, keel_error *err) {
    keel_launch launch =
        KEEL_INIT(keel_launch, .bindings = run->bindings, .binding_count = run->job->buffer_count);
    for (size_t i = 0; pass->indirect && i < launch.binding_count; i++)
        if (!strcmp(run->bindings[i].name, pass->indirect)) {
            launch.indirect = run->bindings[i].buffer;
            launch.indirect_offset_bytes = GUARD_BYTES;
        }
    if (!pass->indirect)
        memcpy(launch.groups, pass->groups, sizeof launch.groups);

    keel_status status =
        keel_kernel_create(run->device, run->module, pass->entry, &launch.kernel, err);
    if (status == KEEL_OK)
        status = keel_list_launch(run->list, &launch, err);
    keel_kernel_release(launch.kernel);
    return status;
}

static keel_status submit_and_wait(execution *run, keel_error *err) {
    keel_queue *queue = NULL;
    keel_point done = {.value = 1};
    keel_submit submit = KEEL_INIT(keel_submit, .lists = &run->list, .list_count = 1,
                                   .signals = &done, .signal_count = 1);
    keel_status status = keel_queue_create(run->device, &queue, err);
    if (status == KEEL_OK)
        status = keel_fence_create(run->device, 0, &done.fence, err);
    if (status == KEEL_OK)
        status = keel_queue_submit(queue, &submit, err);
    if (status == KEEL_OK)
        status = keel_fence_wait(&done, 1, KEEL_WAIT_ALL, TIMEOUT_S * UINT64_C(1000000000), err);
    keel_fence_release(done.fence);
    keel_queue_release(queue);
    return status;
}

keel_status suite_run(const suite_job *job, keel_device *device, keel_module *module,
                      keel_error *err) {
    execution run = {.job = job, .device = device, .module = module};
    keel_status status = keel_list_create(device, NULL, &run.list, err);
    for (size_t i = 0; status == KEEL_OK && i < job->buffer_count; i++)
        status = upload(&job->buffers[i], device, &run.bindings[i], err);
    for (size_t i = 0; status == KEEL_OK && i < job->pass_count; i++)
        status = record(&run, &job->passes[i], err);
    if (status == KEEL_OK)
        status = submit_and_wait(&run, err);
    for (size_t i = 0; status == KEEL_OK && i < job->buffer_count; i++)
        status = check(&job->buffers[i], run.bindings[i].buffer, err);

    keel_list_release(run.list);
    for (size_t i = 0; i < job->buffer_count; i++)
        keel_buffer_release(run.bindings[i].buffer);
    return status;
}
