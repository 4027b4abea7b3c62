/* Constants, and the specialisation constants that the caller may set by name or by ID. */
#include "base/text.h"
#include "front/common/setting.h"
#include "front/spirv/row.h"

typedef struct setting {
    const char *value;
    size_t position;
    bool used;
} setting;

void spirv_take_settings(spirv_reader *r, const keel_constant *constants, size_t count) {
    for (size_t i = 0; i < count; i++) {
        setting given = {constants[i].value, i, false};
        *map_slot(r->mem, &r->settings, constants[i].name, strlen(constants[i].name)) =
            arena_copy(r->mem, &given, sizeof given);
    }
}

static setting *setting_named(const spirv_reader *r, const char *name) {
    return map_get(&r->settings, name, strlen(name));
}

void spirv_check_settings(spirv_reader *r, const keel_constant *constants, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (setting_named(r, constants[i].name)->used)
            continue;
        text known = text_new(r->mem);
        vec_each (name, &r->settable)
            text_printf(&known, "%s%s", known.size ? ", " : "", *name);
        arena_fail(r->mem, KEEL_BAD_INPUT,
                   "%s: error: there is no specialisation constant '%s'; it has %s", r->name,
                   constants[i].name, known.size ? known.data : "none");
    }
}

/* Of a setting by ID and one by name, the later counts. */
static ir_value *specialise(spirv_reader *r, const spirv_type *type, ir_value *fallback) {
    uint32_t id = r->instr.result_id;
    const uint32_t *number = spirv_decoration(r, id, SPIRV_WHOLE, SpvDecorationSpecId);
    if (!number)
        return fallback;
    const char *name = spirv_debug_name(r, id, SPIRV_WHOLE);
    const char *digits = arena_printf(r->mem, "%u", *number);
    vec_push(r->mem, &r->settable, *name ? arena_printf(r->mem, "%s (%s)", name, digits) : digits);

    setting *both[] = {setting_named(r, digits), *name ? setting_named(r, name) : NULL};
    const setting *last = NULL;
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        if (!both[i])
            continue;
        both[i]->used = true;
        last = last && last->position > both[i]->position ? last : both[i];
    }
    if (!last)
        return fallback;
    ir_value *value = setting_read(r->module, last->value, type->scalar, type->is_signed);
    if (!value)
        spirv_fail(r, "the constant %s is %s, which cannot be set to '%s'", vec_last(&r->settable),
                   type->scalar == IR_BOOL ? "bool" : spirv_reflect(r, type)->name, last->value);
    return value;
}

static spirv_value read_scalar(spirv_reader *r, const spirv_type *type) {
    SpvOp opcode = r->instr.opcode;
    bool is_number = opcode == SpvOpConstant || opcode == SpvOpSpecConstant;
    spirv_require(r, type->kind == KIND_SCALAR && is_number == (type->scalar != IR_BOOL),
                  "its result has the wrong type");
    uint64_t bits = is_number ? spirv_literal(r, type->scalar)
                              : opcode == SpvOpConstantTrue || opcode == SpvOpSpecConstantTrue;
    spirv_value value = spirv_new_value(r, type);
    value.scalars[0] = ir_module_const(r->module, type->scalar, bits);
    if (opcode >= SpvOpSpecConstantTrue)
        value.scalars[0] = specialise(r, type, value.scalars[0]);
    return value;
}

static void read_operation(spirv_reader *r) {
    uint32_t opcode = spirv_word(r);
    const spirv_row *row = spirv_row_in(SPIRV_ARITHMETIC_ROWS, opcode);
    row = row ? row : spirv_row_in(SPIRV_COMPOSITE_ROWS, opcode);
    if (!row)
        spirv_fail(r, "%s cannot make a constant", spirv_name_of(r, "Op", opcode));
    spirv_run_row(r, row);
}

static void note_group_size(spirv_reader *r) {
    uint32_t id = r->instr.result_id;
    const uint32_t *builtin = spirv_decoration(r, id, SPIRV_WHOLE, SpvDecorationBuiltIn);
    if (!builtin || *builtin != SpvBuiltInWorkgroupSize)
        return;
    r->group_size = r->ids[id].value;
    spirv_require(r, r->group_size->type->scalar == IR_I32 && r->group_size->type->count == 3,
                  "a workgroup's size is three 32-bit integers");
}

void spirv_read_constant(spirv_reader *r) {
    const spirv_type *type = spirv_result_type(r);
    switch (r->instr.opcode) {
    case SpvOpUndef:
    case SpvOpConstantNull: spirv_result(r, spirv_zero(r, type)); break;
    case SpvOpConstantComposite:
    case SpvOpSpecConstantComposite: spirv_result(r, spirv_construct(r, type)); break;
    case SpvOpSpecConstantOp: read_operation(r); break;
    default: spirv_result(r, read_scalar(r, type)); break;
    }
    note_group_size(r);
}
