/* Trips are counted by running the loop's counters on intervals, so any small expression will do:
 * `s >>= 1`, or `i += 256` from a local id. */
#include "opt/trips.h"

#include "opt/interval.h"

enum { MAX_DEPTH = 5, MAX_COUNTERS = 4 };

typedef struct trial {
    const ir_entry *entry;
    const ir_block *header;
    uint32_t counter_count;
    const ir_instr *counters[MAX_COUNTERS]; /* The header's phis that the test needs. */
    opt_interval values[MAX_COUNTERS];
    bool on_first_trip;
} trial;

static opt_interval evaluate(trial *t, const ir_value *value, unsigned depth);

static opt_interval counter_value(trial *t, const ir_instr *phi) {
    for (uint32_t i = 0; i < t->counter_count; i++)
        if (t->counters[i] == phi)
            return t->values[i];
    if (!t->on_first_trip || t->counter_count == MAX_COUNTERS)
        return opt_interval_of(phi->results);
    t->counters[t->counter_count] = phi;
    return t->values[t->counter_count++] = evaluate(t, phi->src[IR_FROM_PREHEADER], MAX_DEPTH);
}

static opt_interval evaluate(trial *t, const ir_value *value, unsigned depth) {
    if (value->kind != IR_VALUE_RESULT || !opt_has_interval(value->type))
        return opt_interval_of(value);
    const ir_instr *instr = value->instr;
    if (instr->op == IR_PHI && instr->block == t->header)
        return counter_value(t, instr);
    if (!ir_has(instr, OP_PURE) || !depth)
        return opt_interval_of(value);
    opt_interval src[IR_MAX_PURE_SOURCES];
    for (uint32_t i = 0; i < instr->src_count; i++)
        src[i] = evaluate(t, instr->src[i], depth - 1);
    return opt_interval_apply(instr, src, t->entry);
}

uint32_t opt_count_trips(const ir_block *test, uint32_t max_trips, const opt_context *context) {
    trial t = {.entry = context->entry, .header = test->loop->header, .on_first_trip = true};
    bool stays_if = ir_loop_contains(test->loop, test->succs[0]), may_have_left = false;
    for (uint32_t trips = 1; trips <= max_trips; trips++) {
        opt_interval condition = evaluate(&t, test->last->src[0], MAX_DEPTH);
        if (opt_is_point(condition) && condition.low != stays_if)
            return trips;
        if (may_have_left)
            return 0;
        may_have_left = !opt_is_point(condition);

        opt_interval next[MAX_COUNTERS];
        for (uint32_t i = 0; i < t.counter_count; i++)
            next[i] = evaluate(&t, t.counters[i]->src[IR_FROM_LATCH], MAX_DEPTH);
        memcpy(t.values, next, t.counter_count * sizeof *next);
        t.on_first_trip = false;
    }
    return 0;
}

ir_value **opt_first_values(const ir_loop *loop, arena *scratch) {
    VEC(ir_value *) values = {0};
    ir_each_phi (phi, loop->header)
        vec_push(scratch, &values, phi->src[IR_FROM_PREHEADER]);
    return values.items;
}

void opt_copy_trip(opt_cloner *cloner, ir_builder *b, const ir_loop *loop, ir_value **carried) {
    uint32_t index = 0, from_latch = ir_pred_index(loop->header, loop->latch);
    ir_each_phi (phi, loop->header)
        cloner->values[phi->results->id] = carried[index++];
    ir_block *next = ir_block_new(b->func);
    opt_clone_blocks(cloner, b, loop->header, loop->latch, next);
    ir_start_block(b, next);
    index = 0;
    ir_each_phi (phi, loop->header)
        carried[index++] = opt_cloned(cloner, b, phi->src[from_latch]);
}

void opt_decide_exit(opt_cloner *cloner, const ir_loop *loop, const ir_block *test, bool stay) {
    bool stays_if = ir_loop_contains(loop, test->succs[0]);
    ir_block *copy = cloner->blocks[test->index];
    ir_jump_instead(copy, stay != stays_if);
}
