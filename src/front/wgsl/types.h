/* WGSL's types and their memory layout. Equal types are the same pointer. */
#pragma once

#include "front/wgsl/syntax.h"
#include "ir/ir.h"

typedef struct wgsl_type wgsl_type;

typedef enum wgsl_scalar_set {
    SCALARS_BOOL = 1 << WGSL_BOOL,
    SCALARS_I32 = 1 << WGSL_I32,
    SCALARS_U32 = 1 << WGSL_U32,
    SCALARS_F32 = 1 << WGSL_F32,
    SCALARS_ABSTRACT = 1 << WGSL_ABSTRACT_INT | 1 << WGSL_ABSTRACT_FLOAT,
    SCALARS_SIGNED_INT = 1 << WGSL_ABSTRACT_INT | SCALARS_I32 | 1 << WGSL_I64,
    SCALARS_INT = SCALARS_SIGNED_INT | SCALARS_U32 | 1 << WGSL_U64,
    SCALARS_FLOAT = 1 << WGSL_ABSTRACT_FLOAT | SCALARS_F32 | 1 << WGSL_F16 | 1 << WGSL_F64,
    SCALARS_SIGNED = SCALARS_SIGNED_INT | SCALARS_FLOAT,
    SCALARS_NUMBER = SCALARS_INT | SCALARS_FLOAT,
    SCALARS_ANY = SCALARS_NUMBER | SCALARS_BOOL,
    SCALARS_CONCRETE_INT = SCALARS_INT & ~SCALARS_ABSTRACT,
    SCALARS_ATOMIC = SCALARS_CONCRETE_INT | SCALARS_F32,
    SCALARS_CONCRETE_NUMBER = SCALARS_NUMBER & ~SCALARS_ABSTRACT,
} wgsl_scalar_set;

static inline bool wgsl_in(wgsl_scalar scalar, wgsl_scalar_set set) {
    return set >> scalar & 1;
}

typedef struct wgsl_scalar_info {
    char name[16];
    ir_type ir; /* The abstract types are held in 64 bits. */
    keel_scalar reflected;
} wgsl_scalar_info;

extern const wgsl_scalar_info WGSL_SCALARS[WGSL_SCALAR_COUNT];

typedef enum wgsl_space {
    SPACE_FUNCTION,
    SPACE_PRIVATE,
    SPACE_WORKGROUP,
    SPACE_UNIFORM,
    SPACE_STORAGE,
    SPACE_IMMEDIATE,
    SPACE_COUNT
} wgsl_space;

typedef struct wgsl_space_info {
    char name[12];
    ir_space ir;
    bool writable; /* Unless an access mode says otherwise. */
} wgsl_space_info;

extern const wgsl_space_info WGSL_SPACES[SPACE_COUNT];

/* An address space with an access mode. */
typedef struct wgsl_memory {
    wgsl_space space;
    bool writable;
} wgsl_memory;

typedef enum wgsl_type_kind {
    TYPE_SCALAR,
    TYPE_VECTOR,
    TYPE_MATRIX,
    TYPE_ARRAY,
    TYPE_STRUCT,
    TYPE_ATOMIC,
    TYPE_BUFFER, /* Untyped bytes, laid out and shown to the host as an array of words. */
    TYPE_POINTER,
} wgsl_type_kind;

/* What a type has anywhere inside it. */
enum {
    HOLDS_BOOL = 1 << 0,
    HOLDS_ATOMIC = 1 << 1,
    HOLDS_POINTER = 1 << 2,
    HOLDS_RUNTIME_ARRAY = 1 << 3,
    HOLDS_OVERRIDE_ARRAY = 1 << 4,
    HOLDS_BUFFER = 1 << 5,
};

/* The structs that built-in functions return. */
typedef enum wgsl_result { RESULT_NONE, RESULT_FREXP, RESULT_MODF, RESULT_EXCHANGE } wgsl_result;

typedef struct wgsl_member {
    const wgsl_symbol *name;
    const wgsl_type *type;
    uint32_t offset_bytes, first_scalar;
} wgsl_member;

struct wgsl_type {
    wgsl_type_kind kind;
    wgsl_scalar scalar;       /* At the bottom of it; none for a pointer or a declared struct. */
    const wgsl_type *element; /* Also a matrix's column, and what a pointer points to. */
    uint32_t count;           /* Elements or members: 1 for a scalar, 0 for a runtime size. */
    uint32_t scalar_count;
    uint32_t size_bytes, align_bytes, stride_bytes; /* A runtime-sized array counts as empty. */
    uint32_t depth;
    unsigned holds;
    wgsl_memory memory; /* Of a pointer. */
    wgsl_member *members;
    map members_by_name;
    const wgsl_decl *decl; /* Of a declared struct. */
    wgsl_result result;
};

