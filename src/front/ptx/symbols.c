/* Names and their scopes. A table holds the innermost meaning of each name. */
#include "front/ptx/compiler.h"

enum { MAX_SCOPE_DEPTH = 256, MAX_INDEX_DIGITS = 9 };

void ptx_spend(ptx_compiler *c, ptx_token at, uint64_t amount) {
    if (amount > c->budget)
        ptx_refuse(&c->lex, at,
                   "the file asks for too many registers, argument words, branch targets or "
                   "initialised bytes for its size");
    c->budget -= amount;
}

static void **slot_of(ptx_compiler *c, const ptx_symbol *symbol) {
    map *table = !symbol->depth                  ? &c->names
                 : symbol->kind == SYMBOL_FAMILY ? &c->body.families
                                                 : &c->body.names;
    return map_slot(symbol->depth ? c->scratch : c->tables, table, symbol->name.text,
                    symbol->name.length);
}

ptx_symbol *ptx_declare(ptx_compiler *c, ptx_token name, ptx_symbol_kind kind) {
    ptx_symbol *symbol = NEW(c->body.depth ? c->scratch : c->tables, ptx_symbol);
    *symbol = (ptx_symbol){.kind = kind, .depth = c->body.depth, .name = name};
    void **slot = slot_of(c, symbol);
    const ptx_symbol *hidden = symbol->hidden = *slot;
    if (hidden && hidden->depth == symbol->depth && hidden->kind != SYMBOL_REFUSED)
        ptx_fail(&c->lex, name, "'%.*s' is declared already, on line %u", TOKEN_TEXT(name),
                 hidden->name.line);
    *slot = symbol;
    if (symbol->depth)
        vec_push(c->scratch, &c->body.declared, symbol);
    return symbol;
}

ptx_symbol *ptx_find(const ptx_compiler *c, ptx_token name) {
    ptx_symbol *symbol = map_get(&c->body.names, name.text, name.length);
    return symbol ? symbol : map_get(&c->names, name.text, name.length);
}

ptx_register *ptx_new_registers(ptx_compiler *c, ir_type type, uint32_t count) {
    ptx_register *registers = NEW_ARRAY(c->scratch, ptx_register, count);
    for (uint32_t i = 0; i < count; i++)
        registers[i].type = type;
    return registers;
}

/* The %r<N> that has this member. */
static ptx_symbol *find_family(const ptx_compiler *c, ptx_token name, uint32_t *index) {
    uint32_t stem = name.length, scale = 1;
    for (*index = 0; stem > 1 && name.length - stem < MAX_INDEX_DIGITS; stem--, scale *= 10) {
        unsigned digit = (unsigned)(name.text[stem - 1] - '0');
        if (digit > 9)
            break;
        *index += digit * scale;
    }
    ptx_symbol *family = stem < name.length ? map_get(&c->body.families, name.text, stem) : NULL;
    while (family && *index >= family->count)
        family = family->hidden;
    return family;
}

ptx_register *ptx_find_registers(ptx_compiler *c, ptx_token name, uint32_t *count) {
    uint32_t index;
    ptx_symbol *family = find_family(c, name, &index);
    if (!family || family->depth < c->body.depth) {
        const ptx_symbol *own = map_get(&c->body.names, name.text, name.length);
        if (own && (!family || own->depth >= family->depth)) {
            *count = own->count;
            return own->kind == SYMBOL_REGISTER ? own->registers : NULL;
        }
    }
    if (!family)
        return NULL;
    *count = family->declaration.vector_length;
    if (!family->members[index])
        family->members[index] =
            ptx_new_registers(c, PTX_TYPES[family->declaration.type].held_as, *count);
    return family->members[index];
}

void ptx_open_scope(ptx_compiler *c) {
    if (++c->body.depth > MAX_SCOPE_DEPTH)
        ptx_fail(&c->lex, c->lex.token, "braces nest at most %d deep", MAX_SCOPE_DEPTH);
}

void ptx_close_scope(ptx_compiler *c) {
    ptx_body *body = &c->body;
    while (body->declared.count && vec_last(&body->declared)->depth == body->depth) {
        const ptx_symbol *symbol = vec_pop(&body->declared);
        *slot_of(c, symbol) = symbol->hidden;
    }
    body->depth--;
}
