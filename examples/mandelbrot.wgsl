// The Mandelbrot set, one pixel to a thread, as red, green, blue and alpha bytes. mandelbrot.c runs
// this kernel and saves the picture. The command can save the pixels:
//
//   keel run examples/mandelbrot.wgsl view.centre=-0.7,0 view.size=1200,800 view.width=3.6 \
//       view.max_steps=256 pixels=zeros:960000 --threads 1200,800 --save pixels=pixels.npy

struct View {
    centre: vec2f,
    size: vec2u, // In pixels.
    width: f32,  // In the complex plane.
    max_steps: u32,
}

@group(0) @binding(0) var<storage, read_write> pixels: array<u32>;
@group(0) @binding(1) var<uniform> view: View;

// A far boundary lets the count of steps vary smoothly between pixels.
const ESCAPE_RADIUS = 16.0;

fn colour_at(c: vec2f) -> vec3f {
    var z = vec2f();
    for (var steps = 0u; steps < view.max_steps; steps++) {
        z = vec2(z.x * z.x - z.y * z.y, 2 * z.x * z.y) + c;
        if dot(z, z) > ESCAPE_RADIUS * ESCAPE_RADIUS {
            let smooth_steps = f32(steps) + 5 - log2(log2(dot(z, z)));
            return 0.5 + 0.5 * cos(sqrt(smooth_steps) + vec3(2.0, 2.6, 3.2));
        }
    }
    return vec3f();
}

@compute @workgroup_size(16, 16)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if any(id.xy >= view.size) {
        return;
    }
    let offset = (vec2f(id.xy) + 0.5 - vec2f(view.size) / 2) * (view.width / f32(view.size.x));
    let colour = colour_at(view.centre + vec2(offset.x, -offset.y));
    pixels[id.y * view.size.x + id.x] = pack4x8unorm(vec4(colour, 1));
}
