#include "tool/fail.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

const char *fail_remedy;

static void start_message(const char *format, va_list arguments) {
    fprintf(stderr, "%s: error: ", program_invocation_short_name);
    vfprintf(stderr, format, arguments);
}

void fail_start(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    start_message(format, arguments);
    va_end(arguments);
}

/* Not exit(): other threads may be opening a device, or running a kernel that never ends. */
void fail_end(exit_status status) {
    if (fail_remedy)
        fprintf(stderr, "; %s", fail_remedy);
    fputc('\n', stderr);
    _exit(status);
}

void fail(exit_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    start_message(format, arguments);
    va_end(arguments);
    fail_end(status);
}

static exit_status exit_status_of(keel_status status) {
    switch (status) {
    case KEEL_BAD_INPUT:
    case KEEL_UNSUPPORTED: return EXIT_BAD_INPUT;
    case KEEL_BAD_CALL: return EXIT_BAD_USAGE;
    default: return EXIT_DEVICE_ERROR;
    }
}

void must(keel_status status, const keel_error *err) {
    if (status == KEEL_OK)
        return;
    /* An error in a source starts with its place, where editors look for it. */
    if (!strstr(err->message, ": error: "))
        fail(exit_status_of(status), "%s", err->message);
    fputs(err->message, stderr);
    fail_end(exit_status_of(status));
}

void *must_allocate(uint64_t count, size_t size_bytes) {
    void *memory = calloc(MAX(count, 1), size_bytes);
    if (!memory)
        fail(EXIT_DEVICE_ERROR, "out of host memory: %.1f MiB more are needed",
             (double)count * (double)size_bytes / 0x1p20);
    return memory;
}

void *must_exist(void *allocated) {
    if (!allocated)
        fail(EXIT_DEVICE_ERROR, "out of host memory");
    return allocated;
}

const char *plural(uint64_t count) {
    return count == 1 ? "" : "s";
}
