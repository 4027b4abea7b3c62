/* Parses, reads and writes operands. */
#include "front/ptx/instruction.h"

/* ---- Parsing ---- */

static ptx_operand register_operand(ptx_token token, ptx_register *reg) {
    return (ptx_operand){OPERAND_REGISTER, token, .reg = reg};
}

static ptx_operand vector_of_registers(ptx_compiler *c, ptx_token token, ptx_register *registers,
                                       uint32_t count) {
    ptx_operand vector = {OPERAND_VECTOR, token, .count = count,
                          .elements = NEW_ARRAY(c->scratch, ptx_operand, count)};
    for (uint32_t i = 0; i < count; i++)
        vector.elements[i] = register_operand(token, &registers[i]);
    return vector;
}

/* The register of v.x, or NULL. */
static ptx_register *find_component(ptx_compiler *c, ptx_token name) {
    static const char COMPONENTS[] = "xyzwrgba";
    const char *letter = strchr(COMPONENTS, name.text[name.length - 1]);
    if (name.length < 3 || name.text[name.length - 2] != '.' || !letter)
        return NULL;
    name.length -= 2;
    uint32_t count, index = (uint32_t)(letter - COMPONENTS) % 4;
    ptx_register *registers = ptx_find_registers(c, name, &count);
    return registers && index < count ? &registers[index] : NULL;
}

static ptx_operand parse_name(ptx_compiler *c) {
    ptx_token name = ptx_advance(&c->lex);
    uint32_t count;
    ptx_register *reg = ptx_find_registers(c, name, &count);
    if (reg)
        return count == 1 ? register_operand(name, reg) : vector_of_registers(c, name, reg, count);
    reg = find_component(c, name);
    if (reg)
        return register_operand(name, reg);

    const char *dot = memchr(name.text, '.', name.length);
    if (dot && *c->instr->token.text == 'v' && strchr("bh", dot[1]))
        ptx_refuse(&c->lex, name, "selectors in video instructions are not supported");

    ptx_symbol *symbol = ptx_find(c, name);
    if (symbol && symbol->kind == SYMBOL_REFUSED)
        ptx_refuse(&c->lex, name, "%s: '%.*s'", symbol->reason, TOKEN_TEXT(name));
    if (symbol)
        return (ptx_operand){OPERAND_SYMBOL, name, .symbol = symbol};
    if (*name.text != '%' && !ptx_token_is(name, "_"))
        ptx_fail(&c->lex, name, "'%.*s' is not declared", TOKEN_TEXT(name));
    return (ptx_operand){*name.text == '%' ? OPERAND_SPECIAL : OPERAND_SINK, .token = name};
}

static ptx_operand parse_scalar(ptx_compiler *c) {
    ptx_lexer *lex = &c->lex;
    ptx_token first = lex->token;
    bool is_negated = ptx_accept(lex, "!");
    ptx_operand operand = {OPERAND_CONSTANT, .token = first};
    if (lex->token.kind == TOKEN_WORD && !ptx_at(lex, "WARP_SZ"))
        operand = parse_name(c);
    else if (first.kind == TOKEN_NUMBER || first.kind == TOKEN_WORD || strchr("(+-~!", *first.text))
        operand.constant = ptx_parse_constant(lex);
    else
        ptx_fail_expecting(lex, "an operand");
    operand.is_negated = is_negated;

    if (ptx_at(lex, "+") || ptx_at(lex, "-")) {
        operand.offset = ptx_parse_integer(lex);
    } else if (operand.kind == OPERAND_SYMBOL && ptx_accept(lex, "[")) {
        operand.offset = ptx_parse_integer(lex) * ptx_type_bytes(operand.symbol->declaration.type);
        operand.is_address = true;
        ptx_expect(lex, "]");
    }
    return operand;
}

static ptx_operand parse_vector(ptx_compiler *c) {
    ptx_operand elements[PTX_MAX_VECTOR], vector = {OPERAND_VECTOR, .token = ptx_advance(&c->lex)};
    do {
        if (vector.count == PTX_MAX_VECTOR)
            ptx_fail(&c->lex, c->lex.token, "a vector has at most %d elements", PTX_MAX_VECTOR);
        elements[vector.count++] = parse_scalar(c);
    } while (ptx_accept(&c->lex, ","));
    ptx_expect(&c->lex, "}");
    if (vector.count == 1)
        return elements[0];
    vector.elements = arena_copy(c->scratch, elements, vector.count * sizeof *elements);
    return vector;
}

ptx_operand ptx_parse_operand(ptx_compiler *c) {
    if (ptx_at(&c->lex, "{"))
        return parse_vector(c);
    if (!ptx_accept(&c->lex, "["))
        return parse_scalar(c);
    ptx_operand address = parse_scalar(c);
    address.is_address = true;
    ptx_expect(&c->lex, "]");
    return address;
}

