//! Computes `y += a * x` on the first Level Zero device, times it, and checks every element.
//!
//! ```sh
//! cargo run --release -p ze --example ze_saxpy
//! ```

use std::error::Error;
use std::process::ExitCode;

use offload_kernels::saxpy::SPIRV;
use ze::{In, InOut, Kernel, Launch, Loader};

const N: u32 = 1 << 20;

fn run() -> Result<(), Box<dyn Error>> {
    let device = Loader::system()?.device(0)?;
    let context = device.context()?;
    let queue = context.queue()?;

    // SAFETY: the image is our own build output.
    let module = unsafe { context.load(SPIRV)? };
    let saxpy: Kernel<(f32, In<f32>, InOut<f32>, u32)> = module.kernel("saxpy")?;
    let launch = Launch::linear(N, saxpy.suggested_group_size(0)?);

    // Small whole numbers, so that every result is exact however the device rounds.
    let xs: Vec<f32> = (0..N).map(|index| (index % 1000) as f32).collect();
    let x = queue.upload(&xs)?;
    let mut y = queue.alloc(xs.len())?;
    queue.fill(&mut y, 1.0)?;

    let start = queue.event()?;
    // SAFETY: saxpy reads x[..N] and updates y[..N], one element per item.
    unsafe { queue.launch(&saxpy, launch, (3.0, &x, &mut y, N))? };
    let time = queue.event()?.duration_since(&start)?;

    let device = device.info();
    for (index, (x, actual)) in xs.iter().zip(queue.download(&y)?).enumerate() {
        let expected = 3.0 * x + 1.0;
        if actual != expected {
            return Err(format!("y[{index}] is {actual} on {device}, not {expected}").into());
        }
    }
    println!("{device}: all {N} elements are right, after {time:?}");
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = run() else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
