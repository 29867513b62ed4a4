//! The operations of a subgroup and of a group.

use offload::kernel::*;

/// Composes two functions `x * a + b`, which is associative and not commutative.
pub fn compose([a, b]: [u32; 2], [c, d]: [u32; 2]) -> [u32; 2] {
    [a.wrapping_mul(c), b.wrapping_mul(c).wrapping_add(d)]
}

pub const INITIAL: [u32; 2] = [3, 5];

/// Each round starts from the last one's totals, so it uses the same shared memory again.
#[kernel(<64, 1>, <32, 6>)]
pub fn combine<const X: usize, const Y: usize>(
    group: &mut Group<X, Y>,
    rounds: u32,
    input: &Row<[u32; 2]>,
    output: &mut Row<[[u32; 2]; 9]>,
) {
    let mut carried = INITIAL;
    for _ in 0..rounds {
        let values = group.map(|item| compose(input[item.index()], carried));
        let shuffled = group.shuffle(&values, |item| values[item][1] as usize);
        let bytes = group.map(|item| [0, 8, 16].map(|by| (values[item][1] >> by) as u8));
        let bytes = group.shuffle(&bytes, |item| item.lane() + 1);
        let votes = group.ballot(|item| values[item][1] & 16 != 0);
        let of_subgroup = group.subgroup_reduce(&values, compose);
        let through_own = group.subgroup_scan(&values, compose);
        let reduced = group.reduce(&values, compose);
        let (before_own, total) = group.scan(&values, INITIAL, compose);
        let sizes = [group.subgroup_size(), group.subgroups()].map(|size| size as u32);
        group.each(output.per_item(), |item, own| {
            let [a, b, c] = bytes[item];
            *own = [
                sizes,
                shuffled[item],
                [u32::from_le_bytes([a, b, c, 0]), 0],
                [votes[item] as u32, (votes[item] >> 32) as u32],
                of_subgroup[item],
                through_own[item],
                reduced,
                before_own[item],
                total,
            ];
        });
        carried = total;
    }
}

/// Each item's fold of the group's elements, and of its subgroup's, which start at that one's number.
#[kernel]
pub fn folds(
    group: &mut Group<32, 4>,
    factors: &[u32],
    terms: &[u32],
    output: &mut Chunk<[[u32; 2]; 2], 128>,
) {
    let step = |total, (factor, term)| compose(total, [factor, term]);
    let of_group = group.fold((factors, terms), INITIAL, step);
    let own = |subgroup| (factors.get(subgroup..).unwrap_or_default(), terms);
    let of_subgroup = group.subgroup_fold(own, INITIAL, step);
    group.each(output.per_item(), |item, own| {
        *own = [of_group[item], of_subgroup[item]]
    });
}
