/* Instruction selection: the walk over a function, and all that is not arithmetic, memory or lanes.
 * Each IR instruction is selected alone, and may fold in those that feed it; what that leaves
 * unused is removed afterwards. */
#include "back/sass/select.h"

#include "hw/nv_chip.h"
#include "isa/sass_abi.h"

/* ---- What is native ---- */

static bool is_native_atomic(const ir_instr *instr) {
    ir_space space = instr->access.space;
    if (space == IR_SPACE_LOCAL || ir_type_bits(instr->type) < 32)
        return false;
    if (instr->op == IR_COMPARE_SWAP || instr->variant == IR_COMBINE_EXCHANGE)
        return true;
    if (ir_type_is_float(instr->type))
        return space == IR_SPACE_GLOBAL && instr->variant == IR_COMBINE_ADD;
    return space == IR_SPACE_GLOBAL || instr->type == IR_I32;
}

bool sass_is_native(const ir_instr *instr) {
    switch (instr->op) {
    case IR_ATOMIC:
    case IR_COMPARE_SWAP: return is_native_atomic(instr);
    case IR_UDIV:
    case IR_UREM:
    case IR_SDIV:
    case IR_SREM:
    case IR_INCLUSIVE_SCAN:
    case IR_EXCLUSIVE_SCAN: return false;
    case IR_REDUCE:
        return instr->type == IR_I32 && instr->variant != IR_COMBINE_MUL &&
               ir_is_const(instr->src[0], UINT32_MAX);
    case IR_FNEG:
    case IR_FABS:
    case IR_FADD:
    case IR_FSUB:
    case IR_FMUL:
    case IR_FFMA: return instr->type != IR_F16 || !(instr->mode.rounding || instr->mode.flush);
    case IR_LOAD:
    case IR_STORE:
    case IR_PHI:
    case IR_SELECT:
    case IR_SHUFFLE:
    case IR_BITCAST:
    case IR_URESIZE:
    case IR_SRESIZE:
    case IR_FRESIZE: return true;
    case IR_UTOF: /* From a word to f32 is four times as quick as from less. */
    case IR_STOF: return instr->type != IR_F32 || ir_type_bits(instr->src[0]->type) >= 32;
    case IR_FTOU:
    case IR_FTOS: return instr->src[0]->type != IR_F16;
    default: {
        unsigned bits = ir_type_bits(instr->type);
        return !ir_has(instr, OP_LIBRARY) && bits != 8 && bits != 16;
    }
    }
}

bool sass_is_native_before_ampere(const ir_instr *instr) {
    return instr->op != IR_REDUCE && instr->op != IR_PACK_BF16 && instr->op != IR_QUICK_TANH &&
           sass_is_native(instr);
}

/* ---- System values ---- */

static arg read_clock(selector *s, sass_special which) {
    return PAIR(s, SASS_CS2R, .src = {arg_literal(sass_register(SASS_SPECIAL, which))},
                .mod.type = SASS_U64, .writes = MEMORY_ALL);
}

static arg select_slot(selector *s) {
    arg place = WORD(s, SASS_SHF, .src = {NO_ARG, arg_number(8), select_special(s, SASS_SR_VIRTID)},
                     .mod = {.type = SASS_U32, .right = 1, .high = 1});
    return select_bits(s, place, arg_number(0x7f), NO_ARG, TABLE_A & TABLE_B);
}

