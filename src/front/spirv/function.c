/* Functions, calls and local variables. A small value is passed as its scalars. A large one is
 * passed as a reference and an offset, and a large result goes where the last two arguments say. */
#include "front/spirv/function.h"

void spirv_skip_function(spirv_reader *r) {
    spirv_function *function = NEW(r->mem, spirv_function);
    *function = (spirv_function){.start = r->instr.start, .id = r->instr.result_id};
    spirv_define(r, function->id, ID_FUNCTION)->function = function;
    while (r->instr.opcode != SpvOpFunctionEnd)
        spirv_seek(r, r->instr.end);
}

/* ---- Signatures ---- */

typedef VEC(ir_type) ir_types;

static void add_types(spirv_reader *r, ir_types *types, const spirv_type *type) {
    spirv_require(r, !type->unsized && type->kind != KIND_FUNCTION, "no value has this type");
    if (spirv_is_large(type)) {
        vec_push(r->mem, types, IR_REF);
        vec_push(r->mem, types, IR_I32);
        return;
    }
    spirv_spend(r, type->scalar_count + 1);
    for (uint32_t i = 0; i < type->scalar_count; i++)
        vec_push(r->mem, types, spirv_scalar_type(type, i));
}

static void declare(spirv_reader *r, spirv_function *function) {
    spirv_word(r); /* Hints for inlining. */
    const spirv_type *type = function->type = spirv_type_of(r, spirv_word(r));
    spirv_require(r, type->kind == KIND_FUNCTION, "it needs a function's type");
    ir_types params = {0}, results = {0};
    for (uint32_t i = 0; i < type->count; i++)
        add_types(r, &params, type->members[i].type);
    add_types(r, spirv_is_large(type->element) ? &params : &results, type->element);

    /* glslang's names go on with the types of the parameters. */
    const char *name = spirv_debug_name(r, function->id, SPIRV_WHOLE);
    name = *name ? arena_copy(r->module->mem, name, strcspn(name, "(")) : "function";
    function->func = ir_func_new(r->module, name, params.items, params.count, true);
    vec_each (result, &results) {
        spirv_require(r, *result != IR_REF, "a pointer of this storage class cannot be returned");
        vec_push(r->module->mem, &function->func->result_types, *result);
    }
}

spirv_function *spirv_reach_function(spirv_reader *r, uint32_t id) {
    spirv_function *function = spirv_find_as(r, id, ID_FUNCTION)->function;
    if (!function->func) {
        spirv_instr caller = r->instr;
        spirv_seek(r, function->start);
        declare(r, function);
        vec_push(r->mem, &r->reached, function);
        r->instr = caller;
    }
    return function;
}

/* ---- Calls ---- */

typedef VEC(ir_value *) ir_values;

static void pass_place(spirv_reader *r, ir_values *args, spirv_place place) {
    ir_pointer address = place_address(&r->b, &place.at);
    vec_push(r->mem, args, address.base);
    vec_push(r->mem, args, address.offset);
}

void spirv_read_call(spirv_reader *r) {
    spirv_function *callee = spirv_reach_function(r, spirv_word(r));
    vec_push(r->mem, &r->function->callees, callee);
    callee->caller_count++;
    ir_values args = {0};
    for (uint32_t i = 0; i < callee->type->count; i++) {
        spirv_value value = spirv_operand_of(r, callee->type->members[i].type);
        if (spirv_is_large(value.type))
            pass_place(r, &args, spirv_in_memory(r, value));
        for (uint32_t k = 0; value.scalars && k < value.type->scalar_count; k++)
            vec_push(r->mem, &args, value.scalars[k]);
    }
    const spirv_type *type = callee->type->element;
    spirv_value result = spirv_is_large(type) ? spirv_value_in(r, spirv_temporary(r, type))
                                              : spirv_new_value(r, type);
    if (result.place)
        pass_place(r, &args, *result.place);
    spirv_spend(r, args.count);
    ir_instr *call = ir_call(&r->b, callee->func, args.items);
    for (uint32_t i = 0; i < call->result_count; i++)
        result.scalars[i] = &call->results[i];
    spirv_result(r, result);
}

