/* Reads the binary form, as write_bytes.c lays it out. No count may exceed the bytes that are left,
 * so damaged input takes no more memory than good input of its size. */
#include "ir/builder.h"
#include "ir/serialize.h"
#include "ir/validate.h"
#include "ir/words.h"

typedef struct forward_source {
    ir_instr *instr;
    uint32_t index;
    uint64_t id;
} forward_source;

typedef struct reader {
    const uint8_t *at, *end;
    arena *mem, *scratch;
    ir_module *module;
    VEC(const char *) strings;
    VEC(ir_value *) constants, values;
    VEC(ir_instr) shapes;
    VEC(const keel_type *) types;
    VEC(ir_var *) vars;
    VEC(forward_source) forward_sources;
} reader;

static void require(reader *r, bool holds) {
    if (!holds)
        arena_fail(r->mem, KEEL_BAD_INPUT, "the stored IR is damaged; compile its source again");
}

static _Noreturn void refuse_newer(reader *r, const char *what) {
    arena_fail(r->mem, KEEL_UNSUPPORTED,
               "the stored IR has '%s', which this keel does not know; use a newer keel", what);
}

static uint64_t get(reader *r) {
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += 7) {
        require(r, r->at < r->end && shift < 64);
        number |= (uint64_t)(*r->at & 0x7f) << shift;
        if (*r->at++ < 0x80)
            return number;
    }
}

static uint32_t get_below(reader *r, uint64_t limit) {
    uint64_t number = get(r);
    require(r, number < limit && number <= UINT32_MAX);
    return (uint32_t)number;
}

static uint32_t get_u32(reader *r) {
    return get_below(r, UINT64_MAX);
}

static bool get_bool(reader *r) {
    return get_below(r, 2);
}

/* Of things that take at least a byte each. */
static uint32_t get_count(reader *r) {
    return get_below(r, (uint64_t)(r->end - r->at));
}

static void *get_bytes(reader *r, uint64_t size_bytes) {
    require(r, size_bytes <= (uint64_t)(r->end - r->at));
    r->at += size_bytes;
    return arena_copy(r->mem, r->at - size_bytes, size_bytes);
}

static const char *get_string(reader *r) {
    uint32_t number = get_below(r, r->strings.count + 1);
    if (number == r->strings.count)
        vec_push(r->scratch, &r->strings, get_bytes(r, get(r)));
    return r->strings.items[number];
}

static const char *get_optional_name(reader *r) {
    const char *name = get_string(r);
    return *name ? name : NULL;
}

static int get_choice(reader *r, const char *const *words) {
    const char *word = get_string(r);
    int choice = ir_find_word(words, word);
    if (choice < 0)
        refuse_newer(r, word);
    return choice;
}

/* ---- Declarations ---- */

static const keel_type *get_type_number(reader *r) {
    uint32_t number = get_below(r, r->types.count);
    return r->types.items[number];
}

static const keel_type *get_type(reader *r) {
    keel_type *type = NEW(r->mem, keel_type);
    type->kind = get_below(r, KEEL_TYPE_STRUCT + 1);
    type->scalar = get_below(r, KEEL_F64 + 1);
    type->name = get_string(r);
    type->size_bytes = get(r);
    type->stride_bytes = get(r);
    type->element = get_bool(r) ? get_type_number(r) : NULL;
    type->count = type->kind == KEEL_TYPE_STRUCT ? get_count(r) : get(r);
    if (type->kind != KEEL_TYPE_STRUCT)
        return type;
    keel_field *fields = NEW_ARRAY(r->mem, keel_field, type->count);
    for (uint64_t i = 0; i < type->count; i++) {
        fields[i].name = get_string(r);
        fields[i].offset_bytes = get(r);
        fields[i].type = get_type_number(r);
    }
    type->fields = fields;
    return type;
}

static const keel_parameter *get_parameter(reader *r) {
    keel_parameter *parameter = NEW(r->mem, keel_parameter);
    parameter->name = get_string(r);
    parameter->type = get_type_number(r);
    parameter->kind = get_below(r, KEEL_PARAMETER_GLOBAL + 1);
    parameter->writable = get_bool(r);
    parameter->group = get_u32(r);
    parameter->binding = get_u32(r);
    parameter->offset_bytes = get_u32(r);
    parameter->min_bytes = get(r);
    return parameter;
}

