/* Each value is followed back from its uses to its writers, so the work is the size of the answer
 * and there is no fixed point to iterate to. */
#include "back/machine/liveness.h"

#include <assert.h>

typedef VEC(mir_block *) block_list;

typedef struct value_blocks {
    block_list writers; /* Blocks that write it. */
    block_list readers; /* Blocks that read it before any write of their own. */
    block_list exits;   /* Blocks at whose end a phi reads it. */
} value_blocks;

/* The last value for which each of these held, so that nothing is cleared between values. */
typedef struct block_marks {
    mir_value writes, live_in, live_out;
} block_marks;

static bool ends_with(const block_list *list, const mir_block *block) {
    return list->count && vec_last(list) == block;
}

static void note_operands(mir_func *func, mir_block *block, mir_instr *instr, value_blocks *of) {
    arena *scratch = arena_scratch(func->mem);
    uint32_t edge = 0;
    mir_each_source (value, instr) {
        value_blocks *blocks = &of[*value];
        if (instr->kind == MIR_PHI)
            vec_push(scratch, &blocks->exits,
                     block->preds[mir_edges_of(func, *value)].items[edge++]);
        else if (!ends_with(&blocks->writers, block) && !ends_with(&blocks->readers, block))
            vec_push(scratch, &blocks->readers, block);
    }
    mir_each_result (value, instr)
        if (!ends_with(&of[*value].writers, block))
            vec_push(scratch, &of[*value].writers, block);
}

static void follow_value(mir_func *func, mir_value value, value_blocks *blocks, block_marks *marks,
                         mir_liveness *live) {
    arena *scratch = arena_scratch(func->mem);
    vec_each (block, &blocks->writers)
        marks[(*block)->index].writes = value;

    while (blocks->readers.count || blocks->exits.count) {
        bool at_exit = blocks->exits.count;
        mir_block *block = at_exit ? vec_pop(&blocks->exits) : vec_pop(&blocks->readers);
        block_marks *mark = &marks[block->index];
        if (at_exit && mark->live_out != value) {
            mark->live_out = value;
            vec_push(scratch, &live->live_out[block->index], value);
            if (mark->writes != value)
                vec_push(scratch, &blocks->readers, block);
        } else if (!at_exit && mark->live_in != value) {
            assert(block->index > 0 && "a value is read before it is written");
            mark->live_in = value;
            vec_each (pred, &block->preds[mir_edges_of(func, value)])
                vec_push(scratch, &blocks->exits, *pred);
        }
    }
}

/* Ranges are found last to first, so a new one can only touch the newest. */
static void add_range(arena *scratch, mir_ranges *ranges, uint32_t start, uint32_t end) {
    if (ranges->count && vec_last(ranges).start <= end)
        vec_last(ranges).start = start;
    else
        vec_push(scratch, ranges, (mir_range){start, end});
}

static void add_block_ranges(arena *scratch, const mir_block *block, mir_liveness *live) {
    uint32_t block_start = block->first->position;
    vec_each (value, &live->live_out[block->index])
        add_range(scratch, &live->ranges[*value], block_start, block->last->position + 2);

    mir_each_instr_reverse (instr, block) {
        uint32_t write = instr->position + 1;
        mir_each_result (value, instr) {
            mir_ranges *ranges = &live->ranges[*value];
            if (ranges->count && vec_last(ranges).start <= write)
                vec_last(ranges).start = write;
            else
                add_range(scratch, ranges, write, write + 1);
        }
        if (instr->kind != MIR_PHI)
            mir_each_source (value, instr)
                add_range(scratch, &live->ranges[*value], block_start, write);
    }
}

static void reverse(mir_ranges *ranges) {
    for (uint32_t i = 0; i < ranges->count / 2; i++) {
        mir_range *low = &ranges->items[i], *high = &ranges->items[ranges->count - 1 - i];
        mir_range kept = *low;
        *low = *high;
        *high = kept;
    }
}

mir_liveness mir_find_liveness(mir_func *func) {
    arena *scratch = arena_scratch(func->mem);
    mir_liveness live = {.live_out = NEW_ARRAY(scratch, mir_values, func->blocks.count),
                         .ranges = NEW_ARRAY(scratch, mir_ranges, func->values.count)};

    value_blocks *blocks = NEW_ARRAY(scratch, value_blocks, func->values.count);
    vec_each (block, &func->blocks)
        mir_each_instr (instr, *block) {
            instr->position = live.end;
            live.end += 2;
            note_operands(func, *block, instr, blocks);
        }

    block_marks *marks = NEW_ARRAY(scratch, block_marks, func->blocks.count);
    for (mir_value value = 1; value < func->values.count; value++)
        follow_value(func, value, &blocks[value], marks, &live);

    for (uint32_t i = func->blocks.count; i-- > 0;)
        add_block_ranges(scratch, func->blocks.items[i], &live);
    for (mir_value value = 1; value < func->values.count; value++)
        reverse(&live.ranges[value]);
    return live;
}

uint32_t mir_peak_pressure(mir_func *func, unsigned file) {
    arena *scratch = arena_scratch(func->mem);
    mir_liveness live = mir_find_liveness(func);
    int32_t *change = NEW_ARRAY(scratch, int32_t, live.end + 1);
    vec_each (block, &func->blocks)
        mir_each_instr (instr, *block)
            mir_each_result (value, instr)
                if (mir_info(func, *value)->file == file && !(instr->flags & MIR_CONSTANT))
                    vec_each (range, &live.ranges[*value]) {
                        change[range->start]++;
                        change[range->end]--;
                    }

    int32_t pressure = 0, peak = 0;
    for (uint32_t position = 0; position < live.end; position++) {
        pressure += change[position];
        peak = MAX(peak, pressure);
    }
    arena_reset(scratch);
    return (uint32_t)peak;
}
