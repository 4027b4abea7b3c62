/* Makes values, and applies the automatic conversions of abstract numbers. */
#include "front/wgsl/value.h"

#include "base/text.h"

wgsl_value wgsl_new_value(wgsl_compiler *c, wgsl_position at, const wgsl_type *type,
                          wgsl_stage stage) {
    if (wgsl_is_large(type))
        wgsl_expand(c, at, type->scalar_count);
    ir_value **scalars = NEW_ARRAY(c->mem, ir_value *, type->scalar_count);
    return (wgsl_value){.type = type, .scalars = scalars, .at = at, .stage = stage};
}

wgsl_value wgsl_scalar_value(const wgsl_calc *m, ir_value *scalar) {
    wgsl_value value = wgsl_new_value(m->c, m->at, wgsl_scalar_type(m->c, m->scalar), m->stage);
    value.scalars[0] = scalar;
    return value;
}

void wgsl_fill_zeros(wgsl_compiler *c, const wgsl_type *type, ir_value **scalars) {
    if (type->kind == TYPE_SCALAR) {
        *scalars = ir_module_const(c->module, WGSL_SCALARS[type->scalar].ir, 0);
        return;
    }
    for (uint32_t i = 0; i < type->count; i++) {
        wgsl_member part = wgsl_part(type, i);
        wgsl_fill_zeros(c, part.type, scalars + part.first_scalar);
    }
}

wgsl_value wgsl_zero(wgsl_compiler *c, wgsl_position at, const wgsl_type *type) {
    if (wgsl_is_large(type))
        return (wgsl_value){.type = type, .at = at};
    wgsl_value zero = wgsl_new_value(c, at, type, STAGE_CONST);
    wgsl_fill_zeros(c, type, zero.scalars);
    return zero;
}

const wgsl_value *wgsl_keep(wgsl_compiler *c, wgsl_value value) {
    return arena_copy(c->mem, &value, sizeof value);
}

wgsl_stage wgsl_latest_stage(const wgsl_value *values, uint32_t count) {
    wgsl_stage stage = STAGE_CONST;
    for (uint32_t i = 0; i < count; i++)
        stage = MAX(stage, values[i].stage);
    return stage;
}

const char *wgsl_type_list(wgsl_compiler *c, const wgsl_value *values, uint32_t count) {
    enum { MOST_SHOWN = 16 };
    text list = text_new(c->mem);
    for (uint32_t i = 0; i < MIN(count, MOST_SHOWN); i++)
        text_printf(&list, "%s%s", i ? ", " : "", wgsl_type_name(c, values[i].type));
    return arena_printf(c->mem, "(%s%s)", count ? list.data : "",
                        count > MOST_SHOWN ? ", ..." : "");
}

static ir_value **convert_constant(wgsl_compiler *c, wgsl_value value, const wgsl_type *to) {
    wgsl_calc m = {c, value.type->scalar, value.stage, value.at};
    wgsl_calc exponent = wgsl_as(&m, WGSL_ABSTRACT_INT);
    ir_value **scalars = wgsl_new_value(c, value.at, to, value.stage).scalars;
    for (uint32_t i = 0; i < to->scalar_count; i++) {
        /* Only frexp's result mixes abstract types. */
        ir_value *x = value.scalars[i];
        scalars[i] = x->type == WGSL_SCALARS[m.scalar].ir ? wgsl_cast(&m, x, to->scalar)
                                                          : wgsl_cast(&exponent, x, WGSL_I32);
    }
    return scalars;
}

wgsl_value wgsl_convert(wgsl_compiler *c, wgsl_value value, const wgsl_type *to) {
    if (value.type == to)
        return value;
    if (!wgsl_type_converts(value.type, to))
        wgsl_fail(c, value.at, "expected %s, found %s", wgsl_type_name(c, to),
                  wgsl_type_name(c, value.type));

    if (to->kind == TYPE_POINTER) {
        wgsl_place *place = arena_copy(c->mem, value.place, sizeof *place);
        if (value.type->element->count)
            place->length =
                ir_const_u32(&c->b, value.type->element->size_bytes / to->element->stride_bytes);
        value.place = place;
    } else if (to->kind == TYPE_ARRAY && !c->unevaluated) {
        /* A table is converted once, however often it is used. */
        const void *key[] = {value.scalars, to};
        void **slot = map_slot(c->mem, &c->conversions, key, sizeof key);
        value.scalars = *slot = *slot ? *slot : convert_constant(c, value, to);
    } else {
        value.scalars = convert_constant(c, value, to);
    }
    value.type = to;
    return value;
}

wgsl_value wgsl_convert_scalars(wgsl_compiler *c, wgsl_value value, wgsl_scalar to) {
    return wgsl_convert(c, value, wgsl_with_scalar(c, value.type, to));
}

wgsl_scalar wgsl_scalar_at(wgsl_scalar scalar, wgsl_stage stage) {
    if (stage == STAGE_CONST || !wgsl_in(scalar, SCALARS_ABSTRACT))
        return scalar;
    return scalar == WGSL_ABSTRACT_INT ? WGSL_I32 : WGSL_F32;
}

wgsl_value wgsl_concrete(wgsl_compiler *c, wgsl_value value) {
    return wgsl_convert_scalars(c, value, wgsl_scalar_at(value.type->scalar, STAGE_RUNTIME));
}

void wgsl_check_integer(wgsl_compiler *c, wgsl_value value) {
    if (value.type->kind != TYPE_SCALAR || !wgsl_in(value.type->scalar, SCALARS_INT))
        wgsl_fail(c, value.at, "expected an integer, found %s", wgsl_type_name(c, value.type));
}

int64_t wgsl_integer_of(wgsl_compiler *c, wgsl_value value) {
    wgsl_check_integer(c, value);
    const ir_value *x = value.scalars[0];
    return wgsl_in(value.type->scalar, SCALARS_SIGNED) ? sign_extend(x->bits, ir_type_bits(x->type))
                                                       : (int64_t)MIN(x->bits, INT64_MAX);
}
