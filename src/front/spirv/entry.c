/* The compute entry points and their execution modes. Each fills the inputs and calls its function.
 */
#include "front/common/threads.h"
#include "front/spirv/function.h"

enum { MODE_FP_FAST_MATH_DEFAULT = 6028 }; /* Newer than the oldest header that keel builds with. */

typedef struct entry {
    uint32_t start, function_id;
    const char *name;
    uint64_t group_size[3];
    uint32_t float_modes; /* A sum that tells one set of them from another. */
} entry;

static ir_type read_float_type(spirv_reader *r) {
    uint32_t bits = spirv_word(r);
    spirv_require(r, bits == 16 || bits == 32 || bits == 64, "no float has this width");
    return bits == 16 ? IR_F16 : bits == 32 ? IR_F32 : IR_F64;
}

/* Entry points share their functions, so the float modes are the module's. */
static void read_float_mode(spirv_reader *r, entry *e, SpvExecutionMode mode) {
    ir_type type = read_float_type(r);
    if (mode == SpvExecutionModeRoundingModeRTZ) {
        r->float_modes[type].rounding = IR_TO_ZERO;
        e->float_modes |= 1U << 2 * type;
    } else if (mode == SpvExecutionModeDenormFlushToZero) {
        r->float_modes[type].flush = true;
        e->float_modes |= 2U << 2 * type;
    } else {
        /* Narrower floats are computed as f32, whose range holds all of theirs. */
        r->keeps_special_floats[type] = type != IR_F16;
    }
}

static void read_mode(spirv_reader *r, entry *e) {
    uint32_t mode = spirv_word(r);
    switch (mode) {
    case SpvExecutionModeLocalSize:
    case SpvExecutionModeLocalSizeId:
        for (uint32_t axis = 0; axis < 3; axis++)
            e->group_size[axis] =
                mode == SpvExecutionModeLocalSize ? spirv_word(r) : spirv_constant(r);
        break;
    case SpvExecutionModeSubgroupSize:
        if (spirv_word(r) != THREADS_IN_SUBGROUP)
            spirv_refuse(r, "the only subgroup size is %d", THREADS_IN_SUBGROUP);
        break;
    case SpvExecutionModeRoundingModeRTZ:
    case SpvExecutionModeDenormFlushToZero:
    case SpvExecutionModeDenormPreserve:
    case SpvExecutionModeSignedZeroInfNanPreserve: read_float_mode(r, e, mode); break;
    case MODE_FP_FAST_MATH_DEFAULT:
        r->keeps_special_floats[spirv_type_of(r, spirv_word(r))->scalar] = true;
        break;
    default: break; /* keel does as the rest ask, such as to reconverge, or they are hints. */
    }
}

static entry read_entry(spirv_reader *r, uint32_t start) {
    spirv_seek(r, start);
    spirv_word(r); /* Its stage. */
    entry e = {.start = start, .function_id = spirv_word(r)};
    e.name = spirv_keep(r, spirv_string(r));
    const spirv_type *type = spirv_reach_function(r, e.function_id)->type;
    spirv_require(r, !type->count && type->element->kind == KIND_VOID,
                  "an entry point has no parameters and no result");
    spirv_spend(r, r->modes.count);
    vec_each (mode, &r->modes) {
        spirv_seek(r, *mode);
        if (spirv_word(r) == e.function_id)
            read_mode(r, &e);
    }
    spirv_seek(r, start);
    return e;
}

static void set_group_size(spirv_reader *r, const entry *e, uint32_t size[3]) {
    uint32_t threads = 1;
    for (uint32_t axis = 0; axis < 3; axis++) {
        uint64_t count = r->group_size ? r->group_size->scalars[axis]->bits : e->group_size[axis];
        spirv_require(r, count, "the workgroup needs a size of at least 1");
        if (count > THREADS_MAX_IN_GROUP / threads)
            spirv_refuse(r, "a workgroup may have at most %d threads", THREADS_MAX_IN_GROUP);
        size[axis] = (uint32_t)count;
        threads *= size[axis];
    }
}

static void write_entry(spirv_reader *r, const entry *e) {
    spirv_seek(r, e->start);
    ir_func *func = ir_func_new(r->module, e->name, NULL, 0, true);
    ir_entry *written = ir_entry_new(r->module, e->name, func);
    set_group_size(r, e, written->group_size);
    r->b = ir_at_end(func->first);
    spirv_store_inputs(r, written->group_size);
    ir_call(&r->b, spirv_reach_function(r, e->function_id)->func, NULL);
    ir_ret(&r->b, NULL, 0);
}

void spirv_translate_entries(spirv_reader *r) {
    uint32_t count = r->entries.count;
    if (count > SPIRV_MAX_ENTRIES)
        spirv_refuse(r, "a module is limited to %d compute entry points", SPIRV_MAX_ENTRIES);
    entry *entries = NEW_ARRAY(r->mem, entry, count);
    for (uint32_t i = 0; i < count; i++) {
        entries[i] = read_entry(r, r->entries.items[i]);
        if (entries[i].float_modes != entries[0].float_modes)
            spirv_refuse_feature(r, "entry points that differ in rounding or flushing");
    }
    spirv_translate_functions(r);
    for (uint32_t i = 0; i < count; i++)
        write_entry(r, &entries[i]);
}