static arg select_system(selector *s, ir_system_value which) {
    if (which <= IR_LOCAL_ID_Z)
        return select_special(s, SASS_SR_TID_X + (which - IR_LOCAL_ID_X));
    if (which <= IR_GROUP_ID_Z)
        return select_special(s, SASS_SR_CTAID_X + (which - IR_GROUP_ID_X));
    if (which <= IR_GROUP_SIZE_Z)
        return arg_bank(s->kernel->abi->group_size + 4 * (which - IR_GROUP_SIZE_X));
    if (which <= IR_GROUP_COUNT_Z)
        return arg_bank(s->kernel->abi->group_count + 4 * (which - IR_GROUP_COUNT_X));
    if (which == IR_LANE)
        return select_special(s, SASS_SR_LANEID);
    if (which == IR_PROCESSOR)
        return select_special(s, SASS_SR_VIRTUALSMID);
    if (which == IR_SLOT)
        return select_slot(s);
    if (which == IR_PROCESSOR_COUNT)
        return arg_bank(s->kernel->abi->processor_count);
    if (which == IR_SLOT_COUNT)
        return arg_number(nv_chip_for_sm(s->kernel->sm)->max_warps_per_sm);
    if (which == IR_FRAME_BASE)
        return WORD(s, SASS_MOV,
                    .src = {arg_literal(sass_register(SASS_R, SASS_ABI_STACK_REGISTER))},
                    .flags = MIR_CONSTANT);
    uint32_t private_bytes = (uint32_t)align_up(s->kernel->entry->private_bytes, 16);
    return WORD(s, SASS_IADD3,
                .src = {arg_bank(s->kernel->abi->stack_pointer), arg_number(-private_bytes)});
}

/* ---- Calls ---- */

typedef struct signature {
    VEC(mir_operand) operands;
    uint32_t result_count;
    unsigned next_register;
} signature;

static void add_fixed(selector *s, signature *sig, mir_operand operand, unsigned reg) {
    operand.fixed = true;
    operand.reg = (uint16_t)MIN(reg, SASS_RZ); /* Too many then fail in the allocator. */
    vec_push(s->mir->mem, &sig->operands, operand);
}

static void add_words(selector *s, signature *sig, mir_operand operand) {
    unsigned reg = (unsigned)align_up(MAX(sig->next_register, CALL_FIRST_ARGUMENT), operand.count);
    add_fixed(s, sig, operand, reg);
    sig->next_register = reg + operand.count;
}

/* Predicates travel as words. */
static void send(selector *s, signature *sig, ir_value *const *values, uint32_t count) {
    sig->next_register = 0;
    for (uint32_t i = 0; i < count; i++) {
        arg x = arg_of(s, values[i]);
        if (values[i]->type == IR_BOOL)
            x = select_choice(s, x, arg_number(1), arg_number(0));
        add_words(s, sig, arg_copy(s, x));
    }
}

static void expect(selector *s, signature *sig, const ir_value *values, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        s->args[values[i].id] = arg_new(s, FILE_REGISTER, words_of(values[i].type));
        add_words(s, sig, arg_operand(s->args[values[i].id], SLOT_HIDDEN));
    }
    sig->result_count = sig->operands.count;
}

static void receive(selector *s, const ir_value *values, uint32_t count) {
    for (const ir_value *value = values; value < values + count; value++)
        if (value->type == IR_BOOL)
            s->args[value->id] = PREDICATE(
                s, SASS_ISETP, .src = {s->args[value->id], arg_number(0)}, .mod.compare = SASS_NE);
}

static void set_signature(mir_instr *instr, const signature *sig) {
    instr->operands = sig->operands.items;
    instr->operand_count = sig->operands.count;
    instr->result_count = sig->result_count;
}

/* Adds a result that nothing reads, for each register that the callee uses beside its results. */
static void expect_clobbers(selector *s, signature *sig, const ir_func *callee) {
    sass_func *const *compiled = s->kernel->funcs.items;
    while ((*compiled)->ir != callee)
        compiled++;
    for (unsigned file = 0; file < FILE_STACK; file++)
        for (uint32_t reg = 0; reg < (*compiled)->mir.used_count[file]; reg++) {
            bool is_result = reg >= CALL_FIRST_ARGUMENT && reg < sig->next_register;
            if (file == FILE_REGISTER && (is_result || reg == SASS_ABI_STACK_REGISTER))
                continue;
            mir_value lost = mir_value_new(s->mir, file);
            *mir_info(s->mir, lost) =
                (mir_value_info){.file = (uint8_t)file, .fleeting = true, .fixed = true, reg};
            vec_push(s->mir->mem, &sig->operands, (mir_operand){{lost}, 1, .slot = SLOT_HIDDEN});
        }
    sig->result_count = sig->operands.count;
}