static void get_vars(reader *r, ir_func *owner) {
    for (uint32_t left = get_count(r); left > 0; left--) {
        const char *name = get_string(r);
        ir_space space = get_choice(r, IR_SPACE_WORDS);
        uint64_t size_bytes = get(r);
        ir_var *var = ir_var_new(r->module, owner, name, space, size_bytes, get_u32(r));
        uint64_t shared_flags = get(r);
        var->zeroed = shared_flags & 1;
        var->dynamic = shared_flags & 2;
        var->read_only = get_bool(r);
        var->init = get_bool(r) ? get_bytes(r, size_bytes) : NULL;
        var->parameter = get_bool(r) ? get_parameter(r) : NULL;
        for (uint32_t count = ir_is_global(var) ? get_count(r) : 0; count > 0; count--) {
            ir_pointer_init pointer = {.offset_bytes = get(r)};
            pointer.target = get_string(r);
            pointer.addend = get(r);
            vec_push(r->mem, &var->pointers, pointer);
        }
        vec_push(r->scratch, &r->vars, var);
    }
}

static void get_heading(reader *r) {
    const char *name = get_string(r);
    uint32_t param_count = get_count(r);
    ir_type *types = NEW_ARRAY(r->scratch, ir_type, param_count);
    for (uint32_t i = 0; i < param_count; i++)
        types[i] = get_choice(r, IR_TYPE_WORDS);
    uint64_t flags = get(r), form = flags & 3; /* Free, structured or loose. */
    ir_func *func = ir_func_new(r->module, name, types, param_count, form > 0);
    func->loose = form > 1;
    func->pin = (ir_pin){flags >> 2 & 3, flags >> 4 & 1};
    for (uint32_t i = 0; i < param_count; i++)
        func->params[i].name = get_optional_name(r);
    for (uint32_t left = get_count(r); left > 0; left--)
        vec_push(r->mem, &func->result_types, get_choice(r, IR_TYPE_WORDS));
    func->frame_bytes = get_u32(r);
    get_vars(r, func);
}

static void get_entry(reader *r) {
    const char *name = get_string(r);
    uint32_t func_number = get_below(r, r->module->funcs.count);
    ir_entry *entry = ir_entry_new(r->module, name, r->module->funcs.items[func_number]);
    for (uint32_t i = 0; i < COUNT_OF(entry->group_size); i++)
        entry->group_size[i] = get_u32(r);
    entry->max_threads = get_u32(r);
    entry->max_registers = get_u32(r);
    entry->min_groups = get_u32(r);
    entry->refusal = get_bool(r) ? get_string(r) : NULL;
    entry->shared_bytes = get_u32(r);
    entry->private_bytes = get_u32(r);
    for (uint32_t left = get_count(r); left > 0; left--) {
        uint32_t var_number = get_below(r, r->vars.count);
        ir_buffer_use use = {.var = r->vars.items[var_number], .read = get_bool(r)};
        use.written = get_bool(r);
        vec_push(r->mem, &entry->buffers, use); /* ir_find_interfaces tells launch bytes apart. */
    }
}

/* ---- Code ---- */

static const ir_instr *get_shape(reader *r) {
    uint32_t number = get_below(r, r->shapes.count + 1);
    if (number < r->shapes.count)
        return &r->shapes.items[number];

    const char *word = get_string(r);
    int op = ir_find_op(word);
    if (op < 0)
        refuse_newer(r, word);
    ir_instr shape = {.op = op, .type = get_choice(r, IR_TYPE_WORDS)};
    shape.src_count = get_count(r);
    shape.result_count = get_count(r);
    for (uint32_t left = get_count(r); left > 0; left--) {
        word = get_string(r);
        if (!ir_set_attribute(&shape, word))
            refuse_newer(r, word);
    }
    vec_push(r->scratch, &r->shapes, shape);
    return &vec_last(&r->shapes);
}

static ir_value *get_constant(reader *r, uint64_t number) {
    require(r, number <= r->constants.count);
    if (number == r->constants.count) {
        ir_type type = get_choice(r, IR_TYPE_WORDS);
        require(r, type != IR_VOID);
        vec_push(r->scratch, &r->constants, ir_module_const(r->module, type, get(r)));
    }
    return r->constants.items[number];
}

