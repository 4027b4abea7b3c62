/* The SASS back end, from lowered IR to bytes. */
#include "back/backend.h"
#include "back/sass/budget.h"
#include "back/sass/export.h"
#include "back/sass/listing.h"
#include "back/sass/occupancy.h"
#include "isa/sass_abi.h"

enum {
    UNROLL_INSTRS = 2048,
    MAX_TRIES = 3,
    LEAST_REGISTERS = 32, /* Fewer would gain no occupancy. */
    MAX_FRAME_BYTES = 512 << 10,
};

static sass_shape shape_of(unsigned sm, const uint32_t group_size[3], uint32_t shared_bytes) {
    return (sass_shape){nv_chip_for_sm(sm), group_size[0] * group_size[1] * group_size[2],
                        shared_bytes};
}

/* ---- Functions ---- */

static void add_func(sass_kernel *kernel, ir_func *ir) {
    sass_func *func = NEW(kernel->mem, sass_func);
    *func = (sass_func){.ir = ir,
                        .is_entry = ir == kernel->entry->func,
                        .mir = {.mem = kernel->mem, .name = ir->name}};
    vec_push(kernel->mem, &kernel->funcs, func);
    kernel->has_calls |= !func->is_entry && !ir->rare;
    ir_each_block (block, ir)
        ir_each_instr (instr, block)
            kernel->has_shader_subgroups |= ir_reconverges(ir) && instr->op == IR_ACTIVE_MASK;
}

/* What the source asks for is granted down to the least that the allocator works well with. */
static uint32_t register_limit(const ir_entry *entry, sass_shape shape) {
    uint32_t asked = sass_register_limit(shape, MAX(entry->min_groups, 1));
    if (entry->max_registers)
        asked = MIN(asked, entry->max_registers);
    return MAX(asked, LEAST_REGISTERS);
}

static void describe_files(mir_func *mir, uint32_t registers) {
    mir->file_count = FILE_COUNT;
    mir->files[FILE_PREDICATE] = (mir_file){.name = "predicates",
                                            .count = SASS_PT,
                                            .wanted_count = SASS_PT,
                                            .max_align = 1,
                                            .spills_to = FILE_REGISTER};
    mir->files[FILE_REGISTER] = (mir_file){.name = "registers",
                                           .count = registers - SASS_ABI_REGISTER_SLACK + 1,
                                           .max_align = 4,
                                           .bank_count = 2,
                                           .reserved = 1 << SASS_ABI_STACK_REGISTER,
                                           .spills_to = FILE_STACK};
    mir->files[FILE_STACK] = (mir_file){
        .name = "words of stack", .count = MAX_FRAME_BYTES / 4, .max_align = 1, .is_stack = true};
}

static void select_afresh(sass_kernel *kernel, sass_func *func) {
    mir_clear(&func->mir);
    sass_select(kernel, func);
    mir_remove_dead(&func->mir);
    mir_sink(&func->mir);
    if (sass_predicate(&func->mir))
        mir_remove_dead(&func->mir);
    sass_hold_unused_words(&func->mir);
}

/* Where the scheduler has left the allocator too few registers, both try again. */
static void schedule_and_allocate(sass_kernel *kernel, sass_func *func, sass_shape shape,
                                  debug_flags debug) {
    mir_func *mir = &func->mir;
    sass_plan plan = sass_schedule(mir, shape);
    for (unsigned tries = 1;; tries++) {
        mir_allocate(mir, debug);
        uint32_t used = mir->used_count[FILE_REGISTER] - 1 + mir->used_count[FILE_STACK];
        if (tries == MAX_TRIES || !sass_tighten(&plan, mir, used))
            return;
        select_afresh(kernel, func);
        mir_schedule(mir, &plan.budget, false);
    }
}

static void compile_func(sass_kernel *kernel, sass_func *func, debug_flags debug) {
    sass_shape shape = shape_of(kernel->sm, kernel->entry->group_size, kernel->entry->shared_bytes);
    if (!shape.group_threads)
        shape.group_threads = MIN(kernel->entry->max_threads, NV_MAX_GROUP_THREADS);
    describe_files(&func->mir, register_limit(kernel->entry, shape));
    select_afresh(kernel, func);
    if (func->ir->rare) /* Each register that it takes is one less for its callers. */
        mir_allocate(&func->mir, debug);
    else
        schedule_and_allocate(kernel, func, shape, debug);
    func->frame_bytes = (uint32_t)align_up(
        align_up(func->ir->frame_bytes, 4) + 4ULL * func->mir.used_count[FILE_STACK], 16);
}

