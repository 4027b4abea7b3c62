#include "front/spirv/row.h"

#include <assert.h>

static bool has_class(const spirv_type *type, char letter) {
    if (!spirv_is_scalar_or_vector(type))
        return false;
    return strchr("FfV", letter)   ? ir_type_is_float(type->scalar)
           : strchr("IiW", letter) ? ir_type_is_int(type->scalar)
                                   : !strchr("BbC", letter) || type->scalar == IR_BOOL;
}

static bool is_pair(const spirv_type *type) {
    return type->kind == KIND_STRUCT && type->count == 2 &&
           spirv_is_scalar_or_vector(type->members[0].type) &&
           type->members[0].type->scalar_count == type->members[1].type->scalar_count;
}

static bool fits(const spirv_call *call, const spirv_type *type, char letter) {
    const spirv_type *result = call->result.type;
    switch (letter) {
    case '.': return !spirv_is_large(type) && type->kind != KIND_VOID;
    case 'T': return type->plain == result->plain;
    case '=': return call->arg_count && type->plain == call->args[call->arg_count - 1].type->plain;
    case 'M': return type->kind == KIND_MATRIX;
    case 'S': return is_pair(type);
    case 'f':
    case 'i':
    case 'b': return has_class(type, letter) && type->kind == KIND_SCALAR;
    default:
        return has_class(type, letter) && (strchr("VWCN", letter) || type->count == result->count);
    }
}

static void read_operands(spirv_reader *r, spirv_call *call) {
    const char *signature = call->row->signature;
    spirv_require(r, fits(call, call->result.type, *signature), "its result has the wrong type");
    for (const char *letter = signature + 2; *letter; letter++) {
        if (*letter == 'g') {
            spirv_require(r, spirv_constant(r) == SpvScopeSubgroup, "its scope must be a subgroup");
        } else if (*letter == 'o') {
            call->group_operation = spirv_word(r);
        } else {
            spirv_value operand = spirv_operand(r);
            if (!fits(call, operand.type, *letter))
                spirv_fail(r, "%%%u has the wrong type", r->words[r->instr.next - 1]);
            call->args[call->arg_count++] = operand;
        }
    }
}

static ir_value *run_on_component(const spirv_call *call, uint32_t index) {
    ir_value *x[SPIRV_MAX_ARGUMENTS] = {0};
    for (uint32_t i = 0; i < call->arg_count; i++)
        x[i] = call->args[i].scalars[call->args[i].type->kind == KIND_SCALAR ? 0 : index];
    if (call->row->formula)
        return call->row->formula(&call->m, x);
    if (call->row->each)
        return call->row->each(call, &call->m, x);
    assert(call->arg_count);
    return calc_compute(&call->m, call->row->op, call->args[0].type->scalar, x, call->arg_count);
}

/* The type whose float mode counts. */
static ir_type leading_scalar(const spirv_call *call) {
    ir_type result = call->result.type->scalar;
    return ir_type_is_float(result) || !call->arg_count ? result : call->args[0].type->scalar;
}

void spirv_run_row(spirv_reader *r, const spirv_row *row) {
    if (row->read) {
        row->read(r, row);
        return;
    }
    spirv_call call = {r, row, .result.type = spirv_result_type(r)};
    read_operands(r, &call);
    call.m = spirv_calc(r, leading_scalar(&call));
    call.m.is_signed = row->is_signed;
    call.result = spirv_new_value(r, call.result.type);
    ir_value **out = call.result.scalars;
    if (row->whole) {
        row->whole(&call, &call.m, out);
    } else if (row->vector_formula) {
        assert(call.arg_count);
        ir_value **args[] = {call.args[0].scalars, call.args[1].scalars, call.args[2].scalars};
        row->vector_formula(&call.m, args, call.args[0].type->count, out);
    } else {
        for (uint32_t i = 0; i < call.result.type->scalar_count; i++)
            out[i] = run_on_component(&call, i);
    }
    spirv_result(r, call.result);
}

const spirv_row *spirv_row_in(const spirv_row *table, uint32_t opcode) {
    while (table->opcode && table->opcode != opcode)
        table++;
    return table->opcode ? table : NULL;
}

bool spirv_run_instr(spirv_reader *r) {
    const spirv_row *const tables[] = {SPIRV_MEMORY_ROWS,    SPIRV_POINTER_ROWS,
                                       SPIRV_COMPOSITE_ROWS, SPIRV_ARITHMETIC_ROWS,
                                       SPIRV_SYNC_ROWS,      SPIRV_SUBGROUP_ROWS};
    void **known = map_slot(r->mem, &r->rows, &r->instr.opcode, sizeof r->instr.opcode);
    for (size_t i = 0; !*known && i < COUNT_OF(tables); i++)
        *known = (void *)spirv_row_in(tables[i], r->instr.opcode);
    if (!*known)
        return false;
    spirv_run_row(r, *known);
    return true;
}
