//! The kernels of one pass of a radix sort, which orders the keys by one digit and keeps ties in order.

use std::array;

use offload::kernel::{Atomics, Chunk, kernel};

use super::{Bits, Group, ITEMS};

pub const DIGIT_BITS: usize = 4;
pub const RADIX: usize = 1 << DIGIT_BITS;
/// An item takes as many keys as four bits can count, so that all its counts fit one `u64`.
const BLOCK: usize = 15;
pub const CHUNK: usize = ITEMS * BLOCK;
/// An index within a chunk is below this, which a remainder by it shows the compiler.
const ROOM: usize = CHUNK.next_power_of_two();

/// A pass's shift, and then the `Number::FLIPS` of its keys, shifted by that.
pub type Pass = [u32; 3];
/// Sixteen bits for each digit. Word `i` has those of `i`, and above them those of `i + 8`.
type Counts = [u32; RADIX / 2];

#[inline(always)]
fn digit<K: Bits>(key: K, [shift, if_clear, if_set]: Pass) -> u8 {
    let key: u64 = key.into();
    let flip = if key >> (8 * size_of::<K>() - 1) == 0 {
        if_clear
    } else {
        if_set
    };
    (key.wrapping_shr(shift) as u32 ^ flip) as u8 % RADIX as u8
}

/// Counts one more of `digit`, in four bits.
#[inline(always)]
fn tally(counts: u64, digit: u8) -> u64 {
    counts + 1u64.wrapping_shl(4 * u32::from(digit))
}

#[inline(always)]
fn widen(tallies: u64) -> Counts {
    let (low, high) = (tallies as u32, (tallies >> 32) as u32);
    array::from_fn(|word| (low >> (4 * word)) % 16 + (((high >> (4 * word)) % 16) << 16))
}

#[inline(always)]
fn add(a: Counts, b: Counts) -> Counts {
    array::from_fn(|word| a[word] + b[word])
}

/// The word of `Counts` that has `digit`, and its shift there.
#[inline(always)]
fn field(digit: usize) -> (usize, usize) {
    (digit % 8, digit / 8 % 2 * 16)
}

#[inline(always)]
fn count_of(counts: &Counts, digit: usize) -> u16 {
    let (word, shift) = field(digit);
    (counts[word] >> shift) as u16
}

/// How many keys have a smaller digit than each.
#[inline(always)]
fn firsts(totals: Counts) -> Counts {
    let (mut firsts, mut sum) = (totals, 0);
    for word in &mut firsts {
        (*word, sum) = (sum, sum + *word);
    }
    add(firsts, [sum << 16; RADIX / 2])
}

/// Counts each digit in each chunk. `table` has a row for each digit, and a column for each chunk.
#[kernel(<u32>, <u64>)]
pub fn count_digits<K: Bits>(
    group: &mut Group,
    pass: Pass,
    keys: &Chunk<K, CHUNK>,
    table: &mut Atomics<u64>,
) {
    let mut tallies = group.map(|_| 0);
    for row in keys.chunks(ITEMS) {
        group.each((&mut tallies, row), |_, (tallies, key)| {
            *tallies = tally(*tallies, digit(key, pass))
        });
    }
    let own = group.map(|item| widen(tallies[item]));
    let totals = group.reduce(&own, add);
    // A GPU can index shared memory, but not its registers.
    let totals = group.shared::<Counts, 1>(|_| totals);
    let (chunk, [chunks, ..]) = (group.index(), group.grid());
    group.each(table.atomic(), |item, table| {
        if let digit @ ..RADIX = item.index() {
            table[digit * chunks + chunk].store(count_of(&totals[0], digit).into());
        }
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
    let values = values.get(keys.start()..).unwrap_or_default();
    let keys = &keys[..];
    // A short chunk is filled up with the largest digit, which stays at its end.
    let digits = group.shared::<u8, CHUNK>(|index| {
        (keys.get(index)).map_or(RADIX as u8 - 1, |key| digit(*key, pass))
    });
    let (blocks, _) = digits.as_chunks::<BLOCK>();
    let own = group.map(|item| widen(blocks[item.index()].iter().copied().fold(0, tally)));
    let (before, totals) = group.scan(&own, [0; RADIX / 2], add);
    let firsts = firsts(totals);

    // The chunk is first ordered within the group, so that neighbouring items write neighbouring keys.
    let mut ranks = group.shared::<Counts, ITEMS>(|_| firsts);
    let (chunk, [chunks, ..]) = (group.index(), group.grid());
    let offsets = group.shared::<u64, RADIX>(|digit| {
        starts[digit * chunks + chunk].wrapping_sub(count_of(&ranks[0], digit).into())
    });
    let mut order = group.shared::<u32, ROOM>(|_| 0);
    let view = (ranks.per_item(), order.atomic());
    group.each(view, |item, (ranks, order)| {
        *ranks = add(firsts, before[item]);
        for (index, digit) in (item.index() * BLOCK..).zip(&blocks[item.index()]) {
            let (word, shift) = field((*digit).into());
            let rank = (ranks[word] >> shift) as usize % ROOM;
            ranks[word] += 1 << shift;
            order[rank].store((index * RADIX) as u32 + u32::from(*digit));
        }
    });

    for row in (0..keys.len()).step_by(ITEMS) {
        let entries = &order[row..keys.len()];
        let view = (entries, new_keys.atomic(), new_values.atomic());
        group.each(view, |item, (entry, new_keys, new_values)| {
            let (index, digit) = (entry as usize / RADIX, entry as usize % RADIX);
            let place = (offsets[digit] as usize).wrapping_add(row + item.index());
            new_keys[place].store(keys[index]);
            if let Some(value) = values.get(index) {
                new_values[place].store(*value);
            }
        });
    }
}
