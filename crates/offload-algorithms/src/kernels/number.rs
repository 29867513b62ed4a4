//! The types that the algorithms take, and how two values combine.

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
    /// Undoes `as u32`, which is how a kernel gets one.
    #[inline(always)]
    pub(crate) fn from_code(code: u32) -> Self {
        match code {
            0 => Self::Sum,
            1 => Self::Min,
            _ => Self::Max,
        }
    }
}

/// `u32`, `i32`, `f32`, `u64`, `i64` or `f64`.
pub trait Number: AtomicValue {
    /// The unsigned integer of the same size.
    #[doc(hidden)]
    type Bits: Bits;
    /// The bits to flip so that values sort as unsigned integers: if the top bit is clear, and if it is set.
    #[doc(hidden)]
    const FLIPS: [u64; 2];

    /// The value that changes nothing.
    #[doc(hidden)]
    fn identity(operator: Operator) -> Self;

    #[doc(hidden)]
    fn combine(self, other: Self, operator: Operator) -> Self;
}

/// `u32` or `u64`.
pub trait Bits: AtomicValue + Into<u64> {}

impl Bits for u32 {}
impl Bits for u64 {}

macro_rules! numbers {
    ($($T:ident: $Bits:ty, $flips:expr, $add:path, $least:ident..=$most:ident;)*) => {$(
        impl Number for $T {
            type Bits = $Bits;
            const FLIPS: [u64; 2] = $flips;

            #[inline(always)]
            fn identity(operator: Operator) -> Self {
                match operator {
                    Operator::Sum => Self::default(),
                    Operator::Min => Self::$most,
                    Operator::Max => Self::$least,
                }
            }

            #[inline(always)]
            fn combine(self, other: Self, operator: Operator) -> Self {
                match operator {
                    Operator::Sum => $add(self, other),
                    Operator::Min => self.min(other),
                    Operator::Max => self.max(other),
                }
            }
        }
    )*};
}

numbers! {
    u32: u32, [0; 2], u32::wrapping_add, MIN..=MAX;
    u64: u64, [0; 2], u64::wrapping_add, MIN..=MAX;
    i32: u32, [1 << 31; 2], i32::wrapping_add, MIN..=MAX;
    i64: u64, [1 << 63; 2], i64::wrapping_add, MIN..=MAX;
    f32: u32, [1 << 31, !0], std::ops::Add::add, NEG_INFINITY..=INFINITY;
    f64: u64, [1 << 63, !0], std::ops::Add::add, NEG_INFINITY..=INFINITY;
}
