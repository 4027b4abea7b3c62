/* Scoreboards: six counters that track the instructions whose latency varies.
 *
 * First each such instruction is given a counter, by a guess at timing that ignores branches. That
 * choice affects only speed. Then the waits are placed by following what is in flight along every
 * path, and those alone make the code right. */
#include "back/sass/listing.h"
#include "isa/sass_timing.h"

enum {
    SEARCH_LINES = 512, /* How far ahead to look for the instruction that will wait. */
    SLOW_CYCLES = 100,
    READ_CYCLES = 20, /* About how long a queue takes to read an instruction's sources. */
};

/* Memory instructions read their sources in order, so one need not wait to overwrite another's.
 * Only Hopper has confirmed that. */
static bool reads_in_order(const sass_listing *listing, uint32_t at) {
    return sass_margin_for(listing->sm) == SASS_PLAIN &&
           sass_is_memory(sass_unit_of(listing->sm, &listing->lines.items[at].instr));
}

/* ---- Choosing counters. Time is counted in lines. ---- */

typedef struct forecast {
    uint32_t waited_at, done_at;
} forecast;

typedef struct chooser {
    sass_listing *listing;
    const sass_footprint *footprints;
    forecast boards[SASS_SCOREBOARDS];
} chooser;

/* The first later line that reads or writes `written`, or that writes `read`. */
static uint32_t first_conflict(const chooser *c, uint32_t from, const sass_set *written,
                               const sass_set *read) {
    uint32_t end = MIN(from + SEARCH_LINES, c->listing->lines.count);
    for (uint32_t at = from + 1; at < end; at++) {
        const sass_footprint *later = &c->footprints[at];
        if (written
                ? sass_sets_meet(written, &later->reads) || sass_sets_meet(written, &later->writes)
                : sass_sets_meet(read, &later->writes) &&
                      !(reads_in_order(c->listing, from) && reads_in_order(c->listing, at)))
            return at;
    }
    return from + SEARCH_LINES;
}

static uint32_t excess(uint32_t x, uint32_t y) {
    return x > y ? x - y : 0;
}

/* Sharing a counter makes the earlier wait cover both instructions. */
static uint32_t delay_from_sharing(forecast x, forecast y) {
    forecast first = x.waited_at <= y.waited_at ? x : y,
             second = x.waited_at <= y.waited_at ? y : x;
    return excess(second.done_at, MAX(first.waited_at, first.done_at));
}

static uint8_t choose_board(chooser *c, uint32_t now, forecast wanted) {
    unsigned best = 0;
    uint32_t best_cost = UINT32_MAX;
    /* One counter is kept from global loads, or any brief wait among them would last as long. */
    for (unsigned n = 0; n < SASS_SCOREBOARDS - (wanted.done_at > now + SLOW_CYCLES); n++) {
        /* Where sharing is harmless it beats a free counter, which the next one may need more. */
        uint32_t cost =
            c->boards[n].waited_at <= now ? 1 : 2 * delay_from_sharing(c->boards[n], wanted);
        if (cost < best_cost) {
            best = n;
            best_cost = cost;
        }
    }
    forecast *board = &c->boards[best];
    if (board->waited_at > now)
        wanted = (forecast){MIN(board->waited_at, wanted.waited_at),
                            MAX(board->done_at, wanted.done_at)};
    *board = wanted;
    return sass_scoreboard(best);
}

static void choose_boards(chooser *c) {
    static const sass_set NOTHING = {{0}};
    unsigned sm = c->listing->sm;
    for (uint32_t at = 0; at < c->listing->lines.count; at++) {
        sass_instr *instr = &c->listing->lines.items[at].instr;
        const sass_footprint *own = &c->footprints[at];
        uint32_t used_at = UINT32_MAX;
        if (sass_needs_write_barrier(sm, instr) &&
            memcmp(&own->writes, &NOTHING, sizeof NOTHING) != 0) {
            used_at = first_conflict(c, at, &own->writes, NULL);
            forecast result = {used_at, at + sass_typical_latency(sm, instr)};
            instr->control.write_barrier = choose_board(c, at, result);
        }
        /* The wait for the result covers the sources too, if it comes soon enough. */
        if (memcmp(&own->late_reads, &NOTHING, sizeof NOTHING) != 0) {
            uint32_t reused_at = first_conflict(c, at, NULL, &own->late_reads);
            if (reused_at < used_at)
                instr->control.read_barrier =
                    choose_board(c, at, (forecast){reused_at, at + READ_CYCLES});
        }
    }
}

/* ---- Placing waits ---- */

