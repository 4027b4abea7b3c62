/* Reads the opcodes from the listings that keel prints. */
#include "fuzz/coverage.h"

#include <stdio.h>
#include <stdlib.h>

#include "fuzz/trial.h"

#define OP(name, text, ...) text,
static const char *const IR_NAMES[MAX_OPCODES] = {
#include "ir/ops.def"
};
static const char *const SASS_NAMES[MAX_OPCODES] = {
#include "isa/sass_ops.def"
};
#undef OP

/* A name may have dots of its own, so the word loses one suffix at a time. */
static bool mark_word(atomic_bool *seen, const char *const *names, const char *word,
                      size_t length) {
    for (size_t i = 0; names[i]; i++) {
        if (!strncmp(names[i], word, length) && !names[i][length]) {
            seen[i] = true;
            return true;
        }
    }
    const char *dot = memrchr(word, '.', length);
    return dot && mark_word(seen, names, word, (size_t)(dot - word));
}

/* A line's opcode is the first of its words that names one. */
static void mark_listing(atomic_bool *seen, const char *const *names, keel_module *module,
                         keel_format format, size_t target_count) {
    keel_emit_options options =
        KEEL_INIT(keel_emit_options, .format = format, .targets = &(const char *){"sm_90"},
                  .target_count = target_count);
    void *listing;
    size_t size;
    if (keel_module_emit(module, &options, &listing, &size, NULL) != KEEL_OK)
        return;
    for (const char *at = listing; *at; at += *at != 0) {
        size_t length = strcspn(at, " ;\n");
        at += mark_word(seen, names, at, length) ? strcspn(at, "\n") : length;
    }
    free(listing);
}

void coverage_add(coverage *seen, const program *p) {
    keel_module *module;
    if (trial_compile(p, "", &module, NULL) != KEEL_OK)
        return;
    mark_listing(seen->ir, IR_NAMES, module, KEEL_FORMAT_IR, 0);
    mark_listing(seen->ir, IR_NAMES, module, KEEL_FORMAT_IR, 1);
    mark_listing(seen->sass, SASS_NAMES, module, KEEL_FORMAT_ASM, 1);
    keel_module_release(module);
}

static void print_names(const char *title, const atomic_bool *seen, const char *const *names) {
    size_t count = 0, covered = 0;
    for (; names[count]; count++)
        covered += seen[count];
    printf("%s: %zu of %zu", title, covered, count);
    for (int wanted = 1; wanted >= 0; wanted--) {
        printf(wanted ? "\n  seen:" : "\n  not seen:");
        for (size_t i = 0; i < count; i++)
            if (seen[i] == wanted)
                printf(" %s", names[i]);
    }
    printf("\n");
}

void coverage_print(const coverage *seen) {
    print_names("IR operations", seen->ir, IR_NAMES);
    print_names("SASS opcodes", seen->sass, SASS_NAMES);
}
