// The Rust kernels as one writes them in CUDA C++, with the same algorithms and 64-bit lengths.

extern "C" __global__ void __launch_bounds__(256)
saxpy(float a, const float *__restrict__ x, float *y, size_t n) {
  size_t i = blockIdx.x * size_t(256) + threadIdx.x;
  if (i < n)
    y[i] += a * x[i];
}

extern "C" __global__ void __launch_bounds__(256)
reduce(const float *__restrict__ x, float *sums, size_t n) {
  __shared__ float warps[8];
  size_t i = blockIdx.x * size_t(256) + threadIdx.x;
  float sum = i < n ? x[i] : 0;
  for (int step = 16; step; step /= 2)
    sum += __shfl_down_sync(~0u, sum, step);
  if (threadIdx.x % 32 == 0)
    warps[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x == 0) {
    for (int warp = 1; warp < 8; warp++)
      sum += warps[warp];
    sums[blockIdx.x] = sum;
  }
}

constexpr int TILE = 16;

extern "C" __global__ void __launch_bounds__(TILE * TILE)
matmul(const float *__restrict__ a, const float *__restrict__ b, float *c, size_t m, size_t n, size_t k) {
  __shared__ float a_tile[TILE][TILE], b_tile[TILE][TILE];
  unsigned x = threadIdx.x, y = threadIdx.y;
  size_t row = blockIdx.y * size_t(TILE) + y, column = blockIdx.x * size_t(TILE) + x;
  float sum = 0;
  for (size_t start = 0; start < k; start += TILE) {
    a_tile[y][x] = row < m && start + x < k ? a[row * k + start + x] : 0;
    b_tile[y][x] = start + y < k && column < n ? b[(start + y) * n + column] : 0;
    __syncthreads();
    for (int i = 0; i < TILE; i++)
      sum += a_tile[y][i] * b_tile[i][x];
    __syncthreads();
  }
  if (row < m && column < n)
    c[row * n + column] = sum;
}
