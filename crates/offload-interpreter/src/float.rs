//! IEEE 754 arithmetic in every format and rounding mode.
//!
//! Operands are `f64`, which holds each format's values exactly. A result is computed on integers
//! and rounded once, to the bits of its format. Which NaN comes out is for the caller to decide.

#[cfg(test)]
mod tests;

/// A binary floating-point format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    F16,
    Bf16,
    F32,
    F64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Rounding {
    #[default]
    NearestEven,
    TowardZero,
    Down,
    Up,
}

/// `±mantissa * 2^exponent`. If bits were lost, the mantissa is odd and far longer than a format's.
#[derive(Clone, Copy)]
struct Unrounded {
    negative: bool,
    mantissa: u128,
    exponent: i32,
}

impl Format {
    pub const fn bits(self) -> u32 {
        match self {
            Self::F16 | Self::Bf16 => 16,
            Self::F32 => 32,
            Self::F64 => 64,
        }
    }

    pub const fn fraction_bits(self) -> u32 {
        match self {
            Self::F16 => 10,
            Self::Bf16 => 7,
            Self::F32 => 23,
            Self::F64 => 52,
        }
    }

    pub const fn sign(self) -> u64 {
        1 << (self.bits() - 1)
    }

    pub const fn infinity(self) -> u64 {
        self.sign() - (1 << self.fraction_bits())
    }

    /// The bit that makes a NaN quiet.
    pub const fn quiet(self) -> u64 {
        1 << (self.fraction_bits() - 1)
    }

    /// The weight of the smallest subnormal, as a power of two.
    const fn least_exponent(self) -> i32 {
        let bias = (self.infinity() >> (self.fraction_bits() + 1)) as i32;
        1 - bias - self.fraction_bits() as i32
    }

    pub const fn is_nan(self, bits: u64) -> bool {
        bits & (self.sign() - 1) > self.infinity()
    }

    /// Turns a subnormal into a zero of its sign.
    pub const fn flush(self, bits: u64) -> u64 {
        match bits & self.infinity() {
            0 => bits & self.sign(),
            _ => bits,
        }
    }

    /// The value of the low bits of `bits`.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::Bf16 => f32::from_bits((bits as u32) << 16).into(),
            Self::F16 => {
                let widened = (bits & 0x8000) << 48 | (bits & 0x7FFF) << 42;
                match bits & 0x7C00 {
                    0x7C00 => f64::from_bits(widened | Self::F64.infinity()),
                    // The factor is the difference between the formats' biases.
                    _ => f64::from_bits(widened) * f64::from_bits((1023 + 1008) << 52),
                }
            }
        }
    }

    #[inline]
    pub fn encode(self, value: f64, rounding: Rounding) -> u64 {
        let sign = self.sign() * u64::from(value.is_sign_negative());
        match (self, rounding) {
            (Self::F64, _) => value.to_bits(),
            (Self::F32, Rounding::NearestEven) => (value as f32).to_bits().into(),
            _ if value.is_nan() => sign | self.infinity() | self.quiet(),
            _ if value.is_infinite() => sign | self.infinity(),
            _ => self.round(Unrounded::of(value), rounding),
        }
    }

    pub fn encode_integer(self, value: i128, rounding: Rounding) -> u64 {
        let exact = Unrounded {
            negative: value < 0,
            mantissa: value.unsigned_abs(),
            exponent: 0,
        };
        self.round(exact, rounding)
    }

    #[inline]
    pub fn add(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        match rounding {
            // For one of the basic operations, rounding through `f64` changes no narrower result.
            Rounding::NearestEven => self.encode(a + b, rounding),
            _ => self.fma(a, 1.0, b, rounding),
        }
    }

    #[inline]
    pub fn mul(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if rounding == Rounding::NearestEven || !(a.is_finite() && b.is_finite()) {
            return self.encode(a * b, rounding);
        }
        self.round(Unrounded::product(a, b), rounding)
    }

    /// `a * b + c`, rounded once.
    #[inline]
    pub fn fma(self, a: f64, b: f64, c: f64, rounding: Rounding) -> u64 {
        match (self, rounding) {
            (Self::F32, Rounding::NearestEven) => {
                (a as f32).mul_add(b as f32, c as f32).to_bits().into()
            }
            (Self::F64, Rounding::NearestEven) => a.mul_add(b, c).to_bits(),
            _ if a.is_finite() && b.is_finite() && c.is_finite() => {
                let sum = Unrounded::product(a, b).plus(Unrounded::of(c), rounding);
                self.round(sum, rounding)
            }
            _ => self.encode(a.mul_add(b, c), rounding),
        }
    }

    /// `(a * b + c) * 2^power`, rounded once.
    pub fn scaled_fma(self, [a, b, c]: [f64; 3], power: i32, rounding: Rounding) -> u64 {
        if power == 0 || !(a.is_finite() && b.is_finite() && c.is_finite()) {
            return self.fma(a, b, c, rounding);
        }
        let mut sum = Unrounded::product(a, b).plus(Unrounded::of(c), rounding);
        sum.exponent += power;
        self.round(sum, rounding)
    }

    pub fn div(self, a: f64, b: f64, rounding: Rounding) -> u64 {
        if rounding == Rounding::NearestEven || !(a.is_finite() && b.is_finite()) || b == 0.0 {
            return self.encode(a / b, rounding);
        }
        let (a, b) = (Unrounded::of(a).widened(), Unrounded::of(b));
        let quotient = Unrounded {
            negative: a.negative != b.negative,
            mantissa: (a.mantissa / b.mantissa) | u128::from(a.mantissa % b.mantissa != 0),
            exponent: a.exponent - b.exponent,
        };
        self.round(quotient, rounding)
    }

    pub fn sqrt(self, a: f64, rounding: Rounding) -> u64 {
        if rounding == Rounding::NearestEven || !(a.is_finite() && a > 0.0) {
            return self.encode(a.sqrt(), rounding);
        }
        let a = Unrounded::of(a).widened();
        let square = a.mantissa << (a.exponent & 1);
        let root = square.isqrt();
        let root = Unrounded {
            negative: false,
            mantissa: root | u128::from(root * root != square),
            exponent: a.exponent >> 1,
        };
        self.round(root, rounding)
    }

    /// `a * 2^power`, rounded once.
    pub fn scale(self, a: f64, power: i32, rounding: Rounding) -> u64 {
        if !a.is_finite() {
            return self.encode(a, rounding);
        }
        let mut scaled = Unrounded::of(a);
        scaled.exponent += power.clamp(-4096, 4096);
        self.round(scaled, rounding)
    }

    fn round(self, value: Unrounded, rounding: Rounding) -> u64 {
        let sign = self.sign() * u64::from(value.negative);
        if value.mantissa == 0 {
            return sign;
        }
        let value = value.widened();
        let last_place = (value.exponent + Unrounded::TOP - self.fraction_bits() as i32)
            .max(self.least_exponent());
        // Two more bits stay: the half, and whether anything is below that.
        let extended = shift_right_sticky(value.mantissa, last_place - value.exponent - 2);
        let outward = match rounding {
            Rounding::NearestEven => true,
            Rounding::TowardZero => false,
            Rounding::Down => value.negative,
            Rounding::Up => !value.negative,
        };
        let increment = match rounding {
            Rounding::NearestEven => 1 + (extended >> 2 & 1),
            _ => 3 * u128::from(outward),
        };
        // The leading one, and a carry out of it, add to the exponent's field.
        let field = (last_place - self.least_exponent()) as u128;
        let magnitude = (field << self.fraction_bits()) + ((extended + increment) >> 2);
        sign | magnitude.min((self.infinity() - u64::from(!outward)).into()) as u64
    }
}

