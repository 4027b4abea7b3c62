/* Evaluates an IR operation on constants, with the errors that WGSL gives a constant expression. */
#include <math.h>

#include "front/wgsl/scalar.h"

static double fold_float(ir_op op, const double x[3], int64_t exponent) {
    int unused;
    switch (op) {
    case IR_FADD: return x[0] + x[1];
    case IR_FSUB: return x[0] - x[1];
    case IR_FMUL: return x[0] * x[1];
    case IR_FDIV: return x[0] / x[1];
    case IR_FFMA: return fma(x[0], x[1], x[2]);
    case IR_FNEG: return -x[0];
    case IR_FABS: return fabs(x[0]);
    case IR_FMIN: return fmin(x[0], x[1]);
    case IR_FMAX: return fmax(x[0], x[1]);
    case IR_FFLOOR: return floor(x[0]);
    case IR_FCEIL: return ceil(x[0]);
    case IR_FTRUNC: return trunc(x[0]);
    case IR_FROUND: return nearbyint(x[0]);
    case IR_FSQRT: return sqrt(x[0]);
    case IR_FRSQRT: return 1 / sqrt(x[0]);
    case IR_FEXP: return exp(x[0]);
    case IR_FEXP2: return exp2(x[0]);
    case IR_FLOG: return log(x[0]);
    case IR_FLOG2: return log2(x[0]);
    case IR_FPOW: return pow(x[0], x[1]);
    case IR_FSIN: return sin(x[0]);
    case IR_FCOS: return cos(x[0]);
    case IR_FTAN: return tan(x[0]);
    case IR_FASIN: return asin(x[0]);
    case IR_FACOS: return acos(x[0]);
    case IR_FATAN: return atan(x[0]);
    case IR_FATAN2: return atan2(x[0], x[1]);
    case IR_FSINH: return sinh(x[0]);
    case IR_FCOSH: return cosh(x[0]);
    case IR_FTANH: return tanh(x[0]);
    case IR_FASINH: return asinh(x[0]);
    case IR_FACOSH: return acosh(x[0]);
    case IR_FATANH: return atanh(x[0]);
    case IR_FLDEXP: return ldexp(x[0], (int)exponent);
    case IR_FFRACTION: return frexp(x[0], &unused);
    default: return x[0];
    }
}

static uint64_t fold_float_to_integer(ir_op op, const double x[3], unsigned bits) {
    int exponent;
    double limit = ldexp(1, (int)bits - (op == IR_FTOS));
    switch (op) {
    case IR_FEQ: return x[0] == x[1];
    case IR_FNE: return x[0] != x[1];
    case IR_FLT: return x[0] < x[1];
    case IR_FLE: return x[0] <= x[1];
    case IR_FTOU: return x[0] >= limit ? UINT64_MAX : x[0] > 0 ? (uint64_t)x[0] : 0;
    case IR_FTOS: return x[0] >= limit ? low_mask(bits - 1) : (uint64_t)(int64_t)fmax(x[0], -limit);
    default: frexp(x[0], &exponent); return (uint64_t)exponent;
    }
}

static uint64_t fold_integer(ir_op op, uint64_t x, uint64_t y, unsigned bits) {
    int64_t sx = sign_extend(x, bits), sy = sign_extend(y, bits);
    uint64_t reversed = 0;
    switch (op) {
    case IR_IADD: return x + y;
    case IR_ISUB: return x - y;
    case IR_IMUL: return x * y;
    case IR_UDIV: return y ? x / y : x;
    case IR_UREM: return y ? x % y : 0;
    case IR_SDIV: return sy == 0 ? x : sy == -1 ? -x : (uint64_t)(sx / sy);
    case IR_SREM: return sy == 0 || sy == -1 ? 0 : sx % sy;
    case IR_IABS: return sx < 0 ? -x : x;
    case IR_UMIN: return MIN(x, y);
    case IR_UMAX: return MAX(x, y);
    case IR_SMIN: return MIN(sx, sy);
    case IR_SMAX: return MAX(sx, sy);
    case IR_AND: return x & y;
    case IR_OR: return x | y;
    case IR_XOR: return x ^ y;
    case IR_NOT: return ~x;
    case IR_SHL: return x << (y & (bits - 1));
    case IR_USHR: return x >> (y & (bits - 1));
    case IR_SSHR: return sx >> (y & (bits - 1));
    case IR_POPCOUNT: return __builtin_popcountll(x);
    case IR_FIND_MSB: return x ? log2_u64(x) : UINT64_MAX;
    case IR_REVERSE:
        for (unsigned i = 0; i < bits; i++)
            reversed = reversed << 1 | (x >> i & 1);
        return reversed;
    case IR_IEQ: return x == y;
    case IR_INE: return x != y;
    case IR_ULT: return x < y;
    case IR_ULE: return x <= y;
    case IR_SLT: return sx < sy;
    case IR_SLE: return sx <= sy;
    case IR_SRESIZE: return sx;
    case IR_JOIN: return x | y << 32;
    case IR_HIGH_WORD: return x >> 32;
    default: return x;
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
    if (op == IR_SELECT)
        return src[0]->bits ? src[1] : src[2];
    uint64_t x = src[0]->bits, y = src[src_count - 1]->bits, bits;
    unsigned width = ir_type_bits(src[0]->type);
    double f[3] = {0};
    for (uint32_t i = 0; i < src_count; i++)
        f[i] = ir_float_from_bits(src[i]->type, src[i]->bits);
    if (op == IR_UTOF || op == IR_STOF)
        f[0] = op == IR_UTOF ? (double)x : (double)sign_extend(x, width);
    ir_type result = ir_letter_type(&(ir_instr){.type = type}, ir_result_letter(op, 0));

    if (!(IR_OPS[op].flags & OP_FLOAT))
        bits = fold_integer(op, x, y, width);
    else if (ir_type_is_float(result))
        bits = ir_float_to_bits(result, fold_float(op, f, sign_extend(y, 32)));
    else
        bits = fold_float_to_integer(op, f, ir_type_bits(result));

    if (m->scalar == WGSL_ABSTRACT_INT && overflows(op, (int64_t)x, (int64_t)y))
        wgsl_fail_early(m->c, m->stage, m->at, "this constant overflows 64 bits");
    ir_value *folded = ir_module_const(m->c->module, result, bits);
    if (op != IR_BITCAST && !wgsl_is_valid_constant(m->c, m->scalar, folded))
        wgsl_fail_early(m->c, m->stage, m->at, "this constant is not a finite %s",
                        WGSL_SCALARS[m->scalar].name);
    return folded;
}
