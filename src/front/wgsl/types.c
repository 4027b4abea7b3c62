/* Makes types, lays them out as the specification's "Memory Layout" says, and relates them. */
#include "front/wgsl/compiler.h"

const wgsl_scalar_info WGSL_SCALARS[WGSL_SCALAR_COUNT] = {
    [WGSL_BOOL] = {"bool", IR_BOOL, KEEL_SCALAR_NONE},
    [WGSL_ABSTRACT_INT] = {"abstract-int", IR_I64, KEEL_SCALAR_NONE},
    [WGSL_I32] = {"i32", IR_I32, KEEL_I32},
    [WGSL_U32] = {"u32", IR_I32, KEEL_U32},
    [WGSL_I64] = {"i64", IR_I64, KEEL_I64},
    [WGSL_U64] = {"u64", IR_I64, KEEL_U64},
    [WGSL_ABSTRACT_FLOAT] = {"abstract-float", IR_F64, KEEL_SCALAR_NONE},
    [WGSL_F32] = {"f32", IR_F32, KEEL_F32},
    [WGSL_F16] = {"f16", IR_F16, KEEL_F16},
    [WGSL_F64] = {"f64", IR_F64, KEEL_F64},
};

const wgsl_space_info WGSL_SPACES[SPACE_COUNT] = {
    [SPACE_FUNCTION] = {"function", IR_SPACE_LOCAL, true},
    [SPACE_PRIVATE] = {"private", IR_SPACE_LOCAL, true},
    [SPACE_WORKGROUP] = {"workgroup", IR_SPACE_SHARED, true},
    [SPACE_UNIFORM] = {"uniform", IR_SPACE_GLOBAL, false},
    [SPACE_STORAGE] = {"storage", IR_SPACE_GLOBAL, false},
    [SPACE_IMMEDIATE] = {"immediate", IR_SPACE_PARAM, false},
};

static wgsl_type *copy_type(wgsl_compiler *c, wgsl_type model) {
    wgsl_type *type = NEW(c->mem, wgsl_type);
    *type = model;
    return type;
}

/* Where the one type that is made in this way from this element lives. */
static void **slot_of(wgsl_compiler *c, wgsl_type_kind kind, const wgsl_type *element,
                      uint32_t count, uint32_t variety) {
    uint64_t key[] = {(uintptr_t)element, count, kind, variety};
    return map_slot(c->mem, &c->types, key, sizeof key);
}

static const wgsl_type *unique(wgsl_compiler *c, wgsl_type model, uint32_t variety) {
    void **slot = slot_of(c, model.kind, model.element, model.count, variety);
    if (!*slot)
        *slot = copy_type(c, model);
    return *slot;
}

static wgsl_type sequence_of(wgsl_type_kind kind, const wgsl_type *element, uint32_t count) {
    uint32_t stride_bytes = (uint32_t)align_up(element->size_bytes, element->align_bytes);
    return (wgsl_type){.kind = kind,
                       .scalar = element->scalar,
                       .element = element,
                       .count = count,
                       .scalar_count = count * element->scalar_count,
                       .size_bytes = count * stride_bytes,
                       .align_bytes = element->align_bytes,
                       .stride_bytes = stride_bytes,
                       .depth = element->depth + 1,
                       .holds = element->holds};
}

const wgsl_type *wgsl_scalar_type(wgsl_compiler *c, wgsl_scalar scalar) {
    const wgsl_type **slot = &c->vector_types[scalar][1];
    if (!*slot) {
        uint32_t size_bytes = ir_type_bytes(WGSL_SCALARS[scalar].ir);
        *slot = copy_type(c, (wgsl_type){.kind = TYPE_SCALAR,
                                         .scalar = scalar,
                                         .count = 1,
                                         .scalar_count = 1,
                                         .size_bytes = size_bytes,
                                         .align_bytes = size_bytes,
                                         .holds = scalar == WGSL_BOOL ? HOLDS_BOOL : 0});
    }
    return *slot;
}

const wgsl_type *wgsl_vector_type(wgsl_compiler *c, wgsl_scalar scalar, uint32_t count) {
    const wgsl_type *element = wgsl_scalar_type(c, scalar),
                    **slot = &c->vector_types[scalar][count];
    if (!*slot) {
        wgsl_type vector = sequence_of(TYPE_VECTOR, element, count);
        vector.align_bytes *= count == 2 ? 2 : 4;
        *slot = copy_type(c, vector);
    }
    return *slot;
}

