/* Calls. Every argument and result travels as 32-bit words, and a .param variable is a register for
 * each of its words, so nothing goes through memory.
 *
 * A function pointer is a small number. An indirect call goes to a dispatcher, one for each shape
 * of signature, which compares the number and calls the function directly. */
#include "base/text.h"
#include "front/ptx/instruction.h"

/* C++ takes an odd pointer to a member function for a virtual one. */
enum { POINTER_STEP = 8, WORD_BYTES = 4 };

typedef VEC(ir_value *) word_list;

typedef struct ptx_dispatcher {
    ptx_function *function; /* Its first word is the pointer. */
    VEC(ptx_function *) targets;
} ptx_dispatcher;

/* ---- Signatures ---- */

static uint32_t word_count(const ptx_declaration *formal) {
    if (formal->space == PTX_REG)
        return formal->vector_length * (uint32_t)div_up(ptx_type_bytes(formal->type), WORD_BYTES);
    return (uint32_t)div_up(formal->size_bytes, WORD_BYTES);
}

static uint32_t total_words(ptx_compiler *c, const ptx_declarations *formals) {
    uint32_t total = 0;
    vec_each (formal, formals) {
        ptx_spend(c, formal->name, word_count(formal) * sizeof(ir_value));
        total += word_count(formal);
    }
    return total;
}

static bool lists_match(const ptx_declarations *a, const ptx_declarations *b) {
    for (uint32_t i = 0; i < MIN(a->count, b->count); i++)
        if (word_count(&a->items[i]) != word_count(&b->items[i]))
            return false;
    return a->count == b->count;
}

bool ptx_signatures_match(const ptx_signature *a, const ptx_signature *b) {
    return lists_match(&a->params, &b->params) && lists_match(&a->results, &b->results);
}

ptx_function *ptx_function_new(ptx_compiler *c, ptx_token name, ptx_signature signature,
                               bool is_kernel) {
    uint32_t param_count = is_kernel ? 0 : total_words(c, &signature.params);
    uint32_t result_count = total_words(c, &signature.results);
    ir_type *types = NEW_ARRAY(c->tables, ir_type, param_count);
    for (uint32_t i = 0; i < param_count; i++)
        types[i] = IR_I32;
    ptx_function *function = NEW(c->tables, ptx_function);
    *function = (ptx_function){name, signature, .is_kernel = is_kernel};
    function->ir = ir_func_new(c->module, ptx_name_of(c, name), types, param_count, false);
    for (uint32_t i = 0; i < result_count; i++)
        vec_push(c->module->mem, &function->ir->result_types, IR_I32);
    vec_push(c->tables, &c->functions, function);
    return function;
}

/* ---- Words ---- */

static void push_words(ptx_compiler *c, word_list *words, ir_value *value) {
    if (value->type == IR_BOOL)
        value = ptx_choose(c, value, IR_I32, 1, 0);
    vec_push(c->scratch, words, ptx_resize(c, value, IR_I32, false));
    if (ir_type_bits(value->type) == 64)
        vec_push(c->scratch, words, ptx_part(c, value, IR_I32, 1));
}

static ir_value *take_words(ptx_compiler *c, ir_value **words, ir_type type) {
    ir_value *low = (*words)++;
    if (type == IR_BOOL)
        return ptx_op_const(c, IR_INE, low, 0);
    return ptx_resize(c, ir_type_bits(type) == 64 ? ptx_pair(c, low, (*words)++) : low, type,
                      false);
}

static void push_symbol(ptx_compiler *c, word_list *words, const ptx_symbol *symbol) {
    ptx_spend(c, symbol->name, symbol->count * sizeof(ir_value));
    for (uint32_t i = 0; i < symbol->count; i++)
        push_words(c, words, ptx_get(c, &symbol->registers[i], symbol->registers[i].type));
}

