/* Checks statements and emits them, with blocks in the order that ir.h asks of structured code. */
#include <assert.h>
#include <inttypes.h>

#include "front/wgsl/value.h"

bool wgsl_block_is_open(const wgsl_compiler *c) {
    return !c->b.block->last || !ir_has(c->b.block->last, OP_ENDS_BLOCK);
}

static ir_block *new_block(wgsl_compiler *c) {
    return ir_block_new(c->b.func);
}

static void leave_for(wgsl_compiler *c, ir_block *block) {
    if (wgsl_block_is_open(c))
        ir_jump(&c->b, block);
}

static void go_on_in(wgsl_compiler *c, ir_block *block) {
    leave_for(c, block);
    ir_start_block(&c->b, block);
}

/* ---- Assignments and calls ---- */

static wgsl_value assignment_target(wgsl_compiler *c, const wgsl_expr *expr) {
    wgsl_value target = wgsl_evaluate(c, expr);
    if (!target.is_reference && expr->kind == EXPR_NAME && !expr->next)
        wgsl_fail(c, target.at, "'%s' cannot be assigned to: %s", expr->name->text,
                  target.type->kind == TYPE_POINTER ? "write '*' before a pointer"
                                                    : "declare it with 'var'");
    if (!target.is_reference)
        wgsl_fail(c, target.at, "only a variable, or a part of one, can be assigned to");
    for (uint32_t i = 0; target.place->swizzled && i < target.type->count; i++)
        if (memchr(target.place->components, target.place->components[i], i))
            wgsl_fail(c, target.at, "this assigns to a component twice");
    wgsl_check_writable(c, target);
    if (!wgsl_is_constructible(target.type))
        wgsl_fail(c, target.at, "%s cannot be assigned to%s", wgsl_type_name(c, target.type),
                  target.type->kind == TYPE_ATOMIC ? "; use atomicStore" : "");
    return target;
}

static wgsl_value assigned_value(wgsl_compiler *c, const wgsl_stmt *stmt, wgsl_value target) {
    if (stmt->op == TOKEN_ASSIGN) {
        /* A large value goes straight from one variable to the other. */
        wgsl_value value = wgsl_evaluate(c, stmt->value);
        return value.type == target.type ? value : wgsl_load(c, value);
    }
    wgsl_value old = wgsl_load(c, target);
    if (stmt->kind == STMT_ASSIGN)
        return wgsl_binary(c, stmt->at, old, stmt->op, wgsl_value_of(c, stmt->value));

    wgsl_check_integer(c, old);
    wgsl_calc m = {c, old.type->scalar, STAGE_RUNTIME, stmt->at};
    return wgsl_scalar_value(&m, wgsl_apply(&m, old.scalars[0], stmt->op, wgsl_number(&m, 1)));
}

static void assign(wgsl_compiler *c, const wgsl_stmt *stmt) {
    if (!stmt->target) {
        wgsl_value value = wgsl_evaluate(c, stmt->value);
        if (!value.is_reference || !wgsl_is_constructible(value.type))
            wgsl_concrete(c, wgsl_load(c, value));
        return;
    }
    wgsl_value target = assignment_target(c, stmt->target);
    wgsl_value value = wgsl_convert(c, assigned_value(c, stmt, target), target.type);
    c->b.location = wgsl_locate(c, stmt->at);
    wgsl_store(c, target.place, value);
}

static void call(wgsl_compiler *c, const wgsl_expr *expr) {
    wgsl_evaluate(c, expr);
    if (wgsl_must_use(expr))
        wgsl_fail(c, expr->at, "the result of '%s' must be used", expr->name->text);
}

/* ---- Choices ---- */

/* A NULL condition is true. The builder goes on where the condition is false. */
static void emit_clause(wgsl_compiler *c, ir_value *condition, const wgsl_stmt *body,
                        ir_block *merge) {
    ir_block *otherwise = condition ? new_block(c) : merge;
    if (condition) {
        ir_block *taken = new_block(c);
        ir_branch(&c->b, condition, taken, otherwise);
        ir_start_block(&c->b, taken);
    }
    wgsl_statement(c, body);
    leave_for(c, merge);
    ir_start_block(&c->b, otherwise);
}

static void emit_if(wgsl_compiler *c, const wgsl_stmt *stmt) {
    ir_block *merge = new_block(c);
    vec_each (clause, &stmt->clauses)
        emit_clause(c, clause->is_default ? NULL : wgsl_condition(c, clause->tests.items[0]),
                    clause->body, merge);
}

typedef VEC(wgsl_value) value_list;