const wgsl_type *wgsl_matrix_type(wgsl_compiler *c, wgsl_scalar scalar, uint32_t columns,
                                  uint32_t rows) {
    return unique(c, sequence_of(TYPE_MATRIX, wgsl_vector_type(c, scalar, rows), columns), 0);
}

static void check_size(wgsl_compiler *c, wgsl_position at, uint64_t size_bytes) {
    if (size_bytes > WGSL_MAX_TYPE_BYTES)
        wgsl_fail(c, at, "a type's size must be below 4 GiB; a runtime-sized array can be larger");
}

static void check_part(wgsl_compiler *c, wgsl_position at, const wgsl_type *part,
                       unsigned forbidden) {
    if (part->holds & (forbidden | HOLDS_POINTER | HOLDS_OVERRIDE_ARRAY | HOLDS_BUFFER))
        wgsl_fail(c, at, "%s cannot be part of this type", wgsl_type_name(c, part));
    if (part->depth >= WGSL_MAX_TYPE_DEPTH)
        wgsl_fail(c, at, "types nest deeper than the limit of %d", WGSL_MAX_TYPE_DEPTH);
}

const wgsl_type *wgsl_array_type(wgsl_compiler *c, wgsl_position at, const wgsl_type *element,
                                 uint64_t count, bool by_override) {
    check_part(c, at, element, HOLDS_RUNTIME_ARRAY);
    check_size(c, at, count);
    wgsl_type array = sequence_of(TYPE_ARRAY, element, (uint32_t)count);
    check_size(c, at, count * array.stride_bytes);
    array.holds |= by_override ? HOLDS_OVERRIDE_ARRAY : count ? 0 : HOLDS_RUNTIME_ARRAY;
    return unique(c, array, by_override);
}

const wgsl_type *wgsl_buffer_type(wgsl_compiler *c, wgsl_position at, uint64_t size_bytes,
                                  bool by_override) {
    const wgsl_type *word =
        wgsl_scalar_type(c, size_bytes % 4 && c->f16_enabled ? WGSL_F16 : WGSL_U32);
    if (size_bytes % word->size_bytes)
        wgsl_fail(c, at, "a buffer's size must be a multiple of %u", word->size_bytes);
    wgsl_type buffer = *wgsl_array_type(c, at, word, size_bytes / word->size_bytes, by_override);
    buffer.kind = TYPE_BUFFER;
    buffer.holds |= HOLDS_BUFFER;
    return unique(c, buffer, by_override);
}

const wgsl_type *wgsl_atomic_type(wgsl_compiler *c, wgsl_scalar scalar) {
    wgsl_type atomic = sequence_of(TYPE_ATOMIC, wgsl_scalar_type(c, scalar), 1);
    atomic.holds = HOLDS_ATOMIC;
    return unique(c, atomic, 0);
}

const wgsl_type *wgsl_pointer_type(wgsl_compiler *c, const wgsl_type *to, wgsl_memory memory) {
    wgsl_type pointer = {
        .kind = TYPE_POINTER, .element = to, .holds = HOLDS_POINTER, .memory = memory};
    return unique(c, pointer, memory.space * 2 + memory.writable);
}

/* ---- Structs ---- */

wgsl_type *wgsl_struct_begin(wgsl_compiler *c, const wgsl_decl *decl, uint32_t member_count) {
    return copy_type(c, (wgsl_type){.kind = TYPE_STRUCT,
                                    .decl = decl,
                                    .members = NEW_ARRAY(c->mem, wgsl_member, member_count)});
}

void wgsl_struct_add(wgsl_compiler *c, wgsl_position at, wgsl_type *type, const wgsl_symbol *name,
                     const wgsl_type *member_type, uint32_t align_bytes, uint32_t size_bytes) {
    check_part(c, at, member_type, member_type->kind == TYPE_STRUCT ? HOLDS_RUNTIME_ARRAY : 0);
    if (type->holds & HOLDS_RUNTIME_ARRAY)
        wgsl_fail(c, at, "no member can follow a runtime-sized array");
    void **slot = map_slot(c->mem, &type->members_by_name, &name, sizeof name);
    if (*slot)
        wgsl_fail(c, at, "the struct already has a member '%s'", name->text);

    align_bytes = MAX(align_bytes, member_type->align_bytes);
    uint64_t offset_bytes = align_up(type->size_bytes, align_bytes);
    uint64_t end_bytes = offset_bytes + MAX(size_bytes, member_type->size_bytes);
    check_size(c, at, end_bytes);

    wgsl_member *member = *slot = &type->members[type->count++];
    *member = (wgsl_member){name, member_type, (uint32_t)offset_bytes, type->scalar_count};
    type->size_bytes = (uint32_t)end_bytes;
    type->align_bytes = MAX(type->align_bytes, align_bytes);
    type->scalar_count += member_type->scalar_count;
    type->depth = MAX(type->depth, member_type->depth + 1);
    type->holds |= member_type->holds;
}

