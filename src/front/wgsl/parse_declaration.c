/* Parses declarations, and a whole file of them. */
#include "front/wgsl/parser.h"

static wgsl_decl *parse_assert(wgsl_parser *p) {
    wgsl_decl *decl = NEW(p->c->mem, wgsl_decl);
    decl->kind = DECL_ASSERT;
    decl->at = p->token->at;
    decl->init = parse_expression(p);
    return decl;
}

wgsl_decl *parse_value_declaration(wgsl_parser *p) {
    wgsl_token_kind keyword = p->token++->kind;
    if (keyword == TOKEN_CONST_ASSERT)
        return parse_assert(p);

    wgsl_exprs templates = {0};
    if (keyword == TOKEN_VAR && parser_accept(p, TOKEN_TEMPLATE_OPEN))
        templates = parse_list(p, TOKEN_TEMPLATE_CLOSE);
    wgsl_decl *decl = parser_new_decl(p, keyword == TOKEN_VAR     ? DECL_VAR
                                         : keyword == TOKEN_LET   ? DECL_LET
                                         : keyword == TOKEN_CONST ? DECL_CONST
                                                                  : DECL_OVERRIDE);
    decl->templates = templates;
    if (parser_accept(p, TOKEN_COLON))
        decl->written_type = parse_type(p);

    if (parser_accept(p, TOKEN_ASSIGN))
        decl->init = parse_expression(p);
    else if (decl->kind == DECL_LET || decl->kind == DECL_CONST)
        parser_expected(p, "'='");
    else if (!decl->written_type)
        parser_expected(p, "':' and a type, or '=' and a value");
    parser_bind(p, decl);
    return decl;
}

/* Members or parameters, up to and with `close`. */
static wgsl_decls parse_fields(wgsl_parser *p, wgsl_decl_kind kind, wgsl_token_kind close) {
    wgsl_decls fields = {0};
    do {
        wgsl_attributes attributes = parse_attributes(p);
        parser_check_site(p, attributes, kind == DECL_MEMBER ? ON_MEMBER : ON_INTERFACE);
        wgsl_decl *field = parser_new_decl(p, kind);
        field->attributes = attributes;
        field->index = fields.count;
        parser_expect(p, TOKEN_COLON);
        field->written_type = parse_type(p);
        vec_push(p->c->mem, &fields, field);
    } while (parser_list_goes_on(p, close));
    return fields;
}

static wgsl_decl *parse_struct(wgsl_parser *p) {
    wgsl_decl *decl = parser_new_decl(p, DECL_STRUCT);
    parser_bind(p, decl);
    parser_expect(p, TOKEN_OPEN_BRACE);
    decl->members = parse_fields(p, DECL_MEMBER, TOKEN_CLOSE_BRACE);
    return decl;
}

static wgsl_decl *parse_alias(wgsl_parser *p) {
    wgsl_decl *decl = parser_new_decl(p, DECL_ALIAS);
    parser_bind(p, decl);
    parser_expect(p, TOKEN_ASSIGN);
    decl->written_type = parse_type(p);
    parser_expect(p, TOKEN_SEMICOLON);
    return decl;
}

static wgsl_decl *parse_function(wgsl_parser *p) {
    wgsl_decl *decl = parser_new_decl(p, DECL_FUNCTION);
    parser_bind(p, decl);
    parser_expect(p, TOKEN_OPEN_PAREN);
    if (!parser_accept(p, TOKEN_CLOSE_PAREN))
        decl->members = parse_fields(p, DECL_PARAMETER, TOKEN_CLOSE_PAREN);
    if (decl->members.count > WGSL_MAX_PARAMETERS)
        wgsl_fail(p->c, decl->at, "a function may have at most %d parameters", WGSL_MAX_PARAMETERS);
    if (parser_accept(p, TOKEN_ARROW)) {
        parser_check_site(p, parse_attributes(p), ON_INTERFACE);
        decl->written_type = parse_type(p);
    }

    parser_open_scope(p);
    vec_each (parameter, &decl->members)
        parser_bind(p, *parameter);
    decl->body = parse_function_body(p);
    parser_close_scope(p);
    if (decl->written_type && decl->body->behaviors & MAY_GO_ON)
        wgsl_fail(p->c, p->token[-1].at, "'%s' can reach its end without returning a value",
                  decl->name->text);
    return decl;
}

static wgsl_decl *parse_global(wgsl_parser *p) {
    wgsl_token_kind keyword = p->token->kind;
    switch (keyword) {
    case TOKEN_FN: p->token++; return parse_function(p);
    case TOKEN_STRUCT: p->token++; return parse_struct(p);
    case TOKEN_ALIAS: p->token++; return parse_alias(p);
    case TOKEN_VAR:
    case TOKEN_CONST:
    case TOKEN_OVERRIDE:
    case TOKEN_CONST_ASSERT: break;
    case TOKEN_LET: wgsl_fail(p->c, p->token->at, "outside a function, use 'const' for 'let'");
    case TOKEN_ENABLE:
    case TOKEN_REQUIRES:
    case TOKEN_DIAGNOSTIC:
        wgsl_fail(p->c, p->token->at, "'%s' must come before every declaration in its file",
                  wgsl_spelling(keyword));
    default: parser_expected(p, "a declaration");
    }
    wgsl_decl *decl = parse_value_declaration(p);
    parser_expect(p, TOKEN_SEMICOLON);
    return decl;
}

static wgsl_attribute_site site_of(wgsl_decl_kind kind) {
    switch (kind) {
    case DECL_VAR: return ON_VARIABLE;
    case DECL_OVERRIDE: return ON_OVERRIDE;
    case DECL_FUNCTION: return ON_FUNCTION;
    default: return ON_NOTHING;
    }
}

void wgsl_parse(wgsl_compiler *c, const keel_source *source, wgsl_position start) {
    wgsl_parser p = {.c = c, .token = wgsl_lex(c, source, start)};
    parse_directives(&p);
    while (!parser_sees(&p, TOKEN_END)) {
        if (parser_accept(&p, TOKEN_SEMICOLON))
            continue;
        p.found = (wgsl_findings){0};
        wgsl_attributes attributes = parse_attributes(&p);
        wgsl_decl *decl = parse_global(&p);
        parser_check_site(&p, attributes, site_of(decl->kind));
        decl->attributes = attributes;
        decl->mentions = p.found.mentions;
        decl->local_uses = p.found.local_uses;
        decl->obstacle = p.found.obstacle;
        vec_push(c->mem, &c->decls, decl);
    }
}
