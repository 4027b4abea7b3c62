/* Variables and parameters, and their initialisers. */
#include "base/text.h"
#include "front/ptx/compiler.h"

enum {
    MAX_ALIGN_BYTES = 1 << 16,
    MAX_DIMENSIONS = 8,
    MAX_FAMILY_SIZE = 1 << 24,
    MAX_PARAMETER_BYTES = 32 << 10,
    MAX_PRIVATE_BYTES = 1 << 30, /* Of a shared or local variable. */
};
static const uint64_t MAX_GLOBAL_BYTES = (uint64_t)1 << 36;

/* The bytes of an array, then of each level of its elements, down to a scalar. */
typedef struct shape {
    uint64_t bytes[MAX_DIMENSIONS + 2];
    unsigned depth;
} shape;

char *ptx_name_of(const ptx_compiler *c, ptx_token name) {
    return arena_copy(c->module->mem, name.text, name.length);
}

/* ---- Syntax ---- */

static bool accept_space(ptx_lexer *lex, ptx_space *space) {
    static const char *const NAMES[] = {
        [PTX_REG] = ".reg",     [PTX_GLOBAL] = ".global", [PTX_SHARED] = ".shared",
        [PTX_LOCAL] = ".local", [PTX_PARAM] = ".param",   [PTX_CONST] = ".const"};
    for (*space = 0; *space < COUNT_OF(NAMES); ++*space)
        if (ptx_accept(lex, NAMES[*space]))
            return true;
    return false;
}

static uint32_t parse_alignment(ptx_lexer *lex) {
    ptx_token at = lex->token;
    uint32_t align_bytes = (uint32_t)ptx_parse_count(lex, MAX_ALIGN_BYTES, "an alignment");
    if (!is_pow2(align_bytes))
        ptx_fail(lex, at, "an alignment is a power of two");
    return align_bytes;
}

/* What follows .ptr describes the memory pointed to, and is only a hint. */
static void skip_pointer_attributes(ptx_lexer *lex) {
    ptx_space space;
    accept_space(lex, &space);
    if (ptx_accept(lex, ".align"))
        parse_alignment(lex);
}

/* All that comes between the space and the name. */
static ptx_declaration parse_qualifiers(ptx_lexer *lex, ptx_space space) {
    ptx_declaration d = {.space = space, .vector_length = 1};
    while (lex->token.kind == TOKEN_DIRECTIVE) {
        ptx_token word = ptx_advance(lex);
        ptx_type type = ptx_find_type(word.text + 1, word.length - 1);
        if (type) {
            d.type = type;
        } else if (ptx_token_is(word, ".align")) {
            d.align_bytes = parse_alignment(lex);
        } else if (word.length == 3 && word.text[1] == 'v' && strchr("248", word.text[2])) {
            d.vector_length = (uint32_t)(word.text[2] - '0');
        } else if (ptx_token_is(word, ".ptr")) {
            skip_pointer_attributes(lex);
        } else if (ptx_token_is(word, ".attribute")) {
            ptx_expect(lex, "(");
            ptx_expect(lex, ".managed");
            ptx_expect(lex, ")");
        } else if (ptx_token_is(word, ".texref") || ptx_token_is(word, ".surfref") ||
                   ptx_token_is(word, ".samplerref")) {
            d.is_opaque = true;
            d.type = PTX_B64;
        } else {
            ptx_refuse(lex, word, "%.*s is not supported in a declaration", TOKEN_TEXT(word));
        }
    }
    if (!d.type || (d.type == PTX_PRED && space != PTX_REG))
        ptx_fail_expecting(lex, "a type before this, which is .pred only for a register");
    d.size_bytes = (uint64_t)ptx_type_bytes(d.type) * d.vector_length;
    d.align_bytes = MAX(d.align_bytes, (uint32_t)d.size_bytes);
    return d;
}

