/* Numeric literals, with naga's suffixes for the 64-bit types. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "front/common/setting.h"
#include "front/wgsl/parser.h"
#include "front/wgsl/scalar.h"

static const char DIGITS[] = "0123456789", HEX_DIGITS[] = "0123456789abcdefABCDEF";

static const struct {
    char text[3];
    wgsl_scalar scalar;
} SUFFIXES[] = {
    {"i", WGSL_I32}, {"u", WGSL_U32}, {"li", WGSL_I64}, {"lu", WGSL_U64},
    {"f", WGSL_F32}, {"h", WGSL_F16}, {"lf", WGSL_F64},
};

typedef struct spelling {
    const char *start, *suffix, *end;
    bool hex, has_point, has_exponent, has_digits;
} spelling;

static spelling scan(const char *string) {
    spelling s = {.start = string, .hex = string[0] == '0' && (string[1] | ' ') == 'x'};
    const char *digits = s.hex ? HEX_DIGITS : DIGITS;
    const char *first = s.hex ? string + 2 : string, *next = first + strspn(first, digits);
    s.has_point = *next == '.';
    if (s.has_point)
        next += 1 + strspn(next + 1, digits);
    s.has_digits = next - first > s.has_point;

    if ((*next | ' ') == (s.hex ? 'p' : 'e')) {
        const char *exponent = next + 1 + (next[1] == '+' || next[1] == '-');
        size_t digit_count = strspn(exponent, DIGITS);
        s.has_exponent = digit_count > 0;
        next = s.has_exponent ? exponent + digit_count : next;
    }
    s.suffix = next;
    while ((*next >= 'a' && *next <= 'z') || (*next >= '0' && *next <= '9'))
        next++;
    s.end = next;
    return s;
}

/* WGSL_NO_SCALAR if the spelling is wrong. */
static wgsl_scalar scalar_of(const spelling *s) {
    bool is_float = s->has_point || s->has_exponent;
    bool leading_zero = !s->hex && !is_float && s->start[0] == '0' && s->suffix > s->start + 1;
    size_t size = (size_t)(s->end - s->suffix);
    if (!s->has_digits || leading_zero)
        return WGSL_NO_SCALAR;
    if (!size)
        return is_float ? WGSL_ABSTRACT_FLOAT : WGSL_ABSTRACT_INT;

    for (size_t i = 0; i < COUNT_OF(SUFFIXES); i++) {
        wgsl_scalar scalar = SUFFIXES[i].scalar;
        bool allowed = wgsl_in(scalar, SCALARS_FLOAT) ? !s->hex || s->has_exponent : !is_float;
        if (allowed && strlen(SUFFIXES[i].text) == size &&
            !memcmp(SUFFIXES[i].text, s->suffix, size))
            return scalar;
    }
    return WGSL_NO_SCALAR;
}

static bool read_integer(const spelling *s, wgsl_token *token) {
    errno = 0;
    token->bits = strtoull(s->start, NULL, s->hex ? 16 : 10);
    return !errno && token->bits <= wgsl_largest_integer(token->scalar);
}

static bool read_float(wgsl_compiler *c, const spelling *s, wgsl_token *token) {
    char *end;
    double exact = setting_read_float(c->mem, s->start, &end, IR_F64);
    double value = setting_read_float(c->mem, s->start, &end, WGSL_SCALARS[token->scalar].ir);
    token->bits = f64_to_bits(value);
    return isfinite(value) && (!s->hex || value == exact);
}

const char *wgsl_lex_number(wgsl_compiler *c, const char *string, wgsl_token *token) {
    spelling s = scan(string);
    int size = (int)MIN(s.end - string, 64);
    token->kind = TOKEN_LITERAL;
    token->scalar = scalar_of(&s);
    if (!token->scalar)
        wgsl_fail(c, token->at, "'%.*s' is not a valid number", size, string);
    if (wgsl_in(token->scalar, SCALARS_INT) ? !read_integer(&s, token) : !read_float(c, &s, token))
        wgsl_fail(c, token->at, "%.*s does not fit in %s", size, string,
                  WGSL_SCALARS[token->scalar].name);
    return s.end;
}
