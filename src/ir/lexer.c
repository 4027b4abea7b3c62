#include "ir/lexer.h"

#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>

#include "base/source.h"
#include "ir/builder.h"
#include "ir/words.h"

void ir_lex_fail(ir_lexer *lex, size_t offset, const char *format, ...) {
    va_list args;
    va_start(args, format);
    source_fail_list(lex->mem, KEEL_BAD_INPUT, lex->source, offset, format, args);
}

/* -1 at the end. */
static int peek(const ir_lexer *lex) {
    return lex->at < lex->source->size ? ((const unsigned char *)lex->source->data)[lex->at] : -1;
}

static char *copy_from(ir_lexer *lex, size_t start) {
    return arena_copy(lex->mem, (const char *)lex->source->data + start, lex->at - start);
}

static bool is_word_byte(int c) {
    return c > 0 && (ir_is_name_byte((unsigned char)c) || c == '-' || c == '+');
}

static char *scan_word(ir_lexer *lex) {
    size_t start = lex->at;
    while (is_word_byte(peek(lex)))
        lex->at++;
    if (lex->at == start)
        ir_lex_fail(lex, start, "expected a name");
    return copy_from(lex, start);
}

static uint8_t hex_pair(ir_lexer *lex, const char *digits, size_t offset) {
    char pair[] = {digits[0], (char)(digits[0] ? digits[1] : 0), 0};
    if (strspn(pair, "0123456789abcdefABCDEF") != 2)
        ir_lex_fail(lex, offset, "expected two hexadecimal digits");
    return (uint8_t)strtoul(pair, NULL, 16);
}

static char *scan_string(ir_lexer *lex) {
    size_t start = lex->at;
    for (; peek(lex) != '"'; lex->at++)
        if (peek(lex) <= 0 || peek(lex) == '\n')
            ir_lex_fail(lex, start - 1, "the string does not end");
    char *string = copy_from(lex, start), *to = string;
    lex->at++;
    for (size_t i = 0; string[i];) {
        bool escaped = string[i] == '\\';
        *to++ = escaped ? (char)hex_pair(lex, &string[i + 1], start + i) : string[i];
        i += escaped ? sizeof "\\00" - 1 : 1;
    }
    *to = 0;
    return string;
}

static void advance(ir_lexer *lex) {
    while (peek(lex) == ' ' || peek(lex) == '\t' || peek(lex) == '\r')
        lex->at++;
    if (peek(lex) == ';')
        while (peek(lex) >= 0 && peek(lex) != '\n')
            lex->at++;

    int c = peek(lex);
    lex->next = (ir_token){.kind = c < 0 ? IR_TOKEN_END : c, .offset = lex->at};
    if (c < 0)
        return;
    if (is_word_byte(c)) {
        lex->next.kind = IR_TOKEN_WORD;
        lex->next.text = scan_word(lex);
        return;
    }
    if (!c || !strchr("%@$\"\n()[]{},:=", c))
        ir_lex_fail(lex, lex->at, "this character has no meaning in IR text");
    lex->at++;
    if (strchr("%@$\"", c))
        lex->next.text = c == '"' ? scan_string(lex) : scan_word(lex);
}

ir_lexer ir_lexer_new(arena *mem, const keel_source *source) {
    ir_lexer lex = {.mem = mem, .source = source, .at = source_start(source)};
    advance(&lex);
    return lex;
}

bool ir_lex_accept(ir_lexer *lex, int kind) {
    if (lex->next.kind != kind)
        return false;
    advance(lex);
    return true;
}

bool ir_lex_accept_word(ir_lexer *lex, const char *word) {
    return lex->next.kind == IR_TOKEN_WORD && !strcmp(lex->next.text, word) &&
           ir_lex_accept(lex, IR_TOKEN_WORD);
}

ir_token ir_lex_expect(ir_lexer *lex, int kind, const char *what) {
    ir_token token = lex->next;
    if (!ir_lex_accept(lex, kind))
        ir_lex_fail(lex, token.offset, "expected %s", what);
    return token;
}

int ir_lex_choice(ir_lexer *lex, const char *const *words, const char *what) {
    ir_token token = ir_lex_expect(lex, IR_TOKEN_WORD, what);
    int choice = ir_find_word(words, token.text);
    if (choice < 0)
        ir_lex_fail(lex, token.offset, "expected %s", what);
    return choice;
}

static bool is_hexadecimal(const char *digits) {
    return digits[0] == '0' && digits[1] == 'x';
}

static bool read_unsigned(const char *digits, uint64_t max, uint64_t *number) {
    char *end;
    errno = 0;
    *number = strtoull(digits, &end, is_hexadecimal(digits) ? 16 : 10);
    return *digits >= '0' && *digits <= '9' && !*end && !errno && *number <= max;
}

uint64_t ir_lex_number(ir_lexer *lex, uint64_t max) {
    ir_token token = ir_lex_expect(lex, IR_TOKEN_WORD, "a number");
    uint64_t number;
    if (!read_unsigned(token.text, max, &number))
        ir_lex_fail(lex, token.offset, "expected a number from 0 to %" PRIu64, max);
    return number;
}

uint64_t ir_lex_option(ir_lexer *lex, const char *word, uint64_t max) {
    return ir_lex_accept_word(lex, word) ? ir_lex_number(lex, max) : 0;
}

static bool read_float(const char *digits, ir_type type, uint64_t *bits) {
    char *end;
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    *bits = ir_float_to_bits(type, strtod_l(digits, &end, plain));
    freelocale(plain);
    return !*end && isfinite(ir_float_from_bits(type, *bits));
}

static bool read_constant(const char *word, ir_type type, uint64_t *bits) {
    uint64_t max = low_mask(ir_type_bits(type));
    if (type == IR_BOOL) {
        *bits = !strcmp(word, "true");
        return *bits || !strcmp(word, "false");
    }
    if (ir_type_is_float(type) && !is_hexadecimal(word))
        return read_float(word, type, bits);
    if (*word != '-')
        return read_unsigned(word, max, bits);
    bool fits = read_unsigned(word + 1, max / 2 + 1, bits);
    *bits = -*bits;
    return fits;
}

uint64_t ir_lex_constant(ir_lexer *lex, ir_token word, ir_type type) {
    uint64_t bits;
    if (type == IR_VOID)
        ir_lex_fail(lex, word.offset, "a constant here needs its type, as in 'i32 %s'", word.text);
    if (!read_constant(word.text, type, &bits))
        ir_lex_fail(lex, word.offset, "'%s' is no constant of type %s", word.text,
                    IR_TYPE_WORDS[type]);
    return bits;
}

uint8_t *ir_lex_bytes(ir_lexer *lex, uint64_t size_bytes) {
    ir_token token = ir_lex_expect(lex, '"', "a string of hexadecimal digits");
    size_t length = strlen(token.text);
    if (length % 2 || length / 2 != size_bytes)
        ir_lex_fail(lex, token.offset, "expected two digits for each of %" PRIu64 " bytes",
                    size_bytes);
    uint8_t *bytes = NEW_ARRAY(lex->mem, uint8_t, size_bytes);
    for (size_t i = 0; i < size_bytes; i++)
        bytes[i] = hex_pair(lex, token.text + 2 * i, token.offset + 1 + 2 * i);
    return bytes;
}
