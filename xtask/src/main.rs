//! Maintenance tasks, run as `cargo xtask TASK`.

mod apt;
mod bench;
mod bindings;
mod check_api;
mod fetch;
mod hardware_kit;
mod kernels;
mod packages;
mod plant_faults;
mod python;
mod spirv_grammar;
mod test_drivers;
mod transfer_kernels;

use std::path::Path;
use std::process::ExitCode;

use clap::Parser;
use xshell::Shell;

/// Maintenance tasks for this workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Rewrite the -sys crates from the vendors' pinned headers
    RegenBindings(bindings::Options),
    /// Rewrite the table of SPIR-V's operands from Khronos's pinned grammar
    RegenGrammar(spirv_grammar::Options),
    /// Rebuild the GPU images of our own kernels
    RegenKernels(kernels::Options),
    /// Run tests on the vendors' real drivers and tools, fetching them first
    TestDrivers(test_drivers::Options),
    /// Compare the public API with that of the last release
    CheckApi,
    /// Plant each fault of xtask/faults.toml in turn, and check that some test notices
    PlantFaults(plant_faults::Options),
    /// Write a folder that tests a GPU on a machine with no Rust
    HardwareKit(hardware_kit::Options),
    /// Compare offload with its peers, installing them first
    Bench(bench::Options),
    /// Unpack a pinned driver or tool, and print its folder
    Fetch(fetch::Options),
}

fn main() -> ExitCode {
    match run(Task::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run(task: Task) -> anyhow::Result<()> {
    let sh = Shell::new()?;
    sh.change_dir(workspace_root());
    match task {
        Task::RegenBindings(options) => bindings::run(&sh, &options),
        Task::RegenGrammar(options) => spirv_grammar::run(&sh, &options),
        Task::RegenKernels(options) => kernels::run(&sh, &options),
        Task::TestDrivers(options) => test_drivers::run(&sh, &options),
        Task::CheckApi => check_api::run(&sh),
        Task::PlantFaults(options) => plant_faults::run(&sh, &options),
        Task::HardwareKit(options) => hardware_kit::run(&sh, &options),
        Task::Bench(options) => bench::run(&sh, &options),
        Task::Fetch(options) => fetch::run(&sh, &options),
    }
}

/// The folder that holds the workspace's `Cargo.toml`.
fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .expect("xtask lies inside the workspace")
}
