//! The arguments of a sweep.

use std::f64::consts::{FRAC_PI_2, LN_2};

use fastrand::Rng;

use crate::generator::GROUP_SIZE;
use crate::generator::types::Type;

/// Every combination of special values, and at least `samples` more, as whole groups of bits.
pub fn arguments(ty: Type, arity: usize, samples: usize) -> Vec<[u64; 3]> {
    let special = special_values(ty, arity);
    let combinations = (0..special.len().pow(arity as u32))
        .map(|n| [0, 1, 2].map(|place| special[n / special.len().pow(place) % special.len()]));
    let mut all: Vec<_> = combinations.collect();
    let mut rng = Rng::with_seed(0);
    let len = (all.len() + samples).next_multiple_of(GROUP_SIZE);
    all.resize_with(len, || {
        let [x, y, z] = [(); 3].map(|()| sample(ty, &mut rng));
        // Arguments that are chosen apart would seldom be close, cancel, or give a finite power.
        let y = match rng.u8(..4) {
            0 => x * sample(ty, &mut rng),
            1 => (rng.f64() * 2.0 - 1.0) * f64::from(exponents(ty).1) / x.abs().log2(),
            _ => y,
        };
        [x, y, if rng.bool() { -x * y } else { z }]
    });
    // Every NaN is made quiet: C leaves the treatment of signalling ones open.
    let bits = |x: f64| ty.round(if x.is_nan() { f64::NAN.copysign(x) } else { x });
    all.into_iter().map(|values| values.map(bits)).collect()
}

/// The first power of two that is too large, and how many halvings take 1 below the least number.
fn exponents(ty: Type) -> (i32, i32) {
    match ty.bits() {
        32 => (128, 150),
        _ => (1024, 1075),
    }
}

fn special_values(ty: Type, arity: usize) -> Vec<f64> {
    let step = |x: f64, steps: i64| ty.float(ty.round(x).wrapping_add_signed(steps));
    let (top, bottom) = exponents(ty);
    let (least, largest) = (step(0.0, 1), step(f64::INFINITY, -1));
    let mut values = vec![0.0, least, 1.0, largest, f64::INFINITY, f64::NAN];
    if arity < 3 {
        let epsilon = step(1.0, 1) - 1.0;
        let least_normal = least / epsilon;
        values.extend([
            least_normal,
            step(least_normal, -1),
            step(1.0, -1),
            step(1.0, 1),
        ]);
        // The last odd number, and the last with a fraction.
        values.extend([0.5, 2.0, 2.5, 3.0, 2.0 / epsilon - 1.0, 1.0 / epsilon - 0.5]);
        values.extend([2f64.powi(31), 2f64.powi(64), largest / 1e8]);
    }
    if arity == 1 {
        // Where exponentials overflow, turn subnormal and vanish, and where sines are nearly zero.
        let limits = [top, top + 1, top - 2, bottom - 1, bottom].map(f64::from);
        let edges = limits.into_iter().flat_map(|limit| [limit, limit * LN_2]);
        let edges = edges.chain((1..9).map(|n| f64::from(n) * FRAC_PI_2));
        let edges = edges.chain([
            0.5,
            1.5,
            6381956970095103.0 * 2f64.powi(797),
            16367173.0 * 2f64.powi(72),
        ]);
        values.extend(edges.flat_map(|edge| [-1, 0, 1].map(|steps| step(edge, steps))));
    }
    values.into_iter().flat_map(|x| [x, -x]).collect()
}

fn sample(ty: Type, rng: &mut Rng) -> f64 {
    let (_, bottom) = exponents(ty);
    let size = match rng.u8(..12) {
        // Each exponent is as likely as any other.
        0..3 => ty.float(ty.unpack(rng.u64(..))),
        3 => ty.float(ty.unpack(rng.u64(..)) >> rng.u32(8..ty.bits())),
        4 | 5 => (rng.f64() * 40.0 - 30.0).exp2(),
        6 => rng.f64(),
        7 => rng.f64() * [4.0, 12.0, 30.0][rng.usize(..3)],
        8 => rng.f64() * f64::from(bottom),
        9 => 1.0 + (rng.f64() - 0.5) * (-rng.f64() * f64::from(ty.bits())).exp2(),
        10 => f64::from(rng.u32(..) >> rng.u32(..32)) * FRAC_PI_2,
        _ => f64::from(rng.u32(..) >> rng.u32(..32)) / 2.0,
    };
    ty.float(ty.round(if rng.bool() { size } else { -size }))
}
