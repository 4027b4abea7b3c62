/* The IR's text form (.kir). What is printed parses back to the same module, reflection included.
 */
#pragma once

#include "base/text.h"
#include "ir/ir.h"

void ir_print(text *out, ir_module *module);
void ir_print_func(text *out, ir_func *func);
/* One instruction, for a message: this takes as long as naming the whole function. */
void ir_print_instr(text *out, const ir_instr *instr);

/* Also validates, and finds the interfaces. Fails through the arena with a located message. */
ir_module *ir_parse(arena *mem, const keel_source *source);
