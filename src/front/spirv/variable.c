/* The module's variables: buffers, push constants, built-in inputs, and memory of its own. */
#include "front/common/threads.h"
#include "front/spirv/value.h"

enum { MAX_BUFFERS_IN_ARRAY = 256 };

struct spirv_variable {
    uint32_t start, id;
    const spirv_type *type;
    spirv_value initial; /* It has no type if there is none. */
    spirv_place place;   /* It has no type until it is needed. */
    spirv_variable *next_view;
    const struct input *input;
};

void spirv_read_variable(spirv_reader *r) {
    spirv_variable *variable = NEW(r->mem, spirv_variable);
    *variable = (spirv_variable){r->instr.start, r->instr.result_id, .type = spirv_result_type(r)};
    spirv_pointee(r, variable->type);
    spirv_require(r, spirv_word(r) == variable->type->storage,
                  "its type has another storage class");
    if (spirv_words_left(r))
        variable->initial = spirv_operand_of(r, variable->type->element);
    r->has_shared_blocks |= variable->type->storage == SpvStorageClassWorkgroup &&
                            r->shared_is_explicit && spirv_is_block(r, variable->type->element);
    spirv_define(r, variable->id, ID_VARIABLE)->variable = variable;
    vec_push(r->mem, &r->variables, variable);
}

static const uint32_t *decoration_of(const spirv_reader *r, const spirv_variable *variable,
                                     SpvDecoration decoration) {
    return spirv_decoration(r, variable->id, SPIRV_WHOLE, decoration);
}

/* ---- Parameters ---- */

/* For an array of buffers, the type of each. */
static const spirv_type *block_of(const spirv_reader *r, const spirv_variable *variable) {
    const spirv_type *type = variable->type->element;
    return type->kind == KIND_ARRAY && spirv_is_block(r, type->element) ? type->element : type;
}

static bool is_array_of_buffers(const spirv_reader *r, const spirv_variable *variable) {
    return block_of(r, variable) != variable->type->element;
}

static bool is_parameter(const spirv_reader *r, const spirv_variable *variable) {
    SpvStorageClass storage = variable->type->storage;
    if (is_array_of_buffers(r, variable) && !variable->type->element->count)
        return false;
    return storage == SpvStorageClassUniform || storage == SpvStorageClassStorageBuffer ||
           storage == SpvStorageClassPushConstant;
}

static keel_parameter_kind kind_of(const spirv_reader *r, const spirv_variable *variable) {
    if (variable->type->storage == SpvStorageClassPushConstant)
        return KEEL_PARAMETER_BYTES;
    bool is_storage =
        variable->type->storage == SpvStorageClassStorageBuffer ||
        spirv_decoration(r, block_of(r, variable)->id, SPIRV_WHOLE, SpvDecorationBufferBlock);
    return is_storage ? KEEL_PARAMETER_STORAGE : KEEL_PARAMETER_UNIFORM;
}

/* Whether the variable has it, or else every member of its block, or any one. */
static bool is_decorated(spirv_reader *r, const spirv_variable *variable, SpvDecoration decoration,
                         bool any_member) {
    const spirv_type *block = block_of(r, variable);
    uint32_t members = block->kind == KIND_STRUCT ? block->count : 0, found = 0;
    spirv_spend(r, members);
    for (uint32_t i = 0; i < members; i++)
        found += spirv_decoration(r, block->id, i, decoration) != NULL;
    return decoration_of(r, variable, decoration) || (found && (any_member || found == members));
}

static bool is_writable(spirv_reader *r, const spirv_variable *variable) {
    return kind_of(r, variable) == KEEL_PARAMETER_STORAGE &&
           !is_decorated(r, variable, SpvDecorationNonWritable, false);
}

static keel_parameter binding_of(const spirv_reader *r, const spirv_variable *variable) {
    const uint32_t *set = decoration_of(r, variable, SpvDecorationDescriptorSet);
    const uint32_t *binding = decoration_of(r, variable, SpvDecorationBinding);
    return (keel_parameter){
        .kind = kind_of(r, variable), .group = set ? *set : 0, .binding = binding ? *binding : 0};
}

