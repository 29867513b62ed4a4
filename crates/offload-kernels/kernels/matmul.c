#include <offload.h>

enum { TILE = 16 };

/* c = a * b, where a is m by k, b is k by n, and all are stored row by row. Each group of TILE by
 * TILE items computes one tile of c: x runs along its columns and y along its rows. */
KERNEL(matmul, const float *a, const float *b, float *c, uint32_t m, uint32_t n, uint32_t k) {
  SHARED(float, a_tile[TILE][TILE]);
  SHARED(float, b_tile[TILE][TILE]);
  PER_ITEM(float, sum);

  EACH_ITEM_NO_BARRIER (item) {
    OWN(sum) = 0;
  }
  for (uint64_t start = 0; start < k; start += TILE) {
    EACH_ITEM (item) {
      uint64_t row = item.global.y, column = item.global.x;
      uint64_t a_column = start + item.x, b_row = start + item.y;
      a_tile[item.y][item.x] = row < m && a_column < k ? a[row * k + a_column] : 0;
      b_tile[item.y][item.x] = b_row < k && column < n ? b[b_row * n + column] : 0;
    }
    EACH_ITEM (item) {
      float partial = OWN(sum);
      for (int i = 0; i < TILE; i++)
        partial += a_tile[item.y][i] * b_tile[i][item.x];
      OWN(sum) = partial;
    }
  }
  EACH_ITEM (item) {
    uint64_t row = item.global.y, column = item.global.x;
    if (row < m && column < n)
      c[row * n + column] = OWN(sum);
  }
}
