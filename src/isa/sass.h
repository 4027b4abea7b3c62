/* NVIDIA's machine code from Volta on: instructions as plain values, their bits and their text.
 * sass_ops.def lists the operations and their operands; sass_timing.h says when they may issue. */
#pragma once

#include "base/text.h"

enum {
    SASS_INSTR_BYTES = 16,
    SASS_INSTR_WORDS = 4,
    SASS_MAX_DSTS = 3,
    SASS_MAX_SRCS = 5,
    SASS_LANES = 32,
    SASS_RZ = 255,  /* Reads as zero and drops writes. It also counts the registers before it. */
    SASS_URZ = 255, /* Whatever its bits are on the chip. */
    SASS_MAX_UNIFORMS = 80,
    SASS_PT = 7, /* Reads as true and drops writes, among uniform predicates too. */
    SASS_B_REGISTERS = 16,
    SASS_NAMED_BARRIERS = 16,
    SASS_SCOREBOARDS = 6,
    SASS_MAX_STALL = 15,
    SASS_MAX_STALL_WITHOUT_YIELD = 11,
};

typedef enum sass_op {
#define OP(name, ...) SASS_##name,
#include "isa/sass_ops.def"
#undef OP
    SASS_OP_COUNT
} sass_op;

typedef enum sass_kind {
    SASS_NONE, /* Encodes as the field's neutral value: RZ, URZ, PT, 0, or !PT for a carry. */
    SASS_R,
    SASS_UR,
    SASS_P,
    SASS_UP,
    SASS_B, /* A convergence barrier. */
    SASS_IMM,
    SASS_CONST,
    SASS_SPECIAL,
} sass_kind;

/* Which halves of a register feed the high and low half of an f16 pair. An operation on one f16
 * reads the low half, or the high one under SASS_H1_H1. */
typedef enum sass_swizzle { SASS_H1_H0, SASS_H0_H0 = 2, SASS_H1_H1 } sass_swizzle;

typedef enum sass_special {
    SASS_SR_LANEID = 0,
    SASS_SR_VIRTID = 3, /* Bits 8 to 14 are the warp's slot. */
    SASS_SR_TID_X = 33,
    SASS_SR_TID_Y,
    SASS_SR_TID_Z,
    SASS_SR_CTAID_X = 37,
    SASS_SR_CTAID_Y,
    SASS_SR_CTAID_Z,
    SASS_SR_LWINHI = 46,
    SASS_SR_SWINHI,
    SASS_SR_EQMASK = 56,
    SASS_SR_LTMASK,
    SASS_SR_LEMASK,
    SASS_SR_GTMASK,
    SASS_SR_GEMASK,
    SASS_SR_VIRTUALSMID = 67,
    SASS_SR_CLOCKLO = 80,
    SASS_SR_CLOCKHI,
    SASS_SR_GLOBALTIMERLO,
    SASS_SR_GLOBALTIMERHI,
    SASS_SR_CGA_CTA_ID = 136,
    SASS_SR_ZERO = 255,
} sass_special;

typedef struct sass_operand {
    uint8_t kind;  /* sass_kind */
    uint8_t index; /* The first register, the constant bank or the sass_special. */
    /* Minus for a number; not for a predicate, for POPC and FLO, and under .X. Immediates take
     * neither this nor `abs`. */
    bool negate : 1;
    bool abs : 1;
    uint8_t swizzle; /* sass_swizzle */
    /* An immediate's bits (of an f64, the high word), or a constant's byte offset. A branch target
     * is an immediate: signed bytes from the next instruction. */
    uint32_t value;
} sass_operand;

/* The sources of every load, store and atomic. */
enum {
    SASS_SRC_ADDRESS,
    SASS_SRC_BASE,   /* A uniform register: added to the address, or the descriptor. */
    SASS_SRC_OFFSET, /* An immediate: signed, 24 bits. */
    SASS_SRC_DATA,   /* For a compare-and-swap, the value expected. */
    SASS_SRC_SWAP,
};

/* Loads and stores name their width by U8, S8, U16, S16, U32, U64 or B128. */
typedef enum sass_type {
    SASS_U32,
    SASS_S32,
    SASS_U64,
    SASS_S64,
    SASS_U8,
    SASS_S8,
    SASS_U16,
    SASS_S16,
    SASS_B128,
    SASS_F16,
    SASS_F16X2,
    SASS_F32,
    SASS_F64,
    SASS_BF16,
} sass_type;

/* A set of outcomes: less (1), equal (2), greater (4), unordered (8). Integers use the first 8. */
typedef enum sass_compare {
    SASS_NEVER,
    SASS_LT,
    SASS_EQ,
    SASS_LE,
    SASS_GT,
    SASS_NE,
    SASS_GE,
    SASS_ORDERED,
    SASS_UNORDERED,
    SASS_LTU,
    SASS_EQU,
    SASS_LEU,
    SASS_GTU,
    SASS_NEU,
    SASS_GEU,
    SASS_ALWAYS,
} sass_compare;

