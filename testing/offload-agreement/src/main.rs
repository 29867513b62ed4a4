//! Runs the agreement kernels on one device.

use std::process::ExitCode;

use clap::Parser;
use offload::Device;
#[cfg(feature = "rust")]
use offload_agreement::{Report, rust};
use offload_agreement::{SEEDS, check};

/// Checks that the device which OFFLOAD_DEVICE names, or else the best one, gives the right answers
#[derive(Parser)]
struct Options {
    /// Arguments for each math function, besides its special values
    #[arg(long, default_value_t = 1 << 18, value_parser = clap::value_parser!(u32).range(..=1 << 24))]
    samples: u32,
    /// Only have kernels print, for the process that checks them
    #[cfg(feature = "rust")]
    #[arg(long, hide = true)]
    print: bool,
}

fn main() -> anyhow::Result<ExitCode> {
    let options = Options::parse();
    let (samples, device) = (options.samples, Device::best()?);
    #[cfg(feature = "rust")]
    if options.print {
        return rust::printing::print(&device).map(|()| ExitCode::SUCCESS);
    }
    println!("{device}: seeds {SEEDS:?}, {samples} samples for each math function");
    let report = check(&device, samples as usize);
    #[cfg(feature = "rust")]
    let report = with_rust(&device, report)?;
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

#[cfg(feature = "rust")]
fn with_rust(device: &Device, mut report: Report) -> anyhow::Result<Report> {
    rust::check(device, &mut report);
    let mut printer = std::process::Command::new(std::env::current_exe()?);
    let printed = rust::printing::check(printer.arg("--print"), device.info().backend);
    report.record("printing, in Rust", printed);
    Ok(report)
}
