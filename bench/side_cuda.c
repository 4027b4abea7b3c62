/* Runs a benchmark through the CUDA driver, with nvcc's cubin or with keel's. */
#include <cuda.h>
#include <stdlib.h>
#include <string.h>

#include "bench.h"

typedef struct state {
    const job *work;
    CUdevice device;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr buffers[MAX_BUFFERS + 1];
    void *arguments[MAX_BUFFERS + 2];
    /* The one argument of a keel cubin; see docs/command.md. */
    struct {
        uint64_t address;
        uint32_t length, unused;
    } block[MAX_BUFFERS + 1];
} state;

static void check(CUresult result, const char *call) {
    const char *name = "an unknown error";
    if (result == CUDA_SUCCESS)
        return;
    cuGetErrorName(result, &name);
    die("%s: %s", call, name);
}
#define CHECK(call) check(call, #call)

static CUdeviceptr upload(const void *data, size_t size_bytes) {
    CUdeviceptr buffer = 0;
    CHECK(cuMemAlloc(&buffer, size_bytes));
    CHECK(cuMemcpyHtoD(buffer, data, size_bytes));
    return buffer;
}

static state *start(const job *work) {
    state *s = allocate(sizeof *s);
    s->work = work;
    CUcontext context;
    CHECK(cuInit(0));
    CHECK(cuDeviceGet(&s->device, 0));
    CHECK(cuDevicePrimaryCtxRetain(&context, s->device));
    CHECK(cuCtxSetCurrent(context));
    for (size_t i = 0; i < work->buffer_count; i++)
        s->buffers[i] = upload(work->inputs[i], work->bytes[i]);
    s->buffers[work->buffer_count] = upload(work->what->settings, sizeof work->what->settings);
    return s;
}

static void *prepare_twin(const job *work) {
    state *s = start(work);
    CHECK(cuModuleLoad(&s->module, BUILD_DIR "/bench/twins.cubin"));
    CHECK(cuModuleGetFunction(&s->kernel, s->module, work->what->name));
    for (size_t i = 0; i < work->buffer_count; i++)
        s->arguments[i] = &s->buffers[i];
    s->arguments[work->buffer_count] = (void *)work->what->settings;
    s->arguments[work->buffer_count + 1] = (void *)&work->what->buffers[0].elements;
    return s;
}

static void *prepare_keel_cubin(const job *work) {
    state *s = start(work);
    const char *target = "sm_90";
    keel_emit_options options = KEEL_INIT(keel_emit_options, .format = KEEL_FORMAT_CUBIN,
                                          .targets = &target, .target_count = 1);
    const keel_entry *entry = NULL;
    void *cubin = NULL;
    size_t size_bytes;
    keel_error err;
    if (keel_module_find_entry(work->module, work->what->entry, &entry, &err) ||
        keel_module_emit(work->module, &options, &cubin, &size_bytes, &err))
        die("keel: %s", err.message);
    CHECK(cuModuleLoadData(&s->module, cubin));
    CHECK(cuModuleGetFunction(&s->kernel, s->module, entry->name));
    free(cubin);

    for (size_t slot = 0; slot < entry->parameter_count; slot++) {
        size_t i = 0;
        while (i < work->buffer_count &&
               strcmp(work->what->buffers[i].name, entry->parameters[slot]->name) != 0)
            i++;
        s->block[slot].address = s->buffers[i];
        s->block[slot].length = i < work->buffer_count ? work->what->buffers[i].elements : 0;
    }
    s->arguments[0] = s->block;
    return s;
}

static void run(void *context, unsigned count) {
    state *s = context;
    const benchmark *what = s->work->what;
    for (unsigned i = 0; i < count; i++)
        CHECK(cuLaunchKernel(s->kernel, what->groups[0], what->groups[1], 1, what->group_size[0],
                             what->group_size[1], 1, 0, NULL, s->arguments, NULL));
    CHECK(cuStreamSynchronize(NULL));
}

static void read_result(void *context, float *result) {
    const state *s = context;
    size_t last = s->work->buffer_count - 1;
    CHECK(cuMemcpyDtoH(result, s->buffers[last], s->work->bytes[last]));
}

static void finish(void *context) {
    state *s = context;
    for (size_t i = 0; i <= s->work->buffer_count; i++)
        CHECK(cuMemFree(s->buffers[i]));
    CHECK(cuModuleUnload(s->module));
    CHECK(cuDevicePrimaryCtxRelease(s->device));
    free(s);
}

const side CUDA_SIDE = {"CUDA", prepare_twin, run, read_result, finish};
const side CUBIN_SIDE = {"keel's cubin under CUDA", prepare_keel_cubin, run, read_result, finish};
