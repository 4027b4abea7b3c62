// The example kernels in CUDA, with the same algorithms and the habits of a CUDA programmer: no
// bounds checks but those that the result needs, scalars passed by value, restrict and unroll.
// Each takes its buffers, then its settings, then the number of elements in its first buffer.

extern "C" __global__ void saxpy(const float *__restrict__ x, float *__restrict__ y, float a,
                                 unsigned count) {
    unsigned i = blockIdx.x * 256 + threadIdx.x;
    if (i < count)
        y[i] = a * x[i] + y[i];
}

struct Size {
    unsigned m, n, k;
};

extern "C" __global__ void __launch_bounds__(256)
    matmul(const float *__restrict__ a, const float *__restrict__ b, float *__restrict__ c,
           Size size, unsigned) {
    constexpr unsigned SIDE = 16, PATCH = 4, TILE = SIDE * PATCH, DEPTH = 16;
    __shared__ float4 a_slice[DEPTH][SIDE + 1], b_slice[DEPTH][SIDE];
    unsigned row = blockIdx.y * TILE + threadIdx.y * PATCH;
    unsigned column = blockIdx.x * TILE + threadIdx.x * PATCH;
    auto a_at = [&](unsigned i, unsigned k) {
        return i < size.m && k < size.k ? a[i * size.k + k] : 0.f;
    };
    auto b_at = [&](unsigned k, unsigned j) {
        return k < size.k && j < size.n ? b[k * size.n + j] : 0.f;
    };

    float sums[PATCH][PATCH] = {};
    for (unsigned start = 0; start < size.k; start += DEPTH) {
        unsigned ka = start + threadIdx.x, kb = start + threadIdx.y;
        a_slice[threadIdx.x][threadIdx.y] = {a_at(row, ka), a_at(row + 1, ka), a_at(row + 2, ka),
                                             a_at(row + 3, ka)};
        b_slice[threadIdx.y][threadIdx.x] = {b_at(kb, column), b_at(kb, column + 1),
                                             b_at(kb, column + 2), b_at(kb, column + 3)};
        __syncthreads();
#pragma unroll
        for (unsigned k = 0; k < DEPTH; k++) {
            float4 av = a_slice[k][threadIdx.y], bv = b_slice[k][threadIdx.x];
            float from_a[] = {av.x, av.y, av.z, av.w}, from_b[] = {bv.x, bv.y, bv.z, bv.w};
            for (unsigned i = 0; i < PATCH; i++)
                for (unsigned j = 0; j < PATCH; j++)
                    sums[i][j] += from_a[i] * from_b[j];
        }
        __syncthreads();
    }
    for (unsigned i = 0; i < PATCH; i++)
        for (unsigned j = 0; j < PATCH; j++)
            if (row + i < size.m && column + j < size.n)
                c[(row + i) * size.n + column + j] = sums[i][j];
}

struct Settings {
    float dt, softening;
};

// As in WGSL, a subnormal source may count as zero. rsqrtf would spend instructions on it.
__device__ float inverse_sqrt(float x) {
    asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

extern "C" __global__ void __launch_bounds__(256)
    nbody(const float4 *__restrict__ bodies, float4 *__restrict__ velocities, Settings settings,
          unsigned count) {
    constexpr unsigned THREADS = 256;
    __shared__ float4 tile[THREADS];
    unsigned id = blockIdx.x * THREADS + threadIdx.x;
    float4 position = id < count ? bodies[id] : float4{};
    float softening2 = settings.softening * settings.softening;

    float3 acceleration = {};
    for (unsigned start = 0; start < count; start += THREADS) {
        tile[threadIdx.x] = start + threadIdx.x < count ? bodies[start + threadIdx.x] : float4{};
        __syncthreads();
#pragma unroll 32
        for (unsigned j = 0; j < THREADS; j++) {
            float4 other = tile[j];
            float3 r = {other.x - position.x, other.y - position.y, other.z - position.z};
            float inverse = inverse_sqrt(softening2 + r.x * r.x + r.y * r.y + r.z * r.z);
            float pull = other.w * inverse * inverse * inverse;
            acceleration = {acceleration.x + r.x * pull, acceleration.y + r.y * pull,
                            acceleration.z + r.z * pull};
        }
        __syncthreads();
    }
    if (id < count) {
        velocities[id].x += acceleration.x * settings.dt;
        velocities[id].y += acceleration.y * settings.dt;
        velocities[id].z += acceleration.z * settings.dt;
    }
}