/* The first of these that no other parameter has: the variable's name, its block's, its numbers. */
static const char *choose_name(spirv_reader *r, map *taken, const spirv_variable *variable) {
    keel_parameter at = binding_of(r, variable);
    const char *names[] = {
        spirv_debug_name(r, variable->id, SPIRV_WHOLE),
        spirv_debug_name(r, block_of(r, variable)->id, SPIRV_WHOLE),
        at.kind == KEEL_PARAMETER_BYTES ? "push"
                                        : arena_printf(r->mem, "%u.%u", at.group, at.binding),
    };
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        void **slot = map_slot(r->mem, taken, names[i], strlen(names[i]));
        if (*names[i] && !*slot)
            return *slot = (void *)names[i];
    }
    return arena_printf(r->mem, "variable%u", variable->id);
}

/* Whether a launch that measures the one array gives the other's length too. */
static bool can_measure(const spirv_type *whole, const spirv_type *view) {
    uint32_t stride_bytes = whole->tail_stride_bytes;
    return !view->unsized || (stride_bytes && view->tail_stride_bytes % stride_bytes == 0 &&
                              view->size_bytes % stride_bytes == whole->size_bytes % stride_bytes);
}

static const spirv_type *array_of_bytes(spirv_reader *r) {
    static const spirv_type BYTE = {KIND_SCALAR, .scalar = IR_I8, .size_bytes = 1};
    spirv_type array = {KIND_ARRAY, .element = &BYTE, .stride_bytes = 1, .unsized = true,
                        .tail_stride_bytes = 1};
    return arena_copy(r->mem, &array, sizeof array);
}

/* The type for a buffer that several variables view: that with the finest elements, if it serves.
 */
static const spirv_type *common_type(spirv_reader *r, const spirv_variable *first) {
    const spirv_type *best = block_of(r, first);
    for (const spirv_variable *view = first; view; view = view->next_view) {
        const spirv_type *type = block_of(r, view);
        bool is_finer = !best->unsized || type->tail_stride_bytes < best->tail_stride_bytes;
        if (type->unsized ? is_finer : !best->unsized && type->size_bytes > best->size_bytes)
            best = type;
    }
    for (const spirv_variable *view = first; view; view = view->next_view)
        if (!can_measure(best, block_of(r, view)))
            return array_of_bytes(r);
    return best;
}

static spirv_place declare_parameter(spirv_reader *r, const spirv_variable *first,
                                     const char *name) {
    keel_parameter *parameter = NEW(r->module->mem, keel_parameter);
    const spirv_type *whole = common_type(r, first);
    *parameter = binding_of(r, first);
    parameter->name = spirv_keep(r, name);
    parameter->min_bytes = spirv_used_bytes(whole) + whole->tail_stride_bytes;
    for (const spirv_variable *view = first; view; view = view->next_view) {
        const spirv_type *block = block_of(r, view);
        spirv_require(r, !block->holds_pointer, "this memory cannot hold a pointer");
        spirv_require(r, !block->unsized || block->tail_stride_bytes,
                      "a buffer holds other buffers");
        parameter->writable |= is_writable(r, view);
        parameter->min_bytes = MAX(parameter->min_bytes, spirv_used_bytes(block));
    }
    parameter->type = spirv_reflect(r, whole);

    spirv_place place = {.whole = whole};
    if (parameter->kind == KEEL_PARAMETER_BYTES)
        place = spirv_new_place(r, NULL, name, IR_SPACE_PARAM, whole);
    else
        place.at =
            place_new(r->module, NULL, parameter->name, IR_SPACE_GLOBAL, whole->size_bytes, 0);
    place.at.base->var->parameter = parameter;
    place.at.base->var->read_only = !parameter->writable;
    return place;
}

static spirv_place view_of(spirv_reader *r, const spirv_variable *view, spirv_place place) {
    place.type = block_of(r, view);
    place.read_only = !is_writable(r, view);
    place.is_volatile = decoration_of(r, view, SpvDecorationVolatile);
    place.aliased =
        place.at.space == IR_SPACE_GLOBAL && is_decorated(r, view, SpvDecorationAliased, true);
    return place;
}

