/* Places in memory, and the loads and stores of whole values. */
#include "front/wgsl/value.h"

/* What wgsl_expand is charged for the instructions that copy one scalar. */
enum { COPY_COST = 16 };

static const wgsl_memory FUNCTION_MEMORY = {SPACE_FUNCTION, true};

static bool is_buffer(wgsl_memory memory) {
    return WGSL_SPACES[memory.space].ir == IR_SPACE_GLOBAL;
}

/* ---- Places ---- */

wgsl_place *wgsl_new_place(wgsl_compiler *c, wgsl_position at, const wgsl_decl *decl,
                           const wgsl_type *type, wgsl_memory memory) {
    if (!is_buffer(memory) && type->size_bytes > WGSL_MAX_VALUE_BYTES)
        wgsl_refuse(c, at, "%s takes %u bytes; outside buffers the limit is %d",
                    wgsl_type_name(c, type), type->size_bytes, WGSL_MAX_VALUE_BYTES);

    place_sum whole = place_new(c->module, memory.space == SPACE_FUNCTION ? c->b.func : NULL,
                                decl ? decl->name->text : "value", WGSL_SPACES[memory.space].ir,
                                type->size_bytes, type->align_bytes);
    wgsl_place *place = NEW(c->mem, wgsl_place);
    *place = (wgsl_place){memory, whole, .root = decl};
    return place;
}

wgsl_place *wgsl_temporary(wgsl_compiler *c, wgsl_position at, const wgsl_type *type) {
    return wgsl_new_place(c, at, NULL, type, FUNCTION_MEMORY);
}

wgsl_value wgsl_reference(wgsl_position at, const wgsl_type *type, const wgsl_place *place) {
    return (wgsl_value){type, NULL, place, at, STAGE_RUNTIME, true};
}

wgsl_place wgsl_place_after(const wgsl_place *place, uint64_t bytes) {
    wgsl_place after = *place;
    after.at.constant_bytes += bytes;
    return after;
}

ir_value *wgsl_runtime_length(wgsl_compiler *c, const wgsl_place *place) {
    return place->length ? place->length : ir_op1(&c->b, IR_ARRAY_LENGTH, place->at.base);
}

wgsl_place wgsl_place_of_element(wgsl_compiler *c, const wgsl_place *place, const wgsl_type *type,
                                 wgsl_value index) {
    wgsl_place element = *place;
    element.is_component = type->kind == TYPE_VECTOR;
    ir_value *x = index.scalars[0];
    if (index.stage != STAGE_RUNTIME && x->bits < MAX(type->count, 1))
        return wgsl_place_after(&element, x->bits * type->stride_bytes);

    ir_value *count =
        type->count ? ir_const_u32(&c->b, type->count) : wgsl_runtime_length(c, place);
    place_add_checked_index(&c->b, &element.at, x, type->stride_bytes, count,
                            is_buffer(place->memory) || !type->count);
    return element;
}

ir_pointer wgsl_address(wgsl_compiler *c, const wgsl_place *place) {
    ir_pointer address = place_address(&c->b, &place->at);
    address.access.invariant = !place->memory.writable;
    return address;
}

void wgsl_note_use(wgsl_compiler *c, const wgsl_place *place, unsigned use) {
    const wgsl_decl *root = place->root;
    if (root && root->kind == DECL_PARAMETER)
        c->function->parameter_uses[root->index] |= use;
    else if (root && !root->scope_depth)
        c->function->variable_uses[root->index] |= use;
}

void wgsl_check_writable(wgsl_compiler *c, wgsl_value view) {
    if (!view.place->memory.writable)
        wgsl_fail(c, view.at, "'%s' is read-only%s", view.place->root->name->text,
                  view.place->memory.space == SPACE_STORAGE ? "; declare it 'read_write'" : "");
}

/* ---- Loads and stores ---- */

typedef enum direction { LOAD, STORE } direction;

/* One access for each scalar or vector, so padding is never touched. */
static void move_scalars(wgsl_compiler *c, direction way, const wgsl_place *place,
                         const wgsl_type *type, ir_value **scalars) {
    if (!wgsl_is_scalar_or_vector(type)) {
        for (uint32_t i = 0; i < type->count; i++) {
            wgsl_member part = wgsl_part(type, i);
            wgsl_place inner = wgsl_place_after(place, part.offset_bytes);
            move_scalars(c, way, &inner, part.type, scalars + part.first_scalar);
        }
    } else if (way == STORE) {
        ir_store(&c->b, wgsl_address(c, place), scalars, type->count);
    } else {
        ir_instr *load =
            ir_load(&c->b, wgsl_address(c, place), WGSL_SCALARS[type->scalar].ir, type->count);
        for (uint32_t i = 0; i < type->count; i++)
            scalars[i] = &load->results[i];
    }
}

/* Loads the whole vector, which is one access; stores only the components named. */
static void move_swizzled(wgsl_compiler *c, direction way, const wgsl_place *place,
                          const wgsl_type *type, ir_value **scalars) {
    ir_value *whole[4];
    if (way == LOAD)
        move_scalars(c, LOAD, place, place->swizzled, whole);
    for (uint32_t i = 0; i < type->count; i++) {
        wgsl_place component = wgsl_place_after(place, place->components[i] * type->stride_bytes);
        if (way == LOAD)
            scalars[i] = whole[place->components[i]];
        else
            move_scalars(c, STORE, &component, type->element, &scalars[i]);
    }
}

