/* Sorts the module's declarations so that each follows those that it mentions, and sets aside what
 * is only for graphics. */
#include "front/wgsl/compiler.h"

static const char TEXTURE_NAMES[] =
    "sampler sampler_comparison textureDimensions textureGather textureGatherCompare textureLoad "
    "textureNumLayers textureNumLevels textureNumSamples textureSample textureSampleBias "
    "textureSampleCompare textureSampleCompareLevel textureSampleGrad textureSampleLevel "
    "textureSampleBaseClampToEdge textureStore texture_1d texture_2d texture_2d_array texture_3d "
    "texture_cube texture_cube_array texture_multisampled_2d texture_external texture_storage_1d "
    "texture_storage_2d texture_storage_2d_array texture_storage_3d texture_depth_2d "
    "texture_depth_2d_array texture_depth_cube texture_depth_cube_array "
    "texture_depth_multisampled_2d";
static const char DERIVATIVE_NAMES[] =
    "dpdx dpdxCoarse dpdxFine dpdy dpdyCoarse dpdyFine fwidth fwidthCoarse fwidthFine";
/* Extensions of naga and Tint that take no `enable`. */
static const char RESOURCE_NAMES[] = "binding_array acceleration_structure ray_query texel_buffer";

static wgsl_obstacle obstacle_of(const wgsl_expr *mention) {
    const char *name = mention->name->text;
    if (mention->decl) {
        wgsl_obstacle obstacle = mention->decl->obstacle;
        if (mention->decl->kind != DECL_FUNCTION)
            obstacle.at = mention->at;
        return obstacle;
    }
    if (wgsl_is_one_of(name, TEXTURE_NAMES))
        return (wgsl_obstacle){"textures and samplers are not supported; pass the data in a buffer",
                               KEEL_UNSUPPORTED, mention->at};
    if (wgsl_is_one_of(name, RESOURCE_NAMES))
        return (wgsl_obstacle){"binding arrays, texel buffers and ray queries are not supported",
                               KEEL_UNSUPPORTED, mention->at};
    if (wgsl_is_one_of(name, DERIVATIVE_NAMES))
        return (wgsl_obstacle){"derivatives are only for fragment shaders", KEEL_BAD_INPUT,
                               mention->at};
    return (wgsl_obstacle){0};
}

static bool is_graphics_entry(const wgsl_decl *decl) {
    return wgsl_attribute_of(decl, ATTRIBUTE_VERTEX) || wgsl_attribute_of(decl, ATTRIBUTE_FRAGMENT);
}

/* All that it mentions is sorted. */
static void finish(wgsl_compiler *c, wgsl_decl *decl, wgsl_decls *sorted) {
    decl->sorting = SORTED;
    if (is_graphics_entry(decl))
        decl->obstacle = (wgsl_obstacle){"a kernel cannot be, or call, a vertex or fragment shader",
                                         KEEL_BAD_INPUT, decl->at};
    vec_each (mention, &decl->mentions)
        if (!decl->obstacle.reason)
            decl->obstacle = obstacle_of(*mention);

    decl->live = wgsl_attribute_of(decl, ATTRIBUTE_COMPUTE) || c->options.library;
    if (!decl->obstacle.reason)
        vec_push(c->mem, sorted, decl);
    else if (decl->live && decl->obstacle.status == KEEL_UNSUPPORTED)
        wgsl_refuse(c, decl->obstacle.at, "%s", decl->obstacle.reason);
    else if (decl->live)
        wgsl_fail(c, decl->obstacle.at, "%s", decl->obstacle.reason);
}

typedef struct visit {
    wgsl_decl *decl;
    uint32_t next_mention;
} visit;

typedef VEC(visit) visit_stack;

static void enter(wgsl_compiler *c, visit_stack *stack, wgsl_decl *decl) {
    if (decl->sorting != UNSORTED)
        return;
    decl->sorting = SORTING;
    vec_push(c->mem, stack, (visit){decl, 0});
}

static void sort_from(wgsl_compiler *c, visit_stack *stack, wgsl_decls *sorted) {
    while (stack->count) {
        visit *top = &vec_last(stack);
        if (top->next_mention == top->decl->mentions.count) {
            finish(c, vec_pop(stack).decl, sorted);
            continue;
        }
        wgsl_expr *mention = top->decl->mentions.items[top->next_mention++];
        wgsl_decl *decl = mention->decl = mention->name->global;
        if (decl && decl->sorting == SORTING)
            wgsl_fail(c, mention->at, "'%s' depends on itself; WGSL has no recursion",
                      decl->name->text);
        if (decl)
            enter(c, stack, decl);
    }
}

static void find_live(wgsl_compiler *c) {
    for (uint32_t i = c->decls.count; i--;)
        vec_each (mention, &c->decls.items[i]->mentions)
            if ((*mention)->decl)
                (*mention)->decl->live |= c->decls.items[i]->live;
}

/* In the order of the source, which is the order that reflection shows. */
static void number_variables(wgsl_compiler *c) {
    vec_each (decl, &c->decls) {
        if ((*decl)->kind != DECL_VAR || (*decl)->obstacle.reason)
            continue;
        if (c->variables.count == WGSL_MAX_MODULE_VARIABLES)
            wgsl_refuse(c, (*decl)->at, "a module may have at most %d variables",
                        WGSL_MAX_MODULE_VARIABLES);
        (*decl)->index = c->variables.count;
        vec_push(c->mem, &c->variables, *decl);
    }
}

void wgsl_order(wgsl_compiler *c) {
    wgsl_decls sorted = {0};
    visit_stack stack = {0};
    /* Functions go last, so that variables keep their order whoever mentions them first. */
    for (int functions = 0; functions < 2; functions++) {
        vec_each (decl, &c->decls) {
            if (((*decl)->kind == DECL_FUNCTION) == functions)
                enter(c, &stack, *decl);
            sort_from(c, &stack, &sorted);
        }
    }
    number_variables(c);
    c->decls = sorted;
    find_live(c);
}
