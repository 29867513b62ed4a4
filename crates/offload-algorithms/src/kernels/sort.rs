//! The kernels of one pass of a radix sort, which orders the keys by one digit and keeps ties in order.

use std::array;

use offload::kernel::{Atomics, Chunk, Item, kernel};

use super::{BLOCK, Bits, CHUNK, Group, block};

pub const DIGIT_BITS: usize = 4;
pub const RADIX: usize = 1 << DIGIT_BITS;

/// A pass's shift, and then the `Number::FLIPS` of its keys, shifted by that.
pub type Pass = [u32; 3];
/// A number for each digit.
type Counts = [u16; RADIX];

#[inline(always)]
fn digit<K: Bits>(key: K, [shift, if_clear, if_set]: Pass) -> usize {
    let key: u64 = key.into();
    let flip = if key >> (8 * size_of::<K>() - 1) == 0 {
        if_clear
    } else {
        if_set
    };
    (key.wrapping_shr(shift) as u32 ^ flip) as usize % RADIX
}

#[inline(always)]
fn count<K: Bits>(keys: &[K], item: Item, pass: Pass) -> Counts {
    let mut counts = [0; RADIX];
    block(keys, item)
        .iter()
        .for_each(|key| counts[digit(*key, pass)] += 1);
    counts
}

#[inline(always)]
fn add(a: Counts, b: Counts) -> Counts {
    array::from_fn(|digit| a[digit] + b[digit])
}

/// Counts each digit in each chunk. `table` has a row for each digit, and a column for each chunk.
#[kernel(<u32>, <u64>)]
pub fn count_digits<K: Bits>(
    group: &mut Group,
    pass: Pass,
    keys: &Chunk<K, CHUNK>,
    table: &mut Atomics<u64>,
) {
    let own = group.map(|item| count(keys, item, pass));
    let totals = group.reduce(&own, add);
    let (chunk, [chunks, ..]) = (group.index(), group.grid());
    group.each((table.atomic(), &totals[..]), |digit, (table, total)| {
        table[digit.index() * chunks + chunk].store(total.into());
    });
}

/// Moves each key, and its value if there are any, to its place. `starts` is the table's exclusive scan.
#[kernel(<u32, u32>, <u32, u64>, <u64, u32>, <u64, u64>)]
pub fn move_keys<K: Bits, V: Bits>(
    group: &mut Group,
    pass: Pass,
    starts: &[u64],
    keys: &Chunk<K, CHUNK>,
    values: &[V],
    new_keys: &mut Atomics<K>,
    new_values: &mut Atomics<V>,
) {
    let own = group.map(|item| count(keys, item, pass));
    let (before, totals) = group.scan(&own, [0; RADIX], add);
    let mut firsts = [0; RADIX];
    for digit in 1..RADIX {
        firsts[digit] = firsts[digit - 1] + totals[digit - 1];
    }

    // The chunk is first ordered within the group, so that neighbouring items write neighbouring keys.
    let mut order = group.shared::<u32, CHUNK>(|_| 0);
    group.each(order.atomic(), |item, order| {
        let mut next = add(firsts, before[item]);
        for (index, key) in (item.index() * BLOCK..).zip(block(keys, item)) {
            let rank = &mut next[digit(*key, pass)];
            order[usize::from(*rank)].store(index as u32);
            *rank += 1;
        }
    });
    let (chunk, [chunks, ..]) = (group.index(), group.grid());
    let offsets = group.shared::<u64, RADIX>(|digit| {
        starts[digit * chunks + chunk].wrapping_sub(firsts[digit].into())
    });

    for row in (0..keys.len()).step_by(Group::ITEMS) {
        let view = (
            &order[row..keys.len()],
            new_keys.atomic(),
            new_values.atomic(),
        );
        group.each(view, |item, (index, new_keys, new_values)| {
            let key = keys[index as usize];
            let place = (offsets[digit(key, pass)] as usize).wrapping_add(row + item.index());
            new_keys[place].store(key);
            if let Some(value) = values.get(keys.start() + index as usize) {
                new_values[place].store(*value);
            }
        });
    }
}