static shape parse_dimensions(ptx_lexer *lex, ptx_declaration *d) {
    uint64_t limit = d->space == PTX_PARAM                             ? MAX_PARAMETER_BYTES
                     : d->space == PTX_GLOBAL || d->space == PTX_CONST ? MAX_GLOBAL_BYTES
                                                                       : MAX_PRIVATE_BYTES;
    shape s = {0};
    while (d->space != PTX_REG && ptx_accept(lex, "[")) {
        if (s.depth == MAX_DIMENSIONS)
            ptx_refuse(lex, d->name, "an array has at most %d dimensions", MAX_DIMENSIONS);
        s.bytes[s.depth] = !s.depth && ptx_at(lex, "]") ? 0 : ptx_parse_integer(lex);
        if (s.depth++ && !s.bytes[s.depth - 1])
            ptx_fail(lex, d->name, "only an array's first dimension may be left open");
        ptx_expect(lex, "]");
        d->is_array = true;
    }
    if (d->vector_length > 1)
        s.bytes[s.depth++] = d->vector_length;
    s.bytes[s.depth] = ptx_type_bytes(d->type);
    for (unsigned i = s.depth; i-- > 0;)
        if (__builtin_mul_overflow(s.bytes[i], s.bytes[i + 1], &s.bytes[i]) || s.bytes[i] > limit)
            ptx_refuse(lex, d->name, "a variable in this space has at most %llu bytes",
                       (unsigned long long)limit);
    d->size_bytes = s.bytes[0];
    return s;
}

ptx_declarations ptx_parse_parameters(ptx_compiler *c) {
    ptx_lexer *lex = &c->lex;
    ptx_declarations list = {0};
    if (!ptx_accept(lex, "("))
        return list;
    while (!ptx_accept(lex, ")")) {
        if (list.count)
            ptx_expect(lex, ",");
        bool is_register = ptx_accept(lex, ".reg");
        if (!is_register)
            ptx_expect(lex, ".param");
        ptx_declaration d = parse_qualifiers(lex, is_register ? PTX_REG : PTX_PARAM);
        d.name = ptx_expect_name(lex);
        parse_dimensions(lex, &d);
        vec_push(c->tables, &list, d);
    }
    return list;
}

/* ---- Initialisers ---- */

typedef struct initialiser {
    ir_var *var;
    ptx_type type;
    shape shape;
    text bytes; /* Up to the last value so far. */
} initialiser;

/* The NAME+4 or generic(NAME)+4 at `offset`. Gives what is known of its bits already. */
static uint64_t parse_pointer(ptx_compiler *c, initialiser *init, uint64_t offset, bool is_first) {
    ptx_lexer *lex = &c->lex;
    ptx_token name = ptx_expect_name(lex);
    if (ptx_token_is(name, "generic") && ptx_accept(lex, "(")) {
        name = ptx_expect_name(lex);
        ptx_expect(lex, ")");
    }
    uint64_t addend = ptx_at(lex, "+") || ptx_at(lex, "-") ? ptx_parse_integer(lex) : 0;
    const ptx_symbol *symbol = ptx_find(c, name);
    if (symbol && symbol->kind == SYMBOL_FUNCTION)
        return ptx_function_pointer(c, name, symbol->function) + addend;
    if (symbol && symbol->kind == SYMBOL_REFUSED)
        ptx_refuse(lex, name, "%s: '%.*s'", symbol->reason, TOKEN_TEXT(name));
    if (!symbol || symbol->kind != SYMBOL_VARIABLE || symbol->var->space != IR_SPACE_GLOBAL)
        ptx_fail(lex, name, "expected a function, or a variable in .global or .const");
    if (is_first)
        vec_push(c->module->mem, &init->var->pointers,
                 (ir_pointer_init){offset, symbol->var->parameter->name, addend});
    return 0;
}

/* Packed data gives a pointer one byte at a time, as 0xFF(NAME), 0xFF00(NAME) and so on. */
static uint64_t parse_scalar(ptx_compiler *c, initialiser *init, uint64_t offset) {
    ptx_lexer *lex = &c->lex;
    if (lex->token.kind == TOKEN_WORD && !ptx_at(lex, "WARP_SZ")) {
        if (ptx_type_bytes(init->type) != sizeof(uint64_t))
            ptx_refuse(lex, lex->token, "a pointer of fewer than 64 bits is not supported");
        return parse_pointer(c, init, offset, true);
    }
    ptx_constant value = ptx_parse_constant(lex);
    if (!value.bits || !ptx_accept(lex, "("))
        return ptx_constant_bits(value, PTX_TYPES[init->type].held_as);
    unsigned shift = (unsigned)__builtin_ctzll(value.bits);
    uint64_t whole = lex->token.kind == TOKEN_WORD ? parse_pointer(c, init, offset, !shift)
                                                   : ptx_parse_integer(lex);
    ptx_expect(lex, ")");
    return (whole & value.bits) >> shift;
}

static void grow_to(ptx_compiler *c, initialiser *init, uint64_t size_bytes) {
    static const char ZEROS[256];
    ptx_spend(c, c->lex.token, size_bytes - init->bytes.size);
    while (init->bytes.size < size_bytes)
        text_append(&init->bytes, ZEROS, MIN(sizeof ZEROS, size_bytes - init->bytes.size));
}

