/* The values of ids, the memory that pointers reach, and the steps that translate them. */
#pragma once

#include "front/spirv/types.h"

/* A part of a variable, or what a device address points to. */
typedef struct spirv_place {
    place_sum at;
    const spirv_type *type; /* With the layout that it has here. */
    /* What bounds it: the type that its variable has, or else the bytes. A device address has
     * neither. */
    const spirv_type *whole;
    ir_value *limit_bytes;
    const struct spirv_place *buffers; /* For an array of buffers: each of them. */
    bool is_volatile, read_only;
    bool aliased; /* Other bindings may overlap it. */
} spirv_place;

/* Whether a device address reaches it, so that nothing bounds it. */
static inline bool spirv_is_raw(const spirv_place *place) {
    return !place->whole && !place->limit_bytes && !place->buffers;
}

/* A small value has its scalars, in the order of its type. A pointer may have a place instead.
 * A large value has a place that nothing changes, or parts that are all constant, or neither if it
 * is all zeros. */
struct spirv_value {
    const spirv_type *type;
    ir_value **scalars;
    const spirv_place *place;
    const spirv_value *parts;
    const spirv_function *function; /* That defines it; NULL for a constant of the module. */
    const spirv_loop *loop;         /* The innermost around its definition. */
};

struct spirv_loop {
    spirv_loop *parent;
    spirv_block *header;
    ir_block *top, *latch;
    bool ended;
};

/* ---- value.c ---- */

/* Fails unless a value can have the type. */
const spirv_type *spirv_result_type(spirv_reader *r);
/* Of a small type. The caller fills in its scalars. */
spirv_value spirv_new_value(spirv_reader *r, const spirv_type *type);
spirv_value spirv_zero(spirv_reader *r, const spirv_type *type);
/* Gives the current instruction its result, which must fit its type. */
void spirv_result(spirv_reader *r, spirv_value value);
void spirv_scalar_result(spirv_reader *r, ir_value *scalar);

/* As it can be used here. A pointer has its scalars. */
spirv_value spirv_value_of(spirv_reader *r, uint32_t id);
/* These take the next operand. */
spirv_value spirv_operand(spirv_reader *r);
spirv_value spirv_operand_of(spirv_reader *r, const spirv_type *type);
spirv_value spirv_integer(spirv_reader *r); /* A scalar. */
uint64_t spirv_constant(spirv_reader *r);   /* An integer. */
spirv_place spirv_pointer(spirv_reader *r);

/* With the float mode that the module and the current instruction's decorations ask for. Outside a
 * function it folds. */
calc spirv_calc(spirv_reader *r, ir_type scalar);

/* ---- constant.c ---- */

void spirv_take_settings(spirv_reader *r, const keel_constant *constants, size_t count);
void spirv_check_settings(spirv_reader *r, const keel_constant *constants, size_t count);
void spirv_read_constant(spirv_reader *r);

/* ---- memory.c ---- */

/* A variable in keel's own layout. `owner` is as for ir_var_new. */
spirv_place spirv_new_place(spirv_reader *r, ir_func *owner, const char *name, ir_space space,
                            const spirv_type *type);
spirv_place spirv_temporary(spirv_reader *r, const spirv_type *type);
spirv_place spirv_place_of_part(const spirv_place *whole, uint32_t index);
ir_pointer spirv_address(spirv_reader *r, const spirv_place *place);
void spirv_check_writable(spirv_reader *r, const spirv_place *place);
spirv_value spirv_load(spirv_reader *r, const spirv_place *from);
void spirv_store(spirv_reader *r, const spirv_place *to, spirv_value value);
/* Makes a constant the first contents of a whole variable. */
void spirv_initialise(spirv_reader *r, const spirv_place *variable, spirv_value value);
/* A place that holds the value, for reading only. */
spirv_place spirv_in_memory(spirv_reader *r, spirv_value value);
/* The large value that a place holds from now on. */
spirv_value spirv_value_in(spirv_reader *r, spirv_place place);

/* ---- pointer.c ---- */

spirv_value spirv_pointer_to(spirv_reader *r, const spirv_type *type, spirv_place place);
/* The two forms of a pointer, each from the other. */
ir_value **spirv_scalars_of_pointer(spirv_reader *r, spirv_value pointer);
spirv_place spirv_place_of_pointer(spirv_reader *r, spirv_value pointer);

/* ---- variable.c ---- */

void spirv_read_variable(spirv_reader *r);
/* Makes the parameters, once every variable is known. */
void spirv_declare_buffers(spirv_reader *r);
spirv_value spirv_use_variable(spirv_reader *r, spirv_variable *variable);
/* At the start of an entry point, fills the inputs that the module reads. */
void spirv_store_inputs(spirv_reader *r, const uint32_t group_size[3]);

/* ---- entry.c ---- */

/* Translates the compute entry points, and all that they call. */
void spirv_translate_entries(spirv_reader *r);
