/* The parser's tools: expected tokens, lists, the nesting limit, and scopes. */
#include "front/wgsl/parser.h"

static const char RESERVED_WORDS[] =
    "NULL Self abstract active alignas alignof as asm asm_fragment async attribute auto await "
    "become cast catch class co_await co_return co_yield coherent column_major common compile "
    "compile_fragment concept const_cast consteval constexpr constinit crate debugger decltype "
    "delete demote demote_to_helper do dynamic_cast enum explicit export extends extern external "
    "fallthrough filter final finally friend from fxgroup get goto groupshared highp impl "
    "implements import inline instanceof interface layout lowp macro macro_rules match mediump "
    "meta mod module move mut mutable namespace new nil noexcept noinline nointerpolation "
    "non_coherent noncoherent noperspective null nullptr of operator package packoffset partition "
    "pass patch pixelfragment precise precision premerge priv protected pub public readonly ref "
    "regardless register reinterpret_cast require resource restrict self set shared sizeof smooth "
    "snorm static static_assert static_cast std subroutine super target template this "
    "thread_local throw trait try type typedef typeid typename typeof union unless unorm unsafe "
    "unsized use using varying virtual volatile wgsl where with writeonly yield";

bool wgsl_is_one_of(const char *word, const char *words) {
    size_t size = strlen(word);
    for (const char *found = words; (found = strstr(found, word)); found++)
        if ((found == words || found[-1] == ' ') && (!found[size] || found[size] == ' '))
            return true;
    return false;
}

static const char *describe(wgsl_parser *p, const wgsl_token *token) {
    arena *mem = p->c->mem;
    switch (token->kind) {
    case TOKEN_END: return "the end of the file";
    case TOKEN_LITERAL: return "a number";
    case TOKEN_NAME: return arena_printf(mem, "'%s'", token->symbol->text);
    case TOKEN_COMPOUND_ASSIGN: return arena_printf(mem, "'%s='", wgsl_spelling(token->op));
    default: return arena_printf(mem, "'%s'", wgsl_spelling(token->kind));
    }
}

void parser_expected(wgsl_parser *p, const char *what) {
    wgsl_fail(p->c, p->token->at, "expected %s, found %s", what, describe(p, p->token));
}

void parser_expect(wgsl_parser *p, wgsl_token_kind kind) {
    if (!parser_accept(p, kind))
        parser_expected(p, arena_printf(p->c->mem, "'%s'", wgsl_spelling(kind)));
}

wgsl_symbol *parser_word(wgsl_parser *p) {
    if (!parser_sees(p, TOKEN_NAME))
        parser_expected(p, "a name");
    return p->token++->symbol;
}

bool parser_list_goes_on(wgsl_parser *p, wgsl_token_kind close) {
    bool comma = parser_accept(p, TOKEN_COMMA);
    if (parser_accept(p, close))
        return false;
    if (!comma)
        parser_expected(p, arena_printf(p->c->mem, "',' or '%s'", wgsl_spelling(close)));
    return true;
}

void parser_nest(wgsl_parser *p) {
    if (++p->nesting > WGSL_MAX_NESTING)
        wgsl_fail(p->c, p->token->at, "brackets nest deeper than the limit of %d",
                  WGSL_MAX_NESTING);
}

wgsl_decl *parser_new_decl(wgsl_parser *p, wgsl_decl_kind kind) {
    wgsl_decl *decl = NEW(p->c->mem, wgsl_decl);
    decl->kind = kind;
    decl->at = p->token->at;
    decl->name = parser_word(p);
    const char *name = decl->name->text;
    if (wgsl_is_one_of(name, RESERVED_WORDS))
        wgsl_fail(p->c, decl->at, "'%s' is a reserved word; choose another name", name);
    if (name[0] == '_' && name[1] == '_')
        wgsl_fail(p->c, decl->at, "a name must not start with two underscores");
    return decl;
}

void parser_bind(wgsl_parser *p, wgsl_decl *decl) {
    wgsl_decl **slot = p->scope_depth ? &decl->name->local : &decl->name->global;
    if (*slot && (*slot)->scope_depth == p->scope_depth) {
        ir_location first = wgsl_locate(p->c, (*slot)->at);
        wgsl_fail(p->c, decl->at, "'%s' is already declared, at %s:%u", decl->name->text,
                  p->c->module->files.items[first.file], first.line);
    }
    decl->scope_depth = p->scope_depth;
    decl->shadowed = *slot;
    *slot = decl;
    if (p->scope_depth)
        vec_push(p->c->mem, &p->locals, decl);
}

void parser_open_scope(wgsl_parser *p) {
    p->scope_depth++;
}

void parser_close_scope(wgsl_parser *p) {
    while (p->locals.count && vec_last(&p->locals)->scope_depth == p->scope_depth) {
        wgsl_decl *decl = vec_pop(&p->locals);
        decl->name->local = decl->shadowed;
    }
    p->scope_depth--;
}
