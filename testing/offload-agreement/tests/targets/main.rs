//! Runs the kernels on each target, and gives their images to the vendors' compilers.
//!
//! `PTXAS`, `SPIRV_VAL` and `OCLOC` name those tools where they are not on the path.

#[cfg(feature = "rust")]
mod rust;

use std::process::Command;
use std::{env, fs};

use offload::{Device, cuda, hsa, ze};
use offload_agreement::{IMAGES, SEEDS, check};
use offload_sim::{Builder, Simulator};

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

/// The simulator of `cuda`, of `ze` or of an AMD GPU. No CPU build is registered, so it runs the images.
fn simulate(target: &str) -> (Simulator, Device) {
    let sim = match target {
        "cuda" => Builder::cuda(),
        "ze" => Builder::ze(),
        gpu => Builder::hsa().hsa_isas(&[gpu]),
    }
    .build();
    // SAFETY: the library is that vendor's driver.
    let device = unsafe {
        match target {
            "cuda" => cuda::Driver::open(sim.path())
                .unwrap()
                .device(0)
                .unwrap()
                .into(),
            "ze" => ze::Loader::open(sim.path())
                .unwrap()
                .device(0)
                .unwrap()
                .into(),
            _ => hsa::Runtime::open(sim.path())
                .unwrap()
                .device(0)
                .unwrap()
                .into(),
        }
    };
    (sim, device)
}

#[track_caller]
fn assert_simulated_agrees(target: &str) {
    let (sim, device) = simulate(target);
    assert_agrees(&device);
    drop(device);
    sim.assert_clean();
}

#[test]
#[ignore = "needs clang 22, lld and libclc"]
fn the_ptx_agrees() {
    assert_simulated_agrees("cuda");
}

#[test]
#[ignore = "needs clang 22, lld, libclc and llvm-objdump"]
fn the_code_for_gfx90a_agrees() {
    assert_simulated_agrees("gfx90a");
}

#[test]
#[ignore = "needs clang 22, lld, libclc and llvm-objdump"]
fn the_code_for_gfx942_agrees() {
    assert_simulated_agrees("gfx942");
}

#[test]
#[ignore = "needs clang 22, lld, libclc and Intel's OpenCL runtime"]
fn the_spirv_agrees() {
    assert_simulated_agrees("ze");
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

fn assert_nvidia_accepts(source: &str, bundle: &[u8]) {
    let ptx = offload_image::cuda::select(bundle, (9, 0)).unwrap();
    let text = ptx.bytes.strip_suffix(b"\0").unwrap();
    assert_accepts(("PTXAS", "ptxas"), "--gpu-name sm_90", source, text);
}

fn assert_intel_accepts(source: &str, bundle: &[u8]) {
    let spirv = offload_image::spirv::select(bundle, (1, 2)).unwrap();
    let args = "--target-env spv1.2";
    assert_accepts(("SPIRV_VAL", "spirv-val"), args, source, &spirv.bytes);
    // Skylake has double precision.
    let args = "compile -spirv_input -device skl -file";
    assert_accepts(("OCLOC", "ocloc"), args, source, &spirv.bytes);
}

#[test]
#[ignore = "needs clang 22, lld, libclc and ptxas"]
fn nvidias_compiler_accepts_the_ptx() {
    for (source, image) in IMAGES {
        assert_nvidia_accepts(source, image.gpu());
    }
}

#[test]
#[ignore = "needs clang 22, lld, libclc, spirv-val and ocloc"]
fn the_validator_and_intels_compiler_accept_the_spirv() {
    for (source, image) in IMAGES {
        assert_intel_accepts(source, image.gpu());
    }
}
