//! The dotted words after an opcode.

use crate::float::{Format, Rounding};

/// An operand's type. Untyped bits count as unsigned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Type {
    Unsigned(u32),
    Signed(u32),
    Float(Format),
    /// Two 16-bit floats in 32 bits.
    Pair(Format),
}

impl Type {
    pub const PREDICATE: Self = Self::Unsigned(1);

    pub fn parse(name: &str) -> Option<Self> {
        Some(match name {
            "pred" => Self::PREDICATE,
            "f16" => Self::Float(Format::F16),
            "bf16" => Self::Float(Format::Bf16),
            "f32" => Self::Float(Format::F32),
            "f64" => Self::Float(Format::F64),
            "f16x2" => Self::Pair(Format::F16),
            "bf16x2" => Self::Pair(Format::Bf16),
            _ => match name.split_at_checked(1)? {
                ("u" | "b", bits @ ("8" | "16" | "32" | "64")) => {
                    Self::Unsigned(bits.parse().ok()?)
                }
                ("s", bits @ ("8" | "16" | "32" | "64")) => Self::Signed(bits.parse().ok()?),
                _ => return None,
            },
        })
    }

    #[inline]
    pub fn bits(self) -> u32 {
        match self {
            Self::Unsigned(bits) | Self::Signed(bits) => bits,
            Self::Float(format) => format.bits(),
            Self::Pair(_) => 32,
        }
    }

    #[inline]
    pub fn bytes(self) -> usize {
        self.bits().div_ceil(8) as usize
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Unsigned(_) | Self::Signed(_))
    }

    /// The low bits of `register`, with the others cleared.
    #[inline]
    pub fn truncate(self, register: u64) -> u64 {
        register & (u64::MAX >> (64 - self.bits()))
    }

    /// The low bits of `register`, as an integer of this type.
    #[inline]
    pub fn value(self, register: u64) -> i128 {
        match self {
            Self::Signed(bits) => ((register << (64 - bits)) as i64 >> (64 - bits)).into(),
            _ => self.truncate(register).into(),
        }
    }

    /// The integer of this type that is nearest to `value`.
    pub fn saturate(self, value: i128) -> u64 {
        let (min, max) = match self {
            Self::Signed(bits) => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
            _ => (0, (1 << self.bits()) - 1),
        };
        value.clamp(min, max) as u64
    }
}

/// The words that a decoder has not yet understood. Any that it leaves make the instruction unknown.
pub(super) struct Modifiers<'a>(Vec<&'a str>);

impl<'a> Modifiers<'a> {
    /// Splits a mnemonic such as `add.rn.f32` into its opcode and the rest.
    pub fn of(mnemonic: &'a str) -> (&'a str, Self) {
        let mut words = mnemonic.split('.');
        (words.next().unwrap_or_default(), Self(words.collect()))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes the first word that `parse` accepts.
    pub fn take_with<T>(&mut self, parse: impl Fn(&'a str) -> Option<T>) -> Option<T> {
        let mut words = self.0.iter().enumerate();
        let (index, value) = words.find_map(|(index, word)| Some((index, parse(word)?)))?;
        self.0.remove(index);
        Some(value)
    }

    pub fn take_any(&mut self, words: &[&str]) -> Option<&'a str> {
        self.take_with(|word| words.contains(&word).then_some(word))
    }

    pub fn take(&mut self, word: &str) -> bool {
        self.take_any(&[word]).is_some()
    }

    pub fn take_type(&mut self) -> Option<Type> {
        self.take_with(Type::parse)
    }

    /// Takes `.rn` and its like or, with the suffix `i`, `.rni` and its like.
    pub fn take_rounding(&mut self, suffix: &str) -> Option<Rounding> {
        self.take_with(|word| match word.strip_suffix(suffix)? {
            "rn" => Some(Rounding::NearestEven),
            "rz" => Some(Rounding::TowardZero),
            "rm" => Some(Rounding::Down),
            "rp" => Some(Rounding::Up),
            _ => None,
        })
    }

    /// Drops words that change no result here.
    pub fn ignore(&mut self, is_ignored: impl Fn(&str) -> bool) {
        self.0.retain(|word| !is_ignored(word));
    }
}