void wgsl_struct_end(wgsl_compiler *c, wgsl_position at, wgsl_type *type) {
    if (type->holds & HOLDS_RUNTIME_ARRAY)
        return;
    uint64_t size_bytes = align_up(type->size_bytes, type->align_bytes);
    check_size(c, at, size_bytes);
    type->size_bytes = (uint32_t)size_bytes;
}

static const struct {
    char name[36], members[2][12];
} RESULTS[] = {
    [RESULT_FREXP] = {"__frexp_result", {"fract", "exp"}},
    [RESULT_MODF] = {"__modf_result", {"fract", "whole"}},
    [RESULT_EXCHANGE] = {"__atomic_compare_exchange_result", {"old_value", "exchanged"}},
};

const wgsl_type *wgsl_result_type(wgsl_compiler *c, wgsl_result result, const wgsl_type *of) {
    const wgsl_type *known = *slot_of(c, TYPE_STRUCT, of, 0, result);
    if (known)
        return known;

    wgsl_scalar second = result == RESULT_MODF               ? of->scalar
                         : result == RESULT_EXCHANGE         ? WGSL_BOOL
                         : of->scalar == WGSL_ABSTRACT_FLOAT ? WGSL_ABSTRACT_INT
                                                             : WGSL_I32;
    wgsl_type *type = wgsl_struct_begin(c, NULL, 2);
    for (int i = 0; i < 2; i++) {
        const char *name = RESULTS[result].members[i];
        wgsl_struct_add(c, 0, type, wgsl_intern(c, name, strlen(name)),
                        i ? wgsl_vector_type(c, second, of->count) : of, 0, 0);
    }
    wgsl_struct_end(c, 0, type);
    type->scalar = of->scalar;
    type->element = of;
    type->result = result;
    return *slot_of(c, TYPE_STRUCT, of, 0, result) = type;
}

uint64_t wgsl_least_bytes(const wgsl_type *type) {
    if (!(type->holds & HOLDS_RUNTIME_ARRAY))
        return type->size_bytes;
    const wgsl_type *array = type->kind == TYPE_STRUCT ? type->members[type->count - 1].type : type;
    return (uint64_t)type->size_bytes + array->stride_bytes;
}

wgsl_member wgsl_part(const wgsl_type *type, uint32_t index) {
    if (type->kind == TYPE_STRUCT)
        return type->members[index];
    return (wgsl_member){NULL, type->element, index * type->stride_bytes,
                         index * type->element->scalar_count};
}

/* ---- Conversions ---- */

const wgsl_type *wgsl_with_scalar(wgsl_compiler *c, const wgsl_type *type, wgsl_scalar scalar) {
    if (type->scalar == scalar)
        return type;
    switch (type->kind) {
    case TYPE_MATRIX: return wgsl_matrix_type(c, scalar, type->count, type->element->count);
    case TYPE_ARRAY:
        return wgsl_array_type(c, 0, wgsl_with_scalar(c, type->element, scalar), type->count,
                               false);
    case TYPE_STRUCT:
        return wgsl_result_type(c, type->result, wgsl_with_scalar(c, type->element, scalar));
    default: return wgsl_vector_type(c, scalar, type->count);
    }
}

bool wgsl_scalar_converts(wgsl_scalar from, wgsl_scalar to) {
    return from == to || (from == WGSL_ABSTRACT_INT && wgsl_in(to, SCALARS_NUMBER)) ||
           (from == WGSL_ABSTRACT_FLOAT && wgsl_in(to, SCALARS_FLOAT));
}

/* A pointer to a buffer may be passed as one to a smaller buffer, or to one of any size. */
static bool pointer_converts(const wgsl_type *from, const wgsl_type *to) {
    return from->memory.space == to->memory.space && from->memory.writable == to->memory.writable &&
           from->element->kind == TYPE_BUFFER && to->element->kind == TYPE_BUFFER &&
           from->element->size_bytes >= to->element->size_bytes;
}

