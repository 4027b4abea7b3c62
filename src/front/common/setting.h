/* Numbers in text: a source's floats, and the values that a caller gives to constants. */
#pragma once

#include "ir/ir.h"

/* As strtod, in any locale, rounded to that type. */
double setting_read_float(arena *mem, const char *string, char **end, ir_type type);

/* The value of a keel_constant. NULL if the text is no finite value of the type. */
ir_value *setting_read(ir_module *module, const char *string, ir_type type, bool is_signed);
