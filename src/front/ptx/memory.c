/* Moves, loads, stores, and addresses in each space. */
#include "front/ptx/instruction.h"

enum { MAX_ACCESS_BYTES = 16, MAX_ACCESS_VALUES = 4, WINDOW_BYTES = 1 << 24 };

/* ---- Addresses ---- */

/* A function's own .param variable lies in local memory once its address is taken. */
static ir_space space_of(const ptx_compiler *c, ptx_modifier space) {
    switch (space) {
    case MOD_GLOBAL:
    case MOD_CONST: return IR_SPACE_GLOBAL;
    case MOD_SHARED: return IR_SPACE_SHARED;
    case MOD_LOCAL: return IR_SPACE_LOCAL;
    case MOD_PARAM: return c->body.function->is_kernel ? IR_SPACE_PARAM : IR_SPACE_LOCAL;
    default: return IR_SPACE_GENERIC;
    }
}

static ir_value *cast_address(ptx_compiler *c, ir_op op, ir_space space, ir_value *address) {
    ir_value *result =
        ir_convert(&c->b, op, op == IR_TO_GENERIC ? IR_I64 : ir_address_type(space), address);
    result->instr->access.space = space;
    return result;
}

static ir_pointer part_of(ir_builder *b, ir_var *var, uint32_t offset_bytes, uint8_t align_bytes) {
    return (ir_pointer){
        &var->value, ir_const_u32(b, offset_bytes), NULL, {var->space, .align_bytes = align_bytes}};
}

static ir_builder at_function_start(const ptx_compiler *c) {
    ir_block *first = c->b.func->first;
    return (ir_builder){c->b.func, first, first->first, .location = c->b.location};
}

static ir_var *variable_of(ptx_compiler *c, const ptx_operand *operand) {
    ptx_symbol *symbol = operand->symbol;
    if (symbol->var)
        return symbol->var;
    if (symbol->kind == SYMBOL_ARGUMENT && !symbol->incoming)
        ptx_refuse(&c->lex, operand->token, "the address of an outgoing .param is not supported");
    if (symbol->kind != SYMBOL_ARGUMENT)
        ptx_fail(&c->lex, operand->token, "'%.*s' is not a variable", TOKEN_TEXT(operand->token));

    symbol->var = ir_var_new(c->module, c->b.func, ptx_name_of(c, symbol->name), IR_SPACE_LOCAL,
                             symbol->count * 4ULL, MAX(symbol->declaration.align_bytes, 4));
    ir_builder b = at_function_start(c);
    for (uint32_t i = 0; i < symbol->count; i++)
        ir_store(&b, part_of(&b, symbol->var, i * 4, 4), (ir_value *[]){&symbol->incoming[i]}, 1);
    return symbol->var;
}

ir_value *ptx_address_of(ptx_compiler *c, const ptx_operand *symbol) {
    if (symbol->symbol->kind == SYMBOL_FUNCTION)
        return ir_const(&c->b, IR_I64,
                        ptx_function_pointer(c, symbol->token, symbol->symbol->function));
    ir_var *var = variable_of(c, symbol);
    return cast_address(c, IR_ADDRESS_OF, var->space, &var->value);
}

static ir_value *raw_address(ptx_compiler *c, const ptx_operand *address, ir_space space) {
    ir_type type = ir_address_type(space);
    if (address->kind == OPERAND_CONSTANT)
        return ir_const(&c->b, type, address->constant.bits);
    if (address->kind != OPERAND_REGISTER || ir_type_bits(address->reg->type) < ir_type_bits(type))
        ptx_fail(&c->lex, address->token,
                 "an address here needs a variable, or a register of %u bits", ir_type_bits(type));
    ir_type held_as = ptx_integer_type(ir_type_bits(address->reg->type));
    return ptx_resize(c, ptx_get(c, address->reg, held_as), type, false);
}

ir_pointer ptx_pointer(ptx_compiler *c, const ptx_operand *address, ptx_modifier space,
                       unsigned size_bytes) {
    ir_pointer at = {
        .guard = c->instr->guard,
        .access = {space_of(c, space), .align_bytes = MIN(size_bytes, MAX_ACCESS_BYTES)}};
    if (address->kind == OPERAND_SYMBOL) {
        ir_var *var = variable_of(c, address);
        if (at.access.space != IR_SPACE_GENERIC && at.access.space != var->space)
            ptx_fail(&c->lex, address->token, "'%.*s' is in another space",
                     TOKEN_TEXT(address->token));
        at.base = &var->value;
        at.access.space = var->space;
        at.access.invariant = var->read_only;
    } else {
        at.base = raw_address(c, address, at.access.space);
    }
    at.offset = ir_const(&c->b, ir_address_type(at.access.space), address->offset);
    at.access.invariant |= space == MOD_CONST || at.access.space == IR_SPACE_PARAM;
    return at;
}

