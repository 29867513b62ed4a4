//! A kernel that calls a plain function in each item. The host calls it too, for the right answers.

use std::slice::IterMut;

use offload::kernel::*;

use super::floats::{Casts, Elementary, Exact, Halves, Trigonometry, Vectorised};
use super::integers::{Fields, Integers};
use super::language::{Arrays, Enums, Iterators, Tables, Traits};
use super::libraries::Libraries;

/// The most that one function gives.
pub const RESULTS: usize = 128;

pub trait Function {
    /// The size of the floats whose bits its arguments are, if they are not integers.
    const FLOAT_BITS: Option<u32> = None;

    fn call(arguments: [u64; 3], results: &mut impl Results);
}

pub trait Results {
    /// A float that may be that many units in the last place from the host's.
    fn near(&mut self, value: impl Value, ulps: u64);

    /// The same, but from what `right` gives, which only the host calls.
    fn within<V: Value>(&mut self, value: V, _right: impl FnOnce() -> V, ulps: u64) {
        self.near(value, ulps);
    }

    /// A value with the host's bits, unless both are NaNs.
    #[track_caller]
    fn exact(&mut self, value: impl Value) {
        self.near(value, 0);
    }

    /// The same, but Intel's GPUs divide an `f32` and take its root only to within 3 units.
    #[track_caller]
    fn divided(&mut self, value: impl Value) {
        self.exact(value);
    }
}

impl Results for IterMut<'_, u128> {
    fn near(&mut self, value: impl Value, _: u64) {
        self.next()
            .into_iter()
            .for_each(|slot| *slot = value.bits());
    }
}

pub trait Value: Copy {
    const FLOAT_BITS: Option<u32> = None;

    fn bits(self) -> u128;
}

macro_rules! values {
    ($($T:ty),*) => {$(
        impl Value for $T {
            fn bits(self) -> u128 {
                self as u128
            }
        }
    )*};
}
values!(u8, u16, u32, u64, u128, usize, bool, char);
values!(i8, i16, i32, i64, i128);

impl Value for f32 {
    const FLOAT_BITS: Option<u32> = Some(32);

    fn bits(self) -> u128 {
        self.to_bits().into()
    }
}

impl Value for f64 {
    const FLOAT_BITS: Option<u32> = Some(64);

    fn bits(self) -> u128 {
        self.to_bits().into()
    }
}

impl<T: Value> Value for Option<T> {
    fn bits(self) -> u128 {
        self.map_or(0x4e6f_6e65, T::bits)
    }
}

impl<T: Value> Value for (T, bool) {
    fn bits(self) -> u128 {
        self.0.bits() ^ u128::from(self.1) << 100
    }
}

macro_rules! functions {
    ($($N:literal: $($F:ty),*;)*) => {
        #[kernel($($(<$F, $N>,)*)*)]
        pub fn call<F: Function, const N: usize>(
            group: &mut Group<N>,
            arguments: &Chunk<[u64; 3], N>,
            results: &mut Chunk<[u128; RESULTS], N>,
        ) {
            group.each((arguments, results.per_item()), |_, (arguments, results)| {
                F::call(arguments, &mut results.iter_mut());
            });
        }

        #[cfg(not(offload_gpu))]
        pub const CASES: &[crate::rust::Case] = &[$($((
            concat!(stringify!($F), " in groups of ", $N),
            crate::rust::functions::check::<$F, $N>,
        ),)*)*];
    };
}

#[rustfmt::skip]
functions!(
    64: Integers<u8>, Integers<u16>, Integers<u32>, Integers<u64>, Integers<u128>, Fields,
    Exact<f32>, Exact<f64>, Elementary<f32>, Elementary<f64>, Trigonometry<f32>, Trigonometry<f64>,
    Vectorised, Casts, Halves, Traits, Iterators, Enums, Tables, Arrays, Libraries;
    // A group of one has no values that differ, so AMD's scalar unit runs it, as it does group code.
    1: Integers<u64>, Fields, Iterators, Enums;
);
