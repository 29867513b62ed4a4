//! Floats of 16 bits. They compute in `f32`, and round each result to the nearest.
#![allow(non_camel_case_types, reason = "they are named as primitive types are")]

use core::cmp::Ordering;
use core::fmt;
use core::ops::{Add, Div, Mul, Neg, Sub};

use bytemuck::{Pod, Zeroable};

macro_rules! float16 {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub struct $name(u16);

        // SAFETY: it is a transparent `u16`, and any bits are a value.
        unsafe impl Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl Pod for $name {}

        impl $name {
            /// The number with these bits.
            #[inline(always)]
            pub const fn from_bits(bits: u16) -> Self {
                Self(bits)
            }

            /// Its bits.
            #[inline(always)]
            pub const fn to_bits(self) -> u16 {
                self.0
            }
        }

        impl From<$name> for f32 {
            #[inline(always)]
            fn from(value: $name) -> Self {
                value.to_f32()
            }
        }

        impl Neg for $name {
            type Output = Self;

            #[inline(always)]
            fn neg(self) -> Self {
                Self(self.0 ^ 0x8000)
            }
        }

        impl PartialEq for $name {
            #[inline(always)]
            fn eq(&self, other: &Self) -> bool {
                self.to_f32() == other.to_f32()
            }
        }

        impl PartialOrd for $name {
            #[inline(always)]
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                self.to_f32().partial_cmp(&other.to_f32())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Debug::fmt(&self.to_f32(), f)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                fmt::Display::fmt(&self.to_f32(), f)
            }
        }

        float16!($name: Add add, Sub sub, Mul mul, Div div);
    };
    ($name:ident: $($Operator:ident $method:ident),*) => {$(
        impl $Operator for $name {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self::from_f32(self.to_f32().$method(other.to_f32()))
            }
        }
    )*};
}

float16! {
    /// IEEE 754's binary16. A GPU converts it with one instruction.
    f16
}

float16! {
    /// The upper half of an `f32`: the same range, with 8 bits of precision.
    bf16
}

impl f16 {
    /// The nearest to `value`.
    #[inline(always)]
    pub fn from_f32(value: f32) -> Self {
        #[cfg(offload_gpu)]
        return Self(crate::gpu::__offload_f32_to_f16(value) as u16);
        #[cfg(not(offload_gpu))]
        {
            let (sign, magnitude) = ((value.to_bits() >> 16) & 0x8000, value.abs());
            let bits = if value.is_nan() {
                0x7E00
            } else if magnitude >= 65520.0 {
                0x7C00
            } else if magnitude < 1.0 / 16384.0 {
                // Beside 0.5, the last place of an `f32` is that of a subnormal `f16`.
                (magnitude + 0.5).to_bits() - 0.5f32.to_bits()
            } else {
                round_off(magnitude.to_bits() - ((127 - 15) << 23), 13)
            };
            Self((sign | bits) as u16)
        }
    }

    /// The same number.
    #[inline(always)]
    pub fn to_f32(self) -> f32 {
        #[cfg(offload_gpu)]
        return crate::gpu::__offload_f16_to_f32(self.0.into());
        #[cfg(not(offload_gpu))]
        {
            let (sign, rest) = (u32::from(self.0 & 0x8000) << 16, u32::from(self.0 & 0x7FFF));
            let magnitude = match rest {
                ..0x400 => (rest as f32 / (1 << 24) as f32).to_bits(),
                0x7C00.. => rest << 13 | 0x7F80_0000,
                _ => (rest << 13) + ((127 - 15) << 23),
            };
            f32::from_bits(sign | magnitude)
        }
    }
}

impl bf16 {
    /// The nearest to `value`.
    #[inline(always)]
    pub fn from_f32(value: f32) -> Self {
        Self(if value.is_nan() {
            0x7FC0
        } else {
            round_off(value.to_bits(), 16) as u16
        })
    }

    /// The same number.
    #[inline(always)]
    pub fn to_f32(self) -> f32 {
        f32::from_bits(u32::from(self.0) << 16)
    }
}

/// Drops the `count` lowest bits, rounding to the nearest and a tie to even.
#[inline(always)]
fn round_off(bits: u32, count: u32) -> u32 {
    bits.wrapping_add((1 << (count - 1)) - 1 + ((bits >> count) & 1)) >> count
}
