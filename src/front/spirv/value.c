#include "front/spirv/value.h"

#include <math.h>

#include "ir/fold.h"

const spirv_type *spirv_result_type(spirv_reader *r) {
    const spirv_type *type = spirv_type_of(r, r->instr.type_id);
    spirv_require(r, type->kind != KIND_FUNCTION && !type->unsized, "no value has this type");
    return type;
}

spirv_value spirv_new_value(spirv_reader *r, const spirv_type *type) {
    spirv_spend(r, type->scalar_count);
    return (spirv_value){type, .scalars = NEW_ARRAY(r->mem, ir_value *, type->scalar_count)};
}

spirv_value spirv_zero(spirv_reader *r, const spirv_type *type) {
    if (spirv_is_large(type))
        return (spirv_value){.type = type};
    spirv_value zero = spirv_new_value(r, type);
    for (uint32_t i = 0; i < type->scalar_count; i++) {
        ir_type scalar = spirv_scalar_type(type, i);
        spirv_require(r, scalar != IR_REF, "a pointer of this storage class cannot be null");
        zero.scalars[i] = ir_module_const(r->module, scalar, 0);
    }
    return zero;
}

void spirv_result(spirv_reader *r, spirv_value value) {
    const spirv_type *type = spirv_result_type(r);
    spirv_match(r, value.type, type);
    for (uint32_t i = 0; value.scalars && i < type->scalar_count; i++)
        spirv_require(r, value.scalars[i]->type == spirv_scalar_type(type, i),
                      "its operands do not give its type");
    value.type = type;
    value.function = r->function;
    value.loop = r->loop;
    spirv_define(r, r->instr.result_id, ID_VALUE)->value = arena_copy(r->mem, &value, sizeof value);
}

void spirv_scalar_result(spirv_reader *r, ir_value *scalar) {
    const spirv_type *type = spirv_result_type(r);
    spirv_require(r, type->kind == KIND_SCALAR, "its result has the wrong type");
    spirv_value value = spirv_new_value(r, type);
    value.scalars[0] = scalar;
    spirv_result(r, value);
}

/* ---- Operands ---- */

/* The IR lets a value leave its loop only through a phi. This takes it out through a variable, for
 * opt_promote to turn into those phis. */
static ir_value *after_loop(spirv_reader *r, ir_value *value) {
    if (!value || value->kind != IR_VALUE_RESULT)
        return value;
    void **slot = map_slot(r->mem, &r->spills, &value, sizeof value);
    if (!*slot) {
        uint32_t bytes = ir_type_bytes(value->type);
        place_sum spill = place_new(r->module, r->b.func, "", IR_SPACE_LOCAL, bytes, bytes);
        ir_builder b = ir_before(value->instr->next);
        ir_store(&b, place_address(&b, &spill), &value, 1);
        *slot = arena_copy(r->mem, &spill, sizeof spill);
    }
    return ir_load(&r->b, place_address(&r->b, *slot), value->type, 1)->results;
}

static spirv_value leave_loop(spirv_reader *r, spirv_value inside) {
    spirv_value value = inside;
    if (inside.scalars) {
        value.scalars = spirv_new_value(r, inside.type).scalars;
        for (uint32_t i = 0; i < inside.type->scalar_count; i++)
            value.scalars[i] = after_loop(r, inside.scalars[i]);
    }
    if (inside.place) {
        spirv_place *copy = arena_copy(r->mem, inside.place, sizeof *copy);
        ir_value **parts[] = {&copy->at.base, &copy->at.offset, &copy->at.guard,
                              &copy->limit_bytes};
        for (size_t i = 0; i < COUNT_OF(parts); i++)
            *parts[i] = after_loop(r, *parts[i]);
        value.place = copy;
    }
    return value;
}

static spirv_value find_value(spirv_reader *r, uint32_t id) {
    if (spirv_find(r, id)->kind == ID_VARIABLE && r->function)
        return spirv_use_variable(r, r->ids[id].variable);
    const spirv_value *value = spirv_find_as(r, id, ID_VALUE)->value;
    if (value->function && value->function != r->function)
        spirv_fail(r, "%%%u belongs to another function", id);
    return value->loop && value->loop->ended ? leave_loop(r, *value) : *value;
}

spirv_value spirv_value_of(spirv_reader *r, uint32_t id) {
    spirv_value value = find_value(r, id);
    if (value.type->kind == KIND_POINTER && !value.scalars)
        value.scalars = spirv_scalars_of_pointer(r, value);
    return value;
}

spirv_value spirv_operand(spirv_reader *r) {
    return spirv_value_of(r, spirv_word(r));
}

spirv_value spirv_operand_of(spirv_reader *r, const spirv_type *type) {
    spirv_value value = spirv_operand(r);
    spirv_match(r, value.type, type);
    return value;
}

spirv_value spirv_integer(spirv_reader *r) {
    spirv_value value = spirv_operand(r);
    spirv_require(r, value.type->kind == KIND_SCALAR && ir_type_is_int(value.type->scalar),
                  "it needs an integer");
    return value;
}

uint64_t spirv_constant(spirv_reader *r) {
    const ir_value *integer = spirv_integer(r).scalars[0];
    spirv_require(r, integer->kind == IR_VALUE_CONST, "it needs a constant");
    return integer->bits;
}

spirv_place spirv_pointer(spirv_reader *r) {
    return spirv_place_of_pointer(r, find_value(r, spirv_word(r)));
}

/* ---- Calculations ---- */

static ir_value *fold(const void *context, ir_op op, ir_type type, ir_value *const *src,
                      uint32_t src_count) {
    spirv_reader *r = (spirv_reader *)context;
    ir_bits x[IR_MAX_PURE_SOURCES] = {0};
    for (uint32_t i = 0; i < src_count; i++)
        x[i] = (ir_bits){src[i]->type, src[i]->bits};
    ir_type result = ir_letter_type(&(ir_instr){.type = type}, ir_result_letter(op, 0));
    uint64_t bits;
    if (!ir_fold_op(op, type, x, src_count, &bits))
        bits = ir_float_to_bits(result, NAN); /* No other operation here fails to fold. */
    return ir_module_const(r->module, result, bits);
}

calc spirv_calc(spirv_reader *r, ir_type scalar) {
    static const ir_rounding ROUNDINGS[] = {
        [SpvFPRoundingModeRTE] = IR_TO_NEAREST,
        [SpvFPRoundingModeRTZ] = IR_TO_ZERO,
        [SpvFPRoundingModeRTP] = IR_UP,
        [SpvFPRoundingModeRTN] = IR_DOWN,
    };
    calc m = {r->module, &r->b, .fold = r->function ? NULL : fold, .context = r};
    r->b.mode = r->float_modes[scalar];
    if (!ir_type_is_float(scalar))
        return m;

    uint32_t id = r->instr.result_id;
    const uint32_t *rounding = spirv_decoration(r, id, SPIRV_WHOLE, SpvDecorationFPRoundingMode);
    spirv_require(r, !rounding || *rounding < COUNT_OF(ROUNDINGS), "its rounding mode is unknown");
    if (rounding)
        r->b.mode.rounding = ROUNDINGS[*rounding];
    /* Fast-math flags say what may be assumed, and keel takes any such list for none. */
    m.exact = spirv_decoration(r, id, SPIRV_WHOLE, SpvDecorationFPFastMathMode) ||
              r->b.mode.rounding != IR_TO_NEAREST || r->keeps_special_floats[scalar] ||
              spirv_decoration(r, id, SPIRV_WHOLE, SpvDecorationNoContraction);
    return m;
}
