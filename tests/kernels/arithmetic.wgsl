// Single operations, on inputs that include each pair of the values where they tend to go wrong.

enable f16;

@compute @workgroup_size(LANE_GROUP)
fn integer_operations(lane: Lane) {
    let in = start(lane);
    let a = in.x;
    let b = in.y;
    let s = i32(a);
    let t = i32(b);
    put(a + b); put(a - b); put(a * b); put(a * b + in.z); put(a + b - in.z);
    put(a / b); put(a % b); put_i32(s / t); put_i32(s % t);
    put(a << b); put(a >> b); put_i32(s >> b);
    put(min(a, b)); put(max(a, b)); put_i32(min(s, t)); put_i32(max(s, t));
    put_i32(-s); put_i32(abs(s)); put_i32(sign(s)); put_i32(clamp(s, -7, 33));
    put((a & b) | (~a & in.z)); put(a ^ ~b);
    put_bool(a < b); put_bool(a >= b); put_bool(s < t); put_bool(s <= t); put_bool(a != b);
}

// A compiler turns each of these into other operations.
@compute @workgroup_size(LANE_GROUP)
fn integer_constants(lane: Lane) {
    let in = start(lane);
    for (var round = 0; round < 2; round++) {
        let a = select(in.x, in.z, round == 1);
        let s = i32(a);
        put(a / 3); put(a / 7); put(a / 16); put(a / 641); put(a / 0x80000001); put(a % 10);
        put_i32(s / 2); put_i32(s / 7); put_i32(s / -8); put_i32(s / -1); put_i32(s / -2147483648);
        put_i32(s % 4); put_i32(s % -3); put_i32(s % -1);
        put(a * 0xffffffff); put(a * 24); put((a << 5) + in.w); put((a << 9) | (a >> 23));
        put((a >> 8) & 0xff); put_i32((s << 16) >> 24);
        put_bool(a + 1 > a); put_bool(s + 1 > s); put_bool(s - 5 < 0);
    }
}

@compute @workgroup_size(LANE_GROUP)
fn bit_operations(lane: Lane) {
    let in = start(lane);
    let offset = in.y % 37;
    let count = in.z % 37;
    put(countOneBits(in.x)); put(countLeadingZeros(in.x)); put(countTrailingZeros(in.x));
    put(firstLeadingBit(in.x)); put_i32(firstLeadingBit(i32(in.x))); put(firstTrailingBit(in.x));
    put(reverseBits(in.x));
    put(extractBits(in.w, offset, count)); put_i32(extractBits(i32(in.w), offset, count));
    put(insertBits(in.w, in.x, offset, count));
}

fn join(high: u32, low: u32) -> u64 {
    return (u64(high) << 32) | u64(low);
}

@compute @workgroup_size(LANE_GROUP)
fn wide_integers(lane: Lane) {
    let in = start(lane);
    let a = join(in.x, select(in.z, 0u, (in.w & 1) == 0));
    let b = select(join(in.y, in.w), u64(i64(i32(in.y))), (in.w & 2) == 0);
    let s = i64(a);
    let t = i64(b);
    put_u64(a + b); put_u64(a - b); put_u64(a * b); put_u64(u64(in.x) * u64(in.y));
    put_u64(a / b); put_u64(a % b); put_i64(s / t); put_i64(s % t); put_u64(a / 10);
    put_u64(a << in.z); put_u64(a >> in.z); put_i64(s >> in.z); put_u64(a << 40); put_i64(s >> 33);
    put_u64(min(a, b)); put_i64(max(s, t)); put_i64(-s); put_i64(abs(s)); put_u64(a ^ ~b);
    put_bool(a < b); put_bool(s < t); put_bool(a == b); put_bool(s >= 0);
    put_f64(f64(s)); put_f64(f64(a)); put_f32(f32(s)); put_i64(i64(f64(i32(in.z)) * 12345.5));
}

