/* The instructions that build composites, take them apart and choose between values. */
#include "front/spirv/row.h"

static void copy_scalars(ir_value **to, spirv_value from) {
    memcpy(to, from.scalars, from.type->scalar_count * sizeof *to);
}

static void require_vector(spirv_reader *r, const spirv_type *type) {
    spirv_require(r, type->kind == KIND_VECTOR, "it needs a vector");
}

/* ---- Building ---- */

/* Its operands may be vectors too. */
static spirv_value construct_vector(spirv_reader *r, const spirv_type *type) {
    spirv_value vector = spirv_new_value(r, type);
    uint32_t filled = 0;
    while (spirv_words_left(r)) {
        spirv_value part = spirv_operand(r);
        spirv_require(r, spirv_is_scalar_or_vector(part.type), "it needs scalars or vectors");
        spirv_require(r, part.type->count <= type->count - filled, "it has too many components");
        copy_scalars(vector.scalars + filled, part);
        filled += part.type->count;
    }
    spirv_require(r, filled == type->count, "it has too few components");
    return vector;
}

spirv_value spirv_construct(spirv_reader *r, const spirv_type *type) {
    if (type->kind == KIND_VECTOR)
        return construct_vector(r, type);
    spirv_require(r, spirv_is_composite(type) && spirv_words_left(r) == type->count,
                  "it needs one operand for each part of a composite");
    spirv_value *parts = NEW_ARRAY(r->mem, spirv_value, type->count);
    for (uint32_t i = 0; i < type->count; i++)
        parts[i] = spirv_operand_of(r, spirv_part(type, i).type);

    if (!spirv_is_large(type)) {
        spirv_value value = spirv_new_value(r, type);
        for (uint32_t i = 0; i < type->count; i++)
            copy_scalars(value.scalars + spirv_part(type, i).first_scalar, parts[i]);
        return value;
    }
    if (!r->function)
        return (spirv_value){type, .parts = parts};
    spirv_place whole = spirv_temporary(r, type);
    for (uint32_t i = 0; i < type->count; i++) {
        spirv_place part = spirv_place_of_part(&whole, i);
        spirv_store(r, &part, parts[i]);
    }
    return spirv_value_in(r, whole);
}

READ(construct) {
    spirv_result(r, spirv_construct(r, spirv_result_type(r)));
}

READ(undefined) {
    spirv_result(r, spirv_zero(r, spirv_result_type(r)));
}

READ(same) {
    spirv_result(r, spirv_operand(r));
}

READ(shuffle) {
    const spirv_type *type = spirv_result_type(r);
    spirv_value x = spirv_operand(r), y = spirv_operand(r);
    require_vector(r, type);
    require_vector(r, x.type);
    require_vector(r, y.type);
    spirv_value result = spirv_zero(r, type);
    for (uint32_t i = 0; i < type->count; i++) {
        uint32_t index = spirv_word(r), first = x.type->count;
        if (index == UINT32_MAX) /* Undefined. */
            continue;
        spirv_require(r, index < first + y.type->count, "a component is out of range");
        result.scalars[i] = index < first ? x.scalars[index] : y.scalars[index - first];
    }
    spirv_result(r, result);
}

/* ---- Parts ---- */

static uint32_t read_index(spirv_reader *r, const spirv_type *type) {
    uint32_t index = spirv_word(r);
    spirv_require(r, spirv_is_composite(type) && index < type->count, "an index is out of range");
    return index;
}

/* Follows the indices that are left. */
static spirv_place place_of_part(spirv_reader *r, spirv_place at) {
    while (spirv_words_left(r))
        at = spirv_place_of_part(&at, read_index(r, at.type));
    return at;
}

static spirv_value part_of(spirv_reader *r, spirv_value value) {
    while (spirv_words_left(r)) {
        if (value.place && spirv_is_large(value.type)) {
            spirv_place part = place_of_part(r, *value.place);
            return spirv_is_large(part.type) ? spirv_value_in(r, part) : spirv_load(r, &part);
        }
        uint32_t index = read_index(r, value.type);
        spirv_member part = spirv_part(value.type, index);
        if (value.scalars)
            value = (spirv_value){part.type, .scalars = value.scalars + part.first_scalar};
        else
            value = value.parts ? value.parts[index] : spirv_zero(r, part.type);
    }
    return value;
}

