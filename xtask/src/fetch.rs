//! `fetch`: unpacks one pinned driver or tool, for scripts and for running a test by hand.

use anyhow::Result;
use xshell::Shell;

use crate::packages::TOOLS;

#[derive(clap::Args)]
pub struct Options {
    /// A package's key in xtask/packages.toml
    key: String,
}

pub fn run(sh: &Shell, options: &Options) -> Result<()> {
    println!("{}", TOOLS.fetch(sh, &options.key)?.display());
    Ok(())
}
