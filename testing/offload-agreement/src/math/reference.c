/* The C library's math in `long double`, which Rust cannot call. */
#include <float.h>
#include <math.h>

const int reference_digits = LDBL_MANT_DIG;

/* Laid out as `Reference` in reference.rs. */
typedef struct {
  double high, low;
  int exponent;
} reference;

static reference split(long double value) {
  if (!isfinite(value))
    return (reference){value, 0, 0};
  int exponent;
  const long double fraction = frexpl(value, &exponent);
  return (reference){fraction, fraction - (double)fraction, exponent};
}

#define UNARY(name)                                                                                \
  reference reference_##name(double x, double y) {                                                 \
    (void)y;                                                                                       \
    return split(name##l(x));                                                                      \
  }
#define BINARY(name)                                                                               \
  reference reference_##name(double x, double y) { return split(name##l(x, y)); }

UNARY(sin) UNARY(cos) UNARY(tan) UNARY(asin) UNARY(acos) UNARY(atan)
UNARY(sinh) UNARY(cosh) UNARY(tanh) UNARY(asinh) UNARY(acosh) UNARY(atanh)
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log2) UNARY(log10) UNARY(log1p)
UNARY(sqrt) UNARY(cbrt) UNARY(erf) UNARY(erfc)
BINARY(atan2) BINARY(pow) BINARY(hypot)

reference reference_divide(double x, double y) { return split((long double)x / y); }
