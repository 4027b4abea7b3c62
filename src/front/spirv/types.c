#include "front/spirv/types.h"

#include "front/spirv/value.h"

#define MAX_TYPE_BYTES ((uint64_t)1 << 40)

const spirv_type *spirv_type_of(spirv_reader *r, uint32_t id) {
    return spirv_find_as(r, id, ID_TYPE)->type;
}

void spirv_match(spirv_reader *r, const spirv_type *type, const spirv_type *wanted) {
    if (type->plain != wanted->plain)
        spirv_fail(r, "it has the type %%%u where %%%u is needed", type->id, wanted->id);
}

spirv_member spirv_part(const spirv_type *type, uint32_t index) {
    if (type->kind == KIND_STRUCT)
        return type->members[index];
    return (spirv_member){type->element, (uint64_t)index * type->stride_bytes,
                          index * type->element->scalar_count, false};
}

ir_space spirv_space_of(SpvStorageClass storage) {
    switch (storage) {
    case SpvStorageClassUniform:
    case SpvStorageClassStorageBuffer:
    case SpvStorageClassPhysicalStorageBuffer: return IR_SPACE_GLOBAL;
    case SpvStorageClassWorkgroup: return IR_SPACE_SHARED;
    case SpvStorageClassPushConstant: return IR_SPACE_PARAM;
    default: return IR_SPACE_LOCAL;
    }
}

/* A pointer that may be chosen at run time holds a raw address; any other names its variable. */
static ir_type pointer_scalar_type(const spirv_type *type, uint64_t index) {
    if (index == POINTER_GUARD)
        return IR_BOOL;
    if (index == POINTER_BASE && type->scalar_count == POINTER_GUARD)
        return IR_REF;
    return ir_address_type(spirv_space_of(type->storage));
}

/* The last member that starts at or before this scalar. */
static const spirv_member *member_with(const spirv_type *type, uint64_t index) {
    uint32_t low = 0;
    for (uint32_t high = type->count; high - low > 1;) {
        uint32_t middle = (low + high) / 2;
        *(type->members[middle].first_scalar <= index ? &low : &high) = middle;
    }
    return &type->members[low];
}

ir_type spirv_scalar_type(const spirv_type *type, uint64_t index) {
    while (type->kind == KIND_ARRAY || type->kind == KIND_STRUCT) {
        const spirv_member *member = type->kind == KIND_STRUCT ? member_with(type, index) : NULL;
        type = member ? member->type : type->element;
        index = member ? index - member->first_scalar : index % type->scalar_count;
    }
    return type->kind == KIND_POINTER ? pointer_scalar_type(type, index) : type->scalar;
}

const spirv_type *spirv_pointee(spirv_reader *r, const spirv_type *pointer) {
    spirv_require(r, pointer->kind == KIND_POINTER, "it needs a pointer");
    spirv_require(r, pointer->element, "a forward pointer is never defined");
    ir_space space = spirv_space_of(pointer->storage);
    bool is_plain = space == IR_SPACE_LOCAL || (space == IR_SPACE_SHARED && !r->shared_is_explicit);
    return is_plain ? pointer->element->plain : pointer->element;
}

bool spirv_is_block(const spirv_reader *r, const spirv_type *type) {
    return type->kind == KIND_STRUCT &&
           (spirv_decoration(r, type->id, SPIRV_WHOLE, SpvDecorationBlock) ||
            spirv_decoration(r, type->id, SPIRV_WHOLE, SpvDecorationBufferBlock));
}

/* ---- Layouts ---- */

static spirv_type *copy_of(spirv_reader *r, const spirv_type *type) {
    spirv_spend(r, 1);
    return arena_copy(r->mem, type, sizeof *type);
}

static void check_size(spirv_reader *r, uint64_t count, uint64_t each) {
    if (each && count > MAX_TYPE_BYTES / each)
        spirv_refuse(r, "the type is larger than the limit of 2^40 bytes");
}

