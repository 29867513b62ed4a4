//! One bundle with all of a build's kernels, which can be committed and checked against its source.
//!
//! Besides the images it has entries of text, which loading passes over. The first lists the source's
//! files, and has their digest and the kernels' checksum. Each kernel's images follow an entry with its key and its notes.

use std::fs;
use std::hash::{Hash, Hasher};
use std::path::{Path, PathBuf};

use fnv::FnvHasher;
use offload_image::bundle::{self, Entry, RUST_KERNEL as KERNEL, RUST_SOURCES as SOURCES};

use super::{Compiled, RustKernels};
use crate::error::{Error, Result};
use crate::{cargo, digest};

fn digest<'a>(files: impl Iterator<Item = &'a str>, build: &RustKernels) -> Result<String> {
    let mut hasher = FnvHasher::default();
    for (name, features) in &build.dependencies {
        hasher.write(format!("{name}={}\0", features.join(",")).as_bytes());
    }
    for file in files.map(Path::new) {
        cargo::watch(file);
        digest::read_text(file)?.hash(&mut hasher);
    }
    Ok(format!("{:016x}", hasher.finish()))
}

/// Loading a Rust kernel is safe, so no damage to its code may go unseen.
fn checksum(kernels: &[Compiled]) -> String {
    let mut hasher = FnvHasher::default();
    for Compiled { key, bundle, notes } in kernels {
        for part in [key.as_bytes(), notes.as_bytes(), bundle] {
            hasher.write(part);
        }
    }
    format!("{:016x}", hasher.finish())
}

fn write(entries: &[Entry<'_>]) -> Result<Vec<u8>> {
    bundle::write(entries).map_err(|cause| Error::new(cause.to_string()))
}

/// `files` are relative to the package, which is where a build script runs.
pub fn pack(kernels: &[Compiled], files: &[PathBuf], build: &RustKernels) -> Result<Vec<u8>> {
    let list = String::from_iter(files.iter().map(|file| format!("{}\n", file.display())));
    let mut whole = write(&[Entry {
        triple: SOURCES,
        arch: &format!("{} {}", digest(list.lines(), build)?, checksum(kernels)),
        bytes: list.as_bytes(),
    }])?;
    for Compiled { key, bundle, notes } in kernels {
        whole.extend(write(&[Entry {
            triple: KERNEL,
            arch: key,
            bytes: notes.as_bytes(),
        }])?);
        whole.extend(bundle);
    }
    Ok(whole)
}

/// Returns the file and its kernels, unless it is stale.
pub fn read(path: &Path, build: &RustKernels) -> Result<(Vec<u8>, Vec<Compiled>)> {
    let refuse = |problem: &str| {
        Error::new(format!(
            "{} {problem}: build once with OFFLOAD_UPDATE_PREBUILT=1",
            path.display()
        ))
    };
    cargo::watch(path);
    let whole = fs::read(path).map_err(|cause| refuse(&format!("cannot be read ({cause})")))?;
    let entries =
        bundle::entries(&whole).map_err(|cause| refuse(&format!("is damaged ({cause})")))?;
    let Some((sources, rest)) = entries
        .split_first()
        .filter(|(first, _)| first.triple == SOURCES)
    else {
        return Err(refuse("is not a bundle of Rust kernels"));
    };
    let (source_digest, kernels_checksum) = sources.arch.split_once(' ').unwrap_or_default();
    if digest(String::from_utf8_lossy(sources.bytes).lines(), build)
        .ok()
        .as_deref()
        != Some(source_digest)
    {
        return Err(refuse(&format!(
            "was built from another version of {}",
            build.source.display()
        )));
    }
    let kernels = rest
        .chunk_by(|_, next| next.triple != KERNEL)
        .map(|entries| {
            let (key, notes) = (
                entries[0].arch.replace(['/', '\\'], ""),
                String::from_utf8_lossy(entries[0].bytes).into(),
            );
            Ok(Compiled {
                key,
                notes,
                bundle: write(&entries[1..])?,
            })
        });
    match kernels.collect::<Result<Vec<_>>>() {
        Ok(kernels) if checksum(&kernels) == kernels_checksum => Ok((whole, kernels)),
        _ => Err(refuse("is damaged (its checksum is wrong)")),
    }
}