ir_pointer ptx_writable_pointer(ptx_compiler *c, const ptx_operand *address, unsigned size_bytes) {
    ir_pointer at = ptx_pointer(c, address, ptx_choice(c, MOD_GLOBAL, MOD_CONST), size_bytes);
    if (at.access.invariant)
        ptx_fail(&c->lex, address->token, "this memory is read-only");
    return at;
}

void ptx_set_order(const ptx_compiler *c, ir_access *access, ir_order otherwise) {
    ptx_modifier order = ptx_choice(c, MOD_RELAXED, MOD_SC);
    access->order = order == MOD_COUNT ? otherwise : IR_RELAXED + (order - MOD_RELAXED);
    access->is_volatile = ptx_has(c, MOD_VOLATILE) || ptx_has(c, MOD_MMIO);
    if (access->order)
        access->scope = ptx_has(c, MOD_CTA)   ? IR_SCOPE_WORKGROUP
                        : ptx_has(c, MOD_SYS) ? IR_SCOPE_SYSTEM
                                              : IR_SCOPE_DEVICE;
}

/* No generic address reaches the parameter block, so one to a parameter points into a copy. */
static ir_value *address_of_params_copy(ptx_compiler *c) {
    const ir_entry *entry = c->body.function->entry;
    ir_var *copy = c->body.params_copy;
    if (!copy) {
        copy = ir_var_new(c->module, c->b.func, "parameters", IR_SPACE_LOCAL, 0, MAX_ACCESS_BYTES);
        ir_builder b = at_function_start(c);
        vec_each (var, &entry->byte_vars) {
            uint8_t step =
                (uint8_t)(1U << __builtin_ctzll((*var)->size_bytes | (*var)->align_bytes | 8));
            uint32_t start = (*var)->parameter->offset_bytes;
            ptx_spend(c, c->instr->token, (*var)->size_bytes / step * sizeof(ir_instr));
            for (uint32_t at = 0; at < (*var)->size_bytes; at += step) {
                ir_instr *load =
                    ir_load(&b, part_of(&b, *var, at, step), ptx_integer_type(step * 8), 1);
                ir_store(&b, part_of(&b, copy, start + at, step), &load->results, 1);
            }
            copy->size_bytes = start + (*var)->size_bytes;
        }
        c->body.params_copy = copy;
    }
    return cast_address(c, IR_ADDRESS_OF, IR_SPACE_LOCAL, &copy->value);
}

static ir_value *convert_address(ptx_compiler *c, ir_value **x) {
    ir_space space = space_of(c, ptx_required_choice(c, MOD_GLOBAL, MOD_CONST));
    ir_value *copy = space == IR_SPACE_PARAM ? address_of_params_copy(c) : NULL;
    space = copy ? IR_SPACE_LOCAL : space;
    if (ptx_has(c, MOD_TO)) {
        ir_value *own = cast_address(c, IR_FROM_GENERIC, space, x[1]);
        return ptx_resize(c, copy ? ptx_op(c, IR_ISUB, own, copy) : own, IR_I64, false);
    }
    ir_value *own = ptx_resize(c, x[1], ir_address_type(space), false);
    return cast_address(c, IR_TO_GENERIC, space, copy ? ptx_op(c, IR_IADD, own, copy) : own);
}

static ir_value *is_in_window(ptx_compiler *c, ir_value *address, ir_space space) {
    ir_value *start = cast_address(c, IR_TO_GENERIC, space, ir_const_u32(&c->b, 0));
    return ptx_op_const(c, IR_ULT, ptx_op(c, IR_ISUB, address, start), WINDOW_BYTES);
}

static ir_value *is_in_space(ptx_compiler *c, ir_value **x) {
    (void)x;
    ir_value *address = ptx_read(c, &c->instr->operands[1], IR_I64);
    ir_space space = space_of(c, ptx_required_choice(c, MOD_GLOBAL, MOD_LOCAL));
    if (space != IR_SPACE_GLOBAL)
        return is_in_window(c, address, space);
    ir_value *is_shared = is_in_window(c, address, IR_SPACE_SHARED);
    return ptx_not(c, ptx_op(c, IR_OR, is_shared, is_in_window(c, address, IR_SPACE_LOCAL)));
}

