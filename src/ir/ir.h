/* keel's IR: scalar SSA over a control-flow graph. ops.def says what each operation means.
 *
 * A function is structured or free. In a structured one the order of the blocks carries the
 * structure, so there are no markers for a pass to keep in step:
 * - Every edge goes forward, but for one back edge for each loop.
 * - A loop is the run of blocks from its header to its latch, the source of the back edge. Loops
 *   nest, share no latch, and are entered only by the header, from a preheader: the block just
 *   before it, which ends in a jump. The header's predecessors are the preheader, then the latch.
 * - A value is used only inside the loop that defines it, or by a phi on an edge out of that loop.
 * - Lanes run in block order: those that jump ahead wait there for the rest. So each block with
 *   several predecessors is the merge of one region, and reconvergence is maximal.
 * A free function may have any edges, and promises no reconvergence. In both, every block is
 * reachable, the first has no predecessor, and definitions dominate their uses. */
#pragma once

#include "base/map.h"
#include "base/vec.h"

typedef struct ir_module ir_module;
typedef struct ir_func ir_func;
typedef struct ir_block ir_block;
typedef struct ir_instr ir_instr;
typedef struct ir_loop ir_loop;
typedef struct ir_var ir_var;

/* ---- Types and values ---- */

typedef enum ir_type {
    IR_VOID,
    IR_BOOL,
    IR_I8,
    IR_I16,
    IR_I32,
    IR_I64,
    IR_F16,
    IR_F32,
    IR_F64,
    IR_REF, /* Names a variable, so that an access knows its base. */
} ir_type;

unsigned ir_type_bits(ir_type type);  /* 1 for a bool. */
unsigned ir_type_bytes(ir_type type); /* In memory: 4 for a bool. */
bool ir_type_is_int(ir_type type);
bool ir_type_is_float(ir_type type);

typedef enum ir_value_kind {
    IR_VALUE_RESULT,
    IR_VALUE_PARAM,
    /* These belong to the module and keep no uses. Equal ones are the same pointer. */
    IR_VALUE_CONST,
    IR_VALUE_VAR,  /* A reference. */
    IR_VALUE_FUNC, /* An i64. */
} ir_value_kind;

typedef struct ir_use {
    ir_instr *instr; /* Its source number `use - instr->src_uses`. */
    struct ir_use *prev, *next;
} ir_use;

typedef struct ir_value {
    ir_value_kind kind;
    ir_type type;
    uint32_t id;    /* Of a result or parameter: below the function's value_count. */
    bool divergent; /* May differ between lanes that run together; see IR_UNIFORMITY. */
    union {
        ir_instr *instr;
        uint64_t bits; /* Zero-extended. */
        ir_var *var;
        ir_func *func;
    };
    ir_use *uses;
    const char *name; /* For the text form; may be NULL. */
} ir_value;

/* ---- Memory ---- */

typedef enum ir_space {
    IR_SPACE_GLOBAL,  /* Buffers. */
    IR_SPACE_SHARED,  /* One copy for each workgroup. */
    IR_SPACE_LOCAL,   /* One copy for each thread; for a function's variable, for each call. */
    IR_SPACE_PARAM,   /* The parameter block, read-only; see isa/kernel.h. */
    IR_SPACE_GENERIC, /* A raw pointer into any of the first three. */
} ir_space;

/* i64 for global and generic memory, else i32. */
ir_type ir_address_type(ir_space space);

typedef enum ir_order {
    IR_ORDER_NONE, /* Not atomic. */
    IR_RELAXED,
    IR_ACQUIRE,
    IR_RELEASE,
    IR_ACQ_REL,
    IR_SEQ_CST,
} ir_order;

static inline bool ir_acquires(ir_order order) {
    return order == IR_ACQUIRE || order >= IR_ACQ_REL;
}

typedef enum ir_scope { IR_SCOPE_WORKGROUP, IR_SCOPE_DEVICE, IR_SCOPE_SYSTEM } ir_scope;

typedef struct ir_access {
    uint8_t space;       /* ir_space */
    uint8_t order;       /* ir_order */
    uint8_t scope;       /* ir_scope; only with an order. */
    uint8_t align_bytes; /* Of the first value's address: a power of two up to 16. */
    bool is_volatile;
    bool invariant; /* Nothing writes this memory while the launch runs. */
} ir_access;

/* Eight bytes of a global's first contents that hold the address of a global, plus `addend`. */
typedef struct ir_pointer_init {
    uint64_t offset_bytes;
    const char *target; /* The parameter's name. */
    uint64_t addend;
} ir_pointer_init;

