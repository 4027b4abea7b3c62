/* The PTX front end; docs/ptx.md says what it accepts. */
#pragma once

#include "ir/ir.h"

/* An entry point that reaches a feature that keel lacks gets a `refusal`, and the rest still work.
 * Any other fault fails the whole source. */
ir_module *ptx_compile(arena *mem, const keel_source *source);