/* An instruction with a counter for its sources and another for its result has read the sources
 * once either is waited for. So each pending read is among its own counter's `sole_reads`, or else
 * among the `implied_reads` of the result's. */
typedef struct board {
    sass_set writes, reads;
    sass_set unordered_reads; /* Those of `reads` that are not read in order. */
    sass_set sole_reads;      /* Those of `reads` that no other counter tells of. */
    sass_set implied_reads;   /* Among the `reads` of other counters. */
} board;

typedef struct in_flight {
    board boards[SASS_SCOREBOARDS];
} in_flight;

static bool merge(in_flight *to, const in_flight *from) {
    bool grew = false;
    for (unsigned n = 0; n < SASS_SCOREBOARDS; n++) {
        grew |= sass_set_add(&to->boards[n].writes, &from->boards[n].writes);
        grew |= sass_set_add(&to->boards[n].reads, &from->boards[n].reads);
        grew |= sass_set_add(&to->boards[n].unordered_reads, &from->boards[n].unordered_reads);
        grew |= sass_set_add(&to->boards[n].sole_reads, &from->boards[n].sole_reads);
        grew |= sass_set_add(&to->boards[n].implied_reads, &from->boards[n].implied_reads);
    }
    return grew;
}

static void wait_for(in_flight *state, board *waited) {
    bool implies_reads = sass_sets_meet(&waited->implied_reads, &waited->implied_reads);
    *waited = (board){0};
    if (!implies_reads)
        return;
    sass_set unfinished = {{0}};
    for (unsigned n = 0; n < SASS_SCOREBOARDS; n++)
        sass_set_add(&unfinished, &state->boards[n].implied_reads);
    for (board *each = state->boards; each < state->boards + SASS_SCOREBOARDS; each++)
        for (unsigned i = 0; i < SASS_SET_WORDS; i++) {
            each->reads.words[i] &= unfinished.words[i] | each->sole_reads.words[i];
            each->unordered_reads.words[i] &= each->reads.words[i];
        }
}

static void step(in_flight *state, sass_instr *instr, const sass_footprint *own, bool in_order) {
    /* Nothing is in flight across a call; and the cache is emptied after the load that acquires. */
    bool drains = instr->op == SASS_CALL || instr->op == SASS_RET || instr->op == SASS_CCTL;
    sass_control *control = &instr->control;
    for (unsigned n = 0; n < SASS_SCOREBOARDS; n++) {
        board *each = &state->boards[n];
        const sass_set *writes = &each->writes, *reads = &each->reads;
        if (sass_sets_meet(writes, &own->reads) || sass_sets_meet(writes, &own->writes) ||
            sass_sets_meet(in_order ? &each->unordered_reads : reads, &own->writes) ||
            (drains && (sass_sets_meet(writes, writes) || sass_sets_meet(reads, reads))))
            control->wait |= 1U << n;
        if (control->wait >> n & 1)
            wait_for(state, each);
    }

    board *for_result = control->write_barrier ? &state->boards[control->write_barrier - 1] : NULL;
    board *for_sources =
        control->read_barrier ? &state->boards[control->read_barrier - 1] : for_result;
    if (!for_sources)
        return;
    sass_set_add(&for_sources->reads, &own->late_reads);
    if (!in_order)
        sass_set_add(&for_sources->unordered_reads, &own->late_reads);
    if (for_result)
        sass_set_add(&for_result->writes, &own->writes);
    sass_set_add(for_result && for_result != for_sources ? &for_result->implied_reads
                                                         : &for_sources->sole_reads,
                 &own->late_reads);
}

static void place_waits(sass_listing *listing, const sass_footprint *footprints) {
    arena *scratch = arena_scratch(listing->mem);
    in_flight **arriving = NEW_ARRAY(scratch, in_flight *, listing->lines.count);
    for (bool again = true; again;) {
        again = false;
        in_flight state = {0};
        for (uint32_t at = 0; at < listing->lines.count; at++) {
            sass_line *line = &listing->lines.items[at];
            if (arriving[at])
                merge(&state, arriving[at]);
            step(&state, &line->instr, &footprints[at], reads_in_order(listing, at));
            if (line->instr.op == SASS_BRA) {
                in_flight **there = &arriving[*line->target];
                if (!*there)
                    *there = NEW(scratch, in_flight);
                again |= merge(*there, &state) && *line->target <= at;
            }
            if (!sass_falls_through(&line->instr))
                state = (in_flight){0};
        }
    }
}

void sass_assign_scoreboards(sass_listing *listing, const sass_footprint *footprints) {
    choose_boards(&(chooser){.listing = listing, .footprints = footprints});
    place_waits(listing, footprints);
}
