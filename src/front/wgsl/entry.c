/* What a compute entry point has before its body: its size, its built-in inputs, the rules on its
 * resources, and the first values of its private variables. */
#include "front/wgsl/value.h"

/* ---- Built-in inputs ---- */

typedef struct grid {
    ir_builder *b;
    const uint32_t *group_size;
} grid;

/* One axis of a position or size. A scalar input ignores the axis. */
typedef ir_value *coordinate(grid g, uint32_t axis);

static ir_value *local_id(grid g, uint32_t axis) {
    return ir_system(g.b, IR_LOCAL_ID_X + axis);
}

static ir_value *group_id(grid g, uint32_t axis) {
    return ir_system(g.b, IR_GROUP_ID_X + axis);
}

static ir_value *group_count(grid g, uint32_t axis) {
    return ir_system(g.b, IR_GROUP_COUNT_X + axis);
}

static ir_value *group_size(grid g, uint32_t axis) {
    return ir_const_u32(g.b, g.group_size[axis]);
}

static ir_value *global_size(grid g, uint32_t axis) {
    return ir_op_const(g.b, IR_IMUL, group_count(g, axis), g.group_size[axis]);
}

static ir_value *global_id(grid g, uint32_t axis) {
    ir_value *first = ir_op_const(g.b, IR_IMUL, group_id(g, axis), g.group_size[axis]);
    return ir_op2(g.b, IR_IADD, first, local_id(g, axis));
}

static ir_value *linear_index(grid g, coordinate *id, coordinate *size) {
    ir_value *index = id(g, 2);
    for (uint32_t axis = 2; axis--;) {
        index = ir_op2(g.b, IR_IMUL, index, size(g, axis));
        index = ir_op2(g.b, IR_IADD, index, id(g, axis));
    }
    return index;
}

typedef enum input {
    LOCAL_ID,
    GLOBAL_ID,
    GROUP_ID,
    GROUP_COUNT,
    LOCAL_INDEX,
    GLOBAL_INDEX,
    GROUP_INDEX,
    LANE,
    SUBGROUP_SIZE,
    SUBGROUP_ID,
    SUBGROUP_COUNT,
    INPUT_COUNT
} input;

static const struct {
    char name[24];
    uint8_t components;
    bool uniform;
} INPUTS[INPUT_COUNT] = {
    [LOCAL_ID] = {"local_invocation_id", 3, false},
    [GLOBAL_ID] = {"global_invocation_id", 3, false},
    [GROUP_ID] = {"workgroup_id", 3, true},
    [GROUP_COUNT] = {"num_workgroups", 3, true},
    [LOCAL_INDEX] = {"local_invocation_index", 1, false},
    [GLOBAL_INDEX] = {"global_invocation_index", 1, false},
    [GROUP_INDEX] = {"workgroup_index", 1, true},
    [LANE] = {"subgroup_invocation_id", 1, false},
    [SUBGROUP_SIZE] = {"subgroup_size", 1, true},
    [SUBGROUP_ID] = {"subgroup_id", 1, false},
    [SUBGROUP_COUNT] = {"num_subgroups", 1, true},
};

static ir_value *read_input(grid g, input which, uint32_t axis) {
    uint32_t threads = g.group_size[0] * g.group_size[1] * g.group_size[2];
    switch (which) {
    case LOCAL_ID: return local_id(g, axis);
    case GLOBAL_ID: return global_id(g, axis);
    case GROUP_ID: return group_id(g, axis);
    case GROUP_COUNT: return group_count(g, axis);
    case LOCAL_INDEX: return linear_index(g, local_id, group_size);
    case GLOBAL_INDEX: return linear_index(g, global_id, global_size);
    case GROUP_INDEX: return linear_index(g, group_id, group_count);
    case LANE: return ir_system(g.b, IR_LANE);
    case SUBGROUP_SIZE: return ir_const_u32(g.b, WGSL_SUBGROUP_SIZE);
    case SUBGROUP_ID:
        return ir_op_const(g.b, IR_UDIV, read_input(g, LOCAL_INDEX, 0), WGSL_SUBGROUP_SIZE);
    default: return ir_const_u32(g.b, (uint32_t)div_up(threads, WGSL_SUBGROUP_SIZE));
    }
}

/* INPUT_COUNT if the parameter or member is none. */
static input input_of(const wgsl_decl *field) {
    const wgsl_attribute *builtin = wgsl_attribute_of(field, ATTRIBUTE_BUILTIN);
    for (input which = 0; builtin && which < INPUT_COUNT; which++)
        if (!strcmp(INPUTS[which].name, builtin->args.items[0]->name->text))
            return which;
    return INPUT_COUNT;
}

/* The members of a struct, or else the parameter itself. */
static wgsl_decls fields_of(wgsl_decl **parameter) {
    const wgsl_decl *declared = (*parameter)->type->decl;
    return declared && !(*parameter)->attributes.count ? declared->members
                                                       : (wgsl_decls){parameter, 1, 1};
}

bool wgsl_input_is_uniform(wgsl_decl *parameter) {
    wgsl_decls fields = fields_of(&parameter);
    vec_each (field, &fields)
        if (!INPUTS[input_of(*field)].uniform)
            return false;
    return true;
}

