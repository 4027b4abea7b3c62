/* Tells a source's language, by its name or else by its content, and calls that front end. */
#include <ctype.h>
#include <strings.h>

#include "base/source.h"
#include "front/ptx/ptx.h"
#include "front/spirv/spirv.h"
#include "front/wgsl/wgsl.h"
#include "ir/serialize.h"
#include "ir/text.h"
#include "opt/count_work.h"
#include "runtime/module_private.h"

enum { MAX_SOURCE_BYTES = 256 << 20 };

/* ---- Content ---- */

static bool has_at(const keel_source *source, size_t offset, const char *part) {
    size_t length = strlen(part);
    return source->size - offset >= length &&
           !memcmp((const char *)source->data + offset, part, length);
}

static size_t skip_past(const keel_source *source, size_t offset, const char *end) {
    const char *data = source->data;
    const char *found = memmem(data + offset, source->size - offset, end, strlen(end));
    return found ? (size_t)(found - data) + strlen(end) : source->size;
}

/* The offset of the next word, past blanks and comments. */
static size_t next_word(const keel_source *source, size_t offset, const char *line_comment) {
    while (offset < source->size) {
        if (has_at(source, offset, line_comment))
            offset = skip_past(source, offset, "\n");
        else if (has_at(source, offset, "/*"))
            offset = skip_past(source, offset, "*/");
        else if (isspace(((const unsigned char *)source->data)[offset]))
            offset++;
        else
            break;
    }
    return offset;
}

static bool is_container(const keel_source *source) {
    return container_recognise(source->data, source->size);
}

static bool is_spirv(const keel_source *source) {
    return has_at(source, 0, "\x03\x02\x23\x07") || has_at(source, 0, "\x07\x23\x02\x03");
}

static bool is_ptx(const keel_source *source) {
    return has_at(source, next_word(source, source_start(source), "//"), ".version");
}

static bool is_ir_text(const keel_source *source) {
    static const char *const OPENINGS[][2] = {
        {"file", "\""}, {"type", "$"}, {"var", "@"}, {"entry", "\""}, {"func", "@"}};
    size_t at = next_word(source, source_start(source), ";");
    for (size_t i = 0; i < COUNT_OF(OPENINGS); i++)
        if (has_at(source, at, OPENINGS[i][0]) &&
            has_at(source, next_word(source, at + strlen(OPENINGS[i][0]), ";"), OPENINGS[i][1]))
            return true;
    return false;
}

/* ---- Front ends ---- */

static ir_module *read_wgsl(keel_module *module, const keel_source *source,
                            const keel_compile_options *options) {
    return wgsl_compile(&module->mem, source,
                        &(wgsl_options){.helpers = options->helpers,
                                        .helper_count = options->helper_count,
                                        .constants = options->constants,
                                        .constant_count = options->constant_count});
}

static ir_module *read_spirv(keel_module *module, const keel_source *source,
                             const keel_compile_options *options) {
#ifdef KEEL_SPIRV
    return spirv_compile(&module->mem, source, options->constants, options->constant_count);
#else
    (void)options;
    arena_fail(&module->mem, KEEL_UNSUPPORTED,
               "%s: this build reads no SPIR-V; install spirv-headers and build keel again",
               source->name);
#endif
}

static ir_module *read_ptx(keel_module *module, const keel_source *source,
                           const keel_compile_options *options) {
    (void)options;
    return ptx_compile(&module->mem, source);
}

static ir_module *read_ir_text(keel_module *module, const keel_source *source,
                               const keel_compile_options *options) {
    (void)options;
    return ir_parse(&module->mem, source);
}

static ir_module *read_container(keel_module *module, const keel_source *source,
                                 const keel_compile_options *options) {
    module->stored = container_read(&module->mem, source);
    if (options->unchecked && !module->stored.unchecked)
        module->stored.codes.count = 0; /* It has the checks. */
    if (options->stack_bytes && options->stack_bytes != module->stored.stack_bytes)
        module->stored.codes.count = 0;
    if (options->precision && options->precision != module->stored.precision)
        module->stored.codes.count = 0;
    return ir_read_bytes(&module->mem, module->stored.ir, module->stored.ir_bytes);
}

