//! Runs the agreement kernels on one device.

use std::process::ExitCode;

use clap::Parser;
use offload::Device;
use offload_agreement::{SEEDS, check};

/// Checks that the device which OFFLOAD_DEVICE names, or else the best one, gives the right answers
#[derive(Parser)]
struct Options {
    /// Arguments for each math function, besides its special values
    #[arg(long, default_value_t = 1 << 18, value_parser = clap::value_parser!(u32).range(..=1 << 24))]
    samples: u32,
}

fn main() -> anyhow::Result<ExitCode> {
    let samples = Options::parse().samples;
    let device = Device::best()?;
    println!("{device}: seeds {SEEDS:?}, {samples} samples for each math function");
    let report = check(&device, samples as usize);
    println!("{:<10} {:>10} {:>6}  at", "function", "worst ulp", "bound");
    for accuracy in &report.accuracies {
        println!("{accuracy}");
    }
    for failure in &report.failures {
        println!("FAILED {failure}");
    }
    let failed = report.failures.len();
    println!("{} kernels passed, {failed} failed", report.passed);
    Ok(ExitCode::from(u8::from(failed > 0)))
}