READ(extract) {
    spirv_result(r, part_of(r, spirv_operand(r)));
}

READ(insert) {
    spirv_value object = spirv_operand(r), whole = spirv_operand_of(r, spirv_result_type(r));
    if (spirv_is_large(whole.type)) {
        spirv_place copy = spirv_temporary(r, whole.type), part = place_of_part(r, copy);
        spirv_store(r, &copy, whole);
        spirv_store(r, &part, object);
        spirv_result(r, spirv_value_in(r, copy));
        return;
    }
    spirv_value copy = spirv_new_value(r, whole.type), part = part_of(r, copy);
    spirv_match(r, object.type, part.type);
    copy_scalars(copy.scalars, whole);
    copy_scalars(part.scalars, object);
    spirv_result(r, copy);
}

static ir_value *is_index(const calc *m, ir_value *index, uint32_t number) {
    return calc_op2(m, IR_IEQ, index, calc_bits(m, index, number));
}

/* An index out of range gives the last component. */
WHOLE(extract_dynamic) {
    spirv_value vector = call->args[0];
    spirv_require(call->r, call->result.type->kind == KIND_SCALAR, "its result must be a scalar");
    *out = vector.scalars[vector.type->count - 1];
    for (uint32_t i = vector.type->count - 1; i--;)
        *out = calc_select(m, is_index(m, call->args[1].scalars[0], i), vector.scalars[i], *out);
}

WHOLE(insert_dynamic) {
    require_vector(call->r, call->result.type);
    spirv_match(call->r, call->args[1].type, call->result.type->element);
    for (uint32_t i = 0; i < call->result.type->count; i++)
        out[i] = calc_select(m, is_index(m, call->args[2].scalars[0], i), call->args[1].scalars[0],
                             call->args[0].scalars[i]);
}

/* ---- Choosing ---- */

static spirv_value select_large(spirv_reader *r, ir_value *condition, spirv_value x,
                                spirv_value y) {
    spirv_place chosen = spirv_temporary(r, x.type);
    spirv_store(r, &chosen, y);
    spirv_place if_true = chosen;
    if_true.at.guard = condition;
    spirv_store(r, &if_true, x);
    return spirv_value_in(r, chosen);
}

READ(choose) {
    const spirv_type *type = spirv_result_type(r);
    spirv_value condition = spirv_operand(r);
    spirv_value x = spirv_operand_of(r, type), y = spirv_operand_of(r, type);
    bool is_one = condition.type->kind == KIND_SCALAR;
    spirv_require(
        r,
        condition.type->scalar == IR_BOOL &&
            (is_one || (type->kind == KIND_VECTOR && type->count == condition.type->count)),
        "its condition has the wrong type");
    if (spirv_is_large(type)) {
        spirv_result(r, select_large(r, condition.scalars[0], x, y));
        return;
    }
    calc m = spirv_calc(r, IR_BOOL);
    spirv_value result = spirv_new_value(r, type);
    for (uint32_t i = 0; i < type->scalar_count; i++) {
        spirv_require(r, x.scalars[i]->type != IR_REF,
                      "a pointer of this storage class cannot be chosen at run time");
        result.scalars[i] =
            calc_select(&m, condition.scalars[is_one ? 0 : i], x.scalars[i], y.scalars[i]);
    }
    spirv_result(r, result);
}

const spirv_row SPIRV_COMPOSITE_ROWS[] = {
    {SpvOpCompositeConstruct, .read = construct},
    {SpvOpCompositeExtract, .read = extract},
    {SpvOpCompositeInsert, .read = insert},
    {SpvOpCopyLogical, .read = same},
    {SpvOpCopyObject, .read = same},
    {SpvOpExpectKHR, .read = same},
    {SpvOpSelect, .read = choose},
    {SpvOpUndef, .read = undefined},
    {SpvOpVectorExtractDynamic, "A:Ni", .whole = extract_dynamic},
    {SpvOpVectorInsertDynamic, "A:TNi", .whole = insert_dynamic},
    {SpvOpVectorShuffle, .read = shuffle},
    {0},
};
