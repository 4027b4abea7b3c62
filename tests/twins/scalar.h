/* Functions of one thread, in the part of C that CUDA shares. The test compiles them for the host,
 * nvcc compiles them for the card, and the results must have the same bits. Each reads IN_WORDS
 * random words and writes up to OUT_WORDS. */
#pragma once

#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define INLINE static __device__ __forceinline__
#define CALLED static __device__ __noinline__
#else
#define INLINE static
#define CALLED static
#endif

#define SCALAR_TWINS(X) X(words) X(longs) X(floats) X(doubles) X(divergence) X(arrays) X(calls)

enum { IN_WORDS = 4, OUT_WORDS = 24 };

INLINE float as_float(uint64_t bits) {
    uint32_t low = (uint32_t)bits;
    float x;
    memcpy(&x, &low, sizeof x);
    return x;
}

INLINE double as_double(uint64_t bits) {
    double x;
    memcpy(&x, &bits, sizeof x);
    return x;
}

/* Hosts and cards differ in which NaN they make. */
INLINE uint64_t bits_of(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return isnan(x) ? 1 : bits;
}

INLINE void words(const uint64_t *in, uint64_t *out) {
    uint32_t a = (uint32_t)in[0], b = (uint32_t)in[1] >> (in[3] & 31) | 2, c = (uint32_t)in[2];
    int32_t x = (int32_t)a, y = ((int32_t)(c & 1 ? b : 0 - b) & ~1) | 2, z = (int32_t)c;
    *out++ = a / b;
    *out++ = a % b;
    *out++ = (uint32_t)(x / y);
    *out++ = (uint32_t)(x % y);
    *out++ = (uint32_t)(x / 7) + a % 1000;
    *out++ = a << (c & 31) | b >> (a & 31);
    *out++ = (uint32_t)(x >> (c & 31));
    *out++ = (a << (c & 31)) | (a >> (-c & 31));
    *out++ = (a & b) ^ (~c | a >> 3);
    *out++ = a - b - c;
    *out++ = a * b - c;
    *out++ = (uint32_t)(x < z ? x : z);
    *out++ = a > b ? (a > c ? a : c) : (b > c ? b : c);
    *out++ = a + b < c ? a + b : c;
    *out++ = x < 0 ? 0 - a : a;
    *out++ = (uint32_t)((int16_t)a * (int8_t)(b >> 8));
    *out++ = (uint32_t)((int32_t)(a << 7) >> 20);
    *out++ = a >> 24 | (a >> 8 & 0xff00) | (b << 8 & 0xff0000) | b << 24;
    *out++ = a & ((1U << (c & 31)) - 1);
    *out++ = (x < y && b > c) || (z == 0) != (a < c);
    *out++ = b - (a << 4);
    *out++ = (uint64_t)((int64_t)x * z >> 32);
    *out++ = (c & 1 ? a : 1) + (c & 2 ? b : 2) + (c & 4 ? a >> 1 : 3) + (c & 8 ? b >> 1 : 4);
}

INLINE void longs(const uint64_t *in, uint64_t *out) {
    uint64_t a = in[0], b = in[1] >> (in[3] & 63) | 2, c = in[2];
    int64_t x = (int64_t)a, y = ((int64_t)(c & 1 ? b : 0 - b) & ~1) | 2;
    *out++ = a / b;
    *out++ = a % b;
    *out++ = (uint64_t)(x / y);
    *out++ = (uint64_t)(x % y);
    *out++ = a / 1000003 + (uint64_t)(x / 10);
    *out++ = a * b + c;
    *out++ = a + b + c;
    *out++ = a - b - c;
    *out++ = 0 - a;
    *out++ = a << (c & 63);
    *out++ = a >> (c & 63);
    *out++ = (uint64_t)(x >> (c & 63));
    *out++ = (a << 5) + b;
    *out++ = b - (a << 3);
    *out++ = c + (uint64_t)((int64_t)(int32_t)a * 8);
    *out++ = c - (uint64_t)(uint32_t)a * (uint32_t)b;
    *out++ = (uint64_t)(x < y ? x : y);
    *out++ = (a <= b) + 2 * (x > y) + 4 * (a == c) + 8 * (a >> 32 != b >> 32);
    *out++ = bits_of((float)a);
    *out++ = bits_of((float)y);
    *out++ = bits_of((double)b);
    *out++ = bits_of((double)x);
}

