/* Parses statements, finds how each can end, and checks that every jump has somewhere to go. */
#include "front/wgsl/parser.h"

/* A block under construction. */
typedef struct sequence {
    wgsl_stmt *block, **end;
} sequence;

static wgsl_stmt *parse_statement(wgsl_parser *p);

static wgsl_stmt *new_stmt(wgsl_parser *p, wgsl_stmt_kind kind, unsigned behaviors) {
    wgsl_stmt *stmt = NEW(p->c->mem, wgsl_stmt);
    stmt->kind = kind;
    stmt->at = p->token->at;
    stmt->behaviors = behaviors;
    return stmt;
}

static sequence new_sequence(wgsl_parser *p) {
    wgsl_stmt *block = new_stmt(p, STMT_BLOCK, MAY_GO_ON);
    return (sequence){block, &block->body};
}

static void append(sequence *to, wgsl_stmt *stmt) {
    if (!stmt)
        return;
    *to->end = stmt;
    to->end = &stmt->next;
    if (to->block->behaviors & MAY_GO_ON)
        to->block->behaviors = (to->block->behaviors & ~MAY_GO_ON) | stmt->behaviors;
}

static void open_brace(wgsl_parser *p) {
    parser_check_site(p, parse_attributes(p), ON_STATEMENT);
    parser_expect(p, TOKEN_OPEN_BRACE);
    parser_nest(p);
}

static void close_brace(wgsl_parser *p) {
    parser_expect(p, TOKEN_CLOSE_BRACE);
    p->nesting--;
}

static bool sees_break_if(const wgsl_parser *p) {
    return parser_sees(p, TOKEN_BREAK) && p->token[1].kind == TOKEN_IF;
}

/* Stops at what may end some kind of block. */
static sequence parse_sequence(wgsl_parser *p, bool in_continuing) {
    sequence result = new_sequence(p);
    while (!parser_sees(p, TOKEN_CLOSE_BRACE) && !parser_sees(p, TOKEN_CONTINUING) &&
           !parser_sees(p, TOKEN_END) && !(in_continuing && sees_break_if(p)))
        append(&result, parse_statement(p));
    return result;
}

wgsl_stmt *parse_function_body(wgsl_parser *p) {
    open_brace(p);
    wgsl_stmt *block = parse_sequence(p, false).block;
    close_brace(p);
    return block;
}

static wgsl_stmt *parse_block(wgsl_parser *p) {
    parser_open_scope(p);
    wgsl_stmt *block = parse_function_body(p);
    parser_close_scope(p);
    return block;
}

/* ---- Simple statements ---- */

static wgsl_stmt *parse_update_or_call(wgsl_parser *p) {
    wgsl_stmt *stmt = new_stmt(p, STMT_ASSIGN, MAY_GO_ON);
    bool starts_with_name = parser_sees(p, TOKEN_NAME);
    if (!starts_with_name && !parser_sees(p, TOKEN_UNDERSCORE) && !parser_sees(p, TOKEN_STAR) &&
        !parser_sees(p, TOKEN_AND) && !parser_sees(p, TOKEN_OPEN_PAREN))
        parser_expected(p, "a statement");
    wgsl_expr *target = parser_accept(p, TOKEN_UNDERSCORE) ? NULL : parse_unary_expression(p);

    const wgsl_token *token = p->token;
    if (parser_accept(p, TOKEN_ASSIGN) || (target && parser_accept(p, TOKEN_COMPOUND_ASSIGN))) {
        stmt->op = token->kind == TOKEN_ASSIGN ? TOKEN_ASSIGN : token->op;
        stmt->value = parse_expression(p);
    } else if (target && (parser_accept(p, TOKEN_INCREMENT) || parser_accept(p, TOKEN_DECREMENT))) {
        stmt->kind = STMT_INCREMENT;
        stmt->op = token->kind == TOKEN_INCREMENT ? TOKEN_PLUS : TOKEN_MINUS;
    } else if (target && starts_with_name && target->kind == EXPR_CALL && !target->next) {
        stmt->kind = STMT_CALL;
        stmt->value = target;
        return stmt;
    } else {
        parser_expected(p, "'='");
    }
    stmt->target = target;
    stmt->at = token->at;
    return stmt;
}

static wgsl_stmt *parse_declare(wgsl_parser *p) {
    wgsl_stmt *stmt = new_stmt(p, STMT_DECLARE, MAY_GO_ON);
    stmt->decl = parse_value_declaration(p);
    return stmt;
}

static wgsl_stmt *parse_simple(wgsl_parser *p) {
    if (parser_sees(p, TOKEN_VAR) || parser_sees(p, TOKEN_LET) || parser_sees(p, TOKEN_CONST))
        return parse_declare(p);
    return parse_update_or_call(p);
}

