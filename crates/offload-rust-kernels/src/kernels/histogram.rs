//! Atomics, first in shared memory and then in a buffer.

use offload::kernel::{Atomics, Chunk, Group, kernel};

/// Adds to each of the 256 `counts` how often that value occurs in `bytes`.
#[kernel]
pub fn count_bytes(group: &mut Group<256>, bytes: &Chunk<u8, 65536>, counts: &mut Atomics<u32>) {
    // With a table for each of an item's four bytes, a run of equal bytes does not queue on one counter.
    let mut tables = group.shared::<u32, { 4 * 256 }>(|_| 0);
    let (quads, rest) = bytes.as_chunks::<4>();
    for row in quads.chunks(256) {
        group.each((row, tables.atomic()), |_, (quad, tables)| {
            for (table, byte) in quad.into_iter().enumerate() {
                tables[256 * table + usize::from(byte)].fetch_add(1);
            }
        });
    }
    group.each((rest, tables.atomic()), |_, (byte, tables)| {
        _ = tables[usize::from(byte)].fetch_add(1)
    });

    group.each(counts.atomic(), |item, counts| {
        let count = (0..4).map(|table| tables[256 * table + item.index()]).sum();
        counts[item.index()].fetch_add(count);
    });
}

/// Adds the counts to the totals, and clears them. The counts have only 32 bits, because some of
/// Intel's GPUs have no atomics of 64.
#[kernel]
pub fn flush_counts(
    group: &mut Group<256>,
    counts: &mut Chunk<u32, 256>,
    totals: &mut Chunk<u64, 256>,
) {
    group.each(
        (counts.per_item(), totals.per_item()),
        |_, (count, total)| {
            *total += u64::from(std::mem::take(count));
        },
    );
}
