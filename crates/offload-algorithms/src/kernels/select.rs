//! The kernels that keep the flagged elements.

use offload::kernel::{Atomics, Chunk, kernel};

use super::{Bits, CHUNK, Group, block, block_len};

#[inline(always)]
fn count(flags: &[u8]) -> u32 {
    flags.iter().map(|flag| u32::from(*flag != 0)).sum()
}

/// Counts the flags that are set in each chunk.
#[kernel]
pub fn count_flags(group: &mut Group, flags: &Chunk<u8, CHUNK>, counts: &mut Chunk<u64, 1>) {
    let len = block_len(group);
    let own = group.map(|item| count(block(flags, len, item)));
    let total = group.reduce(&own, |a, b| a + b);
    group.each(counts.per_item(), |_, slot| *slot = total.into());
}

/// Copies each chunk's flagged elements to `output`, where they end at the chunk's element of `ends`.
#[kernel(<u32>, <u64>)]
pub fn copy_flagged<T: Bits>(
    group: &mut Group,
    input: &Chunk<T, CHUNK>,
    flags: &Chunk<u8, CHUNK>,
    ends: &Chunk<u64, 1>,
    output: &mut Atomics<T>,
) {
    let len = block_len(group);
    let own = group.map(|item| count(block(flags, len, item)));
    let (before, total) = group.scan(&own, 0, |a, b| a + b);
    let start = ends[0] as usize - total as usize;
    group.each(output.atomic(), |item, output| {
        let (mut next, mut left) = (start + before[item] as usize, own[item]);
        // An element that is not flagged is overwritten by the next, which spares a branch.
        for (value, flag) in block(input, len, item).iter().zip(block(flags, len, item)) {
            if left > 0 {
                output[next].store(*value);
            }
            next += usize::from(*flag != 0);
            left -= u32::from(*flag != 0);
        }
    });
}
