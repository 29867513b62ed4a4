//! Floating-point arithmetic.
//!
//! An `.approx` instruction gives the correctly rounded result, or nearly so, where a GPU's may be
//! off by the few units in the last place that PTX allows.

use super::{Computation, single};
use crate::float::{Format, Rounding};
use crate::ptx::modifiers::{Modifiers, Type};

/// What happens to a format's values on their way into and out of an instruction.
#[derive(Clone, Copy)]
pub(super) struct Rules {
    pub format: Format,
    pub flushes: bool,
    pub saturates: bool,
    pub rectifies: bool,
}

impl Rules {
    pub fn take(modifiers: &mut Modifiers, format: Format) -> Self {
        Self {
            format,
            flushes: modifiers.take("ftz"),
            saturates: modifiers.take("sat"),
            rectifies: modifiers.take("relu"),
        }
    }

    #[inline]
    pub fn read(self, bits: u64) -> f64 {
        self.format.decode(self.flush(bits))
    }

    #[inline]
    fn flush(self, bits: u64) -> u64 {
        if self.flushes {
            self.format.flush(bits)
        } else {
            bits
        }
    }

    #[inline]
    pub fn write(self, bits: u64) -> u64 {
        let format = self.format;
        match format.is_nan(bits) {
            true if self.saturates => 0,
            true if format == Format::F64 => bits | format.quiet(),
            // The narrower formats have one NaN.
            true => format.sign() - 1,
            _ if bits & format.sign() != 0 && (self.saturates || self.rectifies) => 0,
            _ if self.saturates => self.flush(bits).min(format.encode(1.0, Rounding::Up)),
            _ => self.flush(bits),
        }
    }
}

pub(super) fn decode(
    opcode: &str,
    modifiers: &mut Modifiers,
    ty: Type,
    sources: usize,
) -> Option<Computation> {
    match ty {
        Type::Float(format) => scalar(opcode, modifiers, format, sources),
        Type::Pair(format) => {
            let half = scalar(opcode, modifiers, format, sources)?;
            Some(single(move |sources| {
                let part = |shift: u32| {
                    (half(sources.map(|it| it >> shift & 0xFFFF))[0] & 0xFFFF) << shift
                };
                part(0) | part(16)
            }))
        }
        _ => None,
    }
}

fn scalar(
    opcode: &str,
    modifiers: &mut Modifiers,
    format: Format,
    sources: usize,
) -> Option<Computation> {
    let rules = Rules::take(modifiers, format);
    let rounding = modifiers.take_rounding("").unwrap_or_default();
    let is_approximate = modifiers.take("approx");
    let (read, write) = (move |bits| rules.read(bits), move |bits| rules.write(bits));
    let approximation = |function: fn(f64) -> f64| {
        // These keep only the high half of a double, in the source and in the result.
        let kept = match (format, rules.flushes) {
            (Format::F64, true) => !0 << 32,
            _ => !0,
        };
        single(move |[a, ..]| write(format.encode(function(read(a & kept)), rounding)) & kept)
    };
    Some(match opcode {
        "add" => single(move |[a, b, ..]| write(format.add(read(a), read(b), rounding))),
        "sub" => single(move |[a, b, ..]| write(format.add(read(a), -read(b), rounding))),
        "mul" => single(move |[a, b, ..]| write(format.mul(read(a), read(b), rounding))),
        "fma" | "mad" => {
            single(move |[a, b, c, _]| write(format.fma(read(a), read(b), read(c), rounding)))
        }
        "div" if is_approximate => single(move |[a, b, ..]| {
            // It multiplies by a reciprocal, which is flushed to zero.
            let b = read(b);
            let b = if b.abs() > 2_f64.powi(126) {
                b * f64::INFINITY
            } else {
                b
            };
            write(format.div(read(a), b, rounding))
        }),
        "div" => {
            modifiers.take("full");
            single(move |[a, b, ..]| write(format.div(read(a), read(b), rounding)))
        }
        "rcp" if is_approximate => approximation(f64::recip),
        "rcp" => single(move |[a, ..]| write(format.div(1.0, read(a), rounding))),
        "sqrt" => single(move |[a, ..]| write(format.sqrt(read(a), rounding))),
        "rsqrt" => approximation(|a| a.sqrt().recip()),
        "sin" => approximation(f64::sin),
        "cos" => approximation(f64::cos),
        "tanh" => approximation(f64::tanh),
        "lg2" => approximation(f64::log2),
        "ex2" => approximation(f64::exp2),
        "abs" => single(move |[a, ..]| write(a & (format.sign() - 1))),
        "neg" => single(move |[a, ..]| write(Type::Float(format).truncate(a ^ format.sign()))),
        "copysign" => single(move |[a, b, ..]| a & format.sign() | b & (format.sign() - 1)),
        "min" | "max" if sources == 2 => {
            let (is_max, keeps_nan) = (opcode == "max", modifiers.take("NaN"));
            single(move |[a, b, ..]| {
                let (a, b) = (read(a), read(b));
                let takes_first = match (a.is_nan(), b.is_nan()) {
                    (false, false) => a.total_cmp(&b).is_gt() == is_max,
                    (first_is_nan, _) => first_is_nan == keeps_nan,
                };
                write(format.encode(if takes_first { a } else { b }, rounding))
            })
        }
        "testp" => {
            let test = modifiers.take_with(class)?;
            single(move |[a, ..]| test(read(a), format.decode(format.flush(a))).into())
        }
        _ => return None,
    })
}

/// A test of a value, which is also given flushed.
fn class(name: &str) -> Option<fn(f64, f64) -> bool> {
    Some(match name {
        "finite" => |value, _| value.is_finite(),
        "infinite" => |value, _| value.is_infinite(),
        "number" => |value, _| !value.is_nan(),
        "notanumber" => |value, _| value.is_nan(),
        // Zero counts as normal.
        "normal" => |value, flushed| value.is_finite() && value == flushed,
        "subnormal" => |value, flushed| value.is_finite() && value != flushed,
        _ => return None,
    })
}