static void parse_values(ptx_compiler *c, initialiser *init, unsigned level, uint64_t offset) {
    const uint64_t *bytes = init->shape.bytes + level;
    if (level == init->shape.depth) {
        uint64_t bits = parse_scalar(c, init, offset);
        grow_to(c, init, offset + bytes[0]);
        memcpy(init->bytes.data + offset, &bits, bytes[0]);
        return;
    }
    ptx_expect(&c->lex, "{");
    for (uint64_t at = 0; !ptx_accept(&c->lex, "}"); at += bytes[1]) {
        if (at)
            ptx_expect(&c->lex, ",");
        if (at == bytes[0])
            ptx_fail(&c->lex, c->lex.token, "the array has no room for this");
        parse_values(c, init, level + 1, offset + at);
    }
}

/* The length of an array, if it is left open: the values at the top level of its initialiser. */
static uint64_t count_values(ptx_lexer lex) {
    int64_t outside = lex.open_braces;
    uint64_t count = 1;
    ptx_expect(&lex, "=");
    ptx_expect(&lex, "{");
    for (; lex.token.kind && lex.open_braces > outside; ptx_advance(&lex))
        count += lex.open_braces == outside + 1 && ptx_at(&lex, ",");
    return count;
}

static void define_global(ptx_compiler *c, ptx_symbol *symbol, shape s) {
    const ptx_declaration *d = &symbol->declaration;
    if (!s.bytes[0] && (__builtin_mul_overflow(count_values(c->lex), s.bytes[1], s.bytes) ||
                        s.bytes[0] > MAX_GLOBAL_BYTES))
        ptx_refuse(&c->lex, d->name, "a variable has at most %llu bytes",
                   (unsigned long long)MAX_GLOBAL_BYTES);
    /* The host finds it by name, and two functions may each have one of this name. */
    const char *name = c->body.depth ? arena_printf(c->module->mem, "%.*s.%u", TOKEN_TEXT(d->name),
                                                    c->module->var_count)
                                     : ptx_name_of(c, d->name);
    ir_var *var = symbol->var =
        ir_global_new(c->module, name, PTX_TYPES[d->type].scalar, s.bytes[0], d->align_bytes);
    var->read_only = d->space == PTX_CONST;
    if (!ptx_accept(&c->lex, "="))
        return;
    initialiser init = {var, d->type, s, text_new(c->scratch)};
    parse_values(c, &init, 0, 0);
    grow_to(c, &init, var->size_bytes);
    var->init = arena_copy(c->module->mem, init.bytes.data, init.bytes.size);
}

/* ---- Variables ---- */

static ptx_symbol *declare(ptx_compiler *c, const ptx_declaration *d, ptx_symbol_kind kind) {
    ptx_symbol *symbol = ptx_declare(c, d->name, kind);
    symbol->declaration = *d;
    return symbol;
}

ptx_symbol *ptx_declare_in_registers(ptx_compiler *c, const ptx_declaration *d) {
    bool is_argument = d->space == PTX_PARAM;
    ptx_symbol *symbol = declare(c, d, is_argument ? SYMBOL_ARGUMENT : SYMBOL_REGISTER);
    symbol->count = is_argument ? (uint32_t)div_up(d->size_bytes, 4) : d->vector_length;
    ptx_spend(c, d->name, symbol->count * sizeof(ptx_register));
    symbol->registers =
        ptx_new_registers(c, is_argument ? IR_I32 : PTX_TYPES[d->type].held_as, symbol->count);
    /* A store of part of a word reads the rest, which is then no import from an earlier block. */
    for (uint32_t i = 0; is_argument && i < symbol->count; i++)
        ptx_set(c, &symbol->registers[i], ir_const_u32(&c->b, 0));
    return symbol;
}

static void declare_family(ptx_compiler *c, const ptx_declaration *d) {
    uint32_t count = (uint32_t)ptx_parse_count(&c->lex, MAX_FAMILY_SIZE, "the number of registers");
    ptx_expect(&c->lex, ">");
    if (d->space != PTX_REG)
        ptx_refuse(&c->lex, d->name, "NAME<N> is supported only for registers");
    ptx_spend(c, d->name, count * sizeof(ptx_register *));
    ptx_symbol *family = declare(c, d, SYMBOL_FAMILY);
    family->count = count;
    family->members = NEW_ARRAY(c->scratch, ptx_register *, count);
}

static const char OPAQUE[] = "textures, samplers and surfaces are not supported";

