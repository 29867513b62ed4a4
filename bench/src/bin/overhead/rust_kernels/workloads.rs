//! The kernels of `native/workloads.c`, by the same algorithms.

use offload::kernel::*;

#[kernel]
pub fn copy(group: &mut Group<256>, a: &Chunk<f32, 256>, out: &mut Chunk<f32, 256>) {
    group.each((a, out.per_item()), |_, (a, out)| *out = a);
}

#[kernel]
pub fn mul(group: &mut Group<256>, a: &Chunk<f32, 256>, out: &mut Chunk<f32, 256>) {
    group.each((a, out.per_item()), |_, (a, out)| *out = 0.4 * a);
}

#[kernel]
pub fn triad(
    group: &mut Group<256>,
    a: &Chunk<f32, 256>,
    b: &Chunk<f32, 256>,
    out: &mut Chunk<f32, 256>,
) {
    group.each((a, b, out.per_item()), |_, (a, b, out)| *out = a + 0.4 * b);
}

#[kernel]
pub fn dot_product(group: &mut Group<256>, a: &[f32], b: &[f32], out: &mut Chunk<f32, 1>) {
    let mut sums = group.map(|_| 0.0);
    let parts = a.chunks(256).zip(b.chunks(256));
    for (a, b) in parts.skip(group.index()).step_by(group.grid()[0]) {
        group.each((a, b, &mut sums), |_, (a, b, sum)| *sum += a * b);
    }
    let total = group.reduce(&sums, |a, b| a + b);
    group.each(out.per_item(), |_, out| *out = total);
}

#[kernel]
pub fn scan(group: &mut Group<256>, a: &Chunk<f32, 256>, out: &mut Chunk<f32, 256>) {
    let mut sums = group.shared::<f32, 256>(|_| 0.0);
    let mut before = group.map(|_| 0.0);
    group.each((a, sums.per_item()), |_, (a, sum)| *sum = a);
    for step in (0..8).map(|level| 1 << level) {
        group.each((&sums[..], &mut before), |_, (sum, before)| *before = sum);
        group.each(sums.part_mut(step..).per_item(), |item, sum| {
            *sum += before[item]
        });
    }
    group.each((&sums[..], out.per_item()), |_, (sum, out)| *out = sum);
}

#[kernel]
pub fn stencil(group: &mut Group<16, 16>, a: &Matrix<f32>, out: &mut Tile<f32, 16, 16>) {
    let [left, top, _] = out.origin();
    let near = |step| a.window([left, top]).shifted(step);
    let cross = (
        near([0, 0]),
        near([-1, 0]),
        near([1, 0]),
        near([0, -1]),
        near([0, 1]),
    );
    group.each(
        (cross, out.per_item()),
        |_, ((own, west, east, north, south), out)| {
            *out = 0.2 * (own + west + east + north + south);
        },
    );
}

#[kernel]
pub fn gelu(group: &mut Group<256>, a: &Chunk<f32, 256>, out: &mut Chunk<f32, 256>) {
    group.each((a, out.per_item()), |_, (x, out)| {
        *out = 0.5 * x * (1.0 + math::tanh(0.7978846 * (x + 0.044715 * x * x * x)));
    });
}
