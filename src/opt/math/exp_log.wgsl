// Exponentials, logarithms, powers and the hyperbolic functions in f64.

const LN2 = Pair(0.6931471805599453, 2.3190468138462996e-17);
const LOG2_E = Pair(1.4426950408889634, 2.0355273740931033e-17);

// ---- Exponentials ----

// 2^exponent * (1 + excess)
struct Power {
    exponent: i32,
    excess: f64,
}

// e^r - 1 for |r| <= ln(2) / 2. The polynomial is (e^r - 1 - r) / r^2, within 2^-56.
fn excess_of(r: f64) -> f64 {
    var p = fma(r, 2.51004110820149e-08, 2.7620121717381933e-07);
    p = fma(r, p, 2.7557268406190795e-06);
    p = fma(r, p, 2.4801521225986432e-05);
    p = fma(r, p, 0.00019841269863088255);
    p = fma(r, p, 0.0013888888917258759);
    p = fma(r, p, 0.008333333333330055);
    p = fma(r, p, 0.04166666666662404);
    p = fma(r, p, 0.16666666666666669);
    p = fma(r, p, 0.5000000000000001);
    return fma(r * r, p, r);
}

// Past this every result is 0 or infinite.
fn bounded(x: f64) -> f64 {
    return select(x, flip(1200.0, high(x)), abs(x) > 1200.0);
}

fn power_of_e(x: f64, tail: f64) -> Power {
    let shifted = fma(x, LOG2_E.head, TO_INTEGER);
    let whole = shifted - TO_INTEGER;
    let r = fma(whole, -LN2.head, x) + fma(whole, -LN2.tail, tail);
    return Power(i32(low(shifted)), excess_of(r));
}

fn value_of(power: Power) -> f64 {
    return scale(1.0 + power.excess, power.exponent);
}

fn fexp_f64(x: f64) -> f64 {
    return value_of(power_of_e(bounded(x), 0.0));
}

fn fexp2_f64(x: f64) -> f64 {
    let shifted = bounded(x) + TO_INTEGER;
    let fraction = bounded(x) - (shifted - TO_INTEGER);
    let r = fma(fraction, LN2.head, fraction * LN2.tail);
    return value_of(Power(i32(low(shifted)), excess_of(r)));
}

// ---- Logarithms: x = 2^exponent * m, with m near 1, and ln m = 2 atanh(s), s = (m-1) / (m+1) ----

struct Reduced {
    exponent: f64,
    s: Pair,
}

// For an ordinary, positive x.
fn reduce_for_log(x: f64) -> Reduced {
    const ROOT_HALF_WORD = 0x3fe6a09eu;
    let normal = made_normal(x);
    let exponent = i32(high(normal) - ROOT_HALF_WORD) >> 20u;
    let f = from_words(low(normal), high(normal) - (u32(exponent) << 20u)) - 1.0;
    let inverse = reciprocal(f + 2.0);
    let s = f * inverse;
    return Reduced(f64(exponent - select(0, 64, abs(x) < 0x1p-1022)),
                   Pair(s, fma(-s, f, fma(s, -2.0, f)) * inverse));
}

// (2 atanh(s) - 2s - 2s^3 / 3) / s^5 of z = s^2 <= 0.0295, within 2^-66.
fn log_series(z: f64) -> f64 {
    var p = fma(z, 0.11723170160799075, 0.11706237148816372);
    p = fma(z, p, 0.13334804663624336);
    p = fma(z, p, 0.15384594963074136);
    p = fma(z, p, 0.181818183353876);
    p = fma(z, p, 0.22222222221655907);
    p = fma(z, p, 0.28571428571429364);
    p = fma(z, p, 0.4);
    return p;
}

// ln m, to about 58 bits.
fn log_of_fraction(s: Pair) -> Pair {
    let z = s.head * s.head;
    return Pair(2.0 * s.head, fma(s.head * z, fma(z, log_series(z), 2.0 / 3.0), 2.0 * s.tail));
}

// exponent * ln 2 + fraction
fn add_exponent(exponent: f64, fraction: Pair) -> Pair {
    let whole = exponent * LN2.head;
    let sum = exact_sum(whole, fraction.head);
    let tail = fma(exponent, LN2.tail, fma(exponent, LN2.head, -whole));
    return exact_sum(sum.head, sum.tail + (fraction.tail + tail));
}

fn with_special_logs(x: f64, ordinary: f64) -> f64 {
    let special = select(select(x, not_a_number(), x < 0.0), -infinity(), x == 0.0);
    return select(special, ordinary, (x > 0.0) & (x <= F64_MAX));
}

fn flog_f64(x: f64) -> f64 {
    let reduced = reduce_for_log(x);
    return with_special_logs(x, add_exponent(reduced.exponent, log_of_fraction(reduced.s)).head);
}

fn flog2_f64(x: f64) -> f64 {
    let reduced = reduce_for_log(x);
    let fraction = pair_product(log_of_fraction(reduced.s), LOG2_E);
    let sum = exact_sum(reduced.exponent, fraction.head);
    return with_special_logs(x, sum.head + (sum.tail + fraction.tail));
}

