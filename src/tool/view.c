/* The recursion here is as deep as a type is, which the compiler and the .npy reader limit. */
#include "tool/view.h"

const keel_type *type_tail(const keel_type *type) {
    if (type->kind == KEEL_TYPE_STRUCT && type->count)
        return type_tail(type->fields[type->count - 1].type);
    return type->kind == KEEL_TYPE_ARRAY && !type->count ? type : NULL;
}

uint64_t type_tail_offset(const keel_type *type) {
    if (type->kind != KEEL_TYPE_STRUCT)
        return 0;
    const keel_field *last = &type->fields[type->count - 1];
    return last->offset_bytes + type_tail_offset(last->type);
}

const keel_type *type_leaf(const keel_type *type) {
    while (type->kind != KEEL_TYPE_SCALAR && type->kind != KEEL_TYPE_STRUCT)
        type = type->element;
    return type;
}

const keel_field *type_field(const keel_type *type, const char *name, size_t name_length) {
    for (uint64_t i = 0; type->kind == KEEL_TYPE_STRUCT && i < type->count; i++) {
        const keel_field *field = &type->fields[i];
        if (!strncmp(field->name, name, name_length) && !field->name[name_length])
            return field;
    }
    return NULL;
}

uint64_t view_part_count(view whole) {
    const keel_type *type = whole.type;
    if (type->kind == KEEL_TYPE_SCALAR)
        return 0;
    return type->kind == KEEL_TYPE_ARRAY && !type->count ? whole.length : type->count;
}

view view_part(view whole, uint64_t index) {
    const keel_type *type = whole.type;
    if (type->kind != KEEL_TYPE_STRUCT)
        return (view){type->element, whole.bytes + index * type->stride_bytes, whole.length};
    const keel_field *field = &type->fields[index];
    return (view){field->type, whole.bytes + field->offset_bytes, whole.length};
}

/* A part with no bytes, for the functions that only count. */
static view shape_of(const keel_type *type, view whole) {
    return (view){.type = type, .length = whole.length};
}

uint64_t view_size(view whole) {
    const keel_type *tail = type_tail(whole.type);
    uint64_t size = whole.type->size_bytes;
    if (tail && (__builtin_mul_overflow(whole.length, tail->stride_bytes, &size) ||
                 __builtin_add_overflow(size, type_tail_offset(whole.type), &size)))
        return UINT64_MAX;
    return size;
}

uint64_t view_leaf_count(view whole) {
    if (whole.type == type_leaf(whole.type))
        return 1;
    return view_part_count(whole) * view_leaf_count(shape_of(whole.type->element, whole));
}

uint64_t view_scalar_count(view whole) {
    const keel_type *leaf = type_leaf(whole.type);
    uint64_t per_leaf = leaf->kind == KEEL_TYPE_SCALAR;
    for (uint64_t i = 0; leaf->kind == KEEL_TYPE_STRUCT && i < leaf->count; i++)
        per_leaf += view_scalar_count(shape_of(leaf->fields[i].type, whole));
    return view_leaf_count(whole) * per_leaf;
}

bool view_is_dense(view whole) {
    const keel_type *leaf = type_leaf(whole.type);
    return leaf->kind == KEEL_TYPE_SCALAR &&
           view_size(whole) == view_leaf_count(whole) * leaf->size_bytes;
}

void view_each_run(view whole, void (*visit)(void *context, view_run run), void *context) {
    if (view_is_dense(whole)) {
        keel_scalar scalar = type_leaf(whole.type)->scalar;
        visit(context, (view_run){scalar, whole.bytes, view_leaf_count(whole)});
        return;
    }
    for (uint64_t i = 0; i < view_part_count(whole); i++)
        view_each_run(view_part(whole, i), visit, context);
}
