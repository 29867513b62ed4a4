//! Computes `y += a * x` on the first AMD GPU, with `hsa` alone.
//!
//! ```sh
//! cargo run --release -p hsa --example hsa_saxpy
//! ```

use std::error::Error;
use std::io::{self, Write};
use std::process::ExitCode;

use hsa::{Launch, Runtime};
use offload_kernels::saxpy::{IMAGE, SAXPY};

const N: u32 = 1 << 20;

fn run() -> Result<(), Box<dyn Error>> {
    let context = Runtime::system()?.device(0)?.context()?;
    let queue = context.queue()?;

    // SAFETY: the image is our own build output.
    let saxpy = unsafe { context.load(IMAGE.gpu())? }.kernel(SAXPY)?;
    let launch = Launch::linear(N, saxpy.suggested_group_size(0)?);

    // Small whole numbers, so that every result is exact.
    let xs = Vec::from_iter((0..N).map(|index| (index % 1000) as f32));
    let x = queue.upload(&xs)?;
    let mut y = queue.alloc(xs.len())?;
    queue.fill(&mut y, 5.0)?;

    let start = queue.event()?;
    // SAFETY: saxpy reads x[..N] and updates y[..N], one element per item.
    unsafe { queue.launch(&saxpy, launch, (3.0, &x, &mut y, N))? };
    let elapsed = queue.event()?.duration_since(&start)?;

    let device = context.info();
    for (index, (actual, x)) in queue.download(&y)?.into_iter().zip(xs).enumerate() {
        let expected = 3.0 * x + 5.0;
        if actual != expected {
            return Err(format!("y[{index}] is {actual} on {device}, not {expected}").into());
        }
    }
    writeln!(
        io::stdout(),
        "{device}: all {N} elements are right, after {elapsed:.1?}"
    )?;
    Ok(())
}

pub(crate) fn main() -> ExitCode {
    let Err(error) = run() else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error}");
    ExitCode::FAILURE
}
