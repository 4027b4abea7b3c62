/* keel doctor: explains this machine, and says what would mend it. It changes nothing, but for
 * keel's note that a card was qualified. */
#include "cli/doctor.h"

#include <stdarg.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "cli/commands.h"

enum { TEST_WORDS = 256, TEST_TIMEOUT_S = 10 };

static const char *const LEVELS[] = {[FINE] = "ok", [NOTE] = "note", [PROBLEM] = "problem"};

void doctor_say(const doctor *d, severity level, const char *topic, const char *remedy,
                const char *format, ...) {
    char text[2 * sizeof(keel_error)];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (!d->out) {
        printf("%-8s %-12s %s\n", LEVELS[level], topic, text);
        if (remedy)
            printf("%21s remedy: %s\n", "", remedy);
        return;
    }
    json_open(d->out, NULL, '{');
    json_text(d->out, "level", LEVELS[level]);
    json_text(d->out, "topic", topic);
    json_text(d->out, "text", text);
    json_text(d->out, "remedy", remedy);
    json_close(d->out, '}');
}

static bool is_adapter(const char *id) {
    return id && starts_with(id, "dxg:");
}

/* ---- Devices, as keel sees them ---- */

typedef struct survey {
    const doctor *d;
    bool has_card;
    bool tries_adapters;
} survey;

static void check_device(void *context, const keel_device_info *info) {
    survey *seen = context;
    if (info->problem) {
        doctor_say(seen->d, PROBLEM, "device", NULL, "%s: %s", info->id, info->problem);
        return;
    }
    doctor_say(seen->d, FINE, "device", NULL, "%s is %s (%s%s%s)", info->id, info->name,
               info->target, *info->target ? ", " : "", info->driver);
    if (seen->tries_adapters && is_adapter(info->id))
        doctor_try_adapter(seen->d, info->id);
    bool is_card = starts_with(info->id, "nv:");
    seen->has_card |= is_card;
    if (info->only_by_name && (is_card || starts_with(info->id, "amd:"))) {
        char remedy[2 * sizeof info->id + 64];
        snprintf(remedy, sizeof remedy, "keel doctor --device %s tries that path, step by step",
                 info->id);
        doctor_say(seen->d, NOTE, "native path", remedy,
                   "auto passes over %s, whose native path has not run on such a card", info->id);
    }
    if (info->lacks_persistence)
        doctor_say(seen->d, NOTE, "persistence", PERSISTENCE_REMEDY,
                   "%s is not in persistence mode, so each process may wait seconds for it",
                   info->id);
    else if (is_card)
        doctor_say(seen->d, FINE, "persistence", NULL, "%s is in persistence mode", info->id);
}

static keel_status open_device(const char *id, keel_device **out, keel_device_info *info,
                               keel_error *err) {
    keel_device_options how =
        KEEL_INIT(keel_device_options, .timeout_ns = TEST_TIMEOUT_S * 1000000000ULL);
    keel_status status = keel_device_open(id, &how, out, err);
    *info = KEEL_INIT(keel_device_info, .id = "");
    keel_device_describe(*out, info);
    return status;
}

static void explain_auto(const doctor *d) {
    const char *chosen = getenv("KEEL_DEVICE"), *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible)
        doctor_say(d, NOTE, "auto", "unset it to see every card",
                   "CUDA_VISIBLE_DEVICES is '%s', and keel sees only those cards", visible);
    keel_error err;
    keel_device *device;
    keel_device_info info;
    bool opened = open_device("gpu", &device, &info, &err) == KEEL_OK;
    keel_device_release(device);
    bool is_named = chosen && *chosen && strcmp(chosen, "auto");
    if (is_named && opened)
        doctor_say(d, NOTE, "auto", NULL, "picks %s, because KEEL_DEVICE is '%s'", info.id, chosen);
    else if (is_named)
        doctor_say(d, PROBLEM, "auto", "correct or unset KEEL_DEVICE", "fails: %s", err.message);
    else if (opened && starts_with(info.id, "vk:"))
        doctor_say(
            d, FINE, "auto", NULL,
            "picks %s, the first GPU that Vulkan has, since no card has a tested native path",
            info.id);
    else if (opened)
        doctor_say(
            d, FINE, "auto", NULL,
            "picks %s, the first card that keel has been tested on, or that was qualified here",
            info.id);
    else
        doctor_say(d, NOTE, "auto", NULL, "picks cpu, because no card will do: %s", err.message);
}

/* ---- The self-test: a compile, a copy each way, workgroup memory and a barrier ---- */

static const char TEST_SOURCE[] =
    "@group(0) @binding(0) var<storage, read_write> words: array<u32>;\n"
    "var<workgroup> seen: array<u32, 256>;\n"
    "@compute @workgroup_size(256) fn main(@builtin(local_invocation_index) i: u32) {\n"
    "    seen[i] = words[i];\n"
    "    workgroupBarrier();\n"
    "    words[i] = seen[255 - i] * 3 + i;\n"
    "}\n";

