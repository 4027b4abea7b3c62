// Integer division, from a reciprocal that is never too large: Newton's steps bring it within 2 of
// the true one, so the quotient is at most 2 too small. A divisor of 0 counts as 1.

// Makes up for the unit's error and two roundings.
const SURELY_BELOW = 1.0 - 0x1p-21;

// Each gives the quotient and the remainder.
fn divide_u32(x: u32, divisor: u32) -> vec2<u32> {
    let y = max(divisor, 1u);
    var reciprocal = __ftou<u32>(__quick_rcp(f32(y)) * (0x1p32 * SURELY_BELOW));
    reciprocal += __umul_high(reciprocal, (0u - y) * reciprocal);
    let quotient = __umul_high(x, reciprocal);
    return settle_u32(settle_u32(vec2(quotient, x - quotient * y), y), y);
}

fn settle_u32(result: vec2<u32>, y: u32) -> vec2<u32> {
    return select(result, vec2(result.x + 1u, result.y - y), result.y >= y);
}

fn divide_u64(x: u64, divisor: u64) -> vec2<u64> {
    if __high_word(x | divisor) == 0u {
        return vec2<u64>(divide_u32(u32(x), u32(divisor)));
    }
    let y = max(divisor, 1lu);
    var reciprocal = __ftou<u64>(__quick_rcp(f32(y)) * (0x1p64 * SURELY_BELOW));
    reciprocal += __umul_high(reciprocal, (0lu - y) * reciprocal);
    reciprocal += __umul_high(reciprocal, (0lu - y) * reciprocal);
    let quotient = __umul_high(x, reciprocal);
    return settle_u64(settle_u64(vec2(quotient, x - quotient * y), y), y);
}

fn settle_u64(result: vec2<u64>, y: u64) -> vec2<u64> {
    return select(result, vec2(result.x + 1lu, result.y - y), result.y >= y);
}

fn udiv_i32(x: u32, y: u32) -> u32 {
    return divide_u32(x, y).x;
}

fn urem_i32(x: u32, y: u32) -> u32 {
    return divide_u32(x, y).y;
}

fn sdiv_i32(x: i32, y: i32) -> i32 {
    let size = i32(udiv_i32(u32(abs(x)), u32(abs(y))));
    return select(size, -size, (x ^ y) < 0);
}

fn srem_i32(x: i32, y: i32) -> i32 {
    let size = i32(urem_i32(u32(abs(x)), u32(abs(y))));
    return select(size, -size, x < 0);
}

fn udiv_i64(x: u64, y: u64) -> u64 {
    return divide_u64(x, y).x;
}

fn urem_i64(x: u64, y: u64) -> u64 {
    return divide_u64(x, y).y;
}

fn sdiv_i64(x: i64, y: i64) -> i64 {
    let size = i64(udiv_i64(u64(abs(x)), u64(abs(y))));
    return select(size, -size, (x ^ y) < 0);
}

fn srem_i64(x: i64, y: i64) -> i64 {
    let size = i64(urem_i64(u64(abs(x)), u64(abs(y))));
    return select(size, -size, x < 0);
}
