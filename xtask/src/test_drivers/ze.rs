//! Intel's real Level Zero loader and driver.

use anyhow::Result;
use xshell::Shell;

use super::run_ignored_tests;
use crate::packages::TOOLS;

pub fn run(sh: &Shell) -> Result<()> {
    let loader = TOOLS.fetch(sh, "ze-loader")?.join("lib/libze_loader.so.1");
    let driver = TOOLS
        .fetch(sh, "intel-driver")?
        .join("usr/lib/x86_64-linux-gnu/libze_intel_gpu.so.1");

    // With these settings the driver offers a Tiger Lake GPU that executes nothing.
    let _settings = [
        sh.push_env("NEOReadDebugKeys", "1"),
        sh.push_env("SetCommandStreamReceiver", "1"),
        sh.push_env("ProductFamilyOverride", "tgllp"),
        sh.push_env("AUBDumpCaptureFileName", "/dev/null"),
    ];
    let libraries = [
        ("REAL_ZE_LOADER", &*loader),
        ("ZE_ENABLE_ALT_DRIVERS", &*driver),
    ];
    run_ignored_tests(sh, "ze-sys", "real_driver", &libraries)
}
