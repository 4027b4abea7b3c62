/* The few calls of the CUDA driver API that a launch needs, declared as cuda.h does. */
#include "fuzz/cuda.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

enum { CUDA_ERROR_NOT_READY = 600, CU_JIT_ERROR_LOG_BUFFER = 5, CU_JIT_ERROR_LOG_BUFFER_BYTES = 6 };
enum { POLL_NS = 50000 };

typedef struct cuda {
    int (*init)(unsigned flags);
    int (*get_device)(int *device, int ordinal);
    int (*retain_context)(void **context, int device);
    int (*set_context)(void *context);
    int (*allocate)(uint64_t *address, size_t size_bytes);
    int (*upload)(uint64_t to, const void *from, size_t size_bytes);
    int (*download)(void *to, uint64_t from, size_t size_bytes);
    int (*load)(void **module, const void *image, unsigned count, int *options, void **values);
    int (*unload)(void *module);
    int (*get_function)(void **function, void *module, const char *name);
    int (*launch)(void *function, unsigned groups_x, unsigned groups_y, unsigned groups_z,
                  unsigned size_x, unsigned size_y, unsigned size_z, unsigned shared_bytes,
                  void *stream, void **arguments, void **extra);
    int (*query)(void *stream);
    uint64_t input, output;
} cuda;

static const struct {
    const char *name;
    size_t offset;
} CALLS[] = {
    {"cuInit", offsetof(cuda, init)},
    {"cuDeviceGet", offsetof(cuda, get_device)},
    {"cuDevicePrimaryCtxRetain", offsetof(cuda, retain_context)},
    {"cuCtxSetCurrent", offsetof(cuda, set_context)},
    {"cuMemAlloc_v2", offsetof(cuda, allocate)},
    {"cuMemcpyHtoD_v2", offsetof(cuda, upload)},
    {"cuMemcpyDtoH_v2", offsetof(cuda, download)},
    {"cuModuleLoadDataEx", offsetof(cuda, load)},
    {"cuModuleUnload", offsetof(cuda, unload)},
    {"cuModuleGetFunction", offsetof(cuda, get_function)},
    {"cuLaunchKernel", offsetof(cuda, launch)},
    {"cuStreamQuery", offsetof(cuda, query)},
};

static bool succeeds(int result, const char *call, keel_error *err) {
    if (result)
        error_set(err, KEEL_DEVICE_ERROR, "%s gave CUDA error %d", call, result);
    return !result;
}
#define SUCCEEDS(call) succeeds(call, #call, err)

static bool start(cuda *api, keel_error *err) {
    setenv("CUDA_CACHE_DISABLE", "1", true); /* No program comes twice. */
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    for (size_t i = 0; i < COUNT_OF(CALLS); i++) {
        void *symbol = library ? dlsym(library, CALLS[i].name) : NULL;
        if (!symbol) {
            error_set(err, KEEL_NO_DEVICE, "%s", dlerror());
            return false;
        }
        memcpy((char *)api + CALLS[i].offset, &symbol, sizeof symbol);
    }
    int device;
    void *context;
    return SUCCEEDS(api->init(0)) && SUCCEEDS(api->get_device(&device, 0)) &&
           SUCCEEDS(api->retain_context(&context, device)) && SUCCEEDS(api->set_context(context)) &&
           SUCCEEDS(api->allocate(&api->input, INPUT_WORDS * sizeof(uint32_t))) &&
           SUCCEEDS(api->allocate(&api->output, OUTPUT_WORDS * sizeof(uint32_t)));
}

static int wait_until_idle(const cuda *api, uint64_t timeout_ns) {
    int result = api->query(NULL);
    for (uint64_t ns = 0; result == CUDA_ERROR_NOT_READY && ns < timeout_ns; ns += POLL_NS) {
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
        result = api->query(NULL);
    }
    return result;
}

outcome cuda_run(cuda **state, const program *p, const trial_data *data, uint64_t timeout_ns,
                 uint32_t *result, keel_error *err) {
    if (!*state && !((*state = calloc(1, sizeof **state)) && start(*state, err)))
        return OUTCOME_FAULTED;
    cuda *api = *state;
    char log[1024] = "";
    void *module, *kernel;
    int code = api->load(&module, p->source.data, 2,
                         (int[]){CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_BYTES},
                         (void *[]){log, (void *)sizeof log});
    if (code) {
        error_set(err, KEEL_BAD_INPUT, "CUDA error %d: %s", code, log);
        return OUTCOME_REFUSED;
    }
    void *arguments[] = {&api->input, &api->output};
    bool ran = SUCCEEDS(api->get_function(&kernel, module, "fuzz")) &&
               SUCCEEDS(api->upload(api->input, data->input, sizeof data->input)) &&
               SUCCEEDS(api->upload(api->output, data->before, sizeof data->before)) &&
               SUCCEEDS(api->launch(kernel, p->groups, 1, 1, p->group_size, 1, 1, 0, NULL,
                                    arguments, NULL)) &&
               SUCCEEDS(wait_until_idle(api, timeout_ns)) &&
               SUCCEEDS(api->download(result, api->output, sizeof data->after)) &&
               SUCCEEDS(api->unload(module));
    return ran ? OUTCOME_PASSED : OUTCOME_FAULTED;
}
