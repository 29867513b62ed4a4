#include <offload.h>

KERNEL(empty) {}

KERNEL(add, const float *a, const float *b, float *sum, uint32_t n) {
  EACH_ITEM (item) {
    uint64_t i = item.global.x;
    if (i < n)
      sum[i] = a[i] + b[i];
  }
}

KERNEL(saxpy, float a, const float *x, float *y, uint32_t n) {
  EACH_ITEM (item) {
    uint64_t i = item.global.x;
    if (i < n)
      y[i] += a * x[i];
  }
}

KERNEL(reduce, const float *x, float *sums, uint32_t n) {
  SHARED(float, tile[256]);
  EACH_ITEM (item) {
    tile[item.x] = item.global.x < n ? x[item.global.x] : 0;
  }
  for (uint32_t step = GROUP.size.x / 2; step; step /= 2)
    EACH_ITEM (item) {
      if (item.x < step)
        tile[item.x] += tile[item.x + step];
    }
  ONE_ITEM {
    sums[GROUP.id.x] = tile[0];
  }
}
