//! Results with more precision and range than a `double` has, and distances from them.

use std::ffi::c_int;

use crate::generator::types::Type;

/// The number `(high + low) * 2^exponent`. `high` is zero, not finite, or from 0.5 to 1 in size.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Reference {
    high: f64,
    low: f64,
    exponent: c_int,
}

pub type Function = extern "C" fn(f64, f64) -> Reference;

// SAFETY: `reference.c` and the C library define these, with these types.
unsafe extern "C" {
    safe static reference_digits: c_int;
    safe fn ldexp(x: f64, exponent: c_int) -> f64;
}

/// The function of that name in `reference.c`.
macro_rules! reference {
    ($name:ident) => {{
        // SAFETY: `reference.c` defines each of its functions so, for all arguments.
        unsafe extern "C" {
            #[link_name = concat!("reference_", stringify!($name))]
            safe fn function(x: f64, y: f64) -> $crate::math::reference::Reference;
        }
        function
    }};
}
pub(super) use reference;

/// The bits of a `long double`'s significand.
pub fn digits() -> c_int {
    reference_digits
}

impl Reference {
    pub fn rounded(self, ty: Type) -> f64 {
        ty.float(ty.round(ldexp(self.high, self.exponent)))
    }

    /// How far `found` is off, in units of the last place of this number in the type `ty`. It is
    /// infinite if the sign is wrong, or if a zero, an infinity or a NaN is the exact result and
    /// `found` is another.
    pub fn error(self, found: f64, ty: Type) -> f64 {
        let (digits, min_exponent, max_exponent) = match ty.bits() {
            32 => (f32::MANTISSA_DIGITS, f32::MIN_EXP, f32::MAX_EXP),
            _ => (f64::MANTISSA_DIGITS, f64::MIN_EXP, f64::MAX_EXP),
        };
        let is_same = |x: f64| ty.pack(ty.round(found)) == ty.pack(ty.round(x));
        let is_special =
            self.high == 0.0 || !self.high.is_finite() || self.exponent > max_exponent + 1;
        if is_special || found.is_nan() || found.signum() != self.high.signum() {
            return if is_same(self.rounded(ty)) {
                0.0
            } else {
                f64::INFINITY
            };
        }
        if found.is_infinite() && self.exponent > max_exponent {
            return 0.0;
        }
        let unit = self.exponent.clamp(min_exponent, max_exponent) - digits as c_int;
        // An infinity stands for the first power of two that is too large.
        let found = match found.is_infinite() {
            true => ldexp(found.signum(), max_exponent - unit),
            false => ldexp(found, -unit),
        };
        let [high, low] = [self.high, self.low].map(|part| ldexp(part, self.exponent - unit));
        (found - high - low).abs()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_in_units_of_the_last_place() {
        let (divide, float): (Function, _) = (reference!(divide), Type::Float(32));
        let least = f64::from(f32::from_bits(1));
        for (x, y, found, error) in [
            (3.0, 2.0, 1.5, 0.0),
            (3.0, 2.0, 1.5f32.next_up().next_up().into(), 2.0),
            (5.0 * least, 2.0, 0.0, 2.5),
            (-least, 4.0, -0.0, 0.25),
            (-least, 4.0, 0.0, f64::INFINITY),
            (0.0, 1.0, least, f64::INFINITY),
            (-0.0, 1.0, 0.0, f64::INFINITY),
            (0.0, 0.0, f64::NAN, 0.0),
            (0.0, 0.0, 1.0, f64::INFINITY),
            (1.0, 1.0, f64::NAN, f64::INFINITY),
            (f32::MAX.into(), 1.0, f64::INFINITY, 1.0),
            (f32::MAX.into(), 0.5, f64::INFINITY, 0.0),
            (1e300, 1.0, f32::MAX.into(), f64::INFINITY),
        ] {
            assert_eq!(
                divide(x, y).error(found, float),
                error,
                "{x} / {y} = {found}"
            );
        }
        let third = divide(1.0, 3.0).error(1.0 / 3.0, Type::Float(64));
        assert!(
            digits() < 64 || (third - 1.0 / 3.0).abs() < 0.001,
            "{third}"
        );
    }
}
