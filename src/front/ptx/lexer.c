#include "front/ptx/lexer.h"

#include "base/source.h"

/* Finding a caret's place reads the source from its start, so later refusals give only a line. */
enum { MAX_REFUSALS_WITH_CARET = 32 };

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_name_part(char c) {
    return (unsigned)((c | ' ') - 'a') < 26 || is_digit(c) || c == '_' || c == '$';
}

static ptx_token place_of(const ptx_lexer *lex, const char *at) {
    return (ptx_token){.text = at, .line = lex->line};
}

static const char *skip_comment(ptx_lexer *lex, const char *opening) {
    for (const char *at = opening + 2; *at; at++) {
        if (at[0] == '*' && at[1] == '/')
            return at + 2;
        lex->line += *at == '\n';
    }
    ptx_fail(lex, place_of(lex, opening), "this comment has no end");
}

static const char *skip_blanks(ptx_lexer *lex, const char *at) {
    for (;;) {
        if (*at == ' ' || (*at >= '\t' && *at <= '\r'))
            lex->line += *at++ == '\n';
        else if (at[0] == '/' && at[1] == '/')
            at += strcspn(at, "\n");
        else if (at[0] == '/' && at[1] == '*')
            at = skip_comment(lex, at);
        else
            return at;
    }
}

static const char *end_of_name(const char *at, bool with_suffixes) {
    for (;;) {
        if (is_name_part(*at) || (*at == '.' && with_suffixes))
            at++;
        else if (at[0] == ':' && at[1] == ':')
            at += 2;
        else
            return at;
    }
}

static const char *end_of_number(const char *start) {
    const char *at = start + strspn(start, "0123456789.");
    if ((*at | ' ') == 'e' && (at[1] == '+' || at[1] == '-'))
        at += 2;
    while (is_name_part(*at))
        at++;
    return at;
}

static const char *end_of_string(ptx_lexer *lex, const char *start) {
    const char *at = start + 1;
    for (; *at != '"'; at += at[0] == '\\' && at[1] ? 2 : 1)
        if (!*at || *at == '\n')
            ptx_fail(lex, place_of(lex, start), "this string has no end");
    return at + 1;
}

ptx_token ptx_advance(ptx_lexer *lex) {
    ptx_token passed = lex->token;
    if (passed.kind == TOKEN_SIGN)
        lex->open_braces += (*passed.text == '{') - (*passed.text == '}');

    const char *at = skip_blanks(lex, lex->next), *end = at + 1;
    ptx_token_kind kind = TOKEN_SIGN;
    if (is_digit(*at) || (*at == '.' && is_digit(at[1]))) {
        kind = TOKEN_NUMBER;
        end = end_of_number(at);
    } else if (is_name_part(*at) || ((*at == '%' || *at == '.') && is_name_part(at[1]))) {
        kind = *at == '.' ? TOKEN_DIRECTIVE : TOKEN_WORD;
        end = end_of_name(at + 1, kind == TOKEN_WORD);
    } else if (*at == '"') {
        kind = TOKEN_STRING;
        end = end_of_string(lex, at);
    } else if (!*at) { /* NVRTC counts the zero byte at the end of its output. */
        kind = TOKEN_END;
        end = at;
    }
    lex->token = (ptx_token){kind, (uint32_t)(end - at), lex->line, at};
    lex->next = end;
    return passed;
}

ptx_lexer ptx_lexer_new(arena *mem, const keel_source *source) {
    const char *copy = arena_copy(mem, source->data, source->size);
    ptx_lexer lex = {mem, source, copy, copy + source_start(source), .line = 1};
    ptx_advance(&lex);
    return lex;
}

void ptx_expect(ptx_lexer *lex, const char *spelling) {
    if (!ptx_accept(lex, spelling))
        ptx_fail_expecting(lex, arena_printf(lex->mem, "'%s'", spelling));
}

ptx_token ptx_expect_name(ptx_lexer *lex) {
    if (lex->token.kind != TOKEN_WORD)
        ptx_fail_expecting(lex, "a name");
    return ptx_advance(lex);
}

void ptx_skip_line(ptx_lexer *lex) {
    for (uint32_t line = lex->token.line; lex->token.kind && lex->token.line == line;)
        ptx_advance(lex);
}

void ptx_skip_statement(ptx_lexer *lex) {
    while (lex->token.kind && !ptx_at(lex, ";"))
        ptx_advance(lex);
    ptx_expect(lex, ";");
}

void ptx_leave_braces(ptx_lexer *lex) {
    while (lex->open_braces > 0) {
        if (!lex->token.kind)
            ptx_fail_expecting(lex, "'}'");
        ptx_advance(lex);
    }
}

/* ---- Errors ---- */

void ptx_fail(ptx_lexer *lex, ptx_token at, const char *format, ...) {
    va_list args;
    va_start(args, format);
    source_fail_list(lex->mem, KEEL_BAD_INPUT, lex->source, (size_t)(at.text - lex->start), format,
                     args);
}

void ptx_refuse(ptx_lexer *lex, ptx_token at, const char *format, ...) {
    va_list args;
    va_start(args, format);
    if (lex->refusal_count++ < MAX_REFUSALS_WITH_CARET)
        source_fail_list(lex->mem, KEEL_UNSUPPORTED, lex->source, (size_t)(at.text - lex->start),
                         format, args);
    keel_error cause;
    error_set_list(&cause, KEEL_UNSUPPORTED, format, args);
    va_end(args);
    arena_fail(lex->mem, cause.status, "%s:%u: error: %s", lex->source->name, at.line,
               cause.message);
}

void ptx_fail_expecting(ptx_lexer *lex, const char *wanted) {
    if (!lex->token.kind)
        ptx_fail(lex, lex->token, "expected %s, but the file ends", wanted);
    ptx_fail(lex, lex->token, "expected %s", wanted);
}
