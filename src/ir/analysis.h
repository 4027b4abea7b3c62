/* Facts about a function, computed when asked for and kept until a pass says that it broke them. */
#pragma once

#include "ir/ir.h"

typedef enum ir_analysis {
    IR_INDICES = 1 << 0,    /* Block indices in order, and block_count. The others bring it too. */
    IR_DOMINANCE = 1 << 1,  /* idom, and what ir_dominates needs. */
    IR_LOOPS = 1 << 2,      /* A free function is given none. */
    IR_UNIFORMITY = 1 << 3, /* `divergent` of values, blocks and loops. */
    IR_KEEPS_NOTHING = 0,
    IR_KEEPS_CFG = IR_INDICES | IR_DOMINANCE | IR_LOOPS,
} ir_analysis;

struct ir_loop {
    ir_block *header, *latch; /* The preheader is header->prev. */
    ir_loop *parent;
    uint32_t depth; /* 1 for an outermost loop. */
    bool divergent; /* Lanes may leave it at different times. */
};

void ir_require(ir_func *func, ir_analysis wanted);
/* After a change: forgets all other analyses. */
void ir_keep(ir_func *func, ir_analysis kept);

/* Which lanes run together, for a device that runs more than a subgroup at once. */
typedef enum ir_span { IR_SPAN_SUBGROUP, IR_SPAN_WORKGROUP, IR_SPAN_LAUNCH } ir_span;

/* IR_UNIFORMITY is this for a subgroup. Lanes that return or end count as gone, not as apart. */
void ir_find_divergence(ir_func *func, ir_span span);

/* A block dominates itself. */
static inline bool ir_dominates(const ir_block *above, const ir_block *below) {
    return above->dom_enter <= below->dom_enter && below->dom_leave <= above->dom_leave;
}

static inline bool ir_loop_contains(const ir_loop *loop, const ir_block *block) {
    return loop->header->index <= block->index && block->index <= loop->latch->index;
}

/* The loop with this header, or NULL. */
static inline ir_loop *ir_loop_headed_by(const ir_block *block) {
    return block->loop && block->loop->header == block ? block->loop : NULL;
}

/* Whether the value is made anew on each trip. */
static inline bool ir_loop_defines(const ir_loop *loop, const ir_value *value) {
    return value->kind == IR_VALUE_RESULT && ir_loop_contains(loop, value->instr->block);
}

/* The sources of a phi in a loop's header. */
enum { IR_FROM_PREHEADER, IR_FROM_LATCH };
