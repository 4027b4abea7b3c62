// Buffers and workgroup memory: layouts, bounds, aliasing and atomics.

struct Part {
    tag: u32,
    direction: vec3f,
    scale: f32,
    frame: mat3x3f,
    @size(12) count: i32,
    @align(16) pair: vec2f,
}

struct Table {
    turn: mat3x3f,
    shifts: array<vec4f, 3>,
}

struct Parts {
    count: u32,
    items: array<Part>,
}

@group(1) @binding(0) var<storage, read> parts: array<Part>;
@group(1) @binding(1) var<uniform> table: Table;
@group(1) @binding(2) var<storage, read_write> moved: Parts;

var<workgroup> staged: array<Part, LANE_GROUP>;

// Whole structs pass through each kind of memory, and no store may touch their padding.
@compute @workgroup_size(LANE_GROUP)
fn padded_structs(lane: Lane) {
    staged[lane.local] = parts[lane.local];
    workgroupBarrier();
    var part = staged[LANE_GROUP - 1 - lane.local];
    part.direction = table.turn * part.direction + table.shifts[part.tag % 3].xyz;
    part.frame = transpose(part.frame);
    part.pair = part.pair.yx;
    moved.items[lane.local] = part;
    if lane.local == 0 { moved.count = arrayLength(&moved.items); }
}

@group(1) @binding(3) var<storage, read> short: array<u32>;
@group(1) @binding(4) var<storage, read_write> triples: array<vec3u>;
@group(1) @binding(5) var<storage, read_write> counters: array<atomic<u32>>;

// Some of these indices come back into range if their offset in bytes wraps around.
@compute @workgroup_size(LANE_GROUP)
fn loads_out_of_range(lane: Lane) {
    let in = start(lane);
    put(short[in.x]);
    put(short[i32(in.y)]);
    put(short[lane.id.x]);
    put(short[0x40000000 + lane.id.x]);
    put(short[lane.id.x - 2] + short[lane.id.x - 1] + short[lane.id.x + 1] + short[lane.id.x + 2]);
    put(input[in.x].z + input[0x10000000 + lane.id.x].w + input[lane.id.x + 300].z);
    var sum = 0u;
    for (var i = 0u; i < in.z % 50; i++) {
        sum += short[i];
    }
    put(sum);
}

@compute @workgroup_size(LANE_GROUP)
fn stores_out_of_range(lane: Lane) {
    let i = lane.id.x;
    triples[i] = vec3(i, 2 * i, 3 * i);
    triples[0x10000000 + i] = vec3(7u);
    triples[-1 - i32(i)].y = 7;
    atomicAdd(&counters[i], i);
    atomicAdd(&counters[0x40000000 + i], 7u);
}

// A load must see the stores before it, which may or may not be to the same place.
@compute @workgroup_size(LANE_GROUP)
fn aliasing(lane: Lane) {
    let in = start(lane);
    let own = cursor;
    for (var i = 0u; i < 4; i++) {
        put(i);
    }
    for (var i = 0u; i < 6; i++) {
        let first = output[own];
        output[own + (in.z >> (2 * i)) % 4] = first + output[own + (in.w >> (2 * i)) % 4] + 1;
        put(output[own] - first);
    }
}

var<workgroup> words: array<u32, 1000>;
var<workgroup> mixed: array<Part, 3>;
var<workgroup> tally: atomic<u32>;

// Each workgroup leaves its memory dirty for the next.
@compute @workgroup_size(LANE_GROUP)
fn zeroed_workgroup_memory(lane: Lane) {
    let in = start(lane);
    var seen = atomicLoad(&tally) | bitcast<u32>(mixed[in.z % 3].frame[2].z) | mixed[in.w % 3].tag;
    for (var i = lane.local; i < 1000; i += LANE_GROUP) {
        seen |= words[999 - i];
    }
    workgroupBarrier();
    for (var i = lane.local; i < 1000; i += LANE_GROUP) {
        words[i] = ~i;
    }
    atomicAdd(&tally, 1u);
    if lane.local < 3 {
        mixed[lane.local].tag = 5;
        mixed[lane.local].frame[2].z = 5;
    }
    workgroupBarrier();
    put(seen);
    put(words[in.z % 1000] + atomicLoad(&tally));
}

struct Totals {
    sum: atomic<u32>,
    difference: atomic<i32>,
    least: atomic<u32>,
    most: atomic<u32>,
    signed_least: atomic<i32>,
    signed_most: atomic<i32>,
    every: atomic<u32>,
    some: atomic<u32>,
    odd: atomic<u32>,
    product: atomic<u32>,
    next_ticket: atomic<u32>,
    last: atomic<u32>,
}

@group(1) @binding(6) var<storage, read_write> totals: Totals;
@group(1) @binding(7) var<storage, read_write> tickets: array<u32>;

var<workgroup> near: Totals;

