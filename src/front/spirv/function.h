/* Functions and their blocks. Only those that a compute entry point reaches are translated. */
#pragma once

#include "front/spirv/value.h"

struct spirv_function {
    uint32_t start, id;
    ir_func *func; /* NULL until it is reached. */
    const spirv_type *type;
    spirv_place result; /* Where a large one goes. */
    VEC(spirv_function *) callees;
    uint32_t caller_count;
    map tables; /* From tables.c. */
};

/* A value that a block gives to a phi of one of its successors. */
typedef struct spirv_handover {
    uint32_t phi_start, value_id;
} spirv_handover;

struct spirv_block {
    const spirv_function *function;
    uint32_t body_start, branch_start;
    uint32_t merge_id, continue_id; /* 0 where it has none. */
    VEC(spirv_handover) handovers;
    /* From order.c: a loop ends just before the block with the index `loop_end`. */
    bool ordered;
    uint32_t loop_end;
    ir_block *entrance; /* NULL until something branches forward to it. */
    spirv_loop *loop;   /* That it heads. */
    bool translated;
};

typedef VEC(spirv_block *) spirv_blocks;

/* ---- function.c ---- */

/* Notes the function that starts here, and goes on to its last instruction. */
void spirv_skip_function(spirv_reader *r);
spirv_function *spirv_reach_function(spirv_reader *r, uint32_t id);
/* Those reached so far, and all that they reach. */
void spirv_translate_functions(spirv_reader *r);
void spirv_read_call(spirv_reader *r);
void spirv_read_return(spirv_reader *r);
void spirv_read_local_variable(spirv_reader *r);

/* ---- order.c ---- */

spirv_block *spirv_find_block(spirv_reader *r, uint32_t id);
/* Finds the blocks of the current function, from its first label on, in the order of ir.h. */
spirv_blocks spirv_order_blocks(spirv_reader *r);

/* ---- tables.c ---- */

/* Sees each instruction of the current function, before any is translated. */
void spirv_note_table_use(spirv_reader *r);
/* The id of the constant that is all that a variable ever holds, or 0. */
uint32_t spirv_table_in(const spirv_reader *r, uint32_t variable_id);

/* ---- flow.c ---- */

void spirv_translate_blocks(spirv_reader *r, spirv_blocks order);
/* Whether the current instruction has no meaning but for a line, which this takes. */
bool spirv_read_debug(spirv_reader *r);
