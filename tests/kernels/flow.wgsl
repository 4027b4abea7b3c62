// Control flow in which neighbouring threads part ways and meet again.

@compute @workgroup_size(LANE_GROUP)
fn nested_loops(lane: Lane) {
    let in = start(lane);
    var state = in.z;
    for (var i = 0u; i < in.w % 7; i++) {
        if ((state >> 3) & 3) == 0 {
            state++;
            continue;
        }
        var j = 0u;
        loop {
            state = stir(state, j);
            if state % 5 == 0 { break; }
            if state % 3 == 0 { continue; }
            var k = state & 3;
            while k > 0 {
                state = stir(state, in.x + k);
                if state % 61 == 0 {
                    put(state);
                    return;
                }
                k--;
            }
            continuing {
                j++;
                break if j > i;
            }
        }
        put(j);
        if state % 11 == 0 { break; }
    }
    put(state);
}

@compute @workgroup_size(LANE_GROUP)
fn switches(lane: Lane) {
    let in = start(lane);
    var state = in.z;
    for (var i = 0; i < 8; i++) {
        switch i32(state >> 28) - 4 {
            case -4, -1: { state = stir(state, 1); }
            case 0: {
                state += 0x30000001;
                continue;
            }
            case 1, 2, 3: {
                if (state & 1) == 0 { break; }
                switch (state >> 1) & 3 {
                    case 0u: { state ^= in.w; }
                    case 1u, default: { state = ~state; }
                    case 2u: { continue; }
                }
            }
            default: { state -= in.y; }
            case 11: { return; }
            case 7, 1000: {}
        }
        state = stir(state, u32(i));
        put(state);
    }
    put(state);
}

fn noted(mark: u32, word: u32) -> bool {
    put(mark);
    return ((word >> mark) & 1) != 0;
}

@compute @workgroup_size(LANE_GROUP)
fn short_circuits(lane: Lane) {
    let in = start(lane);
    put_bool(noted(1, in.z) && noted(2, in.z));
    put_bool(noted(3, in.z) || noted(4, in.z));
    put_bool((noted(5, in.z) && !noted(6, in.z)) || (noted(7, in.z) && noted(8, in.z)));
    put_bool(noted(9, in.z) & noted(10, in.z));
    var i = 0u;
    while i < 6 && (noted(i, in.w) || noted(i + 8, in.w)) {
        i++;
    }
    put(i);
}

fn find_pair(bits: u32, wanted: u32) -> i32 {
    for (var row = 0u; row < 4; row++) {
        for (var column = 0u; column <= row; column++) {
            if ((bits >> (8 * row + 2 * column)) & 3) == wanted {
                return i32(10 * row + column);
            }
        }
        if ((bits >> row) & 15) == 0 { return -2; }
    }
    return -1;
}

@compute @workgroup_size(LANE_GROUP)
fn early_returns(lane: Lane) {
    let in = start(lane);
    for (var wanted = 0u; wanted < 4; wanted++) {
        let found = find_pair(in.z, wanted);
        if found > 10 {
            put_i32(find_pair(in.w, u32(found) & 3));
        } else if found == -1 {
            return;
        }
        put_i32(found);
    }
}

// Values that trade places at a loop's head, and one read after the loop has moved on from it.
@compute @workgroup_size(LANE_GROUP)
fn rotating_values(lane: Lane) {
    let in = start(lane);
    var ring = in;
    var pair = in.zw;
    var previous = 0u;
    var i = 0u;
    loop {
        ring = ring.yzwx;
        if ((in.w >> i) & 1) != 0 { pair = pair.yx; }
        previous = i;
        i++;
        if i > in.z % 9 { break; }
    }
    put(stir(stir(stir(ring.x, ring.y), ring.z), ring.w));
    put(pair.x - pair.y);
    put(previous);
    put(i);
}

// Inside the loop, every thread still there has the same `i` and `word`. After it they differ.
@compute @workgroup_size(LANE_GROUP)
fn uniform_until_exit(lane: Lane) {
    let in = start(lane);
    var word = 0u;
    var i = 0u;
    for (; i < 20; i++) {
        word = input[i].z;
        if word % 8 == in.w % 8 { break; }
    }
    put(word);
    put(input[i].w);
    if i > 5 { put(i * 3); }
}

var<workgroup> ring: array<u32, LANE_GROUP>;

@compute @workgroup_size(LANE_GROUP)
fn barriers_after_divergence(lane: Lane) {
    var state = start(lane).z;
    for (var round = 1u; round <= 4; round++) {
        if (state & 16) != 0 {
            for (var i = state % 13; i > 0; i--) {
                state = stir(state, i);
                if state % 7 == 0 { break; }
            }
            ring[lane.local] = state;
        } else {
            ring[lane.local] = ~state;
        }
        workgroupBarrier();
        state += ring[(lane.local + 17 * round) % LANE_GROUP];
        workgroupBarrier();
        put(state);
    }
}

// A staircase of branches, deeper than the card has registers to mark where threads meet again.
@compute @workgroup_size(LANE_GROUP)
fn deep_nesting(lane: Lane) {
    let depth = start(lane).z % 24;
    if depth > 0 { if depth > 1 { if depth > 2 { if depth > 3 { if depth > 4 {
    if depth > 5 { if depth > 6 { if depth > 7 { if depth > 8 { if depth > 9 {
    if depth > 10 { if depth > 11 { if depth > 12 { if depth > 13 { if depth > 14 {
    if depth > 15 { if depth > 16 { if depth > 17 { if depth > 18 { if depth > 19 {
        put(depth);
    } put(19); } put(18); } put(17); } put(16); } put(15);
    } put(14); } put(13); } put(12); } put(11); } put(10);
    } put(9); } put(8); } put(7); } put(6); } put(5);
    } put(4); } put(3); } put(2); } put(1); } put(0);
}
