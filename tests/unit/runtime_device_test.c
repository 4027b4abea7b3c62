/* Choosing a device, and what the system can refuse. The simulator plays each kind of machine. */
#include "support/rig.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#include "driver/nv/nv.h"
#include "hw/nv_rm.h"
#include "sim/sim.h"

#define SIM "sim:sm_90"

PRINTF_LIKE(1) static void simulate(const char *format, ...) {
    char settings[128];
    va_list args;
    va_start(args, format);
    vsnprintf(settings, sizeof settings, format, args);
    va_end(args);
    setenv("KEEL_SIM", settings, true);
}

static int clear_environment(UNUSED void **state) {
    return unsetenv("KEEL_SIM") | unsetenv("KEEL_NV_BRANCH") | unsetenv("KEEL_NV_MAP") |
           unsetenv("KEEL_DEVICE") | setenv("CUDA_VISIBLE_DEVICES", "", true);
}

static void assert_open_fails(const char *id, keel_status status, const char *message) {
    keel_device *device;
    keel_error err;
    assert_int_equal(keel_device_open(id, NULL, &device, &err), status);
    assert_null(device);
    assert_contains(err.message, message);
}

static void assert_opens(const char *id, const char *expected) {
    keel_device *device;
    keel_error err;
    keel_device_info info = {.struct_size = sizeof info};
    assert_ok(keel_device_open(id, NULL, &device, &err), err);
    keel_device_describe(device, &info);
    assert_string_equal(info.id, expected);
    keel_device_release(device);
}

/* ---- Choosing ---- */

static void note(void *context, const keel_device_info *info) {
    char *notes = context;
    sprintf(notes + strlen(notes), "%s %s %s %s;", info->id, info->pci_address, info->target,
            info->problem ? info->problem : "ok");
}

TEST(with_no_card_auto_takes_the_cpu_and_gpu_fails) {
    assert_opens(NULL, "cpu");
    assert_opens("auto", "cpu");
    assert_open_fails("gpu", KEEL_NO_DEVICE, "opening device gpu: ");
    assert_open_fails("nv:0", KEEL_NO_DEVICE, "opening device nv:0: ");
    assert_open_fails("nv0", KEEL_BAD_CALL, "use auto, gpu, cpu, nv:N");
    assert_open_fails("sim:sm_9", KEEL_NO_DEVICE, "no chip sm_9");
    char notes[4096] = "";
    assert_int_equal(keel_device_each(note, notes, NULL), KEEL_OK);
    assert_contains(notes, "cpu  cpu ok;");
}

TEST(keel_device_chooses_for_auto_and_gpu) {
    setenv("KEEL_DEVICE", SIM, true);
    assert_opens("auto", SIM);
    assert_opens("gpu", SIM);
    assert_opens("cpu", "cpu");
    setenv("KEEL_DEVICE", "tpu", true);
    assert_open_fails("auto", KEEL_BAD_CALL, "tpu (from KEEL_DEVICE)");
}

static driver_system *machine(const char *target, const char *settings) {
    driver_system *system;
    keel_error err;
    assert_ok(keel_sim_create(target, settings, &system, &err), err);
    return system;
}

static void assert_listed(const char *target, const char *settings, const char *visible,
                          const char *expected) {
    char notes[4096] = "";
    driver_system *system = machine(target, settings);
    nv_each(system, visible, note, notes);
    system->destroy(system);
    if (*expected)
        assert_contains(notes, expected);
    else
        assert_string_equal(notes, "");
}

/* `expected` is the card's PCI address, or part of the error. */
static void assert_chosen(const char *settings, const char *visible, const char *id,
                          const char *expected) {
    driver_device *device;
    keel_error err;
    if (nv_open(machine("sm_90", settings), visible, id, (tracer){0}, &device, &err) != KEEL_OK) {
        assert_contains(err.message, expected);
        return;
    }
    assert_string_equal(device->info.pci_address, expected);
    device->ops->stop(device);
    device->ops->close(device);
}