/* ---- Values ---- */

const ptx_operand *ptx_elements(ptx_compiler *c, const ptx_operand *vector, uint32_t count) {
    bool is_vector = vector->kind == OPERAND_VECTOR;
    if (count != (is_vector ? vector->count : 1))
        ptx_fail(&c->lex, vector->token, "expected %u element%s", count, count == 1 ? "" : "s");
    return is_vector ? vector->elements : vector;
}

static void check_width(ptx_compiler *c, const ptx_operand *operand, ir_type type) {
    unsigned has = ir_type_bits(operand->reg->type), needs = ir_type_bits(type);
    if (has == needs || (has > needs && needs > 1 && c->instr->opcode->form->flags & FORM_RELAXED))
        return;
    if (needs == 1)
        ptx_fail(&c->lex, operand->token, "'%.*s' is not a predicate", TOKEN_TEXT(operand->token));
    ptx_fail(&c->lex, operand->token, "'%.*s' has %u bit%s, but this needs %u",
             TOKEN_TEXT(operand->token), has, has == 1 ? "" : "s", needs);
}

static unsigned part_bits(ptx_compiler *c, const ptx_operand *vector, ir_type whole) {
    unsigned bits = ir_type_bits(whole) / vector->count;
    if (bits < 8 || !is_pow2(vector->count))
        ptx_fail(&c->lex, vector->token, "%u elements do not pack into %u bits", vector->count,
                 ir_type_bits(whole));
    return bits;
}

static ir_value *pack(ptx_compiler *c, const ptx_operand *vector, ir_type type) {
    ir_type part_type = ptx_integer_type(part_bits(c, vector, type));
    ir_value *parts[PTX_MAX_VECTOR] = {0};
    for (uint32_t i = 0; i < vector->count; i++)
        parts[i] = ptx_read(c, &vector->elements[i], part_type);
    for (size_t count = vector->count; count > 1; count /= 2)
        for (size_t i = 0; i < count / 2; i++)
            parts[i] = ptx_pair(c, parts[2 * i], parts[2 * i + 1]);
    return ptx_cast(c, parts[0], type);
}

static ir_value *read_plain(ptx_compiler *c, const ptx_operand *from, ir_type type) {
    if (from->kind == OPERAND_CONSTANT)
        return ir_const(&c->b, type, ptx_constant_bits(from->constant, type));
    if (from->kind == OPERAND_REGISTER) {
        check_width(c, from, type);
        if (ir_type_bits(from->reg->type) == ir_type_bits(type))
            return ptx_get(c, from->reg, type);
        return ptx_resize(c, ptx_get(c, from->reg, from->reg->type), type, false);
    }
    if (from->kind == OPERAND_VECTOR)
        return pack(c, from, type);
    if (from->kind == OPERAND_SINK)
        ptx_fail(&c->lex, from->token, "'_' has no value");

    ir_value *value = from->kind == OPERAND_SYMBOL ? ptx_address_of(c, from)
                                                   : ptx_special_register(c, from->token);
    if (type == IR_BOOL)
        ptx_fail(&c->lex, from->token, "'%.*s' is not a predicate", TOKEN_TEXT(from->token));
    return ptx_resize(c, value, type, false);
}

ir_value *ptx_read(ptx_compiler *c, const ptx_operand *from, ir_type type) {
    if (from->is_address && from->kind != OPERAND_SYMBOL)
        ptx_fail(&c->lex, from->token, "expected a value, not an address in brackets");
    if ((from->is_negated && type != IR_BOOL) || (from->offset && !ir_type_is_int(type)))
        ptx_fail(&c->lex, from->token, "only a predicate takes '!', and only an integer an offset");
    ir_value *value = ptx_op_const(c, IR_IADD, read_plain(c, from, type), from->offset);
    return from->is_negated ? ptx_not(c, value) : value;
}

void ptx_write_to(ptx_compiler *c, const ptx_operand *to, ir_value *value) {
    if (to->kind == OPERAND_SINK)
        return;
    if (to->kind == OPERAND_VECTOR) {
        ir_type part_type = ptx_integer_type(part_bits(c, to, value->type));
        for (uint32_t i = 0; i < to->count; i++)
            ptx_write_to(c, &to->elements[i], ptx_part(c, value, part_type, i));
        return;
    }
    if (to->kind != OPERAND_REGISTER || to->is_address || to->is_negated || to->offset)
        ptx_fail(&c->lex, to->token, "a result needs a declared register");
    check_width(c, to, value->type);
    if (ir_type_bits(value->type) != ir_type_bits(to->reg->type))
        value = ptx_resize(c, value, to->reg->type, ptx_is_signed(c));
    if (c->instr->guard)
        value = ptx_select(c, c->instr->guard, value, ptx_get(c, to->reg, value->type));
    ptx_set(c, to->reg, value);
}