static void take_symbol(ptx_compiler *c, ir_value **words, const ptx_symbol *symbol) {
    for (uint32_t i = 0; i < symbol->count; i++)
        ptx_set(c, &symbol->registers[i], take_words(c, words, symbol->registers[i].type));
}

/* ---- .param variables ---- */

static ptx_register *word_at(ptx_compiler *c, const ptx_operand *at, uint64_t offset,
                             ir_type type) {
    uint64_t bytes = ir_type_bytes(type), size_bytes = (uint64_t)at->symbol->count * WORD_BYTES;
    if (offset >= size_bytes || bytes > size_bytes - offset || offset % MIN(bytes, WORD_BYTES))
        ptx_fail(&c->lex, at->token, "this access is misaligned, or outside '%.*s'",
                 TOKEN_TEXT(at->token));
    return &at->symbol->registers[offset / WORD_BYTES];
}

ir_value *ptx_load_argument(ptx_compiler *c, const ptx_operand *at, uint64_t skip_bytes,
                            ir_type type) {
    uint64_t offset = at->offset + skip_bytes;
    ptx_register *word = word_at(c, at, offset, type);
    ir_value *low = ptx_get(c, word, IR_I32);
    if (ir_type_bits(type) == 64)
        return ptx_cast(c, ptx_pair(c, low, ptx_get(c, word + 1, IR_I32)), type);
    return ptx_part(c, low, type, offset % WORD_BYTES / ir_type_bytes(type));
}

void ptx_store_argument(ptx_compiler *c, const ptx_operand *at, uint64_t skip_bytes,
                        ir_value *value) {
    uint64_t offset = at->offset + skip_bytes;
    ptx_register *word = word_at(c, at, offset, value->type);
    unsigned bits = ir_type_bits(value->type), shift = offset % WORD_BYTES * 8;
    ir_value *low = ptx_op_const(c, IR_SHL, ptx_resize(c, value, IR_I32, false), shift);
    if (bits < 32) {
        ir_value *old = ptx_get(c, word, IR_I32);
        low = ptx_op(c, IR_OR, low, ptx_op_const(c, IR_AND, old, ~(low_mask(bits) << shift)));
    }
    ptx_write_to(c, &(ptx_operand){OPERAND_REGISTER, .reg = word}, low);
    if (bits == 64)
        ptx_write_to(c, &(ptx_operand){OPERAND_REGISTER, .reg = word + 1},
                     ptx_part(c, value, IR_I32, 1));
}

/* ---- The callee's side ---- */

void ptx_receive_arguments(ptx_compiler *c) {
    const ptx_function *function = c->body.function;
    ir_value *words = function->ir->params;
    vec_each (formal, &function->signature.params) {
        ptx_symbol *symbol = ptx_declare_in_registers(c, formal);
        symbol->incoming = words;
        take_symbol(c, &words, symbol);
    }
    vec_each (formal, &function->signature.results)
        vec_push(c->scratch, &c->body.results, ptx_declare_in_registers(c, formal));
}

void ptx_return(ptx_compiler *c) {
    word_list words = {0};
    vec_each (result, &c->body.results)
        push_symbol(c, &words, *result);
    ir_ret(&c->b, words.items, words.count);
}

/* ---- Function pointers ---- */

uint32_t ptx_function_pointer(ptx_compiler *c, ptx_token at, ptx_function *function) {
    if (function->is_kernel && c->body.depth)
        ptx_refuse(&c->lex, at, "a kernel's address, for dynamic parallelism, is not supported");
    if (!function->pointer) {
        vec_push(c->tables, &c->pointed_to, function);
        function->pointer = c->pointed_to.count * POINTER_STEP;
    }
    return function->pointer;
}

static void **dispatcher_slot(ptx_compiler *c, const ptx_signature *signature) {
    text shape = text_new(c->scratch);
    vec_each (formal, &signature->results)
        text_printf(&shape, "%u:", word_count(formal));
    vec_each (formal, &signature->params)
        text_printf(&shape, "%u,", word_count(formal));
    return map_slot(c->tables, &c->dispatchers_by_shape, shape.data, shape.size);
}