TEST(cards_are_listed_in_bus_order_with_their_problems) {
    assert_listed("sm_90", "cards=2", NULL,
                  "nv:0 0000:10:00.0 sm_90 ok;nv:1 0000:11:00.0 sm_90 ok;");
    assert_listed("sm_90", "cards=2,denied=/dev/nvidia2", NULL,
                  "nv:0 0000:11:00.0 sm_90 ok;nv:1 0000:10:00.0  cannot open /dev/nvidia2: Perm");
    assert_listed("sm_90", "cards=3", "2,0",
                  "nv:0 0000:12:00.0 sm_90 ok;nv:1 0000:10:00.0 sm_90 ok;");
    assert_listed("sm_90", "cards=3", "", "");
    assert_listed("sm_90", "missing=/dev/nvidiactl", NULL, "");
    assert_listed("sm_90", "denied=/dev/nvidiactl", NULL, "cannot open /dev/nvidiactl");
    assert_listed("sm_90", "branch=999", NULL, "0000:10:00.0  keel does not know branch 999");
    assert_listed("sm_100", "", NULL,
                  "of the Blackwell family (sm_100), for which keel has no native path");
}

TEST(a_card_is_chosen_by_number_address_or_uuid) {
    const char *uuid = "GPU-00000001-0000-4000-8000-000000000000";
    assert_chosen("cards=3", NULL, "nv:1", "0000:11:00.0");
    assert_chosen("cards=3", NULL, "00000000:12:00.0", "0000:12:00.0");
    assert_chosen("cards=3", NULL, "11:00.0", "0000:11:00.0");
    assert_chosen("cards=3", NULL, uuid, "0000:12:00.0");
    assert_chosen("cards=3", NULL, "nv:3", "no such card: this machine shows 3");
    assert_chosen("cards=3", NULL, "GPU-0", "no such card");
    assert_chosen("cards=3", "GPU-00000002", "nv:0", "0000:11:00.0");
    assert_chosen("cards=3", "0,1", uuid, "with CUDA_VISIBLE_DEVICES=0,1");
    assert_chosen("cards=3", "0,1", "12:00.0", "no such card");
    assert_chosen("cards=3", "1,-1,0", "nv:1", "shows 1");
}

TEST(auto_takes_only_what_passed_on_hardware) {
    assert_chosen("cards=2,missing=/dev/nvidia2", NULL, NULL, "0000:11:00.0");
    assert_chosen("sandbox=1", NULL, NULL, "0000:10:00.0");
    assert_chosen("branch=570", NULL, NULL, "not been tested on sm_90 under module 570");
    setenv("KEEL_NV_BRANCH", "580", true);
    assert_chosen("branch=585", NULL, NULL, "not been tested");
}

TEST(the_shared_library_loads_the_simulator_on_demand) {
    void *library = dlopen(BUILD_DIR "/libkeel.so", RTLD_NOW);
    assert_non_null(library);
    __typeof__(keel_device_open) *open_device = dlsym(library, "keel_device_open");
    __typeof__(keel_device_release) *release = dlsym(library, "keel_device_release");
    assert_null(dlopen(BUILD_DIR "/" SIM_LIBRARY, RTLD_NOW | RTLD_NOLOAD));
    keel_device *device;
    keel_error err;
    assert_ok(open_device(SIM, NULL, &device, &err), err);
    assert_non_null(dlopen(BUILD_DIR "/" SIM_LIBRARY, RTLD_NOW | RTLD_NOLOAD));
    release(device);
}

/* ---- Refusals ---- */

typedef struct job {
    keel_device *device;
    keel_kernel *kernel;
    keel_buffer *video, *imported;
    keel_list *list;
    keel_queue *queue;
    keel_fence *fence;
    _Alignas(16) uint32_t words[16];
} job;

