//! Talks to cargo, when it is listening.

use std::env;
use std::ffi::OsString;
use std::path::Path;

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

pub(crate) fn watch(path: &Path) {
    if is_build_script() {
        println!("cargo::rerun-if-changed={}", path.display());
    }
}

/// Reads an environment variable, and reruns the build when it changes. Empty means unset.
pub(crate) fn setting(name: &str) -> Option<OsString> {
    if is_build_script() {
        println!("cargo::rerun-if-env-changed={name}");
    }
    env::var_os(name).filter(|value| !value.is_empty())
}
