/* Stores the first contents of the variables that are still in memory: a function's own at its
 * start, and the module's at the start of the entry point. */
#include "opt/access.h"
#include "opt/pass.h"

void opt_store_init(ir_builder *b, ir_var *var) {
    var->read_only = false;
    var->align_bytes = MAX(var->align_bytes, opt_align_after(0, var->size_bytes));
    for (uint64_t at = 0; at < var->size_bytes;) {
        uint64_t left = var->size_bytes - at;
        ir_type type = left >= 4 ? IR_I32 : left >= 2 ? IR_I16 : IR_I8;
        ir_pointer to = {&var->value,
                         ir_const_u32(b, (uint32_t)at),
                         NULL,
                         {IR_SPACE_LOCAL, .align_bytes = opt_align_after(var->align_bytes, at)}};
        if (to.access.align_bytes < ir_type_bytes(type))
            type = to.access.align_bytes == 2 ? IR_I16 : IR_I8;

        ir_value *values[OPT_MAX_ACCESS_VALUES];
        uint32_t count = (uint32_t)MIN(left / ir_type_bytes(type), COUNT_OF(values));
        for (uint32_t i = 0; i < count; i++, at += ir_type_bytes(type))
            values[i] = ir_const(b, type, ir_initial_bits(var, at, type));
        ir_store(b, to, values, count);
    }
    var->init = NULL;
}

static bool lower_used(ir_func *func, ir_func *entry_func) {
    bool progress = false;
    ir_each_block (block, func) {
        ir_each_instr (instr, block) {
            /* A table was invariant only while it needed no stores. */
            if (instr->op == IR_LOAD && instr->access.space == IR_SPACE_LOCAL)
                instr->access.invariant = false;
            for (uint32_t i = 0; i < instr->src_count; i++) {
                ir_var *var = instr->src[i]->kind == IR_VALUE_VAR ? instr->src[i]->var : NULL;
                if (!var || !var->init || var->space != IR_SPACE_LOCAL)
                    continue;
                ir_builder b = ir_before((var->owner ? func : entry_func)->first->first);
                opt_store_init(&b, var);
                progress = true;
            }
        }
    }
    return progress;
}

bool opt_lower_inits(ir_func *entry_func, const opt_context *context) {
    bool progress = false;
    vec_each (func, &context->module->funcs)
        progress |= lower_used(*func, entry_func);
    return progress;
}
