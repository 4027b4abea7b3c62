#include "front/common/place.h"

place_sum place_new(ir_module *module, ir_func *owner, const char *name, ir_space space,
                    uint64_t size_bytes, uint32_t align_bytes) {
    /* More alignment than the type needs lets neighbouring accesses merge into wide ones. */
    if (space == IR_SPACE_GLOBAL || size_bytes >= PLACE_MAX_ALIGN_BYTES)
        align_bytes = PLACE_MAX_ALIGN_BYTES;
    ir_var *var = ir_var_new(module, owner, name, space, size_bytes, align_bytes);
    return (place_sum){space, &var->value, .align_bytes = align_bytes};
}

void place_add_offset(ir_builder *b, place_sum *at, ir_value *offset, uint32_t stride_bytes) {
    at->offset = at->offset ? ir_op2(b, IR_IADD, at->offset, offset) : offset;
    at->align_bytes = place_alignment_after(at->align_bytes, stride_bytes);
}

/* In a buffer the product has 64 bits, so that it never wraps. */
void place_add_index(ir_builder *b, place_sum *at, ir_value *index, uint32_t stride_bytes) {
    ir_op multiply = at->space == IR_SPACE_GLOBAL ? IR_UMUL_WIDE : IR_IMUL;
    place_add_offset(b, at, ir_op2(b, multiply, index, ir_const_u32(b, stride_bytes)),
                     stride_bytes);
}

void place_add_checked_index(ir_builder *b, place_sum *at, ir_value *index, uint32_t stride_bytes,
                             ir_value *count, bool guarded) {
    if (index->type != IR_I32)
        count = ir_convert(b, IR_URESIZE, index->type, count);
    if (guarded) {
        ir_value *in_bounds = ir_op2(b, IR_IN_BOUNDS, index, count);
        at->guard = at->guard ? ir_op2(b, IR_AND, at->guard, in_bounds) : in_bounds;
    } else {
        index = ir_op2(b, IR_CLAMP_INDEX, index, count);
    }
    if (index->type != IR_I32)
        index = ir_convert(b, IR_URESIZE, IR_I32, index);
    place_add_index(b, at, index, stride_bytes);
}

ir_pointer place_address(ir_builder *b, const place_sum *at) {
    ir_value *offset = at->offset;
    if (!offset)
        offset = ir_const(b, ir_address_type(at->space), at->constant_bytes);
    else if (at->constant_bytes)
        offset = ir_op_const(b, IR_IADD, offset, at->constant_bytes);
    ir_access access = {.space = at->space,
                        .align_bytes = place_alignment_after(at->align_bytes, at->constant_bytes)};
    return (ir_pointer){at->base, offset, at->guard, access};
}

ir_value *place_begin_loop(ir_builder *b) {
    ir_block *header = ir_block_new(b->func);
    ir_jump(b, header);
    ir_start_block(b, header);
    ir_instr *index = ir_phi(header, IR_I32);
    ir_add_src(index, ir_const_u32(b, 0));
    return index->results;
}

void place_end_loop(ir_builder *b, ir_value *index, uint32_t count) {
    ir_block *after = ir_block_new(b->func);
    ir_value *next = ir_op_const(b, IR_IADD, index, 1);
    ir_branch(b, ir_op_const(b, IR_ULT, next, count), index->instr->block, after);
    ir_add_src(index->instr, next);
    ir_start_block(b, after);
}