/* ---- The kernel ---- */

/* The literals follow, as a constant bank. */
static void add_ending(sass_listing *listing) {
    uint32_t align_bytes =
        MAX(SASS_ABI_CODE_ALIGN, nv_bank_align_bytes(nv_chip_for_sm(listing->sm)));
    uint32_t *self = arena_copy(listing->mem, &listing->lines.count, sizeof(uint32_t));
    vec_push(listing->mem, &listing->lines,
             (sass_line){{.op = SASS_BRA, .control.yield = true}, .target = self});
    while (listing->lines.count <= *self + SASS_ABI_MIN_TRAILING_NOPS ||
           listing->lines.count % (align_bytes / SASS_INSTR_BYTES))
        vec_push(listing->mem, &listing->lines,
                 (sass_line){{.op = SASS_NOP, .control.yield = true}, .target = NULL});
}

static const uint8_t *encode(const sass_listing *listing, const ir_entry *entry,
                             uint32_t size_bytes) {
    uint32_t *words = NEW_ARRAY(listing->mem, uint32_t, size_bytes / sizeof(uint32_t));
    uint32_t *after_code = &words[(size_t)listing->lines.count * SASS_INSTR_WORDS];
    vec_each (literal, &entry->literals)
        *after_code++ = *literal;
    for (uint32_t at = 0; at < listing->lines.count; at++) {
        sass_line line = listing->lines.items[at];
        if (line.target)
            line.instr.src[0] = sass_imm((*line.target - (line.instr.op == SASS_MOV ? 0 : at + 1)) *
                                         SASS_INSTR_BYTES);
        sass_encode(listing->sm, &line.instr, &words[(size_t)at * SASS_INSTR_WORDS]);
    }
    return (const uint8_t *)words;
}

static void count_resources(const sass_kernel *kernel, kernel_code *code) {
    bool has_calls = kernel->has_calls;
    uint64_t local_bytes = align_up(kernel->entry->private_bytes, 16) +
                           (has_calls ? align_up(kernel->entry->stack_bytes, 16) : 0);
    uint32_t used = has_calls ? CALL_FIRST_ARGUMENT : SASS_ABI_STACK_REGISTER + 1;
    vec_each (func, &kernel->funcs) {
        local_bytes += (*func)->frame_bytes;
        used = MAX(used, (*func)->mir.used_count[FILE_REGISTER]);
    }
    if (local_bytes > MAX_FRAME_BYTES)
        arena_fail(kernel->mem, KEEL_UNSUPPORTED,
                   "'%s' needs %llu bytes of private memory in each thread; sm_%u has %d",
                   code->name, (unsigned long long)local_bytes, kernel->sm, MAX_FRAME_BYTES);
    code->local_bytes = (uint32_t)local_bytes;
    code->registers = used - 1 + SASS_ABI_REGISTER_SLACK;
    code->barriers = kernel->has_barriers;
}

static void add_banks(const sass_kernel *kernel, kernel_code *code) {
    const ir_entry *entry = kernel->entry;
    code->literal_bytes =
        (uint32_t)align_up(sass_bank_bytes(kernel, KERNEL_LITERAL_BANK), KERNEL_BANK_ALIGN);
    for (uint32_t i = 0; i < entry->banked.count; i++)
        code->banks[i] = (kernel_bank){
            kernel_buffer_offset(entry->launch_bytes, entry->banked.items[i]),
            (uint32_t)align_up(sass_bank_bytes(kernel, KERNEL_LITERAL_BANK + 1 + i), 16)};
}

