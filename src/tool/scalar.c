#include "tool/scalar.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/half.h"

_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold any 64-bit integer");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the host must order bytes as cards do");

enum { HALF_DIG = 3 };

static const scalar_info SCALARS[] = {
    [KEEL_SCALAR_NONE] = {"byte", 'u', 1},
    [KEEL_I8] = {"i8", 'i', 1},
    [KEEL_U8] = {"u8", 'u', 1},
    [KEEL_I16] = {"i16", 'i', 2},
    [KEEL_U16] = {"u16", 'u', 2},
    [KEEL_I32] = {"i32", 'i', 4},
    [KEEL_U32] = {"u32", 'u', 4},
    [KEEL_I64] = {"i64", 'i', 8},
    [KEEL_U64] = {"u64", 'u', 8},
    [KEEL_F16] = {"f16", 'f', 2},
    [KEEL_F32] = {"f32", 'f', 4},
    [KEEL_F64] = {"f64", 'f', 8},
};

const scalar_info *scalar_describe(keel_scalar type) {
    return &SCALARS[type];
}

keel_scalar scalar_find(char kind, uint64_t size_bytes) {
    for (keel_scalar type = KEEL_I8; type < COUNT_OF(SCALARS); type++)
        if (SCALARS[type].kind == kind && SCALARS[type].size_bytes == size_bytes)
            return type;
    return KEEL_SCALAR_NONE;
}

long double scalar_load(keel_scalar type, const void *from) {
    const scalar_info *info = &SCALARS[type];
    uint64_t bits = 0;
    memcpy(&bits, from, info->size_bytes);
    switch (type) {
    case KEEL_F16: return f16_from_bits((uint16_t)bits);
    case KEEL_F32: return f32_from_bits((uint32_t)bits);
    case KEEL_F64: return f64_from_bits(bits);
    default: return info->kind == 'i' ? (long double)sign_extend(bits, 8 * info->size_bytes) : bits;
    }
}

static uint64_t nearest_bits(keel_scalar type, long double x) {
    switch (type) {
    case KEEL_F16: return f16_to_bits((double)x);
    case KEEL_F32: return f32_to_bits((float)x);
    case KEEL_F64: return f64_to_bits((double)x);
    default:
        if (!(x >= -0x1p63L && x < 0x1p64L))
            return 0;
        return x < 0 ? (uint64_t)(int64_t)x : (uint64_t)x;
    }
}

bool scalar_store(keel_scalar type, void *to, long double x) {
    uint64_t bits = nearest_bits(type, x);
    memcpy(to, &bits, SCALARS[type].size_bytes);
    long double stored = scalar_load(type, &bits);
    return SCALARS[type].kind == 'f' ? isfinite(stored) || !isfinite(x) : stored == x;
}

/* NumPy makes f64 unless told otherwise and kernels mostly take f32, so this pair must be quick. */
static uint64_t narrow_to_f32(uint8_t *to, const uint8_t *from, uint64_t count) {
    for (uint64_t i = 0; i < count; i++) {
        double wide;
        memcpy(&wide, from + i * sizeof wide, sizeof wide);
        float narrow = (float)wide;
        if (isinf(narrow) && !isinf(wide))
            return i;
        memcpy(to + i * sizeof narrow, &narrow, sizeof narrow);
    }
    return count;
}

uint64_t scalar_convert(keel_scalar to_type, void *to, keel_scalar from_type, const void *from,
                        uint64_t count) {
    size_t to_size = SCALARS[to_type].size_bytes, from_size = SCALARS[from_type].size_bytes;
    if (to_type == from_type) {
        memcpy(to, from, count * to_size);
        return count;
    }
    if (to_type == KEEL_F32 && from_type == KEEL_F64)
        return narrow_to_f32(to, from, count);

    bool may_round = SCALARS[from_type].kind == 'f';
    for (uint64_t i = 0; i < count; i++) {
        long double x = scalar_load(from_type, (const uint8_t *)from + i * from_size);
        void *slot = (uint8_t *)to + i * to_size;
        if (!scalar_store(to_type, slot, x) || (!may_round && scalar_load(to_type, slot) != x))
            return i;
    }
    return count;
}

const char *scalar_parse(keel_scalar type, void *to, const char *text) {
    char *end;
    long double wide = strtold(text, &end);
    /* Rounding twice, by way of long double, could land on the wrong neighbour. */
    long double x = type == KEEL_F32   ? strtof(text, NULL)
                    : type == KEEL_F64 ? strtod(text, NULL)
                                       : wide;
    return scalar_store(type, to, x) && (isfinite(x) || !isfinite(wide)) ? end : NULL;
}

/* Most readers of JSON take a number as a double and narrow it afterwards; both ways must work. */
static bool reads_back(keel_scalar type, const char *text, long double x) {
    uint64_t bits = nearest_bits(type, strtod(text, NULL));
    return scalar_load(type, &bits) == x && (type != KEEL_F32 || strtof(text, NULL) == x);
}

scalar_text scalar_format(keel_scalar type, const void *from) {
    scalar_text text;
    long double x = scalar_load(type, from);
    if (isnan(x))
        return (scalar_text){"nan"};
    if (x == 0 && signbit(x))
        return (scalar_text){"-0.0"}; /* Many would read "-0" as an integer, and lose the sign. */
    if (SCALARS[type].kind != 'f' || (fabsl(x) < 1e9L && x == truncl(x))) {
        snprintf(text.chars, sizeof text.chars, "%.0Lf", x);
        return text;
    }
    int digits = type == KEEL_F16 ? HALF_DIG : type == KEEL_F32 ? FLT_DIG : DBL_DIG;
    for (; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text.chars, sizeof text.chars, "%.*g", digits, (double)x);
        if (reads_back(type, text.chars, x))
            break;
    }
    return text;
}
