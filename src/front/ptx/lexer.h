/* PTX's tokens, read one at a time, and the errors that point at them. */
#pragma once

#include "base/arena.h"

typedef enum ptx_token_kind {
    TOKEN_END,
    TOKEN_WORD,      /* A name with its suffixes: %tid.x, ld.shared::cta.u32. */
    TOKEN_DIRECTIVE, /* A dot and one name. */
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_SIGN, /* One character. */
} ptx_token_kind;

typedef struct ptx_token {
    ptx_token_kind kind;
    uint32_t length, line;
    const char *text;
} ptx_token;

/* For "%.*s". A name may be as long as the source. */
#define TOKEN_TEXT(token) (int)MIN((token).length, 200), (token).text

typedef struct ptx_lexer {
    arena *mem;
    const keel_source *source;
    const char *start, *next; /* In a copy of the source that ends with a zero byte. */
    ptx_token token;
    uint32_t line;
    int64_t open_braces; /* Before the current token. */
    uint32_t refusal_count;
} ptx_lexer;

ptx_lexer ptx_lexer_new(arena *mem, const keel_source *source);

/* Returns the token that it moved past. */
ptx_token ptx_advance(ptx_lexer *lex);

static inline bool ptx_token_is(ptx_token token, const char *spelling) {
    return token.length == strlen(spelling) && !memcmp(token.text, spelling, strlen(spelling));
}

static inline bool ptx_at(const ptx_lexer *lex, const char *spelling) {
    return ptx_token_is(lex->token, spelling);
}

static inline bool ptx_accept(ptx_lexer *lex, const char *spelling) {
    bool found = ptx_at(lex, spelling);
    if (found)
        ptx_advance(lex);
    return found;
}

void ptx_expect(ptx_lexer *lex, const char *spelling);
ptx_token ptx_expect_name(ptx_lexer *lex);
void ptx_skip_line(ptx_lexer *lex);
/* Moves past the next semicolon. */
void ptx_skip_statement(ptx_lexer *lex);
/* Moves on until every brace is closed. */
void ptx_leave_braces(ptx_lexer *lex);

/* For PTX that is wrong, or that nests too deep to read on. */
PRINTF_LIKE(3) _Noreturn void ptx_fail(ptx_lexer *lex, ptx_token at, const char *format, ...);
/* For a feature that keel lacks, or a limit. */
PRINTF_LIKE(3) _Noreturn void ptx_refuse(ptx_lexer *lex, ptx_token at, const char *format, ...);
_Noreturn void ptx_fail_expecting(ptx_lexer *lex, const char *wanted);

/* ---- Constants; see constant.c ---- */

typedef enum ptx_constant_kind { CONSTANT_INTEGER, CONSTANT_F32, CONSTANT_F64 } ptx_constant_kind;

typedef struct ptx_constant {
    ptx_constant_kind kind;
    bool is_unsigned;
    uint64_t bits;
} ptx_constant;

ptx_constant ptx_parse_constant(ptx_lexer *lex);
uint64_t ptx_parse_integer(ptx_lexer *lex);
/* One number with no operator after it, which is at most `limit`. */
uint64_t ptx_parse_count(ptx_lexer *lex, uint64_t limit, const char *what);
