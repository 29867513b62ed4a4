// Kernels as CUDA programmers write them. Each runs as 2 groups of 128 items, on 256 words.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#define KERNEL(name) extern "C" __global__ void name(const unsigned *__restrict__ in, unsigned *out)
#define ITEM (blockIdx.x * blockDim.x + threadIdx.x)
#define ALL_LANES 0xffffffffu
typedef unsigned long long u64;

KERNEL(integers) {
  unsigned a = in[ITEM], b = in[ITEM ^ 1] | 1;
  u64 wide = (u64)a << 32 | b;
  out[ITEM] = a / b + a % 7 + (int)a / 13 + __popc(a) + __clz(a) + __ffs(a) + __brev(a) +
              __umulhi(a, b) + __funnelshift_l(a, a, b) + __byte_perm(a, 0, 0x0123) +
              (unsigned)(wide / (b + 2ull)) + (unsigned)(__umul64hi(wide, wide) >> 7) +
              (short)a / ((signed char)b | 1) + __vaddus4(a, b) + __dp4a(a, b, 3u);
}

KERNEL(wide_integers) {
  unsigned __int128 x = in[ITEM];
  x = (x * x * x << 17) - x * 12345;
  out[ITEM] = (unsigned)(x >> 70) ^ (unsigned)(x % 1000003);
}

KERNEL(block_sum) {
  __shared__ unsigned partial[4];
  unsigned sum = in[ITEM];
  for (int step = 16; step; step /= 2)
    sum += __shfl_down_sync(ALL_LANES, sum, step);
  if (threadIdx.x % 32 == 0)
    partial[threadIdx.x / 32] = sum;
  int odd = __syncthreads_count(in[ITEM] & 1);
  out[ITEM] = partial[0] + partial[1] + partial[2] + partial[3] + odd;
}

KERNEL(warp_scan) {
  unsigned lane = threadIdx.x % 32;
  u64 sum = in[ITEM];
  for (unsigned step = 1; step < 32; step *= 2) {
    u64 lower = __shfl_up_sync(ALL_LANES, sum, step);
    sum += lane >= step ? lower : 0;
  }
  unsigned rank = __popc(__ballot_sync(ALL_LANES, in[ITEM] & 1) & ((1u << lane) - 1));
  out[ITEM] = (sum >> 5) + rank + __popc(__match_any_sync(ALL_LANES, in[ITEM] % 3));
}

KERNEL(bitonic_sort) {
  extern __shared__ unsigned keys[];
  unsigned own = threadIdx.x;
  keys[own] = in[ITEM];
  for (unsigned size = 2; size <= blockDim.x; size *= 2)
    for (unsigned stride = size / 2; stride; stride /= 2) {
      __syncthreads();
      unsigned other = own ^ stride;
      if (other > own && (keys[own] > keys[other]) == !(own & size)) {
        unsigned kept = keys[own];
        keys[own] = keys[other];
        keys[other] = kept;
      }
    }
  __syncthreads();
  out[ITEM] = keys[own];
}

__device__ unsigned finished, totals[2];

// The group that finishes last adds up the sums of both.
KERNEL(last_group_sums) {
  __shared__ unsigned sum;
  if (threadIdx.x == 0)
    sum = 0;
  __syncthreads();
  atomicAdd(&sum, in[ITEM]);
  atomicMax(&out[1], in[ITEM]);
  atomicAdd((float *)&out[2], in[ITEM] % 8);
  __syncthreads();
  if (threadIdx.x == 0) {
    totals[blockIdx.x] = sum;
    __threadfence();
    if (atomicInc(&finished, gridDim.x - 1) == gridDim.x - 1) {
      __threadfence();
      out[0] = totals[0] + totals[1];
    }
  }
}

KERNEL(vectors) {
  if (ITEM < 64) {
    uint4 v = ((const uint4 *)in)[ITEM];
    uchar4 bytes = ((const uchar4 *)in)[4 * ITEM];
    ((uint4 *)out)[ITEM] = make_uint4(v.w, v.z, v.y, bytes.x + bytes.w);
  }
}

