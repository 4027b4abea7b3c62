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

/* A block dominates itself. */
static inline bool ir_dominates(const ir_block *above, const ir_block *below) {
    return above->dom_enter <= below->dom_enter && below->dom_leave <= above->dom_leave;
}

static inline bool ir_loop_contains(const ir_loop *loop, const ir_block *block) {
    return loop->header->index <= block->index && block->index <= loop->latch->index;
}