/* Makes every kind of call that the driver has, in the same order each time. */
static keel_status do_job(job *j, keel_module *module, keel_error *err) {
    keel_status status;
    if ((status = keel_device_open(SIM, NULL, &j->device, err)) ||
        (status = keel_fence_create(j->device, 0, &j->fence, err)))
        return status;
    keel_point done = {j->fence, 1};
    if ((status = keel_fence_wait(&done, 1, KEEL_WAIT_ALL, 4 * RIG_MOMENT_NS, err)) != KEEL_TIMEOUT)
        return status;

    keel_buffer_options copied = KEEL_INIT(keel_buffer_options, .data = j->words);
    keel_buffer_options in_place = KEEL_INIT(keel_buffer_options, .import = j->words);
    if ((status = keel_kernel_create(j->device, module, "bump", &j->kernel, err)) ||
        (status = keel_buffer_create(j->device, sizeof j->words, &copied, &j->video, err)) ||
        (status = keel_buffer_create(j->device, sizeof j->words, &in_place, &j->imported, err)) ||
        (status = keel_list_create(j->device, NULL, &j->list, err)) ||
        (status = keel_queue_create(j->device, &j->queue, err)))
        return status;

    keel_binding binding = {.name = "to", .buffer = j->video};
    keel_launch launch = KEEL_INIT(keel_launch, .kernel = j->kernel, .bindings = &binding,
                                   .binding_count = 1, .groups = {1});
    keel_submit submit = KEEL_INIT(keel_submit, .lists = &j->list, .list_count = 1,
                                   .signals = &done, .signal_count = 1);
    if ((status = keel_run(&launch, err)) ||
        (status = keel_list_copy(j->list, j->imported, 0, j->video, 0, sizeof j->words, err)) ||
        (status = keel_queue_submit(j->queue, &submit, err)))
        return status;
    return keel_fence_wait(&done, 1, KEEL_WAIT_ALL, RIG_PATIENCE_NS, err);
}

/* The simulator itself asserts that no file, mapping, memory or channel outlives the device. */
static keel_status try_job(keel_error *err) {
    size_t files = rig_open_files();
    keel_module *module;
    assert_ok(keel_module_compile(&RIG_SOURCE, NULL, &module, err), *err);
    job j = {.words[15] = 41};
    keel_status status = do_job(&j, module, err);
    if (status == KEEL_OK)
        assert_int_equal(j.words[15], 42);
    keel_device_release(j.device);
    keel_kernel_release(j.kernel);
    keel_buffer_release(j.video);
    keel_buffer_release(j.imported);
    keel_list_release(j.list);
    keel_queue_release(j.queue);
    keel_fence_release(j.fence);
    keel_module_release(module);
    assert_int_equal(rig_open_files(), files);
    return status;
}

/* The stages are some of those that the failures must name, in order. */
static void fail_each_call(const char *settings, const char *const *stages, size_t count) {
    size_t stages_seen = 0;
    unsigned call = 1;
    for (keel_error err;; call++) {
        simulate("%s,fail=%u", settings, call);
        keel_status status = try_job(&err);
        if (status == KEEL_OK)
            break;
        assert_int_equal(status, KEEL_DEVICE_ERROR);
        assert_contains(err.message, SIM ": ");
        assert_contains(err.message, "ing ");
        assert_contains(err.message, ": Input/output error");
        stages_seen += stages_seen < count && strstr(err.message, stages[stages_seen]);
    }
    assert_int_equal(stages_seen, count);
}

TEST(a_failure_of_each_call_in_turn_names_its_stage_and_leaks_nothing) {
    static const char *const STAGES[] = {
        "opening device sim:sm_90: reading the module's version: Input/output error",
        "opening device sim:sm_90: allocating the doorbell: ",
        "creating a fence: allocating pinned host memory: ",
        "waiting for a fence: enabling the event: ",
        "loading kernel 'bump': mapping memory for the host: ",
        "creating a buffer of 64 bytes: making a channel: allocating the copy engine: ",
        "creating a buffer of 64 bytes: pinning the caller's memory",
        "submitting: making a channel: scheduling the channel: ",
    };
    fail_each_call("sandbox=0", STAGES, COUNT_OF(STAGES));
}

TEST(so_does_a_failure_in_a_sandbox) {
    static const char *const STAGES[] = {
        "reading the size of video memory: ",
        "starting UVM: ",
        "registering the card with UVM: ",
        "registering the address space with UVM: ",
        "creating a fence: reserving addresses with UVM: ",
        "creating a fence: mapping memory with UVM: ",
        "making a channel: registering the channel with UVM: ",
        "making a channel: scheduling the channel: ",
    };
    fail_each_call("sandbox=1", STAGES, COUNT_OF(STAGES));
}