static void move(wgsl_compiler *c, direction way, const wgsl_place *place, wgsl_value value) {
    if (place->swizzled)
        move_swizzled(c, way, place, value.type, value.scalars);
    else
        move_scalars(c, way, place, value.type, value.scalars);
}

static void copy(wgsl_compiler *c, wgsl_position at, const wgsl_type *type, const wgsl_place *to,
                 const wgsl_place *from);

static void copy_elements(wgsl_compiler *c, wgsl_position at, const wgsl_type *type,
                          const wgsl_place *to, const wgsl_place *from) {
    ir_value *index = place_begin_loop(&c->b);
    wgsl_place to_element = *to, from_element = from ? *from : *to;
    place_add_index(&c->b, &to_element.at, index, type->stride_bytes);
    if (from)
        place_add_index(&c->b, &from_element.at, index, type->stride_bytes);
    copy(c, at, type->element, &to_element, from ? &from_element : NULL);
    place_end_loop(&c->b, index, type->count);
}

/* `from` is NULL for zeros. */
static void copy(wgsl_compiler *c, wgsl_position at, const wgsl_type *type, const wgsl_place *to,
                 const wgsl_place *from) {
    if (!wgsl_is_large(type)) {
        wgsl_expand(c, at, type->scalar_count * COPY_COST);
        wgsl_value value = wgsl_zero(c, at, type);
        if (from)
            move_scalars(c, LOAD, from, type, value.scalars);
        move_scalars(c, STORE, to, type, value.scalars);
    } else if (type->kind == TYPE_ARRAY) {
        copy_elements(c, at, type, to, from);
    } else {
        for (const wgsl_member *m = type->members; m < type->members + type->count; m++) {
            wgsl_place to_member = wgsl_place_after(to, m->offset_bytes);
            wgsl_place from_member = wgsl_place_after(from ? from : to, m->offset_bytes);
            copy(c, at, m->type, &to_member, from ? &from_member : NULL);
        }
    }
}

static void check_loadable(wgsl_compiler *c, wgsl_value value) {
    if (!value.type)
        wgsl_fail(c, value.at, "this call gives no value");
    if (!value.is_reference)
        return;
    if (!wgsl_is_constructible(value.type))
        wgsl_fail(c, value.at, "%s cannot be read as a value%s", wgsl_type_name(c, value.type),
                  value.type->kind == TYPE_ATOMIC ? "; use atomicLoad" : "");
    wgsl_note_use(c, value.place, USE_READ);
}

wgsl_value wgsl_load(wgsl_compiler *c, wgsl_value value) {
    check_loadable(c, value);
    if (!value.place || value.type->kind == TYPE_POINTER)
        return value;

    if (!wgsl_is_large(value.type)) {
        wgsl_value loaded = wgsl_new_value(c, value.at, value.type, STAGE_RUNTIME);
        move(c, LOAD, value.place, loaded);
        return loaded;
    }
    if (value.is_reference) {
        const wgsl_place *snapshot = wgsl_temporary(c, value.at, value.type);
        copy(c, value.at, value.type, snapshot, value.place);
        value.place = snapshot;
        value.is_reference = false;
    }
    return value;
}

void wgsl_store(wgsl_compiler *c, const wgsl_place *to, wgsl_value value) {
    check_loadable(c, value);
    wgsl_note_use(c, to, USE_WRITE);
    if (!wgsl_is_large(value.type))
        move(c, STORE, to, wgsl_load(c, value));
    else
        copy(c, value.at, value.type, to, value.scalars ? wgsl_in_memory(c, value) : value.place);
}

/* ---- Tables of constants ---- */

static void write_constant(uint8_t *bytes, const wgsl_type *type, ir_value *const *scalars) {
    if (type->kind == TYPE_SCALAR) {
        memcpy(bytes, &scalars[0]->bits, type->size_bytes);
        return;
    }
    for (uint32_t i = 0; i < type->count; i++) {
        wgsl_member part = wgsl_part(type, i);
        write_constant(bytes + part.offset_bytes, part.type, scalars + part.first_scalar);
    }
}

static const wgsl_place *table_of(wgsl_compiler *c, wgsl_value value) {
    const void *key[] = {value.scalars, value.type};
    void **slot = map_slot(c->mem, &c->tables, key, sizeof key);
    if (!*slot) {
        wgsl_place *place =
            wgsl_new_place(c, value.at, NULL, value.type, (wgsl_memory){SPACE_PRIVATE, true});
        wgsl_expand(c, value.at, value.type->size_bytes / sizeof(uint64_t));
        uint8_t *bytes = NEW_ARRAY(c->module->mem, uint8_t, value.type->size_bytes);
        write_constant(bytes, value.type, value.scalars);
        place->at.base->var->init = bytes;
        place->at.base->var->read_only = true;
        *slot = place;
    }
    return *slot;
}

static bool is_all_constants(wgsl_value value) {
    if (!value.scalars || wgsl_is_large(value.type))
        return value.scalars;
    for (uint32_t i = 0; i < value.type->scalar_count; i++)
        if (value.scalars[i]->kind != IR_VALUE_CONST)
            return false;
    return true;
}

const wgsl_place *wgsl_in_memory(wgsl_compiler *c, wgsl_value value) {
    if (value.place)
        return value.place;
    if (is_all_constants(value))
        return table_of(c, value);
    const wgsl_place *place = wgsl_temporary(c, value.at, value.type);
    wgsl_store(c, place, value);
    return place;
}