struct ir_var {
    ir_value value;
    const char *name;
    uint32_t id; /* Below the module's var_count. */
    ir_space space;
    uint64_t size_bytes; /* A runtime-sized array counts as empty. */
    uint32_t align_bytes;
    bool zeroed;         /* A shared variable that starts at zero. */
    bool dynamic;        /* A shared variable of size 0, where the launch's own bytes start. */
    const uint8_t *init; /* The first contents. Without, a local is undefined and a global 0. */
    VEC(ir_pointer_init) pointers;
    bool read_only;
    ir_func *owner; /* The function whose frame holds it, or NULL. */
    /* Of a buffer, a global or a variable in the launch's bytes, else NULL. Buffers start at
     * multiples of 16. A launch that binds fewer than its min_bytes is refused, so only indices
     * need checks. */
    const keel_parameter *parameter;
};

/* ---- Instructions ---- */

typedef enum ir_op {
#define OP(name, ...) IR_##name,
#include "ir/ops.def"
#undef OP
    IR_OP_COUNT
} ir_op;

typedef enum ir_op_flags {
    OP_PURE = 1 << 0, /* Depends on its sources alone, and may run where it was not asked for. */
    OP_COMMUTES = 1 << 1, /* In its first two sources. */
    OP_FLOAT = 1 << 2,    /* Has an ir_float_mode. */
    OP_READS = 1 << 3,
    OP_WRITES = 1 << 4,
    OP_ORDERS = 1 << 5,     /* No access moves across it. */
    OP_CONVERGENT = 1 << 6, /* Never hoisted, sunk, merged across blocks or duplicated. */
    OP_ENDS_BLOCK = 1 << 7,
    OP_LIBRARY = 1 << 8,  /* The math library has its code. */
    OP_COMPOUND = 1 << 9, /* Other operations can spell it out, for a target that lacks it. */
    OP_MATH = OP_PURE | OP_FLOAT | OP_LIBRARY,
} ir_op_flags;

typedef enum ir_type_set {
    TYPES_NONE = 1 << IR_VOID,
    TYPES_BOOL = 1 << IR_BOOL,
    TYPES_I32 = 1 << IR_I32,
    TYPES_I64 = 1 << IR_I64,
    TYPES_F32 = 1 << IR_F32,
    TYPES_F64 = 1 << IR_F64,
    TYPES_INT = 1 << IR_I8 | 1 << IR_I16 | TYPES_I32 | TYPES_I64,
    TYPES_FLOAT = 1 << IR_F16 | TYPES_F32 | TYPES_F64,
    TYPES_ANY = TYPES_BOOL | TYPES_INT | TYPES_FLOAT | 1 << IR_REF,
} ir_type_set;

typedef struct ir_op_info {
    const char *name, *signature;
    ir_type_set types;
    ir_op_flags flags;
} ir_op_info;

extern const ir_op_info IR_OPS[IR_OP_COUNT];

/* The letter that the signature has for a source or a result, or 0 past the last. */
char ir_src_letter(ir_op op, uint32_t index);
char ir_result_letter(ir_op op, uint32_t index);
/* The type that a letter stands for in this instruction, or void where it leaves a choice. */
ir_type ir_letter_type(const ir_instr *instr, char letter);

typedef enum ir_rounding { IR_TO_NEAREST, IR_TO_ZERO, IR_DOWN, IR_UP } ir_rounding;

/* The arithmetic that stands in for f64. */
typedef enum ir_tier { IR_TIER_UNPINNED, IR_TIER_F32, IR_TIER_DF64, IR_TIER_F64 } ir_tier;

/* What a function asks for its f64 code, and for that of the functions that it calls. */
typedef struct ir_pin {
    uint8_t tier;   /* ir_tier */
    bool quick_add; /* The error of a df64 sum may be relative to its terms. */
} ir_pin;

/* All zeros is exact IEEE arithmetic, which the optimiser leaves as it is. */
typedef struct ir_float_mode {
    uint8_t rounding; /* ir_rounding */
    uint8_t tier;     /* ir_tier */
    bool flush;       /* Subnormal sources and results count as zero; see lower_flush.c. */
    bool
        approximate; /* A math function may have the error that WGSL allows; a df64 add is quick. */
    bool contract;   /* May fuse with another operation that says so. */
} ir_float_mode;