static keel_status run_test(keel_device *device, uint32_t words[TEST_WORDS], keel_error *err) {
    const size_t size_bytes = TEST_WORDS * sizeof *words;
    keel_source source = {"self-test.wgsl", TEST_SOURCE, sizeof TEST_SOURCE - 1};
    keel_buffer_options contents = KEEL_INIT(keel_buffer_options, .data = words);
    keel_module *module = NULL;
    keel_binding binding = {.name = "words"};
    keel_launch launch =
        KEEL_INIT(keel_launch, .bindings = &binding, .binding_count = 1, .groups = {1});
    bool failed = keel_module_compile(&source, NULL, &module, err) ||
                  keel_kernel_create(device, module, NULL, &launch.kernel, err) ||
                  keel_buffer_create(device, size_bytes, &contents, &binding.buffer, err) ||
                  keel_run(&launch, err) ||
                  keel_buffer_read(binding.buffer, 0, words, size_bytes, err);
    keel_buffer_release(binding.buffer);
    keel_kernel_release(launch.kernel);
    keel_module_release(module);
    return failed ? err->status : KEEL_OK;
}

static bool test_device(const doctor *d, const char *id) {
    uint32_t words[TEST_WORDS], wrong = 0;
    for (uint32_t i = 0; i < TEST_WORDS; i++)
        words[i] = i * i;
    keel_error err;
    keel_device *device;
    keel_device_info info;
    keel_status status = open_device(id, &device, &info, &err);
    if (status == KEEL_OK)
        status = run_test(device, words, &err);
    keel_device_release(device);
    for (uint32_t i = 0, j = TEST_WORDS - 1; i < TEST_WORDS; i++, j--)
        wrong += words[i] != j * j * 3 + i;

    if (status != KEEL_OK)
        doctor_say(d, PROBLEM, "self-test", NULL, "%s", err.message);
    else if (wrong)
        doctor_say(d, PROBLEM, "self-test", "report this, with the output of keel trace",
                   "%u of %d results on %s are wrong", wrong, TEST_WORDS, info.id);
    else
        doctor_say(d, FINE, "self-test", NULL, "a kernel compiled and ran correctly on %s",
                   info.id);
    return status == KEEL_OK && !wrong;
}

/* ---- Qualifying a card ---- */

static void report_step(void *context, const char *step) {
    doctor_say(context, FINE, "step", NULL, "%s", step);
    fflush(stdout); /* The next one might stop the machine. */
}

static bool qualify_card(doctor *d, const char *id) {
    struct utsname machine = {0};
    uname(&machine);
    doctor_say(d, FINE, "system", NULL, "keel %s on %s %s, %s", keel_version(), machine.sysname,
               machine.release, machine.machine);
    keel_error err;
    if (keel_device_qualify(id,
                            &KEEL_INIT(keel_qualify_options, .passed = report_step, .context = d),
                            &err) != KEEL_OK) {
        doctor_say(d, PROBLEM, "self-test",
                   err.status == KEEL_NO_DEVICE ? NULL : "paste this whole report into a bug", "%s",
                   err.message);
        return false;
    }
    doctor_say(d, FINE, "self-test", NULL, "every step ran correctly on %s%s", id,
               starts_with(id, "sim:") ? "" : ", so auto may take it from now on");
    return true;
}

static bool names_a_native_path(const char *id) {
    return id && strcmp(id, "auto") && strcmp(id, "gpu") && strcmp(id, "cpu") &&
           !starts_with(id, "vk:");
}

void command_doctor(const options *opts) {
    struct stat about;
    if (opts->root && (stat(opts->root, &about) || !S_ISDIR(about.st_mode)))
        fail(EXIT_BAD_INPUT, "--root takes a folder, and %s is none", opts->root);
    json out = {.file = stdout};
    doctor d = {opts->json ? &out : NULL, opts->root ? opts->root : ""};
    if (d.out) {
        json_open(&out, NULL, '{');
        json_open(&out, "findings", '[');
    }

    keel_error err;
    survey seen = {&d, .tries_adapters = !is_adapter(opts->device)};
    doctor_read_files(&d);
    must(keel_device_each(check_device, &seen, &err), &err);
    if (!seen.has_card || opts->root)
        doctor_guess_persistence(&d);
    explain_auto(&d);
    bool passed = is_adapter(opts->device)            ? doctor_try_adapter(&d, opts->device)
                  : names_a_native_path(opts->device) ? qualify_card(&d, opts->device)
                                                      : test_device(&d, opts->device);

    if (d.out) {
        json_close(&out, ']');
        json_bool(&out, "passed", passed);
        json_close(&out, '}');
    }
    if (!passed) {
        fflush(stdout);
        fail(EXIT_DEVICE_ERROR, "the self-test failed");
    }
}
