/* Access chains, and pointers as values.
 *
 * A pointer is a place for as long as its variable is known. To be passed, chosen or stored, it
 * turns into scalars, which carry its bounds along. */
#include "front/spirv/row.h"

/* ---- Bounds ---- */

static ir_value *limit_of(spirv_reader *r, const spirv_place *place) {
    ir_builder *b = &r->b;
    const spirv_type *whole = place->whole;
    if (!whole)
        return place->limit_bytes;
    ir_value *fixed_bytes = ir_const(b, ir_address_type(place->at.space), spirv_used_bytes(whole));
    if (!whole->unsized)
        return fixed_bytes;
    ir_value *length = ir_op1(b, IR_ARRAY_LENGTH, place->at.base);
    return ir_op2(b, IR_IADD, ir_op_const(b, IR_UMUL_WIDE, length, whole->tail_stride_bytes),
                  fixed_bytes);
}

/* Whether it is the array whose length the launch gives, which is at least 1. */
static bool is_measured(const spirv_place *array) {
    return array->whole && array->whole->tail_stride_bytes == array->type->stride_bytes &&
           array->whole->size_bytes == array->at.constant_bytes && !array->at.offset;
}

/* Of a runtime-sized array. */
static ir_value *length_of(spirv_reader *r, const spirv_place *array) {
    ir_builder *b = &r->b;
    spirv_require(r, !spirv_is_raw(array) && array->at.space == IR_SPACE_GLOBAL,
                  "only an array in a buffer has a length");
    if (is_measured(array))
        return ir_op1(b, IR_ARRAY_LENGTH, array->at.base);
    ir_value *limit = limit_of(r, array);
    ir_value *bytes = ir_op2(b, IR_ISUB, limit, place_address(b, &array->at).offset);
    ir_value *length = ir_op_const(b, IR_UDIV, bytes, array->type->stride_bytes);
    return ir_convert(b, IR_URESIZE, IR_I32, ir_op_const(b, IR_UMIN, length, UINT32_MAX));
}

/* ---- The two forms ---- */

/* What the scalars promise: Vulkan aligns each scalar to its size, and keel each plain type. */
static uint32_t promised_alignment(const spirv_type *type, ir_space space) {
    return space == IR_SPACE_LOCAL ? type->align_bytes : MAX(type->widest_scalar_bytes, 1);
}

static ir_value *raw_base(spirv_reader *r, const place_sum *at) {
    if (at->base->type != IR_REF)
        return at->base;
    ir_value *address = ir_convert(&r->b, IR_ADDRESS_OF, ir_address_type(at->space), at->base);
    address->instr->access.space = at->space;
    return address;
}

static void carry(spirv_reader *r, const spirv_place *place, uint64_t count, ir_value **scalars) {
    ir_pointer address = place_address(&r->b, &place->at);
    spirv_require(r,
                  spirv_is_raw(place) || address.access.align_bytes >=
                                             promised_alignment(place->type, place->at.space),
                  "the pointer is not aligned");
    if (count == 1) {
        *scalars = ir_op2(&r->b, IR_IADD, address.base, address.offset);
        return;
    }
    scalars[POINTER_BASE] = count == POINTER_MAX_SCALARS ? raw_base(r, &place->at) : address.base;
    scalars[POINTER_OFFSET] = address.offset;
    if (count == POINTER_MAX_SCALARS) {
        scalars[POINTER_GUARD] = address.guard ? address.guard : ir_const_bool(&r->b, true);
        scalars[POINTER_LIMIT] = limit_of(r, place);
    }
}

ir_value **spirv_scalars_of_pointer(spirv_reader *r, spirv_value pointer) {
    const spirv_place *place = pointer.place;
    if (place->buffers || place->type != spirv_pointee(r, pointer.type))
        spirv_refuse_feature(r, "passing on a pointer to an array of buffers, or to a matrix that "
                                "its struct lays out");
    ir_value **scalars = spirv_new_value(r, pointer.type).scalars;
    carry(r, place, pointer.type->scalar_count, scalars);
    return scalars;
}

static spirv_place place_from(spirv_reader *r, const spirv_type *type, ir_space space,
                              ir_value *const *scalars, uint64_t count) {
    spirv_place place = {
        {space, scalars[POINTER_BASE], .align_bytes = promised_alignment(type, space)},
        type,
        .read_only = space == IR_SPACE_PARAM};
    if (count > POINTER_OFFSET) {
        place.at.offset = scalars[POINTER_OFFSET];
        place.limit_bytes = count > POINTER_LIMIT ? scalars[POINTER_LIMIT] : ir_const_u32(&r->b, 0);
    }
    if (count > POINTER_GUARD)
        place.at.guard = scalars[POINTER_GUARD];
    return place;
}

