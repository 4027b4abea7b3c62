/* Checks declarations of values, variables and types, and gives each name its meaning. */
#include "front/wgsl/value.h"

uint32_t wgsl_attribute_value(wgsl_compiler *c, const wgsl_attribute *attribute) {
    wgsl_value value = wgsl_early_value(c, attribute->args.items[0], STAGE_CONST);
    int64_t number = wgsl_integer_of(c, value);
    if (number < 0 || number > UINT32_MAX)
        wgsl_fail(c, value.at, "this must be between 0 and %u", UINT32_MAX);
    return (uint32_t)number;
}

wgsl_value wgsl_initial_value(wgsl_compiler *c, wgsl_decl *decl, wgsl_stage latest) {
    const wgsl_type *type = decl->written_type ? wgsl_resolve_type(c, decl->written_type) : NULL;
    if (!decl->init)
        return (wgsl_value){.type = type, .at = decl->at};
    wgsl_value value = latest == STAGE_RUNTIME ? wgsl_value_of(c, decl->init)
                                               : wgsl_early_value(c, decl->init, latest);
    if (type)
        return wgsl_convert(c, value, type);
    return decl->kind == DECL_CONST ? value : wgsl_concrete(c, value);
}

static void declare_let(wgsl_compiler *c, wgsl_decl *decl) {
    wgsl_value value = wgsl_initial_value(c, decl, STAGE_RUNTIME);
    value.stage = STAGE_RUNTIME;
    decl->value = wgsl_keep(c, value);
}

static void check_assertion(wgsl_compiler *c, const wgsl_decl *decl) {
    wgsl_value value = wgsl_early_value(c, decl->init, STAGE_CONST);
    if (!wgsl_convert(c, value, wgsl_scalar_type(c, WGSL_BOOL)).scalars[0]->bits)
        wgsl_fail(c, decl->at, "this const_assert is false");
}

/* ---- Variables ---- */

static wgsl_memory memory_of(wgsl_compiler *c, const wgsl_decl *decl) {
    const wgsl_exprs *args = &decl->templates;
    if (args->count > 2)
        wgsl_fail(c, args->items[2]->at, "'var' takes only an address space and an access mode");
    wgsl_memory memory = {SPACE_FUNCTION, true};
    if (args->count)
        memory = wgsl_resolve_memory(c, args->items[0], args->count > 1 ? args->items[1] : NULL);

    if (decl->scope_depth && memory.space != SPACE_FUNCTION)
        wgsl_fail(c, decl->at, "declare a %s variable outside functions",
                  WGSL_SPACES[memory.space].name);
    if (!decl->scope_depth && memory.space == SPACE_FUNCTION)
        wgsl_fail(c, decl->at,
                  "outside a function a variable needs another address space, such "
                  "as var<private> or var<storage>");
    if (decl->init && WGSL_SPACES[memory.space].ir != IR_SPACE_LOCAL)
        wgsl_fail(c, decl->at, "a %s variable cannot have an initial value",
                  WGSL_SPACES[memory.space].name);

    bool is_buffer = WGSL_SPACES[memory.space].ir == IR_SPACE_GLOBAL;
    if (is_buffer && decl->attributes.count != 2)
        wgsl_fail(c, decl->at, "a buffer needs @group and @binding");
    if (!is_buffer && decl->attributes.count)
        wgsl_fail(c, decl->at, "only a storage or uniform variable takes @group and @binding");
    return memory;
}

static const keel_parameter *new_parameter(wgsl_compiler *c, const wgsl_decl *decl,
                                           const wgsl_type *type, const wgsl_place *place) {
    keel_parameter *parameter = NEW(c->module->mem, keel_parameter);
    *parameter = (keel_parameter){.name = place->at.base->var->name,
                                  .type = wgsl_reflect(c, type),
                                  .kind = KEEL_PARAMETER_BYTES,
                                  .writable = place->memory.writable,
                                  .min_bytes = wgsl_least_bytes(type)};
    if (place->memory.space != SPACE_IMMEDIATE) {
        parameter->kind =
            place->memory.space == SPACE_STORAGE ? KEEL_PARAMETER_STORAGE : KEEL_PARAMETER_UNIFORM;
        parameter->group = wgsl_attribute_value(c, wgsl_attribute_of(decl, ATTRIBUTE_GROUP));
        parameter->binding = wgsl_attribute_value(c, wgsl_attribute_of(decl, ATTRIBUTE_BINDING));
    }
    return parameter;
}