static wgsl_stmt *parse_break(wgsl_parser *p) {
    wgsl_stmt *stmt = new_stmt(p, STMT_BREAK, MAY_BREAK);
    if (sees_break_if(p))
        wgsl_fail(p->c, stmt->at, "'break if' must be the last statement of a continuing block");
    if (!p->jumps.can_break)
        wgsl_fail(p->c, stmt->at, "%s",
                  p->jumps.in_continuing ? "only 'break if' can leave a continuing block"
                                         : "'break' must be inside a loop or a switch");
    p->token++;
    return stmt;
}

static wgsl_stmt *parse_continue(wgsl_parser *p) {
    wgsl_stmt *stmt = new_stmt(p, STMT_CONTINUE, MAY_CONTINUE);
    if (!p->jumps.first_continue)
        wgsl_fail(p->c, stmt->at, "'continue' must be inside the body of a loop");
    if (!*p->jumps.first_continue)
        *p->jumps.first_continue = stmt->at;
    p->token++;
    return stmt;
}

static wgsl_stmt *parse_return(wgsl_parser *p) {
    wgsl_stmt *stmt = new_stmt(p, STMT_RETURN, MAY_RETURN);
    if (p->jumps.in_continuing)
        wgsl_fail(p->c, stmt->at, "'return' is not allowed in a continuing block");
    p->token++;
    if (!parser_sees(p, TOKEN_SEMICOLON))
        stmt->value = parse_expression(p);
    return stmt;
}

/* ---- Choices ---- */

static void add_clause(wgsl_parser *p, wgsl_stmt *stmt, wgsl_clause clause) {
    stmt->behaviors |= clause.body->behaviors;
    vec_push(p->c->mem, &stmt->clauses, clause);
}

static wgsl_stmt *parse_if(wgsl_parser *p) {
    wgsl_stmt *stmt = new_stmt(p, STMT_IF, 0);
    bool has_else = true;
    while (has_else && parser_accept(p, TOKEN_IF)) {
        wgsl_clause clause = {0};
        vec_push(p->c->mem, &clause.tests, parse_expression(p));
        clause.body = parse_block(p);
        add_clause(p, stmt, clause);
        has_else = parser_accept(p, TOKEN_ELSE);
    }
    wgsl_stmt *otherwise = has_else ? parse_block(p) : new_sequence(p).block;
    add_clause(p, stmt, (wgsl_clause){.is_default = true, .body = otherwise});
    return stmt;
}

static wgsl_clause parse_case(wgsl_parser *p, bool *has_default) {
    wgsl_clause clause = {0};
    bool is_list = parser_accept(p, TOKEN_CASE);
    if (!is_list && !parser_sees(p, TOKEN_DEFAULT))
        parser_expected(p, "'case' or 'default'");
    do {
        if (parser_sees(p, TOKEN_DEFAULT) && *has_default)
            wgsl_fail(p->c, p->token->at, "this switch already has a default");
        if (parser_accept(p, TOKEN_DEFAULT))
            clause.is_default = *has_default = true;
        else
            vec_push(p->c->mem, &clause.tests, parse_expression(p));
    } while (is_list && parser_accept(p, TOKEN_COMMA) && !parser_sees(p, TOKEN_COLON) &&
             !parser_sees(p, TOKEN_OPEN_BRACE) && !parser_sees(p, TOKEN_AT));
    parser_accept(p, TOKEN_COLON);
    clause.body = parse_block(p);
    return clause;
}

static wgsl_stmt *parse_switch(wgsl_parser *p) {
    wgsl_stmt *stmt = new_stmt(p, STMT_SWITCH, 0);
    p->token++;
    stmt->value = parse_expression(p);

    wgsl_jumps outer = p->jumps;
    p->jumps.can_break = true;
    bool has_default = false;
    open_brace(p);
    while (!parser_sees(p, TOKEN_CLOSE_BRACE))
        add_clause(p, stmt, parse_case(p, &has_default));
    close_brace(p);
    p->jumps = outer;

    if (!has_default)
        wgsl_fail(p->c, stmt->at, "a switch needs a default");
    if (stmt->behaviors & MAY_BREAK)
        stmt->behaviors = (stmt->behaviors & ~MAY_BREAK) | MAY_GO_ON;
    return stmt;
}

/* ---- Loops ---- */

static wgsl_stmt *parse_loop_exit(wgsl_parser *p, wgsl_stmt_kind kind) {
    wgsl_stmt *stmt = new_stmt(p, kind, MAY_GO_ON | MAY_BREAK);
    stmt->value = parse_expression(p);
    return stmt;
}

