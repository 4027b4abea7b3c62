/* PTX's fundamental types. */
#pragma once

#include "front/ptx/lexer.h"
#include "ir/ir.h"

typedef enum ptx_type {
    PTX_NO_TYPE,
    PTX_PRED,
    PTX_B8,
    PTX_B16,
    PTX_B32,
    PTX_B64,
    PTX_U8,
    PTX_U16,
    PTX_U32,
    PTX_U64,
    PTX_S8,
    PTX_S16,
    PTX_S32,
    PTX_S64,
    PTX_F16,
    PTX_BF16,
    PTX_F32,
    PTX_F64,
    PTX_U16X2,
    PTX_S16X2,
    PTX_F16X2,
    PTX_BF16X2,
    PTX_TF32,
    PTX_TYPE_COUNT
} ptx_type;

typedef enum ptx_type_set {
    UNTYPED = 1 << PTX_NO_TYPE,
    PREDICATES = 1 << PTX_PRED,
    BYTES = 1 << PTX_B8 | 1 << PTX_U8 | 1 << PTX_S8,
    WORDS = 1 << PTX_B32 | 1 << PTX_U32 | 1 << PTX_S32,
    LONGS = 1 << PTX_B64 | 1 << PTX_U64 | 1 << PTX_S64,
    INTEGERS = 1 << PTX_B16 | 1 << PTX_U16 | 1 << PTX_S16 | WORDS | LONGS,
    INTEGER_PAIRS = 1 << PTX_U16X2 | 1 << PTX_S16X2,
    SINGLES = 1 << PTX_F32,
    FLOATS = SINGLES | 1 << PTX_F64,
    HALVES = 1 << PTX_F16 | 1 << PTX_BF16 | 1 << PTX_F16X2 | 1 << PTX_BF16X2,
    DATA = BYTES | INTEGERS | FLOATS | HALVES,
} ptx_type_set;

typedef struct ptx_type_info {
    const char *name;
    ir_type held_as; /* The types that the IR lacks are held as integers. */
    keel_scalar scalar;
    bool is_signed;
    ptx_type half; /* Of a packed pair. */
} ptx_type_info;

extern const ptx_type_info PTX_TYPES[PTX_TYPE_COUNT];

/* By its name without the dot; PTX_NO_TYPE if there is none. */
ptx_type ptx_find_type(const char *name, size_t length);

static inline unsigned ptx_type_bytes(ptx_type type) {
    return ir_type_bytes(PTX_TYPES[type].held_as);
}

static inline bool ptx_type_in(ptx_type type, unsigned set) {
    return set >> type & 1;
}

ir_type ptx_integer_type(unsigned bits);

/* The constant's bits as a value of this type. */
uint64_t ptx_constant_bits(ptx_constant constant, ir_type type);