void spirv_read_return(spirv_reader *r) {
    const spirv_type *type = r->function->type->element;
    spirv_require(r, (r->instr.opcode == SpvOpReturn) == (type->kind == KIND_VOID),
                  "the function returns another type");
    spirv_value value = type->kind == KIND_VOID ? spirv_zero(r, type) : spirv_operand_of(r, type);
    if (spirv_is_large(type))
        spirv_store(r, &r->function->result, value);
    ir_ret(&r->b, value.scalars, r->b.func->result_types.count);
}

/* ---- Bodies ---- */

void spirv_read_local_variable(spirv_reader *r) {
    const spirv_type *type = spirv_result_type(r), *contents = spirv_pointee(r, type);
    spirv_require(
        r, spirv_word(r) == SpvStorageClassFunction && type->storage == SpvStorageClassFunction,
        "a function's variable needs the storage class Function");
    const char *name = spirv_debug_name(r, r->instr.result_id, SPIRV_WHOLE);
    uint32_t table_id = spirv_table_in(r, r->instr.result_id);
    spirv_place place = table_id ? spirv_in_memory(r, spirv_value_of(r, table_id))
                                 : spirv_new_place(r, r->b.func, name, IR_SPACE_LOCAL, contents);
    if (spirv_words_left(r) && !table_id)
        spirv_store(r, &place, spirv_operand(r));
    spirv_result(r, spirv_pointer_to(r, type, place));
}

static spirv_value take_parameter(spirv_reader *r, const spirv_type *type, ir_value **next) {
    if (spirv_is_large(type)) {
        place_sum at = {IR_SPACE_LOCAL, *next, *next + 1, .align_bytes = type->plain->align_bytes};
        *next += 2;
        return spirv_value_in(r, (spirv_place){at, type->plain, .whole = type->plain});
    }
    spirv_value value = spirv_new_value(r, type);
    for (uint32_t i = 0; i < type->scalar_count; i++)
        value.scalars[i] = (*next)++;
    return value;
}

static void seek_past_debug(spirv_reader *r) {
    do
        spirv_seek(r, r->instr.end);
    while (spirv_read_debug(r));
}

static void translate(spirv_reader *r, spirv_function *function) {
    const spirv_type *type = function->type;
    r->function = function;
    r->b = ir_at_end(function->func->first);
    ir_value *next = function->func->params;
    spirv_seek(r, function->start);
    for (uint32_t i = 0; i < type->count; i++) {
        seek_past_debug(r);
        spirv_require(r, r->instr.opcode == SpvOpFunctionParameter, "a parameter is missing");
        spirv_result(r, take_parameter(r, type->members[i].type, &next));
    }
    if (spirv_is_large(type->element))
        function->result = *take_parameter(r, type->element, &next).place;
    seek_past_debug(r);
    spirv_require(r, r->instr.opcode == SpvOpLabel, "the function's body must start here");
    spirv_translate_blocks(r, spirv_order_blocks(r));
    r->function = NULL;
    r->b.location = (ir_location){0};
}

/* Takes away the functions that nothing calls, until none is left. */
static void forbid_recursion(spirv_reader *r) {
    VEC(spirv_function *) uncalled = {0};
    vec_each (function, &r->reached)
        if (!(*function)->caller_count)
            vec_push(r->mem, &uncalled, *function);
    while (uncalled.count) {
        const spirv_function *caller = vec_pop(&uncalled);
        vec_each (callee, &caller->callees)
            if (!--(*callee)->caller_count)
                vec_push(r->mem, &uncalled, *callee);
    }
    vec_each (function, &r->reached) {
        spirv_seek(r, (*function)->start);
        spirv_require(r, !(*function)->caller_count, "Vulkan allows no recursion");
    }
}

void spirv_translate_functions(spirv_reader *r) {
    for (uint32_t i = 0; i < r->reached.count; i++)
        translate(r, r->reached.items[i]);
    forbid_recursion(r);
}
