// The CUDA twins of keel's examples. Every parameter takes 64 bits.
#include <stdint.h>

#define KERNEL extern "C" __global__ void

static __device__ unsigned thread_index() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

KERNEL saxpy(const float *x, float *y, double a, size_t count) {
    if (unsigned i = thread_index(); i < count)
        y[i] = (float)a * x[i] + y[i];
}

KERNEL reduction(const uint32_t *in, uint32_t *total, size_t count) {
    __shared__ uint32_t part[256];
    uint32_t sum = 0;
    for (size_t i = thread_index(); i < count; i += gridDim.x * blockDim.x)
        sum += in[i];
    part[threadIdx.x] = sum;
    for (unsigned half = blockDim.x / 2; half; half /= 2) {
        __syncthreads();
        if (threadIdx.x < half)
            part[threadIdx.x] += part[threadIdx.x + half];
    }
    if (threadIdx.x == 0)
        atomicAdd(total, part[0]);
}

// One pass: each block spins until the one before it has published its running total.
KERNEL prefix_sum(const uint32_t *in, uint32_t *out, volatile uint64_t *totals) {
    __shared__ uint32_t warp_sums[32], before;
    unsigned lane = threadIdx.x % 32, warp = threadIdx.x / 32;
    uint32_t sum = in[thread_index()];
    for (unsigned step = 1; step < 32; step *= 2)
        if (uint32_t other = __shfl_up_sync(~0U, sum, step); lane >= step)
            sum += other;
    if (lane == 31)
        warp_sums[warp] = sum;
    __syncthreads();
    for (unsigned i = 0; i < warp; i++)
        sum += warp_sums[i];
    if (threadIdx.x == blockDim.x - 1) {
        uint64_t seen = 0;
        while (blockIdx.x && !(seen = totals[blockIdx.x - 1])) {
        }
        before = (uint32_t)seen;
        totals[blockIdx.x] = 1ULL << 32 | (before + sum);
    }
    __syncthreads();
    out[thread_index()] = before + sum;
}

KERNEL histogram(const uint8_t *in, uint32_t *bins, size_t count) {
    __shared__ uint32_t own[256];
    own[threadIdx.x] = 0;
    __syncthreads();
    for (size_t i = thread_index(); i < count; i += gridDim.x * blockDim.x)
        atomicAdd(&own[in[i]], 1);
    __syncthreads();
    atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

KERNEL matmul(const float *a, const float *b, float *c, size_t size) {
    constexpr unsigned TILE = 16;
    __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
    unsigned n = size, x = threadIdx.x, y = threadIdx.y;
    unsigned row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (unsigned start = 0; start < n; start += TILE) {
        a_tile[y][x] = a[row * n + start + x];
        b_tile[y][x] = b[(start + y) * n + column];
        __syncthreads();
        for (unsigned k = 0; k < TILE; k++)
            sum = fmaf(a_tile[y][k], b_tile[k][x], sum);
        __syncthreads();
    }
    c[row * n + column] = sum;
}

KERNEL nbody(const float4 *bodies, float4 *accelerations, size_t count) {
    __shared__ float4 tile[64];
    float4 self = bodies[thread_index()], sum = {};
    for (unsigned start = 0; start < count; start += 64) {
        tile[threadIdx.x] = bodies[start + threadIdx.x];
        __syncthreads();
        for (float4 other : tile) {
            float x = other.x - self.x, y = other.y - self.y, z = other.z - self.z;
            float inverse = rsqrtf(x * x + y * y + z * z + 0.01f);
            float pull = other.w * inverse * inverse * inverse;
            sum.x += x * pull, sum.y += y * pull, sum.z += z * pull;
        }
        __syncthreads();
    }
    accelerations[thread_index()] = sum;
}

KERNEL mandelbrot(uint32_t *steps) {
    unsigned column = thread_index(), row = blockIdx.y * blockDim.y + threadIdx.y, n = 0;
    float cx = column / 16.0f - 2, cy = row / 16.0f - 1, x = 0, y = 0;
    for (; n < 100 && fmaf(x, x, y * y) <= 4; n++) {
        float next = fmaf(x, x, fmaf(-y, y, cx));
        y = fmaf(2 * x, y, cy);
        x = next;
    }
    steps[row * gridDim.x * blockDim.x + column] = n;
}

KERNEL lennard_jones(const double3 *positions, double3 *forces, size_t count) {
    unsigned i = thread_index();
    if (i >= count)
        return;
    double3 self = positions[i], sum = {};
    for (unsigned j = 0; j < count; j++) {
        double x = self.x - positions[j].x, y = self.y - positions[j].y,
               z = self.z - positions[j].z;
        double square = x * x + y * y + z * z;
        if (j == i || square > 6.25)
            continue;
        double sixth = 1 / (square * square * square);
        double push = 24 * sixth * (2 * sixth - 1) / square;
        sum.x += x * push, sum.y += y * push, sum.z += z * push;
    }
    forces[i] = sum;
}
