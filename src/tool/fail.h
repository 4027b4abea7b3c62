/* How a program ends when it cannot go on. The system takes back whatever it held. */
#pragma once

#include "tool/scalar.h"

typedef enum exit_status {
    EXIT_DONE = 0,
    EXIT_BAD_INPUT = 1,
    EXIT_BAD_USAGE = 2,
    EXIT_DEVICE_ERROR = 3,
    EXIT_FAULT_FOUND = 4,
} exit_status;

_Noreturn void fail(exit_status status, const char *format, ...) PRINTF_LIKE(2);

/* For a message in several parts: start it, write the rest to stderr, and end it. */
void fail_start(const char *format, ...) PRINTF_LIKE(1);
_Noreturn void fail_end(exit_status status);

/* While it is set, it ends each message. */
extern const char *fail_remedy;

/* Fails with the error's message unless `status` is KEEL_OK. */
void must(keel_status status, const keel_error *err);

/* Zeroed, and never NULL. */
void *must_allocate(uint64_t count, size_t size_bytes);

/* For what realloc and its kin return. */
void *must_exist(void *allocated);

/* "s", unless there is just one. */
const char *plural(uint64_t count);
