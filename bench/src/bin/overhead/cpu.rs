//! The rows on the CPU device. The kernels really run, and each side's result is checked first.

use anyhow::{Result, ensure};
use offload::{Device, Launch};
use offload_bench::Side;
use rayon::prelude::*;

use crate::meter::{Figures, Meter};
use crate::{kernels, opencl, workload};

pub const N: u32 = 1 << 24;
pub const A: f32 = 2.0;
pub const REDUCED: usize = 256;

/// Small whole numbers, so that every result is exact.
pub fn input() -> Vec<f32> {
    (0..N).map(|index| (index % 251) as f32).collect()
}

pub fn launch_and_wait(meter: &Meter) -> Result<Figures> {
    let call = opencl::Call {
        kernel: "empty",
        buffers: &[],
        n: None,
        groups: [1, 1],
        group_size: [1, 1],
    };
    // SAFETY: the kernel does nothing.
    let runtimes = unsafe { call.on_each_runtime() }?;
    meter.compare(
        workload::launch_and_wait(&Device::named("cpu")?)?,
        opencl::faster(&runtimes)?,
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
