/* The passes, and what they share. Each file says what its pass does; pipeline.c has their order.
 */
#pragma once

#include "ir/analysis.h"
#include "ir/builder.h"
#include "ir/fold.h"
#include "opt/pipeline.h"

typedef struct opt_context {
    ir_module *module;
    ir_entry *entry;
    const opt_target *target;
    const opt_options *options;
    arena *scratch; /* Reset after each pass. */
} opt_context;

/* A pass returns whether it changed anything. One that edits blocks or edges forgets the analyses
 * by doing so, and the others keep IR_KEEPS_CFG. */
typedef bool opt_pass(ir_func *func, const opt_context *context);

/* These work on the whole module, and are given the entry point's function. */
opt_pass opt_assign_tiers, opt_count_work, opt_emulate_floats, opt_index_by_selects, opt_inline,
    opt_instrument, opt_lower_inits, opt_lower_math, opt_lower_memory, opt_lower_precision,
    opt_use_banks;

opt_pass opt_lower_atomics, opt_lower_bounds, opt_lower_compounds, opt_lower_flush,
    opt_lower_processors, opt_lower_narrow, opt_lower_subgroups, opt_prepare_tiers,
    opt_split_accesses;
opt_pass opt_contract, opt_convert_ifs, opt_divide_by_constants, opt_find_bases, opt_forward_loads,
    opt_hoist, opt_mark_invariant, opt_merge_stores, opt_move_words, opt_number_values,
    opt_pair_halves, opt_pick_bytes, opt_promote, opt_ranges, opt_regroup, opt_remake_guards,
    opt_remove_dead, opt_rotate, opt_share_addresses, opt_simplify, opt_simplify_cfg, opt_sink,
    opt_sink_exits, opt_structurize, opt_thread_jumps, opt_unroll, opt_unroll_partly, opt_vectorize;

/* ---- pass.c ---- */

/* Looks at one instruction, with a builder before it. Returns whether it changed or removed it. */
typedef bool opt_rule(ir_builder *b, ir_instr *instr, const opt_context *context);

/* Applies a rule to each instruction, those that it makes or changes included. */
bool opt_rewrite(ir_func *func, const opt_context *context, opt_rule *rule);

/* As ir_replace, but does nothing and returns false if `with` is NULL. */
bool opt_replace(ir_instr *instr, ir_value *with);

/* The value that a load of `type` would give after `value` was stored. They are of one size. */
ir_value *opt_reinterpret(ir_builder *b, ir_value *value, ir_type type);

/* For values of 8 or 16 bits: one in the low bits of a word, the others zero; one from its place in
 * a word; and as many as fill a word, the first lowest. */
ir_value *opt_as_word(ir_builder *b, ir_value *part);
ir_value *opt_part_of(ir_builder *b, ir_value *word, ir_type type, unsigned index);
ir_value *opt_join_parts(ir_builder *b, ir_value *const *parts);

/* Whether `guard` is plainly false wherever `condition` is. */
bool opt_implies(const ir_value *guard, const ir_value *condition);

/* Roughly how many machine instructions it becomes. */
uint32_t opt_cost(const ir_instr *instr);

/* Whether a value that dominates `block` may be used there with no phi. Needs IR_LOOPS. */
bool opt_is_in_scope(const ir_value *value, const ir_block *block);

/* Each block before those that it dominates, and they in a row. Brings IR_DOMINANCE. */
ir_block **opt_dominator_order(ir_func *func, arena *scratch);

/* Makes each value of this type an i64. A variable's reference is left for the caller. */
void opt_retype_as_i64(ir_func *func, ir_type from);

/* Takes a variable out of its function, and gives it to the module. */
void opt_give_to_module(ir_module *module, ir_var *var);

/* ---- algebra.c ---- */

/* A simpler value for a pure operation with no constant on its left, or NULL. */
ir_value *opt_apply_algebra(ir_builder *b, const ir_instr *instr);

/* ---- lower_math.c ---- */

/* A function of the math library. `imported` has a place for each, so that it is read once. */
ir_func *opt_import_math(const char *name, ir_func **imported, const opt_context *context);

/* ---- simplify_cfg.c ---- */

/* If `block` jumps to one that only it reaches, and the structure allows, takes that one in. Needs
 * IR_LOOPS as they were before any merges. */
bool opt_merge_successor(ir_block *block);

/* ---- lower_inits.c and zero_shared.c ---- */

/* Turns a variable's `init` into stores. */
void opt_store_init(ir_builder *b, ir_var *var);

/* Makes the workgroup zero this much shared memory before all else. Both are multiples of 16. */
void opt_zero_shared(const ir_entry *entry, uint32_t address, uint32_t size_bytes);
