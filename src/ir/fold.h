/* Works out operations on constants, from the rows of ops.def. */
#pragma once

#include "ir/ir.h"

enum { IR_MAX_PURE_SOURCES = 3 };

/* A source of an operation, zero-extended. */
typedef struct ir_bits {
    ir_type type;
    uint64_t bits;
} ir_bits;

/* What `op` gives in exact IEEE arithmetic, where `type` is its T. False for a row with NO_FOLD,
 * and for a NaN, whose bits differ between devices. */
bool ir_fold_op(ir_op op, ir_type type, const ir_bits *src, uint32_t src_count, uint64_t *result);

/* The same for a pure instruction. Also false if its float mode asks for other arithmetic. */
bool ir_fold(const ir_instr *instr, const uint64_t *src_bits, uint64_t *result);

/* What a variable with `init` holds at first; 0 outside it. */
uint64_t ir_initial_bits(const ir_var *var, uint64_t offset_bytes, ir_type type);
