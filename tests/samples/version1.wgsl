// The source of version1.keel, which stands for every container that users have kept.
@group(0) @binding(0) var<storage, read> input: array<u32>;
@group(0) @binding(1) var<storage, read_write> output: array<u32>;

var<workgroup> tile: array<u32, 64>;

@compute @workgroup_size(64)
fn reverse_squares(@builtin(local_invocation_index) i: u32) {
    tile[i] = input[i] * input[i];
    workgroupBarrier();
    output[i] = tile[63 - i];
}
