#include "ir/words.h"

#include <stdlib.h>

const char *const IR_TYPE_WORDS[] = {
    [IR_VOID] = "void",
    [IR_BOOL] = "bool",
    [IR_I8] = "i8",
    [IR_I16] = "i16",
    [IR_I32] = "i32",
    [IR_I64] = "i64",
    [IR_F16] = "f16",
    [IR_F32] = "f32",
    [IR_F64] = "f64",
    [IR_REF] = "ref",
    NULL,
};
const char *const IR_SPACE_WORDS[] = {"global", "shared", "local", "param", "generic", NULL};
const char *const IR_SCALAR_WORDS[] = {"none", "i8",  "u8",  "i16", "u16", "i32", "u32",
                                       "i64",  "u64", "f16", "f32", "f64", NULL};
const char *const IR_TYPE_KIND_WORDS[] = {"scalar", "vector", "matrix", "array", "struct", NULL};
const char *const IR_PARAMETER_KIND_WORDS[] = {"storage", "uniform", "bytes", "global", NULL};
const char *const IR_TIER_WORDS[] = {"", "f32", "df64", "f64", NULL};

int ir_find_word(const char *const *words, const char *word) {
    for (int i = 0; words[i]; i++)
        if (!strcmp(words[i], word))
            return i;
    return -1;
}

int ir_find_op(const char *word) {
    for (int op = 0; op < IR_OP_COUNT; op++)
        if (IR_OPS[op].name[0] == word[0] && !strcmp(IR_OPS[op].name, word))
            return op;
    return -1;
}

bool ir_set_pin(ir_pin *pin, const char *word) {
    int tier = ir_find_word(IR_TIER_WORDS, word);
    bool is_quick_add = !strcmp(word, "quick_add");
    if (tier > 0)
        pin->tier = (uint8_t)tier;
    pin->quick_add |= is_quick_add;
    return tier > 0 || is_quick_add;
}

static bool is_system(const ir_instr *instr) {
    return instr->op == IR_SYSTEM;
}

static bool branches(const ir_instr *instr) {
    return instr->op == IR_BRANCH;
}

static bool combines(const ir_instr *instr) {
    return instr->op == IR_ATOMIC || instr->op == IR_REDUCE || instr->op == IR_INCLUSIVE_SCAN ||
           instr->op == IR_EXCLUSIVE_SCAN;
}

static bool has_mode(const ir_instr *instr) {
    return ir_has(instr, OP_FLOAT);
}

static bool has_tier(const ir_instr *instr) {
    return has_mode(instr) || combines(instr);
}

static bool has_space(const ir_instr *instr) {
    return ir_is_access(instr) || instr->op == IR_ADDRESS_OF || instr->op == IR_TO_GENERIC ||
           instr->op == IR_FROM_GENERIC;
}

static bool has_order(const ir_instr *instr) {
    return ir_is_access(instr) || instr->op == IR_FENCE;
}

static bool has_scope(const ir_instr *instr) {
    return has_order(instr) && instr->access.order != IR_ORDER_NONE;
}

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

/* A one-byte field, and the word for each of its values. An empty word is never written. */
static const struct attribute {
    bool (*applies)(const ir_instr *instr);
    size_t offset_bytes;
    const char *const *words;
} ATTRIBUTES[] = {
    {is_system, offsetof(ir_instr, variant),
     WORDS("local_id_x", "local_id_y", "local_id_z", "group_id_x", "group_id_y", "group_id_z",
           "group_size_x", "group_size_y", "group_size_z", "group_count_x", "group_count_y",
           "group_count_z", "lane", "frame_base", "private_base", "processor", "slot",
           "processor_count", "slot_count")},
    {branches, offsetof(ir_instr, variant), WORDS("", "rolled")},
    {combines, offsetof(ir_instr, variant),
     WORDS("add", "smin", "smax", "umin", "umax", "and", "or", "xor", "mul", "exchange")},
    {has_mode, offsetof(ir_instr, mode.rounding), WORDS("", "to_zero", "down", "up")},
    {has_tier, offsetof(ir_instr, mode.tier), WORDS("", "tier_f32", "tier_df64", "tier_f64")},
    {has_mode, offsetof(ir_instr, mode.flush), WORDS("", "flush")},
    {has_mode, offsetof(ir_instr, mode.approximate), WORDS("", "approximate")},
    {has_mode, offsetof(ir_instr, mode.contract), WORDS("", "contract")},
    {has_space, offsetof(ir_instr, access.space), IR_SPACE_WORDS},
    {ir_is_access, offsetof(ir_instr, access.align_bytes),
     WORDS("", "align1", "align2", "", "align4", "", "", "", "align8", "", "", "", "", "", "", "",
           "align16")},
    {has_order, offsetof(ir_instr, access.order),
     WORDS("", "relaxed", "acquire", "release", "acq_rel", "seq_cst")},
    {has_scope, offsetof(ir_instr, access.scope), WORDS("workgroup", "device", "system")},
    {ir_is_access, offsetof(ir_instr, access.is_volatile), WORDS("", "volatile")},
    {ir_is_access, offsetof(ir_instr, access.invariant), WORDS("", "invariant")},
};

uint32_t ir_get_attributes(const ir_instr *instr, const char *words[IR_MAX_ATTRIBUTES]) {
    uint32_t count = 0;
    for (const struct attribute *a = ATTRIBUTES; a < ATTRIBUTES + COUNT_OF(ATTRIBUTES); a++) {
        uint8_t value = ((const uint8_t *)instr)[a->offset_bytes];
        if (a->applies(instr) && *a->words[value])
            words[count++] = a->words[value];
    }
    return count;
}

bool ir_set_attribute(ir_instr *instr, const char *word) {
    for (const struct attribute *a = ATTRIBUTES; a < ATTRIBUTES + COUNT_OF(ATTRIBUTES); a++) {
        int value = *word && a->applies(instr) ? ir_find_word(a->words, word) : -1;
        if (value >= 0) {
            ((uint8_t *)instr)[a->offset_bytes] = (uint8_t)value;
            return true;
        }
    }
    return false;
}

static int compare_keys(const void *a, const void *b) {
    uint64_t x = *(const uint64_t *)a, y = *(const uint64_t *)b;
    return (x > y) - (x < y);
}

uint32_t *ir_preds_in_order(const ir_block *block) {
    arena *scratch = arena_scratch(block->func->module->mem);
    uint32_t count = block->preds.count, *order = NEW_ARRAY(scratch, uint32_t, count);
    uint64_t *keys = NEW_ARRAY(scratch, uint64_t, count);
    for (uint32_t i = 0; i < count; i++)
        keys[i] = (uint64_t)block->preds.items[i]->index << 32 | i;
    qsort(keys, count, sizeof *keys, compare_keys);
    for (uint32_t i = 0; i < count; i++)
        order[i] = (uint32_t)keys[i];
    return order;
}
