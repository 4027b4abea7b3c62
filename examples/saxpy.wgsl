// y = a x + y, one element to a thread.
//
//   keel run examples/saxpy.wgsl x=iota:1000000 y=random:1000000 a=2 --threads 1000000 \
//       --save y=out.npy

@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> a: f32;

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&y) {
        y[id.x] = a * x[id.x] + y[id.x];
    }
}
