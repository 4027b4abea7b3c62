/* Gives a free function the order of a structured one, whatever its edges.
 *
 * The blocks of a region are sorted topologically, with each strongly connected part as one loop,
 * whose inside is then sorted the same way without its back edges. A loop with several entries gets
 * a new header that chooses among them by a variable, so no code is copied. Values that the new
 * edges or the loops' bounds would cut off from their uses go through variables, for opt_promote to
 * take back. */
#include <assert.h>

#include "opt/pass.h"

enum { MAX_LOOP_DEPTH = 256, PLACED = 0 };

typedef VEC(ir_block *) block_list;

typedef struct block_state {
    uint32_t region;  /* The innermost that is known to hold it, or PLACED. */
    uint32_t seen_in; /* The last region whose search reached it. */
    uint32_t entry;   /* Its number among the entries of its loop, from 1. */
} block_state;

typedef struct sorter {
    ir_func *func;
    arena *scratch;
    VEC(block_state) states; /* By block index. */
    block_list order;
    uint32_t region_count;
} sorter;

static block_state *state_of(const sorter *s, const ir_block *block) {
    return &s->states.items[block->index];
}

static ir_block *new_block(sorter *s, uint32_t region) {
    ir_block *block = ir_block_new(s->func);
    ir_block_place(block, NULL);
    block->index = s->states.count;
    vec_push(s->scratch, &s->states, (block_state){.region = region});
    return block;
}

static void place(sorter *s, ir_block *block) {
    state_of(s, block)->region = PLACED;
    vec_push(s->scratch, &s->order, block);
}

/* ---- Variables ---- */

static ir_pointer new_variable(ir_func *func, ir_type type) {
    uint32_t bytes = ir_type_bytes(type);
    ir_var *var = ir_var_new(func->module, func, "carried", IR_SPACE_LOCAL, bytes, bytes);
    return (ir_pointer){.base = &var->value,
                        .offset = ir_module_const(func->module, IR_I32, 0),
                        .access = {.space = IR_SPACE_LOCAL, .align_bytes = (uint8_t)bytes}};
}

static void store_before(ir_instr *instr, ir_pointer variable, ir_value *value) {
    ir_builder b = ir_before(instr);
    ir_store(&b, variable, &value, 1);
}

static ir_value *load_before(ir_instr *instr, ir_pointer variable, ir_type type) {
    ir_builder b = ir_before(instr);
    return ir_load(&b, variable, type, 1)->results;
}

static void remove_phis(ir_block *block) {
    ir_instr *body = ir_after_phis(block);
    ir_each_phi (phi, block) {
        ir_pointer variable = new_variable(block->func, phi->type);
        for (uint32_t i = 0; i < phi->src_count; i++)
            store_before(block->preds.items[i]->last, variable, phi->src[i]);
        ir_replace(phi, load_before(body, variable, phi->type));
    }
}

static void reconnect_uses(ir_value *value) {
    ir_instr *writer = value->instr;
    ir_pointer variable = {0};
    ir_each_use (use, value) {
        ir_block *block = ir_use_block(use);
        if (ir_dominates(writer->block, block) && opt_is_in_scope(value, block))
            continue;
        if (!variable.base)
            variable = new_variable(block->func, value->type);
        ir_instr *reader = use->instr->op == IR_PHI ? block->last : use->instr;
        ir_set_src(use->instr, ir_use_index(use), load_before(reader, variable, value->type));
    }
    if (variable.base)
        store_before(writer->op == IR_PHI ? ir_after_phis(writer->block) : writer->next, variable,
                     value);
}

/* ---- Loops ---- */

typedef struct loop_plan {
    uint32_t region;
    block_list entries;
    ir_block *preheader, *latch;
    ir_pointer choice; /* Which entry is meant, where there are several. */
} loop_plan;

static uint32_t entry_number(const sorter *s, const loop_plan *loop, const ir_block *block) {
    return block && state_of(s, block)->region == loop->region ? state_of(s, block)->entry : 0;
}

/* Sends a block's edges to the loop's entries by way of its preheader or its latch. */
static void redirect(sorter *s, const loop_plan *loop, ir_block *from) {
    uint32_t numbers[] = {entry_number(s, loop, from->succs[0]),
                          entry_number(s, loop, from->succs[1])};
    ir_block *via = state_of(s, from)->region == loop->region ? loop->latch : loop->preheader;
    ir_builder b = ir_before(from->last);
    ir_value *number = ir_const_u32(&b, MAX(numbers[0], numbers[1]));
    if (numbers[0] && numbers[1]) {
        number = ir_op3(&b, IR_SELECT, from->last->src[0], ir_const_u32(&b, numbers[0]),
                        ir_const_u32(&b, numbers[1]));
        ir_remove(from->last);
        b.before = NULL;
        ir_jump(&b, via);
    } else {
        ir_set_succ(from, numbers[0] ? 0 : 1, via);
    }
    if (loop->choice.base)
        store_before(from->last, loop->choice, number);
}

