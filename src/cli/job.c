/* Copies the arguments to a device, runs the passes, and brings the results back.
 * Ctrl-C needs no handler: it ends the process, and the system then stops the card's work. */
#include "cli/job.h"

#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands.h"
#include "cli/results.h"
#include "tool/precision.h"

/* How many rounds of --repeat may be queued, so that the device does not wait for the host. */
enum { ROUNDS_IN_FLIGHT = 64 };

/* ---- Opening a card takes most of a short run, so the inputs are made ready meanwhile. ---- */

typedef struct opener {
    const options *opts;
    FILE *trace;
    reports *reports;
    pthread_t thread;
    keel_device *device;
    keel_status status;
    keel_error err;
} opener;

static void write_line(void *file, const char *line) {
    fprintf(file, "%s\n", line);
}

static void *open_device(void *context) {
    opener *o = context;
    keel_device_options how =
        KEEL_INIT(keel_device_options, .timeout_ns = o->opts->timeout_ns,
                  .trace = o->trace ? write_line : NULL, .trace_context = o->trace,
                  .report = o->reports ? reports_take : NULL, .report_context = o->reports,
                  .check = o->opts->check, .check_nans = o->opts->check_nans);
    o->status = keel_device_open(o->opts->device, &how, &o->device, &o->err);
    return NULL;
}

static void opener_start(opener *o, const options *opts, FILE *trace, reports *listener) {
    o->opts = opts;
    o->reports = listener;
    o->trace = trace;
    int cause = pthread_create(&o->thread, NULL, open_device, o);
    if (cause)
        fail(EXIT_DEVICE_ERROR, "cannot start a thread: %s", strerror(cause));
}

static keel_device *opener_finish(opener *o, keel_device_info *info) {
    pthread_join(o->thread, NULL);
    must(o->status, &o->err);
    keel_device_describe(o->device, info);
    const char *asked = o->opts->device;
    if (!o->opts->check && (!asked || !strcmp(asked, "auto") || !strcmp(asked, "gpu")))
        fprintf(stderr, "keel: running on %s (%s)\n", info->id, info->name);
    return o->device;
}

/* ---- Passes ---- */

static const keel_entry *find_entry(const keel_module *module, const pass_options *pass) {
    keel_error err;
    const keel_entry *entry;
    must(keel_module_find_entry(module, pass->entry, &entry, &err), &err);
    return entry;
}

static void check_pass(const keel_module *module, const arguments *args, const pass_options *pass) {
    const keel_entry *entry = find_entry(module, pass);
    arguments_require(args, entry);
    if (!entry->group_size[0] && !pass->block[0])
        fail(EXIT_BAD_INPUT, "'%s' leaves its workgroup's size open; give it, such as --block 256",
             entry->name);
    if (pass->indirect) {
        place counts = arguments_find(args, pass->indirect);
        if (counts.owner->parameter->kind == KEEL_PARAMETER_BYTES ||
            counts.offset_bytes + sizeof pass->groups > counts.owner->size_bytes)
            fail(EXIT_BAD_INPUT, "--indirect needs a buffer that holds three u32, and %s does not",
                 pass->indirect);
    } else if (!pass->groups[0] && !pass->threads[0]) {
        fprintf(stderr, "keel: '%s' has no --threads or --groups, so it runs as one workgroup\n",
                entry->name);
    }
}

static void set_size(keel_launch *launch, const arguments *args, const pass_options *pass) {
    memcpy(launch->groups, pass->groups, sizeof launch->groups);
    memcpy(launch->threads, pass->threads, sizeof launch->threads);
    memcpy(launch->group_size, pass->block, sizeof launch->group_size);
    launch->shared_bytes = pass->shared_bytes;
    if (pass->indirect) {
        place counts = arguments_find(args, pass->indirect);
        launch->indirect = counts.owner->buffer;
        launch->indirect_offset_bytes = counts.offset_bytes;
    } else if (!pass->groups[0] && !pass->threads[0]) {
        launch->groups[0] = 1;
    }
}

/* A global's buffer comes from a kernel, and every kernel of the module has the same. */
static void set_globals(keel_kernel *kernel, const arguments *args) {
    keel_error err;
    for (argument *arg = args->items; arg < args->items + args->count; arg++) {
        if (arg->declared->kind != KEEL_PARAMETER_GLOBAL || !arg->contents.bytes || arg->buffer)
            continue;
        must(keel_kernel_global(kernel, arg->declared->name, &arg->buffer, &err), &err);
        if (arg->size_bytes > arg->declared->min_bytes)
            fail(EXIT_BAD_INPUT, "the value of %s is larger than its type, %s", arg->declared->name,
                 arg->declared->type->name);
        if (arg->is_given)
            must(keel_buffer_write(arg->buffer, 0, arg->contents.bytes, arg->size_bytes, &err),
                 &err);
    }
}

