// Counts samples into equal bins between range.low and range.high; others are left out. Each
// workgroup counts in its own memory first, where atomics are cheap, and adds its counts once.
//
//   keel run examples/histogram.wgsl samples=random:1000000 range=0,1 bins=zeros:16 \
//       --set BINS=16 --groups 128 --print bins

const THREADS = 256u;
override BINS = 256u;

struct Range {
    low: f32,
    high: f32,
}

@group(0) @binding(0) var<storage, read> samples: array<f32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>>;
@group(0) @binding(2) var<uniform> range: Range;

var<workgroup> counts: array<atomic<u32>, BINS>; // WGSL starts workgroup memory at zero.

@compute @workgroup_size(THREADS)
fn main(@builtin(global_invocation_id) id: vec3u,
        @builtin(local_invocation_index) thread: u32,
        @builtin(num_workgroups) groups: vec3u) {
    let scale = f32(BINS) / (range.high - range.low);
    for (var i = id.x; i < arrayLength(&samples); i += groups.x * THREADS) {
        let x = samples[i];
        if x >= range.low && x < range.high {
            atomicAdd(&counts[min(u32((x - range.low) * scale), BINS - 1)], 1u);
        }
    }
    workgroupBarrier();
    for (var bin = thread; bin < BINS; bin += THREADS) {
        atomicAdd(&bins[bin], atomicLoad(&counts[bin]));
    }
}
