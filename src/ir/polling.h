/* Finds the loops that may be waiting for another thread, as a spin lock does. */
#pragma once

#include "ir/ir.h"

/* By block index: how many earlier blocks do each thing. */
typedef struct ir_polling {
    uint32_t *polls_before, *decides_before;
} ir_polling;

/* Needs block indices. The result lives in the scratch arena. */
ir_polling ir_find_polling(ir_func *func);

/* Whether these blocks, run again and again, read what others write and decide by such a value. */
static inline bool ir_may_wait(const ir_polling *p, const ir_block *first, const ir_block *last) {
    return p->polls_before[last->index + 1] > p->polls_before[first->index] &&
           p->decides_before[last->index + 1] > p->decides_before[first->index];
}
