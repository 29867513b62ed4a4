//! The Python environment of the scripts that check the examples.

use std::path::PathBuf;

use anyhow::Result;
use xshell::{Shell, cmd};

use crate::{apt, workspace_root};

const REQUIREMENTS: &str = "xtask/requirements.txt";

/// Makes it unless it is up to date, and returns its folder.
pub fn environment(sh: &Shell) -> Result<PathBuf> {
    let folder = workspace_root().join("target/python");
    let installed = folder.join("requirements.txt");
    if sh.read_file(&installed).ok() != Some(sh.read_file(REQUIREMENTS)?) {
        apt::install(sh, &["python3-venv"])?;
        cmd!(sh, "python3 -m venv {folder}").run()?;
        cmd!(
            sh,
            "{folder}/bin/pip install --quiet --requirement {REQUIREMENTS}"
        )
        .run()?;
        sh.copy_file(REQUIREMENTS, installed)?;
    }
    Ok(folder)
}