typedef enum ir_system_value {
    IR_LOCAL_ID_X,
    IR_LOCAL_ID_Y,
    IR_LOCAL_ID_Z,
    IR_GROUP_ID_X,
    IR_GROUP_ID_Y,
    IR_GROUP_ID_Z,
    IR_GROUP_SIZE_X,
    IR_GROUP_SIZE_Y,
    IR_GROUP_SIZE_Z,
    IR_GROUP_COUNT_X,
    IR_GROUP_COUNT_Y,
    IR_GROUP_COUNT_Z,
    IR_LANE, /* A subgroup is 32 threads in a row, by their index in the workgroup. */
    /* Local addresses, multiples of 16, that ir_lower_memory lays variables out from. */
    IR_FRAME_BASE,   /* This call's frame_bytes. */
    IR_PRIVATE_BASE, /* The entry point's private_bytes. */
    /* The multiprocessor that a subgroup runs on, its slot there, and the count of each. */
    IR_PROCESSOR,
    IR_SLOT,
    IR_PROCESSOR_COUNT,
    IR_SLOT_COUNT,
} ir_system_value;

/* How an atomic, a reduction or a scan combines values. On floats, min and max are the signed ones.
 */
typedef enum ir_combiner {
    IR_COMBINE_ADD,
    IR_COMBINE_SMIN,
    IR_COMBINE_SMAX,
    IR_COMBINE_UMIN,
    IR_COMBINE_UMAX,
    IR_COMBINE_AND,
    IR_COMBINE_OR,
    IR_COMBINE_XOR,
    IR_COMBINE_MUL,      /* Not for atomics. */
    IR_COMBINE_EXCHANGE, /* Only for atomics. */
} ir_combiner;

/* The operation that does the combining. An exchange has none. */
ir_op ir_combining_op(ir_combiner combiner, ir_type type);

/* The sources of an access. */
enum { IR_BASE, IR_OFFSET, IR_GUARD, IR_DATA };

typedef struct ir_location {
    uint32_t file; /* Into the module's files. */
    uint32_t line; /* From 1; 0 if unknown. */
} ir_location;

struct ir_instr {
    ir_op op;
    ir_type type; /* The T of its signature. */
    uint8_t variant;
    ir_float_mode mode;
    ir_access access;
    ir_location location;
    uint32_t src_count, src_capacity, result_count;
    ir_value **src; /* Written only by ir_set_src. */
    ir_use *src_uses;
    ir_value *results;
    ir_block *block;
    ir_instr *prev, *next;
};

/* ---- Blocks, functions and modules ---- */

struct ir_block {
    ir_func *func;
    ir_block *prev, *next;
    ir_instr *first, *last; /* Phis come first; the last ends the block. */
    ir_block *succs[2];     /* NULL where there is none. */
    VEC(ir_block *) preds;
    uint32_t pred_indices[2]; /* Its place among the predecessors of each successor. */
    const char *name;         /* For the text form; may be NULL. */

    /* Filled by ir_require; see analysis.h. */
    uint32_t index;
    ir_block *idom;
    uint32_t dom_enter, dom_leave;
    ir_loop *loop;  /* The innermost. */
    bool divergent; /* Lanes that came apart may meet here. */
    bool apart;     /* Other lanes may be elsewhere while it runs. */
};

struct ir_func {
    ir_value value;
    ir_module *module;
    const char *name;
    bool structured;
    bool loose; /* Structured, but made from a free one: it still promises no reconvergence. */
    /* A math function's way with unusual numbers. It touches no memory, calls nothing and is seldom
     * reached, so it is better called than inlined. This is not stored. */
    bool rare;
    ir_pin pin;
    uint32_t param_count;
    ir_value *params;
    VEC(ir_type) result_types;
    VEC(ir_var *) vars;
    ir_block *first, *last;
    uint32_t value_count;
    uint32_t id;          /* Below the module's func_count. */
    uint32_t frame_bytes; /* Set by ir_lower_memory. */

    /* Filled by ir_require. */
    unsigned analyses;
    uint32_t block_count;
    VEC(ir_loop *) loops; /* In the order of their headers. */
};

typedef struct ir_buffer_use {
    ir_var *var;
    bool read, written;
} ir_buffer_use;

