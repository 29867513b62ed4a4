//! What no GPU does with 128 bits. `offload-compiler` calls these in place of LLVM's instructions.
#![allow(improper_ctypes_definitions, reason = "only LLVM calls them")]

/// The quotient and the remainder. rustc has checked the divisor.
#[inline(always)]
fn divide(mut rest: u128, divisor: u128) -> (u128, u128) {
    let mut quotient = 0;
    for place in (0..=divisor.leading_zeros().saturating_sub(rest.leading_zeros())).rev() {
        let fits = divisor << place <= rest;
        rest -= if fits { divisor << place } else { 0 };
        quotient = quotient << 1 | u128::from(fits);
    }
    (quotient, rest)
}

#[inline(always)]
fn with_sign(magnitude: u128, is_negative: bool) -> i128 {
    (if is_negative {
        magnitude.wrapping_neg()
    } else {
        magnitude
    })
    .cast_signed()
}

#[unsafe(no_mangle)]
extern "C" fn __offload_library_udiv(a: u128, b: u128) -> u128 {
    divide(a, b).0
}

#[unsafe(no_mangle)]
extern "C" fn __offload_library_urem(a: u128, b: u128) -> u128 {
    divide(a, b).1
}

#[unsafe(no_mangle)]
extern "C" fn __offload_library_sdiv(a: i128, b: i128) -> i128 {
    with_sign(divide(a.unsigned_abs(), b.unsigned_abs()).0, a ^ b < 0)
}

#[unsafe(no_mangle)]
extern "C" fn __offload_library_srem(a: i128, b: i128) -> i128 {
    with_sign(divide(a.unsigned_abs(), b.unsigned_abs()).1, a < 0)
}

macro_rules! conversions {
    ($T:ty, $suffix:literal) => {
        const _: () = {
            const HALF: $T = (1u128 << 64) as $T;

            #[unsafe(export_name = concat!("__offload_library_uitofp", $suffix))]
            extern "C" fn from_unsigned(value: u128) -> $T {
                let dropped = 64 - ((value >> 64) as u64).leading_zeros();
                // The lowest bit stands for all that are dropped, so that a tie is a true one.
                let kept = (value >> dropped) as u64 | u64::from(value.trailing_zeros() < dropped);
                let scale = (1u64 << (dropped / 2)) as $T * (1u64 << dropped.div_ceil(2)) as $T;
                kept as $T * scale
            }

            #[unsafe(export_name = concat!("__offload_library_sitofp", $suffix))]
            extern "C" fn from_signed(value: i128) -> $T {
                let magnitude = from_unsigned(value.unsigned_abs());
                if value < 0 { -magnitude } else { magnitude }
            }

            #[unsafe(export_name = concat!("__offload_library_fptoui", $suffix))]
            extern "C" fn to_unsigned(value: $T) -> u128 {
                let high = (value * const { 1.0 / HALF }) as u64;
                let low = if high == u64::MAX {
                    high
                } else {
                    (value - high as $T * HALF) as u64
                };
                u128::from(high) << 64 | u128::from(low)
            }

            #[unsafe(export_name = concat!("__offload_library_fptosi", $suffix))]
            extern "C" fn to_signed(value: $T) -> i128 {
                let limit = i128::MAX.cast_unsigned() + u128::from(value < 0.0);
                with_sign(to_unsigned(value.abs()).min(limit), value < 0.0)
            }
        };
    };
}
conversions!(f32, "f");
conversions!(f64, "");
