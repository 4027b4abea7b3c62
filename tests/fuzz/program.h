/* A random kernel. It reads one buffer and changes another, and whatever its choices it ends, has
 * no race, stays in range, and has one right result down to the last bit. */
#pragma once

#include "base/text.h"
#include "fuzz/choices.h"

enum {
    INPUT_WORDS = 256,
    TOTAL_WORDS = 16, /* The output starts with words that all threads change by atomics. */
    CELL_WORDS = 16,  /* Then each thread has these to itself. */
    MAX_THREADS = 128,
    OUTPUT_WORDS = TOTAL_WORDS + MAX_THREADS * CELL_WORDS,
};

typedef enum language { LANGUAGE_WGSL, LANGUAGE_PTX, LANGUAGE_COUNT } language;

typedef struct program {
    language language;
    text source;
    uint32_t group_size, groups;
    bool is_portable; /* WGSL that has the same result on any WebGPU. */
} program;

program program_write_wgsl(chooser *c);
program program_write_ptx(chooser *c);

static inline program program_write(language in, chooser *c) {
    return in == LANGUAGE_PTX ? program_write_ptx(c) : program_write_wgsl(c);
}

static inline const char *language_name(language in) {
    return in == LANGUAGE_PTX ? "ptx" : "wgsl";
}

/* Constants and inputs, with many at the edges of integer and float types. */
uint32_t program_word(chooser *c);
uint64_t program_long_word(chooser *c);
