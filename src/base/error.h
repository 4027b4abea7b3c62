/* The step that fails sets the error; each caller may add what it was doing. `err` may be NULL. */
#pragma once

#include <stdarg.h>

#include "base/util.h"
#include "keel/keel.h"

/* These return `status`, so that a failure is one statement. */
PRINTF_LIKE(3) keel_status error_set(keel_error *err, keel_status status, const char *format, ...);
keel_status error_set_list(keel_error *err, keel_status status, const char *format, va_list args);

/* Puts "context: " before the message. */
PRINTF_LIKE(3) keel_status error_wrap(keel_error *err, keel_status status, const char *format, ...);
