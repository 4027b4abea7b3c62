/* Replaces a load by what an earlier load or store of the same place had, if nothing between them
 * may have written there. In a structured function every path between two blocks lies between them
 * in the order, or inside a loop that is entered there, so one sweep with a clock is enough. */
#include "opt/access.h"
#include "opt/pass.h"

typedef struct place {
    const ir_value *base, *root, *guard;
    uint64_t offset_bytes;
    uint32_t size_bytes, space;
} place;

typedef struct known {
    ir_value *value;
    const ir_block *block;
    uint32_t time;
    bool was_stored; /* Then a false guard did not make it zero. */
} known;

typedef struct forwarder {
    arena *scratch;
    map places;
    opt_clock writes;
} forwarder;

static known *known_at(forwarder *f, const ir_instr *access, uint32_t component) {
    opt_sum offset = opt_split_sum(access->src[IR_OFFSET]);
    uint32_t size_bytes = ir_type_bytes(access->type);
    place key = {access->src[IR_BASE],
                 offset.root,
                 access->src[IR_GUARD],
                 (uint64_t)offset.constant + (uint64_t)component * size_bytes,
                 size_bytes,
                 access->access.space};
    void **slot = map_slot(f->scratch, &f->places, &key, sizeof key);
    if (!*slot)
        *slot = NEW(f->scratch, known);
    return *slot;
}

static bool still_holds(const forwarder *f, const known *k, const ir_instr *load) {
    return k->value && k->time >= opt_clock_last(&f->writes, opt_regions_touched(load)) &&
           ir_dominates(k->block, load->block) && opt_is_in_scope(k->value, load->block) &&
           (k->value->type != IR_BOOL || load->type == IR_BOOL || k->was_stored);
}

static bool forward_load(forwarder *f, ir_instr *load) {
    ir_builder b = ir_before(load);
    ir_value *guard = load->src[IR_GUARD];
    uint32_t forwarded = 0;
    bool progress = false;
    for (uint32_t i = 0; i < load->result_count; i++) {
        known *k = known_at(f, load, i);
        if (!still_holds(f, k, load)) {
            *k = (known){&load->results[i], load->block, f->writes.now, false};
            continue;
        }
        forwarded++;
        if (!load->results[i].uses)
            continue;
        ir_value *value = opt_reinterpret(&b, k->value, load->type);
        if (k->was_stored && !ir_is_const(guard, true))
            value = ir_op3(&b, IR_SELECT, guard, value, ir_const(&b, load->type, 0));
        ir_replace_uses(&load->results[i], value);
        progress = true;
    }
    if (forwarded == load->result_count)
        ir_remove(load);
    return progress || !load->block;
}

bool opt_forward_loads(ir_func *func, const opt_context *context) {
    ir_require(func, IR_DOMINANCE);
    const opt_regions *loop_writes = opt_loop_writes(func, context->scratch);
    forwarder f = {.scratch = context->scratch};
    bool progress = false;
    ir_each_block (block, func) {
        opt_clock_tick(&f.writes, func->structured ? loop_writes[block->index] : UINT64_MAX);
        ir_each_instr (instr, block) {
            opt_clock_tick(&f.writes, opt_regions_written(instr));
            if (!opt_is_plain_access(instr) || instr->type == IR_REF)
                continue;
            if (instr->op == IR_LOAD)
                progress |= forward_load(&f, instr);
            for (uint32_t i = 0; instr->op == IR_STORE && i < ir_access_count(instr); i++)
                *known_at(&f, instr, i) =
                    (known){instr->src[IR_DATA + i], block, f.writes.now, true};
        }
    }
    return progress;
}