/* `stride_bytes` is 0 for keel's own choice. */
static void lay_out_elements(spirv_reader *r, spirv_type *type, uint64_t stride_bytes) {
    const spirv_type *element = type->element;
    if (!stride_bytes)
        stride_bytes = MAX(align_up(element->size_bytes, element->align_bytes), 1);
    if (stride_bytes > UINT32_MAX)
        spirv_refuse(r, "an element is larger than the limit of 4 GiB");
    spirv_require(r, stride_bytes >= element->size_bytes, "the stride is less than an element");
    check_size(r, type->count, stride_bytes);
    type->stride_bytes = (uint32_t)stride_bytes;
    type->size_bytes = type->count * stride_bytes;
    type->tail_padding_bytes = type->count ? stride_bytes - spirv_used_bytes(element) : 0;
    type->align_bytes = element->align_bytes;
    if (type->kind == KIND_VECTOR && is_pow2(type->size_bytes))
        type->align_bytes = MIN(type->size_bytes, PLACE_MAX_ALIGN_BYTES);
    if (!type->count && !element->unsized)
        type->tail_stride_bytes = type->stride_bytes;
}

/* A member's decorations lay out its matrix, within any arrays. */
static const spirv_type *with_matrix_layout(spirv_reader *r, const spirv_type *type,
                                            uint32_t stride_bytes, bool row_major) {
    if (type->kind == KIND_ARRAY) {
        const spirv_type *element = with_matrix_layout(r, type->element, stride_bytes, row_major);
        if (element == type->element)
            return type;
        spirv_type *array = copy_of(r, type);
        const uint32_t *given =
            spirv_decoration(r, type->id, SPIRV_WHOLE, SpvDecorationArrayStride);
        array->element = element;
        lay_out_elements(r, array, given ? *given : 0);
        return array;
    }
    if (type->kind != KIND_MATRIX || (!row_major && stride_bytes == type->stride_bytes))
        return type;

    spirv_type *matrix = copy_of(r, type);
    if (!row_major) {
        lay_out_elements(r, matrix, stride_bytes);
        return matrix;
    }
    spirv_type *column = copy_of(r, type->element);
    matrix->element = column;
    matrix->stride_bytes = ir_type_bytes(type->scalar);
    spirv_require(r, stride_bytes >= type->count * matrix->stride_bytes, "a matrix's rows overlap");
    column->stride_bytes = stride_bytes;
    column->size_bytes = (column->count - 1ULL) * stride_bytes + matrix->stride_bytes;
    matrix->size_bytes = (uint64_t)column->count * stride_bytes;
    return matrix;
}

static void decorate_member(spirv_reader *r, uint32_t id, uint32_t index, spirv_member *member) {
    const uint32_t *offset = spirv_decoration(r, id, index, SpvDecorationOffset);
    const uint32_t *stride = spirv_decoration(r, id, index, SpvDecorationMatrixStride);
    if (offset)
        member->offset_bytes = *offset;
    if (stride)
        member->type = with_matrix_layout(r, member->type, *stride,
                                          spirv_decoration(r, id, index, SpvDecorationRowMajor));
    member->is_volatile = spirv_decoration(r, id, index, SpvDecorationVolatile);
}

static void lay_out_members(spirv_reader *r, spirv_type *type, bool as_decorated) {
    uint64_t used_bytes = type->size_bytes = 0;
    type->align_bytes = 1;
    for (uint32_t i = 0; i < type->count; i++) {
        spirv_member *member = &type->members[i];
        member->offset_bytes = align_up(type->size_bytes, member->type->align_bytes);
        if (as_decorated)
            decorate_member(r, type->id, i, member);
        spirv_require(r,
                      !member->type->unsized ||
                          (i == type->count - 1 && member->offset_bytes >= type->size_bytes),
                      "a runtime-sized array must come last");
        type->size_bytes = MAX(type->size_bytes, member->offset_bytes + member->type->size_bytes);
        used_bytes = MAX(used_bytes, member->offset_bytes + spirv_used_bytes(member->type));
        type->align_bytes = MAX(type->align_bytes, member->type->align_bytes);
        type->tail_stride_bytes = member->type->tail_stride_bytes;
    }
    type->tail_padding_bytes = (uint32_t)(type->size_bytes - used_bytes);
    check_size(r, 1, type->size_bytes);
}

