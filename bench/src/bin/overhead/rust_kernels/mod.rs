//! The kernels of `native/kernels.c` in safe Rust, and the examples' matrix product. They are compiled
//! here, so that no figure comes from a committed bundle.

#[path = "../../../../../crates/offload-rust-kernels/src/kernels/matmul.rs"]
pub mod matmul;
#[path = "../../../../../crates/offload-rust-kernels/src/kernels/saxpy.rs"]
pub mod saxpy;

use offload::kernel::{Chunk, Group, Tile, kernel};

#[kernel]
pub fn add(
    group: &mut Group<256>,
    a: &Chunk<f32, 256>,
    b: &Chunk<f32, 256>,
    sum: &mut Chunk<f32, 256>,
) {
    group.each((a, b, sum.per_item()), |_, (a, b, sum)| *sum = a + b);
}

#[kernel]
pub fn reduce(group: &mut Group<256>, x: &Chunk<f32, 256>, sums: &mut Chunk<f32, 1>) {
    let mut own = group.map(|_| 0.0);
    group.each((x, &mut own), |_, (x, own)| *own = x);
    let total = group.reduce(&own, |a, b| a + b);
    group.each(sums.per_item(), |_, sum| *sum = total);
}

const TILE: usize = 16;

/// The examples' product, with `get` in the place of the indices that can panic.
#[kernel]
pub fn matmul_with_get(
    group: &mut Group<TILE, TILE>,
    k: usize,
    a: &[f32],
    b: &[f32],
    c: &mut Tile<f32, TILE, TILE>,
) {
    let element = |matrix: &[f32], width: usize, row: usize, column: usize| {
        let found = matrix.get(row * width + column);
        found.filter(|_| column < width).map_or(0.0, |value| *value)
    };
    let [n, ..] = c.extent();
    let mut a_tile = group.shared::<f32, { TILE * TILE }>(|_| 0.0);
    let mut b_tile = group.shared::<f32, { TILE * TILE }>(|_| 0.0);
    let mut sums = group.map(|_| 0.0);

    for start in (0..k).step_by(TILE) {
        let tiles = (a_tile.per_item(), b_tile.per_item());
        group.each(tiles, |item, (from_a, from_b)| {
            let ([x, y, _], [column, row, _]) = (item.place(), item.global_place());
            *from_a = element(a, k, row, start + x);
            *from_b = element(b, n, start + y, column);
        });
        group.each(&mut sums, |item, sum| {
            let [x, y, _] = item.place();
            for i in 0..TILE {
                *sum = a_tile[y * TILE + i].mul_add(b_tile[i * TILE + x], *sum);
            }
        });
    }
    group.each(c.per_item(), |item, c| *c = sums[item]);
}
