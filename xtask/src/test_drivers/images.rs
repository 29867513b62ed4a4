//! The real GPU images on all three simulators, with no CPU build.

use std::fs;

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Cmd, Shell, cmd};

use super::workspace;
use super::ze::opencl_library;
use crate::apt;

/// What `offload check --simulated` must cover, as `OFFLOAD_DEVICE` names it.
const DEVICES: [&str; 4] = ["cuda:0", "hsa:0", "hsa:1", "ze:0"];
const HISTOGRAM_INPUT: &str = "Cargo.lock";

pub fn run(sh: &Shell) -> Result<()> {
    apt::install(sh, &["llvm-22"])?;
    let _opencl = sh.push_env("OFFLOAD_SIM_OPENCL", opencl_library(sh)?);
    conformance(sh)?;
    on_each_simulated_gpu(sh, |run| examples(sh, run))
}

/// Runs a program on one simulated GPU, checks that it leaves nothing behind, and gives its output.
type Runner<'a> = &'a dyn Fn(Cmd<'_>) -> Result<String>;

pub fn on_each_simulated_gpu(sh: &Shell, test: impl Fn(Runner<'_>) -> Result<()>) -> Result<()> {
    let (simulator, opencl) = (workspace::simulator(sh)?, opencl_library(sh)?);
    let folder = sh.create_temp_dir()?;
    let report = folder.path().join("report");
    let libraries = ["CUDA", "HSA", "ZE"].map(|it| (format!("OFFLOAD_{it}_LIBRARY"), &simulator));
    DEVICES.into_iter().try_for_each(|device| {
        test(&|program| {
            let output = (program
                .envs(libraries.clone())
                .env("OFFLOAD_DEVICE", device))
            .env(
                "OFFLOAD_SIM",
                "hsa isa gfx90a:sramecc+:xnack- gfx942:sramecc+:xnack-",
            )
            .env("OFFLOAD_SIM_OPENCL", &opencl)
            .env("OFFLOAD_SIM_REPORT", &report)
            .env_remove("OFFLOAD_SIM_KERNELS")
            .read()?;
            let ledger = sh.read_file(&report)?;
            ensure!(ledger.starts_with("ledger\tclean\n"), "{ledger}");
            fs::remove_file(&report)?;
            Ok(output)
        })
        .with_context(|| format!("on {device}"))
    })
}

fn conformance(sh: &Shell) -> Result<()> {
    let check = workspace::offload(sh)?.args(["check", "--simulated", "--json"]);
    let report: Value = serde_json::from_str(&check.env_remove("OFFLOAD_DEVICE").read()?)?;
    let mut checked = Vec::new();
    for device in report["devices"].as_array().into_iter().flatten() {
        let name = format!(
            "{}:{}",
            device["backend"].as_str().unwrap_or("?"),
            device["index"]
        );
        let cases = device["cases"].as_array().map_or(&[][..], Vec::as_slice);
        let skipped = Vec::from_iter(cases.iter().filter(|case| case["status"] != "passed"));
        ensure!(skipped.is_empty(), "{name} skipped {skipped:?}");
        eprintln!("{name} passed all {} cases", cases.len());
        checked.push(name);
    }
    ensure!(
        checked == DEVICES,
        "only {checked:?} were checked: {}",
        report["unavailable"]
    );
    Ok(())
}

/// All but `histogram` check their own results.
fn examples(sh: &Shell, run: Runner<'_>) -> Result<()> {
    let example = |name: &str| workspace::example(sh, "offload", name);
    eprintln!("{}", run(example("saxpy")?.arg("100003"))?);
    eprintln!("{}", run(example("matmul")?.args(["70", "45", "53"]))?);

    let readme = cmd!(
        sh,
        "cargo run --quiet --target-dir target/outside --manifest-path examples/rust-kernel/Cargo.toml"
    );
    eprintln!("{}", run(readme)?);

    let mut counts = [0_u64; 256];
    for byte in sh.read_binary_file(HISTOGRAM_INPUT)? {
        counts[usize::from(byte)] += 1;
    }
    let expected = (0..)
        .zip(counts)
        .filter(|&(_, count)| count > 0)
        .map(|(value, count)| format!("{value} {count}"));
    let histogram = run(example("histogram")?.arg(HISTOGRAM_INPUT))?;
    ensure!(
        histogram.lines().eq(expected),
        "{HISTOGRAM_INPUT} was counted wrongly:\n{histogram}"
    );
    Ok(())
}
