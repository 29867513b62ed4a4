//! Computes `y += a * x` on the best device, or on the one that `OFFLOAD_DEVICE` names.
//!
//! ```sh
//! cargo run --release --example saxpy [-- N]
//! ```
//!
//! The kernel is `src/kernels/saxpy.rs` in `offload-rust-kernels`.
#![forbid(unsafe_code)]

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Result, ensure};
use offload::Device;
use offload_rust_kernels::saxpy::Saxpy;

// Small whole numbers, so that every result is exact however the device rounds.
const A: f32 = 3.0;

fn x_at(index: u32) -> f32 {
    (1 + index % 65_521) as f32
}

fn y_at(index: u32) -> f32 {
    (index % 251) as f32
}

fn run(n: u32) -> Result<()> {
    let device = Device::best_for(Saxpy::IMAGE)?;
    let queue = device.queue()?;
    // Three arrays: x, y and the host's copy of y. A launch also moves as many bytes.
    let (bytes, memory) = (12 * u64::from(n), device.info().total_memory);
    ensure!(
        bytes <= memory,
        "{n} elements need {bytes} bytes, but {device} has {memory}"
    );

    let saxpy = Saxpy::load(&device)?;
    let x = queue.upload(&Vec::from_iter((0..n).map(x_at)))?;
    let mut y = queue.upload(&Vec::from_iter((0..n).map(y_at)))?;

    let mut seconds_for = |a: f32| {
        let start = Instant::now();
        saxpy.launch(&queue, a, &x, &mut y)?;
        queue.synchronize().map(|()| start.elapsed().as_secs_f64())
    };
    seconds_for(0.0)?; // warms the device up, and changes nothing
    let throughput = bytes as f64 / seconds_for(A)?.max(1e-9) / 1e9;

    for (index, actual) in (0..n).zip(queue.download(&y)?) {
        let expected = A * x_at(index) + y_at(index);
        ensure!(
            actual == expected,
            "y[{index}] is {actual} on {device}, not {expected}"
        );
    }
    writeln!(
        io::stdout(),
        "{device}: all {n} elements are right, at {throughput:.1} GB/s"
    )?;
    Ok(())
}

fn parse_arguments() -> Option<u32> {
    match &Vec::from_iter(env::args_os().skip(1))[..] {
        [] => Some(1 << 24),
        [n] => n.to_str()?.parse().ok(),
        _ => None,
    }
}

pub(crate) fn main() -> ExitCode {
    let Some(n) = parse_arguments() else {
        eprintln!("usage: saxpy [N]\nN is the number of elements: a whole number below 2^32.");
        return ExitCode::from(2);
    };
    let Err(error) = run(n) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("error: {error:#}");
    ExitCode::FAILURE
}
