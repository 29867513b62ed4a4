//! Tiles in shared memory.

use offload::kernel::{Group, Matrix, Tile, kernel};

const TILE: usize = 16;

/// `c = a * b`, where all are stored row by row.
#[kernel]
pub fn matmul(
    group: &mut Group<TILE, TILE>,
    a: &Matrix<f32>,
    b: &Matrix<f32>,
    c: &mut Tile<f32, TILE, TILE>,
) {
    let [left, top, _] = c.origin();
    let mut a_tile = group.shared::<f32, { TILE * TILE }>(|_| 0.0);
    let mut b_tile = group.shared::<f32, { TILE * TILE }>(|_| 0.0);
    let mut sums = group.map(|_| 0.0);

    for start in (0..a.width()).step_by(TILE) {
        let (a, b) = (a.window([start, top]), b.window([left, start]));
        group.each((a.or(0.0), a_tile.per_item()), |_, (a, own)| *own = a);
        group.each((b.or(0.0), b_tile.per_item()), |_, (b, own)| *own = b);
        group.each(&mut sums, |item, sum| {
            let [x, y, _] = item.place();
            for i in 0..TILE {
                *sum = a_tile[y * TILE + i].mul_add(b_tile[i * TILE + x], *sum);
            }
        });
    }
    group.each(c.per_item(), |item, c| *c = sums[item]);
}