typedef enum sass_round { SASS_RN, SASS_RM, SASS_RP, SASS_RZERO } sass_round;

typedef enum sass_combine { SASS_AND, SASS_OR, SASS_XOR } sass_combine;

typedef enum sass_addressing {
    SASS_ADDRESS_64,         /* [R.64+UR+offset]; R may not be RZ. */
    SASS_ADDRESS_32,         /* [R.U32+UR+offset]: 32 unsigned bits on a uniform 64-bit base. */
    SASS_ADDRESS_DESCRIPTOR, /* desc[UR][R.64+offset] */
} sass_addressing;

/* An access's strength and scope. MEMBAR takes the last three. */
typedef enum sass_scope {
    SASS_WEAK,
    SASS_READ_ONLY, /* Nothing writes the data while the kernel runs. */
    SASS_SCOPE_GROUP,
    SASS_SCOPE_GPU,
    SASS_SCOPE_SYSTEM,
} sass_scope;

typedef enum sass_evict {
    SASS_EVICT_NORMAL,
    SASS_EVICT_FIRST,
    SASS_EVICT_LAST,
    SASS_EVICT_LAST_USE,
    SASS_EVICT_UNCHANGED,
    SASS_EVICT_NO_ALLOCATE,
} sass_evict;

/* The values of sass_modifiers.mode, by operation. */
enum {
    SASS_MUFU_COS,
    SASS_MUFU_SIN, /* Sine and cosine take turns, not radians. */
    SASS_MUFU_EX2,
    SASS_MUFU_LG2,
    SASS_MUFU_RCP,
    SASS_MUFU_RSQ,
    SASS_MUFU_RCP64H, /* These two map the high word of an f64 to the high word of an estimate. */
    SASS_MUFU_RSQ64H,
    SASS_MUFU_SQRT,
    SASS_MUFU_TANH,
};
enum {
    SASS_ATOM_ADD,
    SASS_ATOM_MIN,
    SASS_ATOM_MAX,
    SASS_ATOM_INC,
    SASS_ATOM_DEC,
    SASS_ATOM_AND,
    SASS_ATOM_OR,
    SASS_ATOM_XOR,
    SASS_ATOM_EXCH,
    SASS_ATOM_CAS,
    SASS_ATOM_CAST_SPIN, /* A compare-and-swap that gives 1 if it stored, else 0. */
    SASS_ATOM_POPC_INC,  /* Adds 1, and takes no data. */
};
enum { SASS_SHFL_IDX, SASS_SHFL_UP, SASS_SHFL_DOWN, SASS_SHFL_BFLY };
enum { SASS_VOTE_ALL, SASS_VOTE_ANY, SASS_VOTE_EQ }; /* MATCH takes the first two. */
enum { SASS_BAR_SYNC, SASS_BAR_ARRIVE, SASS_BAR_POPC, SASS_BAR_AND, SASS_BAR_OR };
enum { SASS_BRA_PLAIN, SASS_BRA_UNIFORM, SASS_BRA_DIVERGED, SASS_BRA_CONVERGED };
enum { SASS_MEMBAR_SC, SASS_MEMBAR_ALL };
enum { SASS_IDP_4A, SASS_IDP_2A_LO, SASS_IDP_2A_HI };
enum { SASS_SPACE_GLOBAL, SASS_SPACE_LOCAL, SASS_SPACE_SHARED, SASS_SPACE_CLUSTER };
enum {
    SASS_SCALE_1,
    SASS_SCALE_2,
    SASS_SCALE_4,
    SASS_SCALE_8,
    SASS_SCALE_EIGHTH = 5, /* The exponent, as three signed bits. */
    SASS_SCALE_QUARTER,
    SASS_SCALE_HALF,
};

/* Whatever an operation's row does not name must be zero. */
typedef struct sass_modifiers {
    uint8_t type;       /* sass_type; of a conversion, the result's. */
    uint8_t src_type;   /* sass_type */
    uint8_t mode;       /* See the lists above. */
    uint8_t compare;    /* sass_compare */
    uint8_t combine;    /* sass_combine: how a comparison joins its predicate source. */
    uint8_t round;      /* sass_round */
    uint8_t addressing; /* sass_addressing */
    uint8_t scope;      /* sass_scope */
    uint8_t evict;      /* sass_evict */
    uint8_t prefetch;   /* A load brings 32 << n bytes into L2. */
    uint8_t stride;     /* A shared address register is shifted left by this, up to 4. */
    /* Flags, 0 or 1. */
    uint8_t ftz;      /* Denormal sources and results become zero. */
    uint8_t saturate; /* Clamps to [0, 1]. */
    uint8_t nan;      /* A NaN wins a minimum or maximum. */
    uint8_t extended; /* .X or .EX: the upper part of a wider operation. */
    uint8_t
        in_parts; /* The lanes of a warp may reach a BAR apart, as they always may before sm_80. */
    uint8_t high;
    uint8_t right;
    uint8_t wrap; /* A bit count is taken modulo the width, not clamped to it. */
} sass_modifiers;

