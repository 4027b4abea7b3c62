/* Special registers. */
#include <stdlib.h>

#include "front/ptx/instruction.h"

static const struct {
    const char *name;
    ir_system_value x;
} VECTORS[] = {{"%tid", IR_LOCAL_ID_X},
               {"%ctaid", IR_GROUP_ID_X},
               {"%ntid", IR_GROUP_SIZE_X},
               {"%nctaid", IR_GROUP_COUNT_X}};

/* Each is a pattern shifted up by the lane's number, or the complement of that. */
static const struct {
    const char *name;
    uint32_t pattern;
    bool is_inverted;
} LANE_MASKS[] = {{"%lanemask_eq", 1, false},
                  {"%lanemask_ge", UINT32_MAX, false},
                  {"%lanemask_gt", UINT32_MAX - 1, false},
                  {"%lanemask_lt", UINT32_MAX, true},
                  {"%lanemask_le", UINT32_MAX - 1, true}};

/* By how their names start. */
static const char *const MISSING[] = {"%cluster",
                                      "%ncluster",
                                      "%is_explicit_cluster",
                                      "%gridid",
                                      "%pm",
                                      "%total_smem_size",
                                      "%aggr_smem",
                                      "%dynamic_smem_size",
                                      "%reserved_smem",
                                      "%current_graph_exec"};

enum {
    MAX_WARPS = 64,
    ENVREG_COUNT = 32,
    ENVREG_WORKSPACE = 1,
    ENVREG_GROUP_COUNT = 6,
    ENVREG_DIMENSIONS = 9
};

static bool name_starts_with(ptx_token name, const char *start) {
    return name.length >= strlen(start) && !memcmp(name.text, start, strlen(start));
}

static ir_value *component(ptx_compiler *c, ptx_token name) {
    ptx_token stem = {.text = name.text, .length = name.length - 2};
    unsigned axis = (unsigned)(name.text[name.length - 1] - 'x');
    for (size_t i = 0; i < COUNT_OF(VECTORS); i++)
        if (ptx_token_is(stem, VECTORS[i].name) && name.text[stem.length] == '.' && axis < 3)
            return ir_system(&c->b, VECTORS[i].x + axis);
    return NULL;
}

static ir_value *warp_number(ptx_compiler *c) {
    ir_value *thread = ir_system(&c->b, IR_LOCAL_ID_Z);
    for (unsigned axis = 2; axis-- > 0;) {
        thread = ptx_op(c, IR_IMUL, thread, ir_system(&c->b, IR_GROUP_SIZE_X + axis));
        thread = ptx_op(c, IR_IADD, thread, ir_system(&c->b, IR_LOCAL_ID_X + axis));
    }
    return ptx_op_const(c, IR_UDIV, thread, PTX_WARP_SIZE);
}

/* A launch does not say how many it has, so it has as few as hold its threads. */
static ir_value *dimension_count(ptx_compiler *c) {
    ir_value *count = ir_const_u32(&c->b, 1);
    for (unsigned axis = 1; axis < 3; axis++) {
        ir_value *threads = ptx_op(c, IR_IMUL, ir_system(&c->b, IR_GROUP_SIZE_X + axis),
                                   ir_system(&c->b, IR_GROUP_COUNT_X + axis));
        count = ptx_select(c, ptx_op_const(c, IR_INE, threads, 1), ir_const_u32(&c->b, axis + 1),
                           count);
    }
    return count;
}

/* NVIDIA's OpenCL compiler reads offsets for the groups from 0 to 2, offsets for the threads from 3
 * to 5, the number of groups from 6 to 8, and that of dimensions from 9. CUDA has the address of a
 * cooperative launch's workspace in 1 and 2, or else zeros. */
static ir_value *environment(ptx_compiler *c, ptx_token name) {
    char *end;
    unsigned long number = strtoul(name.text + strlen("%envreg"), &end, 10);
    if (end != name.text + name.length || number >= ENVREG_COUNT)
        return NULL;
    if (number == ENVREG_DIMENSIONS)
        return dimension_count(c);
    if (c->is_opencl && number > ENVREG_DIMENSIONS)
        ptx_refuse(&c->lex, name, "OpenCL's %.*s is not supported", TOKEN_TEXT(name));
    c->body.has_grid_group |= !c->is_opencl && number == ENVREG_WORKSPACE;
    unsigned long axis = number - ENVREG_GROUP_COUNT;
    return axis < 3 ? ir_system(&c->b, IR_GROUP_COUNT_X + axis) : ir_const_u32(&c->b, 0);
}

/* A name that ends in _hi is the upper word. The reader cuts the others to their width. */
static ir_value *read_clock(ptx_compiler *c, ptx_token name) {
    ir_op op = name_starts_with(name, "%clock") ? IR_CYCLES : IR_NANOSECONDS;
    ir_value *time = ir_emit(&c->b, op, IR_I64, NULL, 0, 1)->results;
    return name.text[name.length - 1] == 'i' ? ptx_part(c, time, IR_I32, 1) : time;
}

/* Cooperative groups keep the barriers of their large tiles there, and count on zeros. */
static ir_value *group_scratch(ptx_compiler *c) {
    enum { SCRATCH_BYTES = 512 };
    if (!c->group_scratch) {
        c->group_scratch =
            ir_var_new(c->module, NULL, "group_scratch", IR_SPACE_SHARED, SCRATCH_BYTES, 16);
        c->group_scratch->zeroed = true;
    }
    ptx_symbol symbol = {SYMBOL_VARIABLE, .var = c->group_scratch};
    return ptx_address_of(c, &(ptx_operand){OPERAND_SYMBOL, .symbol = &symbol});
}

ir_value *ptx_special_register(ptx_compiler *c, ptx_token name) {
    ir_value *value = name_starts_with(name, "%envreg") ? environment(c, name) : component(c, name);
    if (value)
        return value;
    if (ptx_token_is(name, "%laneid"))
        return ir_system(&c->b, IR_LANE);
    if (ptx_token_is(name, "%smid"))
        return ir_system(&c->b, IR_PROCESSOR);
    if (ptx_token_is(name, "%nsmid"))
        return ir_system(&c->b, IR_PROCESSOR_COUNT);
    if (ptx_token_is(name, "%warpid"))
        return warp_number(c);
    if (ptx_token_is(name, "%reserved_smem_offset_1"))
        return group_scratch(c);
    if (ptx_token_is(name, "%nwarpid"))
        return ir_const_u32(&c->b, MAX_WARPS);
    if (name_starts_with(name, "%clock") || name_starts_with(name, "%globaltimer"))
        return read_clock(c, name);
    for (size_t i = 0; i < COUNT_OF(LANE_MASKS); i++) {
        if (!ptx_token_is(name, LANE_MASKS[i].name))
            continue;
        ir_value *pattern = ir_const_u32(&c->b, LANE_MASKS[i].pattern);
        value = ptx_op(c, IR_SHL, pattern, ir_system(&c->b, IR_LANE));
        return LANE_MASKS[i].is_inverted ? ptx_not(c, value) : value;
    }
    for (size_t i = 0; i < COUNT_OF(MISSING); i++)
        if (name_starts_with(name, MISSING[i]))
            ptx_refuse(&c->lex, name, "the special register %.*s is not supported",
                       TOKEN_TEXT(name));
    ptx_fail(&c->lex, name, "'%.*s' is not declared", TOKEN_TEXT(name));
}