static void declare_in_memory(ptx_compiler *c, const ptx_declaration *d, shape s) {
    if (d->is_opaque || (d->is_extern && d->space != PTX_SHARED)) {
        declare(c, d, SYMBOL_REFUSED)->reason =
            d->is_opaque ? OPAQUE : "variables of other modules are not supported";
        while (c->lex.token.kind && !ptx_at(&c->lex, ";"))
            ptx_advance(&c->lex);
        return;
    }
    ptx_symbol *symbol = declare(c, d, SYMBOL_VARIABLE);
    if (d->space == PTX_GLOBAL || d->space == PTX_CONST) {
        define_global(c, symbol, s);
        return;
    }
    bool is_shared = d->space == PTX_SHARED,
         is_dynamic = is_shared && (d->is_extern || !d->size_bytes);
    symbol->var = ir_var_new(c->module, !is_shared && c->body.depth ? c->b.func : NULL,
                             ptx_name_of(c, d->name), is_shared ? IR_SPACE_SHARED : IR_SPACE_LOCAL,
                             is_dynamic ? 0 : d->size_bytes, d->align_bytes);
    symbol->var->dynamic = is_dynamic;
}

bool ptx_parse_variables(ptx_compiler *c, bool is_extern) {
    ptx_lexer *lex = &c->lex;
    ptx_token first = lex->token;
    ptx_space space;
    if (!accept_space(lex, &space))
        return false;
    bool in_registers = space == PTX_REG || space == PTX_PARAM;
    if (in_registers && !c->body.depth)
        ptx_fail(lex, first, "%.*s belongs inside a function", TOKEN_TEXT(first));
    const ptx_declaration common = parse_qualifiers(lex, space);
    do {
        ptx_declaration d = common;
        d.is_extern = is_extern;
        d.name = ptx_expect_name(lex);
        shape s = parse_dimensions(lex, &d);
        if (ptx_accept(lex, "<"))
            declare_family(c, &d);
        else if (in_registers)
            ptx_declare_in_registers(c, &d);
        else
            declare_in_memory(c, &d, s);
    } while (ptx_accept(lex, ","));
    ptx_expect(lex, ";");
    return true;
}

/* ---- A kernel's parameters ---- */

static const keel_type *reflect(arena *mem, const ptx_declaration *d) {
    const ptx_type_info *info = &PTX_TYPES[d->type];
    uint64_t bytes = ptx_type_bytes(d->type), count = d->size_bytes / bytes;
    keel_type *scalar = NEW(mem, keel_type);
    *scalar = (keel_type){.scalar = info->scalar, .name = info->name, .size_bytes = bytes};
    if (!d->is_array && count == 1)
        return scalar;

    const char *name = arena_printf(mem, "%s[%llu]", info->name, (unsigned long long)count);
    keel_type *whole = NEW(mem, keel_type);
    *whole = (keel_type){KEEL_TYPE_ARRAY, info->scalar,     name, d->size_bytes, count,
                         bytes,           .element = scalar};
    if (d->type == PTX_B8)
        *whole = (keel_type){.name = name, .size_bytes = d->size_bytes};
    return whole;
}

void ptx_declare_kernel_parameters(ptx_compiler *c, ptx_function *kernel) {
    arena *mem = c->module->mem;
    uint64_t end = 0;
    vec_each (d, &kernel->signature.params) {
        uint32_t offset_bytes = (uint32_t)align_up(end, d->align_bytes);
        end = offset_bytes + d->size_bytes;
        if (d->space != PTX_PARAM || !d->size_bytes)
            ptx_fail(&c->lex, d->name, "a kernel's parameter is in .param and has a size");
        if (d->is_opaque)
            ptx_refuse(&c->lex, d->name, "%s", OPAQUE);
        if (end > MAX_PARAMETER_BYTES)
            ptx_refuse(&c->lex, d->name, "parameters take at most %d bytes", MAX_PARAMETER_BYTES);

        keel_parameter *parameter = NEW(mem, keel_parameter);
        *parameter =
            (keel_parameter){ptx_name_of(c, d->name), reflect(mem, d), KEEL_PARAMETER_BYTES,
                             .offset_bytes = offset_bytes, .min_bytes = d->size_bytes};
        ir_var *var = declare(c, d, SYMBOL_VARIABLE)->var = ir_var_new(
            c->module, NULL, parameter->name, IR_SPACE_PARAM, d->size_bytes, d->align_bytes);
        var->parameter = parameter;
        var->read_only = true;
        vec_push(mem, &kernel->entry->byte_vars, var);
    }
}
