//! The types that the algorithms take, and how two values combine.

use std::ops::Add;

use offload::kernel::AtomicValue;

/// How a reduction or a scan combines values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    /// Integers wrap. Floats are added in an order that is the same in each run, but that differs
    /// between devices.
    Sum,
    /// The smallest, passing over NaNs. That of no values is the type's largest, or infinity.
    Min,
    /// The largest, in the same way.
    Max,
}

impl Operator {
    /// How a kernel gets it for values of type `T`.
    pub(crate) fn code<T: Number>(self) -> Code {
        match self {
            Self::Sum => [0, 0],
            Self::Min => [1, T::ORDERS[0]],
            Self::Max => [1, T::ORDERS[1]],
        }
    }
}

/// Zero for a sum. Or one for a minimum, and then the bits to flip in each value before and after.
///
/// Flipping gives maxima and signed integers, which would otherwise each need code of their own.
pub type Code = [u64; 2];

/// `u32`, `i32`, `f32`, `u64`, `i64` or `f64`.
pub trait Number: AtomicValue {
    /// The unsigned integer of the same size.
    #[doc(hidden)]
    type Bits: Bits;
    /// What a reduction or a scan takes its bits for.
    #[doc(hidden)]
    type Operand: Operand;
    /// The bits to flip so that values sort as unsigned integers: if the top bit is clear, and if it is set.
    #[doc(hidden)]
    const FLIPS: [u64; 2];
    /// The bits to flip so that the least operand is the smallest value, and so that it is the largest.
    #[doc(hidden)]
    const ORDERS: [u64; 2];
}

/// `u32` or `u64`.
pub trait Bits: AtomicValue + Into<u64> {}

impl Bits for u32 {}
impl Bits for u64 {}

/// Those, `f32` or `f64`.
pub trait Operand: AtomicValue + Default {
    /// The minimum of no values.
    const MOST: Self;

    fn plus(self, other: Self) -> Self;
    fn least(self, other: Self) -> Self;
    fn flip(self, bits: u64) -> Self;
}

macro_rules! numbers {
    ($($T:ty: $Bits:ty, $Operand:ty, $flips:expr, $orders:expr;)*) => {$(
        impl Number for $T {
            type Bits = $Bits;
            type Operand = $Operand;
            const FLIPS: [u64; 2] = $flips;
            const ORDERS: [u64; 2] = $orders;
        }
    )*};
}

numbers! {
    u32: u32, u32, [0; 2], [0, !0];
    u64: u64, u64, [0; 2], [0, !0];
    i32: u32, u32, [1 << 31; 2], [1 << 31, !(1 << 31)];
    i64: u64, u64, [1 << 63; 2], [1 << 63, !(1 << 63)];
    f32: u32, f32, [1 << 31, !0], [0, 1 << 31];
    f64: u64, f64, [1 << 63, !0], [0, 1 << 63];
}

macro_rules! operands {
    ($($T:ty: $most:ident, $plus:path, $Bits:ty;)*) => {$(
        impl Operand for $T {
            const MOST: Self = Self::$most;

            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                $plus(self, other)
            }

            #[inline(always)]
            fn least(self, other: Self) -> Self {
                self.min(other)
            }

            #[inline(always)]
            fn flip(self, bits: u64) -> Self {
                let flipped = <$Bits>::from_ne_bytes(self.to_ne_bytes()) ^ bits as $Bits;
                Self::from_ne_bytes(flipped.to_ne_bytes())
            }
        }
    )*};
}

operands! {
    u32: MAX, u32::wrapping_add, u32;
    u64: MAX, u64::wrapping_add, u64;
    f32: INFINITY, Add::add, u32;
    f64: INFINITY, Add::add, u64;
}
