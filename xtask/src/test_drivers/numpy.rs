//! The Python example, which exchanges arrays with numpy.

use anyhow::Result;
use xshell::{Shell, cmd};

use super::outside::use_shared_target;
use crate::python;

const EXAMPLE: &str = "examples/python";

pub fn run(sh: &Shell) -> Result<()> {
    let python = python::environment(sh)?.join("bin/python");
    let (target, _guard) = use_shared_target(sh);
    cmd!(sh, "cargo build --manifest-path {EXAMPLE}/Cargo.toml").run()?;
    sh.copy_file(
        target.join("debug/libarrays.so"),
        format!("{EXAMPLE}/_arrays.so"),
    )?;
    let _folder = sh.push_dir(EXAMPLE);
    Ok(cmd!(sh, "{python} -m unittest test_arrays").run()?)
}
