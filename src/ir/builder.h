/* Makes instructions at a cursor. The builder folds nothing: what is asked for is what is made. */
#pragma once

#include "ir/ir.h"

typedef struct ir_builder {
    ir_func *func;
    ir_block *block;
    ir_instr *before;     /* NULL for the end of the block. */
    ir_location location; /* Given to each new instruction. */
    ir_float_mode mode;   /* Given to each new float operation. */
} ir_builder;

ir_builder ir_at_end(ir_block *block);
/* Takes the instruction's location and mode, so that its replacement keeps them. */
ir_builder ir_before(ir_instr *instr);

ir_value *ir_const(ir_builder *b, ir_type type, uint64_t bits);
ir_value *ir_const_u32(ir_builder *b, uint32_t value);
ir_value *ir_const_bool(ir_builder *b, bool value);
ir_value *ir_const_float(ir_builder *b, ir_type type, double value);
uint64_t ir_float_to_bits(ir_type type, double value);
double ir_float_from_bits(ir_type type, uint64_t bits);

/* Any instruction. Result types follow the signature; a call's are left for the caller to set. */
ir_instr *ir_emit(ir_builder *b, ir_op op, ir_type type, ir_value *const *src, uint32_t src_count,
                  uint32_t result_count);

/* A copy of `model` with other sources, in this function. It has no edges. A source may be NULL
 * until ir_set_src gives it. */
ir_instr *ir_emit_like(ir_builder *b, const ir_instr *model, ir_value *const *src,
                       uint32_t src_count, uint32_t result_count);

/* T is the type of the first source that the signature calls T, or the only type that it allows. */
ir_value *ir_op1(ir_builder *b, ir_op op, ir_value *x);
ir_value *ir_op2(ir_builder *b, ir_op op, ir_value *x, ir_value *y);
ir_value *ir_op3(ir_builder *b, ir_op op, ir_value *x, ir_value *y, ir_value *z);
/* As ir_op2, with a constant of the type that the signature wants. */
ir_value *ir_op_const(ir_builder *b, ir_op op, ir_value *x, uint64_t y);
ir_value *ir_convert(ir_builder *b, ir_op op, ir_type to, ir_value *x);
ir_value *ir_system(ir_builder *b, ir_system_value which);

typedef struct ir_pointer {
    ir_value *base, *offset;
    ir_value *guard; /* NULL for true. */
    ir_access access;
} ir_pointer;

ir_pointer ir_pointer_of(const ir_instr *access);
ir_instr *ir_load(ir_builder *b, ir_pointer from, ir_type type, uint32_t count);
ir_instr *ir_store(ir_builder *b, ir_pointer to, ir_value *const *values, uint32_t count);
ir_value *ir_atomic(ir_builder *b, ir_combiner combiner, ir_pointer at, ir_value *value);
ir_value *ir_compare_swap(ir_builder *b, ir_pointer at, ir_value *expected, ir_value *desired);

/* It goes first in `block`, with no sources: add one for each predecessor with ir_add_src. */
ir_instr *ir_phi(ir_block *block, ir_type type);
ir_instr *ir_call(ir_builder *b, ir_func *callee, ir_value *const *args);

/* These end the builder's block, and append it to the predecessors of their targets. */
void ir_jump(ir_builder *b, ir_block *to);
void ir_branch(ir_builder *b, ir_value *condition, ir_block *if_true, ir_block *if_false);
void ir_ret(ir_builder *b, ir_value *const *values, uint32_t count);

/* Places a new block after the builder's own, and goes on at its end. */
void ir_start_block(ir_builder *b, ir_block *block);
