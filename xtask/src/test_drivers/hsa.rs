//! AMD's real ROCr, in the version of our headers and in an old one.

use anyhow::Result;
use xshell::Shell;

use super::run_ignored_tests;
use crate::packages::TOOLS;

pub fn run(sh: &Shell) -> Result<()> {
    let new = TOOLS.fetch(sh, "rocr-6")?.join("lib/libhsa-runtime64.so.1");
    let old = TOOLS
        .fetch(sh, "rocr-5")?
        .join("usr/lib/x86_64-linux-gnu/libhsa-runtime64.so.1");
    // Each gets its own process: the new one cannot load once the old one has brought in Debian's
    // libstdc++.
    run_ignored_tests(sh, "hsa-sys", "real_driver", &[("REAL_ROCR_6", &new)])?;
    run_ignored_tests(sh, "hsa-sys", "old_driver", &[("REAL_ROCR_5", &old)])
}
