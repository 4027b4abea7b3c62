/* Checks a module against every rule in ir.h and ops.def. It is safe on whatever the parser or the
 * binary reader builds. */
#pragma once

#include "ir/ir.h"

/* Fails through the arena. */
void ir_validate(ir_module *module);

/* Gets the first fault and the type, variable, entry point, function, block or instruction that has
 * it. It may fail through the arena with a better message. */
typedef void ir_fault_handler(void *context, const void *object, const char *message);
void ir_validate_with(ir_module *module, ir_fault_handler *handler, void *context);