/* ---- Moves, loads and stores ---- */

static uint32_t vector_length(const ptx_compiler *c) {
    ptx_modifier length = ptx_choice(c, MOD_V2, MOD_V8);
    return length == MOD_COUNT ? 1 : 2U << (length - MOD_V2);
}

/* Without .v2 and the like, braces hold the parts of one value. */
static const ptx_operand *values_of(ptx_compiler *c, uint32_t index, uint32_t count) {
    const ptx_operand *operand = &c->instr->operands[index];
    return count == 1 ? operand : ptx_elements(c, operand, count);
}

static ir_type value_type(const ptx_compiler *c) {
    return PTX_TYPES[c->instr->type].held_as;
}

/* Moving bits needs no cast: a register keeps the type of what was put in it. */
static ir_value *read_as_held(ptx_compiler *c, const ptx_operand *from) {
    ir_type type = value_type(c);
    bool is_held =
        from->kind == OPERAND_REGISTER && !from->offset && from->reg->block == c->b.block;
    if (is_held && ir_type_bits(from->reg->type) == ir_type_bits(type))
        type = from->reg->value->type;
    return ptx_read(c, from, type);
}

static ir_value *move(ptx_compiler *c, ir_value **x) {
    (void)x;
    uint32_t count = vector_length(c);
    const ptx_operand *to = values_of(c, 0, count), *from = values_of(c, 1, count);
    ir_value *values[PTX_MAX_VECTOR];
    for (uint32_t i = 0; i < count; i++)
        values[i] = read_as_held(c, &from[i]);
    for (uint32_t i = 0; i < count; i++)
        ptx_write_to(c, &to[i], values[i]);
    return NULL;
}

static bool is_in_registers(const ptx_operand *address) {
    return address->kind == OPERAND_SYMBOL && address->symbol->kind == SYMBOL_ARGUMENT &&
           !address->symbol->var;
}

/* How many values one access of the IR moves. */
static uint32_t piece_length(uint32_t count, ir_type type) {
    return MIN(count, MIN(MAX_ACCESS_VALUES, MAX_ACCESS_BYTES / ir_type_bytes(type)));
}

static ir_pointer skip(ptx_compiler *c, ir_pointer at, uint64_t bytes) {
    at.offset = ptx_op_const(c, IR_IADD, at.offset, bytes);
    if (bytes)
        at.access.align_bytes = (uint8_t)MIN(at.access.align_bytes, bytes & -bytes);
    return at;
}

static ir_value *load(ptx_compiler *c, ir_value **x) {
    (void)x;
    ir_type type = value_type(c);
    uint32_t count = vector_length(c), piece = piece_length(count, type);
    size_t bytes = ir_type_bytes(type);
    const ptx_operand *to = values_of(c, 0, count), *address = &c->instr->operands[1];
    if (is_in_registers(address)) {
        for (uint32_t i = 0; i < count; i++)
            ptx_write_to(c, &to[i], ptx_load_argument(c, address, i * bytes, type));
        return NULL;
    }
    ir_pointer from = ptx_pointer(c, address, ptx_choice(c, MOD_GLOBAL, MOD_CONST), count * bytes);
    ptx_set_order(c, &from.access, IR_ORDER_NONE);
    from.access.invariant |= ptx_has(c, MOD_NC);
    for (uint32_t first = 0; first < count; first += piece) {
        ir_instr *loaded = ir_load(&c->b, skip(c, from, first * bytes), type, piece);
        for (uint32_t i = 0; i < piece; i++)
            ptx_write_to(c, &to[first + i], &loaded->results[i]);
    }
    return NULL;
}

static ir_value *store(ptx_compiler *c, ir_value **x) {
    (void)x;
    ir_type type = value_type(c);
    uint32_t count = vector_length(c), piece = piece_length(count, type);
    size_t bytes = ir_type_bytes(type);
    const ptx_operand *address = &c->instr->operands[0], *from = values_of(c, 1, count);
    ir_value *values[PTX_MAX_VECTOR];
    for (uint32_t i = 0; i < count; i++)
        values[i] = ptx_read(c, &from[i], type);
    if (is_in_registers(address)) {
        for (uint32_t i = 0; i < count; i++)
            ptx_store_argument(c, address, i * bytes, values[i]);
        return NULL;
    }
    ir_pointer to = ptx_writable_pointer(c, address, count * bytes);
    ptx_set_order(c, &to.access, IR_ORDER_NONE);
    for (uint32_t first = 0; first < count; first += piece)
        ir_store(&c->b, skip(c, to, first * bytes), values + first, piece);
    return NULL;
}

