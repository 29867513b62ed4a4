//! Exponentials and logarithms from polynomials, with no table and no branch.
//!
//! Each polynomial is a minimax fit, whose relative error is under 2^-26.

use core::f32::consts::{FRAC_1_SQRT_2, LN_2, LOG2_E};

/// The logarithm of 2 in two parts. The first times a whole number up to 256 is exact.
const LN_2_HIGH: f32 = 45426.0 / 65536.0;
const LN_2_LOW: f32 = (core::f64::consts::LN_2 - LN_2_HIGH as f64) as f32;

/// `a * b + c`. It is fused only on a GPU, because a processor without FMA would call a function.
#[inline(always)]
pub(crate) fn mul_add(a: f32, b: f32, c: f32) -> f32 {
    #[cfg(offload_gpu)]
    return crate::gpu::__offload_fma(a, b, c);
    #[cfg(not(offload_gpu))]
    return a * b + c;
}

/// The highest power's coefficient comes first.
macro_rules! polynomial {
    ($x:expr; $first:literal $(, $rest:literal)*) => {{
        let sum = $first;
        $(let sum = $crate::elementary::mul_add(sum, $x, $rest);)*
        sum
    }};
}
#[cfg(offload_gpu)]
pub(crate) use polynomial;

/// The whole number that is nearest to `x`, which is below 2^22 in size, in both types.
#[inline(always)]
fn nearest(x: f32) -> (f32, i32) {
    const NO_FRACTION: f32 = (3 << 22) as f32;
    let sum = x + NO_FRACTION;
    let whole = sum.to_bits().wrapping_sub(NO_FRACTION.to_bits());
    (sum - NO_FRACTION, whole as i32)
}

#[inline(always)]
fn power_of_two(exponent: i32) -> f32 {
    f32::from_bits((exponent.wrapping_add(127) as u32) << 23)
}

/// `x` times 2 to the `exponent`. It takes two steps, so that the result can be infinite or subnormal.
#[inline(always)]
fn scale(x: f32, exponent: i32) -> f32 {
    x * power_of_two(exponent >> 1) * power_of_two(exponent - (exponent >> 1))
}

/// `e^r - 1`, for an `r` up to half of ln 2 in size.
#[inline(always)]
fn small_exp_m1(r: f32) -> f32 {
    // The CPU computes the two halves at once.
    let square = r * r;
    let high = mul_add(square, 0.001388251, polynomial!(r; 0.00836658, 0.0416672));
    let low = polynomial!(r; 0.16666543, 0.49999997);
    r + mul_add(square * square, high, square * low)
}

#[inline(always)]
pub fn exp(x: f32) -> f32 {
    let x = x.clamp(-105.0, 89.0);
    let (n, exponent) = nearest(x * LOG2_E);
    let r = mul_add(n, -LN_2_LOW, mul_add(n, -LN_2_HIGH, x));
    scale(1.0 + small_exp_m1(r), exponent)
}

#[inline(always)]
pub fn exp2(x: f32) -> f32 {
    let x = x.clamp(-152.0, 129.0);
    let (n, exponent) = nearest(x);
    scale(1.0 + small_exp_m1((x - n) * LN_2), exponent)
}

#[inline(always)]
pub fn tanh(x: f32) -> f32 {
    // From 9.1 on it rounds to 1.
    let size = x.abs().clamp(0.0, 10.0);
    let (n, exponent) = nearest(size * (2.0 * LOG2_E));
    let (power, r) = (power_of_two(exponent), mul_add(n, -LN_2, size + size));
    let exp_m1 = mul_add(power, small_exp_m1(r), power - 1.0);
    (exp_m1 / (exp_m1 + 2.0)).copysign(x)
}

/// Calls `combine` with an `n` and an `l` for which `ln x` is `n * ln 2 + l`.
#[inline(always)]
fn logarithm(x: f32, combine: impl Fn(f32, f32) -> f32) -> f32 {
    let is_subnormal = x < f32::MIN_POSITIVE;
    let bits = (x * if is_subnormal { power_of_two(23) } else { 1.0 }).to_bits();
    // What is left of `x` lies between the square roots of a half and of 2.
    let exponent = bits.wrapping_sub(FRAC_1_SQRT_2.to_bits()) as i32 >> 23;
    let f = f32::from_bits(bits.wrapping_sub((exponent as u32) << 23)) - 1.0;
    let rest = polynomial!(f; -0.07621856, 0.12904494, -0.13242985, 0.14181814, -0.16609082,
        0.20001975, -0.25001583, 0.33333325, -0.49999988);
    let n = exponent as f32 - if is_subnormal { 23.0 } else { 0.0 };
    let ordinary = combine(n, mul_add(f * f, rest, f));
    let unbounded = if x == 0.0 { f32::NEG_INFINITY } else { x };
    let special = if x < 0.0 { f32::NAN } else { unbounded };
    if (x > 0.0) & (x < f32::INFINITY) {
        ordinary
    } else {
        special
    }
}

#[inline(always)]
pub fn ln(x: f32) -> f32 {
    logarithm(x, |n, l| mul_add(n, LN_2_HIGH, mul_add(n, LN_2_LOW, l)))
}

#[inline(always)]
pub fn log2(x: f32) -> f32 {
    logarithm(x, |n, l| mul_add(l, LOG2_E, n))
}
