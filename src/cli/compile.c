/* keel compile: a module as a container, a cubin, assembly or IR. */
#include <stdlib.h>
#include <unistd.h>

#include "cli/commands.h"
#include "tool/file.h"

typedef struct format {
    const char *name;
    const char *ending; /* An output file with it needs no --emit. */
    keel_format id;
    bool is_text;
} format;

static const format FORMATS[] = {
    {"bin", ".keel", KEEL_FORMAT_CONTAINER, false},
    {"cubin", ".cubin", KEEL_FORMAT_CUBIN, false},
    {"asm", ".sass", KEEL_FORMAT_ASM, true},
    {"ir", ".kir", KEEL_FORMAT_IR, true},
};

static const format *choose_format(const options *opts) {
    for (const format *f = FORMATS; f < FORMATS + COUNT_OF(FORMATS); f++)
        if (opts->emit ? !strcmp(opts->emit, f->name)
                       : opts->output && file_has_ending(opts->output, f->ending))
            return f;
    if (opts->emit)
        fail(EXIT_BAD_USAGE, "--emit takes ir, asm, bin or cubin, not '%s'", opts->emit);
    return &FORMATS[0];
}

void command_compile(const options *opts) {
    keel_error err;
    const format *chosen = choose_format(opts);
    bool to_file = opts->output && strcmp(opts->output, "-");
    if (!opts->targets.count && chosen->id != KEEL_FORMAT_IR)
        fail(EXIT_BAD_USAGE, "keel compile needs a --target, such as sm_90");
    if (to_file)
        must(file_check_writable(opts->output, &err), &err);

    keel_module *module = load_module(opts);
    keel_emit_options how =
        KEEL_INIT(keel_emit_options, .format = chosen->id, .targets = opts->targets.names,
                  .target_count = opts->targets.count, .entry = opts->passes[0].entry);
    void *data;
    size_t size;
    must(keel_module_emit(module, &how, &data, &size, &err), &err);
    if (to_file)
        must(file_write_bytes(opts->output, data, size, &err), &err);
    else if (chosen->is_text || !isatty(STDOUT_FILENO))
        fwrite(data, 1, size, stdout);
    else
        fail(EXIT_BAD_USAGE, "the result is binary: name a file with -o, or use --emit asm");
    free(data);
    keel_module_release(module);
}