typedef struct sass_control {
    uint8_t stall; /* Cycles until the warp's next instruction. Must be 1 to 11 unless `yield`. */
    bool yield;
    /* The scoreboard that counts the write of the results, or the read of the sources: 0 for none,
     * else sass_scoreboard(n). */
    uint8_t write_barrier, read_barrier;
    uint8_t wait;  /* Bit n: before issue, wait until scoreboard n is zero. */
    uint8_t reuse; /* Bits 0 to 2: keep source A, B or C in the operand cache. Not with `yield`. */
} sass_control;

typedef struct sass_instr {
    sass_op op;
    /* Runs once for the warp, as UIADD3 does for IADD3. Every register and predicate, the guard
     * included, is then a uniform one. For the rows that have a uniform opcode. */
    bool uniform;
    sass_operand guard;
    sass_operand dst[SASS_MAX_DSTS], src[SASS_MAX_SRCS];
    sass_modifiers mod;
    sass_control control;
} sass_instr;

static inline sass_operand sass_register(sass_kind kind, unsigned index) {
    return (sass_operand){.kind = (uint8_t)kind, .index = (uint8_t)index};
}

static inline sass_operand sass_imm(uint32_t bits) {
    return (sass_operand){.kind = SASS_IMM, .value = bits};
}

static inline sass_operand sass_const(unsigned bank, uint32_t offset_bytes) {
    return (sass_operand){.kind = SASS_CONST, .index = (uint8_t)bank, .value = offset_bytes};
}

static inline bool sass_is_zero(sass_operand operand) {
    return operand.kind == SASS_NONE || (operand.kind == SASS_R && operand.index == SASS_RZ);
}

static inline sass_operand sass_negate(sass_operand operand) {
    operand.negate = !operand.negate;
    return operand;
}

static inline uint8_t sass_scoreboard(unsigned n) {
    return (uint8_t)(n + 1);
}

/* These write only uniform registers, and take a uniform guard although `uniform` is not set. */
static inline bool sass_guard_is_uniform(sass_op op) {
    return op == SASS_UMOV || op == SASS_ULDC || op == SASS_LDCU || op == SASS_S2UR;
}

/* A write or read barrier as a wait mask: 0 for none. */
static inline unsigned sass_wait_bit(uint8_t barrier) {
    return 1U << barrier >> 1;
}

/* Volta has none. */
static inline unsigned sass_uniform_count(unsigned sm) {
    return sm < 75 ? 0 : sm < 100 ? 63 : SASS_MAX_UNIFORMS;
}

/* Whether arithmetic can read a constant bank. Else only LDC and LDCU can. */
static inline bool sass_has_constant_sources(unsigned sm) {
    return sm < 100;
}

bool sass_supports(unsigned sm);
bool sass_has_op(unsigned sm, sass_op op);
const char *sass_op_name(sass_op op);
unsigned sass_type_bytes(sass_type type);

/* Whether some form takes these operand kinds, immediates and modifiers. The control fields and
 * the alignment of registers play no part, so instruction selection can ask with any indices. */
bool sass_is_encodable(unsigned sm, const sass_instr *instr);

/* The instruction must be encodable. */
void sass_encode(unsigned sm, const sass_instr *instr, uint32_t words[SASS_INSTR_WORDS]);

/* Fails on any bits that sass_encode would not write. Neutral operands come back as RZ or PT. */
bool sass_decode(unsigned sm, const uint32_t words[SASS_INSTR_WORDS], sass_instr *instr);

/* Glances, far quicker than decoding. The first is for an operation with one form and no ALU
 * sources. */
bool sass_has_opcode(unsigned sm, const uint32_t words[SASS_INSTR_WORDS], sass_op op);
bool sass_may_read_constant(unsigned sm, const uint32_t words[SASS_INSTR_WORDS]);

/* How many consecutive registers an operand covers: 1, 2 or 4, and it is aligned to as many.
 * 0 for what is no register, RZ and PT included. */
unsigned sass_dst_registers(unsigned sm, const sass_instr *instr, unsigned dst);
unsigned sass_src_registers(unsigned sm, const sass_instr *instr, unsigned src);

/* The same for all operands at once. The guard comes after the sources. */
typedef struct sass_sizes {
    uint8_t dst[SASS_MAX_DSTS], src[SASS_MAX_SRCS + 1];
} sass_sizes;

sass_sizes sass_count_registers(unsigned sm, const sass_instr *instr);

/* The 32-bit words of a source's value, whatever its kind. */
unsigned sass_src_words(unsigned sm, const sass_instr *instr, unsigned src);

/* NULL, or what the card would not accept in the control fields or the register tuples. */
const char *sass_find_fault(unsigned sm, const sass_instr *instr);

enum { SASS_TEXT_BYTES = 160 };

/* As nvdisasm spells it, without the semicolon. `address` places branch targets. */
void sass_print(unsigned sm, const sass_instr *instr, uint64_t address, char out[SASS_TEXT_BYTES]);

/* A line for each instruction: address, text and control fields. */
void sass_disassemble(unsigned sm, const void *code, size_t size_bytes, text *out);
