// C++ and CUDA features whose PTX keel must run. Each kernel gives thread t one word; the expected
// values are in ptx_program_test.c.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda/barrier>
#include <cuda_fp16.h>
#include <cuda_pipeline.h>

#define KERNEL(name)                                                                               \
    __device__ unsigned name##_of(unsigned t, const unsigned *in);                                 \
    extern "C" __global__ void name(const unsigned *in, unsigned *out) {                           \
        out[threadIdx.x] = name##_of(threadIdx.x, in);                                             \
    }                                                                                              \
    __device__ unsigned name##_of(unsigned t, const unsigned *in)

__device__ __noinline__ unsigned fibonacci(unsigned n) {
    return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}
KERNEL(recursion) {
    return fibonacci(t % 8);
}

struct Shape {
    __device__ virtual unsigned area(unsigned side) const {
        return side * side;
    }
};
struct Line : Shape {
    __device__ unsigned area(unsigned side) const override {
        return side + 1;
    }
};
__device__ __noinline__ unsigned measure(const Shape &shape, unsigned side) {
    return shape.area(side);
}
KERNEL(virtual_calls) {
    Shape square;
    Line line;
    return measure(t % 2 ? line : square, t);
}

struct Mixed {
    char tag;
    short small;
    double wide;
    unsigned list[3];
};
__device__ __noinline__ Mixed step(Mixed m, unsigned which) {
    return {char(m.tag - 1), short(m.small * 2), m.wide * 2, {m.list[which], 0, 0}};
}
KERNEL(structs) {
    Mixed m = step({char(t), short(-t), t + 0.5, {10, 20, 30}}, t % 3);
    return (signed char)m.tag + m.small + unsigned(m.wide) + m.list[0];
}

__constant__ unsigned primes[] = {2, 3, 5, 7};
__device__ unsigned counts[4] = {100, 200};
__device__ unsigned *second_count = &counts[1];
KERNEL(globals) {
    return primes[t % 4] + *second_count + counts[t % 4];
}

extern __shared__ unsigned dynamic[];
__device__ __noinline__ unsigned through(const unsigned *p) {
    return *p + 1000 * __isShared(p) + 2000 * __isGlobal(p);
}
KERNEL(generic_pointers) {
    unsigned own[2] = {t, 7};
    dynamic[63 - t] = t;
    __syncthreads();
    return through(t % 3 == 0 ? &dynamic[t] : t % 3 == 1 ? &in[t] : &own[t % 2]);
}

KERNEL(warps) {
    unsigned peers = __match_any_sync(~0u, t % 3);
    return __popc(peers) + 100 * __shfl_up_sync(~0u, t, 3, 8) + 10000 * __reduce_max_sync(~0u, t);
}

KERNEL(large_tiles) {
    namespace cg = cooperative_groups;
    return cg::reduce(cg::tiled_partition<64>(cg::this_thread_block()), t, cg::plus<unsigned>());
}

KERNEL(block_votes) {
    return __syncthreads_count(t % 3 == 0) + 100 * __syncthreads_and(t < 63) +
           1000 * __syncthreads_or(t == 40);
}

KERNEL(small_atomics) {
    __shared__ __half sums[2];
    __shared__ unsigned wrapping;
    if (t < 2)
        sums[t] = wrapping = 0;
    __syncthreads();
    atomicAdd(&sums[t % 2], __half(1 + t % 2));
    atomicInc(&wrapping, 9);
    __syncthreads();
    return unsigned(sums[t % 2]) + 1000 * wrapping;
}

KERNEL(spin_lock) {
    __shared__ int lock;
    __shared__ volatile unsigned total;
    if (t == 0)
        total = lock = 0;
    __syncthreads();
    while (atomicCAS(&lock, 0, 1)) {
    }
    total = total + t;
    __threadfence_block();
    atomicExch(&lock, 0);
    __syncthreads();
    return total;
}

#pragma nv_diag_suppress static_var_with_dynamic_init
KERNEL(async_copies) {
    __shared__ cuda::barrier<cuda::thread_scope_block> ready;
    __shared__ unsigned tile[64];
    if (t == 0)
        init(&ready, 64);
    __syncthreads();
    unsigned total = 0;
    for (unsigned round = 0; round < 3; round++) {
        __pipeline_memcpy_async(&tile[t], &in[(t + round) % 64], 4);
        __pipeline_commit();
        __pipeline_wait_prior(0);
        ready.arrive_and_wait();
        total += tile[63 - t];
        ready.arrive_and_wait();
    }
    return total;
}
