// The sum of an array of any length. Each workgroup of the first pass leaves one partial sum, and
// one workgroup then adds those, so the result is the same on every run.
//
//   keel run examples/reduce.wgsl values=random:1000000 partials=zeros:256 total=0 \
//       --entry sum_values --groups 256 --then --entry sum_partials --groups 1 --print total

const THREADS = 256u;

@group(0) @binding(0) var<storage, read> values: array<f32>;
@group(0) @binding(1) var<storage, read_write> partials: array<f32>; // One for each workgroup.
@group(0) @binding(2) var<storage, read_write> total: f32;

var<workgroup> tree: array<f32, THREADS>;

fn workgroup_sum(thread: u32, value: f32) -> f32 {
    tree[thread] = value;
    workgroupBarrier();
    for (var width = THREADS / 2; width > 0; width /= 2) {
        if thread < width {
            tree[thread] += tree[thread + width];
        }
        workgroupBarrier();
    }
    return tree[0];
}

@compute @workgroup_size(THREADS)
fn sum_values(@builtin(local_invocation_index) thread: u32,
              @builtin(workgroup_id) group: vec3u,
              @builtin(num_workgroups) groups: vec3u) {
    var sum = 0.0;
    for (var i = group.x * THREADS + thread; i < arrayLength(&values); i += groups.x * THREADS) {
        sum += values[i];
    }
    sum = workgroup_sum(thread, sum);
    if thread == 0 {
        partials[group.x] = sum;
    }
}

@compute @workgroup_size(THREADS)
fn sum_partials(@builtin(local_invocation_index) thread: u32) {
    var sum = 0.0;
    for (var i = thread; i < arrayLength(&partials); i += THREADS) {
        sum += partials[i];
    }
    sum = workgroup_sum(thread, sum);
    if thread == 0 {
        total = sum;
    }
}