static void lay_out(spirv_reader *r, spirv_type *type, bool as_decorated) {
    const uint32_t *given = spirv_decoration(r, type->id, SPIRV_WHOLE, SpvDecorationArrayStride);
    uint32_t stride_bytes = given && as_decorated ? *given : 0;
    if (type->kind == KIND_STRUCT)
        lay_out_members(r, type, as_decorated);
    else if (spirv_is_composite(type))
        lay_out_elements(r, type, type->kind == KIND_ARRAY ? stride_bytes : 0);
    else if (type->kind == KIND_POINTER)
        type->stride_bytes = stride_bytes;
}

/* A pointer's twin depends on the layout of what it points to, as its bounds do. */
static const spirv_type *plain_twin(spirv_reader *r, const spirv_type *type) {
    enum { HEAD_WORDS = 5 };
    spirv_type twin = *type;
    twin.is_signed = false;
    if (type->kind == KIND_POINTER)
        twin.element = spirv_is_device_address(type) ? NULL : spirv_pointee(r, type);
    else if (type->element)
        twin.element = type->element->plain;

    uint32_t member_count = type->members ? type->count : 0;
    uintptr_t *key = NEW_ARRAY(r->mem, uintptr_t, HEAD_WORDS + member_count);
    uintptr_t head[] = {twin.kind, twin.scalar, twin.count, twin.storage, (uintptr_t)twin.element};
    memcpy(key, head, sizeof head);
    if (type->members)
        twin.members = arena_copy(r->mem, type->members, member_count * sizeof(spirv_member));
    for (uint32_t i = 0; i < member_count; i++) {
        twin.members[i].type = twin.members[i].type->plain;
        key[HEAD_WORDS + i] = (uintptr_t)twin.members[i].type;
    }
    void **slot = map_slot(r->mem, &r->plain_types, key, (HEAD_WORDS + member_count) * sizeof *key);
    if (!*slot) {
        spirv_type *added = *slot = copy_of(r, &twin);
        added->plain = added;
        lay_out(r, added, false);
    }
    return *slot;
}

/* ---- Reading ---- */

static void read_scalar(spirv_reader *r, spirv_type *type) {
    SpvOp opcode = r->instr.opcode;
    uint32_t bits = opcode == SpvOpTypeBool ? 1 : spirv_word(r);
    ir_type first = opcode == SpvOpTypeBool ? IR_BOOL : opcode == SpvOpTypeInt ? IR_I8 : IR_F16;
    ir_type last = opcode == SpvOpTypeInt ? IR_I64 : IR_F64;
    for (type->scalar = first; ir_type_bits(type->scalar) != bits; type->scalar++)
        if (type->scalar == last)
            spirv_refuse(r, "keel does not support numbers of %u bits", bits);
    type->kind = KIND_SCALAR;
    type->is_signed = opcode == SpvOpTypeInt && spirv_word(r);
    type->scalar_count = type->count = 1;
    type->size_bytes = type->align_bytes = type->widest_scalar_bytes = ir_type_bytes(type->scalar);
}

/* The next operand, as the type of an element or a member. */
static const spirv_type *read_part(spirv_reader *r, spirv_type *whole) {
    const spirv_type *part = spirv_type_of(r, spirv_word(r));
    spirv_require(r, part->kind != KIND_VOID && part->kind != KIND_FUNCTION,
                  "no value has this type");
    whole->holds_pointer |= part->holds_pointer;
    whole->widest_scalar_bytes = MAX(whole->widest_scalar_bytes, part->widest_scalar_bytes);
    whole->unsized |= part->unsized;
    whole->depth = MAX(whole->depth, part->depth + 1);
    if (whole->depth > SPIRV_MAX_TYPE_DEPTH)
        spirv_refuse(r, "types nest past the limit of %d", SPIRV_MAX_TYPE_DEPTH);
    return part;
}

static void read_vector_or_matrix(spirv_reader *r, spirv_type *type) {
    const spirv_type *element = type->element = read_part(r, type);
    type->kind = r->instr.opcode == SpvOpTypeVector ? KIND_VECTOR : KIND_MATRIX;
    type->count = spirv_word(r);
    spirv_require(r, type->count >= 2 && type->count <= 4, "it needs 2, 3 or 4 parts");
    spirv_require(r,
                  type->kind == KIND_VECTOR
                      ? element->kind == KIND_SCALAR
                      : element->kind == KIND_VECTOR && ir_type_is_float(element->scalar),
                  "a vector is made of scalars, and a matrix of vectors of floats");
    type->scalar = element->scalar;
    type->is_signed = element->is_signed;
    type->scalar_count = type->count * element->scalar_count;
}

