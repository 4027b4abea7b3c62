/* Value constructors, such as f32(x), vec3(x, y, z), array(a, b) and Particle(). */
#include "front/wgsl/value.h"

typedef struct construction {
    wgsl_compiler *c;
    const wgsl_expr *call;
    wgsl_value *args;
    uint32_t count;
    wgsl_stage stage;
} construction;

static _Noreturn void fail_arguments(const construction *k, const char *type_name) {
    wgsl_fail(k->c, k->call->at, "%s cannot be made from %s", type_name,
              wgsl_type_list(k->c, k->args, k->count));
}

/* For `vec3`, `mat2x2` or `array` with no template list. */
static const wgsl_type *infer_type(const construction *k, wgsl_generator g) {
    wgsl_scalar scalar = k->count ? k->args[0].type->scalar : WGSL_ABSTRACT_INT;
    for (uint32_t i = 1; i < k->count; i++)
        scalar = wgsl_common_scalar(scalar, k->args[i].type->scalar);
    if (g.kind == TYPE_MATRIX)
        scalar = wgsl_nearest_scalar(scalar, SCALARS_FLOAT);

    if (g.kind == TYPE_ARRAY && k->count) {
        const wgsl_type *element = k->args[0].type;
        element = scalar ? wgsl_with_scalar(k->c, element, scalar) : element;
        return wgsl_array_type(k->c, k->call->at, element, k->count, false);
    }
    if (g.kind == TYPE_VECTOR && scalar)
        return wgsl_vector_type(k->c, scalar, g.count);
    if (g.kind == TYPE_MATRIX && scalar && k->count)
        return wgsl_matrix_type(k->c, scalar, g.count, g.rows);
    fail_arguments(k, k->call->name->text);
}

/* The arguments' scalars, one after another. */
static wgsl_value concatenate(const construction *k, const wgsl_type *type) {
    wgsl_value result = wgsl_new_value(k->c, k->call->at, type, k->stage);
    ir_value **next = result.scalars;
    for (const wgsl_value *arg = k->args; arg < k->args + k->count; arg++) {
        if (arg->scalars)
            memcpy(next, arg->scalars, arg->type->scalar_count * sizeof *next);
        else
            wgsl_fill_zeros(k->c, arg->type, next);
        next += arg->type->scalar_count;
    }
    return result;
}

/* From one argument for each element, column or member. */
static wgsl_value from_parts(const construction *k, const wgsl_type *type) {
    if (k->count != type->count)
        wgsl_fail(k->c, k->call->at, "%s is made from %u values, not %u",
                  wgsl_type_name(k->c, type), type->count, k->count);
    for (uint32_t i = 0; i < k->count; i++)
        k->args[i] = wgsl_convert(k->c, k->args[i], wgsl_part(type, i).type);
    if (!wgsl_is_large(type) || k->stage != STAGE_RUNTIME)
        return concatenate(k, type);

    const wgsl_place *place = wgsl_temporary(k->c, k->call->at, type);
    for (uint32_t i = 0; i < k->count; i++) {
        wgsl_place part = wgsl_place_after(place, wgsl_part(type, i).offset_bytes);
        wgsl_store(k->c, &part, k->args[i]);
    }
    return (wgsl_value){.type = type, .place = place, .at = k->call->at, .stage = STAGE_RUNTIME};
}

/* A scalar, vector or matrix from one of the same shape, or a vector from a scalar. */
static wgsl_value from_one(const construction *k, const wgsl_type *type) {
    wgsl_value x = k->args[0];
    if (type->kind == TYPE_VECTOR && x.type->kind == TYPE_SCALAR)
        x = wgsl_convert(k->c, x, type->element);
    else if (x.type->kind != type->kind || x.type->count != type->count ||
             x.type->scalar_count != type->scalar_count)
        fail_arguments(k, wgsl_type_name(k->c, type));

    wgsl_calc m = {k->c, x.type->scalar, k->stage, k->call->at};
    wgsl_value result = wgsl_new_value(k->c, m.at, type, m.stage);
    for (uint32_t i = 0; i < type->scalar_count; i++)
        result.scalars[i] = wgsl_cast(&m, wgsl_component(x, i), type->scalar);
    return result;
}

/* A vector from scalars and vectors, or a matrix from scalars. */
static wgsl_value from_components(const construction *k, const wgsl_type *type) {
    uint32_t total = 0;
    for (const wgsl_value *arg = k->args; arg < k->args + k->count; arg++) {
        if (arg->type->kind > (type->kind == TYPE_VECTOR ? TYPE_VECTOR : TYPE_SCALAR))
            fail_arguments(k, wgsl_type_name(k->c, type));
        total += arg->type->count;
    }
    if (total != type->scalar_count)
        fail_arguments(k, wgsl_type_name(k->c, type));
    for (uint32_t i = 0; i < k->count; i++)
        k->args[i] = wgsl_convert_scalars(k->c, k->args[i], type->scalar);
    return concatenate(k, type);
}

wgsl_value wgsl_construct(wgsl_compiler *c, const wgsl_expr *call, wgsl_value *args) {
    construction k = {c, call, args, call->args.count, wgsl_latest_stage(args, call->args.count)};
    wgsl_generator g;
    bool inferred = !call->decl && !call->templates.count &&
                    wgsl_find_generator(call->name->text, &g) && !g.scalar;
    const wgsl_type *type = inferred ? infer_type(&k, g) : wgsl_named_type(c, call);
    if (!wgsl_is_constructible(type))
        wgsl_fail(c, call->at, "%s has no values that can be made", wgsl_type_name(c, type));

    if (!k.count)
        return wgsl_zero(c, call->at, type);
    if (type->kind > TYPE_MATRIX || (type->kind == TYPE_MATRIX && k.count == type->count))
        return from_parts(&k, type);
    return k.count == 1 ? from_one(&k, type) : from_components(&k, type);
}
