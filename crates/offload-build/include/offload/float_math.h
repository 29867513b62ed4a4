/* The common functions in float, for the CPU, NVIDIA and AMD.
 *
 * None has a table, a call or a branch that cannot become a selection, so the CPU's compiler
 * vectorises them. Their bounds hold whether or not it fuses products and sums. The polynomials are
 * minimax fits. */

#define OFFLOAD_LOG2_E 1.44269504f
#define OFFLOAD_LN_2 0.693147181f
/* ln 2 in two parts. The first has so few bits that its product with an exponent is exact. */
#define OFFLOAD_LN_2_HIGH 0x1.62e4p-1f
#define OFFLOAD_LN_2_LOW 1.4286068e-6f
/* A sum with this is rounded to an integer, which its low bits then hold. */
#define OFFLOAD_ROUNDER 0x1.8p23f

/* Keeps a NaN. */
OFFLOAD_INLINE float offload_clamp(float x, float least, float most) {
  x = x < least ? least : x;
  return x > most ? most : x;
}

/* 2^n for a normal result. Only the low 9 bits of n count. */
OFFLOAD_INLINE float offload_power_of_2(uint32_t n) { return offload_float((n + 127) << 23); }

/* x 2^n, for `rounded` = n + OFFLOAD_ROUNDER. With two factors, a subnormal is rounded once. */
OFFLOAD_INLINE float offload_scale(float x, float rounded) {
  const uint32_t n = offload_bits(rounded), part = n >> 1;
  return x * offload_power_of_2(part) * offload_power_of_2(n - part);
}

/* e^x - 1 for |x| up to ln(2) / 2. */
OFFLOAD_INLINE float offload_small_expm1(float x) {
  const float high = 4.166743e-2f + x * (8.366477e-3f + x * 1.3871329e-3f);
  return x + x * x * (0.49999997f + x * (0.16666545f + x * high));
}

/* e^(x - n ln 2) - 1, for the n that is nearest to x / ln 2. */
OFFLOAD_INLINE float offload_reduced_expm1(float x, float *rounded) {
  *rounded = x * OFFLOAD_LOG2_E + OFFLOAD_ROUNDER;
  const float n = *rounded - OFFLOAD_ROUNDER;
  return offload_small_expm1(x - n * OFFLOAD_LN_2_HIGH - n * OFFLOAD_LN_2_LOW);
}

/* 2^x and 1 / x, where no subnormal number matters. A GPU has an instruction for each. */
#if defined(__NVPTX__)
OFFLOAD_INLINE float offload_quick_exp2(float x) { return __nvvm_ex2_approx_ftz_f(x); }
OFFLOAD_INLINE float offload_reciprocal(float x) { return __nvvm_rcp_approx_ftz_f(x); }
#elif defined(__AMDGPU__)
OFFLOAD_INLINE float offload_quick_exp2(float x) { return __builtin_amdgcn_exp2f(x); }
OFFLOAD_INLINE float offload_reciprocal(float x) { return __builtin_amdgcn_rcpf(x); }
#else
OFFLOAD_INLINE float offload_quick_exp2(float x) {
  x = offload_clamp(x, -100, 100);
  const float rounded = x + OFFLOAD_ROUNDER, fraction = x - (rounded - OFFLOAD_ROUNDER);
  const float power = offload_power_of_2(offload_bits(rounded));
  return (1 + offload_small_expm1(fraction * OFFLOAD_LN_2)) * power;
}
OFFLOAD_INLINE float offload_reciprocal(float x) { return 1 / x; }
#endif

