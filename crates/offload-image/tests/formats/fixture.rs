//! The committed images, and ways to alter them and to look at the result.

use std::fmt::Debug;
use std::path::{Path, PathBuf};

use offload_image::bundle::{self, Entry};
use offload_image::{Description, Error, ErrorKind, ParamKind};

pub fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/images")
}

pub fn image(name: &str) -> Vec<u8> {
    std::fs::read(folder().join(name)).unwrap()
}

/// An OffloadBinary whose labels say nothing, so that only the contents can decide.
pub fn pack<B: AsRef<[u8]>>(images: &[B]) -> Vec<u8> {
    let entries = images.iter().map(|bytes| Entry {
        triple: "any",
        arch: "",
        bytes: bytes.as_ref(),
    });
    bundle::write(&entries.collect::<Vec<_>>()).unwrap()
}

pub fn patched(mut bytes: Vec<u8>, offset: usize, patch: &[u8]) -> Vec<u8> {
    bytes[offset..offset + patch.len()].copy_from_slice(patch);
    bytes
}

pub fn find(bytes: &[u8], needle: &[u8]) -> usize {
    bytes
        .windows(needle.len())
        .position(|window| window == needle)
        .unwrap()
}

pub fn u64_at(bytes: &[u8], offset: usize) -> usize {
    u64::from_le_bytes(bytes[offset..offset + 8].try_into().unwrap()) as usize
}

/// Where the header of the first ELF section of type `kind` lies.
pub fn section_header(elf: &[u8], kind: u32) -> usize {
    let mut headers = (u64_at(elf, 40)..).step_by(64);
    headers
        .find(|&at| elf[at + 4..at + 8] == kind.to_le_bytes())
        .unwrap()
}

/// Each parameter's size, offset and kind.
pub fn params(description: &Description, kernel: &str) -> Vec<(usize, Option<usize>, ParamKind)> {
    let params = description.kernel(kernel).unwrap().params.as_ref().unwrap();
    params
        .iter()
        .map(|param| (param.size, param.offset, param.kind))
        .collect()
}

/// Each variable's name, size and whether it is writable, by name.
pub fn globals(description: &Description) -> Vec<(&str, usize, bool)> {
    let globals = description.globals.iter();
    let mut globals: Vec<_> = globals.map(|g| (&*g.name, g.size, g.writable)).collect();
    globals.sort();
    globals
}

#[track_caller]
pub fn assert_refused<T: Debug>(result: Result<T, Error>, kind: ErrorKind, words: &[&str]) {
    let error = result.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for word in words {
        assert!(
            error.to_string().contains(word),
            "`{word}` is not in: {error}"
        );
    }
}
