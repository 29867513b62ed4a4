use offload::kernel::{Chunk, Group, kernel};

/// Each group of 256 items gets 256 of the values, and each item multiplies one.
#[kernel]
pub fn scale(group: &mut Group<256>, factor: f32, values: &mut Chunk<f32, 256>) {
    group.each(values.per_item(), |_, value| *value *= factor);
}