INLINE void floats(const uint64_t *in, uint64_t *out) {
    float a = as_float(in[0]), b = as_float(in[1]), c = as_float(in[2]);
    float small = (float)(int32_t)in[3] * 0x1p-12f;
    *out++ = bits_of(a + b);
    *out++ = bits_of(fmaf(a, -b, fabsf(c)));
    *out++ = bits_of(a / b);
    *out++ = bits_of(small / (float)(uint32_t)in[0]);
    *out++ = bits_of(1 / c);
    *out++ = bits_of(sqrtf(a));
    *out++ = bits_of(a < b ? -c : b);
    *out++ = (a <= b) + 2 * !(a > c) + 4 * (b != c) + 8 * (isinf(a) != 0);
    *out++ = bits_of(floorf(small));
    *out++ = bits_of(ceilf(small));
    *out++ = bits_of(truncf(b));
    *out++ = bits_of(rintf(small));
    *out++ = bits_of(roundf(small));
    *out++ = bits_of(fmodf(small, 3.25f));
    *out++ = bits_of(fminf(small, 7) + fmaxf(a + b, 1));
    *out++ = (uint32_t)(int32_t)small;
    *out++ = (uint32_t)fabsf(small);
    *out++ = (uint64_t)(int64_t)(small * small * -small);
    *out++ = bits_of((float)(int16_t)in[0] + (float)(uint8_t)(in[1] >> 8));
    *out++ = bits_of(copysignf(small, a));
}

INLINE void doubles(const uint64_t *in, uint64_t *out) {
    double a = as_double(in[0]), b = as_double(in[1]), c = as_double(in[2]);
    double small = (double)(int64_t)in[3] * 0x1p-40;
    *out++ = bits_of(a - b);
    *out++ = bits_of(a * b);
    *out++ = bits_of(fma(-a, b, fabs(c)));
    *out++ = bits_of(a / b);
    *out++ = bits_of(small / (double)in[0]);
    *out++ = bits_of(1 / c);
    *out++ = bits_of(sqrt(a));
    *out++ = bits_of(sqrt(fabs(small)));
    *out++ = (a <= b) + 2 * !(a > c) + 4 * (b != c);
    *out++ = bits_of(fmin(a * small, 3.0));
    *out++ = bits_of(fmax(small + 1, b + c));
    *out++ = bits_of(floor(small));
    *out++ = bits_of(rint(small));
    *out++ = bits_of(fmod(small, 3.25));
    *out++ = bits_of((float)a);
    *out++ = bits_of((float)small);
    *out++ = (uint32_t)(int32_t)small;
    *out++ = (uint64_t)fabs(small * small);
}

INLINE void divergence(const uint64_t *in, uint64_t *out) {
    uint64_t steps = 0, sum = 0;
    for (uint32_t n = in[0] % 1000 + 1; n != 1; steps++)
        n = n & 1 ? 3 * n + 1 : n / 2;
    out[0] = steps;
    for (uint32_t i = 0; i < in[1] % 9; i++) {
        for (uint32_t j = 0; j < in[2] % 7; j++) {
            if ((in[3] >> (i + j) & 7) == 0)
                continue;
            if ((in[3] >> i * j & 31) == 5)
                goto done;
            if ((sum += in[(i + j) % IN_WORDS] / (j + 1)) % 11 == 0)
                break;
        }
        out[1 + i] = sum;
        if (sum % 13 == 1)
            return;
    }
done:
    switch (in[2] % 9) {
    case 0: out[10] = sum; break;
    case 1: out[11] = sum * 3; break;
    case 2: out[12] = sum / (steps + 1); break;
    case 3: out[13] = ~sum; break;
    case 4: out[14] = steps; break;
    case 5: out[15] = steps ^ sum; break;
    case 6: out[16] = 6; break;
    default: out[17] = in[2];
    }
}

INLINE void arrays(const uint64_t *in, uint64_t *out) {
    int16_t sorted[OUT_WORDS];
    int8_t bytes[32];
    uint64_t state[40], x = in[0];
    for (int i = 0; i < 40; i++)
        state[i] = x = x * 6364136223846793005 + in[1];
    for (int round = 0; round < (int)(in[2] % 3) + 1; round++)
        for (int i = 0; i < 40; i++)
            state[i] += state[(i + 7) % 40] ^ state[(i + 18) % 40] >> 9;
    for (int i = 0; i < 32; i++)
        bytes[i] = (int8_t)((state[i] ^ state[i + 8]) >> 33);
    for (int i = 0, j; i < OUT_WORDS; i++) {
        int16_t key = (int16_t)(bytes[(in[3] >> i) % 32] * 100 + i);
        for (j = i; j > 0 && sorted[j - 1] > key; j--)
            sorted[j] = sorted[j - 1];
        sorted[j] = key;
    }
    for (int i = 0; i < OUT_WORDS; i++)
        out[i] = (uint64_t)sorted[i];
}

/* NOLINTNEXTLINE(misc-no-recursion): at most 9 deep. */
CALLED uint32_t fibonacci(uint32_t n, uint64_t *visits) {
    ++*visits;
    return n < 2 ? n : fibonacci(n - 1, visits) + fibonacci(n - 2, visits);
}

CALLED uint32_t triangle(uint32_t n, uint64_t *visits) {
    *visits += 100;
    return n * (n + 1) / 2;
}

INLINE void calls(const uint64_t *in, uint64_t *out) {
    uint64_t visits = 0;
    out[0] = fibonacci(in[0] % 9, &visits);
    out[1] = (in[1] & 1 ? fibonacci : triangle)(in[2] % 7, in[3] & 1 ? &visits : &out[3]);
    out[2] = visits;
}
