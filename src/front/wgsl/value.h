/* The value of an expression, and where a variable's parts lie. */
#pragma once

#include "front/common/place.h"
#include "front/wgsl/scalar.h"

/* A part of a variable. */
typedef struct wgsl_place {
    wgsl_memory memory;
    place_sum at;
    ir_value *length; /* Of its runtime-sized array. NULL if that reaches to the buffer's end. */
    const wgsl_decl *root; /* The variable or pointer parameter; NULL for a temporary. */
    bool is_component;     /* Of a vector. */
    /* For several components of a vector: the vector's type, and which they are. */
    const wgsl_type *swizzled;
    uint8_t components[4];
} wgsl_place;

/* A reference or a pointer has a place. Other values have their scalars, in the order of memory.
 * A large value, to keep the code for it short, has them only if it is a constant; else it has a
 * place that nothing changes, or neither if it is all zeros. */
typedef struct wgsl_value {
    const wgsl_type *type; /* What a reference refers to. NULL if a call gave nothing. */
    ir_value **scalars;
    const wgsl_place *place;
    wgsl_position at;
    wgsl_stage stage;
    bool is_reference;
} wgsl_value;

static inline bool wgsl_is_large(const wgsl_type *type) {
    return type->scalar_count > PLACE_MAX_SMALL_SCALARS;
}

/* A scalar stands for every component. */
static inline ir_value *wgsl_component(wgsl_value value, uint32_t index) {
    return value.scalars[value.type->kind == TYPE_SCALAR ? 0 : index];
}

/* ---- value.c ---- */

/* The caller fills in its scalars. */
wgsl_value wgsl_new_value(wgsl_compiler *c, wgsl_position at, const wgsl_type *type,
                          wgsl_stage stage);
wgsl_value wgsl_scalar_value(const wgsl_calc *m, ir_value *scalar);
wgsl_value wgsl_zero(wgsl_compiler *c, wgsl_position at, const wgsl_type *type);
void wgsl_fill_zeros(wgsl_compiler *c, const wgsl_type *type, ir_value **scalars);
const wgsl_value *wgsl_keep(wgsl_compiler *c, wgsl_value value);
wgsl_stage wgsl_latest_stage(const wgsl_value *values, uint32_t count);
/* Their types, for a message. */
const char *wgsl_type_list(wgsl_compiler *c, const wgsl_value *values, uint32_t count);

/* An automatic conversion. Fails if there is none. */
wgsl_value wgsl_convert(wgsl_compiler *c, wgsl_value value, const wgsl_type *to);
wgsl_value wgsl_convert_scalars(wgsl_compiler *c, wgsl_value value, wgsl_scalar to);
/* Only a constant expression can be abstract: at later stages this gives i32 or f32. */
wgsl_scalar wgsl_scalar_at(wgsl_scalar scalar, wgsl_stage stage);
wgsl_value wgsl_concrete(wgsl_compiler *c, wgsl_value value);
/* Of an early value. Fails unless that is an integer. */
int64_t wgsl_integer_of(wgsl_compiler *c, wgsl_value value);
void wgsl_check_integer(wgsl_compiler *c, wgsl_value value);

/* ---- memory.c ---- */

/* Of a new variable, which is the current function's if it is in function memory. */
wgsl_place *wgsl_new_place(wgsl_compiler *c, wgsl_position at, const wgsl_decl *decl,
                           const wgsl_type *type, wgsl_memory memory);
wgsl_place *wgsl_temporary(wgsl_compiler *c, wgsl_position at, const wgsl_type *type);
wgsl_value wgsl_reference(wgsl_position at, const wgsl_type *type, const wgsl_place *place);
wgsl_place wgsl_place_after(const wgsl_place *place, uint64_t bytes);
/* `index` is a concrete integer. */
wgsl_place wgsl_place_of_element(wgsl_compiler *c, const wgsl_place *place, const wgsl_type *type,
                                 wgsl_value index);
ir_value *wgsl_runtime_length(wgsl_compiler *c, const wgsl_place *place);
ir_pointer wgsl_address(wgsl_compiler *c, const wgsl_place *place);
void wgsl_note_use(wgsl_compiler *c, const wgsl_place *place, unsigned use);
/* Of a reference or a pointer. */
void wgsl_check_writable(wgsl_compiler *c, wgsl_value view);

/* Turns a reference into a value, as the specification's load rule does. */
wgsl_value wgsl_load(wgsl_compiler *c, wgsl_value value);
/* `value` may be a reference. */
void wgsl_store(wgsl_compiler *c, const wgsl_place *to, wgsl_value value);
/* A place that holds the value, for reading only. */
const wgsl_place *wgsl_in_memory(wgsl_compiler *c, wgsl_value value);

/* ---- expression.c, access.c, operator.c, construct.c, function.c ---- */

/* May give a reference, or the nothing of a call. */
wgsl_value wgsl_evaluate(wgsl_compiler *c, const wgsl_expr *expr);
wgsl_value wgsl_value_of(wgsl_compiler *c, const wgsl_expr *expr);
wgsl_value wgsl_early_value(wgsl_compiler *c, const wgsl_expr *expr, wgsl_stage latest);
ir_value *wgsl_condition(wgsl_compiler *c, const wgsl_expr *expr);
/* Whether its result must not be dropped. */
bool wgsl_must_use(const wgsl_expr *call);

wgsl_value wgsl_dereference(wgsl_value pointer);
wgsl_value wgsl_access_member(wgsl_compiler *c, wgsl_value base, const wgsl_expr *step);
wgsl_value wgsl_access_index(wgsl_compiler *c, wgsl_value base, wgsl_value index, wgsl_position at);

wgsl_value wgsl_unary(wgsl_compiler *c, wgsl_position at, wgsl_token_kind op, wgsl_value x);
/* Any but && and ||. */
wgsl_value wgsl_binary(wgsl_compiler *c, wgsl_position at, wgsl_value x, wgsl_token_kind op,
                       wgsl_value y);

wgsl_value wgsl_construct(wgsl_compiler *c, const wgsl_expr *call, wgsl_value *args);
wgsl_value wgsl_call_function(wgsl_compiler *c, const wgsl_expr *call, wgsl_value *args);
/* With the written type, if there is one. Without an initialiser it has only that type. */
wgsl_value wgsl_initial_value(wgsl_compiler *c, wgsl_decl *decl, wgsl_stage latest);
/* `value` is NULL for a bare `return`. */
void wgsl_return(wgsl_compiler *c, wgsl_position at, const wgsl_expr *value);
