/* From a front end's IR to what a back end selects instructions from. */
#pragma once

#include "base/debug.h"
#include "ir/ir.h"

/* What opt_lower_flush and opt_emulate_floats make up for. */
typedef enum opt_float_gaps {
    OPT_LACKS_FLUSH = 1 << 0,
    OPT_LACKS_ROUNDINGS = 1 << 1, /* And arithmetic on f16. The rest count only with this one. */
    OPT_LACKS_F16 = 1 << 2,       /* Even its conversions. */
    OPT_SPLITS_FMA_F32 = 1 << 3,
    OPT_SPLITS_FMA_F64 = 1 << 4,
    OPT_ROUNDS_ARITHMETIC = 1 << 5, /* Only conversions lack their roundings. */
} opt_float_gaps;

typedef struct opt_target {
    uint32_t shared_base; /* The address of the first shared variable. */
    /* Whether the back end takes this math function, integer division, atomic, reduction, scan,
     * compound or operation on 8- or 16-bit values as it is. The others are rewritten in simpler
     * operations. */
    bool (*is_native)(const ir_instr *instr);
    bool has_banks;           /* See kernel.h. */
    bool banks_uniforms;      /* Uniform buffers too. */
    bool packs_words;         /* A permute is one instruction, as is arithmetic on two f16. */
    bool tells_processors;    /* It has IR_PROCESSOR and the system values after it. */
    bool calls_rare_funcs;    /* Else they are inlined too. */
    bool lacks_f64;           /* Then f64 code runs as df64, and no value of that type is left. */
    uint32_t unroll_instrs;   /* How large a loop may grow by unrolling. */
    uint32_t predicate_count; /* Of registers for bools, if they are scarce; else 0. */
    bool needs_structure;     /* No function may stay free. */
    opt_float_gaps float_gaps;
    uint32_t features; /* The back end's own, which it finds in the entry point. */
} opt_target;

typedef struct opt_options {
    bool unchecked;
    debug_flags debug;
    /* For f64 code that no pin covers. Unpinned means the best that the target has. */
    ir_tier tier;
    struct probe_plan *probes; /* For the checker, else NULL. */
} opt_options;

/* Leaves the module with this entry point and the functions that it still calls. Afterwards:
 * - No reference, variable, bounds operation or array_length remains, and no bool is in memory.
 * - The base of an access is a raw address and its offset a constant that fits 24 signed bits. The
 *   address is aligned to the whole access, of at most 16 bytes, unless that is one value.
 * - Shared variables that start at zero have been given their zeros.
 * - Multiplies and adds that may contract have become ffma. */
void opt_run_pipeline(ir_module *module, ir_entry *entry, const opt_target *target,
                      const opt_options *options);