static void declare_array(spirv_reader *r, spirv_variable *variable, const char *name) {
    const spirv_type *array = variable->type->element;
    if (array->count > MAX_BUFFERS_IN_ARRAY)
        spirv_refuse(r, "an array of buffers is limited to %d", MAX_BUFFERS_IN_ARRAY);
    spirv_require(r, variable->type->storage != SpvStorageClassPushConstant,
                  "push constants are one block");
    spirv_spend(r, (uint64_t)array->count * SPIRV_STEPS_PER_WORD);
    spirv_place *buffers = NEW_ARRAY(r->mem, spirv_place, array->count);
    for (uint32_t i = 0; i < array->count; i++) {
        const char *own_name = arena_printf(r->mem, "%s[%u]", name, i);
        buffers[i] = view_of(r, variable, declare_parameter(r, variable, own_name));
    }
    variable->place = (spirv_place){{.space = IR_SPACE_GLOBAL}, array, .buffers = buffers};
}

/* With one entry point, the variables at a binding are views of one buffer. With more, they are
 * more likely to be the buffers of different entry points. */
static void link_views(spirv_reader *r) {
    map last_views = {0};
    vec_each (item, &r->variables) {
        spirv_variable *variable = *item;
        keel_parameter at = binding_of(r, variable);
        if (!is_parameter(r, variable) || is_array_of_buffers(r, variable) ||
            !decoration_of(r, variable, SpvDecorationBinding) || at.kind == KEEL_PARAMETER_BYTES)
            continue;
        uint32_t key[] = {at.group, at.binding, at.kind};
        void **last = map_slot(r->mem, &last_views, key, sizeof key);
        if (*last)
            ((spirv_variable *)*last)->next_view = variable;
        *last = variable;
    }
}

void spirv_declare_buffers(spirv_reader *r) {
    if (r->entries.count == 1)
        link_views(r);
    map names = {0};
    vec_each (item, &r->variables) {
        spirv_variable *variable = *item;
        if (!is_parameter(r, variable) || variable->place.type)
            continue;
        spirv_seek(r, variable->start);
        const char *name = choose_name(r, &names, variable);
        if (is_array_of_buffers(r, variable)) {
            declare_array(r, variable, name);
            continue;
        }
        spirv_place buffer = declare_parameter(r, variable, name);
        for (spirv_variable *view = variable; view; view = view->next_view)
            view->place = view_of(r, view, buffer);
    }
}

/* ---- Inputs. Each is a private variable that the entry point fills. ---- */

typedef struct input {
    SpvBuiltIn builtin;
    thread_input which;
    /* For a mask of lanes: that of lane 0, and whether to invert it once it has been shifted. */
    uint32_t mask;
    bool inverted;
    ir_system_value system; /* If not 0, it stands in place of `which`. */
} input;

static const input INPUTS[] = {
    {SpvBuiltInLocalInvocationId, .which = INPUT_LOCAL_ID},
    {SpvBuiltInGlobalInvocationId, .which = INPUT_GLOBAL_ID},
    {SpvBuiltInWorkgroupId, .which = INPUT_GROUP_ID},
    {SpvBuiltInNumWorkgroups, .which = INPUT_GROUP_COUNT},
    {SpvBuiltInWorkgroupSize, .which = INPUT_GROUP_SIZE},
    {SpvBuiltInLocalInvocationIndex, .which = INPUT_LOCAL_INDEX},
    {SpvBuiltInSubgroupLocalInvocationId, .which = INPUT_LANE},
    {SpvBuiltInSubgroupSize, .which = INPUT_SUBGROUP_SIZE},
    {SpvBuiltInSubgroupId, .which = INPUT_SUBGROUP_ID},
    {SpvBuiltInNumSubgroups, .which = INPUT_SUBGROUP_COUNT},
    {SpvBuiltInSubgroupEqMask, INPUT_LANE, .mask = 1},
    {SpvBuiltInSubgroupGeMask, INPUT_LANE, .mask = UINT32_MAX},
    {SpvBuiltInSubgroupGtMask, INPUT_LANE, .mask = UINT32_MAX - 1},
    {SpvBuiltInSubgroupLtMask, INPUT_LANE, .mask = UINT32_MAX, .inverted = true},
    {SpvBuiltInSubgroupLeMask, INPUT_LANE, .mask = UINT32_MAX - 1, .inverted = true},
    {SpvBuiltInSMIDNV, .system = IR_PROCESSOR},
    {SpvBuiltInSMCountNV, .system = IR_PROCESSOR_COUNT},
    {SpvBuiltInWarpIDNV, .system = IR_SLOT},
    {SpvBuiltInWarpsPerSMNV, .system = IR_SLOT_COUNT},
};

