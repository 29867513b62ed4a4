//! LLVM's liboffload, with the simulator as its CUDA driver. `cargo xtask test-drivers cuda` runs this.

use std::process::Command;

use offload_kernels::saxpy;
use offload_sim::Builder;

const SOURCE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cuda/liboffload.c");
/// liboffload takes no PTX.
const CUBIN: &str = concat!(
    env!("CARGO_MANIFEST_DIR"),
    "/../offload-image/tests/fixtures/images/kernels-sm_86.cubin"
);

#[test]
#[ignore = "needs LLVM's liboffload"]
fn liboffload_runs_a_kernel_on_each_device() {
    let llvm = std::env::var("LLVM_PREFIX").expect("LLVM_PREFIX must hold include/ and lib/");
    let folder = tempfile::tempdir().unwrap();
    let program = folder.path().join("saxpy");
    let compiled = Command::new("cc")
        .args([
            SOURCE,
            &format!("-I{llvm}/include"),
            &format!("-L{llvm}/lib"),
        ])
        .args([&format!("-Wl,-rpath,{llvm}/lib"), "-lLLVMOffload", "-o"])
        .arg(&program)
        .status();
    assert!(compiled.unwrap().success());

    // SAFETY: the library is our own build of the kernel.
    let sim = unsafe { Builder::cuda().register_library(saxpy::HOST_LIBRARY) }.build();
    std::os::unix::fs::symlink(sim.path(), folder.path().join("libcuda.so")).unwrap();
    let output = sim
        .configure(Command::new(program).arg(CUBIN))
        .env("LD_LIBRARY_PATH", folder.path())
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_eq!(
        String::from_utf8_lossy(&output.stdout),
        "Simulated CUDA device 0: 12 24 16 28 20 20\n\
         Simulated CUDA device 1: 12 24 16 28 20 20\n"
    );
    let report = sim.child_report().unwrap();
    assert!(
        report
            .calls
            .by_name()
            .keys()
            .any(|name| name.starts_with("cuMemsetD2D"))
    );
    assert_eq!(report.calls.count("cuLaunchKernel"), 2);
    report.ledger.assert_clean();
}
