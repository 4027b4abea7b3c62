/* The video instructions, on whole words and on their halves and bytes. Each lane is worked out
 * exactly in a wider type. Selectors such as a.b0 are not supported. */
#include "front/ptx/instruction.h"

typedef enum video_op { V_ADD, V_SUB, V_ABSDIFF, V_MIN, V_MAX, V_AVERAGE, V_SHL, V_SHR } video_op;

/* Added to a variant: how many lanes share the word. */
enum { ONE = 1 << 4, TWO = 2 << 4, FOUR = 4 << 4 };

static ir_value *exact_result(ptx_compiler *c, video_op op, ir_value *x, ir_value *y) {
    switch (op) {
    case V_ADD: return ptx_op(c, IR_IADD, x, y);
    case V_SUB: return ptx_op(c, IR_ISUB, x, y);
    case V_ABSDIFF: return ir_op1(&c->b, IR_IABS, ptx_op(c, IR_ISUB, x, y));
    case V_MIN: return ptx_op(c, IR_SMIN, x, y);
    case V_MAX: return ptx_op(c, IR_SMAX, x, y);
    case V_AVERAGE: { /* A half goes away from zero. */
        ir_value *sum = ptx_op(c, IR_IADD, x, y);
        ir_value *bias = ptx_choose(c, ptx_op_const(c, IR_SLT, sum, 0), sum->type, 0, 1);
        return ptx_op_const(c, IR_SSHR, ptx_op(c, IR_IADD, sum, bias), 1);
    }
    default:
        return ptx_op(c, op == V_SHL ? IR_SHL : IR_SSHR, x,
                      ptx_clamp_or_wrap(c, ptx_part(c, y, IR_I32, 0)));
    }
}

static ir_value *lane_result(ptx_compiler *c, ir_value **x, unsigned bits, unsigned lane) {
    ir_value *sources[2];
    for (unsigned i = 0; i < 2; i++)
        sources[i] = ptx_resize(c, ptx_part(c, x[1 + i], ptx_integer_type(bits), lane),
                                bits == 32 ? IR_I64 : IR_I32,
                                PTX_TYPES[c->instr->opcode->types[1 + i]].is_signed);
    ir_value *result = exact_result(c, ptx_variant(c) % ONE, sources[0], sources[1]);
    return ptx_has(c, MOD_SAT) ? ptx_saturate(c, result, true, bits, ptx_is_signed(c)) : result;
}

static ir_value *video(ptx_compiler *c, ir_value **x) {
    unsigned lanes = ptx_variant(c) / ONE, bits = 32 / lanes;
    ptx_modifier second = ptx_choice(c, MOD_ADD, MOD_MAX);
    if (second != MOD_COUNT && !x[3])
        ptx_fail_instruction(c, "needs more operands");
    ir_value *total = second == MOD_COUNT ? ir_const_u32(&c->b, 0) : x[3];
    for (unsigned lane = 0; lane < lanes; lane++) {
        ir_value *result = lane_result(c, x, bits, lane);
        total = ptx_resize(c, total, result->type, ptx_is_signed(c));
        if (second == MOD_COUNT)
            result = ptx_op_const(c, IR_SHL, ptx_op_const(c, IR_AND, result, low_mask(bits)),
                                  lane * bits);
        total = ptx_op(c,
                       second == MOD_MIN   ? IR_SMIN
                       : second == MOD_MAX ? IR_SMAX
                                           : IR_IADD,
                       result, total);
    }
    return ptx_resize(c, total, IR_I32, false);
}

const ptx_form PTX_VIDEO_FORMS[] = {
    {"vadd", WORDS, "dww?w", "sat add min max", video, V_ADD + ONE, 0},
    {"vsub", WORDS, "dww?w", "sat add min max", video, V_SUB + ONE, 0},
    {"vabsdiff", WORDS, "dww?w", "sat add min max", video, V_ABSDIFF + ONE, 0},
    {"vmin", WORDS, "dww?w", "sat add min max", video, V_MIN + ONE, 0},
    {"vmax", WORDS, "dww?w", "sat add min max", video, V_MAX + ONE, 0},
    {"vshl", WORDS, "dww?w", "sat add min max clamp wrap", video, V_SHL + ONE, 0},
    {"vshr", WORDS, "dww?w", "sat add min max clamp wrap", video, V_SHR + ONE, 0},
    {"vadd2", WORDS, "dwww", "sat add", video, V_ADD + TWO, 0},
    {"vsub2", WORDS, "dwww", "sat add", video, V_SUB + TWO, 0},
    {"vabsdiff2", WORDS, "dwww", "sat add", video, V_ABSDIFF + TWO, 0},
    {"vmin2", WORDS, "dwww", "sat add", video, V_MIN + TWO, 0},
    {"vmax2", WORDS, "dwww", "sat add", video, V_MAX + TWO, 0},
    {"vavrg2", WORDS, "dwww", "sat add", video, V_AVERAGE + TWO, 0},
    {"vadd4", WORDS, "dwww", "sat add", video, V_ADD + FOUR, 0},
    {"vsub4", WORDS, "dwww", "sat add", video, V_SUB + FOUR, 0},
    {"vabsdiff4", WORDS, "dwww", "sat add", video, V_ABSDIFF + FOUR, 0},
    {"vmin4", WORDS, "dwww", "sat add", video, V_MIN + FOUR, 0},
    {"vmax4", WORDS, "dwww", "sat add", video, V_MAX + FOUR, 0},
    {"vavrg4", WORDS, "dwww", "sat add", video, V_AVERAGE + FOUR, 0},
    {0},
};