static ptx_function *dispatcher_for(ptx_compiler *c, const ptx_signature *signature) {
    void **slot = dispatcher_slot(c, signature);
    if (!*slot) {
        static const char NAME[] = "indirect_call";
        ptx_signature own = {.results = signature->results};
        vec_push(c->tables, &own.params,
                 (ptx_declaration){.space = PTX_PARAM, .size_bytes = WORD_BYTES});
        vec_each (formal, &signature->params)
            vec_push(c->tables, &own.params, *formal);
        ptx_dispatcher *dispatcher = NEW(c->tables, ptx_dispatcher);
        dispatcher->function = ptx_function_new(c, c->instr->token, own, false);
        dispatcher->function->ir->name = NAME;
        dispatcher->function->is_defined = true;
        vec_push(c->tables, &c->dispatchers, dispatcher);
        *slot = dispatcher;
    }
    return ((ptx_dispatcher *)*slot)->function;
}

static ir_value **addresses_of(ptx_compiler *c, ir_value *values, uint32_t count) {
    ir_value **addresses = NEW_ARRAY(c->scratch, ir_value *, count);
    for (uint32_t i = 0; i < count; i++)
        addresses[i] = &values[i];
    return addresses;
}

/* A binary search. Every path ends its block. */
static void dispatch(ptx_compiler *c, ptx_function **targets, uint32_t count) {
    ir_func *func = c->b.func;
    if (!count) {
        ir_emit(&c->b, IR_TRAP, IR_VOID, NULL, 0, 0);
        return;
    }
    uint32_t half = count / 2;
    ir_block *rest = ptx_start_if(
        c, ptx_op_const(c, half ? IR_ULT : IR_IEQ, func->params, targets[half]->pointer));
    if (half) {
        dispatch(c, targets, half);
    } else {
        ir_instr *call =
            ir_call(&c->b, targets[0]->ir, addresses_of(c, func->params, func->param_count) + 1);
        ir_ret(&c->b, addresses_of(c, call->results, call->result_count), call->result_count);
    }
    ir_start_block(&c->b, rest);
    dispatch(c, targets + half, half ? count - half : 0);
}

void ptx_define_dispatchers(ptx_compiler *c) {
    vec_each (target, &c->pointed_to) {
        ptx_dispatcher *dispatcher = *dispatcher_slot(c, &(*target)->signature);
        if (dispatcher && !(*target)->is_kernel) {
            vec_push(c->tables, &dispatcher->targets, *target);
            vec_push(c->tables, &(*target)->callers, dispatcher->function);
        }
    }
    vec_each (dispatcher, &c->dispatchers) {
        c->b = ir_at_end((*dispatcher)->function->ir->first);
        dispatch(c, (*dispatcher)->targets.items, (*dispatcher)->targets.count);
    }
}

/* ---- The caller's side ---- */

typedef VEC(ptx_operand) operand_list;

static operand_list parse_list(ptx_compiler *c) {
    operand_list list = {0};
    ptx_expect(&c->lex, "(");
    while (!ptx_accept(&c->lex, ")")) {
        if (list.count)
            ptx_expect(&c->lex, ",");
        vec_push(c->scratch, &list, ptx_parse_operand(c));
    }
    return list;
}

/* The operand's .param variable, or NULL if it is a register or a constant. */
static const ptx_symbol *as_argument(ptx_compiler *c, const ptx_operand *actual,
                                     const ptx_declaration *formal) {
    bool is_param = actual->kind == OPERAND_SYMBOL && actual->symbol->kind == SYMBOL_ARGUMENT;
    uint32_t value_words = (uint32_t)div_up(ptx_type_bytes(formal->type), WORD_BYTES);
    if (word_count(formal) !=
        (is_param ? actual->symbol->count : formal->vector_length * value_words))
        ptx_fail(&c->lex, actual->token, "the function declares another size for this");
    return is_param ? actual->symbol : NULL;
}

