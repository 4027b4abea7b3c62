// The shapes of grids and workgroups, and operations across a subgroup.

enable subgroups;
diagnostic(off, subgroup_uniformity);

struct Place {
    @builtin(global_invocation_id) id: vec3u,
    @builtin(local_invocation_id) local: vec3u,
    @builtin(local_invocation_index) index: u32,
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
}

fn pack(v: vec3u) -> u32 {
    return v.x | (v.y << 8) | (v.z << 16);
}

@compute @workgroup_size(5, 3, 3)
fn grid_3d(at: Place) {
    let size = at.groups * vec3u(5, 3, 3);
    cursor = 4 * ((at.id.z * size.y + at.id.y) * size.x + at.id.x);
    put(pack(at.local));
    put(at.index);
    put(pack(at.group));
    put(pack(at.groups));
}

@group(1) @binding(0) var<storage, read_write> counts: vec3u;

@compute @workgroup_size(1)
fn choose_grid() {
    counts += vec3u(1, 2, 1);
}

var<workgroup> mirror: array<u32, 1024>;

// The last subgroup of an odd workgroup is partly empty, and must still pass each barrier.
fn mirror_twice(at: Place, size: u32) {
    let first = at.group.x * size;
    mirror[at.index] = input[first + at.index].z;
    workgroupBarrier();
    let word = stir(mirror[size - 1 - at.index], at.index);
    workgroupBarrier();
    mirror[at.index] = word;
    workgroupBarrier();
    output[first + at.index] = mirror[(at.index + size / 2) % size] + subgroupAdd(1u);
}

@compute @workgroup_size(1) fn group_of_1(at: Place) { mirror_twice(at, 1); }
@compute @workgroup_size(7, 11) fn group_of_77(at: Place) { mirror_twice(at, 77); }
@compute @workgroup_size(16, 8, 8) fn group_of_1024(at: Place) { mirror_twice(at, 1024); }

fn put_collectives(x: u32) {
    put(subgroupBallot(true).x); put(subgroupBallot((x & 4) != 0).x); put_bool(subgroupElect());
    put(subgroupBroadcastFirst(x)); put_bool(subgroupAll(x % 16 != 0));
    put_bool(subgroupAny(x % 16 == 0)); put(subgroupAdd(x)); put(subgroupExclusiveAdd(x));
    put(subgroupInclusiveAdd(x)); put(subgroupMul(x | 1)); put(subgroupMin(x));
    put_i32(subgroupMax(i32(x))); put(subgroupXor(x)); put_f32(subgroupAdd(f32(x % 256)));
}

@compute @workgroup_size(LANE_GROUP)
fn whole_subgroups(lane: Lane, @builtin(subgroup_invocation_id) id: u32,
                   @builtin(subgroup_size) size: u32) {
    let in = start(lane);
    put(id); put(size); put(subgroupBroadcast(in.z, 5)); put(subgroupShuffle(in.z, in.w % size));
    put(subgroupShuffleXor(in.z, 9)); put(quadSwapDiagonal(in.z));
    put(select(0u, subgroupShuffleUp(in.z, 3), id >= 3));
    put(select(0u, subgroupShuffleDown(in.z, 2), id + 2 < size));
    put_collectives(in.z);
}

// Each operation sees the threads that took the same way, and all of them again after the ways meet.
@compute @workgroup_size(LANE_GROUP)
fn divergent_subgroups(lane: Lane) {
    let in = start(lane);
    if in.w % 3 == 0 {
        put_collectives(in.z);
    } else {
        if in.w % 5 < 2 { put_collectives(~in.z); }
        put(subgroupAdd(in.z));
    }
    put(subgroupBallot(true).x);
    for (var i = 0u; ; i++) {
        if i == in.w % 6 {
            put(subgroupBallot(true).x);
            break;
        }
        if ((in.z >> i) & 1) != 0 { continue; }
        put(subgroupAdd(in.z));
    }
    put(subgroupBallot(true).x);
    if in.z % 4 == 0 { return; }
    put_collectives(in.w);
}
