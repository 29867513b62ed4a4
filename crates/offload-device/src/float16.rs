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

/// The exponent's bias of an `f32` less that of an `f16`, in an `f32`'s bits.
#[cfg(not(offload_gpu))]
const REBIAS: u32 = (127 - 15) << 23;

impl f16 {
    /// The nearest to `value`.
    #[inline(always)]
    pub fn from_f32(value: f32) -> Self {
        #[cfg(offload_gpu)]
        return Self(crate::gpu::__offload_f32_to_f16(value) as u16);
        #[cfg(not(offload_gpu))]
        {
            // Each case is computed and one is chosen, so that a phase can be vectorised.
            let (sign, magnitude) = ((value.to_bits() >> 16) & 0x8000, value.abs());
            let normal = round_off(magnitude.to_bits().wrapping_sub(REBIAS), 13).min(0x7C00);
            // Beside 0.5, the last place of an `f32` is that of a subnormal `f16`.
            let subnormal = (magnitude + 0.5).to_bits().wrapping_sub(0.5f32.to_bits());
            let number = if magnitude < 1.0 / 16384.0 {
                subnormal
            } else {
                normal
            };
            let bits = if value.is_nan() { 0x7E00 } else { number };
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
            // With its fields in an `f32`'s places, it is too small by the difference of the biases.
            let fields = (i32::from(self.0 as i16) << 13) as u32 & 0x8FFF_E000;
            let finite = f32::from_bits(fields) * f32::from_bits(1f32.to_bits() + REBIAS);
            let is_special = finite.abs() >= 65536.0;
            f32::from_bits(finite.to_bits() | if is_special { 0x7F80_0000 } else { 0 })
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
