//! The types of operands, and reading them.

use super::syntax::{Operand, Term};
use super::wave::Wave;
use crate::float::{Format, Rounding};

/// Such as the `u24` in `v_mul_u32_u24`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Type {
    pub class: Class,
    pub bits: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    /// Also plain bits.
    Unsigned,
    Signed,
    Float,
}

/// Where an operand comes from, and what is done to it on the way.
#[derive(Clone, Copy)]
pub(super) struct Source {
    pub place: Place,
    pub ty: Type,
    pub field: Field,
    abs: bool,
    neg: bool,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    Scalar(usize),
    Vector(usize),
    Constant(u64),
}

/// Some bits of a register.
#[derive(Clone, Copy)]
pub(super) struct Field {
    pub shift: u32,
    pub ty: Type,
}

pub(super) const U16: Type = Type::unsigned(16);
pub(super) const U32: Type = Type::unsigned(32);
pub(super) const U64: Type = Type::unsigned(64);
pub(super) const I32: Type = Type::signed(32);
pub(super) const F16: Type = Type::float(16);
pub(super) const F32: Type = Type::float(32);

impl Type {
    pub const fn unsigned(bits: u32) -> Self {
        let class = Class::Unsigned;
        Self { class, bits }
    }

    pub const fn signed(bits: u32) -> Self {
        let class = Class::Signed;
        Self { class, bits }
    }

    const fn float(bits: u32) -> Self {
        let class = Class::Float;
        Self { class, bits }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let (class, bits) = text.split_at_checked(1)?;
        match (class, bits.parse().ok()?) {
            ("b" | "u", bits @ (4 | 8 | 16 | 24 | 32 | 64)) => Some(Self::unsigned(bits)),
            ("i", bits @ (4 | 8 | 16 | 24 | 32 | 64)) => Some(Self::signed(bits)),
            ("f", bits @ (16 | 32 | 64)) => Some(Self::float(bits)),
            _ => None,
        }
    }

    /// Splits `mul_hi_u32_u24` into `mul_hi` and its two types. A single type counts as both.
    pub fn split(name: &str) -> Option<(&str, Self, Self)> {
        let last_of = |name| {
            let (rest, last) = str::rsplit_once(name, '_')?;
            Some((rest, Self::parse(last)?))
        };
        let (rest, last) = last_of(name)?;
        let (stem, first) = last_of(rest).unwrap_or((rest, last));
        Some((stem, first, last))
    }

    #[inline]
    pub fn is_float(self) -> bool {
        self.class == Class::Float
    }

    /// The floating-point format of its size.
    #[inline]
    pub fn format(self) -> Format {
        match self.bits {
            16 => Format::F16,
            64 => Format::F64,
            _ => Format::F32,
        }
    }

    #[inline]
    pub fn registers(self) -> usize {
        self.bits.div_ceil(32) as usize
    }

    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits)
    }

    /// The number in the low bits of `bits`. A floating-point number stays as its bits.
    #[inline]
    pub fn extend(self, bits: u64) -> i128 {
        let unused = 64 - self.bits;
        match self.class {
            Class::Signed => ((bits << unused) as i64 >> unused).into(),
            _ => (bits << unused >> unused).into(),
        }
    }

    #[inline]
    pub fn saturate(self, value: i128) -> i128 {
        let max = i128::from(self.mask());
        match self.class {
            Class::Signed => value.clamp(!(max >> 1), max >> 1),
            _ => value.clamp(0, max),
        }
    }
}

impl Place {
    /// The register that is `count` further on.
    #[inline]
    pub fn offset(self, count: usize) -> Self {
        match self {
            Self::Scalar(first) => Self::Scalar(first + count),
            Self::Vector(first) => Self::Vector(first + count),
            constant => constant,
        }
    }
}

impl Field {
    pub const WHOLE: Self = Self { shift: 0, ty: U64 };

    pub fn half(index: u32) -> Self {
        let shift = 16 * (index & 1);
        Self { shift, ty: U16 }
    }

    #[inline]
    pub fn extract(self, register: u64) -> u64 {
        self.ty.extend(register >> self.shift) as u64
    }

    #[inline]
    pub fn insert(self, register: u64, value: u64) -> u64 {
        let mask = self.ty.mask() << self.shift;
        register & !mask | value << self.shift & mask
    }
}

impl Source {
    pub const ZERO: Self = Self::at(Place::Constant(0), U32);

    pub const fn at(place: Place, ty: Type) -> Self {
        Self {
            place,
            ty,
            field: Field::WHOLE,
            abs: false,
            neg: false,
        }
    }

    pub fn new(operand: Operand, ty: Type) -> Option<Self> {
        let place = match operand.term {
            Term::Scalar(_) | Term::Vector(_) if operand.count < ty.registers() => return None,
            Term::Scalar(index) => Place::Scalar(index),
            Term::Vector(index) => Place::Vector(index),
            Term::Integer(value) => Place::Constant(value as u64),
            Term::Float(value) => {
                let is_single = ty.bits < 64 && ty != F16;
                let format = if is_single { Format::F32 } else { ty.format() };
                Place::Constant(format.encode(value, Rounding::NearestEven))
            }
            Term::Literal(word) => Place::Constant(match (ty.class, ty.bits) {
                (Class::Float, 64) => u64::from(word) << 32,
                (Class::Signed, 64) => word as i32 as u64,
                _ => word.into(),
            }),
            Term::Off => return None,
        };
        Some(Self {
            abs: operand.abs,
            neg: operand.neg,
            ..Self::at(place, ty)
        })
    }

    /// The low bits are the operand's.
    #[inline(always)]
    pub fn bits(&self, wave: &Wave, lane: usize) -> u64 {
        let register = match self.place {
            Place::Constant(value) => value,
            Place::Scalar(index) => wave.pair(index),
            Place::Vector(index) if self.ty.bits <= 32 => wave.vectors[index][lane].into(),
            Place::Vector(index) => {
                u64::from(wave.vectors[index + 1][lane]) << 32
                    | u64::from(wave.vectors[index][lane])
            }
        };
        let sign = |is_set: bool| u64::from(is_set) << (self.ty.bits - 1);
        self.field.extract(register) & !sign(self.abs) ^ sign(self.neg)
    }

    #[inline(always)]
    pub fn read(&self, wave: &Wave, lane: usize) -> i128 {
        self.ty.extend(self.bits(wave, lane))
    }
}
