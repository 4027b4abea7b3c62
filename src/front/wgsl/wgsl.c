/* Runs the front end's steps in order. */
#include "front/wgsl/compiler.h"

/* Positions start at 1, and one lies between files, so that the end of each has its own. */
static void parse_files(wgsl_compiler *c, const keel_source *main_file) {
    arena *kept = c->module->mem;
    size_t total_bytes = 0;
    for (size_t i = 0; i <= c->options.helper_count; i++) {
        const keel_source *source = i ? &c->options.helpers[i - 1] : main_file;
        const char *name = source->name ? source->name : "<source>";
        if (source->size > WGSL_MAX_SOURCE_BYTES - total_bytes)
            arena_fail(kept, KEEL_BAD_INPUT,
                       "%s: error: the WGSL source is past the limit of %d MiB", name,
                       WGSL_MAX_SOURCE_BYTES >> 20);
        wgsl_position start = (wgsl_position)(total_bytes + i + 1);
        total_bytes += source->size;
        vec_push(kept, &c->module->files, arena_copy(kept, name, strlen(name)));
        vec_push(c->mem, &c->files, (wgsl_file){source, start});
        wgsl_parse(c, source, start);
    }
}

ir_module *wgsl_compile(arena *mem, const keel_source *source, const wgsl_options *options) {
    wgsl_compiler c = {.mem = arena_scratch(mem), .module = ir_module_new(mem)};
    if (options)
        c.options = *options;
    c.f16_enabled = c.options.library;

    parse_files(&c, source);
    wgsl_check_settings(&c, false);
    wgsl_order(&c);
    vec_each (decl, &c.decls) {
        c.decl = *decl;
        wgsl_declare(&c, *decl);
    }
    wgsl_check_settings(&c, true);

    vec_each (decl, &c.decls)
        if (c.has_barrier && (*decl)->kind == DECL_FUNCTION)
            wgsl_check_uniformity(&c, *decl);
    ir_find_interfaces(c.module);
    return c.module;
}
