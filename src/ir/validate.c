#include "ir/validate.h"

#include "ir/analysis.h"
#include "ir/interface.h"
#include "ir/text.h"
#include "ir/words.h"

enum {
    MAX_ACCESS_VALUES = 4,
    MAX_ALIGN_BYTES = 1 << 16,
    MAX_VARIABLE_BYTES = 1 << 30, /* But for buffers. */
    MAX_GROUP_SIZE = 1 << 16,     /* In one dimension; devices have their own, lower limits. */
    MAX_LOOP_DEPTH = 256,
};

typedef struct validator {
    ir_module *module;
    ir_fault_handler *handler;
    void *context;
    /* What is being checked. `object` is the innermost. */
    const void *object;
    const char *name;
    const ir_instr *instr;
    bool *is_entry;           /* By function id. */
    const ir_value **defined; /* By id. */
    uint32_t *positions;      /* By id: the place of a value's instruction in its function. */
    map globals;              /* By their parameters' names. */
} validator;

static void require(validator *v, bool holds, const char *message) {
    if (holds)
        return;
    if (v->handler)
        v->handler(v->context, v->object, message);
    text line = text_new(v->module->mem);
    if (v->instr) {
        text_printf(&line, "\n    ");
        ir_print_instr(&line, v->instr);
    }
    arena_fail(v->module->mem, KEEL_BAD_INPUT, "invalid IR in %s: %s%s", v->name, message,
               line.data);
}

static void look_at(validator *v, const void *object, const ir_instr *instr) {
    v->object = object;
    v->instr = instr;
}

/* ---- One instruction ---- */

static bool fits_letter(const ir_instr *instr, char letter, ir_type type) {
    switch (letter) {
    case '.': return type != IR_VOID;
    case 'I': return ir_type_is_int(type);
    case 'F': return ir_type_is_float(type);
    case 'X': return type != IR_REF && ir_type_bits(type) == ir_type_bits(instr->type);
    default: return type == ir_letter_type(instr, letter) || (letter == 'B' && type == IR_REF);
    }
}

static bool fits_count(const char *letters, uint32_t count) {
    size_t length = strcspn(letters, ":");
    return length && letters[length - 1] == '*' ? count >= length - 2 : count == length;
}

static void check_signature(validator *v, const ir_instr *instr) {
    const ir_op_info *info = &IR_OPS[instr->op];
    require(v, info->types >> instr->type & 1, "the operation does not take this type");
    require(v, fits_count(info->signature, instr->result_count), "wrong number of results");
    require(v, fits_count(strchr(info->signature, ':') + 1, instr->src_count),
            "wrong number of sources");
    for (uint32_t i = 0; i < instr->result_count; i++)
        require(v, fits_letter(instr, ir_result_letter(instr->op, i), instr->results[i].type),
                "a result has the wrong type");
    for (uint32_t i = 0; i < instr->src_count; i++) {
        const ir_value *src = instr->src[i];
        require(v, src, "a source is missing");
        require(v, fits_letter(instr, ir_src_letter(instr->op, i), src->type),
                "a source has the wrong type");
        require(v, src->kind != IR_VALUE_CONST || src->type != IR_REF,
                "a reference cannot be a constant");
        require(v,
                src->kind != IR_VALUE_VAR || !src->var->owner ||
                    src->var->owner == instr->block->func,
                "the variable belongs to another function");
        require(v, src->kind != IR_VALUE_FUNC || !v->is_entry[src->func->id],
                "only a launch calls an entry point");
    }
}

static const ir_var *base_var(const ir_instr *instr) {
    return instr->src[IR_BASE]->kind == IR_VALUE_VAR ? instr->src[IR_BASE]->var : NULL;
}

static void check_access(validator *v, const ir_instr *instr) {
    ir_access access = instr->access;
    const ir_var *var = base_var(instr);
    uint32_t count = ir_access_count(instr);
    require(v, count >= 1 && count <= MAX_ACCESS_VALUES, "an access moves 1 to 4 values");
    require(v, is_pow2(access.align_bytes) && access.align_bytes <= 16,
            "an access needs an alignment of 1, 2, 4, 8 or 16");
    require(v, !var || var->space == access.space, "the variable lies in another space");
    require(v, instr->src[IR_BASE]->type != IR_REF || access.space != IR_SPACE_GENERIC,
            "a generic access takes a raw address");
    if (ir_has(instr, OP_WRITES))
        require(v, access.space != IR_SPACE_PARAM && !access.invariant && !(var && var->read_only),
                "this memory is read-only");
}

