/* Types and their layouts.
 *
 * A type has the layout that its decorations give, which buffers use. Each also has a plain twin,
 * with keel's own layout and no names or signs, which all other memory uses. Twins are shared, so
 * two types hold the same values just if they have the same twin. */
#pragma once

#include "front/common/place.h"
#include "front/spirv/reader.h"

typedef enum spirv_type_kind {
    KIND_VOID,
    KIND_SCALAR,
    KIND_VECTOR,
    KIND_MATRIX,
    KIND_ARRAY,
    KIND_STRUCT,
    KIND_POINTER,
    KIND_FUNCTION,
} spirv_type_kind;

typedef struct spirv_member {
    const spirv_type *type;
    uint64_t offset_bytes, first_scalar;
    bool is_volatile;
} spirv_member;

struct spirv_type {
    spirv_type_kind kind;
    uint32_t id;
    const spirv_type *plain;
    ir_type scalar; /* Of a scalar, a vector or a matrix. */
    bool is_signed;
    /* Components, columns, elements, members or parameters; 0 for a runtime-sized array. */
    uint32_t count;
    const spirv_type *element; /* Also what a pointer points to, and what a function gives. */
    spirv_member *members;     /* Also a function's parameters. */
    SpvStorageClass storage;
    uint64_t scalar_count;       /* In a value. */
    uint64_t size_bytes;         /* A runtime-sized array counts as empty. */
    uint32_t tail_padding_bytes; /* Which a buffer need not have. */
    uint32_t align_bytes;
    uint32_t widest_scalar_bytes; /* All the alignment that Vulkan promises. */
    /* From one element to the next. In a row-major matrix, the columns have the wider stride. */
    uint32_t stride_bytes;
    bool unsized;
    uint32_t tail_stride_bytes; /* Of the runtime-sized array that ends it, or 0. */
    bool holds_pointer;         /* Other than a device address. */
    uint32_t depth;
};

/* A pointer's scalars. A device address has only the base, and a pointer into memory that clamps
 * its indices only the first two. The limit is the bytes that its variable has. */
enum { POINTER_BASE, POINTER_OFFSET, POINTER_GUARD, POINTER_LIMIT, POINTER_MAX_SCALARS };

static inline uint64_t spirv_used_bytes(const spirv_type *type) {
    return type->size_bytes - type->tail_padding_bytes;
}

static inline bool spirv_is_large(const spirv_type *type) {
    return type->scalar_count > PLACE_MAX_SMALL_SCALARS;
}

static inline bool spirv_is_scalar_or_vector(const spirv_type *type) {
    return type->kind == KIND_SCALAR || type->kind == KIND_VECTOR;
}

static inline bool spirv_is_composite(const spirv_type *type) {
    return type->kind >= KIND_VECTOR && type->kind <= KIND_STRUCT;
}

static inline bool spirv_is_device_address(const spirv_type *type) {
    return type->kind == KIND_POINTER && type->storage == SpvStorageClassPhysicalStorageBuffer;
}

/* Reads any OpType instruction that keel supports. */
void spirv_read_type(spirv_reader *r);
const spirv_type *spirv_type_of(spirv_reader *r, uint32_t id);
/* Fails unless the two hold the same values. */
void spirv_match(spirv_reader *r, const spirv_type *type, const spirv_type *wanted);

/* Of a composite; `index` is in range. */
spirv_member spirv_part(const spirv_type *type, uint32_t index);
/* The IR's type for one of a value's scalars. */
ir_type spirv_scalar_type(const spirv_type *type, uint64_t index);
ir_space spirv_space_of(SpvStorageClass storage);
/* With the layout that the pointer's memory has. */
const spirv_type *spirv_pointee(spirv_reader *r, const spirv_type *pointer);
bool spirv_is_block(const spirv_reader *r, const spirv_type *type);

/* ---- reflect.c ---- */

const keel_type *spirv_reflect(spirv_reader *r, const spirv_type *type);
