/* Runs a benchmark through keel's public API. */
#include <stdlib.h>

#include "bench.h"

static const uint64_t TIMEOUT_NS = 20000000000;

typedef struct state {
    const job *work;
    keel_device *device;
    keel_queue *queue;
    keel_fence *fence;
    keel_binding bindings[MAX_BUFFERS + 1];
    keel_launch launch;
    keel_list *list;
    unsigned list_count;
    keel_error err;
} state;

static void check(const state *s, keel_status status) {
    if (status != KEEL_OK)
        die("keel: %s", s->err.message);
}

static void add_binding(state *s, const char *name, const void *data, size_t size_bytes) {
    keel_binding *binding = &s->bindings[s->launch.binding_count++];
    binding->name = name;
    check(s,
          keel_buffer_create(s->device, size_bytes, &KEEL_INIT(keel_buffer_options, .data = data),
                             &binding->buffer, &s->err));
}

static void *prepare(const job *work) {
    const benchmark *what = work->what;
    state *s = allocate(sizeof *s);
    s->work = work;
    s->launch = KEEL_INIT(keel_launch, .bindings = s->bindings,
                          .groups = {what->groups[0], what->groups[1]});
    check(s, keel_device_open("gpu", &KEEL_INIT(keel_device_options, .timeout_ns = TIMEOUT_NS),
                              &s->device, &s->err));
    check(s, keel_queue_create(s->device, &s->queue, &s->err));
    check(s, keel_fence_create(s->device, 0, &s->fence, &s->err));
    check(s, keel_kernel_create(s->device, work->module, what->entry, &s->launch.kernel, &s->err));
    for (size_t i = 0; i < work->buffer_count; i++)
        add_binding(s, what->buffers[i].name, work->inputs[i], work->bytes[i]);
    add_binding(s, what->settings_name, what->settings, sizeof what->settings);
    return s;
}

static void run(void *context, unsigned count) {
    state *s = context;
    if (s->list_count != count) {
        keel_list_release(s->list);
        check(s, keel_list_create(s->device, NULL, &s->list, &s->err));
        for (s->list_count = 0; s->list_count < count; s->list_count++)
            check(s, keel_list_launch(s->list, &s->launch, &s->err));
    }
    keel_point done = {s->fence, keel_fence_value(s->fence) + 1};
    keel_submit submit = KEEL_INIT(keel_submit, .lists = &s->list, .list_count = 1,
                                   .signals = &done, .signal_count = 1);
    check(s, keel_queue_submit(s->queue, &submit, &s->err));
    check(s, keel_fence_wait(&done, 1, KEEL_WAIT_ALL, TIMEOUT_NS, &s->err));
}

static void read_result(void *context, float *result) {
    state *s = context;
    size_t last = s->work->buffer_count - 1;
    check(s, keel_buffer_read(s->bindings[last].buffer, 0, result, s->work->bytes[last], &s->err));
}

static void finish(void *context) {
    state *s = context;
    for (size_t i = 0; i < s->launch.binding_count; i++)
        keel_buffer_release(s->bindings[i].buffer);
    keel_list_release(s->list);
    keel_kernel_release(s->launch.kernel);
    keel_fence_release(s->fence);
    keel_queue_release(s->queue);
    keel_device_release(s->device);
    free(s);
}

const side KEEL_SIDE = {"keel", prepare, run, read_result, finish};
