//! The rows that measure whole processes.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use offload_bench::Side;

use crate::meter::{Figures, Meter};

fn listing_programs(meter: &Meter) -> Result<[PathBuf; 2]> {
    Ok([
        env::current_exe()?.with_file_name("list-devices"),
        meter.native.join("list_devices"),
    ])
}

/// Runs a listing with empty files in the place of all drivers, whatever the machine has.
fn list_devices(meter: &Meter, mut command: Command) -> Result<Output> {
    let output = run(command
        .env_clear()
        .env("LD_LIBRARY_PATH", meter.native.join("absent")))?;
    ensure!(!output.stdout.is_empty(), "{command:?} listed no device");
    Ok(output)
}

pub fn listing_time(meter: &Meter) -> Result<Figures> {
    let [ours, peer] = listing_programs(meter)?
        .map(|program| Side::each(move || list_devices(meter, Command::new(&program)).map(drop)));
    meter.compare(ours, peer)
}

pub fn listing_memory(meter: &Meter) -> Result<Figures> {
    let [ours, peer] = listing_programs(meter)?.map(|program| {
        repeat(
            move || Ok(1024.0 * sum_of_usage(&list_devices(meter, with_usage("%M", &program))?)?),
        )
    });
    meter.compare(ours, peer)
}

pub fn clean_build(meter: &Meter) -> Result<Figures> {
    let [ours, peer] = ["only-cuda", "only-cudarc"].map(|package| {
        let target = meter.native.join(package);
        repeat(move || {
            if target.exists() {
                fs::remove_dir_all(&target)?;
            }
            let mut cargo = with_usage("%U %S", env!("CARGO"));
            cargo
                .args([
                    "build",
                    "--quiet",
                    "--release",
                    "--offline",
                    "--package",
                    package,
                    "--target-dir",
                ])
                .arg(&target)
                .current_dir(Path::new(env!("CARGO_MANIFEST_DIR")))
                // A compiler cache would make it no clean build.
                .env("RUSTC_WRAPPER", "");
            sum_of_usage(&run(&mut cargo)?)
        })
    });
    meter.compare(ours, peer)
}

fn repeat<'a>(cost: impl Fn() -> Result<f64> + 'a) -> Side<'a> {
    Side::self_measured(move |runs| (0..runs).map(|_| cost()).sum())
}

/// Has GNU time report on `program`. A direct child's peak memory would include our own.
fn with_usage(format: &str, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new("/usr/bin/time");
    command.args(["--format", format]).arg(program);
    command
}

fn sum_of_usage(output: &Output) -> Result<f64> {
    let report = str::from_utf8(&output.stderr)?
        .lines()
        .last()
        .context("time wrote no report")?;
    report
        .split(' ')
        .map(|number| Ok(number.parse::<f64>()?))
        .sum()
}

pub fn run(command: &mut Command) -> Result<Output> {
    let output = command
        .output()
        .with_context(|| format!("cannot start {command:?}"))?;
    ensure!(
        output.status.success(),
        "{command:?} ended with {}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
    Ok(output)
}
