//! What the examples and the algorithms leave untested.

use offload::kernel::{Chunk, Group, kernel};

/// Looks each index up in `table`, and panics on one that is out of bounds. Then each item takes its
/// neighbour's result, so that the others are waiting at a barrier when it does.
#[kernel]
pub fn gather(
    group: &mut Group<256>,
    table: &[u32],
    indices: &Chunk<u32, 256>,
    output: &mut Chunk<u32, 256>,
) {
    let mut found = group.shared::<u32, 256>(|_| 0);
    group.each((indices, found.per_item()), |_, (index, found)| {
        *found = table[index as usize]
    });
    group.each(output.per_item(), |item, output| {
        *output = found[item.index() ^ 1]
    });
}

/// Gives each item the size of its subgroup, the ballot of the odd values, the next lane's value, and
/// the subgroup's running sum.
#[kernel]
pub fn subgroups(
    group: &mut Group<256>,
    values: &Chunk<u32, 256>,
    output: &mut Chunk<[u64; 4], 256>,
) {
    let (size, own) = (
        group.subgroup_size() as u64,
        group.map(|item| values[item.index()]),
    );
    let odd = group.ballot(|item| own[item] % 2 == 1);
    let next = group.shuffle(&own, |item| item.lane() + 1);
    let sums = group.subgroup_scan(&own, u32::wrapping_add);
    group.each(output.per_item(), |item, output| {
        *output = [size, odd[item], next[item].into(), sums[item].into()]
    });
}
