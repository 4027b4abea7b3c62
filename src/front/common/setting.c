#include "front/common/setting.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

#include "ir/builder.h"

double setting_read_float(arena *mem, const char *string, char **end, ir_type type) {
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (!plain)
        arena_fail(mem, KEEL_NO_MEMORY, "the host has no memory for a locale");
    double value = type == IR_F32 ? strtof_l(string, end, plain) : strtod_l(string, end, plain);
    freelocale(plain);
    return ir_float_from_bits(type, ir_float_to_bits(type, value));
}

ir_value *setting_read(ir_module *module, const char *string, ir_type type, bool is_signed) {
    char *end;
    if (type == IR_BOOL) {
        bool is_true = !strcmp(string, "true") || !strcmp(string, "1");
        bool is_false = !strcmp(string, "false") || !strcmp(string, "0");
        return is_true || is_false ? ir_module_const(module, type, is_true) : NULL;
    }
    if (ir_type_is_float(type)) {
        double number = setting_read_float(module->mem, string, &end, type);
        bool is_valid = end > string && !*end && isfinite(number);
        return is_valid ? ir_module_const(module, type, ir_float_to_bits(type, number)) : NULL;
    }
    errno = 0;
    uint64_t bits = strtoull(string, &end, 0), largest = low_mask(ir_type_bits(type) - is_signed);
    bool fits = !strchr(string, '-') || !bits ? bits <= largest : is_signed && ~bits <= largest;
    return end > string && !*end && !errno && fits ? ir_module_const(module, type, bits) : NULL;
}
