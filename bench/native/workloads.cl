/* The kernels of workloads.c, and an empty one, in OpenCL C. */

#define GROUP_SIZE(x, y) __attribute__((reqd_work_group_size(x, y, 1)))
#define BARRIER barrier(CLK_LOCAL_MEM_FENCE)

kernel void empty() {}

kernel void copy(global const float *a, global float *out, uint n) {
  size_t i = get_global_id(0);
  if (i < n)
    out[i] = a[i];
}

kernel void mul(global const float *a, global float *out, uint n) {
  size_t i = get_global_id(0);
  if (i < n)
    out[i] = 0.4f * a[i];
}

kernel void add(global const float *a, global const float *b, global float *out, uint n) {
  size_t i = get_global_id(0);
  if (i < n)
    out[i] = a[i] + b[i];
}

kernel void triad(global const float *a, global const float *b, global float *out, uint n) {
  size_t i = get_global_id(0);
  if (i < n)
    out[i] = a[i] + 0.4f * b[i];
}

static inline __attribute__((always_inline)) void write_total(local float *sums, global float *out) {
  size_t item = get_local_id(0);
  BARRIER;
#pragma unroll
  for (uint step = 128; step; step /= 2) {
    if (item < step)
      sums[item] += sums[item + step];
    BARRIER;
  }
  if (item == 0)
    out[get_group_id(0)] = sums[0];
}

kernel GROUP_SIZE(256, 1) void reduce(global const float *a, global float *out, uint n) {
  local float sums[256];
  size_t i = get_global_id(0);
  sums[get_local_id(0)] = i < n ? a[i] : 0;
  write_total(sums, out);
}

kernel GROUP_SIZE(256, 1) void dot_product(global const float *a, global const float *b,
                                           global float *out, uint n) {
  local float sums[256];
  float sum = 0;
  for (size_t i = get_global_id(0); i < n; i += get_global_size(0))
    sum += a[i] * b[i];
  sums[get_local_id(0)] = sum;
  write_total(sums, out);
}

kernel GROUP_SIZE(256, 1) void scan(global const float *a, global float *out, uint n) {
  local float sums[256];
  size_t i = get_global_id(0), item = get_local_id(0);
  sums[item] = i < n ? a[i] : 0;
  BARRIER;
  for (uint step = 1; step < 256; step *= 2) {
    float before = item >= step ? sums[item - step] : 0;
    BARRIER;
    sums[item] += before;
    BARRIER;
  }
  if (i < n)
    out[i] = sums[item];
}

kernel GROUP_SIZE(16, 16) void stencil(global const float *a, global float *out, uint n) {
  size_t x = get_global_id(0), y = get_global_id(1), i = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
    out[i] = 0.2f * (a[i] + a[i - 1] + a[i + 1] + a[i - n] + a[i + n]);
}

#define TILE 16

kernel GROUP_SIZE(TILE, TILE) void matmul(global const float *a, global const float *b,
                                          global float *out, uint n) {
  local float a_tile[TILE][TILE], b_tile[TILE][TILE];
  size_t x = get_local_id(0), y = get_local_id(1);
  size_t row = get_global_id(1), column = get_global_id(0);
  float sum = 0;
  for (size_t start = 0; start < n; start += TILE) {
    size_t a_column = start + x, b_row = start + y;
    a_tile[y][x] = row < n && a_column < n ? a[row * n + a_column] : 0;
    b_tile[y][x] = b_row < n && column < n ? b[b_row * n + column] : 0;
    BARRIER;
    for (int i = 0; i < TILE; i++)
      sum += a_tile[y][i] * b_tile[i][x];
    BARRIER;
  }
  if (row < n && column < n)
    out[row * n + column] = sum;
}

kernel void gelu(global const float *a, global float *out, uint n) {
  size_t i = get_global_id(0);
  if (i < n) {
    float x = a[i];
    out[i] = 0.5f * x * (1 + tanh(0.7978846f * (x + 0.044715f * x * x * x)));
  }
}