const keel_entry *job_entry(const job *work, size_t pass) {
    return find_entry(work->module, &work->opts->passes[pass]);
}

/* Where the user did not choose it, and it is not what the source says. */
static void tell_precision(const job *work, const keel_kernel *kernel, const char *name) {
    keel_precision asked = work->opts->precision, got = keel_kernel_precision(kernel);
    if (got && got != (asked ? asked : KEEL_PRECISION_F64))
        fprintf(stderr, "keel: on %s the f64 code of '%s' runs as %s\n", work->info.id, name,
                PRECISION_NAMES[got]);
}

keel_kernel *job_kernel(const job *work, keel_module *module, size_t pass) {
    keel_error err;
    keel_kernel *kernel;
    must(keel_kernel_create(work->device, module, job_entry(work, pass)->name, &kernel, &err),
         &err);
    if (module == work->module)
        tell_precision(work, kernel, job_entry(work, pass)->name);
    set_globals(kernel, &work->args);
    return kernel;
}

void job_record(const job *work, keel_list *list, keel_kernel *kernel, size_t pass) {
    keel_error err;
    const arguments *args = &work->args;
    const keel_entry *entry = job_entry(work, pass);
    keel_binding *bindings = must_allocate(entry->parameter_count, sizeof *bindings);
    uint8_t *bytes = must_allocate(entry->byte_count, 1);
    keel_launch launch = KEEL_INIT(keel_launch, .kernel = kernel, .bindings = bindings,
                                   .bytes = bytes, .byte_count = entry->byte_count);
    for (size_t i = 0; i < entry->parameter_count; i++) {
        const keel_parameter *parameter = entry->parameters[i];
        if (parameter->kind == KEEL_PARAMETER_GLOBAL)
            continue;
        const argument *arg = arguments_for(args, entry, parameter);
        if (arg->buffer && parameter->kind == KEEL_PARAMETER_BYTES)
            memcpy(bytes + parameter->offset_bytes, &(uint64_t){keel_buffer_address(arg->buffer)},
                   sizeof(uint64_t));
        else if (arg->buffer)
            bindings[launch.binding_count++] =
                (keel_binding){.name = parameter->name, .buffer = arg->buffer};
        else
            memcpy(bytes + parameter->offset_bytes, arg->contents.bytes, view_size(arg->contents));
    }
    set_size(&launch, args, &work->opts->passes[pass]);
    must(keel_list_launch(list, &launch, &err), &err);
    free(bindings);
    free(bytes);
}

static bool wait_for(keel_point point, uint64_t timeout_ns) {
    keel_error err;
    keel_status status =
        keel_fence_wait(&point, 1, KEEL_WAIT_ALL, timeout_ns ? timeout_ns : KEEL_FOREVER, &err);
    if (status != KEEL_TIMEOUT)
        must(status, &err);
    return status == KEEL_OK;
}

/* A launch's faults are reported when it ends, so a checked one is first ended by letting go of its
 * device. */
void job_time_out(const job *work, keel_list *list) {
    if (work->opts->check) {
        keel_list_release(list);
        for (size_t i = 0; i < work->args.count; i++)
            keel_buffer_release(work->args.items[i].buffer);
        keel_device_release(work->device);
    }
    fail(EXIT_DEVICE_ERROR,
         "timed out: the kernel did not finish in %g s; look for a loop that never ends, or "
         "raise --timeout",
         (double)work->opts->timeout_ns * 1e-9);
}

/* A wait empties the ring of printf, so a round that prints is waited for before the next starts.
 */
static uint32_t rounds_in_flight(const job *work) {
    for (size_t pass = 0; pass < work->opts->pass_count; pass++) {
        const keel_entry *entry = job_entry(work, pass);
        for (size_t i = 0; i < entry->parameter_count; i++)
            if (!strcmp(entry->parameters[i]->name, "keel.printf"))
                return 1;
    }
    return ROUNDS_IN_FLIGHT;
}

static void report_wild_access(UNUSED int number) {
    static const char MESSAGE[] = "keel: error: a wild address ended the run, most likely a "
                                  "kernel's; run it again with --check\n";
    UNUSED ssize_t written = write(STDERR_FILENO, MESSAGE, sizeof MESSAGE - 1);
    _exit(EXIT_DEVICE_ERROR);
}

