/* What a module shows to the outside: the functions that an entry point reaches, and the reflection
 * types of its parameters. The lists live in the module's scratch arena. */
#pragma once

#include "ir/ir.h"

typedef VEC(ir_func *) ir_func_list;

/* `root` and every function that it calls or names, each after those that it reaches, cycles
 * aside. */
ir_func_list ir_reached_funcs(ir_func *root);

/* Whether it may reach memory that no parameter of its own stands for. */
bool ir_uses_raw_pointers(ir_func *root);

enum { IR_MAX_TYPE_DEPTH = 256 };

typedef struct ir_type_list {
    VEC(const keel_type *) types; /* Each comes after its parts. */
    map places;
} ir_type_list;

ir_type_list ir_list_types(ir_module *module);
uint32_t ir_type_number(const ir_type_list *list, const keel_type *type);