OFFLOAD_INLINE float offload_math_expf(float x) {
  x = offload_clamp(x, -105, 90);
#if defined(OFFLOAD_GPU)
  const float rounded = x * OFFLOAD_LOG2_E + OFFLOAD_ROUNDER, log2_e_low = 1.925963e-8f;
  const float fraction = __builtin_fmaf(x, OFFLOAD_LOG2_E, OFFLOAD_ROUNDER - rounded);
  return offload_scale(offload_quick_exp2(__builtin_fmaf(x, log2_e_low, fraction)), rounded);
#else
  float rounded;
  const float excess = offload_reduced_expm1(x, &rounded);
  return offload_scale(1 + excess, rounded);
#endif
}

OFFLOAD_INLINE float offload_math_exp2f(float x) {
  x = offload_clamp(x, -152, 129);
  const float rounded = x + OFFLOAD_ROUNDER, fraction = x - (rounded - OFFLOAD_ROUNDER);
#if defined(OFFLOAD_GPU)
  return offload_scale(offload_quick_exp2(fraction), rounded);
#else
  return offload_scale(1 + offload_small_expm1(fraction * OFFLOAD_LN_2), rounded);
#endif
}

/* It works on half of the result, so that the power of 2 cannot overflow. */
OFFLOAD_INLINE float offload_math_expm1f(float x) {
  float rounded;
  const float excess = offload_reduced_expm1(offload_clamp(x, -30, 89), &rounded);
  const float half_power = offload_power_of_2(offload_bits(rounded) - 1);
  return __builtin_fabsf(x) < 0x1p-25f ? x : 2 * (half_power * excess + (half_power - 0.5f));
}

/* e^|x| / 2 */
OFFLOAD_INLINE float offload_half_exp(float x) {
  float rounded;
  const float excess = offload_reduced_expm1(offload_clamp(__builtin_fabsf(x), 0, 90), &rounded);
  return offload_scale(1 + excess, rounded - 1);
}

OFFLOAD_INLINE float offload_math_coshf(float x) {
  const float halved = offload_half_exp(x);
  return halved + 0.25f * offload_reciprocal(halved);
}

OFFLOAD_INLINE float offload_math_sinhf(float x) {
  const float halved = offload_half_exp(x), size = __builtin_fabsf(x), s = x * x;
  const float small = size + size * s * (0.16666716f + s * (8.330274e-3f + s * 2.0372833e-4f));
  return __builtin_copysignf(size < 1 ? small : halved - 0.25f * offload_reciprocal(halved), x);
}

OFFLOAD_INLINE float offload_math_tanhf(float x) {
  const float size = __builtin_fabsf(x), s = x * x;
  const float series = -0.33332598f + s * (0.13313127f + s * (-5.221223e-2f + s * 1.56132e-2f));
  const float large = 1 - 2 * offload_reciprocal(offload_quick_exp2(2 * OFFLOAD_LOG2_E * size) + 1);
  return __builtin_copysignf(size < 0.6f ? size + size * (s * series) : large, x);
}

/* From 1 on, the polynomial is log2(erfc x). From 4 on, erf rounds to 1. */
OFFLOAD_INLINE float offload_math_erff(float x) {
  const float size = __builtin_fabsf(x), s = x * x, t = (size > 4 ? 4 : size) - 1;
  float small = -2.6853347e-2f + s * (5.187162e-3f + s * (-7.997853e-4f + s * 7.806903e-5f));
  small = 0.12837917f + s * (-0.37612626f + s * (0.11283579f + s * small));
  float large = -5.9698768e-2f + t * (1.39460135e-2f + t * (-2.3766863e-3f + t * 1.954663e-4f));
  large = -2.6684167f + t * (-3.8072214f + t * (-1.2164017f + t * large));
  return __builtin_copysignf(size < 1 ? size + size * small : 1 - offload_quick_exp2(large), x);
}

/* Returns the f for which x is 2^exponent (1 + f), with 1 + f between the roots of 1/2 and 2. */
OFFLOAD_INLINE float offload_split(float x, float *exponent) {
  const bool is_subnormal = x < 0x1p-126f;
  const uint32_t root_half = 0x3f3504f3, bits = offload_bits(is_subnormal ? x * 0x1p23f : x);
  const int32_t power = (int32_t)(bits - root_half) >> 23;
  *exponent = (float)power - (is_subnormal ? 23 : 0);
  return offload_float(bits - ((uint32_t)power << 23)) - 1;
}

