//! The rows that run the GPT-2 example on the CPU. Each program times its own tokens, on every core.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::thread::available_parallelism;

use anyhow::{Context, Result};
use offload_bench::Side;
use serde_json::Value;

use crate::meter::{Figures, Meter};
use crate::process::run;

const TOKENS: &str = "100";

fn path(variable: &str) -> Result<PathBuf> {
    Ok(env::var_os(variable)
        .with_context(|| format!("no {variable}"))?
        .into())
}

/// `speed` runs a program, and gives its tokens per second.
fn side(speed: impl Fn() -> Result<f64> + 'static) -> Side<'static> {
    Side::self_measured(move |runs| (0..runs).map(|_| Ok(1.0 / speed()?)).sum())
}

fn first_number(output: &[u8]) -> Result<f64> {
    Ok(str::from_utf8(output)?
        .split(' ')
        .next()
        .unwrap_or_default()
        .parse()?)
}

fn ours() -> Result<f64> {
    let mut program = Command::new(path("GPT2")?);
    program.args(["The capital of France is", "--tokens", TOKENS, "--model"]);
    program
        .arg(path("GPT2_MODEL")?)
        .env("OFFLOAD_DEVICE", "cpu");
    first_number(&run(&mut program)?.stderr)
}

fn numpy() -> Result<f64> {
    let mut python = Command::new(path("PYTHON")?);
    python.args(["examples/gpt2/reference.py", "--speed", TOKENS]);
    first_number(&run(&mut python)?.stdout)
}

fn llama_cpp() -> Result<f64> {
    let mut program = Command::new(path("LLAMA_BENCH")?);
    program.args([
        "--n-prompt",
        "0",
        "--n-gen",
        TOKENS,
        "--repetitions",
        "1",
        "--output",
        "json",
    ]);
    program.args(["--threads", &available_parallelism()?.to_string()]);
    program.arg("--model").arg(path("GPT2_GGUF")?);
    let report: Value = serde_json::from_slice(&run(&mut program)?.stdout)?;
    report[0]["avg_ts"]
        .as_f64()
        .context("llama-bench gave no speed")
}

pub fn beside_numpy(meter: &Meter) -> Result<Figures> {
    meter.compare(side(ours), side(numpy))
}

pub fn beside_llama_cpp(meter: &Meter) -> Result<Figures> {
    meter.compare(side(ours), side(llama_cpp))
}