// WGSL has no function that takes a pointer to either memory, so the two kernels are alike.
// Each failed exchange means that another thread's succeeded, which bounds the retries.
@compute @workgroup_size(LANE_GROUP)
fn buffer_atomics(lane: Lane) {
    let in = input[lane.id.x];
    atomicAdd(&totals.sum, in.z);
    atomicSub(&totals.difference, i32(in.w));
    atomicMin(&totals.least, in.z);
    atomicMax(&totals.most, in.z);
    atomicMin(&totals.signed_least, i32(in.w));
    atomicMax(&totals.signed_most, i32(in.w));
    atomicAnd(&totals.every, in.z | 0xff00ff00);
    atomicOr(&totals.some, in.z & 0x0ff00ff0);
    atomicXor(&totals.odd, in.w);
    var old = atomicLoad(&totals.product);
    for (var tries = 0; tries < 4096 && lane.local % 8 == 0; tries++) {
        let result = atomicCompareExchangeWeak(&totals.product, old, old * (in.z | 1));
        if result.exchanged { break; }
        old = result.old_value;
    }
    let ticket = atomicAdd(&totals.next_ticket, 1u);
    tickets[lane.id.x] = ticket + atomicExchange(&counters[lane.id.x], in.w);
    atomicStore(&totals.last, 42u);
}

@compute @workgroup_size(LANE_GROUP)
fn workgroup_atomics(lane: Lane) {
    let in = start(lane);
    if lane.local == 0 {
        atomicStore(&near.least, 0xffffffffu);
        atomicStore(&near.every, 0xffffffffu);
        atomicStore(&near.product, 1u);
    }
    workgroupBarrier();
    atomicAdd(&near.sum, in.z);
    atomicSub(&near.difference, i32(in.w));
    atomicMin(&near.least, in.z);
    atomicMax(&near.most, in.z);
    atomicMin(&near.signed_least, i32(in.w));
    atomicMax(&near.signed_most, i32(in.w));
    atomicAnd(&near.every, in.z | 0xff00ff00);
    atomicOr(&near.some, in.z & 0x0ff00ff0);
    atomicXor(&near.odd, in.w);
    for (var tries = 0; tries < 4096 && lane.local % 8 == 0; tries++) {
        let old = atomicLoad(&near.product);
        if atomicCompareExchangeWeak(&near.product, old, old * (in.z | 1)).exchanged { break; }
    }
    words[atomicAdd(&near.next_ticket, 1u)] = 1;
    // Each value put in comes out once, but for the one that stays.
    atomicAdd(&tally, atomicExchange(&near.last, in.w));
    workgroupBarrier();
    put(atomicLoad(&near.sum)); put_i32(atomicLoad(&near.difference));
    put(atomicLoad(&near.least)); put(atomicLoad(&near.most));
    put_i32(atomicLoad(&near.signed_least)); put_i32(atomicLoad(&near.signed_most));
    put(atomicLoad(&near.every)); put(atomicLoad(&near.some)); put(atomicLoad(&near.odd));
    put(atomicLoad(&near.product)); put(atomicLoad(&near.next_ticket));
    put(words[lane.local]); put(atomicLoad(&tally) + atomicLoad(&near.last));
}

struct Wide {
    sum: atomic<u64>,
    most: atomic<u64>,
    signed_least: atomic<i64>,
    weight: atomic<f32>, // Whole and small, so the order of the additions does not matter.
}

@group(1) @binding(8) var<storage, read_write> wide: Wide;

var<workgroup> wide_near: Wide;

@compute @workgroup_size(LANE_GROUP)
fn wide_atomics(lane: Lane) {
    let in = input[lane.id.x];
    let x = (u64(in.z) << 32) | u64(in.w);
    atomicAdd(&wide_near.sum, x);
    atomicMax(&wide_near.most, x);
    atomicMin(&wide_near.signed_least, i64(x));
    atomicAdd(&wide_near.weight, f32(in.x % 100));
    workgroupBarrier();
    if lane.local == 0 {
        atomicAdd(&wide.sum, atomicLoad(&wide_near.sum));
        atomicMax(&wide.most, atomicLoad(&wide_near.most));
        atomicMin(&wide.signed_least, atomicLoad(&wide_near.signed_least));
        atomicAdd(&wide.weight, atomicLoad(&wide_near.weight));
    }
}

// More than the 48 KiB that a card gives unless it is asked.
const LARGE = 25600u;
var<workgroup> large: array<u32, LARGE>;

@compute @workgroup_size(LANE_GROUP)
fn large_workgroup_memory(lane: Lane) {
    let in = start(lane);
    large[LARGE - 1 - lane.local * (LARGE / LANE_GROUP)] = in.z;
    workgroupBarrier();
    put(large[LARGE - 1 - in.w % LANE_GROUP * (LARGE / LANE_GROUP)]);
    put(large[in.w % LANE_GROUP * (LARGE / LANE_GROUP)]);
}

// Enough threads to fill a card, each with an array on its own stack.
@compute @workgroup_size(256)
fn stacks_of_a_full_card(lane: Lane) {
    var items: array<u32, 40>;
    items[lane.id.x % 40] = lane.id.x;
    items[lane.id.x % 37] += 1;
    workgroupBarrier();
    output[lane.id.x] = items[lane.id.x % 40] + items[lane.id.x % 3];
}
