//! The same for the kernels in Rust. All are ignored, because the run that has the tools is the
//! only one that builds them.

use std::process::Command;
use std::{env, fs};

use offload::Device;
use offload_agreement::Report;
use offload_agreement::rust::{self, Count, printing};

use crate::{assert_intel_accepts, assert_nvidia_accepts, simulate};

/// Has a test only print, for the copy of it that checks.
const PRINT: &str = "AGREEMENT_PRINT";

/// `test` is the caller's name.
fn assert_agrees(test: &str, device: &Device) {
    if env::var_os(PRINT).is_some() {
        return printing::print(device).unwrap();
    }
    let (mut report, mut printer) = (Report::default(), Command::new(env::current_exe().unwrap()));
    rust::check(device, &mut report);
    printer.args([
        "--ignored",
        "--nocapture",
        "--exact",
        &format!("rust::{test}"),
    ]);
    let printed = printing::check(printer.env(PRINT, "1"), device.info().backend);
    report.record("printing", printed);
    assert!(report.failures.is_empty(), "{}", report.failures.join("\n"));
}

fn assert_simulated_agrees(target: &str) {
    let (sim, device) = simulate(target);
    assert_agrees(target, &device);
    drop(device);
    sim.assert_clean();
}

#[test]
#[ignore = "runs with the others"]
fn cpu() {
    assert_agrees("cpu", &Device::named("cpu").unwrap());
}

#[test]
#[ignore = "runs with the others"]
fn cuda() {
    assert_simulated_agrees("cuda");
}

#[test]
#[ignore = "needs llvm-objdump"]
fn gfx90a() {
    assert_simulated_agrees("gfx90a");
}

#[test]
#[ignore = "needs llvm-objdump"]
fn gfx942() {
    assert_simulated_agrees("gfx942");
}

#[test]
#[ignore = "needs Intel's OpenCL runtime"]
fn ze() {
    assert_simulated_agrees("ze");
}

/// A launch and a wait call the driver as they do for a kernel in C, which cannot panic.
#[test]
#[ignore = "needs llvm-objdump and Intel's OpenCL runtime"]
fn looking_for_a_panic_costs_no_call() {
    for target in ["cuda", "gfx90a", "ze"] {
        let (sim, device) = simulate(target);
        let (queue, count) = (device.queue().unwrap(), Count::load(&device).unwrap());
        // SAFETY: the image is this crate's own build output.
        let module = unsafe { device.load(offload_agreement::IMAGES[0].1) }.unwrap();
        let in_c: offload::Kernel<(offload::In<u64>, offload::InOut<u64>)> =
            module.kernel("count_ones").unwrap();
        let (input, mut output) = (queue.alloc_zeroed(3).unwrap(), queue.alloc(1).unwrap());
        let mut counts = queue.alloc_zeroed(1).unwrap();
        // The first round sets things up.
        let [_, [rust, c]] = [(); 2].map(|()| {
            [true, false].map(|is_rust| {
                let (before, one) = (sim.calls(), offload::Launch::linear(1, 1));
                match is_rust {
                    true => count.launch(&queue, 9, &mut counts).unwrap(),
                    // SAFETY: the item reads three words and writes one.
                    false => unsafe { queue.launch(&in_c, one, (&input, &mut output)) }.unwrap(),
                }
                queue.synchronize().unwrap();
                let mut calls = sim.calls().since(&before).by_name().clone();
                calls.retain(|name, count| *count > 0 && name != "zeKernelSetArgumentValue");
                calls
            })
        });
        assert!(!c.is_empty());
        assert_eq!(rust, c, "on {target}");
    }
}

fn for_each_bundle(check: fn(&str, &[u8])) {
    let files = fs::read_dir(concat!(env!("OUT_DIR"), "/offload-kernels")).unwrap();
    let mut paths = Vec::from_iter(files.map(|file| file.unwrap().path()));
    paths.retain(|path| path.extension().unwrap() == "bundle");
    assert!(!paths.is_empty());
    for path in paths {
        check(
            path.file_stem().unwrap().to_str().unwrap(),
            &fs::read(&path).unwrap(),
        );
    }
}

#[test]
#[ignore = "needs ptxas"]
fn nvidias_compiler_accepts_the_ptx() {
    for_each_bundle(assert_nvidia_accepts);
}

#[test]
#[ignore = "needs spirv-val and ocloc"]
fn the_validator_and_intels_compiler_accept_the_spirv() {
    for_each_bundle(assert_intel_accepts);
}
