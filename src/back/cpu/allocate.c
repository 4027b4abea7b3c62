/* Gives a function's values their registers, by a linear scan. Nothing is spilled: the point of
 * reuse is that a slice's registers stay in the host's first cache.
 *
 * A value lives from its first mention to its last, which covers the lanes that wait in between,
 * and through any loop that it enters or leaves. */
#include "back/cpu/compile.h"

enum { NOWHERE = UINT32_MAX, MAX_REGISTER_BYTES = 256 << 20 };

typedef struct lifetime {
    uint32_t first, last; /* Positions in the code. */
    uint32_t last_read, reads;
    bool wide;
    bool is_kept; /* Moves write it while other lanes wait, so it shares only with such values. */
    cpu_operand place;
    struct lifetime *next_starting, *next_ending;
} lifetime;

/* The positions from a backward edge's target to its source. */
typedef struct span {
    uint32_t first, last;
    struct span *outer;
} span;

typedef struct allocator {
    arena *mem;
    cpu_draft *draft;
    lifetime *lifetimes;
} allocator;

/* Results, then sources. */
static cpu_operand *mention(cpu_instr *instr, unsigned i) {
    return i < instr->result_count ? &instr->results[i] : &instr->sources[i - instr->result_count];
}

static unsigned mention_count(const cpu_instr *instr) {
    return instr->result_count + instr->source_count;
}

/* NULL for an operand that needs no allocating. */
static lifetime *lifetime_of(const allocator *a, cpu_operand operand) {
    bool is_virtual = cpu_bank_of(operand) == CPU_BANK_FRAME;
    return is_virtual ? &a->lifetimes[operand / CPU_OPERAND_UNIT] : NULL;
}

/* Such an instruction has no other effect, and may write over its own sources. */
static bool is_lanewise(const cpu_instr *instr) {
    return instr->op < IR_OP_COUNT ? IR_OPS[instr->op].flags & OP_PURE : instr->result_count;
}

static void measure(allocator *a) {
    a->lifetimes = NEW_ARRAY(a->mem, lifetime, a->draft->register_count);
    for (uint32_t i = 0; i < a->draft->register_count; i++)
        a->lifetimes[i].first = NOWHERE;
    for (uint32_t at = 0; at < a->draft->instrs.count; at++) {
        cpu_instr *instr = &a->draft->instrs.items[at];
        for (unsigned i = 0; i < mention_count(instr); i++) {
            lifetime *life = lifetime_of(a, *mention(instr, i));
            if (!life)
                continue;
            life->first = MIN(life->first, at);
            life->last = at;
            life->wide = *mention(instr, i) & CPU_OPERAND_WIDE;
            life->is_kept |= i == 0 && instr->op == CPU_MOVE && instr->variant == CPU_KEEP_FRAME;
            life->reads += i >= instr->result_count;
            life->last_read = i >= instr->result_count ? at : life->last_read;
        }
    }
}

/* Drops moves to where a value is already, and the arithmetic that accesses have absorbed. */
static void remove_idle(allocator *a) {
    measure(a);
    cpu_instr *instrs = a->draft->instrs.items;
    uint32_t kept = a->draft->instrs.count;
    for (uint32_t at = kept; at-- > 0;) {
        cpu_instr *instr = &instrs[at];
        const lifetime *result = is_lanewise(instr) ? lifetime_of(a, instr->results[0]) : NULL;
        bool stays_put = instr->op == CPU_MOVE && instr->results[0] == instr->sources[0];
        if (!result || (result->reads && !stays_put)) {
            instrs[--kept] = *instr;
            continue;
        }
        for (unsigned i = 0; i < instr->source_count; i++)
            if (lifetime_of(a, instr->sources[i]))
                lifetime_of(a, instr->sources[i])->reads--;
    }
    a->draft->instrs.items += kept;
    a->draft->instrs.count -= kept;
    a->draft->instrs.capacity -= kept;
}

static uint32_t *find_labels(const allocator *a) {
    uint32_t *places = NEW_ARRAY(a->mem, uint32_t, a->draft->label_count);
    for (uint32_t at = 0; at < a->draft->instrs.count; at++)
        if (a->draft->instrs.items[at].op == CPU_LABEL)
            places[a->draft->instrs.items[at].target] = at;
    return places;
}

static void rename_all(allocator *a) {
    vec_each (instr, &a->draft->instrs)
        for (unsigned i = 0; i < mention_count(instr); i++) {
            const lifetime *life = lifetime_of(a, *mention(instr, i));
            if (life && life->place)
                *mention(instr, i) = life->place;
        }
}

/* Computes a loop's next value straight into its phi, where the old value is done with by then. */
static void coalesce_loop_phis(allocator *a) {
    measure(a);
    const uint32_t *labels = find_labels(a);
    const cpu_instr *instrs = a->draft->instrs.items;
    for (uint32_t at = 0; at < a->draft->instrs.count; at++) {
        const cpu_instr *move = &instrs[at];
        if (move->op != CPU_MOVE || !cpu_has_target(move) || labels[move->target] > at)
            continue;
        lifetime *phi = lifetime_of(a, move->results[0]), *next = lifetime_of(a, move->sources[0]);
        if (next && !next->place && next->first > labels[move->target] &&
            next->first >= phi->last_read && is_lanewise(&instrs[next->first]) &&
            instrs[next->first].op != CPU_MOVE)
            next->place = move->results[0];
    }
    rename_all(a);
}