/* ---- cp.async, which here is done before it returns ---- */

/* The word at `at` of a source that has only `valid` bytes, and zeros after them. */
static ir_value *load_valid_part(ptx_compiler *c, ir_pointer from, uint32_t at, ir_value *valid) {
    ir_value *left = ptx_op_const(c, IR_ISUB, valid, at);
    from.guard = ptx_op(c, IR_SLT, ir_const_u32(&c->b, 0), left);
    ir_value *word = ir_load(&c->b, skip(c, from, at), IR_I32, 1)->results;
    ir_value *past =
        ptx_shift(c, IR_SHL, ir_const_u32(&c->b, UINT32_MAX), ptx_op_const(c, IR_SHL, left, 3));
    return ptx_op(c, IR_AND, word, ptx_not(c, past));
}

static ir_value *copy_async(ptx_compiler *c, ir_value **x) {
    const ptx_instr *instr = c->instr;
    uint64_t bytes;
    if (!ir_as_const(x[2], &bytes) || (bytes != 4 && bytes != 8 && bytes != 16))
        ptx_fail(&c->lex, instr->operands[2].token, "a copy has 4, 8 or 16 bytes");
    ir_pointer from = ptx_pointer(c, &instr->operands[1], MOD_GLOBAL, bytes);

    /* Next may come the source's size, or a predicate that ignores it, and then a cache policy. */
    const ptx_operand *extra = &instr->operands[3];
    ir_type extra_type = instr->operand_count < 4          ? IR_VOID
                         : extra->kind == OPERAND_REGISTER ? extra->reg->type
                                                           : IR_I32;
    if (extra_type == IR_BOOL)
        from.guard = ptx_not(c, ptx_read(c, extra, IR_BOOL));
    ir_value *valid = extra_type == IR_I32 ? ptx_read(c, extra, IR_I32) : x[2];
    uint32_t count = (uint32_t)bytes / 4;
    ir_instr *whole = valid == x[2] ? ir_load(&c->b, from, IR_I32, count) : NULL;
    ir_value *words[MAX_ACCESS_VALUES] = {0};
    for (uint32_t i = 0; i < count; i++)
        words[i] = whole ? &whole->results[i] : load_valid_part(c, from, i * 4, valid);
    ir_store(&c->b, ptx_pointer(c, &instr->operands[0], MOD_SHARED, bytes), words, count);
    return NULL;
}

static ir_value *cache_policy(ptx_compiler *c, ir_value **x) {
    (void)x;
    return ir_const(&c->b, IR_I64, 0);
}

#define ACCESS "global shared local param v2 v4 v8 volatile mmio relaxed cta gpu sys "

const ptx_form PTX_MEMORY_FORMS[] = {
    {"mov", DATA | PREDICATES, "..", "v2 v4 v8", move, 0, 0},
    {"ld", DATA, ".a?.", ACCESS "const acquire nc", load, 0, FORM_RELAXED},
    {"ldu", DATA, ".a", "global v2 v4", load, 0, FORM_RELAXED},
    {"st", DATA, "a.?.", ACCESS "release", store, 0, FORM_RELAXED},
    {"cvta", LONGS, "dT", "to global shared local param const", convert_address, 0, 0},
    {"isspacep", UNTYPED, "d.", "global shared local", is_in_space, 0, 0},
    {"cp.async.commit_group", UNTYPED, "", "", NULL, 0, 0},
    {"cp.async.wait_group", UNTYPED, "w", "", NULL, 0, 0},
    {"cp.async.wait_all", UNTYPED, "", "", NULL, 0, 0},
    {"cp.async", UNTYPED, "aaw?..", "shared global", copy_async, 0, FORM_BRANCHES},
    {"prefetch", UNTYPED, "a", "global local const param", NULL, 0, 0},
    {"prefetchu", UNTYPED, "a", "", NULL, 0, 0},
    {"applypriority", UNTYPED, "a.", "global", NULL, 0, 0},
    {"discard", UNTYPED, "a.", "global", NULL, 0, 0},
    {"createpolicy", LONGS, "d?...", "fractional range cvt global", cache_policy, 0, 0},
    {0},
};
