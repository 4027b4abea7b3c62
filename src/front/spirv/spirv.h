/* SPIR-V to IR: the compute entry points of a Vulkan module. See docs/spirv.md. */
#pragma once

#include "ir/ir.h"

/* Fails through the arena. The result is valid IR, whatever the input. */
ir_module *spirv_compile(arena *mem, const keel_source *source, const keel_constant *constants,
                         size_t constant_count);