/* Whether other lanes may run between this instruction and the next. */
static bool may_switch_lanes(const cpu_instr *instr) {
    return instr->op == CPU_LABEL || instr->op == CPU_GATHER || instr->op == IR_BARRIER ||
           instr->op == IR_CALL || instr->op == IR_ACTIVE_MASK;
}

/* For a program that is not ordered: a value that outlives its straight run of instructions is
 * computed aside, and then moved to its register. */
static void keep_waiting_lanes(allocator *a) {
    measure(a);
    cpu_draft *draft = a->draft, old = *draft;
    uint32_t *run_of = NEW_ARRAY(a->mem, uint32_t, old.instrs.count), run = 0;
    for (uint32_t at = 0; at < old.instrs.count; at++)
        run_of[at] = run += may_switch_lanes(&old.instrs.items[at]);

    memset(&draft->instrs, 0, sizeof draft->instrs);
    vec_each (instr, &old.instrs) {
        uint32_t at = draft->instrs.count;
        vec_push(a->mem, &draft->instrs, *instr);
        for (unsigned i = 0; i < instr->result_count; i++) {
            const lifetime *life = lifetime_of(a, instr->results[i]);
            if (!life || life->is_kept || run_of[life->first] == run_of[life->last])
                continue;
            cpu_operand aside = cpu_virtual(draft->register_count++, life->wide);
            draft->instrs.items[at].results[i] = aside;
            vec_push(a->mem, &draft->instrs, cpu_move(instr->results[i], aside, CPU_KEEP_FRAME));
        }
    }
}

/* The innermost span at each position. Unless the program is ordered, spans that overlap are
 * merged. A call's span takes in its results. */
static span **find_spans(const allocator *a, bool ordered) {
    const uint32_t *labels = find_labels(a);
    const cpu_instr *instrs = a->draft->instrs.items;
    span **spans = NEW_ARRAY(a->mem, span *, a->draft->instrs.count), *open = NULL;
    for (uint32_t at = a->draft->instrs.count; at-- > 0;) {
        while (open && open->first > at)
            open = open->outer;
        if (instrs[at].op == IR_JUMP) {
            uint32_t before = at;
            while (before > 0 && instrs[before - 1].op == CPU_MOVE)
                before--;
            bool ends_call = before > 0 && instrs[before - 1].op == IR_CALL;
            uint32_t first = labels[ends_call ? instrs[before - 1].target : instrs[at].target];
            if (first < at && open && !ordered) {
                open->first = MIN(open->first, first);
            } else if (first < at) {
                span *inner = NEW(a->mem, span);
                *inner = (span){first, at, open};
                open = inner;
            }
        }
        spans[at] = open;
    }
    return spans;
}

static void stretch_over_loops(allocator *a, bool ordered) {
    span **spans = find_spans(a, ordered);
    for (lifetime *life = a->lifetimes; life < a->lifetimes + a->draft->register_count; life++) {
        if (life->first == NOWHERE || (!ordered && !life->is_kept))
            continue;
        uint32_t first = life->first, last = life->last;
        for (const span *left = spans[first]; left && (!ordered || left->last < last);
             left = left->outer)
            life->first = left->first;
        for (const span *entered = spans[last]; entered && (!ordered || entered->first > first);
             entered = entered->outer)
            life->last = entered->last;
    }
}

typedef struct pools {
    VEC(cpu_operand) free[2][2]; /* By is_kept and wide. The last freed is the likeliest cached. */
} pools;

static void take_register(allocator *a, pools *pool, lifetime *life) {
    if (pool->free[life->is_kept][life->wide].count) {
        life->place = vec_pop(&pool->free[life->is_kept][life->wide]);
        return;
    }
    life->place = a->draft->register_bytes | cpu_virtual(0, life->wide);
    a->draft->register_bytes += life->wide ? CPU_WIDE_BYTES : CPU_NARROW_BYTES;
    if (a->draft->register_bytes > MAX_REGISTER_BYTES)
        arena_fail(a->mem, KEEL_UNSUPPORTED, "more than %d values are live at once",
                   MAX_REGISTER_BYTES / CPU_WIDE_BYTES);
}

static void scan(allocator *a) {
    uint32_t count = a->draft->instrs.count;
    lifetime **starting = NEW_ARRAY(a->mem, lifetime *, count);
    lifetime **ending = NEW_ARRAY(a->mem, lifetime *, count + 1);
    for (lifetime *life = a->lifetimes; life < a->lifetimes + a->draft->register_count; life++) {
        if (life->first == NOWHERE)
            continue;
        const cpu_instr *last = &a->draft->instrs.items[life->last];
        bool in_place = life->last > life->first && life->last_read == life->last &&
                        is_lanewise(last) && last->op != CPU_MOVE;
        uint32_t free_at = life->last + !in_place;
        life->next_starting = starting[life->first];
        life->next_ending = ending[free_at];
        starting[life->first] = ending[free_at] = life;
    }

    pools pool = {0};
    for (uint32_t at = 0; at < count; at++) {
        for (const lifetime *life = ending[at]; life; life = life->next_ending)
            vec_push(a->mem, &pool.free[life->is_kept][life->wide], life->place);
        for (lifetime *life = starting[at]; life; life = life->next_starting)
            take_register(a, &pool, life);
    }
}

void cpu_allocate(arena *mem, cpu_draft *draft, bool ordered) {
    allocator a = {.mem = mem, .draft = draft};
    remove_idle(&a);
    if (ordered) {
        coalesce_loop_phis(&a);
        remove_idle(&a);
    } else {
        keep_waiting_lanes(&a);
    }
    measure(&a);
    stretch_over_loops(&a, ordered);
    scan(&a);
    rename_all(&a);
}