/* ln(1 + f) - f, for an f from `offload_split`. */
OFFLOAD_INLINE float offload_log_excess(float f) {
  float series = 0.14180936f + f * (-0.13245289f + f * (0.12910962f + f * -7.624563e-2f));
  series = -0.25001603f + f * (0.20002007f + f * (-0.16608667f + f * series));
  return f * f * (-0.49999988f + f * (0.33333325f + f * series));
}

/* `result`, or the logarithm of an x that is not positive and finite. */
OFFLOAD_INLINE float offload_log_of_any(float x, float result) {
  result = x < __builtin_inff() ? result : x;
  result = x < 0 ? __builtin_nanf("") : result;
  return x == 0 ? -__builtin_inff() : result;
}

/* NVIDIA's instruction has a small absolute error, but near 1 not a small relative one. */
#if defined(__AMDGPU__)
OFFLOAD_INLINE float offload_math_logf(float x) { return __builtin_logf(x); }
OFFLOAD_INLINE float offload_math_log2f(float x) { return __builtin_log2f(x); }
OFFLOAD_INLINE float offload_math_log10f(float x) { return __builtin_log10f(x); }
#else
OFFLOAD_INLINE float offload_math_logf(float x) {
  float exponent;
  const float f = offload_split(x, &exponent);
  return offload_log_of_any(x, exponent * OFFLOAD_LN_2 + (f + offload_log_excess(f)));
}

OFFLOAD_INLINE float offload_math_log2f(float x) {
  float exponent;
  const float f = offload_split(x, &exponent);
  return offload_log_of_any(x, exponent + (f + offload_log_excess(f)) * OFFLOAD_LOG2_E);
}

OFFLOAD_INLINE float offload_math_log10f(float x) {
  float exponent;
  const float f = offload_split(x, &exponent), log10_e = 0.434294482f;
  const float low = exponent * 4.605039e-6f + offload_log_excess(f) * log10_e;
  return offload_log_of_any(x, exponent * 0x1.344p-2f + (f * log10_e + low));
}
#endif

/* `lost` makes up for the rounding of 1 + x. */
OFFLOAD_INLINE float offload_math_log1pf(float x) {
  float exponent;
  const float sum = 1 + x, split = offload_split(sum, &exponent), f = exponent == 0 ? x : split;
  const float lost = exponent == 0 ? 0 : (x - (sum - 1)) * offload_reciprocal(sum);
  const float low = exponent * OFFLOAD_LN_2_LOW + lost + offload_log_excess(f);
  return offload_log_of_any(sum, x == 0 ? x : exponent * OFFLOAD_LN_2_HIGH + (f + low));
}

/* The rest needs `double`, which is slow on most GPUs. */
#if !defined(OFFLOAD_GPU)

typedef union {
  double number;
  uint64_t bits;
} offload_double;

/* The nearest integer. `low_bits` gets its low 32 bits. */
OFFLOAD_INLINE double offload_round(double x, uint32_t *low_bits) {
  const offload_double rounded = {x + 0x1.8p52};
  *low_bits = (uint32_t)rounded.bits;
  return rounded.number - 0x1.8p52;
}

/* Returns |x| less the nearest multiple of pi / 2, and counts those in `quarters`.
 *
 * 2 / pi is cut into parts of 28 bits, whose products with a float are exact. Those that give only
 * whole turns are left out. Two more parts and the rest then suffice for any float. */
