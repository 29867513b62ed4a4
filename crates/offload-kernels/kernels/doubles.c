#include <offload.h>

/* results[i] = sqrt, exp, log, sin, cos, tanh, pow(x, exponent) and floor of x[i], for i below n. */
KERNEL(double_math, const double *x, double exponent, double (*results)[8], uint32_t n) {
  EACH_ITEM (item) {
    if (item.global.x < n) {
      double value = x[item.global.x], *result = results[item.global.x];
      result[0] = sqrt(value);
      result[1] = exp(value);
      result[2] = log(value);
      result[3] = sin(value);
      result[4] = cos(value);
      result[5] = tanh(value);
      result[6] = pow(value, exponent);
      result[7] = floor(value);
    }
  }
}
