//! The three instructions around the Newton-Raphson steps of a division.
//!
//! `v_div_scale` scales the denominator, the numerator or both, so that no step meets a subnormal.
//! If that changes the quotient it sets a flag, and `v_div_fmas` scales the quotient back.
//!
//! As printed, the guides' pseudocode would divide wrongly, and three places differ from it:
//! `v_div_fmas` undoes the whole factor, in either direction; a huge denominator is scaled down
//! where the quotient is subnormal; and it is the quotient whose exponent shows an overflow.

use super::arithmetic::Inputs;
use crate::float::Format;

/// The power of two by which an operand is scaled.
fn factor(format: Format) -> i32 {
    if format == Format::F64 { 128 } else { 64 }
}

/// The exponent's field.
fn exponent(format: Format, bits: i128) -> i32 {
    ((bits as u64 & format.infinity()) >> format.fraction_bits()) as i32
}

fn bias(format: Format) -> i32 {
    exponent(format, format.infinity().into()) / 2
}

/// The operands are the one to scale, the denominator and the numerator.
pub(super) fn scale(it: &Inputs) -> i128 {
    let (format, denominator, numerator) = (it.format, it.y(), it.z());
    if denominator == 0.0 || numerator == 0.0 {
        return it.round(f64::NAN);
    }
    let is_tiny = |value: f64| value.abs() < format.decode(1 << format.fraction_bits());
    let (gap, tiny_exponent) = match format {
        Format::F64 => (768, 53),
        _ => (96, 23),
    };
    let (of_denominator, of_numerator) = match () {
        _ if exponent(format, it.c) - exponent(format, it.b) >= gap => (1, 0),
        _ if is_tiny(denominator) => (1, 1),
        _ if is_tiny(denominator.recip()) && is_tiny(numerator / denominator) => (-1, 0),
        _ if is_tiny(denominator.recip()) => (-1, -1),
        _ if is_tiny(numerator / denominator) => (0, 1),
        _ if exponent(format, it.c) <= tiny_exponent => (1, 1),
        _ => (0, 0),
    };
    let steps = match it.x() == denominator {
        true => of_denominator,
        false => of_numerator,
    };
    let scaled = format.scale(it.x(), steps * factor(format), it.rounding);
    i128::from(of_denominator != of_numerator) << format.bits() | i128::from(scaled)
}

/// The last operand is the quotient so far, which is either huge or tiny if it was scaled.
pub(super) fn fmas(it: &Inputs) -> i128 {
    let format = it.format;
    let power = match (it.flag, exponent(format, it.c) > bias(format)) {
        (false, _) => 0,
        (true, true) => factor(format),
        (true, false) => -factor(format),
    };
    let terms = [it.x(), it.y(), it.z()];
    format.scaled_fma(terms, power, it.rounding).into()
}

/// The operands are the quotient, the denominator and the numerator.
pub(super) fn fixup(it: &Inputs) -> i128 {
    let (format, denominator, numerator) = (it.format, it.y().abs(), it.z().abs());
    let least_gap = -bias(format) - format.fraction_bits() as i32;
    let magnitude = match () {
        _ if numerator.is_nan() => return it.c | i128::from(format.quiet()),
        _ if denominator.is_nan() => return it.b | i128::from(format.quiet()),
        _ if (numerator / denominator).is_nan() => return it.round(-f64::NAN),
        _ if denominator == 0.0 || numerator.is_infinite() => format.infinity(),
        _ if denominator.is_infinite() || numerator == 0.0 => 0,
        _ if exponent(format, it.c) - exponent(format, it.b) < least_gap => 0,
        _ if !it.x().is_finite() => format.infinity(),
        _ => it.a as u64 & !format.sign(),
    };
    ((it.b ^ it.c) as u64 & format.sign() | magnitude).into()
}
