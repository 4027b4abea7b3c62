/* Shows a buffer's type through the public API. SPIR-V has no spelling for types, so this borrows
 * WGSL's. */
#include "front/spirv/types.h"

static const struct {
    keel_scalar scalar;
    char name[4];
} SCALARS[IR_F64 + 1][2] = {
    [IR_BOOL] = {{KEEL_U32, "u32"}},
    [IR_I8] = {{KEEL_U8, "u8"}, {KEEL_I8, "i8"}},
    [IR_I16] = {{KEEL_U16, "u16"}, {KEEL_I16, "i16"}},
    [IR_I32] = {{KEEL_U32, "u32"}, {KEEL_I32, "i32"}},
    [IR_I64] = {{KEEL_U64, "u64"}, {KEEL_I64, "i64"}},
    [IR_F16] = {{KEEL_F16, "f16"}},
    [IR_F32] = {{KEEL_F32, "f32"}},
    [IR_F64] = {{KEEL_F64, "f64"}},
};

static void show_scalar(const spirv_type *type, keel_type *shown) {
    ir_type scalar = type->kind == KIND_POINTER ? IR_I64 : type->scalar;
    shown->scalar = SCALARS[scalar][type->is_signed].scalar;
    shown->name = SCALARS[scalar][type->is_signed].name;
}

static const char *name_or(spirv_reader *r, const char *name, const char *word, uint32_t number) {
    return *name ? spirv_keep(r, name) : arena_printf(r->module->mem, "%s%u", word, number);
}

static void show_struct(spirv_reader *r, const spirv_type *type, keel_type *shown) {
    keel_field *fields = NEW_ARRAY(r->module->mem, keel_field, type->count);
    for (uint32_t i = 0; i < type->count; i++) {
        const spirv_member *member = &type->members[i];
        fields[i] = (keel_field){name_or(r, spirv_debug_name(r, type->id, i), "field", i),
                                 member->offset_bytes, spirv_reflect(r, member->type)};
    }
    shown->kind = type->count ? KEEL_TYPE_STRUCT : KEEL_TYPE_SCALAR;
    shown->name = name_or(r, spirv_debug_name(r, type->id, SPIRV_WHOLE), "struct", type->id);
    shown->count = type->count;
    shown->fields = fields;
}

static void show_elements(keel_type *shown, keel_type_kind kind, const keel_type *element,
                          uint32_t count, uint32_t stride_bytes) {
    shown->kind = kind;
    shown->element = element;
    shown->scalar = element->scalar;
    shown->count = count;
    shown->stride_bytes = stride_bytes;
}

static const keel_type *show_vector(spirv_reader *r, const spirv_type *scalar, uint32_t count) {
    keel_type *shown = NEW(r->module->mem, keel_type);
    show_elements(shown, KEEL_TYPE_VECTOR, spirv_reflect(r, scalar), count, scalar->align_bytes);
    shown->size_bytes = count * scalar->size_bytes;
    shown->name = arena_printf(r->module->mem, "vec%u<%s>", count, shown->element->name);
    return shown;
}

static void show_matrix(spirv_reader *r, const spirv_type *type, keel_type *shown) {
    const spirv_type *column = type->element, *scalar = column->element;
    bool by_rows = type->stride_bytes < column->size_bytes;
    const spirv_type *outer = by_rows ? column : type, *inner = by_rows ? type : column;
    show_elements(shown, KEEL_TYPE_MATRIX, show_vector(r, scalar, inner->count), outer->count,
                  outer->stride_bytes);
    shown->name = arena_printf(r->module->mem, "%smat%ux%u<%s>", by_rows ? "row_major " : "",
                               type->count, column->count, shown->element->element->name);
}

static void show_array(spirv_reader *r, const spirv_type *type, keel_type *shown) {
    show_elements(shown, KEEL_TYPE_ARRAY, spirv_reflect(r, type->element), type->count,
                  type->stride_bytes);
    const char *count = type->count ? arena_printf(r->mem, ", %u", type->count) : "";
    shown->name = arena_printf(r->module->mem, "array<%.255s%s>", shown->element->name, count);
}

const keel_type *spirv_reflect(spirv_reader *r, const spirv_type *type) {
    keel_type *shown = map_get(&r->reflections, &type, sizeof type);
    if (shown)
        return shown;

    shown = NEW(r->module->mem, keel_type);
    shown->size_bytes = type->size_bytes;
    switch (type->kind) {
    case KIND_VECTOR: *shown = *show_vector(r, type->element, type->count); break;
    case KIND_MATRIX: show_matrix(r, type, shown); break;
    case KIND_ARRAY: show_array(r, type, shown); break;
    case KIND_STRUCT: show_struct(r, type, shown); break;
    default: show_scalar(type, shown); break;
    }
    return *map_slot(r->mem, &r->reflections, &type, sizeof type) = shown;
}
