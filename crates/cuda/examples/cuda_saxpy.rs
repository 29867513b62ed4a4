//! Computes `y += a * x` on the first NVIDIA GPU, with the `cuda` crate alone: on an urgent
//! stream, in memory from a pool, and timed by events.
//!
//! ```sh
//! cargo run -p cuda --example cuda_saxpy
//! ```

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use cuda::{Driver, Function, In, InOut, Launch, Priority};
// PTX from `nvcc -ptx` works the same way.
use offload_kernels::saxpy::PTX;

const LEN: u32 = 100_000;

/// Fails if there is no GPU, or the result is wrong.
pub fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("cuda_saxpy: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> Result<(), Box<dyn Error>> {
    let context = Driver::system()?.device(0)?.context()?;
    let stream = context.queue_with_priority(Priority::High)?;
    let pool = context.create_memory_pool()?;
    pool.set_release_threshold(64 << 20)?;

    // SAFETY: this is our own kernel.
    let module = unsafe { context.load(PTX) }?;
    let saxpy: Function<(f32, In<f32>, InOut<f32>, u32)> = module.kernel("saxpy")?;
    // It uses no shared memory, so the L1 cache can have all of that.
    saxpy.set_shared_memory_carveout(Some(0))?;

    let values = Vec::from_iter((0..LEN).map(|index| index as f32));
    let x = stream.upload(&values)?;
    let mut y = stream.alloc_from(&pool, values.len())?;
    stream.copy(&mut y, &x)?;

    let launch = Launch::linear(LEN, saxpy.suggested_group_size(0)?);
    let start = stream.event()?;
    // SAFETY: saxpy reads x[..LEN] and updates y[..LEN].
    unsafe { stream.launch(&saxpy, launch, (2.0, &x, &mut y, LEN)) }?;
    let time = stream.event()?.duration_since(&start)?;

    let y = stream.download(&y)?;
    if let Some(index) = y.iter().zip(&values).position(|(y, x)| *y != 3.0 * x) {
        return Err(format!("element {index} is wrong: {}", y[index]).into());
    }
    let (registers, bytes) = (saxpy.attributes()?.registers, pool.usage()?.used_bytes);
    let mut out = io::stdout();
    writeln!(out, "{LEN} elements are right on {}", context.info())?;
    writeln!(out, "{time:?}, {registers} registers, {bytes} pooled bytes")?;
    Ok(())
}