struct Mixed {
  char small;
  double large;
  short parts[3];
};
__constant__ short primes[4] = {2, 3, 5, 7};
__device__ const char *words[2] = {"even", "odd"};

__device__ __noinline__ Mixed bump(Mixed value, const short *steps) {
  value.large += value.small;
  value.parts[value.small % 3] += steps[value.small % 4];
  return value;
}
__device__ unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
__device__ unsigned cube(unsigned n) { return n * n * n; }
__device__ unsigned (*functions[2])(unsigned) = {fibonacci, cube};

KERNEL(calls) {
  unsigned n = in[ITEM] % 8;
  Mixed value = bump({(char)n, 10.0, {0, 0, 0}}, primes);
  out[ITEM] = value.large + value.parts[n % 3] + functions[n % 2](n) + words[n % 2][1];
}

KERNEL(local_array) {
  unsigned char counts[16] = {};
  for (unsigned rest = in[ITEM]; rest; rest /= 16)
    counts[rest % 16]++;
  unsigned count = counts[ITEM % 16];
  switch (in[ITEM] % 7) {
  case 0: count += 100;
  case 1: count *= 3; break;
  case 2: count ^= 0x55; break;
  case 3: count <<= 4; break;
  case 5: count = ~count; break;
  }
  out[ITEM] = count;
}

KERNEL(halves) {
  float x = in[ITEM] % 1000 * 0.125f;
  __half2 pair = __hfma2(__floats2half2_rn(x, -x), __float2half2_rn(0.3f), __float2half2_rn(1));
  __half half = __hmax(__low2half(pair), __habs(__high2half(pair)));
  __nv_bfloat16 brain = __hmul(__float2bfloat16(x), __float2bfloat16(0.3f));
  out[ITEM] = __half_as_ushort(half) << 16 | __bfloat16_as_ushort(brain);
}

// The number of floats between the bounds of an inexact operation is 1, and of an exact one 0.
KERNEL(rounding) {
  unsigned n = in[ITEM] >> 8 | 1;
  float x = n;
  out[ITEM] = __float_as_uint(__fdiv_ru(x, 3)) - __float_as_uint(__fdiv_rd(x, 3)) +
              2 * (__float_as_uint(__fmul_ru(x, 3)) - __float_as_uint(__fmul_rz(x, 3))) +
              4 * (__double_as_longlong(__dsqrt_ru(n)) - __double_as_longlong(__dsqrt_rd(n))) +
              8 * (__float2int_ru(x / 4) + __float2int_rd(-x / 4) + 1);
}

template <class T> __device__ void apply_all(T x, T *out) {
  T all[] = {sin(x * 1000), cos(x), tan(x),  atan(x),       exp(x),         exp2(x),       expm1(x),
             tanh(x),       sinh(x), cbrt(x), log(fabs(x)), log1p(fabs(x)), sqrt(fabs(x)), asin(x / 64),
             pow(fabs(x), x), hypot(x, (T)3), fmod(x, (T)0.75), round(x), 1 / x};
  for (T value : all)
    *out++ = value;
}

extern "C" __global__ void math(const float *in, float *singles, double *doubles) {
  apply_all<float>(in[ITEM], singles + 19 * ITEM);
  apply_all<double>(in[ITEM], doubles + 19 * ITEM);
}

KERNEL(fast_math) {
  float x = 1 + in[ITEM] % 1000 / 500.0f, s = __sinf(x), c = __cosf(x);
  out[ITEM] = __float2int_rn(1000 * (s * s + c * c + __fdividef(__logf(__expf(x)), x) + rsqrtf(x * x) * x));
}

KERNEL(asserts) { assert(in[threadIdx.x] != in[99]); }

KERNEL(forgets_a_barrier) {
  __shared__ unsigned tile[128];
  tile[threadIdx.x] = in[ITEM];
  out[ITEM] = tile[127 - threadIdx.x];
}
