/* One kernel for each math function, named like it with `sweep_` in front. */
#include <offload.h>

#define SWEEP_AS(type, bits_type, name, result)                                                    \
  KERNEL(name, const uint64_t *in, uint64_t *out) {                                                \
    EACH_ITEM (item) {                                                                             \
      typedef union {                                                                              \
        bits_type bits;                                                                            \
        type value;                                                                                \
      } both;                                                                                      \
      const uint64_t *words = in + 3 * item.global.x;                                              \
      __attribute__((unused)) const type x = (both){words[0]}.value, y = (both){words[1]}.value,   \
                                         z = (both){words[2]}.value;                               \
      out[item.global.x] = (both){.value = result}.bits;                                           \
    }                                                                                              \
  }
#define OPERATOR(name, result)                                                                     \
  SWEEP_AS(float, uint32_t, sweep_##name##f, result)                                               \
  SWEEP_AS(double, uint64_t, sweep_##name, result)
#define FUNCTION(name, ...)                                                                        \
  SWEEP_AS(float, uint32_t, sweep_##name##f, name##f(__VA_ARGS__))                                 \
  SWEEP_AS(double, uint64_t, sweep_##name, name(__VA_ARGS__))

FUNCTION(sin, x)
FUNCTION(cos, x)
FUNCTION(tan, x)
FUNCTION(asin, x)
FUNCTION(acos, x)
FUNCTION(atan, x)
FUNCTION(sinh, x)
FUNCTION(cosh, x)
FUNCTION(tanh, x)
FUNCTION(asinh, x)
FUNCTION(acosh, x)
FUNCTION(atanh, x)
FUNCTION(exp, x)
FUNCTION(exp2, x)
FUNCTION(expm1, x)
FUNCTION(log, x)
FUNCTION(log2, x)
FUNCTION(log10, x)
FUNCTION(log1p, x)
FUNCTION(sqrt, x)
FUNCTION(cbrt, x)
FUNCTION(erf, x)
FUNCTION(erfc, x)
FUNCTION(fabs, x)
FUNCTION(floor, x)
FUNCTION(ceil, x)
FUNCTION(trunc, x)
FUNCTION(round, x)
FUNCTION(rint, x)
FUNCTION(atan2, x, y)
FUNCTION(pow, x, y)
FUNCTION(hypot, x, y)
FUNCTION(fmod, x, y)
FUNCTION(fmin, x, y)
FUNCTION(fmax, x, y)
FUNCTION(copysign, x, y)
FUNCTION(fma, x, y, z)
OPERATOR(divide, x / y)
OPERATOR(isnan, isnan(x))
OPERATOR(isinf, isinf(x))
OPERATOR(isfinite, isfinite(x))