static void select_call(selector *s, const ir_instr *instr) {
    /* Lanes may return at different times, and a shader could see that. */
    bool is_rare = ir_is_rare_call(instr), regathers = s->kernel->has_shader_subgroups && !is_rare;
    arg lanes = regathers ? select_ballot(s, arg_bool(true)) : NO_ARG;

    signature sig = {0};
    expect(s, &sig, instr->results, instr->result_count);
    if (is_rare)
        expect_clobbers(s, &sig, instr->src[0]->func);
    send(s, &sig, instr->src + 1, instr->src_count - 1);
    const ir_value *target = instr->src[0];
    if (target->kind != IR_VALUE_FUNC)
        add_fixed(s, &sig, arg_copy(s, arg_of(s, target)), CALL_TARGET_REGISTER);
    set_signature(EMIT(s, SASS_CALL, .callee = target->kind == IR_VALUE_FUNC ? target->func : NULL,
                       .flags = MIR_KEEP | MIR_PINNED | (is_rare ? 0 : MIR_CLOBBERS)),
                  &sig);
    if (regathers)
        EMIT(s, SASS_WARPSYNC, .src = {lanes}, .writes = MEMORY_LANES);
    receive(s, instr->results, instr->result_count);
    s->gathered = NULL;
}

static void select_parameters(selector *s) {
    const ir_func *ir = s->func->ir;
    signature sig = {0};
    s->return_address = arg_new(s, FILE_REGISTER, 2);
    add_fixed(s, &sig, arg_operand(s->return_address, SLOT_HIDDEN), CALL_RETURN_REGISTER);
    expect(s, &sig, ir->params, ir->param_count);
    set_signature(EMIT(s, SASS_NOP, .flags = MIR_KEEP | MIR_PINNED), &sig);
    receive(s, ir->params, ir->param_count);
}

static void select_return(selector *s, const ir_instr *instr) {
    signature sig = {0};
    add_fixed(s, &sig, arg_operand(s->return_address, SLOT_HIDDEN), CALL_RETURN_REGISTER);
    send(s, &sig, instr->src, instr->src_count);
    set_signature(EMIT(s, SASS_RET, .flags = MIR_ENDS_BLOCK), &sig);
}

/* ---- The walk ---- */

/* Layout gives a branch its targets. */
static void select_block_end(selector *s, const ir_instr *instr) {
    if (instr->op == IR_RET && !s->func->is_entry)
        select_return(s, instr);
    else if (instr->op == IR_BRANCH)
        EMIT(s, SASS_BRA, .guard = arg_of(s, instr->src[0]), .flags = MIR_ENDS_BLOCK);
    else
        EMIT(s,
             instr->op == IR_JUMP   ? SASS_BRA
             : instr->op == IR_TRAP ? SASS_BPT
                                    : SASS_EXIT,
             .flags = MIR_ENDS_BLOCK);
}

