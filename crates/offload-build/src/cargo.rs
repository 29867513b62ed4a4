//! Talks to cargo, when it is listening.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::error::Result;

pub(crate) fn is_build_script() -> bool {
    ["OUT_DIR", "TARGET", "HOST"]
        .iter()
        .all(|name| env::var_os(name).is_some())
}

/// This run's instructions to cargo, and how many of them are printed.
static INSTRUCTIONS: Mutex<(Vec<String>, usize)> = Mutex::new((Vec::new(), 0));

fn tell(instruction: String) {
    let (all, _) = &mut *INSTRUCTIONS.lock().unwrap_or_else(PoisonError::into_inner);
    if !all.contains(&instruction) {
        all.push(instruction);
    }
}

/// Ends a build. Cargo shows a failed script's instructions ahead of its error, so they are printed
/// only now. If an earlier build's are in the way, the error becomes a warning too, which comes first.
pub(crate) fn finish<T>(outcome: Result<T>) -> Result<T> {
    let (all, printed) = &mut *INSTRUCTIONS.lock().unwrap_or_else(PoisonError::into_inner);
    match &outcome {
        Ok(_) => {
            all[*printed..]
                .iter()
                .for_each(|line| println!("cargo::{line}"));
            *printed = all.len();
        }
        Err(error) if *printed > 0 => warn(&error.to_string()),
        Err(_) => {}
    }
    outcome
}

pub(crate) fn warn(text: &str) {
    for line in text.lines() {
        match is_build_script() {
            true => println!("cargo::warning={line}"),
            false => eprintln!("{line}"),
        }
    }
}

/// False if this run of the build script has claimed `output` before.
pub(crate) fn claim(output: &Path) -> bool {
    static CLAIMED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    let mut claimed = CLAIMED.lock().unwrap_or_else(PoisonError::into_inner);
    !is_build_script() || claimed.insert(output.into())
}

pub(crate) fn watch(path: &Path) {
    if is_build_script() {
        tell(format!("rerun-if-changed={}", path.display()));
    }
}

pub(crate) fn search_for_libraries(folder: &Path) {
    if is_build_script() {
        tell(format!("rustc-link-search=native={}", folder.display()));
    }
}

/// Reads an environment variable, and reruns the build when it changes. Empty means unset.
pub(crate) fn setting(name: &str) -> Option<OsString> {
    if is_build_script() {
        tell(format!("rerun-if-env-changed={name}"));
    }
    env::var_os(name).filter(|value| !value.is_empty())
}