spirv_place spirv_place_of_pointer(spirv_reader *r, spirv_value pointer) {
    const spirv_type *type = spirv_pointee(r, pointer.type);
    if (pointer.place)
        return *pointer.place;
    return place_from(r, type, spirv_space_of(pointer.type->storage), pointer.scalars,
                      pointer.type->scalar_count);
}

spirv_value spirv_pointer_to(spirv_reader *r, const spirv_type *type, spirv_place place) {
    spirv_match(r, place.type, spirv_pointee(r, type));
    spirv_require(r,
                  spirv_space_of(type->storage) == place.at.space &&
                      spirv_is_device_address(type) == spirv_is_raw(&place),
                  "its result has the wrong storage class");
    return (spirv_value){type, .place = arena_copy(r->mem, &place, sizeof place)};
}

/* ---- Access chains ---- */

/* An i32 or an i64. */
static ir_value *read_index(spirv_reader *r) {
    spirv_value index = spirv_integer(r);
    ir_value *x = index.scalars[0];
    if (ir_type_bits(x->type) >= 32)
        return x;
    if (x->kind == IR_VALUE_CONST && !index.type->is_signed)
        return ir_const_u32(&r->b, (uint32_t)x->bits);
    return ir_convert(&r->b, index.type->is_signed ? IR_SRESIZE : IR_URESIZE, IR_I32, x);
}

/* By a signed number of strides, with no check. */
static void step(spirv_reader *r, place_sum *at, ir_value *index, uint32_t stride_bytes) {
    calc m = spirv_calc(r, IR_I32);
    ir_value *wide = calc_convert(&m, IR_SRESIZE, ir_address_type(at->space), index);
    place_add_offset(&r->b, at, ir_op_const(&r->b, IR_IMUL, wide, stride_bytes), stride_bytes);
}

/* An index out of range gives the last buffer. */
static spirv_place choose_buffer(spirv_reader *r, const spirv_place *array, ir_value *index) {
    uint32_t last = array->type->count - 1;
    if (index->kind == IR_VALUE_CONST)
        return array->buffers[MIN(index->bits, last)];
    ir_value *chosen[POINTER_MAX_SCALARS], *other[POINTER_MAX_SCALARS];
    spirv_spend(r, (uint64_t)last * POINTER_MAX_SCALARS);
    carry(r, &array->buffers[last], POINTER_MAX_SCALARS, chosen);
    for (uint32_t i = 0; i < last; i++) {
        ir_value *is_this = ir_op_const(&r->b, IR_IEQ, index, i);
        carry(r, &array->buffers[i], POINTER_MAX_SCALARS, other);
        for (uint32_t k = 0; k < POINTER_MAX_SCALARS; k++)
            chosen[k] = ir_op3(&r->b, IR_SELECT, is_this, other[k], chosen[k]);
    }
    spirv_place buffer = array->buffers[last];
    spirv_place place = place_from(r, buffer.type, IR_SPACE_GLOBAL, chosen, POINTER_MAX_SCALARS);
    place.at.offset = place.at.guard = NULL;
    place.at.align_bytes = buffer.at.align_bytes;
    place.read_only = buffer.read_only;
    place.is_volatile = buffer.is_volatile;
    return place;
}

static spirv_place follow_index(spirv_reader *r, spirv_place place) {
    const spirv_type *type = place.type;
    spirv_require(r, spirv_is_composite(type), "it has too many indices");
    ir_value *index = read_index(r);
    if (place.buffers)
        return choose_buffer(r, &place, index);
    uint32_t known_count = type->count || !is_measured(&place) ? type->count : 1;
    if (index->kind == IR_VALUE_CONST && index->bits < known_count)
        return spirv_place_of_part(&place, (uint32_t)index->bits);

    spirv_require(r, type->kind != KIND_STRUCT, "a struct's index must be a constant in range");
    if (spirv_is_raw(&place)) {
        step(r, &place.at, index, type->stride_bytes);
    } else {
        ir_value *count = type->count ? ir_const_u32(&r->b, type->count) : length_of(r, &place);
        place_add_checked_index(&r->b, &place.at, index, type->stride_bytes, count,
                                place.at.space == IR_SPACE_GLOBAL);
    }
    place.type = type->element;
    return place;
}