static void send(ptx_compiler *c, word_list *words, const ptx_operand *actual,
                 const ptx_declaration *formal) {
    const ptx_symbol *symbol = as_argument(c, actual, formal);
    if (symbol) {
        push_symbol(c, words, symbol);
        return;
    }
    const ptx_operand *elements = ptx_elements(c, actual, formal->vector_length);
    for (uint32_t i = 0; i < formal->vector_length; i++)
        push_words(c, words, ptx_read(c, &elements[i], PTX_TYPES[formal->type].held_as));
}

static void receive(ptx_compiler *c, ir_value **words, const ptx_operand *actual,
                    const ptx_declaration *formal) {
    const ptx_symbol *symbol = as_argument(c, actual, formal);
    if (symbol) {
        ptx_spend(c, actual->token, symbol->count * sizeof(ir_value));
        take_symbol(c, words, symbol);
        return;
    }
    const ptx_operand *elements = ptx_elements(c, actual, formal->vector_length);
    for (uint32_t i = 0; i < formal->vector_length; i++)
        ptx_write_to(c, &elements[i], take_words(c, words, PTX_TYPES[formal->type].held_as));
}

static const ptx_signature *parse_prototype_name(ptx_compiler *c) {
    ptx_token name = ptx_expect_name(&c->lex);
    const ptx_symbol *symbol = ptx_find(c, name);
    if (symbol && symbol->kind == SYMBOL_VARIABLE)
        ptx_refuse(&c->lex, name, "a call that names a table is not supported; name a prototype");
    if (!symbol || symbol->kind != SYMBOL_PROTOTYPE)
        ptx_fail(&c->lex, name, "expected the label of a .callprototype or .calltargets");
    return symbol->signature;
}

static ir_value *call(ptx_compiler *c, ir_value **x) {
    (void)x;
    ptx_lexer *lex = &c->lex;
    operand_list results = {0}, arguments = {0};
    if (ptx_at(lex, "(")) {
        results = parse_list(c);
        ptx_expect(lex, ",");
    }
    ptx_operand target = ptx_parse_operand(c);
    if (ptx_accept(lex, ",") && ptx_at(lex, "(")) {
        arguments = parse_list(c);
        ptx_accept(lex, ",");
    }

    bool is_direct = target.kind == OPERAND_SYMBOL && target.symbol->kind == SYMBOL_FUNCTION;
    const ptx_signature *signature =
        is_direct ? &target.symbol->function->signature : parse_prototype_name(c);
    if (results.count != signature->results.count || arguments.count != signature->params.count)
        ptx_fail(lex, target.token, "this takes %u arguments and gives %u results",
                 signature->params.count, signature->results.count);
    ptx_function *callee = is_direct ? target.symbol->function : dispatcher_for(c, signature);
    if (callee->is_kernel)
        ptx_fail(lex, target.token, "a kernel cannot be called");
    vec_push(c->tables, &callee->callers, c->body.function);

    word_list words = {0};
    if (!is_direct)
        push_words(c, &words, ptx_part(c, ptx_read(c, &target, IR_I64), IR_I32, 0));
    for (uint32_t i = 0; i < arguments.count; i++)
        send(c, &words, &arguments.items[i], &signature->params.items[i]);
    ir_value *returned = ir_call(&c->b, callee->ir, words.items)->results;
    for (uint32_t i = 0; i < results.count; i++)
        receive(c, &returned, &results.items[i], &signature->results.items[i]);
    return NULL;
}

const ptx_form PTX_CALL_FORMS[] = {
    {"call", UNTYPED, NULL, "uni", call, 0, FORM_BRANCHES | FORM_RELAXED},
    {0},
};
