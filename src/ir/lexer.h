/* The tokens of the text form. Every failure is a located error. */
#pragma once

#include "ir/ir.h"

/* Other kinds are the byte itself: a punctuation mark, the sigil of a name (% @ $), a quote for a
 * string, or a newline for the end of a line. */
enum { IR_TOKEN_END = 0, IR_TOKEN_WORD = 'w' };

typedef struct ir_token {
    int kind;
    size_t offset;
    char *text; /* Without sigil or quotes, in the module's arena. */
} ir_token;

typedef struct ir_lexer {
    arena *mem;
    const keel_source *source;
    size_t at;
    ir_token next;
} ir_lexer;

ir_lexer ir_lexer_new(arena *mem, const keel_source *source);
PRINTF_LIKE(3) _Noreturn void ir_lex_fail(ir_lexer *lex, size_t offset, const char *format, ...);

/* These take the next token if it is what they are asked for. */
bool ir_lex_accept(ir_lexer *lex, int kind);
bool ir_lex_accept_word(ir_lexer *lex, const char *word);

/* These fail otherwise. `what` names it for the message. */
ir_token ir_lex_expect(ir_lexer *lex, int kind, const char *what);
int ir_lex_choice(ir_lexer *lex, const char *const *words, const char *what);
uint64_t ir_lex_number(ir_lexer *lex, uint64_t max);

/* `word` and a number, or 0 if the word is not next. */
uint64_t ir_lex_option(ir_lexer *lex, const char *word, uint64_t max);

/* The bits of the constant that a word spells. */
uint64_t ir_lex_constant(ir_lexer *lex, ir_token word, ir_type type);
/* The bytes that a string spells in hexadecimal. */
uint8_t *ir_lex_bytes(ir_lexer *lex, uint64_t size_bytes);
