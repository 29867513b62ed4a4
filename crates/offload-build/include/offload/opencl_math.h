/* The math functions that a GPU has no instruction for.
 *
 * These are OpenCL C's functions, under their mangled names. clang turns them into instructions for
 * SPIR-V. libclc defines them for NVIDIA and AMD, with faults that are mended here. In float, the
 * common ones come from float_math.h instead. */

#define OFFLOAD_UNARY_AS(prefix, length, name)                                                     \
  __attribute__((const)) float prefix##name##f(float) __asm__("_Z" #length #name "f");             \
  __attribute__((const)) double prefix##name(double) __asm__("_Z" #length #name "d");
#define OFFLOAD_BINARY_AS(prefix, length, name)                                                    \
  __attribute__((const)) float prefix##name##f(float, float) __asm__("_Z" #length #name "ff");     \
  __attribute__((const)) double prefix##name(double, double) __asm__("_Z" #length #name "dd");
#define OFFLOAD_UNARY(length, name) OFFLOAD_UNARY_AS(, length, name)
#define OFFLOAD_BINARY(length, name) OFFLOAD_BINARY_AS(, length, name)

OFFLOAD_UNARY(3, cos)
OFFLOAD_UNARY(4, acos)
OFFLOAD_UNARY(5, asinh)
OFFLOAD_UNARY(5, acosh)
OFFLOAD_UNARY(5, atanh)
OFFLOAD_UNARY(4, cbrt)
OFFLOAD_BINARY(5, atan2)
OFFLOAD_BINARY(5, hypot)

/* `in_float` and `in_double` are the results, in terms of `x`, `y` and libclc's `offload_clc_NAME`. */
#if defined(__SPIRV__)
#define OFFLOAD_MENDED_UNARY(length, name, in_float, in_double) OFFLOAD_UNARY(length, name)
#define OFFLOAD_MENDED_BINARY(length, name, in_float, in_double) OFFLOAD_BINARY(length, name)
#else
#include "offload/float_math.h"
#define OFFLOAD_MENDED_UNARY(length, name, in_float, in_double)                                    \
  OFFLOAD_UNARY_AS(offload_clc_, length, name)                                                     \
  OFFLOAD_INLINE float name##f(float x) { return in_float; }                                       \
  OFFLOAD_INLINE double name(double x) { return in_double; }
#define OFFLOAD_MENDED_BINARY(length, name, in_float, in_double)                                   \
  OFFLOAD_BINARY_AS(offload_clc_, length, name)                                                    \
  OFFLOAD_INLINE float name##f(float x, float y) { return in_float; }                              \
  OFFLOAD_INLINE double name(double x, double y) { return in_double; }
#endif

#define OFFLOAD_COMMON(length, name)                                                               \
  OFFLOAD_MENDED_UNARY(length, name, offload_math_##name##f(x), offload_clc_##name(x))
OFFLOAD_COMMON(3, exp)
OFFLOAD_COMMON(4, exp2)
OFFLOAD_COMMON(3, log)
OFFLOAD_COMMON(4, log2)
OFFLOAD_COMMON(5, log10)
OFFLOAD_COMMON(5, log1p)
OFFLOAD_COMMON(4, tanh)

/* In double, these turn -0 into +0. */
#define OFFLOAD_KEEPING_ZERO(length, name)                                                         \
  OFFLOAD_MENDED_UNARY(length, name, offload_clc_##name##f(x), x == 0 ? x : offload_clc_##name(x))
OFFLOAD_KEEPING_ZERO(3, sin)
OFFLOAD_KEEPING_ZERO(3, tan)
OFFLOAD_KEEPING_ZERO(4, asin)
OFFLOAD_KEEPING_ZERO(4, atan)
OFFLOAD_MENDED_UNARY(3, erf, offload_math_erff(x), x == 0 ? x : offload_clc_erf(x))

/* These convert their argument to an index into a table, also where no `int` can hold it. A NaN
 * would make an NVIDIA GPU read 16 GiB before the table. */
#define OFFLOAD_HYPERBOLIC(name, sign)                                                             \
  OFFLOAD_MENDED_UNARY(4, name, offload_math_##name##f(x),                                         \
                       __builtin_fabs(x) < 711 ? offload_clc_##name(x) : sign * __builtin_inf())
OFFLOAD_HYPERBOLIC(sinh, x)
OFFLOAD_HYPERBOLIC(cosh, x * x)

/* This has both faults. */
OFFLOAD_MENDED_UNARY(5, expm1, offload_math_expm1f(x), x == 0 || x != x ? x : offload_clc_expm1(x))

/* In float, this gives 0 for a subnormal result. From 9 on, five terms of its asymptotic series are
 * enough. */
#define OFFLOAD_E_TO_MINUS_64 0x1.969d48p-93f
OFFLOAD_INLINE float offload_small_erfcf(float x) {
  const float square = x * x, lost = __builtin_fmaf(x, x, -square), t = 1 / square;
  const float series = 1 + (t * (-0.5f + t * (0.75f + t * (-1.875f + t * 6.5625f))) - lost * (1 - t / 2));
  const float one_over_root_pi = 0.564189584f;
  return expf(64 - square) * series * one_over_root_pi / x * OFFLOAD_E_TO_MINUS_64;
}
OFFLOAD_MENDED_UNARY(4, erfc, x > 9 && x < 11 ? offload_small_erfcf(x) : offload_clc_erfcf(x),
                     offload_clc_erfc(x))

/* In double, a huge exponent overflows an `int`. Any beyond 2^64 gives the same result as that. */
OFFLOAD_MENDED_BINARY(3, pow, offload_clc_powf(x, y),
                      offload_clc_pow(x, __builtin_fabs(y) > 0x1p64 ? __builtin_copysign(0x1p64, y) : y))

#if defined(__SPIRV__)
/* Intel's OpenCL runtime leaves some subnormal numbers as their own remainder. */
OFFLOAD_BINARY_AS(offload_driver_, 4, fmod)
#define OFFLOAD_REMAINDER(type, f)                                                                 \
  OFFLOAD_INLINE type fmod##f(type x, type y) {                                                    \
    const type rest = offload_driver_fmod##f(x, y);                                                \
    return __builtin_fabs##f(rest) == __builtin_fabs##f(y) ? rest * 0 : rest;                      \
  }
OFFLOAD_REMAINDER(float, f)
OFFLOAD_REMAINDER(double, )
#else
/* libclc gives 0 for any subnormal divisor in float. */
OFFLOAD_BINARY_AS(offload_clc_, 4, fmod)
OFFLOAD_INLINE float fmodf(float x, float y) {
  if (__builtin_fabsf(y) >= 0x1p-126f)
    return offload_clc_fmodf(x, y);
  const float scale = 0x1p24f, divisor = y * scale;
  return offload_clc_fmodf(offload_clc_fmodf(x, divisor) * scale, divisor) / scale;
}
OFFLOAD_INLINE double fmod(double x, double y) { return offload_clc_fmod(x, y); }
#endif
