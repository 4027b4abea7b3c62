/* Instructions. Each family's file has a table of forms, and a function that translates each. */
#pragma once

#include "front/ptx/compiler.h"

enum { PTX_MAX_OPERANDS = 6, PTX_MAX_VECTOR = 8, PTX_MAX_TYPES = 3, PTX_WARP_SIZE = 32 };

typedef enum ptx_modifier {
#define MODIFIER(name, text) MOD_##name,
#include "front/ptx/modifiers.def"
#undef MODIFIER
    MOD_COUNT
} ptx_modifier;

typedef enum ptx_form_flags {
    /* A predicate makes a branch around it. Otherwise it runs in any case, a select keeps the old
     * result, and the predicate guards its accesses. */
    FORM_BRANCHES = 1 << 0,
    FORM_BY_HALVES = 1 << 1, /* On a packed pair, it is translated once for each half. */
    FORM_RELAXED = 1 << 2,   /* A register may be wider than the instruction's type. */
} ptx_form_flags;

typedef struct ptx_form {
    const char *name;
    unsigned types; /* A ptx_type_set for its first type. */
    /* A letter for each operand; those after a `?` may be left out. These are read beforehand, into
     * `x`: T has the first type, S the second, w is a word and p a predicate. `d` takes what the
     * function returns, and the function itself sees to an `a`, an address, and to a `.`. With
     * NULL it also parses them. */
    const char *operands;
    const char *modifiers; /* Those that it may have, with spaces between. */
    ir_value *(*translate)(ptx_compiler *c, ir_value **x); /* NULL if it does nothing. */
    unsigned variant; /* For a function that serves several forms. */
    ptx_form_flags flags;
} ptx_form;

/* Each ends with a row that has no name. A name comes before any that is a prefix of it. */
extern const ptx_form PTX_INTEGER_FORMS[], PTX_BIT_FORMS[], PTX_FLOAT_FORMS[], PTX_COMPARE_FORMS[],
    PTX_CONVERT_FORMS[], PTX_MEMORY_FORMS[], PTX_ATOMIC_FORMS[], PTX_WARP_FORMS[],
    PTX_BARRIER_FORMS[], PTX_VIDEO_FORMS[], PTX_FLOW_FORMS[], PTX_CALL_FORMS[];

/* One spelling, such as ld.global.v2.f32. */
typedef struct ptx_opcode {
    const ptx_form *form;
    ptx_type types[PTX_MAX_TYPES];
    bool has[MOD_COUNT];
} ptx_opcode;

typedef enum ptx_operand_kind {
    OPERAND_CONSTANT,
    OPERAND_REGISTER,
    OPERAND_SPECIAL,
    OPERAND_SYMBOL,
    OPERAND_VECTOR,
    OPERAND_SINK,
} ptx_operand_kind;

typedef struct ptx_operand {
    ptx_operand_kind kind;
    ptx_token token;
    bool is_address, is_negated;
    uint32_t count;  /* Of a vector's elements. */
    uint64_t offset; /* Added to a register or to a symbol's address. */
    union {
        ptx_constant constant;
        ptx_register *reg;
        ptx_symbol *symbol;
        struct ptx_operand *elements;
    };
} ptx_operand;

struct ptx_instr {
    ptx_token token;
    const ptx_opcode *opcode;
    ptx_type type;   /* The first; that of a half while FORM_BY_HALVES applies. */
    ir_value *guard; /* NULL if it always runs, or if a branch sees to that. */
    uint32_t operand_count;
    ptx_operand operands[PTX_MAX_OPERANDS];
    ptx_operand second_result; /* The q of p|q, or a sink. */
};

static inline bool ptx_has(const ptx_compiler *c, ptx_modifier modifier) {
    return c->instr->opcode->has[modifier];
}

static inline bool ptx_is_signed(const ptx_compiler *c) {
    return PTX_TYPES[c->instr->type].is_signed;
}

static inline unsigned ptx_variant(const ptx_compiler *c) {
    return c->instr->opcode->form->variant;
}

/* ---- instruction.c ---- */

/* From after its opcode's token. `guard` may be NULL. */
void ptx_translate_instruction(ptx_compiler *c, ptx_token opcode, ir_value *guard);
/* The one of these modifiers that the instruction has, or MOD_COUNT. */
ptx_modifier ptx_choice(const ptx_compiler *c, ptx_modifier first, ptx_modifier last);
/* The same, but it must have one. */
ptx_modifier ptx_required_choice(ptx_compiler *c, ptx_modifier first, ptx_modifier last);
/* Says that the instruction is wrong: "'add.s32' ...". */
_Noreturn void ptx_fail_instruction(ptx_compiler *c, const char *complaint);

/* ---- opcode.c ---- */

const ptx_opcode *ptx_decode(ptx_compiler *c, ptx_token at, const char *text, uint32_t length);
extern const char *const PTX_MODIFIER_NAMES[MOD_COUNT];