static void check_call(validator *v, const ir_instr *call) {
    if (call->src[0]->kind != IR_VALUE_FUNC)
        return;
    const ir_func *callee = call->src[0]->func;
    require(v, call->src_count - 1 == callee->param_count, "wrong number of arguments");
    require(v, call->result_count == callee->result_types.count, "wrong number of results");
    for (uint32_t i = 0; i < callee->param_count; i++)
        require(v, call->src[1 + i]->type == callee->params[i].type,
                "an argument has the wrong type");
    for (uint32_t i = 0; i < call->result_count; i++)
        require(v, call->results[i].type == callee->result_types.items[i],
                "a result has the wrong type");
}

static void check_ret(validator *v, const ir_instr *ret) {
    const ir_func *func = ret->block->func;
    require(v, ret->src_count == func->result_types.count, "wrong number of results");
    for (uint32_t i = 0; i < ret->src_count; i++)
        require(v, ret->src[i]->type == func->result_types.items[i], "a result has the wrong type");
}

static void check_combiner(validator *v, const ir_instr *instr, ir_combiner forbidden) {
    bool needs_integers = instr->variant >= IR_COMBINE_UMIN && instr->variant <= IR_COMBINE_XOR;
    require(v, instr->variant != forbidden && (!needs_integers || ir_type_is_int(instr->type)),
            "the operation does not combine values in this way");
}

static void check_instr(validator *v, const ir_instr *instr) {
    check_signature(v, instr);
    require(v, !instr->location.line || instr->location.file < v->module->files.count,
            "the line is in a file that the module does not list");
    require(v, ir_has(instr, OP_ENDS_BLOCK) == !instr->next,
            "a block ends with a jump, branch, ret, exit or trap, and only there");
    if (ir_is_access(instr))
        check_access(v, instr);

    switch (instr->op) {
    case IR_PHI:
        require(v, !instr->prev || instr->prev->op == IR_PHI, "phis come first in a block");
        require(v, instr->src_count && instr->src_count == instr->block->preds.count,
                "a phi has one source for each predecessor");
        break;
    case IR_ARRAY_LENGTH:
        require(v, !base_var(instr) || base_var(instr)->space == IR_SPACE_GLOBAL,
                "only a buffer has a length");
        break;
    case IR_ADDRESS_OF:
    case IR_FROM_GENERIC:
        require(v, !base_var(instr) || base_var(instr)->space == instr->access.space,
                "the variable lies in another space");
        require(v, instr->type == ir_address_type(instr->access.space),
                "addresses in this space have another type");
        break;
    case IR_ATOMIC: check_combiner(v, instr, IR_COMBINE_MUL); break;
    case IR_REDUCE:
    case IR_INCLUSIVE_SCAN:
    case IR_EXCLUSIVE_SCAN: check_combiner(v, instr, IR_COMBINE_EXCHANGE); break;
    case IR_CALL: check_call(v, instr); break;
    case IR_RET: check_ret(v, instr); break;
    default: break;
    }
}

/* ---- Control flow ---- */

static void check_edges(validator *v, const ir_block *block) {
    look_at(v, block->last, block->last);
    ir_op op = block->last->op;
    require(v,
            !!block->succs[0] == (op == IR_JUMP || op == IR_BRANCH) &&
                !!block->succs[1] == (op == IR_BRANCH),
            "wrong number of targets");
    require(v, op != IR_BRANCH || block->succs[0] != block->succs[1], "a branch's targets differ");
    ir_each_succ (succ, block) {
        require(v, succ != block->func->first, "the first block has no predecessor");
        require(v, succ->prev && succ->prev->next == succ, "the target is not in the function");
        uint32_t index = ir_pred_index(succ, block);
        require(v, index < succ->preds.count && succ->preds.items[index] == block,
                "the target does not list this edge");
    }
    vec_each (pred, &block->preds)
        require(v, (*pred)->succs[0] == block || (*pred)->succs[1] == block,
                "a predecessor has no edge to this block");
}

static void check_reachable(validator *v, ir_func *func) {
    const bool *reachable = ir_find_reachable(func);
    ir_each_block (block, func) {
        look_at(v, block, block->first);
        require(v, reachable[block->index], "the block cannot be reached");
    }
}

static void check_back_edge(validator *v, const ir_block *latch, const ir_block *header) {
    require(v,
            header->preds.count == 2 && header->preds.items[IR_FROM_PREHEADER] == header->prev &&
                header->preds.items[IR_FROM_LATCH] == latch && header->prev->last->op == IR_JUMP,
            "a loop's header is entered only by a jump from the block before it, and by one latch");
    require(v, latch->loop && latch->loop->header == header, "loops nest, and share no latch");
    require(v, latch->loop->depth <= MAX_LOOP_DEPTH, "loops nest at most 256 deep");
}

