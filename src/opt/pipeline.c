/* The order of the passes, and the checks that KEEL_DEBUG asks for between them. */
#include <stdio.h>

#include "ir/serialize.h"
#include "ir/text.h"
#include "ir/validate.h"
#include "opt/pass.h"

/* Each round unrolls one more level of a nest of loops. */
enum { MAX_UNROLL_ROUNDS = 6 };

static text printed(ir_module *module, arena *mem) {
    text out = text_new(mem);
    ir_print(&out, module);
    return out;
}

/* A probe takes a buffer's address, which a reader of IR counts as a read and a write. */
static void copy_buffer_uses(ir_module *copy, const ir_module *module) {
    for (uint32_t i = 0; i < MIN(copy->entries.count, module->entries.count); i++) {
        const ir_entry *from = module->entries.items[i], *to = copy->entries.items[i];
        for (uint32_t j = 0; j < MIN(to->buffers.count, from->buffers.count); j++) {
            to->buffers.items[j].read = from->buffers.items[j].read;
            to->buffers.items[j].written = from->buffers.items[j].written;
        }
    }
}

static void check_round_trip(ir_module *module, bool has_probes, arena *scratch) {
    text first = printed(module, scratch), bytes = text_new(scratch);
    ir_write_bytes(&bytes, module);
    ir_module *copies[] = {
        ir_parse(scratch, &(keel_source){"the printed IR", first.data, first.size}),
        ir_read_bytes(scratch, bytes.data, bytes.size)};
    for (uint32_t i = 0; i < COUNT_OF(copies); i++) {
        if (has_probes)
            copy_buffer_uses(copies[i], module);
        if (strcmp(printed(copies[i], scratch).data, first.data) != 0)
            arena_fail(scratch, KEEL_BAD_INPUT, "the IR's %s reads back differently",
                       i ? "binary form" : "text");
    }
}

static void check(arena *mem, void *argument) {
    const opt_context *context = argument;
    ir_validate(context->module);
    if (context->options->debug & DEBUG_ROUNDTRIP)
        check_round_trip(context->module, context->options->probes, arena_scratch(mem));
}

static bool finish_pass(opt_context *context, const char *name, bool progress) {
    debug_flags debug = context->options->debug;
    if (progress && debug & DEBUG_PRINT)
        (void)fprintf(stderr, "; after %s\n%s\n", name,
                      printed(context->module, context->scratch).data);
    keel_error err;
    if (progress && debug & (DEBUG_VALIDATE | DEBUG_ROUNDTRIP) &&
        arena_try(context->module->mem, check, context, &err) != KEEL_OK)
        arena_fail(context->module->mem, err.status, "after %s: %s", name, err.message);
    vec_each (func, &context->module->funcs)
        ir_keep(*func, IR_KEEPS_CFG);
    arena_reset(context->scratch);
    return progress;
}

static bool run_on_each(opt_context *context, const char *name, opt_pass *pass) {
    bool progress = false;
    /* By index, as a pass may add functions. */
    for (uint32_t i = 0; i < context->module->funcs.count; i++)
        progress |= pass(context->module->funcs.items[i], context);
    return finish_pass(context, name, progress);
}

static bool run_unless_noopt(opt_context *context, const char *name, opt_pass *pass) {
    return !(context->options->debug & DEBUG_NOOPT) && run_on_each(context, name, pass);
}

#define RUN(pass) run_on_each(context, #pass, pass)
#define RUN_ON_MODULE(pass) finish_pass(context, #pass, pass(context->entry->func, context))
/* For a pass that a back end can do without. */
#define OPTIMISE(pass) run_unless_noopt(context, #pass, pass)
#define OPTIMISE_MODULE(pass) (!(context->options->debug & DEBUG_NOOPT) && RUN_ON_MODULE(pass))

static void tidy(opt_context *context) {
    OPTIMISE(opt_simplify);
    if (OPTIMISE(opt_simplify_cfg) && OPTIMISE(opt_simplify))
        OPTIMISE(opt_simplify_cfg);
    OPTIMISE(opt_number_values);
    OPTIMISE(opt_remove_dead);
}

/* Constant indices bring arrays into registers, whose values may be further indices. */
static void promote(opt_context *context) {
    OPTIMISE(opt_simplify);
    OPTIMISE(opt_promote);
    tidy(context);
    if (OPTIMISE(opt_promote))
        tidy(context);
}

