//! The methods of `f32` and `f64`, with the bounds of `docs/kernel-math.md` and one unit for the host.

use std::marker::PhantomData;

use offload::kernel::{bf16, f16, math};

use super::functions::{Function, Results};

pub struct Exact<T>(PhantomData<T>);
pub struct Elementary<T>(PhantomData<T>);
pub struct Trigonometry<T>(PhantomData<T>);

macro_rules! floats {
    ($($T:ident $bits:literal),*) => {$(
        impl Function for Exact<$T> {
            const FLOAT_BITS: Option<u32> = Some($bits);

            fn call(arguments: [u64; 3], results: &mut impl Results) {
                let [x, y, z] = arguments.map(|bits| $T::from_bits(bits as _));
                results.exact(x + y);
                results.exact(x - y);
                results.exact(x * y);
                results.exact(x * y + z);
                results.exact(x.mul_add(y, z));
                results.divided(x / y);
                results.divided(x.recip());
                results.divided(x.sqrt());
                results.exact(x % y);
                results.exact(x.rem_euclid(y));
                results.exact(x.div_euclid(4.0));
                results.exact(-x);
                results.exact(x.abs());
                results.exact(x.signum());
                results.exact(x.copysign(y));
                results.exact(x.floor());
                results.exact(x.ceil());
                results.exact(x.trunc());
                results.exact(x.fract());
                results.exact(x.round());
                results.exact(x.round_ties_even());
                // Rust leaves it open which of two zeros these give.
                results.exact(x.min(y) + 0.0);
                results.exact(x.max(y) + 0.0);
                results.exact(x.clamp(-1.5, 100.0));
                results.exact(x.midpoint(y));
                results.exact(x.next_up());
                results.exact(x.next_down());
                results.exact(x.to_degrees());
                results.exact(x.to_radians());
                results.exact(x.classify() as u8);
                results.exact(x.is_nan());
                results.exact(x.is_finite());
                results.exact(x.is_infinite());
                results.exact(x.is_normal());
                results.exact(x.is_subnormal());
                results.exact(x.is_sign_negative());
                results.exact(x.is_nan() || x == 0.0 || x == $T::NEG_INFINITY);
                results.exact(x.total_cmp(&y) as i8);
                results.exact(x.partial_cmp(&y).map(|order| order as i8));
                for holds in [x == y, x != y, x < y, x <= y, x > y, x >= y] {
                    results.exact(holds);
                    results.exact(if holds { z } else { y });
                }
                results.exact(x as u8);
                results.exact(x as i8);
                results.exact(x as u16);
                results.exact(x as i16);
                results.exact(x as u32);
                results.exact(x as i32);
                results.exact(x as u64);
                results.exact(x as i64);
                results.exact(x as u128);
                results.exact(x as i128);
            }
        }

        impl Function for Elementary<$T> {
            const FLOAT_BITS: Option<u32> = Some($bits);

            fn call(arguments: [u64; 3], results: &mut impl Results) {
                let [x, y, _] = arguments.map(|bits| $T::from_bits(bits as _));
                results.near(x.exp(), 4);
                results.near(x.exp2(), 4);
                results.near(x.exp_m1(), 4);
                results.near(x.ln(), 4);
                results.near(x.log2(), 4);
                results.near(x.log10(), 4);
                results.near(x.ln_1p(), 3);
                results.near(x.log(y), 16);
                results.near(x.powf(y), 17);
                results.near(x.powi(y as i32 % 40), 3);
                results.near(x.powi(3), 1);
                results.near(x.cbrt(), 3);
                results.near(x.hypot(y), 5);
                results.near(x.sinh(), 5);
                results.near(x.cosh(), 5);
                results.near(x.tanh(), 6);
                results.near(x.asinh(), 8);
                results.near(x.acosh(), 8);
                results.near(x.atanh(), 8);
            }
        }

        impl Function for Trigonometry<$T> {
            const FLOAT_BITS: Option<u32> = Some($bits);

            fn call(arguments: [u64; 3], results: &mut impl Results) {
                let [x, y, _] = arguments.map(|bits| $T::from_bits(bits as _));
                let (sin, cos) = x.sin_cos();
                results.near(sin, 5);
                results.near(cos, 5);
                results.near(x.tan(), 6);
                results.near(x.asin(), 5);
                results.near(x.acos(), 5);
                results.near(x.atan(), 6);
                results.near(x.atan2(y), 7);
            }
        }
    )*};
}
floats!(f32 32, f64 64);

/// The functions that the CPU vectorises.
pub struct Vectorised;

impl Function for Vectorised {
    const FLOAT_BITS: Option<u32> = Some(32);

    fn call([x, ..]: [u64; 3], results: &mut impl Results) {
        let x = f32::from_bits(x as u32);
        results.within(math::exp(x), || f64::from(x).exp() as f32, 3);
        results.within(math::exp2(x), || f64::from(x).exp2() as f32, 3);
        results.within(math::ln(x), || f64::from(x).ln() as f32, 3);
        results.within(math::log2(x), || f64::from(x).log2() as f32, 3);
        results.within(math::tanh(x), || f64::from(x).tanh() as f32, 5);
    }
}

/// Between the two floats.
pub struct Casts;

impl Function for Casts {
    const FLOAT_BITS: Option<u32> = Some(64);

    fn call([a, b, _]: [u64; 3], results: &mut impl Results) {
        let (x, y) = (f64::from_bits(a), f32::from_bits((b >> 32) as u32));
        results.exact(x as f32);
        results.exact(f64::from(y));
        results.exact((f64::from(y) * x) as f32);
        results.exact(x as i32 as f64);
        results.exact(y as u8 as f32);
    }
}

/// `f16` and `bf16`, whose conversions on the host are not those of a GPU, and those of `half`.
pub struct Halves;

impl Function for Halves {
    fn call([a, b, c]: [u64; 3], results: &mut impl Results) {
        // Within and around the range of an `f16`, and often halfway between two.
        let near = (a as u32 & 0x8fff_ffff) + 0x3000_0000 + (c as u32 & 0x0800_0000);
        let floats = [a as u32, near, near & !0xfff, a as u32 & !0x7fff].map(f32::from_bits);
        macro_rules! check {
            ($($T:ident),*) => {$(
                for float in floats {
                    let (ours, theirs) = ($T::from_f32(float), half::$T::from_f32_const(float));
                    results.exact(ours.to_f32());
                    results.exact(theirs.to_f32_const());
                    assert!(float.is_nan() || ours.to_bits() == theirs.to_bits());
                }
                let [x, y] = [b, c].map(|bits| $T::from_bits(bits as u16));
                for value in [x, -x, x + y, x - y, x * y] {
                    results.exact(value.to_f32());
                }
                results.exact(x.partial_cmp(&y).map(|order| order as i8));
            )*};
        }
        check!(f16, bf16);
    }
}