static arg select_value(selector *s, const ir_instr *instr) {
    switch (instr->op) {
    case IR_PHI:
        return arg_new(s, instr->type == IR_BOOL ? FILE_PREDICATE : FILE_REGISTER,
                       words_of(instr->type));
    case IR_BITCAST: return arg_of(s, instr->src[0]);
    case IR_SYSTEM: return select_system(s, instr->variant);
    case IR_CYCLES: return read_clock(s, SASS_SR_CLOCKLO);
    case IR_NANOSECONDS: return read_clock(s, SASS_SR_GLOBALTIMERLO);
    case IR_AND:
    case IR_OR:
    case IR_XOR:
    case IR_NOT:
    case IR_SELECT: return select_logic(s, instr);
    case IR_TO_GENERIC:
    case IR_FROM_GENERIC: return select_address_cast(s, instr);
    case IR_ADD_CARRY:
    case IR_CARRY_OUT: return select_carry(s, instr);
    case IR_ADD_HALVES:
    case IR_MUL_HALVES:
    case IR_FMA_HALVES:
    case IR_PACK_BF16: return select_half(s, instr);
    default:
        if (instr->results[0].type == IR_BOOL)
            return select_test(s, instr);
        if (ir_has(instr, OP_FLOAT) || ir_type_is_float(instr->type))
            return select_float(s, instr);
        return select_int(s, instr);
    }
}

static void select_instr(selector *s, const ir_instr *instr) {
    switch (instr->op) {
    case IR_LOAD:
    case IR_STORE:
    case IR_ATOMIC:
    case IR_COMPARE_SWAP: select_access(s, instr); break;
    case IR_FENCE: select_fence(s, instr->access.order, instr->access.scope); break;
    case IR_CALL: select_call(s, instr); break;
    default:
        if (ir_has(instr, OP_ENDS_BLOCK))
            select_block_end(s, instr);
        else if (ir_has(instr, OP_CONVERGENT))
            select_convergent(s, instr);
        else
            s->args[instr->results[0].id] = select_value(s, instr);
    }
}

static void select_block(selector *s, const ir_block *ir) {
    sass_block **of_ir = s->func->of_ir;
    s->block = of_ir[ir->index]->mir;
    s->outside = ir->loop ? of_ir[ir->loop->header->prev->index]->mir : s->block;
    select_enter_block(s, ir);
    if (!ir->prev && !s->func->is_entry)
        select_parameters(s);
    ir_each_instr (instr, ir) {
        s->mir->location = instr->location;
        select_instr(s, instr);
    }
    s->mir->location = (ir_location){0};
}

/* One phi for each word. Their sources are made at the ends of the predecessors. */
static void select_phi(selector *s, const ir_instr *instr, mir_block *block) {
    arg result = s->args[instr->results[0].id];
    for (unsigned i = 0; i < result.count; i++) {
        mir_instr *phi = mir_instr_new(s->mir, MIR_PHI, 1, instr->src_count);
        phi->operands[0] = mir_single(result.words[i].bits);
        for (uint32_t edge = 0; edge < instr->src_count; edge++) {
            s->block = s->outside = block->preds[MIR_LOGICAL].items[edge];
            arg source = arg_of(s, instr->src[edge]);
            phi->operands[1 + edge] = arg_copy(s, result.count == 1 ? source : arg_word(source, i));
        }
        mir_insert(block, block->first, phi);
    }
}

void sass_select(sass_kernel *kernel, sass_func *func) {
    arena *scratch = arena_scratch(kernel->mem);
    selector s = {.kernel = kernel,
                  .func = func,
                  .mir = &func->mir,
                  .args = NEW_ARRAY(scratch, arg, func->ir->value_count)};

    /* In the order of the dominator tree, every value is selected before its uses. */
    uint32_t step_count = func->ir->first->dom_leave + 1;
    const ir_block **entered_at = NEW_ARRAY(scratch, const ir_block *, step_count);
    ir_each_block (block, func->ir)
        entered_at[block->dom_enter] = block;
    for (uint32_t step = 0; step < step_count; step++)
        if (entered_at[step])
            select_block(&s, entered_at[step]);

    vec_each (block, &func->blocks)
        if (!(*block)->mir->last) {
            s.block = (*block)->mir;
            EMIT(&s, SASS_BRA, .flags = MIR_ENDS_BLOCK);
        }
    ir_each_block (block, func->ir)
        ir_each_phi (phi, block)
            select_phi(&s, phi, func->of_ir[block->index]->mir);
    arena_reset(scratch);
}
