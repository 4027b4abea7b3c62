// The f32 functions as shaders have them: a few instructions around the special function unit,
// within the errors that WGSL allows. Subnormal numbers may count as zero.

const PI = 3.141592653589793;
const LN2_F32 = 0.6931471805599453;

// The step on the remainder makes exact quotients, such as 41 / 41, come out exact. It gives a NaN
// or loses a zero's sign just where the estimate is right already.
fn fdiv_f32_approximate(a: f32, b: f32) -> f32 {
    let inverse = __quick_rcp(b);
    let estimate = a * inverse;
    let refined = fma(fma(-b, estimate, a), inverse, estimate);
    return select(estimate, refined, abs(refined) > 0.0);
}

fn fsqrt_f32_approximate(x: f32) -> f32 {
    return __quick_sqrt(x);
}

fn frsqrt_f32_approximate(x: f32) -> f32 {
    return __quick_rsqrt(x);
}

// ---- Exponentials and logarithms ----

fn fexp2_f32_approximate(x: f32) -> f32 {
    return __quick_exp2(x);
}

fn fexp_f32_approximate(x: f32) -> f32 {
    return __quick_exp2(x * (1.0 / LN2_F32));
}

fn flog2_f32_approximate(x: f32) -> f32 {
    return __quick_log2(x);
}

fn flog_f32_approximate(x: f32) -> f32 {
    return __quick_log2(x) * LN2_F32;
}

fn fpow_f32_approximate(x: f32, y: f32) -> f32 {
    return __quick_exp2(y * __quick_log2(x));
}

// ---- Trigonometry ----

// Takes whole turns off, with 2 pi in two parts. The unit alone would lose a bit of the result for
// each doubling of x; this holds it up to 2^24.
fn within_turn(x: f32) -> f32 {
    let turns = fma(x, 0.5 / PI, 0x1.8p23) - 0x1.8p23;
    return fma(turns, 1.74845553e-7, fma(turns, -6.28318548, x));
}

fn fsin_f32_approximate(x: f32) -> f32 {
    return __quick_sin(within_turn(x));
}

fn fcos_f32_approximate(x: f32) -> f32 {
    return __quick_cos(within_turn(x));
}

fn ftan_f32_approximate(x: f32) -> f32 {
    return __quick_sin(within_turn(x)) * __quick_rcp(__quick_cos(within_turn(x)));
}

// For t from 0 to 1. The polynomial is (atan(t) - t) / t^3, within 2^-23.
fn arc_tangent_f32(t: f32, is_steep: bool) -> f32 {
    let z = t * t;
    var p = fma(z, 0.00386673887, -0.0200267471);
    p = fma(z, p, 0.0489143208);
    p = fma(z, p, -0.0800968185);
    p = fma(z, p, 0.108657591);
    p = fma(z, p, -0.142570451);
    p = fma(z, p, 0.199986815);
    p = fma(z, p, -0.333333224);
    let angle = fma(t * z, p, t);
    return select(angle, PI / 2.0 - angle, is_steep);
}

fn fatan_f32_approximate(x: f32) -> f32 {
    let is_steep = abs(x) > 1.0;
    let t = select(abs(x), __quick_rcp(abs(x)), is_steep);
    return signed_like_f32(arc_tangent_f32(t, is_steep), x);
}

fn fatan2_f32_approximate(y: f32, x: f32) -> f32 {
    let is_steep = abs(y) > abs(x);
    let top = abs(select(y, x, is_steep));
    let bottom = abs(select(x, y, is_steep));
    let t = select(top * __quick_rcp(bottom), select(1.0f, 0.0, y == 0.0), top == bottom);
    let angle = arc_tangent_f32(t, is_steep);
    return signed_like_f32(select(angle, PI - angle, bitcast<u32>(x) >= SIGN), y);
}

// As reduced_arc_sine, within 2^-25.
fn reduced_arc_sine_f32(x: f32) -> f32 {
    let z = select(x * x, fma(abs(x), -0.5, 0.5), abs(x) > 0.5);
    let s = select(abs(x), __quick_sqrt(z), abs(x) > 0.5);
    var p = fma(z, 0.0380850248, 0.0265545417);
    p = fma(z, p, 0.0450013801);
    p = fma(z, p, 0.0749885514);
    p = fma(z, p, 0.166666731);
    return fma(s * z, p, s);
}

fn fasin_f32_approximate(x: f32) -> f32 {
    let angle = reduced_arc_sine_f32(x);
    return signed_like_f32(select(angle, fma(angle, -2.0, PI / 2.0), abs(x) > 0.5), x);
}

fn facos_f32_approximate(x: f32) -> f32 {
    let angle = signed_like_f32(reduced_arc_sine_f32(x), x);
    return select(PI / 2.0 - angle, fma(angle, 2.0, select(0.0f, PI, x < 0.0)), abs(x) > 0.5);
}

// ---- Hyperbolic functions. Near 0 their formulas cancel, so each odd one has a polynomial for
// (f(x) - x) / x^3 there, within 2^-23. ----

fn odd_function(x: f32, p: f32, is_small: bool, large: f32) -> f32 {
    return signed_like_f32(select(large, fma(abs(x) * (x * x), p, abs(x)), is_small), x);
}

fn half_power_f32(x: f32) -> f32 {
    return __quick_exp2(fma(abs(x), 1.0 / LN2_F32, -1.0));
}

fn fcosh_f32_approximate(x: f32) -> f32 {
    let large = half_power_f32(x);
    return fma(__quick_rcp(large), 0.25, large);
}

fn fsinh_f32_approximate(x: f32) -> f32 {
    let z = x * x;
    var p = fma(z, 0.000202588853, 0.00833176263);
    p = fma(z, p, 0.166666761);
    let large = half_power_f32(x);
    return odd_function(x, p, z < 1.0, fma(__quick_rcp(large), -0.25, large));
}

fn ftanh_f32_approximate(x: f32) -> f32 {
    let z = x * x;
    var p = fma(z, 0.0179887451, -0.0533871092);
    p = fma(z, p, 0.13330476);
    p = fma(z, p, -0.333333105);
    let power = __quick_exp2(abs(x) * (2.0 / LN2_F32));
    return odd_function(x, p, z < 0.25, fma(__quick_rcp(power + 1.0), -2.0, 1.0));
}

// ln(a + sqrt(a^2 + addend)), without the square where it would overflow.
fn area_f32(a: f32, addend: f32) -> f32 {
    let is_huge = a > 0x1p60;
    let logarithm = __quick_log2(select(a + __quick_sqrt(fma(a, a, addend)), a, is_huge));
    return fma(logarithm, LN2_F32, select(0.0f, LN2_F32, is_huge));
}

fn fasinh_f32_approximate(x: f32) -> f32 {
    let z = x * x;
    var p = fma(z, 0.021600537, -0.0433755554);
    p = fma(z, p, 0.0749386176);
    p = fma(z, p, -0.166666195);
    return odd_function(x, p, z < 0.25, area_f32(abs(x), 1.0));
}

fn facosh_f32_approximate(x: f32) -> f32 {
    return area_f32(max(x, 0.0), -1.0);
}

fn fatanh_f32_approximate(x: f32) -> f32 {
    let z = x * x;
    var p = fma(z, 0.162773013, 0.0934659615);
    p = fma(z, p, 0.144515827);
    p = fma(z, p, 0.19994694);
    p = fma(z, p, 0.333333611);
    let logarithm = __quick_log2((1.0 + abs(x)) * __quick_rcp(1.0 - abs(x)));
    return odd_function(x, p, z < 0.25, logarithm * (0.5 * LN2_F32));
}