static wgsl_stmt *parse_continuing(wgsl_parser *p) {
    wgsl_position first_continue = *p->jumps.first_continue;
    for (uint32_t i = p->locals.count; first_continue && i--;) {
        if (p->locals.items[i]->at < first_continue)
            break;
        p->locals.items[i]->bypassed = true;
    }

    p->jumps = (wgsl_jumps){.in_continuing = true};
    parser_open_scope(p);
    open_brace(p);
    sequence block = parse_sequence(p, true);
    if (parser_accept(p, TOKEN_BREAK)) {
        parser_expect(p, TOKEN_IF);
        append(&block, parse_loop_exit(p, STMT_BREAK_IF));
        parser_expect(p, TOKEN_SEMICOLON);
    }
    close_brace(p);
    parser_close_scope(p);
    return block.block;
}

static void parse_plain_loop(wgsl_parser *p, wgsl_stmt *loop) {
    open_brace(p);
    loop->body = parse_sequence(p, false).block;
    if (parser_accept(p, TOKEN_CONTINUING))
        loop->continuing = parse_continuing(p);
    close_brace(p);
}

/* A `while`, or a `for` from its condition on. */
static void parse_tested_loop(wgsl_parser *p, wgsl_stmt *loop, bool is_for) {
    sequence body = new_sequence(p);
    if (!is_for || !parser_sees(p, TOKEN_SEMICOLON))
        append(&body, parse_loop_exit(p, STMT_BREAK_UNLESS));
    if (is_for) {
        parser_expect(p, TOKEN_SEMICOLON);
        if (!parser_sees(p, TOKEN_CLOSE_PAREN))
            loop->continuing = parse_update_or_call(p);
        parser_expect(p, TOKEN_CLOSE_PAREN);
    }
    append(&body, parse_block(p));
    loop->body = body.block;
}

static void find_loop_behaviors(wgsl_parser *p, wgsl_stmt *loop) {
    unsigned inside = loop->body->behaviors;
    if (inside & (MAY_GO_ON | MAY_CONTINUE))
        inside |= loop->continuing->behaviors;
    loop->behaviors = (inside & MAY_RETURN) | (inside & MAY_BREAK ? MAY_GO_ON : 0);
    if (!loop->behaviors)
        p->found.obstacle = (wgsl_obstacle){"this loop has no way out", KEEL_BAD_INPUT, loop->at};
}

/* Gives a block, which holds the start of a `for`, and the loop. */
static wgsl_stmt *parse_loop(wgsl_parser *p) {
    sequence whole = new_sequence(p);
    wgsl_stmt *loop = new_stmt(p, STMT_LOOP, 0);
    loop->continuing = new_sequence(p).block;
    wgsl_token_kind keyword = p->token++->kind;
    parser_open_scope(p);
    if (keyword == TOKEN_FOR) {
        parser_expect(p, TOKEN_OPEN_PAREN);
        if (!parser_sees(p, TOKEN_SEMICOLON))
            append(&whole, parse_simple(p));
        parser_expect(p, TOKEN_SEMICOLON);
    }

    wgsl_jumps outer = p->jumps;
    wgsl_position first_continue = 0;
    p->jumps = (wgsl_jumps){true, &first_continue, outer.in_continuing};
    loop->first_use = p->found.local_uses.count;
    if (keyword == TOKEN_LOOP)
        parse_plain_loop(p, loop);
    else
        parse_tested_loop(p, loop, keyword == TOKEN_FOR);
    loop->end_use = p->found.local_uses.count;
    p->jumps = outer;
    parser_close_scope(p);

    find_loop_behaviors(p, loop);
    append(&whole, loop);
    return whole.block;
}

/* NULL for one that does nothing. */
static wgsl_stmt *parse_statement(wgsl_parser *p) {
    wgsl_attributes attributes = parse_attributes(p);
    parser_check_site(p, attributes, ON_STATEMENT);
    switch (p->token->kind) {
    case TOKEN_OPEN_BRACE: return parse_block(p);
    case TOKEN_IF: return parse_if(p);
    case TOKEN_SWITCH: return parse_switch(p);
    case TOKEN_LOOP:
    case TOKEN_FOR:
    case TOKEN_WHILE: return parse_loop(p);
    default: parser_check_site(p, attributes, ON_NOTHING);
    }

    wgsl_stmt *stmt = NULL;
    switch (p->token->kind) {
    case TOKEN_SEMICOLON: break;
    case TOKEN_BREAK: stmt = parse_break(p); break;
    case TOKEN_CONTINUE: stmt = parse_continue(p); break;
    case TOKEN_RETURN: stmt = parse_return(p); break;
    case TOKEN_CONST_ASSERT: stmt = parse_declare(p); break;
    case TOKEN_DISCARD:
        p->found.obstacle =
            (wgsl_obstacle){"'discard' is only for fragment shaders", KEEL_BAD_INPUT, p->token->at};
        p->token++;
        break;
    default: stmt = parse_simple(p);
    }
    parser_expect(p, TOKEN_SEMICOLON);
    return stmt;
}
