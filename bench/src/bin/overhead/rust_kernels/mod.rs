//! The kernels of `native/kernels.c` in safe Rust, and the examples' matrix product. They are compiled
//! here, so that no figure comes from a committed bundle.

#[path = "../../../../../crates/offload-rust-kernels/src/kernels/matmul.rs"]
pub mod matmul;
#[path = "../../../../../crates/offload-rust-kernels/src/kernels/saxpy.rs"]
pub mod saxpy;
pub mod workloads;

use offload::kernel::{Chunk, Group, kernel};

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
