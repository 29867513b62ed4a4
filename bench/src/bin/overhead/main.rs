//! Compares offload with its peers, with no GPU. `cargo xtask bench` builds and starts this.
//!
//! Each row runs in a process of its own, so that none inherits another's threads or heap. Rows
//! that report counts run a second time, with the counters loaded.

mod algorithms;
mod beside_c;
mod cpu;
mod cuda;
mod gpt2;
mod hsa;
mod in_rust;
mod meter;
mod opencl;
mod peer;
mod process;
mod report;
mod rows;
mod rust_kernels;
mod sass;
mod workload;
mod workloads;
mod ze;

mod kernels {
    include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
}

use std::env;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::Parser;

use crate::meter::{Figures, Meter};
use crate::report::Outcome;
use crate::rows::{ROWS, Row};

#[derive(Parser)]
struct Options {
    /// The folder with the libraries and programs that were built from native/
    #[arg(long)]
    native: PathBuf,
    /// Print the ratios as JSON
    #[arg(long)]
    json: bool,
    /// Measure the row with this index in this process, and print its figures
    #[arg(long)]
    row: Option<usize>,
    /// Run only the rows whose work or peer contains this text
    filter: Option<String>,
}

fn main() -> Result<()> {
    let options = Options::parse();
    if let Some(index) = options.row {
        let row = ROWS.get(index).context("there is no such row")?;
        let figures = (row.measure)(&Meter::new(options.native, row.plan))?;
        println!("{}", serde_json::to_string(&figures)?);
        return Ok(());
    }

    let filter = options.filter.as_deref().unwrap_or_default();
    let mut outcomes = Vec::new();
    for (index, row) in ROWS
        .iter()
        .enumerate()
        .filter(|(_, row)| row.matches(filter))
    {
        eprintln!("measuring: {} ({})", row.name, row.peer);
        outcomes.push(measure(&options, index, row).context(row.name)?);
    }
    ensure!(
        !outcomes.is_empty(),
        "no row's work or peer contains {filter:?}"
    );
    if options.json {
        report::print_json(&outcomes)
    } else {
        report::print_table(&outcomes)
    }
}

fn measure(options: &Options, index: usize, row: &'static Row) -> Result<Outcome> {
    let child = |drivers: &str| -> Result<Command> {
        let drivers = options.native.join(drivers);
        let mut command = Command::new(env::current_exe()?);
        command
            .arg("--native")
            .arg(&options.native)
            .arg(format!("--row={index}"))
            .env("OFFLOAD_CUDA_LIBRARY", drivers.join("libcuda.so"))
            .env("OFFLOAD_ZE_LIBRARY", drivers.join("libnull_ze.so"))
            .env("OFFLOAD_HSA_LIBRARY", drivers.join("libnull_hsa.so"))
            // cudarc and liboffload take no path.
            .env("LD_LIBRARY_PATH", drivers);
        Ok(command)
    };
    let mut figures = figures_of(&mut child("timed")?)?;
    if row.counted {
        let counted = figures_of(child("counting")?.env("LD_PRELOAD", "libcounters.so"))?;
        for (figure, counted) in figures.iter_mut().zip(counted) {
            figure.counts = Some(counted.counts.context("the counters were not loaded")?);
        }
    }
    Ok(Outcome { row, figures })
}

fn figures_of(child: &mut Command) -> Result<Figures> {
    let output = child.stderr(Stdio::inherit()).output()?;
    ensure!(
        output.status.success(),
        "its process ended with {}",
        output.status
    );
    Ok(serde_json::from_slice(&output.stdout)?)
}