static void drop_checks_and_branches(opt_context *context) {
    bool changed = OPTIMISE(opt_forward_loads) && OPTIMISE(opt_number_values);
    if (OPTIMISE(opt_ranges) || changed)
        tidy(context);
    changed = OPTIMISE(opt_convert_ifs);
    if (OPTIMISE(opt_thread_jumps) || changed)
        tidy(context);
}

static void optimise_loops(opt_context *context) {
    OPTIMISE(opt_hoist);
    if (OPTIMISE(opt_sink_exits))
        OPTIMISE(opt_simplify_cfg);
    if (OPTIMISE(opt_rotate))
        tidy(context);
    for (uint32_t round = 0; round < MAX_UNROLL_ROUNDS && OPTIMISE(opt_unroll); round++) {
        OPTIMISE(opt_simplify_cfg);
        promote(context);
    }
    if (OPTIMISE_MODULE(opt_index_by_selects))
        promote(context);
    drop_checks_and_branches(context);
}

static void lower_operations(opt_context *context) {
    bool changed = OPTIMISE(opt_merge_stores);
    changed |= OPTIMISE(opt_divide_by_constants);
    changed |= RUN(opt_prepare_tiers);
    changed |= RUN(opt_lower_atomics);
    changed |= RUN(opt_lower_compounds);
    changed |= RUN(opt_lower_subgroups);
    changed |= !context->target->tells_processors && RUN(opt_lower_processors);
    changed |= RUN(opt_lower_flush);
    changed |= RUN(opt_lower_narrow);
    if (RUN_ON_MODULE(opt_lower_math)) {
        RUN_ON_MODULE(opt_inline);
        changed = true;
    }
    if (RUN_ON_MODULE(opt_lower_precision)) {
        RUN_ON_MODULE(opt_inline);
        changed = true;
    }
    if (RUN_ON_MODULE(opt_emulate_floats)) {
        RUN_ON_MODULE(opt_inline);
        changed = true;
    }
    if (changed)
        tidy(context);
}

static void pack_words(opt_context *context) {
    bool changed = OPTIMISE(opt_pair_halves);
    if (OPTIMISE(opt_move_words) || changed)
        OPTIMISE(opt_remove_dead);
    OPTIMISE(opt_pick_bytes);
}

static void lower_accesses(opt_context *context) {
    OPTIMISE(opt_vectorize);
    OPTIMISE(opt_share_addresses);
    if (context->target->has_banks)
        (void)OPTIMISE_MODULE(opt_use_banks);
    RUN_ON_MODULE(opt_lower_inits);
    RUN(opt_split_accesses);
    RUN_ON_MODULE(opt_lower_memory);
    OPTIMISE(opt_simplify);
    OPTIMISE(opt_hoist);
    if (OPTIMISE(opt_regroup))
        OPTIMISE(opt_simplify);
    OPTIMISE(opt_forward_loads);
    OPTIMISE(opt_number_values);
}

void opt_run_pipeline(ir_module *module, ir_entry *entry, const opt_target *target,
                      const opt_options *options) {
    opt_context *context =
        &(opt_context){module, entry, target, options, arena_scratch(module->mem)};
    if (entry->refusal)
        arena_fail(module->mem, KEEL_UNSUPPORTED, "%s", entry->refusal);
    finish_pass(context, "the front end", true);
    RUN_ON_MODULE(opt_assign_tiers);
    entry->target_features = target->features;
    if (target->needs_structure || !(options->debug & DEBUG_NOOPT))
        RUN(opt_structurize);
    RUN_ON_MODULE(opt_inline);
    RUN_ON_MODULE(opt_instrument);
    RUN(opt_lower_bounds);
    OPTIMISE(opt_mark_invariant);
    promote(context);
    if (OPTIMISE(opt_find_bases) && OPTIMISE(opt_remove_dead))
        promote(context);
    drop_checks_and_branches(context);
    optimise_loops(context);
    lower_operations(context);
    OPTIMISE(opt_hoist);
    RUN(opt_contract);
    RUN(opt_remove_dead);
    if (RUN_ON_MODULE(opt_count_work))
        promote(context);
    if (OPTIMISE(opt_unroll_partly)) {
        tidy(context);
        drop_checks_and_branches(context);
    }
    if (target->packs_words)
        pack_words(context);
    lower_accesses(context);
    if (target->predicate_count)
        OPTIMISE(opt_remake_guards);
    RUN(opt_remove_dead);
    OPTIMISE(opt_sink);
}
