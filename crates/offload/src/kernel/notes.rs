//! What the GPUs' build says about a kernel, and whether that is the kernel which the host has.

use std::path::{Component, Path, PathBuf};

use super::Instance;
use crate::{Error, ErrorKind, Result};

/// The first line of the text has the fingerprint of the kernel's layout, `prints`, `variable_bytes`, and
/// the kernel's file and line. The other lines are `sites`.
pub(super) struct Notes {
    pub prints: bool,
    /// The size of all of a group's variables on the CPU.
    pub variable_bytes: usize,
    /// A line for each place where it can panic.
    pub sites: &'static str,
}

impl Notes {
    pub fn of<K: Instance>() -> Result<Self> {
        Self::read(K::NOTES, K::LAYOUT.fingerprint, K::PLACE).map_err(|problem| {
            let message = format!("kernel `{}` {problem}", K::NAME);
            Error::new(ErrorKind::SignatureMismatch, message)
        })
    }

    fn read(text: &'static str, fingerprint: u64, place: &str) -> Result<Self, String> {
        let (header, sites) = text.split_once('\n').unwrap_or_default();
        let mut fields = header.splitn(4, ' ');
        let [built_fingerprint, prints, variable_bytes, built_place] =
            [(); 4].map(|()| fields.next().unwrap_or_default());
        // The files are named by the kernel's text, which in another place can mean something else.
        if !from_package(place).ends_with(from_package(built_place)) {
            return Err(format!(
                "at {place} has not been built, only its like at {built_place}: \
                 rename it, and give its file to `RustKernels`"
            ));
        }
        if built_fingerprint.parse() != Ok(fingerprint) {
            return Err(
                "has a parameter with another layout on the GPUs than on the host: \
                        give its type's crate the same features in both builds"
                    .into(),
            );
        }
        Ok(Self {
            prints: prints == "true",
            variable_bytes: variable_bytes.parse().unwrap_or_default(),
            sites,
        })
    }
}

/// The part of a source's path that is the same in both builds. They start it in different folders, and
/// the GPUs' writes `~` for the home folder.
fn from_package(path: &str) -> PathBuf {
    let mut kept = PathBuf::new();
    for component in Path::new(path).components() {
        match component {
            Component::Normal(name) if name != "~" => kept.push(name),
            Component::ParentDir => _ = kept.pop(),
            _ => {}
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn notes_fit_their_own_place_however_it_is_spelled() {
        let fits = |notes, place| Notes::read(notes, 7, place).is_ok();
        let notes = "7 false 0 src/my kernels.rs:3\n";
        assert!(fits(notes, "/work/crate/src/my kernels.rs:3"));
        assert!(fits(notes, "member/tests/../src/my kernels.rs:3"));
        assert!(!fits(notes, "src/my kernels.rs:30"));
        assert!(!fits(notes, "src/old/my kernels.rs:3"));
        assert!(fits(
            "7 false 0 ../both/k.rs:1\n",
            "a/src/../../both/k.rs:1"
        ));
        assert!(fits("7 false 0 ~/out/k.rs:1\n", "/home/me/out/k.rs:1"));
    }
}