static void check_structure(validator *v, ir_func *func) {
    ir_require(func, IR_LOOPS);
    ir_each_block (block, func) {
        look_at(v, block->last, block->last);
        ir_each_succ (succ, block) {
            if (succ->index <= block->index)
                check_back_edge(v, block, succ);
            else if (succ->loop && !ir_loop_contains(succ->loop, block))
                require(v, succ->loop->header == succ && succ->prev == block,
                        "a loop is entered only by its header");
        }
    }
}

/* ---- Values ---- */

static void define(validator *v, const ir_func *func, const ir_value *value, uint32_t position) {
    require(v, value->type != IR_VOID, "a value cannot be void");
    require(v, value->id < func->value_count && !v->defined[value->id], "two values share an id");
    v->defined[value->id] = value;
    v->positions[value->id] = position;
    ir_each_use (use, value)
        require(v, use->instr->block && use->instr->src[ir_use_index(use)] == value,
                "a value lists a use that is gone");
}

static void check_use(validator *v, const ir_use *use, uint32_t position) {
    const ir_value *value = use->instr->src[ir_use_index(use)];
    const ir_block *block = ir_use_block(use);
    if (!ir_is_ssa(value))
        return;
    require(v, value->id < block->func->value_count && v->defined[value->id] == value,
            "a source is not defined in this function");
    if (value->kind == IR_VALUE_PARAM)
        return;
    const ir_block *home = value->instr->block;
    bool in_order = home != block || use->instr->op == IR_PHI || v->positions[value->id] < position;
    require(v, ir_dominates(home, block) && in_order, "a source's definition does not dominate it");
    require(v, !home->loop || ir_loop_contains(home->loop, block),
            "a value leaves its loop only through a phi");
}

static void check_blocks(validator *v, ir_func *func) {
    uint32_t position = 0;
    ir_each_block (block, func) {
        look_at(v, block, NULL);
        require(v, block->last, "a block is empty");
        ir_each_instr (instr, block) {
            look_at(v, instr, instr);
            require(v, instr->block == block, "the instruction names another block");
            check_instr(v, instr);
            for (uint32_t i = 0; i < instr->result_count; i++)
                define(v, func, &instr->results[i], position);
            position++;
        }
        check_edges(v, block);
    }
}

static void check_func(validator *v, ir_func *func) {
    arena *scratch = arena_scratch(v->module->mem);
    v->name = func->name;
    v->defined = NEW_ARRAY(scratch, const ir_value *, func->value_count);
    v->positions = NEW_ARRAY(scratch, uint32_t, func->value_count);
    look_at(v, func, NULL);
    require(v, func->frame_bytes <= MAX_VARIABLE_BYTES, "the frame is larger than 1 GiB");
    for (uint32_t i = 0; i < func->param_count; i++)
        define(v, func, &func->params[i], 0);
    check_blocks(v, func);
    check_reachable(v, func);
    if (func->structured)
        check_structure(v, func);

    ir_require(func, IR_DOMINANCE | IR_LOOPS);
    uint32_t position = 0;
    ir_each_block (block, func) {
        ir_each_instr (instr, block) {
            look_at(v, instr, instr);
            for (uint32_t i = 0; i < instr->src_count; i++)
                check_use(v, &instr->src_uses[i], position);
            position++;
        }
    }
}

/* ---- Declarations ---- */

static bool lies_within(uint64_t offset_bytes, const keel_type *part, const keel_type *whole) {
    return offset_bytes <= whole->size_bytes &&
           part->size_bytes <= whole->size_bytes - offset_bytes;
}

static void check_type(validator *v, const keel_type *type) {
    static const uint8_t SCALAR_BYTES[] = {
        [KEEL_I8] = 1,  [KEEL_U8] = 1,  [KEEL_I16] = 2, [KEEL_U16] = 2,
        [KEEL_I32] = 4, [KEEL_U32] = 4, [KEEL_I64] = 8, [KEEL_U64] = 8,
        [KEEL_F16] = 2, [KEEL_F32] = 4, [KEEL_F64] = 8,
    };
    look_at(v, type, NULL);
    v->name = type->name;
    if (type->kind == KEEL_TYPE_SCALAR) {
        require(v, !type->scalar || type->size_bytes == SCALAR_BYTES[type->scalar],
                "the scalar has another size");
    } else if (type->kind == KEEL_TYPE_STRUCT) {
        require(v, type->count, "a struct needs a field");
        for (uint64_t i = 0; i < type->count; i++)
            require(v, lies_within(type->fields[i].offset_bytes, type->fields[i].type, type),
                    "a field lies outside its struct");
    } else {
        uint64_t last_bytes;
        require(v, type->element && type->element->size_bytes, "the type needs a sized element");
        require(v, type->stride_bytes >= type->element->size_bytes, "the elements overlap");
        require(v,
                type->count
                    ? !__builtin_mul_overflow(type->count - 1, type->stride_bytes, &last_bytes) &&
                          lies_within(last_bytes, type->element, type)
                    : type->kind == KEEL_TYPE_ARRAY,
                "the elements do not fit the type's size");
    }
}

