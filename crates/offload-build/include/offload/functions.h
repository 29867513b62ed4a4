/* C's mathematical functions, in float and double. */

#if !defined(OFFLOAD_GPU)
#include <math.h>
#else

/* These are OpenCL C's functions, under their mangled names. libclc defines them for NVIDIA and
 * AMD, and clang turns them into instructions for SPIR-V. */
#define OFFLOAD_UNARY(length, name)                                                                \
  __attribute__((const)) float name##f(float) __asm__("_Z" #length #name "f");                     \
  __attribute__((const)) double name(double) __asm__("_Z" #length #name "d");
#define OFFLOAD_BINARY(length, name)                                                               \
  __attribute__((const)) float name##f(float, float) __asm__("_Z" #length #name "ff");             \
  __attribute__((const)) double name(double, double) __asm__("_Z" #length #name "dd");

OFFLOAD_UNARY(3, sin)
OFFLOAD_UNARY(3, cos)
OFFLOAD_UNARY(3, tan)
OFFLOAD_UNARY(4, asin)
OFFLOAD_UNARY(4, acos)
OFFLOAD_UNARY(4, atan)
OFFLOAD_UNARY(4, sinh)
OFFLOAD_UNARY(4, cosh)
OFFLOAD_UNARY(4, tanh)
OFFLOAD_UNARY(5, asinh)
OFFLOAD_UNARY(5, acosh)
OFFLOAD_UNARY(5, atanh)
OFFLOAD_UNARY(3, exp)
OFFLOAD_UNARY(4, exp2)
OFFLOAD_UNARY(5, expm1)
OFFLOAD_UNARY(3, log)
OFFLOAD_UNARY(4, log2)
OFFLOAD_UNARY(5, log10)
OFFLOAD_UNARY(5, log1p)
OFFLOAD_UNARY(4, cbrt)
OFFLOAD_UNARY(3, erf)
OFFLOAD_UNARY(4, erfc)
OFFLOAD_BINARY(5, atan2)
OFFLOAD_BINARY(3, pow)
OFFLOAD_BINARY(5, hypot)
OFFLOAD_BINARY(4, fmod)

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
OFFLOAD_NATIVE_BINARY(fmin)
OFFLOAD_NATIVE_BINARY(fmax)
OFFLOAD_NATIVE_BINARY(copysign)
OFFLOAD_INLINE float fmaf(float x, float y, float z) { return __builtin_fmaf(x, y, z); }
OFFLOAD_INLINE double fma(double x, double y, double z) { return __builtin_fma(x, y, z); }

#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)
#define isfinite(x) __builtin_isfinite(x)
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define M_E 2.71828182845904523536
#define M_PI 3.14159265358979323846

#endif
