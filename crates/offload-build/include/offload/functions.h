/* C's mathematical functions, in float and double. docs/kernel-math.md has their errors. */

/* C lets these return either zero for -0 and +0. NVIDIA and AMD take -0 to be less, and so do we. */
#define OFFLOAD_ORDERED(name, type, is_first)                                                      \
  OFFLOAD_INLINE type name(type x, type y) { return (y != y) | (is_first) ? x : y; }
#define OFFLOAD_MIN_AND_MAX(type, min, max)                                                        \
  OFFLOAD_ORDERED(min, type, (x < y) | ((x == y) & !!__builtin_signbit(x)))                        \
  OFFLOAD_ORDERED(max, type, (x > y) | ((x == y) & !__builtin_signbit(x)))

#if !defined(OFFLOAD_GPU)
#include <math.h>

OFFLOAD_MIN_AND_MAX(float, offload_fminf, offload_fmaxf)
OFFLOAD_MIN_AND_MAX(double, offload_fmin, offload_fmax)
#define fminf(...) offload_fminf(__VA_ARGS__)
#define fmaxf(...) offload_fmaxf(__VA_ARGS__)
#define fmin(...) offload_fmin(__VA_ARGS__)
#define fmax(...) offload_fmax(__VA_ARGS__)

/* glibc is up to 14 ulp off for a huge argument that lies close to a multiple of pi / 2. */
#define OFFLOAD_PERIODIC(name)                                                                     \
  OFFLOAD_INLINE double offload_##name(double x) {                                                 \
    return fabs(x) > 1e8 ? (double)name##l(x) : name(x);                                           \
  }
OFFLOAD_PERIODIC(sin)
OFFLOAD_PERIODIC(cos)
OFFLOAD_PERIODIC(tan)
#define sin(...) offload_sin(__VA_ARGS__)
#define cos(...) offload_cos(__VA_ARGS__)
#define tan(...) offload_tan(__VA_ARGS__)

/* The check build is never run, and reads less without these. */
#if !defined(OFFLOAD_CHECK)
#include "offload/float_math.h"
#define expf(...) offload_math_expf(__VA_ARGS__)
#define exp2f(...) offload_math_exp2f(__VA_ARGS__)
#define expm1f(...) offload_math_expm1f(__VA_ARGS__)
#define logf(...) offload_math_logf(__VA_ARGS__)
#define log2f(...) offload_math_log2f(__VA_ARGS__)
#define log10f(...) offload_math_log10f(__VA_ARGS__)
#define log1pf(...) offload_math_log1pf(__VA_ARGS__)
#define sinhf(...) offload_math_sinhf(__VA_ARGS__)
#define coshf(...) offload_math_coshf(__VA_ARGS__)
#define tanhf(...) offload_math_tanhf(__VA_ARGS__)
#define erff(...) offload_math_erff(__VA_ARGS__)
#define sinf(...) offload_math_sinf(__VA_ARGS__)
#define cosf(...) offload_math_cosf(__VA_ARGS__)
#define tanf(...) offload_math_tanf(__VA_ARGS__)
#define powf(...) offload_math_powf(__VA_ARGS__)
#endif

#undef isnan
#undef isinf
#undef isfinite

#else

#include "offload/opencl_math.h"

/* Every GPU has an instruction, or a short sequence, for these. */
#define OFFLOAD_NATIVE_UNARY(name)                                                                 \
  OFFLOAD_INLINE float name##f(float x) { return __builtin_##name##f(x); }                         \
  OFFLOAD_INLINE double name(double x) { return __builtin_##name(x); }
#define OFFLOAD_NATIVE_BINARY(name)                                                                \
  OFFLOAD_INLINE float name##f(float x, float y) { return __builtin_##name##f(x, y); }             \
  OFFLOAD_INLINE double name(double x, double y) { return __builtin_##name(x, y); }

OFFLOAD_NATIVE_UNARY(sqrt)
OFFLOAD_NATIVE_UNARY(fabs)
OFFLOAD_NATIVE_UNARY(floor)
OFFLOAD_NATIVE_UNARY(ceil)
OFFLOAD_NATIVE_UNARY(trunc)
OFFLOAD_NATIVE_UNARY(round)
OFFLOAD_NATIVE_UNARY(rint)
#if defined(__SPIRV__)
OFFLOAD_MIN_AND_MAX(float, fminf, fmaxf)
OFFLOAD_MIN_AND_MAX(double, fmin, fmax)
#else
OFFLOAD_NATIVE_BINARY(fmin)
OFFLOAD_NATIVE_BINARY(fmax)
#endif
OFFLOAD_NATIVE_BINARY(copysign)
OFFLOAD_INLINE float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
OFFLOAD_INLINE double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }

#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define M_E 2.71828182845904523536
#define M_PI 3.14159265358979323846

#endif

/* C asks only for something other than 0, and glibc's isinf has the sign of its argument. */
#define isnan(x) (__builtin_isnan(x) != 0)
#define isinf(x) (__builtin_isinf(x) != 0)
#define isfinite(x) (__builtin_isfinite(x) != 0)
