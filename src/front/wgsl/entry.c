/* What a compute entry point has before its body: its size, its built-in inputs, the rules on its
 * resources, and the first values of its private variables. */
#include "front/common/threads.h"
#include "front/wgsl/value.h"

/* ---- Built-in inputs ---- */

static const struct {
    char name[24];
    bool uniform;
} INPUTS[INPUT_COUNT] = {
    [INPUT_LOCAL_ID] = {"local_invocation_id", false},
    [INPUT_GLOBAL_ID] = {"global_invocation_id", false},
    [INPUT_GROUP_ID] = {"workgroup_id", true},
    [INPUT_GROUP_COUNT] = {"num_workgroups", true},
    [INPUT_LOCAL_INDEX] = {"local_invocation_index", false},
    [INPUT_GLOBAL_INDEX] = {"global_invocation_index", false},
    [INPUT_GROUP_INDEX] = {"workgroup_index", true},
    [INPUT_LANE] = {"subgroup_invocation_id", false},
    [INPUT_SUBGROUP_SIZE] = {"subgroup_size", true},
    [INPUT_SUBGROUP_ID] = {"subgroup_id", false},
    [INPUT_SUBGROUP_COUNT] = {"num_subgroups", true},
};

/* INPUT_COUNT if the parameter or member is none. */
static thread_input input_of(const wgsl_decl *field) {
    const wgsl_attribute *builtin = wgsl_attribute_of(field, ATTRIBUTE_BUILTIN);
    for (thread_input which = 0; builtin && which < INPUT_COUNT; which++)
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

static thread_input check_input(wgsl_compiler *c, const wgsl_decl *field, unsigned *taken) {
    thread_input which = input_of(field);
    if (which == INPUT_COUNT || wgsl_attribute_of(field, ATTRIBUTE_LOCATION))
        wgsl_fail(c, field->at,
                  "'%s' needs the @builtin of a compute input, such as global_invocation_id",
                  field->name->text);
    const wgsl_type *type = wgsl_vector_type(c, WGSL_U32, thread_input_axes(which));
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
            thread_input which = check_input(c, *field, &taken);
            for (uint32_t axis = 0; axis < thread_input_axes(which); axis++)
                *next++ = thread_read_input(&c->b, entry->group_size, which, axis);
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
        if (count > THREADS_MAX_IN_GROUP / (size[0] * size[1]))
            wgsl_refuse(c, value.at, "a workgroup may have at most %d threads",
                        THREADS_MAX_IN_GROUP);
        size[axis] = (uint32_t)count;
    }
}

static void check_subgroup_size(wgsl_compiler *c, const wgsl_decl *decl, uint32_t size_x) {
    const wgsl_attribute *attribute = wgsl_attribute_of(decl, ATTRIBUTE_SUBGROUP_SIZE);
    if (!attribute)
        return;
    wgsl_value value = wgsl_early_value(c, attribute->args.items[0], STAGE_OVERRIDE);
    if (wgsl_integer_of(c, value) != THREADS_IN_SUBGROUP)
        wgsl_refuse(c, value.at, "the only subgroup size is %d", THREADS_IN_SUBGROUP);
    if (size_x % THREADS_IN_SUBGROUP)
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
        if (place->at.base->var->parameter)
            claim_binding(c, &claimed, entry, decl, place->at.base->var->parameter);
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