/* The CPU's kernels share this process's memory, and pointers come among a launch's own bytes. */
static bool may_crash(const job *work) {
    bool is_unbounded = work->opts->unchecked;
    for (size_t i = 0; i < work->args.count; i++)
        is_unbounded |= work->args.items[i].declared->kind == KEEL_PARAMETER_BYTES;
    return is_unbounded && !strcmp(work->info.id, "cpu");
}

bool job_finishes(const job *work, keel_list *list, uint32_t rounds) {
    keel_error err;
    keel_queue *queue;
    keel_fence *fence;
    must(keel_queue_create(work->device, &queue, &err), &err);
    must(keel_fence_create(work->device, 0, &fence, &err), &err);

    keel_point sent = {fence, 0};
    keel_submit round = KEEL_INIT(keel_submit, .lists = &list, .list_count = 1, .signals = &sent,
                                  .signal_count = 1);
    uint32_t ahead = rounds_in_flight(work);
    bool in_time = true;
    struct sigaction catcher = {.sa_handler = report_wild_access}, usual;
    sigaction(SIGSEGV, may_crash(work) ? &catcher : NULL, &usual);
    for (uint64_t done = 0; in_time && done < rounds; done++) {
        while (sent.value < MIN(done + ahead, rounds)) {
            sent.value++;
            must(keel_queue_submit(queue, &round, &err), &err);
        }
        in_time = wait_for((keel_point){fence, done + 1}, work->opts->timeout_ns);
    }
    sigaction(SIGSEGV, &usual, NULL);
    keel_fence_release(fence);
    keel_queue_release(queue);
    return in_time;
}

void job_run(const job *work, keel_list *list, uint32_t rounds) {
    if (!job_finishes(work, list, rounds))
        job_time_out(work, list);
}

/* ---- Buffers ---- */

static void upload(keel_device *device, argument *arg) {
    if (!arg->contents.bytes || arg->parameter->kind > KEEL_PARAMETER_UNIFORM)
        return;
    keel_error err;
    keel_buffer_options how = KEEL_INIT(keel_buffer_options, .data = arg->contents.bytes);
    keel_status status = keel_buffer_create(device, arg->size_bytes, &how, &arg->buffer, &err);
    if (status == KEEL_NO_MEMORY)
        fail(EXIT_DEVICE_ERROR, "no room for '%s': %s", arg->parameter->name, err.message);
    must(status, &err);
}

static void download_and_release(argument *arg) {
    keel_error err;
    if (arg->is_result && arg->parameter->writable)
        must(keel_buffer_read(arg->buffer, 0, arg->contents.bytes, arg->size_bytes, &err), &err);
    keel_buffer_release(arg->buffer);
    arg->buffer = NULL;
}

void job_upload(job *work) {
    for (size_t i = 0; i < work->args.count; i++)
        upload(work->device, &work->args.items[i]);
}

void job_download(job *work) {
    for (size_t i = 0; i < work->args.count; i++)
        download_and_release(&work->args.items[i]);
    keel_device_release(work->device); /* Its threads end, so none can take a signal in a save. */
    work->device = NULL;
}

/* ---- The job ---- */

job job_start(const options *opts, FILE *trace, reports *listener) {
    opener opening;
    opener_start(&opening, opts, trace, listener);
    job work = {opts, load_module(opts), .info.struct_size = sizeof work.info};
    work.args = arguments_parse(work.module, job_entry(&work, 0), opts);
    for (size_t i = 0; i < opts->pass_count; i++)
        check_pass(work.module, &work.args, &opts->passes[i]);
    results_plan(&work.args, opts);
    work.device = opener_finish(&opening, &work.info);
    return work;
}

/* From the module itself, since its source may have been a pipe. */
keel_module *job_twin(const job *work, const keel_compile_options *how) {
    keel_error err;
    void *data;
    keel_source stored = {.name = "the kernel"};
    must(keel_module_emit(work->module, NULL, &data, &stored.size, &err), &err);
    stored.data = data;
    keel_module *twin;
    must(keel_module_compile(&stored, how, &twin, &err), &err);
    free(data);
    return twin;
}

void job_warn_of_simulator(const job *work) {
    if (starts_with(work->info.id, "sim:"))
        fputs("keel: these are the times of the simulator, which say nothing of a card\n", stderr);
}

void job_release(job *work) {
    arguments_release(&work->args);
    keel_module_release(work->module);
}