typedef struct ir_entry {
    const char *name;
    ir_func *func;          /* Has no parameters, no results and no callers. */
    uint32_t group_size[3]; /* Zeros where the launch chooses. */
    /* What the source promises or asks for, or zeros: the most threads of a workgroup, the most
     * registers of a thread, and the fewest workgroups that a multiprocessor should hold. */
    uint32_t max_threads, max_registers, min_groups;
    const char *refusal; /* Why it cannot be compiled, though others of its module can; or NULL. */

    /* Set by ir_find_interfaces from the program as written, so they are the same on every target.
     */
    VEC(ir_buffer_use) buffers; /* In the order of the parameter block. */
    VEC(ir_var *) byte_vars;
    uint32_t launch_bytes;

    uint32_t stack_bytes; /* For recursion. It is an option of the compile, and is not stored. */

    uint32_t target_features; /* Those of opt_target, once the pipeline has run. */

    /* Set by opt_use_banks: the kernel's own constants, and the buffer in each later bank. */
    VEC(uint32_t) literals;
    VEC(uint32_t) banked;

    /* Set by ir_lower_memory. */
    uint32_t shared_bytes, private_bytes;

    /* Set by a back end whose listing has one line for each instruction: where each came from. */
    ir_location *code_locations;
} ir_entry;

struct ir_module {
    arena *mem;
    VEC(const char *) files;
    VEC(ir_var *) vars; /* Those that no function owns. */
    VEC(ir_func *) funcs;
    VEC(ir_entry *) entries;
    uint32_t var_count, func_count;
    map constants;
};

ir_module *ir_module_new(arena *mem);
/* It has one empty block. */
ir_func *ir_func_new(ir_module *module, const char *name, const ir_type *params,
                     uint32_t param_count, bool structured);
/* `owner` is NULL for a variable of the module. */
ir_var *ir_var_new(ir_module *module, ir_func *owner, const char *name, ir_space space,
                   uint64_t size_bytes, uint32_t align_bytes);
/* A variable in global memory that lasts from launch to launch. The host sees it as `scalar`s, or
 * as one if that is its size. To a back end it is one more buffer, which the runtime binds. */
ir_var *ir_global_new(ir_module *module, const char *name, keel_scalar scalar, uint64_t size_bytes,
                      uint32_t align_bytes);
ir_entry *ir_entry_new(ir_module *module, const char *name, ir_func *func);
/* Adds to what the entry points list already. */
void ir_find_interfaces(ir_module *module);

/* `bits` is cut to the type's width. */
ir_value *ir_module_const(ir_module *module, ir_type type, uint64_t bits);

/* ---- Editing. These keep uses, predecessors and phis in step. ---- */

/* A new block is in no function's order until it is placed. `after` NULL means at the end. */
ir_block *ir_block_new(ir_func *func);
void ir_block_place(ir_block *block, ir_block *after);
/* By block index, in the scratch arena. */
bool *ir_find_reachable(ir_func *func);
/* Also drops the phi sources that came from them, and loops that no longer repeat. */
bool ir_remove_unreachable(ir_func *func);

/* Takes it out of the order. It has no instructions and no edges left. */
void ir_block_unplace(ir_block *block);
/* Moves `instr` and all after it, edges included, to a new block placed after its own. */
ir_block *ir_split_block(ir_instr *instr);
/* Moves all of `from`, edges included, to the end of `to`, which has no last instruction. */
void ir_move_contents(ir_block *from, ir_block *to);
/* Points an edge elsewhere, or nowhere. The phis of the old target lose their source; the caller
 * adds one to each phi of the new. Other predecessors of the old target may change their index. */
void ir_set_succ(ir_block *block, uint32_t index, ir_block *to);
void ir_swap_succs(ir_block *block);
/* Turns the block's branch into a jump to this one of its successors. */
void ir_jump_instead(ir_block *block, uint32_t taken);
/* Makes a new latch the last predecessor of its header. */
void ir_move_pred_last(ir_block *block, ir_block *pred);
/* Makes the values' ids dense and in order. */
void ir_number_values(ir_func *func);

/* Puts an instruction, new or from elsewhere, in `block`. `before` is NULL for the end. */
void ir_place(ir_instr *instr, ir_block *block, ir_instr *before);
void ir_set_src(ir_instr *instr, uint32_t index, ir_value *value);
void ir_add_src(ir_instr *instr, ir_value *value);
void ir_replace_uses(ir_value *old, ir_value *with);
/* Its results have no uses. Removing the last instruction of a block drops the block's edges. */
void ir_remove(ir_instr *instr);
/* Replaces the uses of its one result, and removes it. */
void ir_replace(ir_instr *instr, ir_value *with);

/* ---- Looking ---- */

static inline bool ir_has(const ir_instr *instr, ir_op_flags flags) {
    return IR_OPS[instr->op].flags & flags;
}

static inline bool ir_as_const(const ir_value *value, uint64_t *bits) {
    if (value->kind == IR_VALUE_CONST)
        *bits = value->bits;
    return value->kind == IR_VALUE_CONST;
}

static inline bool ir_is_const(const ir_value *value, uint64_t bits) {
    return value->kind == IR_VALUE_CONST && value->bits == bits;
}

