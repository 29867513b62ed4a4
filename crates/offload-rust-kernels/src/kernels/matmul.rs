//! Tiles in shared memory.

use offload::kernel::{Group, Tile, kernel};

const TILE: usize = 16;

/// `c = a * b`, where `a` has `k` columns and all are stored row by row.
#[kernel]
pub fn matmul(
    group: &mut Group<TILE, TILE>,
    k: usize,
    a: &[f32],
    b: &[f32],
    c: &mut Tile<f32, TILE, TILE>,
) {
    let [n, m, _] = c.extent();
    let mut a_tile = group.shared::<f32, { TILE * TILE }>(|_| 0.0);
    let mut b_tile = group.shared::<f32, { TILE * TILE }>(|_| 0.0);
    let mut sums = group.map(|_| 0.0);

    for start in (0..k).step_by(TILE) {
        group.each(
            (a_tile.per_item(), b_tile.per_item()),
            |item, (from_a, from_b)| {
                let ([x, y, _], [column, row, _]) = (item.place(), item.global_place());
                *from_a = if row < m && start + x < k {
                    a[row * k + start + x]
                } else {
                    0.0
                };
                *from_b = if start + y < k && column < n {
                    b[(start + y) * n + column]
                } else {
                    0.0
                };
            },
        );
        group.each(&mut sums, |item, sum| {
            let [x, y, _] = item.place();
            for i in 0..TILE {
                *sum = a_tile[y * TILE + i].mul_add(b_tile[i * TILE + x], *sum);
            }
        });
    }
    group.each(c.per_item(), |item, c| *c = sums[item]);
}
