/* Evaluates an IR operation on constants, with the errors that WGSL gives a constant expression. */
#include "ir/fold.h"

#include <math.h>

#include "front/wgsl/scalar.h"

/* The IR leaves these to the device, whose results differ a little. A constant takes the host's. */
static double host_math(ir_op op, double x, double y) {
    int exponent;
    switch (op) {
    case IR_FEXP: return exp(x);
    case IR_FEXP2: return exp2(x);
    case IR_FLOG: return log(x);
    case IR_FLOG2: return log2(x);
    case IR_FPOW: return pow(x, y);
    case IR_FSIN: return sin(x);
    case IR_FCOS: return cos(x);
    case IR_FTAN: return tan(x);
    case IR_FASIN: return asin(x);
    case IR_FACOS: return acos(x);
    case IR_FATAN: return atan(x);
    case IR_FATAN2: return atan2(x, y);
    case IR_FSINH: return sinh(x);
    case IR_FCOSH: return cosh(x);
    case IR_FTANH: return tanh(x);
    case IR_FASINH: return asinh(x);
    case IR_FACOSH: return acosh(x);
    case IR_FATANH: return atanh(x);
    case IR_FFRACTION: return frexp(x, &exponent);
    case IR_FEXPONENT: frexp(x, &exponent); return exponent;
    default: return NAN; /* The only other result that the IR does not fold. */
    }
}

static bool overflows(ir_op op, int64_t x, int64_t y) {
    return op == IR_IADD   ? __builtin_add_overflow(x, y, &x)
           : op == IR_ISUB ? __builtin_sub_overflow(x, y, &x)
                           : op == IR_IMUL && __builtin_mul_overflow(x, y, &x);
}

bool wgsl_is_valid_constant(const wgsl_compiler *c, wgsl_scalar scalar, const ir_value *x) {
    return !ir_type_is_float(x->type) || isfinite(ir_float_from_bits(x->type, x->bits)) ||
           scalar == WGSL_F64 || c->options.library;
}

ir_value *wgsl_fold(const wgsl_calc *m, ir_op op, ir_type type, ir_value *const *src,
                    uint32_t src_count) {
    ir_bits x[IR_MAX_PURE_SOURCES] = {0};
    for (uint32_t i = 0; i < src_count; i++)
        x[i] = (ir_bits){src[i]->type, src[i]->bits};
    ir_type result = ir_letter_type(&(ir_instr){.type = type}, ir_result_letter(op, 0));
    uint64_t bits;
    if (!ir_fold_op(op, type, x, src_count, &bits)) {
        double number =
            host_math(op, ir_float_from_bits(type, x[0].bits), ir_float_from_bits(type, x[1].bits));
        bits = op == IR_FEXPONENT ? (uint64_t)(int)number : ir_float_to_bits(type, number);
    }

    ir_value *folded = ir_module_const(m->c->module, result, bits);
    if (m->scalar == WGSL_ABSTRACT_INT && overflows(op, (int64_t)x[0].bits, (int64_t)x[1].bits))
        wgsl_fail_early(m->c, m->stage, m->at, "this constant overflows 64 bits");
    if (op != IR_BITCAST && !wgsl_is_valid_constant(m->c, m->scalar, folded))
        wgsl_fail_early(m->c, m->stage, m->at, "this constant is not a finite %s",
                        WGSL_SCALARS[result == IR_F16 ? WGSL_F16 : m->scalar].name);
    return folded;
}