@compute @workgroup_size(LANE_GROUP)
fn conversions(lane: Lane) {
    let in = start(lane);
    put_f32(f32(in.x)); put_f32(f32(i32(in.x))); put_f32(f32(in.z)); put_f32(f32(in.x != 0));
    put_f64(f64(in.x)); put_f64(f64(i32(in.x)));
    let small = f32(i32(in.z)) / 1024;
    put_i32(i32(small)); put(u32(small)); put_f64(f64(small));
    let wide = f64(i32(in.z)) * 2.75; // Often out of range, which saturates.
    put_i32(i32(wide)); put(u32(wide)); put_f32(f32(wide));
    put_i32(i32(-4 * abs(f32(i32(in.z))))); put_bool(bool(in.x)); put_bool(bool(f32(in.y)));
    put_i32(i32(4 * abs(f32(i32(in.z))))); put(u32(4 * f32(in.z)));
    let quarters = f32(i32(in.z % 41) - 20) / 4;
    put_i32(i32(round(quarters))); put_i32(i32(floor(quarters))); put_i32(i32(ceil(quarters)));
    put_i32(i32(trunc(quarters))); put_f32(fract(quarters));
    put(pack4x8unorm(unpack4x8unorm(in.w)));
    put(pack2x16float(vec2(quarters, 1))); put_f32(unpack2x16float(in.w & 0x3fff3fff).y);
}

// IEEE 754 fixes every bit of these results.
@compute @workgroup_size(LANE_GROUP)
fn float_operations(lane: Lane) {
    let in = start(lane);
    let a = bitcast<f32>((in.z & 0x83ffffff) | 0x3c000000);
    let b = bitcast<f32>((in.w & 0x83ffffff) | 0x3c000000);
    put_f32(a + b); put_f32(a - b); put_f32(a * b); put_f32(-abs(a)); put_f32(abs(a) - abs(b));
    put_f32(min(a, b)); put_f32(max(-a, b)); put_f32(saturate(a)); put_f32(sign(a));
    put_f32(step(a, b)); put_f32(ldexp(a, i32(in.x % 40) - 20));
    put_bool(a < b); put_bool(a >= b); put_bool(abs(a) > 0.125);
}

@compute @workgroup_size(LANE_GROUP)
fn double_operations(lane: Lane) {
    let in = start(lane);
    let a = bitcast<f64>(join((in.z & 0x81ffffff) | 0x40000000, in.x));
    let b = bitcast<f64>(join((in.w & 0x81ffffff) | 0x3e000000, in.y));
    put_f64(a + b); put_f64(a - b); put_f64(a * b); put_f64(fma(a, b, a)); put_f64(a * 0.1);
    put_f64(a / b); put_f64(1 / a); put_f64(sqrt(abs(a)));
    put_f64(min(a, b)); put_f64(max(-a, b)); put_f64(select(a, b, in.x < in.y));
    put_f64(floor(a)); put_f64(ceil(a)); put_f64(trunc(a)); put_f64(round(a));
    put_bool(a < b); put_bool(abs(a * b) >= 1);
}

// Each result is rounded to 11 bits.
@compute @workgroup_size(LANE_GROUP)
fn half_operations(lane: Lane) {
    let in = start(lane);
    let pair = bitcast<vec2h>((in.z & 0x8fff8fff) | 0x30003000);
    let a = pair.x;
    let b = pair.y;
    put_f32(f32(a + b)); put_f32(f32(a * b)); put_f32(f32(min(-a, b))); put_bool(a < b);
    put_f32(f32(f16(in.w % 5000))); put_i32(i32(a * 64)); put(bitcast<u32>(pair.yx));
}

// These may be a little off.
@compute @workgroup_size(LANE_GROUP)
fn float_functions(lane: Lane) {
    let in = start(lane);
    let x = f32(in.z % 6000) / 1024 - 3;
    let p = f32(in.w % 8000 + 100) / 1024;
    put_f32(x / p); put_f32(sqrt(p)); put_f32(inverseSqrt(p));
    put_f32(exp(x)); put_f32(exp2(x)); put_f32(log(p)); put_f32(log2(p)); put_f32(pow(p, x));
    put_f32(sin(x)); put_f32(cos(x)); put_f32(tan(x / 3)); put_f32(tanh(x)); put_f32(sinh(x));
    put_f32(atan(x)); put_f32(atan2(x, p)); put_f32(asin(x / 4)); put_f32(acos(x / 4));
    put_f32(mix(x, p, 0.25)); put_f32(smoothstep(-3, 3, x));
    let v = vec3(x, p, 1);
    put_f32(length(v)); put_f32(normalize(v).y); put_f32(cross(v, v.yzx).x);
    put_f32(determinant(mat2x2(x, p, 1, 2)));
}
