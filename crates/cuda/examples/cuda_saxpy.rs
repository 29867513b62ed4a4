//! Computes `y += a * x` on the first NVIDIA GPU, with the `cuda` crate alone.
//!
//! ```sh
//! cargo run -p cuda --example cuda_saxpy
//! ```

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use cuda::{Driver, Function, In, InOut, Launch};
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
    let stream = context.queue()?;

    // SAFETY: this is our own kernel.
    let module = unsafe { context.load(PTX) }?;
    let saxpy: Function<(f32, In<f32>, InOut<f32>, u32)> = module.kernel("saxpy")?;

    let values = Vec::from_iter((0..LEN).map(|index| index as f32));
    let (x, mut y) = (stream.upload(&values)?, stream.upload(&values)?);
    let launch = Launch::linear(LEN, saxpy.suggested_group_size(0)?);
    // SAFETY: saxpy reads x[..LEN] and updates y[..LEN].
    unsafe { stream.launch(&saxpy, launch, (2.0, &x, &mut y, LEN)) }?;

    let y = stream.download(&y)?;
    if let Some(index) = y.iter().zip(&values).position(|(y, x)| *y != 3.0 * x) {
        return Err(format!("element {index} is wrong: {}", y[index]).into());
    }
    writeln!(
        io::stdout(),
        "{LEN} elements are right on {}",
        context.info()
    )?;
    Ok(())
}
