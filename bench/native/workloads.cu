// Kernels of workloads.c as one writes them in CUDA C++.

#define KERNEL extern "C" __global__ void
#define INPUT const float *__restrict__
#define GLOBAL(axis) (blockIdx.axis * size_t(blockDim.axis) + threadIdx.axis)

KERNEL triad(INPUT a, INPUT b, float *out, unsigned n) {
  size_t i = GLOBAL(x);
  if (i < n)
    out[i] = a[i] + 0.4f * b[i];
}

KERNEL __launch_bounds__(256) stencil(INPUT a, float *out, unsigned n) {
  size_t x = GLOBAL(x), y = GLOBAL(y), i = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
    out[i] = 0.2f * (a[i] + a[i - 1] + a[i + 1] + a[i - n] + a[i + n]);
}

KERNEL __launch_bounds__(256) matmul(INPUT a, INPUT b, float *out, unsigned n) {
  __shared__ float a_tile[16][16], b_tile[16][16];
  unsigned x = threadIdx.x, y = threadIdx.y;
  size_t row = GLOBAL(y), column = GLOBAL(x);
  float sum = 0;
  for (size_t start = 0; start < n; start += 16) {
    size_t a_column = start + x, b_row = start + y;
    a_tile[y][x] = row < n && a_column < n ? a[row * n + a_column] : 0;
    b_tile[y][x] = b_row < n && column < n ? b[b_row * n + column] : 0;
    __syncthreads();
    for (int i = 0; i < 16; i++)
      sum += a_tile[y][i] * b_tile[i][x];
    __syncthreads();
  }
  if (row < n && column < n)
    out[row * n + column] = sum;
}

KERNEL gelu(INPUT a, float *out, unsigned n) {
  size_t i = GLOBAL(x);
  if (i < n) {
    float x = a[i];
    out[i] = 0.5f * x * (1 + tanhf(0.7978846f * (x + 0.044715f * x * x * x)));
  }
}

#define EACH_SUM                                                                                   \
  for (int i = 0; i < 8; i++)                                                                      \
    for (int j = 0; j < 8; j++)

KERNEL gemm8(INPUT a, INPUT b, float *out, unsigned n) {
  __shared__ float a_tile[128][16], b_tile[16][128];
  unsigned x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * 128, left = blockIdx.x * 128;
  float sums[8][8] = {};
  for (unsigned start = 0; start < n; start += 16) {
    for (int i = 0; i < 8; i++) {
      a_tile[y * 8 + i][x] = a[(top + y * 8 + i) * n + start + x];
      b_tile[y][x * 8 + i] = b[(start + y) * n + left + x * 8 + i];
    }
    __syncthreads();
    for (int k = 0; k < 16; k++)
      EACH_SUM sums[i][j] += a_tile[y * 8 + i][k] * b_tile[k][x * 8 + j];
    __syncthreads();
  }
  EACH_SUM out[(top + y * 8 + i) * n + left + x * 8 + j] = sums[i][j];
}

KERNEL copy_quads(const float4 *__restrict__ a, float4 *out, unsigned n) {
  size_t i = GLOBAL(x);
  if (i < n)
    out[i] = a[i];
}

KERNEL softplus(INPUT a, float *out, unsigned n) {
  size_t i = GLOBAL(x);
  if (i < n)
    out[i] = logf(1 + expf(a[i]));
}
