/* Overrides: constants that the caller may set, by name or by ID, before the compile. */
#include "base/text.h"
#include "front/common/setting.h"
#include "front/wgsl/value.h"

enum { MAX_ID = 65535 };

static bool is_id(const char *name) {
    return name[0] >= '0' && name[0] <= '9';
}

static const wgsl_decl *override_named(const wgsl_compiler *c, const char *name) {
    if (is_id(name))
        return map_get(&c->override_ids, name, strlen(name));
    const wgsl_symbol *symbol = map_get(&c->symbols, name, strlen(name));
    return symbol && symbol->global && symbol->global->kind == DECL_OVERRIDE ? symbol->global
                                                                             : NULL;
}

void wgsl_check_settings(wgsl_compiler *c, bool by_id) {
    for (size_t i = 0; i < c->options.constant_count; i++) {
        const char *name = c->options.constants[i].name;
        if (is_id(name) != by_id || override_named(c, name))
            continue;
        text known = text_new(c->mem);
        vec_each (decl, &c->decls)
            if ((*decl)->kind == DECL_OVERRIDE)
                text_printf(&known, "%s%s", known.size ? ", " : "", (*decl)->name->text);
        arena_fail(c->mem, KEEL_BAD_INPUT, "%s: error: there is no override '%s'; it has %s",
                   c->module->files.items[0], name, known.size ? known.data : "none");
    }
}

static void note_id(wgsl_compiler *c, wgsl_decl *decl, const wgsl_attribute *attribute) {
    uint32_t id = wgsl_attribute_value(c, attribute);
    if (id > MAX_ID)
        wgsl_fail(c, attribute->at, "an @id must be at most %d", MAX_ID);
    const char *name = arena_printf(c->mem, "%u", id);
    void **slot = map_slot(c->mem, &c->override_ids, name, strlen(name));
    if (*slot)
        wgsl_fail(c, attribute->at, "another override has @id(%u)", id);
    *slot = decl;
}

/* The last one counts. NULL if there is none. */
static const char *setting_of(const wgsl_compiler *c, const wgsl_decl *decl) {
    for (size_t i = c->options.constant_count; i--;)
        if (override_named(c, c->options.constants[i].name) == decl)
            return c->options.constants[i].value;
    return NULL;
}

void wgsl_declare_override(wgsl_compiler *c, wgsl_decl *decl) {
    const wgsl_attribute *id = wgsl_attribute_of(decl, ATTRIBUTE_ID);
    if (id)
        note_id(c, decl, id);
    const char *name = decl->name->text, *setting = setting_of(c, decl);
    c->unevaluated = setting != NULL;
    wgsl_value initial = wgsl_initial_value(c, decl, STAGE_OVERRIDE);
    c->unevaluated = 0;
    if (initial.type->kind != TYPE_SCALAR)
        wgsl_fail(c, decl->at, "an override must be a scalar, not %s",
                  wgsl_type_name(c, initial.type));

    wgsl_calc m = {c, initial.type->scalar, STAGE_OVERRIDE, decl->at};
    ir_value *scalar = decl->init ? initial.scalars[0] : wgsl_number(&m, WGSL_PLACEHOLDER);
    if (setting)
        scalar = setting_read(c->module, setting, WGSL_SCALARS[m.scalar].ir,
                              wgsl_in(m.scalar, SCALARS_SIGNED));
    else if (!decl->init)
        wgsl_fail_early(c, m.stage, m.at, "the override '%s' has no default; set a value for it",
                        name);
    if (!scalar)
        wgsl_fail(c, decl->at, "the override '%s' is %s, which cannot be set to '%s'", name,
                  WGSL_SCALARS[m.scalar].name, setting);
    decl->value = wgsl_keep(c, wgsl_scalar_value(&m, scalar));
}
