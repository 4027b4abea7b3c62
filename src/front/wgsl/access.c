/* Takes parts of values and references: members, swizzles and indices. */
#include <assert.h>
#include <inttypes.h>

#include "front/wgsl/value.h"

wgsl_value wgsl_dereference(wgsl_value pointer) {
    return wgsl_reference(pointer.at, pointer.type->element, pointer.place);
}

/* A pointer stands for what it points to. */
static wgsl_value composite_of(wgsl_compiler *c, wgsl_value base) {
    if (!base.type)
        return wgsl_load(c, base);
    return base.type->kind == TYPE_POINTER ? wgsl_dereference(base) : base;
}

static wgsl_value in_place(wgsl_compiler *c, wgsl_value base, const wgsl_type *type,
                           wgsl_place place) {
    return (wgsl_value){type,    NULL,          arena_copy(c->mem, &place, sizeof place),
                        base.at, STAGE_RUNTIME, base.is_reference};
}

static wgsl_value part_of(wgsl_compiler *c, wgsl_value base, wgsl_member part) {
    if (base.place)
        return in_place(c, base, part.type, wgsl_place_after(base.place, part.offset_bytes));
    base.type = part.type;
    base.scalars =
        base.scalars ? base.scalars + part.first_scalar : wgsl_zero(c, base.at, part.type).scalars;
    return base;
}

static wgsl_value swizzle_in_place(wgsl_compiler *c, wgsl_value base, const wgsl_type *type,
                                   const uint8_t *components) {
    wgsl_place place = *base.place;
    for (uint32_t i = 0; i < type->count; i++)
        place.components[i] =
            place.swizzled ? base.place->components[components[i]] : components[i];
    place.swizzled = place.swizzled ? place.swizzled : base.type;
    place.is_component = true;
    if (type->kind == TYPE_SCALAR) {
        place = wgsl_place_after(&place, place.components[0] * type->size_bytes);
        place.swizzled = NULL;
    }
    return in_place(c, base, type, place);
}

static wgsl_value swizzle(wgsl_compiler *c, wgsl_value base, const wgsl_expr *step) {
    const char *name = step->name->text, *letters = strchr("xyzw", name[0]) ? "xyzw" : "rgba";
    uint8_t components[4] = {0};
    uint32_t count = 0;
    for (; name[count]; count++) {
        const char *letter = memchr(letters, name[count], base.type->count);
        if (!letter || count == COUNT_OF(components))
            wgsl_fail(c, step->at, "%s has no component '%s'", wgsl_type_name(c, base.type), name);
        components[count] = (uint8_t)(letter - letters);
    }
    const wgsl_type *type = wgsl_vector_type(c, base.type->scalar, count);
    if (base.place)
        return swizzle_in_place(c, base, type, components);

    wgsl_value result = wgsl_new_value(c, base.at, type, base.stage);
    for (uint32_t i = 0; i < count; i++)
        result.scalars[i] = base.scalars[components[i]];
    return result;
}

wgsl_value wgsl_access_member(wgsl_compiler *c, wgsl_value base, const wgsl_expr *step) {
    base = composite_of(c, base);
    if (base.type->kind == TYPE_VECTOR)
        return swizzle(c, base, step);
    const wgsl_member *member =
        map_get(&base.type->members_by_name, &step->name, sizeof step->name);
    if (!member)
        wgsl_fail(c, step->at, "%s has no member '%s'", wgsl_type_name(c, base.type),
                  step->name->text);
    return part_of(c, base, *member);
}

/* Gives an index in range even where the fault does not count. */
static uint32_t early_index(wgsl_compiler *c, const wgsl_type *type, wgsl_value index) {
    int64_t number = wgsl_integer_of(c, index);
    if (number >= 0 && number < (type->count ? type->count : UINT32_MAX))
        return (uint32_t)number;
    wgsl_fail_early(c, index.stage, index.at, "index %" PRId64 " is out of bounds for %s", number,
                    wgsl_type_name(c, type));
    return 0;
}

static wgsl_value select_component(wgsl_compiler *c, wgsl_value vector, ir_value *index) {
    ir_builder *b = &c->b;
    wgsl_value result = wgsl_new_value(c, vector.at, vector.type->element, STAGE_RUNTIME);
    index = ir_op_const(b, IR_CLAMP_INDEX, index, vector.type->count);
    result.scalars[0] = vector.scalars[0];
    for (uint32_t i = 1; i < vector.type->count; i++)
        result.scalars[0] = ir_op3(b, IR_SELECT, ir_op_const(b, IR_IEQ, index, i),
                                   vector.scalars[i], result.scalars[0]);
    return result;
}

/* Turns an index into a swizzle into one into its whole vector. */
static wgsl_value index_swizzle(wgsl_compiler *c, wgsl_value base, wgsl_value index) {
    wgsl_place whole = *base.place;
    whole.swizzled = NULL;
    wgsl_value components =
        wgsl_new_value(c, index.at, wgsl_with_scalar(c, base.type, WGSL_U32), STAGE_CONST);
    for (uint32_t i = 0; i < base.type->count; i++)
        components.scalars[i] = ir_const_u32(&c->b, whole.components[i]);
    return wgsl_access_index(c, in_place(c, base, base.place->swizzled, whole),
                             wgsl_access_index(c, components, index, index.at), index.at);
}

wgsl_value wgsl_access_index(wgsl_compiler *c, wgsl_value base, wgsl_value index,
                             wgsl_position at) {
    base = composite_of(c, base);
    wgsl_type_kind kind = base.type->kind;
    if (kind != TYPE_VECTOR && kind != TYPE_MATRIX && kind != TYPE_ARRAY)
        wgsl_fail(c, at, "%s cannot be indexed", wgsl_type_name(c, base.type));
    wgsl_check_integer(c, index);
    assert(index.scalars);
    if (base.place && base.place->swizzled)
        return index_swizzle(c, base, index);
    if (index.stage != STAGE_CONST)
        base = wgsl_concrete(c, base);

    if (index.stage != STAGE_RUNTIME) {
        uint32_t number = early_index(c, base.type, index);
        if (!base.place) {
            base.stage = MAX(base.stage, index.stage);
            return part_of(c, base, wgsl_part(base.type, number));
        }
        wgsl_calc m = {c, WGSL_U32, index.stage, index.at};
        index = wgsl_scalar_value(&m, wgsl_u32(&m, number));
    }
    if (kind == TYPE_VECTOR && base.scalars)
        return select_component(c, base, index.scalars[0]);
    return in_place(c, base, base.type->element,
                    wgsl_place_of_element(c, wgsl_in_memory(c, base), base.type, index));
}
