//! Runs the crate's example in a process of its own.

use std::env;
use std::process::{Command, ExitCode, Output};

use offload_kernels::saxpy;
use offload_sim::{Builder, Mode, Simulator};

#[path = "../../examples/hsa_saxpy.rs"]
mod hsa_saxpy;

/// Runs the test `name` again in a child process, where this function is the example's `main`.
fn run_example(name: &str, adjust: impl FnOnce(&Simulator)) -> Output {
    if Simulator::inherited().is_some() {
        std::process::exit((hsa_saxpy::main() != ExitCode::SUCCESS).into());
    }
    // SAFETY: the library is our own build output.
    let sim = unsafe { Builder::hsa().register_library(saxpy::HOST_LIBRARY) }.build();
    adjust(&sim);
    let mut command = Command::new(env::current_exe().unwrap());
    let output = sim
        .configure(command.args(["--exact", name, "--nocapture"]))
        .output()
        .unwrap();
    sim.child_report().unwrap().ledger.assert_clean();
    output
}

#[test]
fn the_example_gets_the_right_result() {
    let output = run_example("example::the_example_gets_the_right_result", |_| ());
    assert!(output.status.success(), "{output:?}");
    assert!(
        String::from_utf8_lossy(&output.stdout).contains("all 1048576 elements are right"),
        "{output:?}"
    );
}

#[test]
fn with_no_gpu_the_example_says_why() {
    let output = run_example("example::with_no_gpu_the_example_says_why", |sim| {
        sim.fail("hsa_init", Mode::Once, 0x1008)
    });
    assert_eq!(output.status.code(), Some(1));
    assert!(
        String::from_utf8_lossy(&output.stderr).contains("no AMD GPU was found"),
        "{output:?}"
    );
}