TEST(every_branch_runs_a_job) {
    keel_error err;
    for (size_t i = 0; nv_branch_at(i); i++)
        for (unsigned sandbox = 0; sandbox < 2; sandbox++) {
            simulate("branch=%u,seed=%zu,sandbox=%u", nv_branch_at(i)->number, i, sandbox);
            assert_ok(try_job(&err), err);
        }
}

TEST(an_unknown_branch_is_refused_unless_a_layout_is_chosen) {
    keel_error err;
    simulate("branch=630");
    assert_open_fails(
        SIM, KEEL_NO_DEVICE,
        "does not know branch 630 of NVIDIA's module (630.00.00); set KEEL_NV_BRANCH");
    setenv("KEEL_NV_BRANCH", "620", true);
    assert_ok(try_job(&err), err);
    setenv("KEEL_NV_BRANCH", "535", true);
    assert_int_equal(try_job(&err), KEEL_DEVICE_ERROR);
    setenv("KEEL_NV_BRANCH", "630", true);
    assert_open_fails(SIM, KEEL_BAD_CALL, "KEEL_NV_BRANCH names no known branch");
}

TEST(a_missing_device_file_is_named) {
    simulate("missing=/dev/nvidiactl");
    assert_open_fails(SIM, KEEL_NO_DEVICE, "cannot open /dev/nvidiactl: No such file");
    simulate("denied=/dev/nvidia1");
    assert_open_fails(SIM, KEEL_NO_DEVICE, "cannot open /dev/nvidia1: Permission denied");
    simulate("seed=1,vram=64MB");
    assert_open_fails(SIM, KEEL_BAD_CALL, "KEEL_SIM: cannot read \"vram=64MB\"");
}

TEST(video_memory_runs_out_and_comes_back) {
    enum { MIB = 1 << 20 };
    simulate("vram=64M");
    rig *r = rig_open(SIM, RIG_PATIENCE_NS);
    keel_buffer *buffers[65];
    size_t count = 0;
    while (keel_buffer_create(r->device, MIB, NULL, &buffers[count], &r->err) == KEEL_OK)
        assert_true(++count <= 64);
    assert_int_equal(count, 64);
    assert_int_equal(r->err.status, KEEL_NO_MEMORY);
    assert_contains(r->err.message, "1048576 bytes: allocating video memory: not enough is left");

    while (count)
        keel_buffer_release(buffers[--count]);
    keel_buffer *large = rig_buffer(r, 62 * MIB, (keel_buffer_options){0});
    rig_ok(r, keel_buffer_write(large, 62 * MIB - 4, &(uint32_t){7}, 4, &r->err));
    assert_int_equal(rig_word(r, large, 62 * MIB / 4 - 1), 7);
    rig_close(r);
}

TEST(a_lost_device_stays_lost) {
    rig *r = rig_open(SIM, RIG_PATIENCE_NS);
    keel_buffer *a = rig_indices(r, 64), *b = rig_indices(r, 64), *none;
    keel_list *racing = rig_list(r, true);
    rig_record_advance(r, racing, rig_kernel(r, "advance"), a, b, 0);
    rig_record_advance(r, racing, rig_kernel(r, "advance"), b, a, 0);
    keel_queue *queue = rig_queue(r);
    keel_point done = {rig_fence(r, 0), 1};
    rig_ok(r, rig_submit(r, queue, (keel_point){0}, racing, done));

    const char *cause = "the device is lost: ";
    rig_refused(r, keel_fence_wait(&done, 1, KEEL_WAIT_ALL, KEEL_FOREVER, &r->err),
                KEEL_DEVICE_LOST, "a barrier is missing");
    rig_refused(r, keel_fence_signal(done.fence, 9, &r->err), KEEL_DEVICE_LOST, cause);
    rig_refused(r, keel_queue_submit(queue, NULL, &r->err), KEEL_DEVICE_LOST, cause);
    rig_refused(r, keel_buffer_read(a, 0, &(char){0}, 1, &r->err), KEEL_DEVICE_LOST, cause);
    rig_refused(r, keel_buffer_create(r->device, 4, NULL, &none, &r->err), KEEL_DEVICE_LOST, cause);
    rig_close(r);
}

