//! The rows that run one kernel in Rust and in C on the CPU device. Both results are checked first.

use std::cell::RefCell;

use anyhow::{Result, ensure};
use offload::{Buffer, Device, Launch, Queue};
use offload_bench::Side;

use crate::cpu::{A, N, REDUCED, input};
use crate::kernels;
use crate::meter::{Figures, Meter};
use crate::rust_kernels::{Reduce, matmul::Matmul, saxpy::Saxpy};

type Launcher<'a> = &'a dyn Fn(&mut Buffer<f32>) -> offload::Result<()>;

/// Each side must turn an output that is all ones into `expected`. They then share that buffer.
fn compare(
    meter: &Meter,
    queue: &Queue,
    expected: &[f32],
    sides: [Launcher<'_>; 2],
) -> Result<Figures> {
    let mut output = queue.alloc(expected.len())?;
    for (launch, language) in sides.into_iter().zip(["Rust", "C"]) {
        queue.fill(&mut output, 1.0)?;
        launch(&mut output)?;
        ensure!(queue.download(&output)? == expected, "{language} is wrong");
    }
    let output = &RefCell::new(output);
    let [rust, c] = sides.map(|launch| {
        Side::each(move || launch(&mut output.borrow_mut()).and_then(|()| queue.synchronize()))
    });
    meter.compare(rust, c)
}

pub fn saxpy(meter: &Meter) -> Result<Figures> {
    let (device, input) = (Device::named("cpu")?, input());
    let (queue, rust) = (device.queue()?, Saxpy::load(&device)?);
    // SAFETY: the image is our own build output.
    let c = unsafe { device.load(kernels::IMAGE) }?.kernel(kernels::SAXPY)?;
    let (x, launch) = (queue.upload(&input)?, Launch::linear(N, 256));
    let expected = Vec::from_iter(input.iter().map(|x| 1.0 + A * x));
    let sides: [Launcher<'_>; 2] = [
        &|y| rust.launch(&queue, A, &x, y),
        // SAFETY: saxpy reads x[..N] and updates y[..N].
        &|y| unsafe { queue.launch(&c, launch, (A, &x, y, N)) },
    ];
    compare(meter, &queue, &expected, sides)
}

pub fn reduce(meter: &Meter) -> Result<Figures> {
    let (device, input) = (Device::named("cpu")?, input());
    let (queue, rust) = (device.queue()?, Reduce::load(&device)?);
    // SAFETY: the image is our own build output.
    let c = unsafe { device.load(kernels::IMAGE) }?.kernel(kernels::REDUCE)?;
    let (x, launch) = (queue.upload(&input)?, Launch::linear(N, REDUCED as u32));
    let expected = Vec::from_iter(input.chunks(REDUCED).map(|group| group.iter().sum::<f32>()));
    let sides: [Launcher<'_>; 2] = [
        &|sums| rust.launch(&queue, &x, sums),
        // SAFETY: reduce reads x[..N], and writes one sum per group.
        &|sums| unsafe { queue.launch(&c, launch, (&x, sums, N)) },
    ];
    compare(meter, &queue, &expected, sides)
}

const SIZE: usize = 512;

pub fn matmul(meter: &Meter) -> Result<Figures> {
    use offload_kernels::matmul::{IMAGE, MATMUL};

    let device = Device::named("cpu")?;
    let (queue, rust) = (device.queue()?, Matmul::load(&device)?);
    // SAFETY: the image is our own build output.
    let c = unsafe { device.load(IMAGE) }?.kernel(MATMUL)?;
    let [a, b] =
        [7, 11].map(|period| Vec::from_iter((0..SIZE * SIZE).map(|i| (i % period) as f32)));
    let expected = Vec::from_iter((0..SIZE * SIZE).map(|i| {
        let (row, column) = (&a[i - i % SIZE..], b[i % SIZE..].iter().step_by(SIZE));
        row.iter().zip(column).map(|(a, b)| a * b).sum::<f32>()
    }));
    let (a, b) = (queue.upload(&a)?, queue.upload(&b)?);
    let (launch, n) = (Launch::groups([SIZE / 16; 2], [16; 2]), SIZE as u32);
    let sides: [Launcher<'_>; 2] = [
        &|product| rust.launch(&queue, (&a, SIZE), (&b, SIZE), (product, SIZE)),
        // SAFETY: all three are `n` by `n`, and the groups are matmul's tiles.
        &|product| unsafe { queue.launch(&c, launch, (&a, &b, product, n, n, n)) },
    ];
    compare(meter, &queue, &expected, sides)
}
