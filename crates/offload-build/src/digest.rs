//! Ties a bundle to the source that it was built from.

use std::collections::HashSet;
use std::fs;
use std::hash::Hasher;
use std::path::{Path, PathBuf};

use fnv::FnvHasher;
use offload_image::bundle::{self, Entry};

use crate::error::{Error, Result};
use crate::source::Source;

/// A hash of the user's defines and files, whatever their line endings and wherever they lie.
/// It is taken straight after the check build.
///
/// It follows every `#include`, under whichever `#if`. The files that one compiler reads would not
/// do: they lack a header for GPUs alone, and differ from host to host.
pub(crate) fn of(source: &mut Source) -> Result<String> {
    let mut hasher = FnvHasher::default();
    for (name, value) in &source.options.defines {
        hasher.write(format!("{name}={value}\0").as_bytes());
    }
    let mut pending = vec![source.path.clone()];
    let (mut seen, mut found) = (HashSet::new(), Vec::new());
    let mut read_by_compiler = source.included.clone();
    let mut has_computed_include = false;
    while let Some(path) = pending.pop() {
        if seen.insert(fs::canonicalize(&path).map_err(Error::io("read", &path))?) {
            let text = read_text(&path)?;
            hasher.write(&(text.len() as u64).to_le_bytes());
            hasher.write(&text);
            for operand in include_operands(&String::from_utf8_lossy(&text)) {
                has_computed_include |= !operand.starts_with(['"', '<']);
                pending.extend(resolve(source, &path, operand));
            }
            found.push(path);
        }
        // Only a compiler can tell which file a macro names.
        if pending.is_empty() && has_computed_include {
            pending.append(&mut read_by_compiler);
        }
    }
    source.inputs.extend(found);
    Ok(format!("{:016x}", hasher.finish()))
}

/// The file without a byte order mark, and with a line feed after each line.
pub(crate) fn read_text(path: &Path) -> Result<Vec<u8>> {
    let bytes = fs::read(path).map_err(Error::io("read", path))?;
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    let lines = bytes.split(|&byte| byte == b'\n');
    let lines = lines.map(|line| line.strip_suffix(b"\r").unwrap_or(line));
    let mut text = lines.collect::<Vec<_>>().join(&b'\n');
    if !text.ends_with(b"\n") {
        text.push(b'\n');
    }
    Ok(text)
}

fn include_operands(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        let directive = line.trim_start().strip_prefix('#')?.trim_start();
        let operand = ["include_next", "include", "embed"]
            .iter()
            .find_map(|name| directive.strip_prefix(name))?;
        Some(operand.trim_start())
    })
}

/// Searches as a compiler does. `None` for our own headers and the system's.
fn resolve(source: &Source, includer: &Path, operand: &str) -> Option<PathBuf> {
    let (name, beside) = match operand.strip_prefix('"') {
        Some(rest) => (rest.split_once('"')?.0, includer.parent()),
        None => (operand.strip_prefix('<')?.split_once('>')?.0, None),
    };
    let ours = source.file("include");
    let folders = source.options.folders.iter().map(PathBuf::as_path);
    (beside.into_iter().chain([&*ours]).chain(folders))
        .map(|folder| folder.join(name))
        .find(|path| path.is_file())
        .filter(|path| !path.starts_with(&ours))
}

/// Packs the images, with the digest of their source.
pub(crate) fn bundle(source: &Source, entries: &[Entry<'_>]) -> Result<Vec<u8>> {
    bundle::write_with_digest(entries, &source.digest)
        .map_err(|cause| Error::new(format!("cannot bundle the GPU images: {cause}")))
}

/// Reads a prebuilt bundle, unless it says that it was built from another source.
pub(crate) fn read_prebuilt(source: &Source, path: &Path) -> Result<Vec<u8>> {
    let bytes = fs::read(path).map_err(Error::io("read", path))?;
    let digests = bundle::source_digests(&bytes)
        .map_err(|cause| Error::new(format!("cannot read {}: {cause}", path.display())))?;
    if digests.iter().any(|&of| of != source.digest.as_bytes()) {
        return Err(Error::new(format!(
            "{} is stale: {}, a file that it includes or a define has changed since the bundle was \
             built, so GPUs would run other code than the CPU. Build it again with \
             `Build::gpu_images`",
            path.display(),
            source.path.display(),
        )));
    }
    Ok(bytes)
}