static void get_source(reader *r, ir_instr *instr, uint32_t index) {
    uint64_t tagged = get(r), number = tagged / IR_BYTES_SOURCE_KINDS;
    switch (tagged % IR_BYTES_SOURCE_KINDS) {
    case IR_BYTES_CONST: ir_set_src(instr, index, get_constant(r, number)); break;
    case IR_BYTES_VAR:
        require(r, number < r->vars.count);
        ir_set_src(instr, index, &r->vars.items[number]->value);
        break;
    case IR_BYTES_FUNC:
        require(r, number < r->module->funcs.count);
        ir_set_src(instr, index, &r->module->funcs.items[number]->value);
        break;
    default:
        if (number < r->values.count)
            ir_set_src(instr, index, r->values.items[number]);
        else
            vec_push(r->scratch, &r->forward_sources, (forward_source){instr, index, number});
    }
}

static ir_instr *get_instr(reader *r, ir_builder *b) {
    const ir_instr *shape = get_shape(r);
    ir_instr *instr =
        ir_emit(b, shape->op, shape->type, NULL, shape->src_count, shape->result_count);
    instr->variant = shape->variant;
    instr->mode = shape->mode;
    instr->access = shape->access;
    instr->location.line = get_u32(r);
    instr->location.file = instr->location.line ? get_u32(r) : 0;
    for (uint32_t i = 0; i < instr->result_count; i++) {
        instr->results[i].name = get_optional_name(r);
        if (instr->op == IR_CALL)
            instr->results[i].type = get_choice(r, IR_TYPE_WORDS);
        vec_push(r->scratch, &r->values, &instr->results[i]);
    }
    for (uint32_t i = 0; i < instr->src_count; i++)
        get_source(r, instr, i);
    return instr;
}

static void get_body(reader *r, ir_func *func) {
    r->values.count = r->forward_sources.count = 0;
    for (uint32_t i = 0; i < func->param_count; i++)
        vec_push(r->scratch, &r->values, &func->params[i]);
    uint32_t block_count = get_count(r);
    ir_block **blocks = NEW_ARRAY(r->scratch, ir_block *, block_count + 1);
    blocks[0] = func->first;
    for (uint32_t i = 1; i < block_count; i++)
        ir_block_place(blocks[i] = ir_block_new(func), NULL);

    ir_each_block (block, func) {
        block->name = get_optional_name(r);
        ir_builder b = ir_at_end(block);
        while (!ir_has(get_instr(r, &b), OP_ENDS_BLOCK))
            continue;
        for (uint32_t i = 0; i < ir_target_count(block->last->op); i++)
            ir_set_succ(block, i, blocks[get_below(r, block_count)]);
    }
    vec_each (source, &r->forward_sources) {
        require(r, source->id < r->values.count);
        ir_set_src(source->instr, source->index, r->values.items[source->id]);
    }
}

static ir_module *get_module(arena *mem, const uint8_t *data, size_t size_bytes) {
    ir_module *module = ir_module_new(mem);
    reader r = {.at = data,
                .end = data + size_bytes,
                .mem = mem,
                .scratch = arena_scratch(mem),
                .module = module};
    uint32_t version = get_u32(&r);
    if (version != IR_BYTES_VERSION)
        refuse_newer(&r, arena_printf(mem, "version %u", version));
    for (uint32_t left = get_count(&r); left > 0; left--)
        vec_push(mem, &module->files, get_string(&r));
    for (uint32_t left = get_count(&r); left > 0; left--)
        vec_push(r.scratch, &r.types, get_type(&r));
    get_vars(&r, NULL);
    for (uint32_t left = get_count(&r); left > 0; left--)
        get_heading(&r);
    for (uint32_t left = get_count(&r); left > 0; left--)
        get_entry(&r);
    vec_each (func, &module->funcs)
        get_body(&r, *func);
    require(&r, r.at == r.end);
    return module;
}

ir_module *ir_read_bytes(arena *mem, const void *data, size_t size_bytes) {
    ir_module *module = get_module(mem, data, size_bytes);
    ir_validate(module);
    ir_find_interfaces(module);
    return module;
}

ir_module *ir_read_own_bytes(arena *mem, const void *data, size_t size_bytes) {
    ir_module *module = get_module(mem, data, size_bytes);
    ir_find_interfaces(module);
    return module;
}
