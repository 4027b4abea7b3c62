/* Atomics and barriers, in the GLSL and the Vulkan memory models. */
#include "front/common/threads.h"
#include "front/spirv/row.h"

/* Takes a scope and memory semantics. Only the workgroup sees its own memory, whatever the scope.
 */
static ir_access read_ordering(spirv_reader *r) {
    enum {
        BOTH_WAYS =
            SpvMemorySemanticsAcquireReleaseMask | SpvMemorySemanticsSequentiallyConsistentMask,
        BUFFERS = SpvMemorySemanticsUniformMemoryMask | SpvMemorySemanticsCrossWorkgroupMemoryMask,
        ANY_MEMORY = BUFFERS | SpvMemorySemanticsWorkgroupMemoryMask,
    };
    uint64_t scope = spirv_constant(r), semantics = spirv_constant(r);
    bool acquires = semantics & (SpvMemorySemanticsAcquireMask | BOTH_WAYS);
    bool releases = semantics & (SpvMemorySemanticsReleaseMask | BOTH_WAYS);
    ir_access access = {.order = IR_RELAXED, .scope = IR_SCOPE_WORKGROUP};
    if (semantics & ANY_MEMORY && (acquires || releases))
        access.order = !releases ? IR_ACQUIRE : !acquires ? IR_RELEASE : IR_ACQ_REL;
    if (scope == SpvScopeCrossDevice)
        access.scope = IR_SCOPE_SYSTEM;
    else if (scope == SpvScopeDevice || scope == SpvScopeQueueFamily)
        access.scope = IR_SCOPE_DEVICE;
    access.space = semantics & BUFFERS ? IR_SPACE_GLOBAL : IR_SPACE_SHARED;
    return access;
}

/* ---- Barriers ---- */

static void fence(spirv_reader *r, ir_access ordering) {
    ir_scope scope = ordering.space == IR_SPACE_GLOBAL ? ordering.scope : IR_SCOPE_WORKGROUP;
    ir_emit(&r->b, IR_FENCE, IR_VOID, NULL, 0, 0)->access =
        (ir_access){.order = ordering.order, .scope = scope};
}

READ(memory_barrier) {
    ir_access ordering = read_ordering(r);
    if (ordering.order != IR_RELAXED)
        fence(r, ordering);
}

/* A barrier orders memory among its own threads, so only a wider scope needs fences. */
READ(control_barrier) {
    uint64_t threads = spirv_constant(r);
    ir_access ordering = read_ordering(r);
    spirv_require(r, threads == SpvScopeWorkgroup || threads == SpvScopeSubgroup,
                  "its scope must be a workgroup or a subgroup");
    bool is_wider = threads == SpvScopeSubgroup ||
                    (ordering.space == IR_SPACE_GLOBAL && ordering.scope != IR_SCOPE_WORKGROUP);
    if (is_wider && (ordering.order == IR_RELEASE || ordering.order == IR_ACQ_REL))
        fence(r, ordering);
    calc m = spirv_calc(r, IR_I32);
    if (threads == SpvScopeSubgroup)
        lanes_barrier(&m);
    else
        ir_emit(&r->b, IR_BARRIER, IR_VOID, NULL, 0, 0);
    if (is_wider && (ordering.order == IR_ACQUIRE || ordering.order == IR_ACQ_REL))
        fence(r, ordering);
}

/* ---- Atomics ---- */

typedef struct atomic {
    ir_pointer at;
    const spirv_type *type;
} atomic;

static atomic read_target(spirv_reader *r, bool writes) {
    spirv_place place = spirv_pointer(r);
    ir_access ordering = read_ordering(r);
    spirv_require(r, place.type->kind == KIND_SCALAR && place.type->scalar != IR_BOOL,
                  "it needs a pointer to a number");
    if (writes)
        spirv_check_writable(r, &place);
    ir_pointer at = spirv_address(r, &place);
    at.access.order = ordering.order;
    at.access.scope = place.at.space == IR_SPACE_GLOBAL ? ordering.scope : IR_SCOPE_WORKGROUP;
    return (atomic){at, place.type};
}

static ir_value *read_number(spirv_reader *r, atomic target) {
    return spirv_operand_of(r, target.type).scalars[0];
}

READ(load) {
    atomic from = read_target(r, false);
    spirv_scalar_result(r, ir_load(&r->b, from.at, from.type->scalar, 1)->results);
}

READ(store) {
    atomic to = read_target(r, true);
    ir_store(&r->b, to.at, (ir_value *[]){read_number(r, to)}, 1);
}

/* `variant` is the combiner. A row whose `op` is isub adds the negation. */
READ(update) {
    atomic target = read_target(r, true);
    calc m = spirv_calc(r, target.type->scalar);
    bool is_step = row->opcode == SpvOpAtomicIIncrement || row->opcode == SpvOpAtomicIDecrement;
    ir_value *x = is_step ? ir_const(&r->b, target.type->scalar, 1) : read_number(r, target);
    if (row->op == IR_ISUB)
        x = calc_negate(&m, x);
    spirv_scalar_result(r, ir_atomic(&r->b, row->variant, target.at, x));
}

READ(compare_exchange) {
    atomic target = read_target(r, true);
    spirv_constant(r); /* The semantics of a failure, which are no stronger. */
    ir_value *desired = read_number(r, target), *expected = read_number(r, target);
    spirv_scalar_result(r, ir_compare_swap(&r->b, target.at, expected, desired));
}

#define UPDATE(opcode, combiner)                                                                   \
    { opcode, .variant = (combiner), .read = update }
#define SUBTRACT(opcode)                                                                           \
    { opcode, .op = IR_ISUB, .variant = IR_COMBINE_ADD, .read = update }

const spirv_row SPIRV_SYNC_ROWS[] = {
    {SpvOpControlBarrier, .read = control_barrier},
    {SpvOpMemoryBarrier, .read = memory_barrier},
    {SpvOpAtomicLoad, .read = load},
    {SpvOpAtomicStore, .read = store},
    {SpvOpAtomicCompareExchange, .read = compare_exchange},
    UPDATE(SpvOpAtomicExchange, IR_COMBINE_EXCHANGE),
    UPDATE(SpvOpAtomicIAdd, IR_COMBINE_ADD),
    UPDATE(SpvOpAtomicIIncrement, IR_COMBINE_ADD),
    SUBTRACT(SpvOpAtomicISub),
    SUBTRACT(SpvOpAtomicIDecrement),
    UPDATE(SpvOpAtomicSMin, IR_COMBINE_SMIN),
    UPDATE(SpvOpAtomicUMin, IR_COMBINE_UMIN),
    UPDATE(SpvOpAtomicSMax, IR_COMBINE_SMAX),
    UPDATE(SpvOpAtomicUMax, IR_COMBINE_UMAX),
    UPDATE(SpvOpAtomicAnd, IR_COMBINE_AND),
    UPDATE(SpvOpAtomicOr, IR_COMBINE_OR),
    UPDATE(SpvOpAtomicXor, IR_COMBINE_XOR),
    UPDATE(SpvOpAtomicFAddEXT, IR_COMBINE_ADD),
    UPDATE(SpvOpAtomicFMinEXT, IR_COMBINE_SMIN),
    UPDATE(SpvOpAtomicFMaxEXT, IR_COMBINE_SMAX),
    {0},
};
