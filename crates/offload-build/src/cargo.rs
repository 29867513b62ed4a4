//! Talks to cargo, when it is listening.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

pub(crate) fn is_build_script() -> bool {
    ["OUT_DIR", "TARGET", "HOST"]
        .iter()
        .all(|name| env::var_os(name).is_some())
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
        println!("cargo::rerun-if-changed={}", path.display());
    }
}

pub(crate) fn search_for_libraries(folder: &Path) {
    if is_build_script() {
        println!("cargo::rustc-link-search=native={}", folder.display());
    }
}

/// Reads an environment variable, and reruns the build when it changes. Empty means unset.
pub(crate) fn setting(name: &str) -> Option<OsString> {
    if is_build_script() {
        println!("cargo::rerun-if-env-changed={name}");
    }
    env::var_os(name).filter(|value| !value.is_empty())
}
