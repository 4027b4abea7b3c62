/* The IR's binary form: compact, deterministic, and readable by every later release.
 *
 * It is a run of LEB128 numbers. Strings, constants and the shapes of instructions (operation, type
 * and attributes) are each numbered at first use, where their definition follows the number. The
 * IR's enums are stored as the words of ir/words.h, so they are free to grow and to be reordered;
 * only keel.h's enums, which are frozen, are stored as numbers. */
#pragma once

#include "base/text.h"
#include "ir/ir.h"

enum { IR_BYTES_VERSION = 1 };

/* A source is stored as its number times four, plus one of these. */
enum { IR_BYTES_SSA, IR_BYTES_CONST, IR_BYTES_VAR, IR_BYTES_FUNC, IR_BYTES_SOURCE_KINDS };

void ir_write_bytes(text *out, ir_module *module);
/* A module with this entry point alone, and what it reaches. */
void ir_write_entry_bytes(text *out, ir_module *module, ir_entry *entry);

/* Also validates, and finds the interfaces. Fails through the arena on damaged bytes. The module
 * keeps no pointer into `data`. */
ir_module *ir_read_bytes(arena *mem, const void *data, size_t size_bytes);

/* Quicker, for what this build of keel wrote itself: does not validate. */
ir_module *ir_read_own_bytes(arena *mem, const void *data, size_t size_bytes);