// ln(1 + u), plus ln 2 if `doubled`. What rounding takes from 1 + u comes back by the derivative.
fn log_of_one_plus(u: f64, doubled: bool) -> f64 {
    let x = 1.0 + u;
    let lost = (u - (x - 1.0)) * reciprocal(min(x, 0x1p100));
    let reduced = reduce_for_log(x);
    var fraction = log_of_fraction(reduced.s);
    fraction.tail += lost;
    let exponent = select(reduced.exponent, reduced.exponent + 1.0, doubled);
    return with_special_logs(x, add_exponent(exponent, fraction).head);
}

// ---- Powers. A result near 2^1024 magnifies the logarithm's error 700 times. ----

// To about 64 bits.
fn precise_log(x: f64) -> Pair {
    const TWO_THIRDS = Pair(0.6666666666666666, 3.700743415417188e-17);
    let reduced = reduce_for_log(x);
    let s = reduced.s;
    let z = pair_product(s, s);
    var series = exact_sum(TWO_THIRDS.head, z.head * log_series(z.head));
    series.tail += TWO_THIRDS.tail;
    let rest = pair_product(pair_product(z, s), series);
    var fraction = exact_sum(2.0 * s.head, rest.head);
    fraction.tail += fma(2.0, s.tail, rest.tail);
    return add_exponent(reduced.exponent, fraction);
}

// The special cases are C's.
fn fpow_f64(x: f64, y: f64) -> f64 {
    var logarithm = precise_log(abs(x));
    logarithm.head = with_special_logs(abs(x), logarithm.head);
    let product = pair_product(logarithm, Pair(y, 0.0));
    let tail = select(0.0, product.tail, abs(product.head) < 1200.0);
    let size = value_of(power_of_e(bounded(product.head), tail));

    let is_whole = trunc(y) == y;
    let is_odd = is_whole & (trunc(y * 0.5) != y * 0.5);
    let is_one = (y == 0.0) | (x == 1.0) | ((x == -1.0) & (abs(y) > F64_MAX));
    let has_no_root = (x < 0.0) & (x >= -F64_MAX) & !is_whole;
    return select(select(flip(size, select(0u, high(x), is_odd)), not_a_number(), has_no_root), 1.0,
                  is_one);
}

// ---- Hyperbolic functions ----

// e^|x| / 2 and e^-|x| / 2. The first does not overflow before the result does.
fn half_powers(x: f64) -> vec2<f64> {
    var power = power_of_e(bounded(abs(x)), 0.0);
    power.exponent -= 1;
    let large = value_of(power);
    return vec2(large, 0.25 * reciprocal(min(large, 0x1p100)));
}

// Below 1 the polynomial is (sinh(x) - x) / x^3, within 2^-56.
fn fsinh_f64(x: f64) -> f64 {
    let z = x * x;
    var p = fma(z, 7.746178593018827e-13, 1.6057679623801638e-10);
    p = fma(z, p, 2.5052117695907823e-08);
    p = fma(z, p, 2.7557319191381816e-06);
    p = fma(z, p, 0.00019841269841324198);
    p = fma(z, p, 0.008333333333333299);
    p = fma(z, p, 0.16666666666666666);
    let halves = half_powers(x);
    return flip(select(halves.x - halves.y, fma(abs(x) * z, p, abs(x)), z < 1.0), high(x));
}

fn fcosh_f64(x: f64) -> f64 {
    let halves = half_powers(x);
    return halves.x + halves.y;
}

// t / (t + 2), with t = e^2x - 1.
fn ftanh_f64(x: f64) -> f64 {
    let power = power_of_e(2.0 * at_most(abs(x), 20.0), 0.0);
    let whole = two_to(power.exponent);
    let top = exact_sum(whole - 1.0, whole * power.excess);
    return flip(pair_quotient(top, exact_sum(whole + 1.0, whole * power.excess)), high(x));
}

// Past this, x + sqrt(x^2 ± 1) rounds to 2x.
const HUGE = 0x1p28;

fn fasinh_f64(x: f64) -> f64 {
    let a = abs(x);
    let u = a + quotient(a * a, 1.0 + moderate_root(fma(a, a, 1.0)));
    return flip(log_of_one_plus(select(u, a - 1.0, a > HUGE), a > HUGE), high(x));
}

fn facosh_f64(x: f64) -> f64 {
    let t = x - 1.0;
    let u = t + moderate_root(fma(t, t, 2.0 * t));
    let result = log_of_one_plus(select(u, t, (x > HUGE) | (t == 0.0)), x > HUGE);
    return select(result, not_a_number(), x < 1.0);
}

fn fatanh_f64(x: f64) -> f64 {
    let a = abs(x);
    let size = 0.5 * log_of_one_plus(pair_quotient(Pair(2.0 * a, 0.0), exact_sum(1.0, -a)), false);
    return flip(select(select(size, infinity(), a == 1.0), not_a_number(), a > 1.0), high(x));
}
