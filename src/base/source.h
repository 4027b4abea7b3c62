/* Errors that point into a source file. */
#pragma once

#include "base/arena.h"

/* Where the text starts: after the byte-order mark, if there is one. */
size_t source_start(const keel_source *source);

/* Fails with KEEL_BAD_INPUT and "FILE:LINE:COLUMN: error: ...", then the line and a caret under the
 * byte at `offset`. Columns count characters. Only the nearby part of a long line is shown. */
PRINTF_LIKE(4)
_Noreturn void source_fail(arena *mem, const keel_source *source, size_t offset, const char *format,
                           ...);
_Noreturn void source_fail_list(arena *mem, keel_status status, const keel_source *source,
                                size_t offset, const char *format, va_list args);