static void read_array(spirv_reader *r, spirv_type *type) {
    type->kind = KIND_ARRAY;
    type->element = read_part(r, type);
    spirv_require(r, !type->unsized || spirv_is_block(r, type->element), "an element needs a size");
    if (r->instr.opcode == SpvOpTypeRuntimeArray) {
        type->unsized = true;
        return;
    }
    uint64_t count = spirv_constant(r);
    count = MAX(count, 1); /* Specialisation leaves arrays empty that the code then never uses. */
    if (count > UINT32_MAX)
        spirv_refuse(r, "the array is longer than the limit of 2^32 - 1");
    check_size(r, count, type->element->scalar_count);
    type->count = (uint32_t)count;
    type->scalar_count = count * type->element->scalar_count;
}

/* Also a function's parameters. */
static void read_members(spirv_reader *r, spirv_type *type) {
    type->count = spirv_words_left(r);
    type->members = NEW_ARRAY(r->mem, spirv_member, type->count);
    for (uint32_t i = 0; i < type->count; i++) {
        type->members[i] = (spirv_member){read_part(r, type), .first_scalar = type->scalar_count};
        type->scalar_count += type->members[i].type->scalar_count;
    }
    check_size(r, 1, type->scalar_count);
}

static void read_pointer(spirv_reader *r, spirv_type *type) {
    type->kind = KIND_POINTER;
    type->storage = spirv_word(r);
    if (r->instr.opcode == SpvOpTypePointer)
        type->element = read_part(r, &(spirv_type){0});
    else
        spirv_require(r, spirv_is_device_address(type), "only a device address can be forward");
    ir_space space = spirv_space_of(type->storage);
    bool is_guarded = space == IR_SPACE_GLOBAL || space == IR_SPACE_SHARED;
    type->holds_pointer = !spirv_is_device_address(type);
    type->scalar_count = !type->holds_pointer ? 1
                         : is_guarded         ? POINTER_MAX_SCALARS
                                              : POINTER_GUARD;
    type->align_bytes = type->widest_scalar_bytes = sizeof(uint64_t);
    type->size_bytes = type->scalar_count * type->align_bytes;
}

static void read_parts(spirv_reader *r, spirv_type *type) {
    switch (r->instr.opcode) {
    case SpvOpTypeBool:
    case SpvOpTypeInt:
    case SpvOpTypeFloat: read_scalar(r, type); break;
    case SpvOpTypeVector:
    case SpvOpTypeMatrix: read_vector_or_matrix(r, type); break;
    case SpvOpTypeArray:
    case SpvOpTypeRuntimeArray: read_array(r, type); break;
    case SpvOpTypeForwardPointer:
    case SpvOpTypePointer: read_pointer(r, type); break;
    case SpvOpTypeStruct:
        type->kind = KIND_STRUCT;
        read_members(r, type);
        break;
    case SpvOpTypeFunction:
        type->kind = KIND_FUNCTION;
        type->element = spirv_type_of(r, spirv_word(r));
        read_members(r, type);
        break;
    default: break;
    }
}

void spirv_read_type(spirv_reader *r) {
    spirv_type *type = NEW(r->mem, spirv_type);
    type->id = r->instr.opcode == SpvOpTypeForwardPointer ? spirv_word(r) : r->instr.result_id;
    read_parts(r, type);
    type->plain = plain_twin(r, type);
    lay_out(r, type, true);

    const spirv_id *earlier = spirv_find(r, type->id);
    bool was_forward = earlier->kind == ID_TYPE && spirv_is_device_address(earlier->type) &&
                       !earlier->type->element;
    if (was_forward && spirv_is_device_address(type))
        *(spirv_type *)earlier->type = *type;
    else
        spirv_define(r, type->id, ID_TYPE)->type = type;
}
