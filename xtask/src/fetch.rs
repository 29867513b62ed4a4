//! `fetch`: unpacks one pinned driver or tool, for scripts and for running a test by hand.

use anyhow::Result;
use xshell::Shell;

use crate::packages::TOOLS;
use crate::python;

#[derive(clap::Args)]
pub struct Options {
    /// A package's key in xtask/packages.toml, or `python`
    key: String,
}

pub fn run(sh: &Shell, options: &Options) -> Result<()> {
    let folder = match &*options.key {
        "python" => python::environment(sh)?,
        key => TOOLS.fetch(sh, key)?,
    };
    println!("{}", folder.display());
    Ok(())
}