/* ---- operand.c ---- */

ptx_operand ptx_parse_operand(ptx_compiler *c);
ir_value *ptx_read(ptx_compiler *c, const ptx_operand *from, ir_type type);
/* A wider register gets the value extended as the instruction's type says. */
void ptx_write_to(ptx_compiler *c, const ptx_operand *to, ir_value *value);
/* The elements of a vector of this length. A scalar is a vector of one. */
const ptx_operand *ptx_elements(ptx_compiler *c, const ptx_operand *vector, uint32_t count);

/* ---- special.c ---- */

/* Fails if no special register has the name. */
ir_value *ptx_special_register(ptx_compiler *c, ptx_token name);

/* ---- memory.c ---- */

/* Where an address operand points, for an access of this size. */
ir_pointer ptx_pointer(ptx_compiler *c, const ptx_operand *address, ptx_modifier space,
                       unsigned size_bytes);
/* The same in the instruction's own space, which must allow writing. */
ir_pointer ptx_writable_pointer(ptx_compiler *c, const ptx_operand *address, unsigned size_bytes);
/* The order and scope that the instruction's modifiers give. */
void ptx_set_order(const ptx_compiler *c, ir_access *access, ir_order otherwise);
/* The address of a variable in its own space, or a function's pointer. */
ir_value *ptx_address_of(ptx_compiler *c, const ptx_operand *symbol);

/* ---- bits.c ---- */

/* A count of bits, limited as .clamp or .wrap says. */
ir_value *ptx_clamp_or_wrap(ptx_compiler *c, ir_value *count);

/* ---- atomic.c ---- */

/* What .add, .min and the like ask for. */
ir_combiner ptx_combiner(ptx_compiler *c);

/* ---- call.c ---- */

ir_value *ptx_load_argument(ptx_compiler *c, const ptx_operand *at, uint64_t skip_bytes,
                            ir_type type);
void ptx_store_argument(ptx_compiler *c, const ptx_operand *at, uint64_t skip_bytes,
                        ir_value *value);

/* ---- narrow.c: floats that the IR cannot compute with as they are ---- */

/* An f32 for a bf16; other values stay as they are. */
ir_value *ptx_widen(ptx_compiler *c, ir_value *x, ptx_type type);
ir_value *ptx_round_to_bf16(ptx_compiler *c, ir_value *x, ir_rounding rounding);
/* An f32 result that can be rounded again with no error from doing so twice. */
ir_value *ptx_round_to_odd(ptx_compiler *c, ir_op op, ir_value *const *src, uint32_t src_count);
/* The bits of an f32, rounded so that its lowest ones can be dropped. */
ir_value *ptx_round_off(ptx_compiler *c, ir_value *x, unsigned dropped_bits, ir_rounding rounding);
ir_rounding ptx_rounding(const ptx_compiler *c);
/* Applies .ftz to an f16. For an f32 the builder's mode does that. */
ir_value *ptx_flush(ptx_compiler *c, ir_value *x);
/* Applies .sat and .relu. */
ir_value *ptx_clamp_float(ptx_compiler *c, ir_value *x);
/* The NaN that the card's arithmetic gives. */
ir_value *ptx_canonical_nan(ptx_compiler *c, ir_type type);

/* ---- emit.c: as the builder, but integer constants fold, so that a general formula costs nothing
 * where its operands are known. ---- */

ir_value *ptx_op(ptx_compiler *c, ir_op op, ir_value *x, ir_value *y);
ir_value *ptx_op_const(ptx_compiler *c, ir_op op, ir_value *x, uint64_t y);
ir_value *ptx_not(ptx_compiler *c, ir_value *x);
ir_value *ptx_select(ptx_compiler *c, ir_value *condition, ir_value *x, ir_value *y);
ir_value *ptx_choose(ptx_compiler *c, ir_value *condition, ir_type type, uint64_t x, uint64_t y);
/* The same bits as another type. */
ir_value *ptx_cast(ptx_compiler *c, ir_value *x, ir_type type);
ir_value *ptx_bits_of(ptx_compiler *c, ir_value *x);
/* Cuts or extends the bits of any value. */
ir_value *ptx_resize(ptx_compiler *c, ir_value *x, ir_type type, bool is_signed);
/* Part number `index` of a value, counted from its low end. */
ir_value *ptx_part(ptx_compiler *c, ir_value *x, ir_type type, unsigned index);
/* An integer twice as wide. */
ir_value *ptx_pair(ptx_compiler *c, ir_value *low, ir_value *high);
/* As shl and shr do it: a count past the width shifts everything out. */
ir_value *ptx_shift(ptx_compiler *c, ir_op op, ir_value *x, ir_value *count);
/* Limits an integer to the range of one with `bits` bits. */
ir_value *ptx_saturate(ptx_compiler *c, ir_value *x, bool from_signed, unsigned bits,
                       bool to_signed);
ir_value *ptx_is_nan(ptx_compiler *c, ir_value *x);
