use std::process::Command;

use offload_kernels::saxpy;
use offload_sim::{Simulator, ViolationKind};
use serde_json::Value;

use crate::machine::{device_names, items, offload, run};

/// On a machine that has the tools for neither AMD's code nor SPIR-V.
fn bare(arguments: &[&str]) -> Command {
    let mut command = offload(&["check", "--simulated"]);
    command.args(arguments).env_remove("OFFLOAD_SIM_OPENCL");
    command.env("OFFLOAD_SIM_OBJDUMP", "/absent/llvm-objdump");
    command
}

/// Each of the device's cases with that status.
fn cases<'a>(device: &'a Value, status: &str) -> Vec<&'a Value> {
    let all = items(&device["cases"]).iter();
    all.filter(|case| case["status"] == status).collect()
}

#[test]
fn cuda_needs_nothing_and_the_others_say_what_to_install() {
    let report = run(&mut bare(&["--json"]), 0).json();
    assert_eq!([&report["passed"], &report["simulated"]], [true, true]);
    let notice = report["notice"].as_str().unwrap();
    assert!(notice.contains("no hardware result"), "{notice}");
    assert_eq!(device_names(&report), ["cuda:0"]);
    let cuda = &report["devices"][0];
    assert_eq!(cases(cuda, "passed").len(), items(&cuda["cases"]).len());

    let skipped = items(&report["unavailable"]);
    assert_eq!(skipped.len(), 2);
    let expected = [("hsa", "llvm-22"), ("ze", "intel-opencl-rt")];
    for (entry, (backend, package)) in skipped.iter().zip(expected) {
        assert_eq!(entry["backend"], backend);
        let reason = entry["reason"].as_str().unwrap();
        assert!(reason.contains(package), "{reason}");
    }
}

#[test]
fn the_text_says_what_was_skipped_and_that_it_is_no_hardware_result() {
    let text = run(&mut bare(&["--skip=algorithms"]), 0).stdout;
    assert!(
        text.contains("rust/chunks") && !text.contains("algorithms/"),
        "{text}"
    );
    assert!(
        text.contains("Skipped ze: OFFLOAD_SIM_OPENCL is not set")
            && text.ends_with("This is no hardware result.\n"),
        "{text}"
    );
}

#[test]
fn a_named_device_is_never_skipped() {
    run(bare(&[]).env("OFFLOAD_DEVICE", "cpu"), 1).assert_error(&["no simulator"]);
    run(bare(&[]).env("OFFLOAD_DEVICE", "hsa:1"), 1).assert_error(&["llvm-objdump"]);
    let mut wrong_path = bare(&[]);
    wrong_path.envs([
        ("OFFLOAD_DEVICE", "ze"),
        ("OFFLOAD_SIM_OPENCL", "/absent/cl.so"),
    ]);
    run(&mut wrong_path, 1).assert_error(&["/absent/cl.so", "no such file", "intel-opencl-rt"]);
}

#[test]
fn a_library_that_is_not_opencl_fails_the_ledger_whatever_cpu_builds_there_are() {
    let mut command = bare(&["--json"]);
    command.env("OFFLOAD_DEVICE", "ze");
    command.env("OFFLOAD_SIM_OPENCL", saxpy::HOST_LIBRARY);
    command.env(
        "OFFLOAD_SIM_KERNELS",
        offload_kernels::conformance::HOST_LIBRARY,
    );
    let run = run(&mut command, 1);
    let report = run.json();
    assert_eq!(report["passed"], false);
    let failed = cases(&report["devices"][0], "failed");
    let names = Vec::from_iter(failed.iter().map(|case| &case["name"]));
    assert_eq!(names, ["memory/device", "simulator/ledger_is_clean"]);
    let reason = failed[1]["reason"].as_str().unwrap();
    for part in ["clGetPlatformIDs", "intel-opencl-rt"] {
        assert!(
            reason.contains(part) && run.stderr.contains(part),
            "{reason}"
        );
    }
}

#[test]
fn a_program_that_was_moved_finds_the_simulator_in_its_build_folder() {
    // On the same file system, since a copy that was just written may still be open in a fork.
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let moved = folder.path().join("offload");
    std::fs::hard_link(env!("CARGO_BIN_EXE_offload"), &moved).unwrap();
    let mut command = Command::new(moved);
    command.args(["check", "--simulated"]).env_clear();
    // Naming the CPU ends the run once the simulators have started.
    run(command.env("OFFLOAD_DEVICE", "cpu"), 1).assert_error(&["names the CPU"]);

    command.env("OFFLOAD_SIM_LIBRARY", "/absent/sim.so");
    run(&mut command, 1).assert_error(&["cannot start", "/absent/sim.so"]);
}

#[test]
fn a_launch_with_no_opencl_is_refused_with_what_to_install() {
    let simulator = Simulator::ze();
    for (library, problem) in [("", "is not set"), ("/absent/cl.so", "no such file")] {
        let mut command = offload(&["check"]);
        command.envs([("OFFLOAD_DEVICE", "ze"), ("OFFLOAD_SIM_OPENCL", library)]);
        let stderr = run(simulator.configure(&mut command), 1).stderr;
        let ledger = simulator.child_report().unwrap().ledger;
        let refusal = &ledger.violations[0];
        assert_eq!(refusal.kind, ViolationKind::NoCpuBuild);
        for part in [problem, "intel-opencl-rt"] {
            assert!(
                refusal.message.contains(part) && stderr.contains(part),
                "{ledger}"
            );
        }
        assert!(ledger.device_faults.is_empty(), "{ledger}");
    }
}
