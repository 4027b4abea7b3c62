/* Finds the type that the source names, and checks where it may be stored. */
#include "front/wgsl/value.h"

static bool is_dimension(char digit) {
    return digit >= '2' && digit <= '4';
}

/* The letter of a predeclared alias such as vec3f, if there is one. */
static bool read_suffix(const char *suffix, wgsl_scalar_set allowed, wgsl_generator *generator) {
    if (!suffix[0])
        return true;
    generator->scalar = suffix[0] == 'f'   ? WGSL_F32
                        : suffix[0] == 'h' ? WGSL_F16
                        : suffix[0] == 'i' ? WGSL_I32
                        : suffix[0] == 'u' ? WGSL_U32
                                           : WGSL_NO_SCALAR;
    return !suffix[1] && wgsl_in(generator->scalar, allowed);
}

bool wgsl_find_generator(const char *name, wgsl_generator *generator) {
    for (wgsl_scalar scalar = WGSL_BOOL; scalar < WGSL_SCALAR_COUNT; scalar++) {
        *generator = (wgsl_generator){TYPE_SCALAR, scalar, 1, 0};
        if (!strcmp(name, WGSL_SCALARS[scalar].name))
            return true;
    }
    if (!strncmp(name, "vec", 3) && is_dimension(name[3])) {
        *generator = (wgsl_generator){.kind = TYPE_VECTOR, .count = name[3] - '0'};
        return read_suffix(name + 4, SCALARS_NUMBER, generator);
    }
    if (!strncmp(name, "mat", 3) && is_dimension(name[3]) && name[4] == 'x' &&
        is_dimension(name[5])) {
        *generator = (wgsl_generator){TYPE_MATRIX, WGSL_NO_SCALAR, name[3] - '0', name[5] - '0'};
        return read_suffix(name + 6, SCALARS_FLOAT, generator);
    }
    *generator = (wgsl_generator){.kind = !strcmp(name, "array")    ? TYPE_ARRAY
                                          : !strcmp(name, "atomic") ? TYPE_ATOMIC
                                          : !strcmp(name, "buffer") ? TYPE_BUFFER
                                          : !strcmp(name, "ptr")    ? TYPE_POINTER
                                                                    : TYPE_SCALAR};
    return generator->kind != TYPE_SCALAR;
}

void wgsl_check_templates(wgsl_compiler *c, const wgsl_expr *name, uint32_t least, uint32_t most) {
    uint32_t count = name->templates.count;
    if (count < least || count > most)
        wgsl_fail(c, name->at, "'%s' takes %s%u template argument%s, not %u", name->name->text,
                  least == most ? "" : arena_printf(c->mem, "%u or ", least), most,
                  most == 1 ? "" : "s", count);
}

void wgsl_check_enabled(wgsl_compiler *c, wgsl_position at, wgsl_scalar scalar) {
    if (scalar == WGSL_F16 && !c->f16_enabled)
        wgsl_fail(c, at, "f16 needs 'enable f16;' at the start of the file");
}

static wgsl_scalar scalar_of(wgsl_compiler *c, const wgsl_expr *name, wgsl_scalar given,
                             wgsl_scalar_set allowed) {
    wgsl_check_templates(c, name, !given, !given);
    wgsl_check_enabled(c, name->at, given);
    if (given)
        return given;
    const wgsl_type *type = wgsl_resolve_type(c, name->templates.items[0]);
    if (type->kind != TYPE_SCALAR || !wgsl_in(type->scalar, allowed))
        wgsl_fail(c, name->templates.items[0]->at, "'%s' cannot hold %s", name->name->text,
                  wgsl_type_name(c, type));
    return type->scalar;
}

/* `array<T, N>` or `buffer<N>`. Without N, its size is known only at run time. */
static const wgsl_type *resolve_sized(wgsl_compiler *c, const wgsl_expr *name, bool is_array) {
    wgsl_check_templates(c, name, is_array, is_array + 1);
    const wgsl_type *element = is_array ? wgsl_resolve_type(c, name->templates.items[0]) : NULL;
    wgsl_value size = {.at = name->at};
    int64_t count = 0;
    if (name->templates.count > is_array) {
        uint32_t unevaluated = c->unevaluated;
        c->unevaluated = 0;
        size = wgsl_early_value(c, vec_last(&name->templates), STAGE_OVERRIDE);
        count = wgsl_integer_of(c, size);
        if (count <= 0) {
            wgsl_fail_early(c, size.stage, size.at, "this size must be at least 1");
            count = WGSL_PLACEHOLDER;
        }
        c->unevaluated = unevaluated;
    }
    bool by_override = size.stage == STAGE_OVERRIDE;
    return is_array ? wgsl_array_type(c, size.at, element, count, by_override)
                    : wgsl_buffer_type(c, size.at, count, by_override);
}

