//! How a copy that no test steers directly sets itself up, and reports when its process ends.

use std::env;
use std::path::PathBuf;
use std::sync::OnceLock;

use super::call::contain;
use super::{Call, commands};
use crate::child::{KERNELS_VARIABLE, REPORT_VARIABLE, SCRIPT_VARIABLE};

static REPORT: OnceLock<PathBuf> = OnceLock::new();

pub(super) fn start(call: &mut Call) {
    call.verbose = true;
    if let Err(why) = apply_variables(call) {
        // Going on would test something other than what was asked for.
        eprintln!("offload-sim: {why}");
        // SAFETY: `_exit` has no preconditions. Unlike `exit`, it runs nothing that could want the
        // lock, which this thread holds.
        unsafe { libc::_exit(2) };
    }
    if let Some(path) = env::var_os(REPORT_VARIABLE).filter(|path| !path.is_empty()) {
        REPORT.get_or_init(|| std::path::absolute(&path).unwrap_or_else(|_| path.into()));
        // SAFETY: the C library runs the handler before it would unload this library.
        unsafe { libc::atexit(write_report) };
    }
}

fn apply_variables(call: &mut Call) -> Result<(), String> {
    let script = env::var_os(SCRIPT_VARIABLE).unwrap_or_default();
    // SAFETY: the environment is trusted, as it is with `LD_PRELOAD`.
    unsafe { commands::run_script(call, &script.to_string_lossy()) }
        .map_err(|why| format!("{SCRIPT_VARIABLE}: {why}"))?;
    let libraries = env::var_os(KERNELS_VARIABLE).unwrap_or_default();
    for path in env::split_paths(&libraries).filter(|path| !path.as_os_str().is_empty()) {
        // SAFETY: as above.
        unsafe { call.kernels.register_library(&path) }
            .map_err(|why| format!("{KERNELS_VARIABLE}: {why}"))?;
    }
    Ok(())
}

extern "C" fn write_report() {
    let Some(path) = REPORT.get().filter(|_| !super::call::forked()) else {
        return;
    };
    contain("exit", || {
        let call = Call::lock();
        let report = call.ledger().encode() + &call.history.snapshot().encode();
        if let Err(error) = std::fs::write(path, report) {
            eprintln!("offload-sim: cannot write {}: {error}", path.display());
        }
    });
}