/* The switch's own value, then every selector, all of one type. */
static value_list switch_values(wgsl_compiler *c, const wgsl_stmt *stmt) {
    value_list values = {0};
    vec_push(c->mem, &values, wgsl_value_of(c, stmt->value));
    vec_each (clause, &stmt->clauses)
        vec_each (test, &clause->tests)
            vec_push(c->mem, &values, wgsl_early_value(c, *test, STAGE_CONST));

    wgsl_scalar scalar = WGSL_ABSTRACT_INT;
    vec_each (value, &values) {
        wgsl_check_integer(c, *value);
        scalar = scalar == WGSL_ABSTRACT_INT ? value->type->scalar : scalar;
    }
    map seen = {0};
    vec_each (value, &values) {
        *value = wgsl_convert_scalars(c, *value, wgsl_scalar_at(scalar, STAGE_RUNTIME));
        if (value == values.items)
            continue;
        void **slot = map_slot(c->mem, &seen, value->scalars, sizeof *value->scalars);
        if (*slot)
            wgsl_fail(c, value->at, "this switch already has a case %" PRId64,
                      wgsl_integer_of(c, *value));
        *slot = value;
    }
    return values;
}

static void emit_switch(wgsl_compiler *c, const wgsl_stmt *stmt) {
    const wgsl_value *chosen = switch_values(c, stmt).items, *selector = chosen + 1;
    ir_block *outer_break = c->break_to, *merge = c->break_to = new_block(c);
    const wgsl_stmt *default_body = NULL;
    vec_each (clause, &stmt->clauses) {
        ir_value *match = NULL;
        for (uint32_t i = 0; i < clause->tests.count; i++, selector++) {
            c->b.location = wgsl_locate(c, selector->at);
            ir_value *equal = ir_op2(&c->b, IR_IEQ, chosen->scalars[0], selector->scalars[0]);
            match = match ? ir_op2(&c->b, IR_OR, match, equal) : equal;
        }
        if (clause->is_default)
            default_body = clause->body;
        else
            emit_clause(c, match, clause->body, merge);
    }
    assert(default_body);
    emit_clause(c, NULL, default_body, merge);
    c->break_to = outer_break;
}

/* ---- Loops ---- */

static void emit_loop(wgsl_compiler *c, const wgsl_stmt *stmt) {
    ir_block *outer_break = c->break_to, *outer_continue = c->continue_to;
    ir_block *header = new_block(c);
    c->break_to = new_block(c);
    c->continue_to = new_block(c);

    go_on_in(c, header);
    wgsl_statement(c, stmt->body);
    go_on_in(c, c->continue_to);
    wgsl_statement(c, stmt->continuing);
    leave_for(c, header);
    ir_start_block(&c->b, c->break_to);

    c->break_to = outer_break;
    c->continue_to = outer_continue;
}

static void emit_loop_exit(wgsl_compiler *c, const wgsl_stmt *stmt) {
    ir_value *condition = wgsl_condition(c, stmt->value);
    ir_block *stay = new_block(c);
    if (stmt->kind == STMT_BREAK_IF)
        ir_branch(&c->b, condition, c->break_to, stay);
    else
        ir_branch(&c->b, condition, stay, c->break_to);
    ir_start_block(&c->b, stay);
}

void wgsl_statement(wgsl_compiler *c, const wgsl_stmt *stmt) {
    /* Code that cannot be reached is still checked. Its blocks go when the function ends. */
    if (!wgsl_block_is_open(c))
        ir_start_block(&c->b, new_block(c));
    c->b.location = wgsl_locate(c, stmt->at);

    switch (stmt->kind) {
    case STMT_BLOCK:
        for (const wgsl_stmt *inner = stmt->body; inner; inner = inner->next)
            wgsl_statement(c, inner);
        break;
    case STMT_DECLARE: wgsl_declare(c, stmt->decl); break;
    case STMT_ASSIGN:
    case STMT_INCREMENT: assign(c, stmt); break;
    case STMT_CALL: call(c, stmt->value); break;
    case STMT_IF: emit_if(c, stmt); break;
    case STMT_SWITCH: emit_switch(c, stmt); break;
    case STMT_LOOP: emit_loop(c, stmt); break;
    case STMT_BREAK: ir_jump(&c->b, c->break_to); break;
    case STMT_BREAK_IF:
    case STMT_BREAK_UNLESS: emit_loop_exit(c, stmt); break;
    case STMT_CONTINUE: ir_jump(&c->b, c->continue_to); break;
    case STMT_RETURN: wgsl_return(c, stmt->at, stmt->value); break;
    }
}
