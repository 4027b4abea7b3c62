/* Describes compiled kernels to the cubin writer. */
#pragma once

#include "back/kernel.h"
#include "base/text.h"
#include "ir/ir.h"

void sass_write_cubin(text *out, const ir_module *program, const kernel_code *kernels,
                      uint32_t count);