static const wgsl_type *resolve_pointer(wgsl_compiler *c, const wgsl_expr *name) {
    wgsl_check_templates(c, name, 2, 3);
    wgsl_expr *const *args = name->templates.items;
    wgsl_memory memory =
        wgsl_resolve_memory(c, args[0], name->templates.count > 2 ? args[2] : NULL);
    const wgsl_type *to = wgsl_resolve_type(c, args[1]);
    wgsl_check_storable(c, args[1]->at, to, memory, true);
    return wgsl_pointer_type(c, to, memory);
}

const wgsl_type *wgsl_named_type(wgsl_compiler *c, const wgsl_expr *name) {
    wgsl_generator g;
    if (name->decl) {
        if (name->decl->kind != DECL_STRUCT && name->decl->kind != DECL_ALIAS)
            wgsl_fail(c, name->at, "'%s' is not a type", name->name->text);
        wgsl_check_templates(c, name, 0, 0);
        return name->decl->type;
    }
    if (!wgsl_find_generator(name->name->text, &g))
        wgsl_fail(c, name->at, "unknown type '%s'", name->name->text);

    switch (g.kind) {
    case TYPE_ARRAY:
    case TYPE_BUFFER: return resolve_sized(c, name, g.kind == TYPE_ARRAY);
    case TYPE_POINTER: return resolve_pointer(c, name);
    case TYPE_ATOMIC: return wgsl_atomic_type(c, scalar_of(c, name, g.scalar, SCALARS_ATOMIC));
    case TYPE_MATRIX:
        return wgsl_matrix_type(c, scalar_of(c, name, g.scalar, SCALARS_FLOAT), g.count, g.rows);
    default: return wgsl_vector_type(c, scalar_of(c, name, g.scalar, SCALARS_ANY), g.count);
    }
}

const wgsl_type *wgsl_resolve_type(wgsl_compiler *c, const wgsl_expr *expr) {
    if (expr->kind != EXPR_NAME || expr->next)
        wgsl_fail(c, expr->at, "expected a type");
    return wgsl_named_type(c, expr);
}

/* ---- Address spaces ---- */

/* A declaration hides a predeclared word such as `storage`. */
static bool is_word(const wgsl_expr *expr, const char *word) {
    return expr->kind == EXPR_NAME && !expr->next && !expr->decl && !expr->templates.count &&
           !strcmp(expr->name->text, word);
}

static wgsl_space resolve_space(wgsl_compiler *c, const wgsl_expr *expr) {
    for (wgsl_space space = 0; space < SPACE_COUNT; space++)
        if (is_word(expr, WGSL_SPACES[space].name))
            return space;
    if (!is_word(expr, "push_constant"))
        wgsl_fail(c, expr->at,
                  "expected an address space: function, private, workgroup, uniform, "
                  "storage, immediate or push_constant");
    return SPACE_IMMEDIATE;
}

wgsl_memory wgsl_resolve_memory(wgsl_compiler *c, const wgsl_expr *space, const wgsl_expr *access) {
    wgsl_memory memory = {.space = resolve_space(c, space)};
    memory.writable = access ? is_word(access, "read_write") : WGSL_SPACES[memory.space].writable;
    if (access && memory.space != SPACE_STORAGE)
        wgsl_fail(c, access->at, "only the storage address space takes an access mode");
    if (access && !memory.writable && !is_word(access, "read"))
        wgsl_fail(c, access->at, "expected the access mode 'read' or 'read_write'");
    return memory;
}

void wgsl_check_storable(wgsl_compiler *c, wgsl_position at, const wgsl_type *type,
                         wgsl_memory memory, bool is_pointee) {
    bool storage = memory.space == SPACE_STORAGE, workgroup = memory.space == SPACE_WORKGROUP;
    bool holds_buffers = storage || workgroup || memory.space == SPACE_UNIFORM;
    const char *reason = NULL;
    if (type->holds & HOLDS_POINTER)
        reason = "a pointer cannot be stored";
    else if (type->holds & HOLDS_BOOL && !WGSL_SPACES[memory.space].writable)
        reason = "the host cannot share a bool; use u32";
    else if (type->holds & HOLDS_ATOMIC && !workgroup && !storage)
        reason = "atomics need workgroup or storage memory";
    else if (type->holds & HOLDS_BUFFER && !holds_buffers)
        reason = "a buffer needs storage, uniform or workgroup memory";
    else if (type->holds & HOLDS_RUNTIME_ARRAY && !storage && !(is_pointee && holds_buffers))
        reason = "a runtime-sized array needs storage memory";
    else if (type->holds & HOLDS_OVERRIDE_ARRAY && !workgroup)
        reason = "an array sized by an override needs workgroup memory";
    if (reason)
        wgsl_fail(c, at, "%s memory cannot hold %s: %s", WGSL_SPACES[memory.space].name,
                  wgsl_type_name(c, type), reason);
}