const wgsl_type *wgsl_scalar_type(wgsl_compiler *c, wgsl_scalar scalar);
/* A count of 1 gives the scalar type. */
const wgsl_type *wgsl_vector_type(wgsl_compiler *c, wgsl_scalar scalar, uint32_t count);
const wgsl_type *wgsl_matrix_type(wgsl_compiler *c, wgsl_scalar scalar, uint32_t columns,
                                  uint32_t rows);
const wgsl_type *wgsl_array_type(wgsl_compiler *c, wgsl_position at, const wgsl_type *element,
                                 uint64_t count, bool by_override);
const wgsl_type *wgsl_buffer_type(wgsl_compiler *c, wgsl_position at, uint64_t size_bytes,
                                  bool by_override);
const wgsl_type *wgsl_atomic_type(wgsl_compiler *c, wgsl_scalar scalar);
const wgsl_type *wgsl_pointer_type(wgsl_compiler *c, const wgsl_type *to, wgsl_memory memory);
const wgsl_type *wgsl_result_type(wgsl_compiler *c, wgsl_result result, const wgsl_type *of);

/* A struct is built a member at a time. An alignment or size of 0 means the type's own. */
wgsl_type *wgsl_struct_begin(wgsl_compiler *c, const wgsl_decl *decl, uint32_t member_count);
void wgsl_struct_add(wgsl_compiler *c, wgsl_position at, wgsl_type *type, const wgsl_symbol *name,
                     const wgsl_type *member_type, uint32_t align_bytes, uint32_t size_bytes);
void wgsl_struct_end(wgsl_compiler *c, wgsl_position at, wgsl_type *type);

/* Its size, with one element in any runtime-sized array. */
uint64_t wgsl_least_bytes(const wgsl_type *type);
/* An element or member of a composite type. */
wgsl_member wgsl_part(const wgsl_type *type, uint32_t index);

static inline bool wgsl_is_scalar_or_vector(const wgsl_type *type) {
    return type->kind == TYPE_SCALAR || type->kind == TYPE_VECTOR;
}

static inline bool wgsl_is_constructible(const wgsl_type *type) {
    return !(type->holds & ~HOLDS_BOOL);
}

/* The same shape, made of another scalar. The type is not a pointer or a declared struct. */
const wgsl_type *wgsl_with_scalar(wgsl_compiler *c, const wgsl_type *type, wgsl_scalar scalar);

/* The automatic conversions. Those that find a scalar give WGSL_NO_SCALAR if there is none. */
bool wgsl_scalar_converts(wgsl_scalar from, wgsl_scalar to);
bool wgsl_type_converts(const wgsl_type *from, const wgsl_type *to);
wgsl_scalar wgsl_common_scalar(wgsl_scalar a, wgsl_scalar b);
wgsl_scalar wgsl_nearest_scalar(wgsl_scalar from, wgsl_scalar_set set);

const char *wgsl_type_name(wgsl_compiler *c, const wgsl_type *type);
const keel_type *wgsl_reflect(wgsl_compiler *c, const wgsl_type *type);

/* ---- Types as the source writes them ---- */

/* A predeclared name such as `vec3`, `mat2x2f` or `array`. */
typedef struct wgsl_generator {
    wgsl_type_kind kind;
    wgsl_scalar scalar; /* If the name gives it. */
    uint32_t count, rows;
} wgsl_generator;

bool wgsl_find_generator(const char *name, wgsl_generator *generator);
const wgsl_type *wgsl_resolve_type(wgsl_compiler *c, const wgsl_expr *expr);
/* Of a name or a call, whatever follows it. */
const wgsl_type *wgsl_named_type(wgsl_compiler *c, const wgsl_expr *name);
void wgsl_check_templates(wgsl_compiler *c, const wgsl_expr *name, uint32_t least, uint32_t most);
void wgsl_check_enabled(wgsl_compiler *c, wgsl_position at, wgsl_scalar scalar);
/* `access` may be NULL. */
wgsl_memory wgsl_resolve_memory(wgsl_compiler *c, const wgsl_expr *space, const wgsl_expr *access);
/* Fails unless that memory can hold the type, or for a pointee, a view of a buffer as that type. */
void wgsl_check_storable(wgsl_compiler *c, wgsl_position at, const wgsl_type *type,
                         wgsl_memory memory, bool is_pointee);
