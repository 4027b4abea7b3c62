// What the kernels in this folder share. A thread starts from four input words and puts its results
// one after another; tests/support/suite has a twin in C for each entry point.

const LANE_GROUP = 64u;
const LANE_RESULTS = 64u;

@group(0) @binding(0) var<storage, read> input: array<vec4u>;
@group(0) @binding(1) var<storage, read_write> output: array<u32>;

struct Lane {
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_index) local: u32,
}

var<private> cursor: u32;

fn start(lane: Lane) -> vec4u {
    cursor = lane.id.x * LANE_RESULTS;
    return input[lane.id.x];
}

fn put(word: u32) {
    output[cursor] = word;
    cursor++;
}

fn put_i32(x: i32) { put(bitcast<u32>(x)); }
fn put_f32(x: f32) { put(bitcast<u32>(x)); }
fn put_bool(x: bool) { put(u32(x)); }
fn put_f64(x: f64) { put_u64(bitcast<u64>(x)); }
fn put_i64(x: i64) { put_u64(bitcast<u64>(x)); }

fn put_u64(x: u64) {
    put(u32(x));
    put(u32(x >> 32));
}

// Its result depends on every word stirred in, and on their order.
fn stir(state: u32, word: u32) -> u32 {
    return (state ^ word) * 0x01000193 + (state >> 7);
}
