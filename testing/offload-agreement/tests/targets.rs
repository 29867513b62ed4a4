//! Runs the kernels on each target, and gives their images to the vendors' compilers.
//!
//! `PTXAS`, `SPIRV_VAL` and `OCLOC` name those tools where they are not on the path.

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use offload::{Device, cuda, hsa, ze};
use offload_agreement::{IMAGES, SEEDS, check};
use offload_sim::Builder;

const SAMPLES: usize = 2048;

#[track_caller]
fn assert_agrees(device: &Device) {
    let report = check(device, SAMPLES);
    assert!(report.failures.is_empty(), "{}", report.failures.join("\n"));
    assert!(report.passed > SEEDS.count() + report.accuracies.len());
}

#[test]
#[cfg_attr(
    not(any(target_arch = "x86_64", target_os = "linux")),
    ignore = "needs a `long double` that is wider than `double`"
)]
fn the_cpu_agrees() {
    assert_agrees(&Device::named("cpu").unwrap());
}

/// No CPU build is registered, so the simulator runs the images.
#[track_caller]
fn assert_simulated_agrees(machine: Builder, open: impl Fn(&Path) -> offload::Result<Device>) {
    let sim = machine.build();
    assert_agrees(&open(sim.path()).unwrap());
    sim.assert_clean();
}

#[test]
#[ignore = "needs clang 22, lld and libclc"]
fn the_ptx_agrees() {
    // SAFETY: the library is a CUDA driver.
    let open = |path: &Path| Ok(unsafe { cuda::Driver::open(path) }?.device(0)?.into());
    assert_simulated_agrees(Builder::cuda(), open);
}

#[track_caller]
fn assert_amd_agrees(gpu: &str) {
    // SAFETY: the library is an HSA runtime.
    let open = |path: &Path| Ok(unsafe { hsa::Runtime::open(path) }?.device(0)?.into());
    assert_simulated_agrees(Builder::hsa().hsa_isas(&[gpu]), open);
}

#[test]
#[ignore = "needs clang 22, lld, libclc and llvm-objdump"]
fn the_code_for_gfx90a_agrees() {
    assert_amd_agrees("gfx90a");
}

#[test]
#[ignore = "needs clang 22, lld, libclc and llvm-objdump"]
fn the_code_for_gfx942_agrees() {
    assert_amd_agrees("gfx942");
}

#[test]
#[ignore = "needs clang 22, lld, libclc and Intel's OpenCL runtime"]
fn the_spirv_agrees() {
    // SAFETY: the library is a Level Zero loader.
    let open = |path: &Path| Ok(unsafe { ze::Loader::open(path) }?.device(0)?.into());
    assert_simulated_agrees(Builder::ze(), open);
}

#[track_caller]
fn assert_accepts((variable, name): (&str, &str), args: &str, source: &str, image: &[u8]) {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(source), image).unwrap();
    let tool = env::var_os(variable).unwrap_or(name.into());
    let output = Command::new(&tool)
        .args(args.split(' '))
        .arg(source)
        .current_dir(&folder)
        .output()
        .unwrap_or_else(|error| panic!("cannot run {tool:?}: {error}"));
    assert!(output.status.success(), "{name} on {source}: {output:?}");
}

#[test]
#[ignore = "needs clang 22, lld, libclc and ptxas"]
fn nvidias_compiler_accepts_the_ptx() {
    for (source, image) in IMAGES {
        let ptx = offload_image::cuda::select(image.gpu(), (9, 0)).unwrap();
        let text = ptx.bytes.strip_suffix(b"\0").unwrap();
        assert_accepts(("PTXAS", "ptxas"), "--gpu-name sm_90", source, text);
    }
}

#[test]
#[ignore = "needs clang 22, lld, libclc, spirv-val and ocloc"]
fn the_validator_and_intels_compiler_accept_the_spirv() {
    for (source, image) in IMAGES {
        let spirv = offload_image::spirv::select(image.gpu(), (1, 2)).unwrap();
        let args = "--target-env spv1.2";
        assert_accepts(("SPIRV_VAL", "spirv-val"), args, source, &spirv.bytes);
        // Skylake has double precision.
        let args = "compile -spirv_input -device skl -file";
        assert_accepts(("OCLOC", "ocloc"), args, source, &spirv.bytes);
    }
}
