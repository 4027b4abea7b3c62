// More live values than a thread has registers. Each kernel carries them around a loop whose length
// depends on the data, so that no compiler can compute them late or use them early.

struct Sixteen { a: vec4u, b: vec4u, c: vec4u, d: vec4u }
struct SixtyFour { a: Sixteen, b: Sixteen, c: Sixteen, d: Sixteen }

fn load_16(at: u32) -> Sixteen {
    return Sixteen(input[at], input[at + 1], input[at + 2], input[at + 3]);
}

fn load_64(at: u32) -> SixtyFour {
    return SixtyFour(load_16(at), load_16(at + 4), load_16(at + 8), load_16(at + 12));
}

fn add_16(x: Sixteen, y: Sixteen) -> Sixteen {
    return Sixteen(3 * x.a + y.a, 3 * x.b + y.b, 3 * x.c + y.c, 3 * x.d + y.d);
}

fn add_64(x: SixtyFour, y: SixtyFour) -> SixtyFour {
    return SixtyFour(add_16(x.a, y.a), add_16(x.b, y.b), add_16(x.c, y.c), add_16(x.d, y.d));
}

fn put_16(x: Sixteen) {
    let folded = ((x.a * 5 + x.b) * 5 + x.c) * 5 + x.d;
    put(stir(stir(stir(folded.x, folded.y), folded.z), folded.w));
}

fn put_64(x: SixtyFour) {
    put_16(x.a);
    put_16(x.b);
    put_16(x.c);
    put_16(x.d);
}

@compute @workgroup_size(LANE_GROUP)
fn live_words(lane: Lane) {
    let in = start(lane);
    let at = in.z % 256;
    var a = load_64(at);
    var b = load_64(at + 16);
    var c = load_64(at + 32);
    var d = load_64(at + 48);
    var e = load_64(at + 64);
    for (var i = 0u; i < in.w % 4; i++) {
        a = add_64(a, b);
        b = add_64(b, c);
        if ((in.z >> (8 + i)) & 1) != 0 { c = add_64(c, d); }
        d = add_64(d, e);
        e = add_64(e, a);
    }
    put_64(a);
    put_64(b);
    put_64(c);
    put_64(d);
    put_64(e);
}

// The same with pairs of registers. The numbers are whole and small, so every step is exact.
struct Doubles { a: vec4<f64>, b: vec4<f64>, c: vec4<f64>, d: vec4<f64> }
struct MoreDoubles { low: Doubles, high: Doubles }

fn widen(x: Sixteen) -> Doubles {
    return Doubles(vec4<f64>(x.a), vec4<f64>(x.b), vec4<f64>(x.c), vec4<f64>(x.d));
}

fn load_doubles(at: u32) -> MoreDoubles {
    return MoreDoubles(widen(load_16(at)), widen(load_16(at + 4)));
}

fn add_doubles(x: Doubles, y: Doubles) -> Doubles {
    return Doubles(3 * x.a + y.a, 3 * x.b + y.b, 3 * x.c + y.c, 3 * x.d + y.d);
}

fn add_more(x: MoreDoubles, y: MoreDoubles) -> MoreDoubles {
    return MoreDoubles(add_doubles(x.low, y.low), add_doubles(x.high, y.high));
}

fn put_doubles(x: Doubles) {
    put_f64(dot(x.a + 2 * x.b + 3 * x.c + 4 * x.d, vec4<f64>(1, 5, 9, 13)));
}

fn put_more(x: MoreDoubles) {
    put_doubles(x.low);
    put_doubles(x.high);
}

@compute @workgroup_size(LANE_GROUP)
fn live_doubles(lane: Lane) {
    let in = start(lane);
    let at = in.z % 256;
    var a = load_doubles(at);
    var b = load_doubles(at + 8);
    var c = load_doubles(at + 16);
    var d = load_doubles(at + 24);
    for (var i = 0u; i < in.w % 4; i++) {
        a = add_more(a, b);
        b = add_more(b, c);
        c = add_more(c, d);
        d = add_more(d, a);
    }
    put_more(a);
    put_more(b);
    put_more(c);
    put_more(d);
}

fn four_bits(word: u32, first: u32) -> vec4<bool> {
    return ((vec4(word) >> (first + vec4u(0, 1, 2, 3))) & vec4(1u)) != vec4(0u);
}

fn put_bits(bits: vec4<bool>) {
    if bits.x { put(1); }
    if bits.y { put(2); } else { put(3); }
    put(select(4u, 5u, bits.z) + u32(bits.w) * 2);
}

@compute @workgroup_size(LANE_GROUP)
fn live_bools(lane: Lane) {
    let in = start(lane);
    var a = four_bits(in.z, 0);
    var b = four_bits(in.z, 4);
    var c = four_bits(in.z, 8);
    var d = four_bits(in.z, 12);
    var e = four_bits(in.z, 16);
    for (var i = 0u; i < in.w % 6; i++) {
        a = a != (b & c);
        if a.x { b = b.yzwx; }
        c = c != (d | e);
        d = select(d, !e, a);
        if all(c) { break; }
        e = e == b;
    }
    put_bits(a);
    put_bits(b);
    put_bits(c);
    put_bits(d);
    put_bits(e);
}
