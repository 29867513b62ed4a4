//! Special and random values of each PTX type.

use half::{bf16, f16};

/// Each pair of this many values is tried, and then as many random pairs.
const CHOSEN: usize = 48;
pub const CASES: usize = 2 * CHOSEN * CHOSEN;

/// PTX does not say which NaN a result is, so this makes them all ones.
pub fn with_one_nan(ty: &str, bits: u64) -> u64 {
    let is_nan = match ty {
        "f16x2" | "bf16x2" => {
            let half = |shift: u32| with_one_nan(&ty[..ty.len() - 2], bits >> shift & 0xFFFF);
            return (half(16) & 0xFFFF) << 16 | half(0) & 0xFFFF;
        }
        "f16" => f16::from_bits(bits as u16).is_nan(),
        "bf16" => bf16::from_bits(bits as u16).is_nan(),
        "f32" => f32::from_bits(bits as u32).is_nan(),
        "f64" => f64::from_bits(bits).is_nan(),
        _ => false,
    };
    if is_nan { u64::MAX } else { bits }
}

pub fn inputs(ty: &str) -> Vec<[u64; 3]> {
    let pick = |seed: usize| value(ty, mix(seed as u64) as usize % (2 * CHOSEN), seed);
    let case = |case: usize| match (case / CHOSEN, case % CHOSEN) {
        (row @ ..CHOSEN, column) => [value(ty, row, row), value(ty, column, column), pick(case)],
        _ => [
            value(ty, CHOSEN, 3 * case),
            pick(3 * case + 1),
            pick(3 * case + 2),
        ],
    };
    (0..CASES).map(case).collect()
}

/// The special value of `ty` with that index, or past the last a random one.
fn value(ty: &str, index: usize, seed: usize) -> u64 {
    let random = mix(mix(seed as u64));
    let (bits, fraction) = match ty {
        "f16x2" | "bf16x2" => {
            let half = |index, seed| value(&ty[..ty.len() - 2], index, seed);
            return half(index * 7 % (CHOSEN + 1), !seed) << 16 | half(index, seed);
        }
        "f16" => (16, 10),
        "bf16" => (16, 7),
        "f32" => (32, 23),
        "f64" => (64, 52),
        _ => {
            let edges = [3, 4, 5, 6, 7, 8, 15, 16, 23, 24, 31, 32, 63].map(|place| 1_u64 << place);
            let edges = edges
                .into_iter()
                .flat_map(|edge| [edge - 1, edge, edge + 1]);
            let mut all = [0, 1, 2, !0, !1, !0 << 7, !0 << 15, !0 << 31]
                .into_iter()
                .chain(edges);
            return all
                .nth(index)
                .unwrap_or((random as i64 >> (mix(random) % 64)) as u64);
        }
    };
    let (sign, unit) = (1_u64 << (bits - 1), 1_u64 << fraction);
    let (infinity, one) = (sign - unit, sign / 2 - unit);
    let power = |exponent: u64| (one + exponent * unit).min(infinity);
    let small = [
        0,
        1,
        unit - 1,
        unit,
        unit + 1,
        one - unit,
        one - 1,
        one,
        one + 1,
    ];
    let ties = [one + unit / 2, power(1) + unit / 4];
    let large = [
        power(7),
        power(15),
        power(31) - 1,
        power(31),
        power(32),
        power(63),
        power(64),
    ];
    let last = [infinity - 1, infinity, infinity + 1, infinity + unit / 2];
    match [&small[..], &ties, &large, &last].concat().get(index / 2) {
        Some(magnitude) => magnitude | (sign * (index as u64 % 2)),
        // Half are near 1, so that sums of them round.
        None if mix(random) & 1 == 0 => (one - 8 * unit + random % (16 * unit)) | random & sign,
        None => random >> (64 - bits),
    }
}

/// SplitMix64.
pub fn mix(state: u64) -> u64 {
    let state = state.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let state = (state ^ (state >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let state = (state ^ (state >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    state ^ (state >> 31)
}
