/* Cuts loads and stores into what hardware moves at once: 1, 2 or 4 values, at most 16 bytes, and
 * aligned as a whole. Bools go to memory as words, and a load leaves out what nothing uses. */
#include "opt/access.h"
#include "opt/pass.h"

typedef struct span {
    uint32_t first, count;
} span;

static bool is_needed(const ir_instr *access, uint32_t index) {
    return index < ir_access_count(access) &&
           (access->op == IR_STORE || !opt_is_plain_access(access) || access->results[index].uses);
}

/* A vec3 has a fourth word of padding, unless it is all of its buffer. */
static bool may_read_padding(const ir_instr *access) {
    return access->op == IR_LOAD && opt_is_plain_access(access) && access->result_count == 3 &&
           opt_base_var(access) && access->src[IR_OFFSET]->kind != IR_VALUE_CONST;
}

/* The access that moves the first needed value from `from` on. Its count is 0 if there is none. */
static span next_piece(const ir_instr *access, uint32_t from) {
    uint32_t value_bytes = ir_type_bytes(access->type);
    uint32_t limit = ir_access_count(access) + may_read_padding(access), first = from, end = limit;
    while (first < limit && !is_needed(access, first))
        first++;
    while (end > first && !is_needed(access, end - 1))
        end--;
    if (first == end)
        return (span){first, 0};

    for (uint32_t count = OPT_MAX_ACCESS_VALUES; count > 1; count /= 2) {
        uint32_t start = first / count * count;
        bool spans_both_halves = first < start + count / 2 && end > start + count / 2;
        if (spans_both_halves && start >= from && start + count <= limit &&
            count * value_bytes <= access->access.align_bytes)
            return (span){start, count};
    }
    return (span){first, 1};
}

static void emit_piece(ir_builder *b, ir_instr *access, span piece) {
    ir_type type = access->type == IR_BOOL ? IR_I32 : access->type;
    uint32_t moved_bytes = piece.first * ir_type_bytes(type);
    ir_pointer at = ir_pointer_of(access);
    at.access.align_bytes = opt_align_after(at.access.align_bytes, moved_bytes);
    if (moved_bytes) {
        opt_sum offset = opt_split_sum(at.offset);
        offset.constant = (int64_t)((uint64_t)offset.constant + moved_bytes);
        at.offset = opt_build_sum(b, at.offset->type, offset);
    }
    if (access->op == IR_STORE) {
        ir_value *values[OPT_MAX_ACCESS_VALUES];
        for (uint32_t i = 0; i < piece.count; i++)
            values[i] = opt_reinterpret(b, access->src[IR_DATA + piece.first + i], type);
        ir_store(b, at, values, piece.count);
        return;
    }
    ir_instr *load = ir_load(b, at, type, piece.count);
    for (uint32_t i = 0; i < piece.count && piece.first + i < access->result_count; i++) {
        ir_value *old = &access->results[piece.first + i];
        load->results[i].name = old->name;
        ir_replace_uses(old, opt_reinterpret(b, &load->results[i], access->type));
    }
}

static bool split(ir_builder *b, ir_instr *instr, const opt_context *context) {
    (void)context;
    if (instr->op != IR_LOAD && instr->op != IR_STORE)
        return false;
    span piece = next_piece(instr, 0);
    if (piece.count == ir_access_count(instr) && instr->type != IR_BOOL)
        return false;
    for (; piece.count; piece = next_piece(instr, piece.first + piece.count))
        emit_piece(b, instr, piece);
    ir_remove(instr);
    return true;
}

bool opt_split_accesses(ir_func *func, const opt_context *context) {
    return opt_rewrite(func, context, split);
}