static void check_var(validator *v, const ir_var *var) {
    const keel_parameter *parameter = var->parameter;
    look_at(v, var, NULL);
    v->name = var->name;
    require(v, is_pow2(var->align_bytes) && var->align_bytes <= MAX_ALIGN_BYTES,
            "a variable's alignment is a power of two up to 65536");
    require(v, var->space == IR_SPACE_GLOBAL || var->size_bytes <= MAX_VARIABLE_BYTES,
            "the variable is larger than 1 GiB");
    require(v, var->space == IR_SPACE_LOCAL || !var->owner,
            "only a local variable belongs to a function");
    require(v, var->space == IR_SPACE_LOCAL || ir_is_global(var) || !var->init,
            "only a local variable or a global has first contents");
    require(v, var->space == IR_SPACE_SHARED || !var->zeroed, "only a shared variable is zeroed");
    require(v, !var->dynamic || (var->space == IR_SPACE_SHARED && !var->zeroed && !var->size_bytes),
            "a dynamic variable is shared, of size 0, and not zeroed");
    vec_each (pointer, &var->pointers) {
        require(v,
                ir_is_global(var) && var->size_bytes >= 8 &&
                    pointer->offset_bytes <= var->size_bytes - 8,
                "a pointer lies within a global");
        require(v, map_get(&v->globals, pointer->target, strlen(pointer->target)),
                "a pointer names a global");
    }
    if (!parameter) {
        require(v, var->space == IR_SPACE_SHARED || var->space == IR_SPACE_LOCAL,
                "a variable that is no parameter is shared or local");
        return;
    }
    bool in_bytes = parameter->kind == KEEL_PARAMETER_BYTES;
    require(v, parameter->name && parameter->type, "a parameter has a name and a type");
    require(v, var->space == (in_bytes ? IR_SPACE_PARAM : IR_SPACE_GLOBAL),
            "a buffer is global, and launch bytes are in the param space");
    require(v, !in_bytes || parameter->offset_bytes <= MAX_VARIABLE_BYTES,
            "the offset is larger than 1 GiB");
    require(v,
            !ir_is_global(var) ||
                map_get(&v->globals, parameter->name, strlen(parameter->name)) == var,
            "two globals have this name");
    require(v,
            (!in_bytes && !ir_is_global(var)) ||
                parameter->type->size_bytes <= MAX(var->size_bytes, 1),
            "the type is larger than its variable");
}

static void check_entry(validator *v, const ir_entry *entry, map *names) {
    look_at(v, entry, NULL);
    v->name = entry->name;
    void **seen = map_slot(arena_scratch(v->module->mem), names, entry->name, strlen(entry->name));
    require(v, !*seen, "two entry points have this name");
    *seen = v;
    require(v, !entry->func->param_count && !entry->func->result_types.count,
            "an entry point has no parameters and no results");
    require(v, MAX(entry->shared_bytes, entry->private_bytes) <= MAX_VARIABLE_BYTES,
            "the entry point's memory is larger than 1 GiB");
    for (uint32_t i = 0; i < COUNT_OF(entry->group_size); i++)
        require(v,
                !entry->group_size[i] == !entry->group_size[0] &&
                    entry->group_size[i] <= MAX_GROUP_SIZE,
                "a workgroup's sizes are all zero, or all from 1 to 65536");
}

void ir_validate_with(ir_module *module, ir_fault_handler *handler, void *context) {
    validator v = {.module = module, .handler = handler, .context = context};
    v.is_entry = NEW_ARRAY(arena_scratch(module->mem), bool, module->func_count);
    vec_each (entry, &module->entries)
        v.is_entry[(*entry)->func->id] = true;
    vec_each (var, &module->vars) {
        const char *name = ir_is_global(*var) ? (*var)->parameter->name : NULL;
        if (name)
            *map_slot(arena_scratch(module->mem), &v.globals, name, strlen(name)) = *var;
    }
    vec_each (var, &module->vars)
        check_var(&v, *var);
    ir_type_list types = ir_list_types(module);
    vec_each (type, &types.types)
        check_type(&v, *type);
    vec_each (func, &module->funcs) {
        vec_each (var, &(*func)->vars)
            check_var(&v, *var);
        check_func(&v, *func);
    }
    map entry_names = {0};
    vec_each (entry, &module->entries)
        check_entry(&v, *entry, &entry_names);
}

void ir_validate(ir_module *module) {
    ir_validate_with(module, NULL, NULL);
}