static input check_input(wgsl_compiler *c, const wgsl_decl *field, unsigned *taken) {
    input which = input_of(field);
    if (which == INPUT_COUNT || wgsl_attribute_of(field, ATTRIBUTE_LOCATION))
        wgsl_fail(c, field->at,
                  "'%s' needs the @builtin of a compute input, such as global_invocation_id",
                  field->name->text);
    const wgsl_type *type = wgsl_vector_type(c, WGSL_U32, INPUTS[which].components);
    if (field->type != type)
        wgsl_fail(c, field->at, "%s must be %s", INPUTS[which].name, wgsl_type_name(c, type));
    if (*taken & 1U << which)
        wgsl_fail(c, field->at, "%s is given twice", INPUTS[which].name);
    *taken |= 1U << which;
    return which;
}

static void read_inputs(wgsl_compiler *c, const wgsl_decl *decl, const ir_entry *entry) {
    unsigned taken = 0;
    vec_each (parameter, &decl->members) {
        wgsl_value value = wgsl_new_value(c, (*parameter)->at, (*parameter)->type, STAGE_RUNTIME);
        ir_value **next = value.scalars;
        wgsl_decls fields = fields_of(parameter);
        vec_each (field, &fields) {
            input which = check_input(c, *field, &taken);
            for (uint32_t axis = 0; axis < INPUTS[which].components; axis++)
                *next++ = read_input((grid){&c->b, entry->group_size}, which, axis);
        }
        (*parameter)->value = wgsl_keep(c, value);
    }
}

/* ---- Sizes and resources ---- */

static void find_group_size(wgsl_compiler *c, const wgsl_decl *decl, uint32_t size[3]) {
    const wgsl_attribute *attribute = wgsl_attribute_of(decl, ATTRIBUTE_WORKGROUP_SIZE);
    if (!attribute)
        wgsl_fail(c, decl->at, "a compute entry point needs a @workgroup_size");
    size[0] = size[1] = size[2] = 1;
    for (uint32_t axis = 0; axis < attribute->args.count; axis++) {
        wgsl_value value = wgsl_early_value(c, attribute->args.items[axis], STAGE_OVERRIDE);
        int64_t count = wgsl_integer_of(c, value);
        if (count < 1)
            wgsl_fail(c, value.at, "a workgroup's size must be at least 1");
        if (count > WGSL_MAX_GROUP_THREADS / (size[0] * size[1]))
            wgsl_refuse(c, value.at, "a workgroup may have at most %d threads",
                        WGSL_MAX_GROUP_THREADS);
        size[axis] = (uint32_t)count;
    }
}

static void check_subgroup_size(wgsl_compiler *c, const wgsl_decl *decl, uint32_t size_x) {
    const wgsl_attribute *attribute = wgsl_attribute_of(decl, ATTRIBUTE_SUBGROUP_SIZE);
    if (!attribute)
        return;
    wgsl_value value = wgsl_early_value(c, attribute->args.items[0], STAGE_OVERRIDE);
    if (wgsl_integer_of(c, value) != WGSL_SUBGROUP_SIZE)
        wgsl_refuse(c, value.at, "the only subgroup size is %d", WGSL_SUBGROUP_SIZE);
    if (size_x % WGSL_SUBGROUP_SIZE)
        wgsl_fail(c, value.at, "the workgroup's size in x must be a multiple of @subgroup_size");
}

/* No two of an entry point's variables share a binding, or the launch's bytes. */
static void claim_binding(wgsl_compiler *c, map *claimed, const wgsl_decl *entry, wgsl_decl *decl,
                          const keel_parameter *parameter) {
    bool is_bytes = parameter->kind == KEEL_PARAMETER_BYTES;
    uint32_t key[] = {is_bytes, parameter->group, parameter->binding};
    void **slot = map_slot(c->mem, claimed, key, sizeof key);
    const wgsl_decl *other = *slot;
    if (other)
        wgsl_fail(c, decl->at, "'%s' uses both '%s' and '%s', %s", entry->name->text,
                  other->name->text, decl->name->text,
                  is_bytes ? "but may have only one push constant" : "which have the same binding");
    *slot = decl;
}

static void prepare_variables(wgsl_compiler *c, const wgsl_decl *entry) {
    map claimed = {0};
    vec_each (item, &c->variables) {
        wgsl_decl *decl = *item;
        if (!c->function->variable_uses[decl->index])
            continue;
        const wgsl_place *place = decl->value->place;
        if (place->base->var->parameter)
            claim_binding(c, &claimed, entry, decl, place->base->var->parameter);
        if (decl->initial)
            wgsl_store(c, place, *decl->initial);
    }
}

void wgsl_begin_entry(wgsl_compiler *c, wgsl_decl *decl) {
    if (decl->type)
        wgsl_fail(c, decl->written_type->at, "a compute entry point returns no value");
    ir_func *func = ir_func_new(c->module, decl->name->text, NULL, 0, true);
    ir_entry *entry = ir_entry_new(c->module, decl->name->text, func);
    find_group_size(c, decl, entry->group_size);
    check_subgroup_size(c, decl, entry->group_size[0]);

    c->b = ir_at_end(func->first);
    c->b.location = wgsl_locate(c, decl->at);
    read_inputs(c, decl, entry);
    prepare_variables(c, decl);
}