/* ---- Sandboxes ---- */

static void count_uvm_calls(void *context, const char *line) {
    *(unsigned *)context += !strncmp(line, "ioctl UVM_", strlen("ioctl UVM_"));
}

/* Whether opening the card, and a block of its memory, need nvidia-uvm. */
static bool maps_through_uvm(driver_system *system) {
    unsigned calls = 0;
    driver_device *device;
    driver_memory *memory;
    keel_error err;
    assert_ok(nv_open(system, NULL, "nv:0", (tracer){count_uvm_calls, &calls}, &device, &err), err);
    assert_int_equal(device->info.memory_bytes, 8ULL << 30);
    assert_ok(device->ops->memory_create(device, 1, KEEL_MEMORY_DEVICE, NULL, &memory, &err), err);
    device->ops->memory_destroy(device, memory);
    device->ops->stop(device);
    device->ops->close(device);
    return calls;
}

static __typeof__(((driver_system *)NULL)->ioctl) usual_ioctl;

static int refuse_only_ranges(driver_system *system, int fd, unsigned long request, void *args) {
    nv_alloc_args *alloc = args;
    if (request != NV_IOCTL(NV_ESC_ALLOC, sizeof *alloc) || alloc->class_id != NV_CLASS_RANGE)
        return usual_ioctl(system, fd, request, args);
    alloc->status = NV_ERR_INVALID_CLASS;
    return 0;
}

TEST(uvm_maps_only_after_a_refusal_or_on_request) {
    assert_false(maps_through_uvm(machine("sm_90", "missing=/dev/nvidia-uvm")));
    assert_true(maps_through_uvm(machine("sm_90", "sandbox=1")));
    driver_system *lenient = machine("sm_90", "");
    usual_ioctl = lenient->ioctl;
    lenient->ioctl = refuse_only_ranges;
    assert_true(maps_through_uvm(lenient));

    setenv("KEEL_NV_MAP", "uvm", true);
    assert_true(maps_through_uvm(machine("sm_70", "")));
    setenv("KEEL_NV_MAP", "managed", true);
    assert_open_fails(SIM, KEEL_BAD_CALL, "KEEL_NV_MAP is 'managed'");
}

TEST(what_a_sandbox_lacks_is_named) {
    simulate("sandbox=1");
    assert_open_fails("sim:sm_70", KEEL_DEVICE_ERROR, "in a sandbox: allocating the doorbell: ");
    simulate("sandbox=1,missing=/dev/nvidia-uvm");
    assert_open_fails(SIM, KEEL_NO_DEVICE, "cannot open /dev/nvidia-uvm: No such file");
}

#define ALONE(name) cmocka_unit_test_setup(name, clear_environment)

int main(void) {
    const struct CMUnitTest tests[] = {
        ALONE(with_no_card_auto_takes_the_cpu_and_gpu_fails),
        ALONE(keel_device_chooses_for_auto_and_gpu),
        ALONE(cards_are_listed_in_bus_order_with_their_problems),
        ALONE(a_card_is_chosen_by_number_address_or_uuid),
        ALONE(auto_takes_only_what_passed_on_hardware),
        ALONE(the_shared_library_loads_the_simulator_on_demand),
        ALONE(a_failure_of_each_call_in_turn_names_its_stage_and_leaks_nothing),
        ALONE(so_does_a_failure_in_a_sandbox),
        ALONE(every_branch_runs_a_job),
        ALONE(an_unknown_branch_is_refused_unless_a_layout_is_chosen),
        ALONE(a_missing_device_file_is_named),
        ALONE(video_memory_runs_out_and_comes_back),
        ALONE(a_lost_device_stays_lost),
        ALONE(uvm_maps_only_after_a_refusal_or_on_request),
        ALONE(what_a_sandbox_lacks_is_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