impl Rounding {
    pub fn to_integer(self, value: f64) -> f64 {
        match self {
            Self::NearestEven => value.round_ties_even(),
            Self::TowardZero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }
}

impl Unrounded {
    /// Where [`widened`](Self::widened) puts the leading one, which leaves room for a sum.
    const TOP: i32 = 125;

    fn of(finite: f64) -> Self {
        let field = (finite.to_bits() >> 52 & 0x7FF) as i32;
        let fraction = finite.to_bits() & ((1 << 52) - 1);
        Self {
            negative: finite.is_sign_negative(),
            mantissa: (fraction | u64::from(field != 0) << 52).into(),
            exponent: field.max(1) - 1075,
        }
    }

    fn product(a: f64, b: f64) -> Self {
        let (a, b) = (Self::of(a), Self::of(b));
        Self {
            negative: a.negative != b.negative,
            mantissa: a.mantissa * b.mantissa,
            exponent: a.exponent + b.exponent,
        }
    }

    fn widened(self) -> Self {
        let shift = Self::TOP - self.mantissa.checked_ilog2().unwrap_or(0) as i32;
        Self {
            mantissa: match shift {
                0.. => self.mantissa << shift,
                _ => shift_right_sticky(self.mantissa, -shift),
            },
            exponent: self.exponent - shift,
            ..self
        }
    }

    fn plus(self, other: Self, rounding: Rounding) -> Self {
        let mut terms = [self.widened(), other.widened()];
        terms.sort_by_key(|term| (term.mantissa != 0, term.exponent, term.mantissa));
        let [small, mut sum] = terms;
        let aligned = shift_right_sticky(small.mantissa, (sum.exponent - small.exponent).max(0));
        if small.negative == sum.negative {
            sum.mantissa += aligned;
        } else {
            sum.mantissa -= aligned;
            if sum.mantissa == 0 {
                sum.negative = rounding == Rounding::Down;
            }
        }
        sum
    }
}

/// Shifts, and sets the lowest bit if a one was lost.
fn shift_right_sticky(value: u128, shift: i32) -> u128 {
    let shift = shift.min(127);
    value >> shift | u128::from(value & ((1 << shift) - 1) != 0)
}