bool wgsl_type_converts(const wgsl_type *from, const wgsl_type *to) {
    if (from == to)
        return true;
    if (from->kind == TYPE_POINTER && to->kind == TYPE_POINTER)
        return pointer_converts(from, to);
    if (!wgsl_in(from->scalar, SCALARS_ABSTRACT) || from->kind != to->kind ||
        from->count != to->count || from->result != to->result || from->holds != to->holds)
        return false;
    return from->kind == TYPE_SCALAR ? wgsl_scalar_converts(from->scalar, to->scalar)
                                     : wgsl_type_converts(from->element, to->element);
}

wgsl_scalar wgsl_common_scalar(wgsl_scalar a, wgsl_scalar b) {
    return wgsl_scalar_converts(a, b) ? b : wgsl_scalar_converts(b, a) ? a : WGSL_NO_SCALAR;
}

/* wgsl_scalar lists them in the order of the specification's conversion ranks. */
wgsl_scalar wgsl_nearest_scalar(wgsl_scalar from, wgsl_scalar_set set) {
    for (wgsl_scalar to = from; to < WGSL_SCALAR_COUNT; to++)
        if (wgsl_in(to, set) && wgsl_scalar_converts(from, to))
            return to;
    return WGSL_NO_SCALAR;
}

/* ---- Names and reflection ---- */

const char *wgsl_type_name(wgsl_compiler *c, const wgsl_type *type) {
    if (type->decl)
        return type->decl->name->text;
    const char *scalar = WGSL_SCALARS[type->scalar].name;
    if (type->kind == TYPE_SCALAR)
        return scalar;

    const char *element = wgsl_type_name(c, type->element);
    switch (type->kind) {
    case TYPE_VECTOR: return arena_printf(c->mem, "vec%u<%s>", type->count, scalar);
    case TYPE_MATRIX:
        return arena_printf(c->mem, "mat%ux%u<%s>", type->count, type->element->count, scalar);
    case TYPE_ARRAY:
        return type->count ? arena_printf(c->mem, "array<%s, %u>", element, type->count)
                           : arena_printf(c->mem, "array<%s>", element);
    case TYPE_BUFFER:
        return type->count ? arena_printf(c->mem, "buffer<%u>", type->size_bytes) : "buffer";
    case TYPE_ATOMIC: return arena_printf(c->mem, "atomic<%s>", scalar);
    case TYPE_POINTER:
        return arena_printf(c->mem, "ptr<%s, %s, %s>", WGSL_SPACES[type->memory.space].name,
                            element, type->memory.writable ? "read_write" : "read");
    default: return arena_printf(c->mem, "%s<%s>", RESULTS[type->result].name, element);
    }
}

static const char *keep(wgsl_compiler *c, const char *string) {
    return arena_copy(c->module->mem, string, strlen(string));
}

const keel_type *wgsl_reflect(wgsl_compiler *c, const wgsl_type *type) {
    keel_type *shown = map_get(&c->reflections, &type, sizeof type);
    if (shown)
        return shown;

    shown = NEW(c->module->mem, keel_type);
    shown->name = keep(c, wgsl_type_name(c, type));
    shown->size_bytes = type->size_bytes;
    if (type->kind == TYPE_SCALAR || type->kind == TYPE_ATOMIC) {
        shown->scalar = WGSL_SCALARS[type->scalar].reflected;
    } else if (type->kind == TYPE_STRUCT) {
        keel_field *fields = NEW_ARRAY(c->module->mem, keel_field, type->count);
        for (uint32_t i = 0; i < type->count; i++)
            fields[i] =
                (keel_field){keep(c, type->members[i].name->text), type->members[i].offset_bytes,
                             wgsl_reflect(c, type->members[i].type)};
        shown->kind = KEEL_TYPE_STRUCT;
        shown->count = type->count;
        shown->fields = fields;
    } else {
        shown->kind = type->kind == TYPE_VECTOR   ? KEEL_TYPE_VECTOR
                      : type->kind == TYPE_MATRIX ? KEEL_TYPE_MATRIX
                                                  : KEEL_TYPE_ARRAY;
        shown->scalar = WGSL_SCALARS[type->scalar].reflected;
        shown->count = type->count;
        shown->stride_bytes = type->stride_bytes;
        shown->element = wgsl_reflect(c, type->element);
    }
    return *map_slot(c->mem, &c->reflections, &type, sizeof type) = shown;
}
