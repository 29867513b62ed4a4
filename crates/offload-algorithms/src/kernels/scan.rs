//! The kernels of reductions and scans. Sums have a copy of their own, so that no loop asks which
//! operator it has.

use offload::kernel::{Chunk, kernel};

use super::number::Code;
use super::{CHUNK, Group, ITEMS, Operand, block, block_len};

/// Combines each chunk into one value.
#[kernel(<u32>, <f32>, <u64>, <f64>)]
pub fn reduce_chunks<T: Operand>(
    group: &mut Group,
    operator: Code,
    input: &Chunk<T, CHUNK>,
    totals: &mut Chunk<T, 1>,
) {
    let total = match operator {
        [0, _] => reduce(group, input, 0, T::default(), T::plus),
        [_, flips] => reduce(group, input, flips, T::MOST, T::least),
    };
    group.each(totals.per_item(), |_, slot| *slot = total);
}

#[inline(always)]
fn reduce<T: Operand>(
    group: &mut Group,
    input: &[T],
    flips: u64,
    identity: T,
    combine: impl Fn(T, T) -> T + Sync,
) -> T {
    let mut totals = group.map(|_| identity);
    for row in input.chunks(ITEMS) {
        group.each((&mut totals, row), |_, (total, value)| {
            *total = combine(*total, value.flip(flips))
        });
    }
    group.reduce(&totals, combine).flip(flips)
}

/// Scans each chunk. `ends` has the combination of all the input up to the end of each earlier chunk.
#[kernel(<u32>, <f32>, <u64>, <f64>)]
pub fn scan_chunks<T: Operand>(
    group: &mut Group,
    operator: Code,
    is_inclusive: u32,
    input: &Chunk<T, CHUNK>,
    ends: &[T],
    output: &mut Chunk<T, CHUNK>,
) {
    let start = ends.get(group.index().wrapping_sub(1)).copied();
    let work = (is_inclusive != 0, start, &input[..], output);
    match operator {
        [0, _] => scan(group, work, 0, T::default(), T::plus),
        [_, flips] => scan(group, work, flips, T::MOST, T::least),
    }
}

#[inline(always)]
fn scan<T: Operand>(
    group: &mut Group,
    (is_inclusive, start, input, output): (bool, Option<T>, &[T], &mut Chunk<T, CHUNK>),
    flips: u64,
    identity: T,
    combine: impl Fn(T, T) -> T + Sync,
) {
    let len = block_len(group);
    let add = |total, value: &T| combine(total, value.flip(flips));
    // Nothing needs the total of the last block, and all the others are whole.
    let totals = group.map(|item| {
        let first = item.index() * len;
        match input.get(first..first + len + 1) {
            Some([own @ .., _]) => own.iter().fold(identity, add),
            _ => identity,
        }
    });
    let start = start.map_or(identity, |start| start.flip(flips));
    let (starts, _) = group.scan(&totals, start, &combine);
    group.each(output.blocks(len), |item, output| {
        let mut before = starts[item];
        for (output, value) in output.iter_mut().zip(block(input, len, item)) {
            let after = add(before, value);
            *output = if is_inclusive { after } else { before }.flip(flips);
            before = after;
        }
    });
}