static const input *find_input(spirv_reader *r, const spirv_variable *variable) {
    const uint32_t *builtin = decoration_of(r, variable, SpvDecorationBuiltIn);
    spirv_require(r, builtin, "a compute shader has only built-in inputs");
    const input *found = INPUTS;
    while (found->builtin != *builtin)
        if (++found == INPUTS + COUNT_OF(INPUTS))
            spirv_refuse_feature(r, spirv_name_of(r, "BuiltIn", *builtin));
    const spirv_type *type = variable->type->element;
    uint32_t count = found->mask ? 4 : found->system ? 1 : thread_input_axes(found->which);
    spirv_require(r, type->scalar == IR_I32 && type->count == count,
                  "a built-in input has the wrong type");
    return found;
}

static ir_value *read_input(ir_builder *b, const input *in, const uint32_t group_size[3],
                            uint32_t axis) {
    if (in->system)
        return ir_system(b, in->system);
    if (!in->mask)
        return thread_read_input(b, group_size, in->which, axis);
    if (axis)
        return ir_const_u32(b, 0);
    ir_value *lanes = ir_op2(b, IR_SHL, ir_const_u32(b, in->mask), ir_system(b, IR_LANE));
    return in->inverted ? ir_op1(b, IR_NOT, lanes) : lanes;
}

void spirv_store_inputs(spirv_reader *r, const uint32_t group_size[3]) {
    spirv_spend(r, r->variables.count);
    vec_each (item, &r->variables) {
        spirv_place to = (*item)->place;
        if (!(*item)->input)
            continue;
        spirv_value value = spirv_new_value(r, to.type);
        for (uint32_t axis = 0; axis < to.type->count; axis++)
            value.scalars[axis] = read_input(&r->b, (*item)->input, group_size, axis);
        to.read_only = false;
        spirv_store(r, &to, value);
    }
}

/* ---- Memory of the module's own ---- */

/* Workgroup blocks with a layout of their own all start at the same byte. */
static void overlay_blocks(spirv_reader *r) {
    const spirv_type *largest = NULL;
    VEC(spirv_variable *) blocks = {0};
    vec_each (item, &r->variables) {
        const spirv_type *type = (*item)->type->element;
        if ((*item)->type->storage != SpvStorageClassWorkgroup || !spirv_is_block(r, type))
            continue;
        spirv_require(r, !type->unsized, "only a buffer can hold a runtime-sized array");
        vec_push(r->mem, &blocks, *item);
        largest = largest && largest->size_bytes > type->size_bytes ? largest : type;
    }
    vec_each (block, &blocks) {
        (*block)->place = block == blocks.items
                              ? spirv_new_place(r, NULL, "blocks", IR_SPACE_SHARED, largest)
                              : blocks.items[0]->place;
        (*block)->place.type = (*block)->type->element;
        (*block)->place.at.base->var->zeroed |= (*block)->initial.type != NULL;
    }
}

static void make_place(spirv_reader *r, spirv_variable *variable) {
    SpvStorageClass storage = variable->type->storage;
    const spirv_type *type = spirv_pointee(r, variable->type);
    if (spirv_space_of(storage) == IR_SPACE_GLOBAL)
        spirv_refuse_feature(r, "arrays of buffers with no fixed length");
    if (storage == SpvStorageClassInput)
        variable->input = find_input(r, variable);
    else if (storage != SpvStorageClassPrivate && storage != SpvStorageClassWorkgroup)
        spirv_refuse_feature(r, spirv_name_of(r, "StorageClass", storage));
    if (storage == SpvStorageClassWorkgroup && r->shared_is_explicit && spirv_is_block(r, type)) {
        overlay_blocks(r);
        return;
    }
    variable->place = spirv_new_place(r, NULL, spirv_debug_name(r, variable->id, SPIRV_WHOLE),
                                      spirv_space_of(storage), type);
    variable->place.read_only = storage == SpvStorageClassInput;
    variable->place.is_volatile = decoration_of(r, variable, SpvDecorationVolatile);
    if (variable->initial.type && storage == SpvStorageClassWorkgroup)
        variable->place.at.base->var->zeroed = true; /* Vulkan allows no other value. */
    else if (variable->initial.type)
        spirv_initialise(r, &variable->place, variable->initial);
}

spirv_value spirv_use_variable(spirv_reader *r, spirv_variable *variable) {
    if (!variable->place.type)
        make_place(r, variable);
    return (spirv_value){variable->type, .place = &variable->place};
}
