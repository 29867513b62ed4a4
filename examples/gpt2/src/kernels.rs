//! All that the model computes. Each kernel works on one token.

use std::f32::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI};
use std::ops::Add;

use offload::kernel::*;

/// The most tokens that `attend` can look at.
pub const MAX_POSITIONS: usize = 1024;
/// The most numbers that a head has for each token.
pub const MAX_HEAD_SIZE: usize = 64;

/// Rounds a matrix to `f16`. `steps` lead to the next row and the next column of `source`.
#[kernel]
pub fn pack(group: &mut Group<256>, source: &[f32], steps: [usize; 2], row: &mut Row<f16>) {
    let start = group.index() * steps[0];
    group.each(row.strided(), |_, share| {
        for (column, weight) in share {
            *weight = f16::from_f32(source[start + column * steps[1]]);
        }
    });
}

/// `x` is the sum of the token's row of `tokens` and the position's row of `positions`.
#[kernel]
pub fn embed(
    group: &mut Group<256>,
    token: usize,
    position: usize,
    tokens: &[f16],
    positions: &[f32],
    x: &mut Row<f32>,
) {
    let width = x.len();
    group.each(x.strided(), |_, share| {
        for (i, x) in share {
            *x = tokens[token * width + i].to_f32() + positions[position * width + i];
        }
    });
}

/// Layer normalisation.
#[kernel]
pub fn normalise(
    group: &mut Group<256>,
    epsilon: f32,
    gain: &[f32],
    bias: &[f32],
    x: &[f32],
    y: &mut Row<f32>,
) {
    let count = x.len() as f32;
    let sums = group.fold(x, 0.0, f32::add);
    let mean = group.reduce(&sums, f32::add) / count;
    let squares = group.fold(x, 0.0, |sum, x| sum + (x - mean) * (x - mean));
    let scale = (group.reduce(&squares, f32::add) / count + epsilon)
        .sqrt()
        .recip();
    group.each(y.strided(), |_, share| {
        share.for_each(|(i, y)| *y = (x[i] - mean) * scale * gain[i] + bias[i]);
    });
}

/// What `linear` does with each of its sums.
pub trait Output {
    fn store(y: &mut f32, sum: f32);
}

pub struct Plain;
pub struct Residual;
pub struct Gelu;

impl Output for Plain {
    fn store(y: &mut f32, sum: f32) {
        *y = sum;
    }
}

impl Output for Residual {
    fn store(y: &mut f32, sum: f32) {
        *y += sum;
    }
}

impl Output for Gelu {
    fn store(y: &mut f32, x: f32) {
        let inner = FRAC_2_SQRT_PI * FRAC_1_SQRT_2 * (x + 0.044715 * x * x * x);
        *y = 0.5 * x * (1.0 + math::tanh(inner));
    }
}

/// `weights * x + bias`, where `bias` can be empty. Each subgroup takes one row at a time.
#[kernel(<Plain>, <Residual>, <Gelu>)]
pub fn linear<O: Output>(
    group: &mut Group<256>,
    weights: &Matrix<f16>,
    bias: &[f32],
    x: &[f32],
    y: &mut Chunk<f32, 32>,
) {
    for done in (0..y.len()).step_by(group.subgroups()) {
        let first = y.start() + done;
        let sums = group.subgroup_fold(
            |subgroup| (weights.row(first + subgroup), x),
            0.0,
            |sum, (weight, x)| weight.to_f32().mul_add(x, sum),
        );
        let sums = group.subgroup_reduce(&sums, f32::add);
        group.each(y.part_mut(done..).per_subgroup(), |item, y| {
            O::store(
                y,
                sums[item] + bias.get(first + item.subgroup()).unwrap_or(&0.0),
            );
        });
    }
}

/// One head's attention. It adds the token's key and value to the head's cache, and then looks at all of it.
#[kernel]
pub fn attend(
    group: &mut Group<MAX_HEAD_SIZE>,
    position: usize,
    queries_keys_values: &[f32],
    keys: &mut Row<f32>,
    values: &mut Row<f32>,
    y: &mut Row<f32>,
) {
    let (size, count, width) = (y.len(), position + 1, queries_keys_values.len() / 3);
    let [query, key, value] =
        [0, 1, 2].map(|i| &queries_keys_values[i * width + y.start()..][..size]);
    let mut remember = |cache: &mut Row<f32>, new: &[f32]| {
        let slots = cache.part_mut(position * size..count * size);
        group.each((slots.per_item(), new), |_, (slot, new)| *slot = new);
    };
    remember(keys, key);
    remember(values, value);

    let mut scores = group.shared::<f32, MAX_POSITIONS>(|_| 0.0);
    let (scores, scale) = (scores.part_mut(..count), (size as f32).sqrt().recip());
    for first in (0..count).step_by(group.subgroups()) {
        let key = |subgroup| keys.get((first + subgroup) * size..).unwrap_or_default();
        let sums = group.subgroup_fold(
            |subgroup| (key(subgroup), query),
            0.0,
            |sum, (key, query)| key.mul_add(query, sum),
        );
        let sums = group.subgroup_reduce(&sums, f32::add);
        group.each(scores.part_mut(first..).per_subgroup(), |item, score| {
            *score = sums[item] * scale
        });
    }

    // The softmax of the scores weighs the values.
    let largest = group.fold(&scores[..], f32::MIN, f32::max);
    let largest = group.reduce(&largest, f32::max);
    let (mut sums, mut total) = (group.map(|_| 0.0), 0.0);
    group.each(scores.strided(), |_, share| {
        share.for_each(|(_, score)| *score = math::exp(*score - largest));
    });
    for (weight, value) in scores.iter().zip(values.chunks(size)) {
        group.each((&mut sums, value), |_, (sum, value)| *sum += weight * value);
        total += weight;
    }
    group.each(y.per_item(), |item, y| *y = sums[item] / total);
}