/* The instruction that gives this value, if it is an `op`. */
static inline ir_instr *ir_as_op(const ir_value *value, ir_op op) {
    return value->kind == IR_VALUE_RESULT && value->instr->op == op ? value->instr : NULL;
}

/* The comparison that is true just where `op` is false once its sources have swapped, or IR_NOT. */
ir_op ir_opposite_compare(ir_op op);
bool ir_are_opposite(const ir_value *x, const ir_value *y);

static inline bool ir_reconverges(const ir_func *func) {
    return func->structured && !func->loose;
}

static inline bool ir_has_one_use(const ir_value *value) {
    return value->uses && !value->uses->next;
}

static inline uint32_t ir_use_index(const ir_use *use) {
    return (uint32_t)(use - use->instr->src_uses);
}

/* Where the value is needed: for a phi, at the end of the predecessor. */
static inline ir_block *ir_use_block(const ir_use *use) {
    ir_block *block = use->instr->block;
    return use->instr->op == IR_PHI ? block->preds.items[ir_use_index(use)] : block;
}

/* Whether it is a result or a parameter, and so has an id and uses. */
static inline bool ir_is_ssa(const ir_value *value) {
    return value->kind <= IR_VALUE_PARAM;
}

static inline bool ir_is_global(const ir_var *var) {
    return var->parameter && var->parameter->kind == KEEL_PARAMETER_GLOBAL;
}

/* A global that can lie in a constant bank. */
static inline bool ir_is_bankable(const ir_var *var) {
    return ir_is_global(var) && var->read_only && !var->pointers.count;
}

/* No source can spell a name with this start. The checker leaves such variables alone. */
#define IR_OWN_PREFIX "keel."

static inline bool ir_is_keels_own(const ir_var *var) {
    return starts_with(var->name, IR_OWN_PREFIX);
}

/* Whether its sources start with base, offset and guard. */
static inline bool ir_is_access(const ir_instr *instr) {
    return ir_has(instr, OP_READS | OP_WRITES) && instr->op != IR_CALL;
}

static inline bool ir_is_rare_call(const ir_instr *instr) {
    return instr->op == IR_CALL && instr->src[0]->kind == IR_VALUE_FUNC &&
           instr->src[0]->func->rare;
}

/* How many values an access moves. */
static inline uint32_t ir_access_count(const ir_instr *instr) {
    return instr->op == IR_STORE ? instr->src_count - IR_DATA : instr->result_count;
}

static inline uint32_t ir_access_bytes(const ir_instr *instr) {
    return ir_access_count(instr) * ir_type_bytes(instr->type);
}

/* A sum, difference or product of floats, or a fused one. */
static inline bool ir_is_arithmetic(ir_op op) {
    return op >= IR_FADD && op <= IR_FFMA;
}

static inline uint32_t ir_target_count(ir_op op) {
    return op == IR_BRANCH ? 2 : op == IR_JUMP;
}

ir_instr *ir_after_phis(const ir_block *block);

static inline uint32_t ir_pred_index(const ir_block *block, const ir_block *pred) {
    return pred->pred_indices[pred->succs[1] == block];
}

#define ir_each_block(block, func)                                                                 \
    for (ir_block *block = (func)->first; block; (block) = (block)->next)
#define ir_each_block_reverse(block, func)                                                         \
    for (ir_block *block = (func)->last; block; (block) = (block)->prev)
#define ir_each_succ(succ, block)                                                                  \
    for (ir_block *const *succ##_at = (block)->succs, *succ;                                       \
         succ##_at < (block)->succs + 2 && ((succ) = *succ##_at); succ##_at++)

/* The body may remove the current instruction or use, and may insert before it. */
#define ir_each_instr(instr, block)                                                                \
    for (ir_instr *instr = (block)->first, *instr##_next;                                          \
         (instr) && (instr##_next = (instr)->next, true); (instr) = instr##_next)
#define ir_each_instr_reverse(instr, block)                                                        \
    for (ir_instr *instr = (block)->last, *instr##_prev;                                           \
         (instr) && (instr##_prev = (instr)->prev, true); (instr) = instr##_prev)
#define ir_each_phi(instr, block)                                                                  \
    for (ir_instr *instr = (block)->first, *instr##_next;                                          \
         (instr) && (instr)->op == IR_PHI && (instr##_next = (instr)->next, true);                 \
         (instr) = instr##_next)
#define ir_each_use(use, value)                                                                    \
    for (ir_use *use = (value)->uses, *use##_next; (use) && (use##_next = (use)->next, true);      \
         (use) = use##_next)
