/* Everyday kernels, as one writes them for a GPU. workloads.cl has the same in OpenCL C. The first
 * five are BabelStream's. */
#include <offload.h>

KERNEL(copy, const float *a, float *out, uint32_t n) {
  EACH_ITEM (item) {
    uint64_t i = item.global.x;
    if (i < n)
      out[i] = a[i];
  }
}

KERNEL(mul, const float *a, float *out, uint32_t n) {
  EACH_ITEM (item) {
    uint64_t i = item.global.x;
    if (i < n)
      out[i] = 0.4f * a[i];
  }
}

KERNEL(add, const float *a, const float *b, float *out, uint32_t n) {
  EACH_ITEM (item) {
    uint64_t i = item.global.x;
    if (i < n)
      out[i] = a[i] + b[i];
  }
}

KERNEL(triad, const float *a, const float *b, float *out, uint32_t n) {
  EACH_ITEM (item) {
    uint64_t i = item.global.x;
    if (i < n)
      out[i] = a[i] + 0.4f * b[i];
  }
}

/* Each group's part of the dot product. */
KERNEL(dot_product, const float *a, const float *b, float *out, uint32_t n) {
  REQUIRE_GROUP_SIZE(256);
  SHARED(float, sums[256]);
  EACH_ITEM (item) {
    float sum = 0;
    for (uint64_t i = item.global.x; i < n; i += (uint64_t)GROUP.count.x * GROUP.size.x)
      sum += a[i] * b[i];
    sums[item.x] = sum;
  }
  for (uint32_t step = 128; step; step /= 2)
    EACH_ITEM (item) {
      if (item.x < step)
        sums[item.x] += sums[item.x + step];
    }
  ONE_ITEM {
    out[GROUP.id.x] = sums[0];
  }
}

/* The sum of each group's part. */
KERNEL(reduce, const float *a, float *out, uint32_t n) {
  REQUIRE_GROUP_SIZE(256);
  SHARED(float, sums[256]);
  EACH_ITEM (item) {
    sums[item.x] = item.global.x < n ? a[item.global.x] : 0;
  }
  for (uint32_t step = 128; step; step /= 2)
    EACH_ITEM (item) {
      if (item.x < step)
        sums[item.x] += sums[item.x + step];
    }
  ONE_ITEM {
    out[GROUP.id.x] = sums[0];
  }
}

/* Hillis and Steele's inclusive scan of each group's part. */
KERNEL(scan, const float *a, float *out, uint32_t n) {
  REQUIRE_GROUP_SIZE(256);
  SHARED(float, sums[256]);
  PER_ITEM(float, before);
  EACH_ITEM (item) {
    sums[item.x] = item.global.x < n ? a[item.global.x] : 0;
  }
  for (uint32_t step = 1; step < 256; step *= 2) {
    EACH_ITEM (item) {
      OWN(before) = item.x >= step ? sums[item.x - step] : 0;
    }
    EACH_ITEM (item) {
      sums[item.x] += OWN(before);
    }
  }
  EACH_ITEM (item) {
    if (item.global.x < n)
      out[item.global.x] = sums[item.x];
  }
}

/* One Jacobi step on the inside of an n by n grid. */
KERNEL(stencil, const float *a, float *out, uint32_t n) {
  REQUIRE_GROUP_SIZE(16, 16);
  EACH_ITEM (item) {
    uint64_t x = item.global.x, y = item.global.y, i = y * n + x;
    if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
      out[i] = 0.2f * (a[i] + a[i - 1] + a[i + 1] + a[i - n] + a[i + n]);
  }
}

enum { TILE = 16 };

/* The product of two n by n matrices. */
KERNEL(matmul, const float *a, const float *b, float *out, uint32_t n) {
  REQUIRE_GROUP_SIZE(TILE, TILE);
  SHARED(float, a_tile[TILE][TILE]);
  SHARED(float, b_tile[TILE][TILE]);
  PER_ITEM(float, sum);
  EACH_ITEM_NO_BARRIER (item) {
    OWN(sum) = 0;
  }
  for (uint64_t start = 0; start < n; start += TILE) {
    EACH_ITEM (item) {
      uint64_t row = item.global.y, column = item.global.x;
      uint64_t a_column = start + item.x, b_row = start + item.y;
      a_tile[item.y][item.x] = row < n && a_column < n ? a[row * n + a_column] : 0;
      b_tile[item.y][item.x] = b_row < n && column < n ? b[b_row * n + column] : 0;
    }
    EACH_ITEM (item) {
      for (int i = 0; i < TILE; i++)
        OWN(sum) += a_tile[item.y][i] * b_tile[i][item.x];
    }
  }
  EACH_ITEM (item) {
    uint64_t row = item.global.y, column = item.global.x;
    if (row < n && column < n)
      out[row * n + column] = OWN(sum);
  }
}

KERNEL(gelu, const float *a, float *out, uint32_t n) {
  EACH_ITEM (item) {
    uint64_t i = item.global.x;
    if (i < n) {
      float x = a[i];
      out[i] = 0.5f * x * (1 + tanhf(0.7978846f * (x + 0.044715f * x * x * x)));
    }
  }
}

/* The rest are only compiled, to be compared with NVRTC's code. */

#define EACH_SUM                                                                                   \
  for (int i = 0; i < 8; i++)                                                                      \
    for (int j = 0; j < 8; j++)

/* A product in which each item keeps 8 by 8 sums. n is a multiple of 128, and a group is 16 by 16. */
KERNEL(gemm8, const float *a, const float *b, float *out, uint32_t n) {
  SHARED(float, a_tile[128][16]);
  SHARED(float, b_tile[16][128]);
  PER_ITEM(float, sums[8][8]);
  const uint32_t top = GROUP.id.y * 128, left = GROUP.id.x * 128;
  EACH_ITEM_NO_BARRIER (item) {
    EACH_SUM OWN(sums[i][j]) = 0;
  }
  for (uint32_t start = 0; start < n; start += 16) {
    EACH_ITEM (item) {
      for (int i = 0; i < 8; i++) {
        a_tile[item.y * 8 + i][item.x] = a[(top + item.y * 8 + i) * n + start + item.x];
        b_tile[item.y][item.x * 8 + i] = b[(start + item.y) * n + left + item.x * 8 + i];
      }
    }
    EACH_ITEM (item) {
      for (int k = 0; k < 16; k++)
        EACH_SUM OWN(sums[i][j]) += a_tile[item.y * 8 + i][k] * b_tile[k][item.x * 8 + j];
    }
  }
  EACH_ITEM (item) {
    EACH_SUM out[(top + item.y * 8 + i) * n + left + item.x * 8 + j] = OWN(sums[i][j]);
  }
}

typedef struct {
  _Alignas(16) float x;
  float y, z, w;
} quad;

KERNEL(copy_quads, const quad *a, quad *out, uint32_t n) {
  EACH_ITEM (item) {
    if (item.global.x < n)
      out[item.global.x] = a[item.global.x];
  }
}

KERNEL(softplus, const float *a, float *out, uint32_t n) {
  EACH_ITEM (item) {
    if (item.global.x < n)
      out[item.global.x] = logf(1 + expf(a[item.global.x]));
  }
}