static ir_block *make_header(sorter *s, const loop_plan *loop) {
    assert(loop->entries.count); /* Every block is reachable. */
    ir_block *next = vec_last(&loop->entries);
    for (uint32_t number = loop->entries.count - 1; number > 0; number--) {
        ir_builder b = ir_at_end(new_block(s, loop->region));
        ir_value *meant = ir_load(&b, loop->choice, IR_I32, 1)->results;
        ir_branch(&b, ir_op_const(&b, IR_IEQ, meant, number), loop->entries.items[number - 1],
                  next);
        next = b.block;
    }
    return next;
}

static void sort_region(sorter *s, ir_block *start, uint32_t depth);

static void sort_loop(sorter *s, const block_list *members, uint32_t region, uint32_t depth) {
    if (depth == MAX_LOOP_DEPTH)
        arena_fail(s->scratch, KEEL_UNSUPPORTED, "'%s' has loops nested more than %d deep",
                   s->func->name, MAX_LOOP_DEPTH);
    loop_plan loop = {
        .region = region, .preheader = new_block(s, PLACED), .latch = new_block(s, region)};
    vec_each (member, members) {
        bool is_entry = false;
        vec_each (pred, &(*member)->preds)
            is_entry |= state_of(s, *pred)->region != region;
        if (is_entry)
            vec_push(s->scratch, &loop.entries, *member);
        state_of(s, *member)->entry = is_entry ? loop.entries.count : 0;
    }
    if (loop.entries.count > 1)
        loop.choice = new_variable(s->func, IR_I32);

    vec_each (entry, &loop.entries)
        remove_phis(*entry);
    vec_each (entry, &loop.entries)
        while ((*entry)->preds.count)
            redirect(s, &loop, vec_last(&(*entry)->preds));

    ir_block *header = make_header(s, &loop);
    ir_builder before = ir_at_end(loop.preheader), again = ir_at_end(loop.latch);
    ir_jump(&before, header);
    ir_jump(&again, header);
    place(s, loop.preheader);
    sort_region(s, header, depth + 1);
}

/* ---- Regions ---- */

static ir_block *unseen_successor(const sorter *s, const ir_block *block, uint32_t region) {
    ir_block *latest = NULL; /* Searched first, it is placed last, as it was. */
    ir_each_succ (succ, block)
        if (state_of(s, succ)->region == region && state_of(s, succ)->seen_in != region &&
            (!latest || succ->index > latest->index))
            latest = succ;
    return latest;
}

static block_list postorder(sorter *s, ir_block *start, uint32_t region) {
    block_list finished = {0}, path = {0};
    for (ir_block *next = start; next || path.count;
         next = path.count ? unseen_successor(s, vec_last(&path), region) : NULL) {
        if (next) {
            state_of(s, next)->seen_in = region;
            vec_push(s->scratch, &path, next);
        } else {
            vec_push(s->scratch, &finished, vec_pop(&path));
        }
    }
    return finished;
}

/* Kosaraju: in reverse postorder, the unplaced blocks that reach a block lie on a cycle with it. */
static void sort_region(sorter *s, ir_block *start, uint32_t depth) {
    uint32_t region = state_of(s, start)->region;
    block_list blocks = postorder(s, start, region);
    place(s, start);
    while (blocks.count) {
        ir_block *block = vec_pop(&blocks);
        if (state_of(s, block)->region != region)
            continue;

        uint32_t inner = ++s->region_count;
        block_list cycle = {0};
        for (uint32_t i = 0; i <= cycle.count; i++) {
            const ir_block *reached = i ? cycle.items[i - 1] : block;
            vec_each (pred, &reached->preds)
                if (state_of(s, *pred)->region == region) {
                    state_of(s, *pred)->region = inner;
                    vec_push(s->scratch, &cycle, *pred);
                }
        }
        if (cycle.count)
            sort_loop(s, &cycle, inner, depth);
        else
            place(s, block);
    }
}

bool opt_structurize(ir_func *func, const opt_context *context) {
    if (func->structured)
        return false;
    ir_require(func, IR_INDICES);
    sorter s = {.func = func, .scratch = context->scratch, .region_count = 1};
    ir_each_block (block, func)
        vec_push(s.scratch, &s.states, (block_state){.region = s.region_count});
    sort_region(&s, func->first, 0);
    vec_each (block, &s.order) {
        ir_block_unplace(*block);
        ir_block_place(*block, NULL);
    }

    func->structured = func->loose = true;
    ir_require(func, IR_DOMINANCE | IR_LOOPS);
    ir_each_block (block, func)
        ir_each_instr (instr, block)
            for (uint32_t i = 0; i < instr->result_count; i++)
                reconnect_uses(&instr->results[i]);
    return true;
}
