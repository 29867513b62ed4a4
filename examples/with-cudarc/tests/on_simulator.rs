//! Runs the example with both libraries on one simulated driver.
#![cfg(target_os = "linux")]

use std::os::unix::fs::symlink;
use std::process::Command;

use offload_kernels::saxpy;
use offload_sim::Builder;

#[test]
fn both_libraries_see_the_result_and_nothing_leaks() {
    // SAFETY: the library is our own kernel's CPU build.
    let sim = unsafe { Builder::cuda().register_library(saxpy::HOST_LIBRARY) }.build();
    // cudarc looks for the driver by name.
    let folder = tempfile::tempdir().unwrap();
    symlink(sim.path(), folder.path().join("libcuda.so")).unwrap();

    let mut command = Command::new(env!("CARGO_BIN_EXE_with-cudarc"));
    command.env("LD_LIBRARY_PATH", folder.path());
    let output = sim.configure(&mut command).output().unwrap();
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "cudarc reads [12.0, 24.0, 36.0]\ncuda reads [12.0, 24.0, 36.0]\n"
    );
    let report = sim.child_report().unwrap();
    report.ledger.assert_clean();
    assert_eq!(report.calls.count("cuDevicePrimaryCtxRetain"), 2);
}