OFFLOAD_INLINE float offload_reduce_angle(float x, uint32_t *quarters) {
  const double size = __builtin_fabsf(x);
#define OFFLOAD_PART(a, b, c, d) (size < 0x1p53 ? a : size < 0x1p81 ? b : size < 0x1p109 ? c : d)
  double high =
      size * OFFLOAD_PART(0x1.45f306cp-1, 0x1.c9c882ap-29, 0x1.4fe13a8p-59, 0x1.f47d4dp-86);
  const double middle =
      size * OFFLOAD_PART(0x1.c9c882ap-29, 0x1.4fe13a8p-59, 0x1.f47d4dp-86, 0x1.bb81b6cp-113);
  const double low = size * OFFLOAD_PART(0x1.4fe13abe8fa9ap-59, 0x1.f47d4d377036ep-86,
                                         0x1.bb81b6c52b328p-113, 0x1.4acc9e21c821p-143);
#undef OFFLOAD_PART
  high -= 4 * __builtin_rint(high * 0.25);
  const double whole = offload_round(high + middle + low, quarters);
  return (float)((high - whole + middle + low) * 1.5707963267948966);
}

/* The sine of `angle` plus so many quarter turns. */
OFFLOAD_INLINE float offload_turned_sine(float angle, uint32_t quarters) {
  const float s = angle * angle;
  const float sine = angle + angle * s * (-0.16666655f + s * (8.332189e-3f + s * -1.9518285e-4f));
  const float cosine =
      1 + s * (-0.5f + s * (4.1666646e-2f + s * (-1.3887311e-3f + s * 2.4432562e-5f)));
  return offload_float(offload_bits(quarters & 1 ? cosine : sine) ^ (quarters & 2) << 30);
}

OFFLOAD_INLINE float offload_math_sinf(float x) {
  uint32_t quarters;
  const float angle = offload_reduce_angle(x, &quarters);
  return offload_turned_sine(angle, quarters ^ (offload_bits(x) >> 31 << 1));
}

OFFLOAD_INLINE float offload_math_cosf(float x) {
  uint32_t quarters;
  const float angle = offload_reduce_angle(x, &quarters);
  return offload_turned_sine(angle, quarters + 1);
}

OFFLOAD_INLINE float offload_math_tanf(float x) {
  return offload_math_sinf(x) / offload_math_cosf(x);
}

/* 2^(y log2 |x|) by Taylor series, so closely that an exact result comes out exact. */
OFFLOAD_INLINE float offload_math_powf(float x, float y) {
  if (__builtin_constant_p(y) && y == 2)
    return x * x;
  float exponent;
  const float size = __builtin_fabsf(x);
  const double f = offload_split(size, &exponent), z = f / (2 + f), s = z * z;
  const double tail = 1. / 9 + s * (1. / 11 + s * (1. / 13));
  const double atanh_z = z + z * s * (1. / 3 + s * (1. / 5 + s * (1. / 7 + s * tail)));
  double t = y * ((double)offload_log_of_any(size, exponent) + atanh_z * 2.8853900817779268);
  t = t < -160 ? -160 : t;
  t = t > 130 ? 130 : t;
  uint32_t n;
  const double r = (t - offload_round(t, &n)) * 0.6931471805599453;
  double power = 1. / 120 + r * (1. / 720 + r * (1. / 5040 + r * (1. / 40320)));
  power = 1 + r * (1 + r * (1. / 2 + r * (1. / 6 + r * (1. / 24 + r * power))));
  float result = (float)(power * (offload_double){.bits = (uint64_t)(n + 1023) << 52}.number);

  const bool is_whole = __builtin_rintf(y) == y;
  const bool is_odd = is_whole & (__builtin_rintf(y * 0.5f) * 2 != y);
  result = (size == 1) & (y == y) ? 1 : result;
  result = offload_float(offload_bits(result) | (offload_bits(x) & (is_odd ? 1u << 31 : 0)));
  result = (x < 0) & (size < __builtin_inff()) & !is_whole ? __builtin_nanf("") : result;
  return (y == 0) | (x == 1) ? 1 : result;
}

#endif
