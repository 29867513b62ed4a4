//! What `std` leaves to the C library. `offload-compiler` calls these in its place.

macro_rules! export {
    ($($name:ident($($argument:ident),*) = $single:ident;)*) => {$(
        #[unsafe(export_name = concat!("__offload_math_", stringify!($name)))]
        extern "C" fn $name($($argument: f64),*) -> f64 {
            libm::$name($($argument),*)
        }

        #[unsafe(export_name = concat!("__offload_math_", stringify!($single)))]
        extern "C" fn $single($($argument: f32),*) -> f32 {
            libm::$single($($argument),*)
        }
    )*};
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