typedef struct language {
    const char *name, *ending;
    bool (*recognise)(const keel_source *source);
    ir_module *(*read)(keel_module *module, const keel_source *source,
                       const keel_compile_options *options);
    bool takes_helpers, takes_constants;
} language;

/* The last is whatever the others are not. */
static const language LANGUAGES[] = {
    {"a kernel container", ".keel", is_container, read_container, false, false},
    {"SPIR-V", ".spv", is_spirv, read_spirv, false, true},
    {"PTX", ".ptx", is_ptx, read_ptx, false, false},
    {"IR text", ".kir", is_ir_text, read_ir_text, false, false},
    {"WGSL", ".wgsl", NULL, read_wgsl, true, true},
};

/* No WGSL starts so, and its errors would not say what is wrong. */
static void refuse_other_languages(arena *mem, const keel_source *source) {
    static const char C_FAMILY[] =
        "CUDA or another kind of C; keel takes PTX, as from nvcc -ptx, or SPIR-V";
    static const char *const OPENINGS[][2] = {
        {"\177ELF", "a cubin or another ELF file; keel runs sources, and its own containers"},
        {"#version", "GLSL; turn it into SPIR-V with glslangValidator -V"},
        {"#", C_FAMILY},
        {"extern", C_FAMILY},
        {"__", C_FAMILY},
        {"template", C_FAMILY}};
    size_t at = next_word(source, source_start(source), "//");
    for (size_t i = 0; i < COUNT_OF(OPENINGS); i++)
        if (has_at(source, at, OPENINGS[i][0]))
            arena_fail(mem, KEEL_BAD_INPUT, "%s looks like %s", source->name, OPENINGS[i][1]);
}

static const language *language_of(arena *mem, const keel_source *source) {
    const char *ending = strrchr(source->name, '.');
    for (size_t i = 0; ending && i < COUNT_OF(LANGUAGES); i++)
        if (!strcasecmp(ending, LANGUAGES[i].ending))
            return &LANGUAGES[i];
    const language *found = LANGUAGES;
    while (found->recognise && !found->recognise(source))
        found++;
    if (!found->recognise)
        refuse_other_languages(mem, source);
    return found;
}

ir_module *module_read_source(keel_module *module, const keel_source *source,
                              const keel_compile_options *options) {
    arena *mem = &module->mem;
    if (source->size > MAX_SOURCE_BYTES)
        arena_fail(mem, KEEL_UNSUPPORTED, "%s: it has %zu bytes, and the limit is %d MiB",
                   source->name, source->size, MAX_SOURCE_BYTES >> 20);
    const language *lang = language_of(mem, source);
    if (options->helper_count && !lang->takes_helpers)
        arena_fail(mem, KEEL_BAD_INPUT, "%s is %s, which takes no helper files", source->name,
                   lang->name);
    if (options->constant_count && !lang->takes_constants)
        arena_fail(mem, KEEL_BAD_INPUT,
                   "%s is %s, whose constants are fixed; set '%s' when compiling its source",
                   source->name, lang->name, options->constants[0].name);

    ir_module *program = lang->read(module, source, options);
    if (options->count_work) {
        opt_ask_for_work(program);
        module->stored.codes.count = 0;
    }
    if (!module->stored.ir || options->count_work) {
        text bytes = text_new(mem);
        ir_write_bytes(&bytes, program);
        module->stored.ir = bytes.data;
        module->stored.ir_bytes = bytes.size;
    }
    module->stored.unchecked |= options->unchecked;
    if (options->precision)
        module->stored.precision = options->precision;
    if (options->stack_bytes) /* Each target refuses less than the most that fits here. */
        module->stored.stack_bytes = (uint32_t)MIN(options->stack_bytes, UINT32_MAX);
    return program;
}
