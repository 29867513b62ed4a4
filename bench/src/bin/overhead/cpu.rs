//! The rows on the CPU device. The kernels really run, and each side's result is checked first.

use anyhow::{Context, Result, ensure};
use offload::{Buffer, Device, Launch, bytemuck};
use offload_bench::{Plan, Side};
use rayon::prelude::*;

use crate::meter::{Figures, Meter};
use crate::peer::Peer;
use crate::{kernels, workload};

pub const N: u32 = 1 << 24;
pub const A: f32 = 2.0;
pub const REDUCED: usize = 256;
/// PoCL gets the fastest of these. With zero, it chooses.
const POCL_GROUP_SIZES: [u64; 5] = [0, 64, 256, 1024, 4096];

/// Small whole numbers, so that every result is exact.
pub fn input() -> Vec<f32> {
    (0..N).map(|index| (index % 251) as f32).collect()
}

fn pocl(meter: &Meter, input: &[f32]) -> Result<Peer> {
    Peer::start(meter, "libpeer_pocl.so", bytemuck::cast_slice(input))
}

pub fn launch_and_wait(meter: &Meter) -> Result<Figures> {
    let peer = pocl(meter, &[0.0])?;
    meter.compare(
        workload::launch_and_wait(&Device::named("cpu")?)?,
        peer.side("launch_and_wait")?,
    )
}

/// `y` started as a copy of `x`.
fn check_saxpy(who: &str, x: &[f32], y: &[f32]) -> Result<()> {
    ensure!(
        x.iter().map(|x| x + A * x).eq(y.iter().copied()),
        "{who} got saxpy wrong"
    );
    Ok(())
}

fn our_saxpy(input: &[f32]) -> Result<Side<'static>> {
    let device = Device::named("cpu")?;
    let queue = device.queue()?;
    // SAFETY: the image is our own build output.
    let saxpy = unsafe { device.load(kernels::IMAGE) }?.kernel(kernels::SAXPY)?;
    let launch = Launch::linear(N, saxpy.suggested_group_size(0)?);
    let (x, mut y) = (queue.upload(input)?, queue.upload(input)?);
    // SAFETY: saxpy reads x[..N] and updates y[..N].
    unsafe { queue.launch(&saxpy, launch, (A, &x, &mut y, N)) }?;
    check_saxpy("offload", input, &queue.download(&y)?)?;
    Ok(Side::each(move || {
        // SAFETY: as above.
        unsafe { queue.launch(&saxpy, launch, (A, &x, &mut y, N)) }?;
        queue.synchronize()
    }))
}

pub fn saxpy_beside_rayon(meter: &Meter) -> Result<Figures> {
    const CHUNK: usize = 1 << 16;
    let (x, mut y) = (input(), input());
    let run = |y: &mut [f32]| {
        let chunks = y.par_chunks_mut(CHUNK).zip(x.par_chunks(CHUNK));
        chunks.for_each(|(y, x)| y.iter_mut().zip(x).for_each(|(y, x)| *y += A * x));
        anyhow::Ok(())
    };
    run(&mut y)?;
    check_saxpy("rayon", &x, &y)?;
    meter.compare(our_saxpy(&x)?, Side::each(|| run(&mut y)))
}

pub fn saxpy(meter: &Meter) -> Result<Figures> {
    let x = input();
    let peer = pocl(meter, &x)?;
    let (run, set_group_size) = (
        peer.function("saxpy")?,
        peer.function("set_saxpy_group_size")?,
    );
    run(1)?;
    check_saxpy("PoCL", &x, &peer.read_y(x.len())?)?;

    let (run, set_group_size) = (&run, &set_group_size);
    let mut candidates = POCL_GROUP_SIZES
        .map(|size| Side::batch(move |runs| set_group_size(size).and_then(|()| run(runs))));
    let times = Plan::new(7, 1).interleave(&mut candidates)?;
    let (_, fastest) = times
        .into_iter()
        .zip(candidates)
        .min_by(|(a, _), (b, _)| a.median.total_cmp(&b.median))
        .context("no group size")?;
    meter.compare(our_saxpy(&x)?, fastest)
}

pub fn reduce(meter: &Meter) -> Result<Figures> {
    let input = input();
    let expected: Vec<f32> = input
        .chunks(REDUCED)
        .map(|group| group.iter().sum())
        .collect();
    let peer = pocl(meter, &input)?;
    peer.function("reduce")?(1)?;
    ensure!(
        peer.read_y(expected.len())? == expected,
        "PoCL got the sums wrong"
    );

    let device = Device::named("cpu")?;
    let queue = device.queue()?;
    // SAFETY: the image is our own build output.
    let reduce = unsafe { device.load(kernels::IMAGE) }?.kernel(kernels::REDUCE)?;
    let (x, mut sums) = (queue.upload(&input)?, queue.alloc(expected.len())?);
    let run = |sums: &mut Buffer<f32>| {
        // SAFETY: reduce reads x[..N], and writes one sum per group of 256.
        unsafe { queue.launch(&reduce, Launch::linear(N, REDUCED as u32), (&x, sums, N)) }?;
        queue.synchronize()
    };
    run(&mut sums)?;
    ensure!(
        queue.download(&sums)? == expected,
        "offload got the sums wrong"
    );
    meter.compare(Side::each(|| run(&mut sums)), peer.side("reduce")?)
}
