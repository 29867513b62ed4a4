//! One element for each item.

use offload::kernel::{Chunk, Group, kernel};

/// `y += a * x`.
#[kernel]
pub fn saxpy(group: &mut Group<256>, a: f32, x: &Chunk<f32, 256>, y: &mut Chunk<f32, 256>) {
    group.each((x, y.per_item()), |_, (x, y)| *y += a * x);
}