static void finish_chain(spirv_reader *r, const spirv_type *type, spirv_place place) {
    while (spirv_words_left(r))
        place = follow_index(r, place);
    spirv_result(r, spirv_pointer_to(r, type, place));
}

READ(access_chain) {
    const spirv_type *type = spirv_result_type(r);
    finish_chain(r, type, spirv_pointer(r));
}

/* Of the array that the pointer points into. */
static uint32_t stride_of(spirv_reader *r, const spirv_type *pointer) {
    const spirv_type *element = spirv_pointee(r, pointer);
    bool is_explicit = pointer->storage != SpvStorageClassWorkgroup || r->has_shared_blocks;
    if (pointer->stride_bytes && is_explicit)
        return pointer->stride_bytes;
    return (uint32_t)MAX(align_up(element->size_bytes, element->align_bytes), 1);
}

/* The new element is checked against its variable alone, so a pointer may leave and come back. */
READ(pointer_access_chain) {
    const spirv_type *type = spirv_result_type(r);
    spirv_value pointer = spirv_operand(r);
    uint32_t stride_bytes = stride_of(r, pointer.type);
    spirv_require(r, pointer.type->scalar_count != POINTER_GUARD,
                  "a pointer of this storage class cannot move");
    pointer.place = NULL;
    spirv_place place = spirv_place_of_pointer(r, pointer);
    step(r, &place.at, read_index(r), stride_bytes);
    if (!spirv_is_raw(&place)) {
        ir_builder *b = &r->b;
        uint64_t size_bytes = MAX(spirv_used_bytes(place.type), 1);
        ir_value *limit = place.limit_bytes;
        ir_value *beyond = ir_op2(b, IR_UMIN, limit, ir_const(b, limit->type, size_bytes - 1));
        place.at.guard =
            ir_op2(b, IR_IN_BOUNDS, place.at.offset, ir_op2(b, IR_ISUB, limit, beyond));
    }
    finish_chain(r, type, place);
}

READ(array_length) {
    spirv_place block = spirv_pointer(r);
    uint32_t member = spirv_word(r);
    spirv_require(r, block.type->kind == KIND_STRUCT && member < block.type->count,
                  "it needs a member of a struct");
    spirv_place array = spirv_place_of_part(&block, member);
    spirv_require(r, array.type->kind == KIND_ARRAY && !array.type->count,
                  "it needs a runtime-sized array");
    spirv_scalar_result(r, length_of(r, &array));
}

/* ---- Comparing ---- */

/* Workgroup memory may start at 0, so a null pointer gets an address that nothing has. */
static ir_value *read_address(spirv_reader *r) {
    spirv_place place = spirv_pointer(r);
    spirv_require(r, !place.buffers && place.at.space <= IR_SPACE_SHARED,
                  "a pointer of this storage class cannot be compared");
    ir_builder *b = &r->b;
    ir_value *base = raw_base(r, &place.at);
    ir_value *address = ir_op2(b, IR_IADD, base, place_address(b, &place.at).offset);
    if (!place.limit_bytes)
        return address;
    ir_value *is_null = ir_op_const(b, IR_IEQ, place.limit_bytes, 0);
    return ir_op3(b, IR_SELECT, is_null, ir_const(b, address->type, UINT64_MAX), address);
}

READ(compare) {
    ir_value *x = read_address(r);
    spirv_scalar_result(r, ir_op2(&r->b, row->op, x, read_address(r)));
}

READ(difference) {
    uint32_t first = r->instr.next;
    uint32_t stride_bytes = stride_of(r, spirv_operand(r).type);
    r->instr.next = first;
    ir_value *x = read_address(r), *bytes = ir_op2(&r->b, IR_ISUB, x, read_address(r));
    ir_value *count = ir_op_const(&r->b, IR_SDIV, bytes, stride_bytes);
    calc m = spirv_calc(r, IR_I32);
    spirv_scalar_result(r, calc_convert(&m, IR_SRESIZE, spirv_result_type(r)->scalar, count));
}

const spirv_row SPIRV_POINTER_ROWS[] = {
    {SpvOpAccessChain, .read = access_chain},
    {SpvOpInBoundsAccessChain, .read = access_chain},
    {SpvOpPtrAccessChain, .read = pointer_access_chain},
    {SpvOpInBoundsPtrAccessChain, .read = pointer_access_chain},
    {SpvOpArrayLength, .read = array_length},
    {SpvOpPtrEqual, .op = IR_IEQ, .read = compare},
    {SpvOpPtrNotEqual, .op = IR_INE, .read = compare},
    {SpvOpPtrDiff, .read = difference},
    {0},
};
