#include "base/error.h"

#include <stdio.h>

keel_status error_set_list(keel_error *err, keel_status status, const char *format, va_list args) {
    if (err) {
        err->status = status;
        vsnprintf(err->message, sizeof err->message, format, args);
    }
    return status;
}

keel_status error_set(keel_error *err, keel_status status, const char *format, ...) {
    va_list args;
    va_start(args, format);
    error_set_list(err, status, format, args);
    va_end(args);
    return status;
}

keel_status error_wrap(keel_error *err, keel_status status, const char *format, ...) {
    if (!err)
        return status;

    keel_error cause = *err, context;
    va_list args;
    va_start(args, format);
    error_set_list(&context, status, format, args);
    va_end(args);
    return error_set(err, status, "%s: %s", context.message, cause.message);
}
