#include <offload.h>

typedef struct {
  uint8_t tag;
  _Float16 offset;
} Shift;

KERNEL(halves, _Float16 factor, Shift shift, const _Float16 *in, _Float16 *out) {
  EACH_ITEM (item) {
    const _Float16 product = factor * in[item.global.x];
    out[item.global.x] = (float)product / 2 + shift.offset;
  }
}
