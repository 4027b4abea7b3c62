/* The built-in functions on the extent of a buffer, and views of its bytes as other types. */
#include "front/wgsl/builtin.h"

EACH(array_length) {
    const wgsl_value *pointer = &call->args[0];
    const wgsl_type *array = pointer->type->element;
    if (array->kind != TYPE_ARRAY || array->count)
        wgsl_fail(m->c, pointer->at, "arrayLength needs a pointer to a runtime-sized array");
    return wgsl_runtime_length(m->c, pointer->place);
}

/* In bytes, as a u32. */
static ir_value *buffer_size(const wgsl_call *call) {
    wgsl_compiler *c = call->m.c;
    const wgsl_value *pointer = &call->args[0];
    const wgsl_type *buffer = pointer->type->element;
    if (buffer->kind != TYPE_BUFFER)
        wgsl_fail(c, pointer->at, "%s needs a pointer to a buffer", call->builtin->name);
    if (buffer->count)
        return ir_const_u32(&c->b, buffer->size_bytes);
    ir_value *count = ir_op_const(&c->b, IR_UMIN, wgsl_runtime_length(c, pointer->place),
                                  UINT32_MAX / buffer->stride_bytes);
    return ir_op_const(&c->b, IR_IMUL, count, buffer->stride_bytes);
}

WHOLE(buffer_length) {
    out->scalars[0] = buffer_size(call);
}

/* An offset or a size as far as it is known early, else 0. */
static uint64_t early_bytes(wgsl_compiler *c, wgsl_value bytes) {
    int64_t number = bytes.stage == STAGE_RUNTIME ? 0 : wgsl_integer_of(c, bytes);
    if (number < 0)
        wgsl_fail_early(c, bytes.stage, bytes.at, "this cannot be negative");
    return MAX(number, 0);
}

static void check_view(const wgsl_call *call, const wgsl_type *type) {
    wgsl_compiler *c = call->m.c;
    bool has_size = call->arg_count > 2;
    if (type->holds & ~HOLDS_RUNTIME_ARRAY || (has_size && !type->holds))
        wgsl_fail(c, call->m.at, "%s cannot give %s", call->builtin->name, wgsl_type_name(c, type));

    wgsl_value offset = call->args[1], last = call->args[call->arg_count - 1];
    uint64_t offset_bytes = early_bytes(c, offset), size_bytes = wgsl_least_bytes(type);
    if (offset_bytes % type->align_bytes)
        wgsl_fail_early(c, offset.stage, offset.at, "this must be a multiple of %u",
                        type->align_bytes);
    if (has_size && last.stage != STAGE_RUNTIME && early_bytes(c, last) < size_bytes)
        wgsl_fail_early(c, last.stage, last.at, "this is too small for %s",
                        wgsl_type_name(c, type));

    const wgsl_type *buffer = call->args[0].type->element;
    if (buffer->count &&
        offset_bytes + MAX(size_bytes, has_size ? early_bytes(c, last) : 0) > buffer->size_bytes)
        wgsl_fail(c, call->m.at, "this view does not fit in %s", wgsl_type_name(c, buffer));
}

static ir_value *widen(ir_builder *b, ir_value *x) {
    return ir_convert(b, IR_URESIZE, IR_I64, x);
}

/* A view that does not fit has a false guard, in any address space. */
WHOLE(view) {
    wgsl_compiler *c = m->c;
    ir_builder *b = &c->b;
    const wgsl_type *type = call->template;
    ir_value *whole = buffer_size(call);
    check_view(call, type);

    ir_value *offset = ir_op_const(b, IR_AND, call->args[1].scalars[0], -type->align_bytes);
    ir_value *room = ir_op2(b, IR_ISUB, whole, ir_op2(b, IR_UMIN, offset, whole));
    ir_value *size = room;
    if (call->arg_count > 2) {
        size = call->args[2].scalars[0];
        size = ir_op3(b, IR_SELECT, ir_op2(b, IR_ULE, size, room), size, ir_const_u32(b, 0));
    }

    wgsl_place *place = arena_copy(c->mem, call->args[0].place, sizeof *place);
    place->at.guard =
        ir_op2(b, IR_IN_BOUNDS, ir_const(b, IR_I64, wgsl_least_bytes(type) - 1), widen(b, size));
    place->at.offset = place->memory.space == SPACE_WORKGROUP ? offset : widen(b, offset);
    place->at.align_bytes = MIN(place->at.align_bytes, type->align_bytes);
    if (type->holds & HOLDS_RUNTIME_ARRAY) {
        ir_value *tail = ir_op_const(b, IR_UMAX, size, type->size_bytes);
        tail = ir_op_const(b, IR_ISUB, tail, type->size_bytes);
        place->length = ir_op_const(b, IR_UDIV, tail, wgsl_least_bytes(type) - type->size_bytes);
    }
    *out = wgsl_unary(c, m->at, TOKEN_AND, wgsl_reference(m->at, type, place));
}

bool wgsl_gives_view(const wgsl_builtin *builtin) {
    return builtin->whole == view;
}

const wgsl_builtin WGSL_VIEW_BUILTINS[] = {
    {"arrayLength", "u:p", 0, BUILTIN_RUNTIME, .each = array_length},
    {"bufferLength", "u:p", 0, BUILTIN_RUNTIME, .whole = buffer_length},
    {"bufferView", "-:pn", 0, BUILTIN_RUNTIME, .whole = view, .has_template = true},
    {"bufferArrayView", "-:pnn", 0, BUILTIN_RUNTIME, .whole = view, .has_template = true},
    {.name = ""},
};
