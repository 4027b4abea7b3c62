/* Fuses a multiply into the additions that use it, where all of them may contract. A product that
 * is needed anyway, or that was hoisted out of the loop, is left alone: fusing would save nothing.
 */
#include "opt/pass.h"

enum { MAX_FUSED_USES = 4 };

static bool may_fuse(const ir_instr *multiply, const ir_instr *add) {
    /* x*y - x*y would not be zero with just one side fused. */
    return (add->op == IR_FADD || add->op == IR_FSUB) && add->src[0] != add->src[1] &&
           !memcmp(&add->mode, &multiply->mode, sizeof add->mode) &&
           add->block->loop == multiply->block->loop;
}

/* How many additions share this product, or 0 if it cannot be fused into them all. */
static uint32_t count_fusions(const ir_value *product) {
    const ir_instr *multiply = ir_as_op(product, IR_FMUL);
    if (!multiply || !multiply->mode.contract)
        return 0;
    uint32_t count = 0;
    ir_each_use (use, product)
        if (++count > MAX_FUSED_USES || !may_fuse(multiply, use->instr))
            return 0;
    return count;
}

static ir_value *negate(ir_builder *b, ir_value *x) {
    uint64_t sign = (uint64_t)1 << (ir_type_bits(x->type) - 1);
    return x->kind == IR_VALUE_CONST ? ir_const(b, x->type, x->bits ^ sign) : ir_op1(b, IR_FNEG, x);
}

static bool fuse(ir_builder *b, ir_instr *add, const opt_context *context) {
    (void)context;
    if (add->op != IR_FADD && add->op != IR_FSUB)
        return false;
    uint32_t left = count_fusions(add->src[0]), right = count_fusions(add->src[1]);
    if (!left && !right)
        return false;

    bool side = right && (!left || right <= left);
    const ir_instr *multiply = add->src[side]->instr;
    ir_value *factor = multiply->src[0], *term = add->src[!side];
    if (add->op == IR_FSUB) {
        ir_value **subtracted = side ? &factor : &term;
        *subtracted = negate(b, *subtracted);
    }
    return opt_replace(add, ir_op3(b, IR_FFMA, factor, multiply->src[1], term));
}

bool opt_contract(ir_func *func, const opt_context *context) {
    ir_require(func, IR_LOOPS);
    return opt_rewrite(func, context, fuse);
}
