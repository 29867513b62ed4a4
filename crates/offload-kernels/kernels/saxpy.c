#include <offload.h>

/* y[i] += a * x[i] for every i below n, one element per item. */
KERNEL(saxpy, float a, const float *x, float *y, uint32_t n) {
  EACH_ITEM (item) {
    uint64_t i = item.global.x;
    if (i < n)
      y[i] += a * x[i];
  }
}
