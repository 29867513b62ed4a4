//! What `std` leaves to the C library. `offload-compiler` calls these in its place.

use core::f32::consts::{LN_2, LOG2_E};

use crate::elementary::{mul_add, polynomial};
use crate::gpu::{__offload_exp2, __offload_reciprocal};

/// The functions of an `f32`. Those that are common use the hardware's approximations.
mod single {
    pub use libm::*;

    pub use super::{exp as expf, exp2 as exp2f, tanh as tanhf};
    pub use crate::elementary::{ln as logf, log2 as log2f};
}

pub fn exp2(x: f32) -> f32 {
    __offload_exp2(x)
}

pub fn exp(x: f32) -> f32 {
    const LN_2_REST: f32 = (core::f64::consts::LN_2 - LN_2 as f64) as f32;
    let exponent = x * LOG2_E;
    // What rounding the exponent has lost.
    let lost = mul_add(exponent, -LN_2_REST, mul_add(exponent, -LN_2, x));
    let power = exp2(exponent);
    let corrected = mul_add(power, lost, power);
    // An infinity on the way leaves nothing to correct.
    if corrected.is_nan() { power } else { corrected }
}

pub fn tanh(x: f32) -> f32 {
    let (size, square) = (x.abs(), x * x);
    let rest =
        polynomial!(square; -0.005717045, 0.020650588, -0.053743497, 0.13331491, -0.33333284);
    let near_zero = mul_add(rest * square, size, size);
    let power = exp2(size * (2.0 * LOG2_E));
    let elsewhere = mul_add(__offload_reciprocal(power + 1.0), -2.0, 1.0);
    (if size < 0.625 { near_zero } else { elsewhere }).copysign(x)
}

macro_rules! export {
    ($($name:ident($($argument:ident),*) = $single:ident;)*) => {$(const _: () = {
        #[unsafe(export_name = concat!("__offload_math_", stringify!($name)))]
        extern "C" fn $name($($argument: f64),*) -> f64 {
            libm::$name($($argument),*)
        }

        #[unsafe(export_name = concat!("__offload_math_", stringify!($single)))]
        extern "C" fn $single($($argument: f32),*) -> f32 {
            single::$single($($argument),*)
        }
    };)*};
}

export! {
    sin(x) = sinf; cos(x) = cosf; tan(x) = tanf;
    asin(x) = asinf; acos(x) = acosf; atan(x) = atanf; atan2(y, x) = atan2f;
    sinh(x) = sinhf; cosh(x) = coshf; tanh(x) = tanhf;
    asinh(x) = asinhf; acosh(x) = acoshf; atanh(x) = atanhf;
    exp(x) = expf; exp2(x) = exp2f; expm1(x) = expm1f;
    log(x) = logf; log2(x) = log2f; log10(x) = log10f; log1p(x) = log1pf;
    pow(x, y) = powf; cbrt(x) = cbrtf; hypot(x, y) = hypotf; fmod(x, y) = fmodf;
}

macro_rules! powi {
    ($($symbol:literal $name:ident: $T:ty),*) => {$(
        #[unsafe(export_name = $symbol)]
        extern "C" fn $name(mut base: $T, exponent: i32) -> $T {
            let (mut power, mut bits) = (1.0, exponent.unsigned_abs());
            while bits != 0 {
                power *= if bits & 1 == 1 { base } else { 1.0 };
                (base, bits) = (base * base, bits >> 1);
            }
            if exponent < 0 { 1.0 / power } else { power }
        }
    )*};
}
powi!("__offload_library_powi" powi: f64, "__offload_library_powif" powif: f32);

/// # Safety
///
/// Both are valid for `len` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn __offload_library_memcmp(a: *const u8, b: *const u8, len: usize) -> i32 {
    // SAFETY: the caller's promise.
    let mut differences =
        (0..len).map(|at| unsafe { i32::from(*a.add(at)) - i32::from(*b.add(at)) });
    differences.find(|difference| *difference != 0).unwrap_or(0)
}
