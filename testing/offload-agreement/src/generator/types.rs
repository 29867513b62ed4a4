//! C's number types and the conversions between them, as C text and as Rust.

use fastrand::Rng;

/// A value of any of these travels as a `u64`: a float's bits, or an integer extended by its sign.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Type {
    Signed(u32),
    Unsigned(u32),
    Float(u32),
}

use Type::{Float, Signed, Unsigned};

#[rustfmt::skip]
pub const INTEGERS: [Type; 8] = [
    Signed(8), Unsigned(8), Signed(16), Unsigned(16),
    Signed(32), Unsigned(32), Signed(64), Unsigned(64),
];
pub const FLOATS: [Type; 2] = [Float(32), Float(64)];

impl Type {
    pub fn random(rng: &mut Rng) -> Self {
        match rng.u8(..4) {
            0 => FLOATS[rng.usize(..2)],
            _ => Self::random_integer(rng),
        }
    }

    pub fn random_integer(rng: &mut Rng) -> Self {
        INTEGERS[rng.usize(..8).max(rng.usize(..8))]
    }

    pub fn bits(self) -> u32 {
        let (Signed(bits) | Unsigned(bits) | Float(bits)) = self;
        bits
    }

    pub fn is_float(self) -> bool {
        matches!(self, Float(_))
    }

    /// The name that [`prelude`] gives the type, which is Rust's.
    pub fn name(self) -> String {
        match self {
            Signed(bits) => format!("i{bits}"),
            Unsigned(bits) => format!("u{bits}"),
            Float(bits) => format!("f{bits}"),
        }
    }

    pub fn min(self) -> i128 {
        match self {
            Signed(bits) => -(1 << (bits - 1)),
            _ => 0,
        }
    }

    pub fn max(self) -> i128 {
        self.min() + (1 << self.bits()) - 1
    }

    pub fn wrap(self, exact: i128) -> u64 {
        let offset = exact.wrapping_sub(self.min()) & (self.max() - self.min());
        (offset + self.min()) as u64
    }

    pub fn integer(self, value: u64) -> i128 {
        match self {
            Signed(_) => (value as i64).into(),
            _ => value.into(),
        }
    }

    pub fn float(self, value: u64) -> f64 {
        match self {
            Float(32) => f32::from_bits(value as u32).into(),
            _ => f64::from_bits(value),
        }
    }

    pub fn round(self, exact: f64) -> u64 {
        match self {
            Float(32) => (exact as f32).to_bits().into(),
            _ => exact.to_bits(),
        }
    }

    /// The value that has the low bits of `word`.
    pub fn unpack(self, word: u64) -> u64 {
        match self {
            Float(bits) => Unsigned(bits).wrap(word.into()),
            _ => self.wrap(word.into()),
        }
    }

    /// The value's bits, with all NaNs alike.
    pub fn pack(self, value: u64) -> u64 {
        match self.is_float() && self.float(value).is_nan() {
            true => u64::MAX,
            false => value,
        }
    }

    /// As a cast, but a float that the integer type cannot hold becomes 0.
    pub fn convert(self, value: u64, to: Self) -> u64 {
        match (self, to) {
            (Float(_), Float(_)) => to.round(self.float(value)),
            (Float(_), _) => {
                let x = self.float(value);
                let fits = x >= to.min() as f64 && x < (to.max() + 1) as f64;
                to.wrap(if fits { x as i128 } else { 0 })
            }
            (_, Float(32)) => (self.integer(value) as f32).to_bits().into(),
            (_, Float(_)) => (self.integer(value) as f64).to_bits(),
            _ => to.wrap(self.integer(value)),
        }
    }

    /// [`Self::convert`] in C. A call, unlike a cast, hides constants from the compiler's warnings.
    pub fn write_conversion(self, text: &str, to: Self) -> String {
        match self.is_float() && !to.is_float() {
            true => format!("{}_to_{}({text})", self.name(), to.name()),
            false => format!("to_{}({text})", to.name()),
        }
    }

    /// A value that is more often than not at one of the type's edges.
    pub fn random_value(self, rng: &mut Rng) -> u64 {
        if self.is_float() {
            return match rng.u8(..8) {
                0 => self.unpack(rng.u64(..)),
                // A subnormal number, or one a little larger.
                1 => self.unpack(rng.u64(..)) >> rng.u32(8..self.bits()),
                2 => {
                    self.round([0.0, -0.0, f64::INFINITY, -f64::INFINITY, f64::NAN][rng.usize(..5)])
                }
                3 => self.round(f64::from(rng.i8(-9..10)) / 2.0),
                4 => self.round((rng.f64() - 0.5) * 600.0),
                _ => {
                    let integer = Self::random_integer(rng);
                    integer.convert(integer.random_value(rng), self)
                }
            };
        }
        let near = i128::from(rng.i8(-1..2));
        self.wrap(match rng.u8(..8) {
            0 => self.max() + near,
            1 => rng.i8(-4..36).into(),
            2 => (1 << rng.u32(..self.bits())) + near,
            3 => (rng.i64(..) >> rng.u32(..64)).into(),
            4 => (rng.u64(..) << rng.u32(..64)).into(),
            _ => rng.u64(..).into(),
        })
    }
}

/// The C definitions of the types' names and conversions.
pub fn prelude() -> String {
    let mut text = String::from("#include <offload.h>\n");
    for ty in INTEGERS.into_iter().chain(FLOATS) {
        let (name, bits) = (ty.name(), ty.bits());
        let c_name = match ty {
            Signed(_) => format!("int{bits}_t"),
            Unsigned(_) => format!("uint{bits}_t"),
            Float(32) => "float".into(),
            Float(_) => "double".into(),
        };
        let both = format!("union {{ uint{bits}_t bits; {c_name} value; }}");
        let packed = match ty {
            Float(_) => format!("isnan(x) ? UINT64_MAX : ({both}){{.value = x}}.bits"),
            _ => "x".into(),
        };
        text += &format!(
            "typedef {c_name} {name};
OFFLOAD_INLINE {name} to_{name}({name} x) {{ return x; }}
OFFLOAD_INLINE {name} unpack_{name}(uint64_t x) {{ return ({both}){{x}}.value; }}
OFFLOAD_INLINE uint64_t pack_{name}({name} x) {{ return {packed}; }}\n"
        );
    }
    for from in FLOATS.map(Type::name) {
        for ty in INTEGERS {
            let (to, min, end) = (ty.name(), ty.min(), ty.max() + 1);
            text += &format!(
                "OFFLOAD_INLINE {to} {from}_to_{to}({from} x) {{ \
                 return x >= {min}.f && x < {end}.f ? ({to})x : 0; }}\n"
            );
        }
    }
    text
}
