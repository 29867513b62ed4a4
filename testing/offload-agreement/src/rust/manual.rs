//! The right results of the kernels in `docs/rust-kernels.md`.

use anyhow::{Result, ensure};
use offload::Device;

use super::kernels::manual::{Fill, KERNELS, Matmul, Saxpy, Softmax};
use super::{Case, same};

/// Its type asks for a case for each kernel on the page.
pub const CASES: &[Case; KERNELS] = &[
    ("the manual's saxpy", saxpy),
    ("the manual's matmul", matmul),
    ("the manual's softmax", softmax),
    ("the manual's fill", fill),
];

/// Their sums and products are exact.
fn floats(len: usize) -> Vec<f32> {
    Vec::from_iter((0..len).map(|i| (i * i % 29) as f32 / 4.0 - 3.0))
}

fn saxpy(device: &Device) -> Result<()> {
    let (queue, x) = (device.queue()?, floats(300));
    let mut y = queue.upload(&[1.0; 300])?;
    Saxpy::load(device)?.launch(&queue, 2.0, queue.upload(&x)?, &mut y)?;
    same(
        &queue.download(&y)?,
        &Vec::from_iter(x.iter().map(|x| 2.0 * x + 1.0)),
    )
}

fn matmul(device: &Device) -> Result<()> {
    let (queue, [m, n, k]) = (device.queue()?, [19, 21, 35]);
    let (a, b, mut c) = (floats(m * k), floats(k * n), queue.alloc(m * n)?);
    let (left, right) = ((queue.upload(&a)?, k), (queue.upload(&b)?, n));
    Matmul::load(device)?.launch(&queue, left, right, (&mut c, n))?;
    let element = |i: usize| (0..k).map(|j| a[i / n * k + j] * b[j * n + i % n]).sum();
    same(
        &queue.download(&c)?,
        &Vec::from_iter((0..m * n).map(element)),
    )
}

fn softmax(device: &Device) -> Result<()> {
    let (queue, kernel) = (device.queue()?, Softmax::load(device)?);
    for width in [5, 300] {
        let input = floats(3 * width);
        let mut rows = queue.upload(&input)?;
        kernel.launch(&queue, (&mut rows, width))?;
        for (i, found) in queue.download(&rows)?.into_iter().enumerate() {
            let row = input[i - i % width..][..width].iter();
            let right = 1.0 / row.map(|x| f64::from(x - input[i]).exp()).sum::<f64>();
            let error = (f64::from(found) / right - 1.0).abs();
            ensure!(error < 1e-5, "element {i} is {found}, not {right}");
        }
    }
    Ok(())
}

fn fill(device: &Device) -> Result<()> {
    let queue = device.queue()?;
    let (mut floats, mut words) = (queue.alloc(257)?, queue.alloc(3)?);
    Fill::<f32>::load(device)?.launch(&queue, 1.5, &mut floats)?;
    Fill::<u64>::load(device)?.launch(&queue, 7 << 40, &mut words)?;
    same(&queue.download(&floats)?, &[1.5; 257])?;
    same(&queue.download(&words)?, &[7 << 40; 3])
}
