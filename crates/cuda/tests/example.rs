//! Runs the example in a process of its own, where the simulator is the system's driver.
#![cfg(target_os = "linux")]

#[path = "../examples/cuda_saxpy.rs"]
mod cuda_saxpy;

use std::process::{self, Command, ExitCode};

use offload_kernels::saxpy;
use offload_sim::{Builder, Mode, Simulator};

#[test]
fn the_example_is_right_or_says_what_failed() {
    // Cargo does not always build examples along with a test, so this test is its own child.
    if let Some(sim) = Simulator::inherited() {
        sim.register(saxpy::IMAGE);
        process::exit((cuda_saxpy::main() != ExitCode::SUCCESS).into());
    }
    let failing = Simulator::cuda();
    failing.fail("cuLaunchKernel", Mode::Once, 999);
    for (sim, code, words) in [
        (Simulator::cuda(), 0, "100000 elements are right"),
        (Simulator::cuda(), 0, "400000 pooled bytes"),
        (failing, 1, "cuda_saxpy: cuLaunchKernel failed"),
        (Builder::cuda().devices(0).build(), 1, "no device was found"),
    ] {
        let mut command = Command::new(std::env::current_exe().unwrap());
        let output = sim.configure(command.arg("--nocapture")).output().unwrap();
        let text = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert_eq!(output.status.code(), Some(code), "{text}");
        assert!(text.contains(words), "{text}");
        sim.child_report().unwrap().ledger.assert_clean();
    }
}
