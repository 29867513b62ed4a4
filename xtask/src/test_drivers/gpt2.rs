//! The GPT-2 example: against numpy, on bad input, and with a tiny model on each simulated GPU.

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use super::images;
use super::outside::use_shared_target;
use crate::python;

pub fn run(sh: &Shell) -> Result<()> {
    let (target, _guard) = use_shared_target(sh);
    cmd!(sh, "cargo build --locked --manifest-path examples/gpt2/Cargo.toml --no-default-features --bins --examples").run()?;
    let (program, tiny) = (
        target.join("debug/gpt2"),
        target.join("debug/examples/tiny"),
    );
    let python = python::environment(sh)?.join("bin/python");
    cmd!(sh, "{python} examples/gpt2/check.py {program}")
        .env("OFFLOAD_DEVICE", "cpu")
        .run()?;
    images::on_each_simulated_gpu(sh, |run| {
        let report = run(cmd!(sh, "timeout 300 {tiny}"))?;
        ensure!(report.contains("agree"), "{report}");
        eprintln!("{report}");
        Ok(())
    })
}