static kernel_code compile(ir_module *module, ir_entry *entry, debug_flags debug) {
    unsigned sm = entry->target_features;
    uint32_t max_shared_bytes = nv_chip_for_sm(sm)->max_shared_bytes;
    if (entry->shared_bytes > max_shared_bytes)
        arena_fail(module->mem, KEEL_UNSUPPORTED,
                   "'%s' needs %u bytes of workgroup memory; sm_%u has %u", entry->name,
                   entry->shared_bytes, sm, max_shared_bytes);

    sass_kernel kernel = {.mem = module->mem,
                          .sm = sm,
                          .abi = sass_abi_of(sm),
                          .entry = entry,
                          .free_barriers = UINT16_MAX};
    add_func(&kernel, entry->func);
    vec_each (func, &module->funcs)
        if (*func != entry->func)
            add_func(&kernel, *func);
    kernel.may_stay_diverged = kernel.has_calls;
    vec_each (func, &kernel.funcs)
        sass_plan_flow(&kernel, *func);
    for (unsigned rare = 2; rare-- > 0;) /* Their callers must know which registers they use. */
        vec_each (func, &kernel.funcs)
            if ((*func)->ir->rare == rare)
                compile_func(&kernel, *func, debug);

    sass_listing listing = sass_lay_out(&kernel);
    sass_balance_units(&listing);
    const sass_footprint *footprints = sass_find_footprints(&listing);
    sass_assign_scoreboards(&listing, footprints);
    sass_assign_stalls(&listing, footprints, debug & DEBUG_SERIAL);

    kernel_code code = {.name = entry->name,
                        .parameter_bytes =
                            kernel_buffer_offset(entry->launch_bytes, entry->buffers.count),
                        .shared_bytes = (uint32_t)align_up(entry->shared_bytes, 16),
                        .instructions = listing.lines.count,
                        .spill_stores = listing.spill_stores,
                        .spill_loads = listing.spill_loads};
    memcpy(code.group_size, entry->group_size, sizeof code.group_size);
    count_resources(&kernel, &code);
    entry->code_locations = NEW_ARRAY(module->mem, ir_location, code.instructions);
    for (uint32_t i = 0; i < code.instructions; i++)
        entry->code_locations[i] = listing.lines.items[i].location;
    add_ending(&listing);
    add_banks(&kernel, &code);
    code.code_bytes = listing.lines.count * SASS_INSTR_BYTES + code.literal_bytes;
    code.code = encode(&listing, entry, code.code_bytes);
    return code;
}

/* ---- Views of a compiled kernel ---- */

static void disassemble(const backend *self, text *out, const kernel_code *kernel) {
    sass_disassemble(self->lowering.features, kernel->code,
                     (size_t)kernel->instructions * SASS_INSTR_BYTES, out);
}

static void occupancy(const backend *self, const kernel_code *kernel, uint32_t *resident_warps,
                      uint32_t *max_warps) {
    sass_shape shape = shape_of(self->lowering.features, kernel->group_size, kernel->shared_bytes);
    *resident_warps = sass_resident_warps(shape, kernel->registers);
    *max_warps = shape.chip->max_warps_per_sm;
}

bool sass_find_backend(const char *target, backend *out) {
    static const struct {
        char name[sizeof "sm_120"];
        uint8_t sm;
    } TARGETS[] = {{"sm_70", 70}, {"sm_75", 75}, {"sm_80", 80},  {"sm_86", 86},
                   {"sm_89", 89}, {"sm_90", 90}, {"sm_120", 120}};
    for (size_t i = 0; i < COUNT_OF(TARGETS); i++) {
        unsigned sm = TARGETS[i].sm;
        if (strcmp(target, TARGETS[i].name) != 0)
            continue;
        *out = (backend){
            .target = TARGETS[i].name,
            .lowering = {.shared_base = sass_abi_of(sm)->shared_base,
                         .is_native = sm < 80 ? sass_is_native_before_ampere : sass_is_native,
                         .has_banks = true,
                         .banks_uniforms =
                             nv_bank_align_bytes(nv_chip_for_sm(sm)) <= KERNEL_BANK_ALIGN,
                         .packs_words = true,
                         .tells_processors = true,
                         .calls_rare_funcs = true,
                         .unroll_instrs = UNROLL_INSTRS,
                         .predicate_count = SASS_PT,
                         .features = sm},
            .compile = compile,
            .disassemble = disassemble,
            .write_cubin = sass_write_cubin,
            .occupancy = occupancy,
        };
        return true;
    }
    return false;
}
