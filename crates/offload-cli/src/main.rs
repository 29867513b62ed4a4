//! The `offload` command: lists devices, checks them, and shows what kernel images hold.

mod check;
mod conformance;
mod info;
mod inspect;
mod output;
#[cfg_attr(
    not(all(target_os = "linux", target_pointer_width = "64")),
    path = "no_simulators.rs"
)]
mod simulators;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{Parser, Subcommand};

use crate::simulators::Simulators;

/// Lists devices, checks them, and shows what kernel images hold.
#[derive(Parser)]
#[command(name = "offload", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// Print one JSON object in place of text
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Describe every device, and say why a backend has none
    Info,
    /// Run the conformance suite on every device, or on the one that OFFLOAD_DEVICE names
    Check {
        /// Run the GPU images on simulators, in place of this machine's devices
        #[arg(long)]
        simulated: bool,
        /// Leave out these topics
        #[arg(long, value_name = "TOPICS", value_delimiter = ',', value_parser = conformance::topics())]
        skip: Vec<String>,
    },
    /// Show the formats, targets, kernels, parameters and registers in an image or a bundle
    Inspect {
        /// PTX, a cubin, a fatbin, SPIR-V, an AMDGPU code object, or a bundle of them
        file: PathBuf,
        /// Also write each image of a bundle to a new file in this folder
        #[arg(long, value_name = "FOLDER")]
        extract: Option<PathBuf>,
    },
}

fn main() -> ExitCode {
    let Arguments { command, json } = Arguments::parse();
    let out = &mut output::Stdout;
    let result = match command {
        Command::Info => info::run(out, json),
        Command::Check { simulated, skip } => {
            // SAFETY: no other thread has been started.
            let simulators = simulated
                .then(|| unsafe { Simulators::start() })
                .transpose();
            simulators.and_then(|simulators| check::run(out, json, simulators, &skip))
        }
        Command::Inspect { file, extract } => inspect::run(out, &file, extract.as_deref(), json),
    };
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            // If standard error is closed too, only the exit code is left to tell.
            let _ = writeln!(io::stderr(), "error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
