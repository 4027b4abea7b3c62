// Arrays that are indexed at run time, in each kind of memory that a thread owns, and pointers.

@compute @workgroup_size(LANE_GROUP)
fn local_array(lane: Lane) {
    let in = start(lane);
    var items: array<u32, 24>;
    let count = in.w % 24;
    var state = in.z;
    for (var i = 0u; i < count; i++) { // An insertion sort.
        state = stir(state, i);
        var j = i;
        for (; j > 0 && items[j - 1] > state; j--) {
            items[j] = items[j - 1];
        }
        items[j] = state;
    }
    for (var i = 0u; i < 24; i++) {
        put(items[i]);
    }
}

// A variable declared in a loop starts from zero in every round.
@compute @workgroup_size(LANE_GROUP)
fn fresh_variables(lane: Lane) {
    let in = start(lane);
    for (var round = 0u; round < 6; round++) {
        var counts: array<u32, 5>;
        var total: u32;
        counts[(in.z >> round) % 5] += round + 1;
        total += counts[(in.w >> round) % 5];
        put(total);
    }
}

struct Cell {
    used: bool,
    weight: f32,
    tags: array<u32, 3>,
}

var<private> grid: array<array<Cell, 3>, 2>;
var<private> steps = array(5u, 7u, 11u, 13u);

@compute @workgroup_size(LANE_GROUP)
fn private_arrays(lane: Lane) {
    var state = start(lane).z;
    for (var i = 0u; i < 10; i++) {
        state = stir(state, steps[state % 4]);
        steps[(state >> 4) % 4] += i;
        let cell = &grid[(state >> 8) % 2][(state >> 12) % 3];
        (*cell).used = !(*cell).used;
        (*cell).weight += f32(i);
        (*cell).tags[(state >> 16) % 3] ^= state;
    }
    let copy = grid[state % 2];
    grid[state % 2][0] = Cell();
    for (var i = 0; i < 3; i++) {
        put_bool(copy[i].used);
        put_f32(copy[i].weight);
        put(copy[i].tags[(state >> 20) % 3]);
    }
}

const PRIMES = array(2u, 3u, 5u, 7u, 11u, 13u, 17u, 19u, 23u, 29u, 31u);
const CORNERS = array(vec3f(1, 2, 3), vec3f(4, 5, 6), vec3f(7, 8, 9));

@compute @workgroup_size(LANE_GROUP)
fn constant_arrays(lane: Lane) {
    let in = start(lane);
    put(PRIMES[in.z % 11]);
    put(PRIMES[input[0].z % 11]);
    put(PRIMES[PRIMES[in.w % 4]]);
    put_f32(CORNERS[in.z % 3][in.w % 3]);
}

@compute @workgroup_size(LANE_GROUP)
fn indexed_vectors(lane: Lane) {
    let in = start(lane);
    var vector = in;
    vector[in.z % 4] = 99;
    put(vector[in.w % 4]);
    var matrix = mat3x2f(1, 2, 3, 4, 5, 6);
    matrix[in.z % 3][(in.z >> 8) % 2] = 9;
    matrix[in.w % 3] *= 2;
    put_f32((matrix * vec3f(1, 100, 10000))[(in.w >> 8) % 2]);
}

// An index past the end of anything but a buffer means the last element.
@compute @workgroup_size(LANE_GROUP)
fn clamped_indices(lane: Lane) {
    let in = start(lane);
    var items = array(10u, 11u, 12u, 13u, 14u);
    items[in.x] = 77;
    put(items[in.y]);
    put(PRIMES[in.x]);
    put(steps[in.y]);
    put(in[in.x]);
}

fn swap(a: ptr<function, u32>, b: ptr<function, u32>) {
    let was = *a;
    *a = *b;
    *b = was;
}

fn bump(items: ptr<function, array<u32, 4>>, at: u32, by: ptr<private, u32>) {
    (*items)[at % 4] += *by;
    *by *= 3;
}

fn first_word(words: ptr<storage, array<vec4u>, read>, at: u32) -> u32 {
    return (*words)[at % arrayLength(words)].x;
}

@compute @workgroup_size(LANE_GROUP)
fn pointer_parameters(lane: Lane) {
    let in = start(lane);
    var items = array(in.x, in.y, in.z, in.w);
    var spare = first_word(&input, in.z);
    for (var i = 0u; i < 5; i++) {
        let bits = in.w >> (6 * i);
        swap(&items[bits % 4], &spare);
        if (bits & 32) != 0 { bump(&items, bits >> 2, &steps[(bits >> 3) % 4]); }
    }
    for (var i = 0u; i < 4; i++) {
        put(items[i]);
    }
    put(spare);
}
