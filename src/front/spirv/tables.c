/* Finds a function's variables that only ever hold one constant array.
 *
 * SPIR-V can index only memory at run time, so compilers store a constant array to a variable
 * before each look-up. Such a variable becomes one table, and the store is dropped. */
#include "front/spirv/function.h"

typedef struct candidate {
    uint32_t id, constant_id;
    bool changes;
} candidate;

static candidate *candidate_of(const spirv_function *function, uint32_t pointer_id) {
    return map_get(&function->tables, &pointer_id, sizeof pointer_id);
}

static void follow(spirv_reader *r, candidate *variable) {
    uint32_t id = r->instr.result_id;
    if (variable)
        *map_slot(r->mem, &r->function->tables, &id, sizeof id) = variable;
}

static void note_store(spirv_reader *r, candidate *variable, uint32_t pointer_id) {
    uint32_t value_id = spirv_word(r);
    const spirv_id *value = spirv_find(r, value_id);
    bool is_table = value->kind == ID_VALUE && !value->value->function &&
                    value->value->type->kind == KIND_ARRAY;
    variable->changes |= !is_table || pointer_id != variable->id ||
                         (variable->constant_id && variable->constant_id != value_id);
    variable->constant_id = value_id;
}

void spirv_note_table_use(spirv_reader *r) {
    SpvOp opcode = r->instr.opcode;
    uint32_t first = spirv_words_left(r) ? spirv_word(r) : 0;
    candidate *variable = candidate_of(r->function, first);
    if (opcode == SpvOpVariable) {
        variable = NEW(r->mem, candidate);
        variable->id = r->instr.result_id;
        follow(r, variable);
        if (spirv_words_left(r))
            note_store(r, variable, variable->id);
    } else if (opcode == SpvOpAccessChain || opcode == SpvOpInBoundsAccessChain) {
        follow(r, variable);
    } else if (opcode == SpvOpStore && variable) {
        note_store(r, variable, first);
    } else if (opcode == SpvOpCopyMemory || opcode == SpvOpCopyObject ||
               opcode == SpvOpFunctionCall || opcode == SpvOpExtInst) {
        for (uint32_t at = r->instr.start + 1; at < r->instr.end; at++)
            if ((variable = candidate_of(r->function, r->words[at])))
                variable->changes = true;
    }
}

uint32_t spirv_table_in(const spirv_reader *r, uint32_t variable_id) {
    const candidate *variable = candidate_of(r->function, variable_id);
    return variable && !variable->changes ? variable->constant_id : 0;
}
