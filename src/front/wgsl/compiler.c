/* What every step uses: positions, errors and symbols. */
#include "front/wgsl/compiler.h"

#include "base/source.h"

static _Noreturn void fail_list(wgsl_compiler *c, keel_status status, wgsl_position at,
                                const char *format, va_list args) {
    const wgsl_file *file = &c->files.items[wgsl_locate(c, at).file];
    source_fail_list(c->mem, status, file->source, at - file->start, format, args);
}

void wgsl_fail(wgsl_compiler *c, wgsl_position at, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fail_list(c, KEEL_BAD_INPUT, at, format, args);
}

void wgsl_refuse(wgsl_compiler *c, wgsl_position at, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fail_list(c, KEEL_UNSUPPORTED, at, format, args);
}

void wgsl_fail_early(wgsl_compiler *c, wgsl_stage stage, wgsl_position at, const char *format,
                     ...) {
    if (c->unevaluated || (stage == STAGE_OVERRIDE && !c->decl->live))
        return;
    va_list args;
    va_start(args, format);
    fail_list(c, KEEL_BAD_INPUT, at, format, args);
}

ir_location wgsl_locate(const wgsl_compiler *c, wgsl_position at) {
    uint32_t low = 0, high = c->lines.count;
    while (high - low > 1) {
        uint32_t middle = (low + high) / 2;
        if (c->lines.items[middle].start <= at)
            low = middle;
        else
            high = middle;
    }
    return c->lines.items[low].location;
}

wgsl_symbol *wgsl_intern(wgsl_compiler *c, const char *word, size_t size_bytes) {
    void **slot = map_slot(c->mem, &c->symbols, word, size_bytes);
    if (!*slot) {
        wgsl_symbol *symbol = NEW(c->mem, wgsl_symbol);
        symbol->text = arena_copy(c->mem, word, size_bytes);
        *slot = symbol;
    }
    return *slot;
}

void wgsl_expand(wgsl_compiler *c, wgsl_position at, uint64_t amount) {
    c->expansion += amount;
    if (c->expansion > WGSL_MAX_EXPANSION)
        wgsl_refuse(c, at, "the program's large values expand past the limit of %d scalars",
                    WGSL_MAX_EXPANSION);
}