static void declare_variable(wgsl_compiler *c, wgsl_decl *decl) {
    wgsl_memory memory = memory_of(c, decl);
    wgsl_value initial =
        wgsl_initial_value(c, decl, decl->scope_depth ? STAGE_RUNTIME : STAGE_OVERRIDE);
    const wgsl_type *type = initial.type;
    wgsl_check_storable(c, decl->at, type, memory, false);
    const wgsl_place *place = wgsl_new_place(c, decl->at, decl, type, memory);
    decl->value = wgsl_keep(c, wgsl_reference(decl->at, type, place));

    ir_var *var = place->at.base->var;
    var->read_only = !memory.writable;
    var->zeroed = memory.space == SPACE_WORKGROUP;
    if (!WGSL_SPACES[memory.space].writable)
        var->parameter = new_parameter(c, decl, type, place);
    if (var->space != IR_SPACE_LOCAL)
        return;

    if (!decl->init)
        initial = wgsl_zero(c, decl->at, type);
    if (memory.space == SPACE_PRIVATE)
        decl->initial = wgsl_keep(c, initial);
    else
        wgsl_store(c, place, initial);
}

/* ---- Structs ---- */

/* These two give 0 where there is no attribute. */
static uint32_t member_alignment(wgsl_compiler *c, const wgsl_decl *member) {
    const wgsl_attribute *attribute = wgsl_attribute_of(member, ATTRIBUTE_ALIGN);
    if (!attribute)
        return 0;
    uint32_t align_bytes = wgsl_attribute_value(c, attribute);
    if (!is_pow2(align_bytes) || align_bytes < member->type->align_bytes)
        wgsl_fail(c, attribute->at, "@align must be a power of two, and at least %u for %s",
                  member->type->align_bytes, wgsl_type_name(c, member->type));
    return align_bytes;
}

static uint32_t member_size(wgsl_compiler *c, const wgsl_decl *member) {
    const wgsl_attribute *attribute = wgsl_attribute_of(member, ATTRIBUTE_SIZE);
    if (!attribute)
        return 0;
    uint32_t size_bytes = wgsl_attribute_value(c, attribute);
    if (member->type->holds & HOLDS_RUNTIME_ARRAY)
        wgsl_fail(c, attribute->at, "a runtime-sized array cannot have a @size");
    if (size_bytes < member->type->size_bytes)
        wgsl_fail(c, attribute->at, "@size must be at least %u for %s", member->type->size_bytes,
                  wgsl_type_name(c, member->type));
    return size_bytes;
}

static void declare_struct(wgsl_compiler *c, wgsl_decl *decl) {
    wgsl_type *type = wgsl_struct_begin(c, decl, decl->members.count);
    vec_each (item, &decl->members) {
        wgsl_decl *member = *item;
        member->type = wgsl_resolve_type(c, member->written_type);
        uint32_t align_bytes = member_alignment(c, member), size_bytes = member_size(c, member);
        wgsl_struct_add(c, member->at, type, member->name, member->type, align_bytes, size_bytes);
    }
    wgsl_struct_end(c, decl->at, type);
    decl->type = type;
}

void wgsl_declare(wgsl_compiler *c, wgsl_decl *decl) {
    switch (decl->kind) {
    case DECL_CONST: decl->value = wgsl_keep(c, wgsl_initial_value(c, decl, STAGE_CONST)); break;
    case DECL_OVERRIDE: wgsl_declare_override(c, decl); break;
    case DECL_LET: declare_let(c, decl); break;
    case DECL_VAR: declare_variable(c, decl); break;
    case DECL_ALIAS: decl->type = wgsl_resolve_type(c, decl->written_type); break;
    case DECL_STRUCT: declare_struct(c, decl); break;
    case DECL_FUNCTION: wgsl_declare_function(c, decl); break;
    case DECL_ASSERT: check_assertion(c, decl); break;
    case DECL_PARAMETER:
    case DECL_MEMBER: break; /* Their owners declare them. */
    }
}
