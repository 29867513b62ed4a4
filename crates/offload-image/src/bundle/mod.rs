//! Files that hold images for several devices.
//!
//! [`inspect`](crate::inspect) and each `select` read LLVM OffloadBinary files and clang offload
//! bundles by themselves. This module is for writing one.

mod clang;
mod compressed;
mod offload_binary;

use std::borrow::Cow;

pub use self::offload_binary::{Entry, entries, source_digests, write, write_with_digest};
use crate::decompress::Decompressor;
use crate::error::{Result, ensure, error, quote};
use crate::file::Member;
use crate::sniff::{self, CLANG_BUNDLE_MAGIC, COMPRESSED_BUNDLE_MAGIC, OFFLOAD_BINARY_MAGIC};
use crate::{Format, limits};

/// An image or a further bundle, and the target that its bundle claims for it.
struct Item<'a> {
    bytes: &'a [u8],
    label: &'a [u8],
    /// `None` if the bytes tell.
    format: Option<Format>,
}

/// The triple of a Rust bundle's entry of [`Format::RustSources`].
pub const RUST_SOURCES: &str = "offload-rust-sources";
/// The triple of its entries of [`Format::RustKernel`].
pub const RUST_KERNEL: &str = "offload-rust-kernel";

/// The images in a bundle and in those within it.
pub(crate) fn unpack<'a>(
    bytes: &'a [u8],
    decompressor: &mut Decompressor,
) -> Result<Vec<Member<'a>>> {
    let mut allowance = Allowance {
        images: limits::IMAGES,
        decompressor,
    };
    allowance.unpack(bytes, limits::BUNDLE_DEPTH)
}

/// What is left of the limits that apply to a whole file.
struct Allowance<'d> {
    images: usize,
    decompressor: &'d mut Decompressor,
}

impl Allowance<'_> {
    /// Linkers join bundles end to end, with zeros in between.
    fn unpack<'a>(&mut self, mut rest: &'a [u8], depth: usize) -> Result<Vec<Member<'a>>> {
        ensure!(
            depth > 0,
            TooLarge,
            "bundles nest over {} deep",
            limits::BUNDLE_DEPTH
        );
        let mut members = Vec::new();
        while let Some(start) = rest.iter().position(|&byte| byte != 0) {
            rest = &rest[start..];
            let items =
                if rest.starts_with(OFFLOAD_BINARY_MAGIC) {
                    let entries = offload_binary::read(&mut rest)
                        .map_err(|error| error.within("LLVM OffloadBinary"))?;
                    entries.into_iter().map(|entry| entry.item).collect()
                } else if rest.starts_with(CLANG_BUNDLE_MAGIC) {
                    clang::read(&mut rest).map_err(|error| error.within("clang offload bundle"))?
                } else if rest.starts_with(COMPRESSED_BUNDLE_MAGIC) {
                    self.count_image()?;
                    let plain = compressed::read(&mut rest, self.decompressor)
                        .map_err(|error| error.within("compressed offload bundle"))?;
                    members.extend(self.unpack(&plain, depth - 1)?.into_iter().map(|member| {
                        Member {
                            bytes: Cow::Owned(member.bytes.into_owned()),
                            format: member.format,
                            label: member.label,
                        }
                    }));
                    continue;
                } else {
                    let start = quote(&rest[..rest.len().min(24)]);
                    return Err(error!(
                        Malformed,
                        "truncated or corrupt: {start} starts no bundle"
                    ));
                };
            for Item {
                bytes,
                label,
                format,
            } in items
            {
                self.count_image()?;
                if sniff::is_bundle(bytes) {
                    members.extend(self.unpack(bytes, depth - 1)?);
                } else if !bytes.is_empty() {
                    // The empty ones stand for the host, which HIP's bundles always list.
                    members.push(Member {
                        bytes: bytes.into(),
                        format: format.unwrap_or_else(|| sniff::format(bytes)),
                        label: Some(String::from_utf8_lossy(label).into_owned()),
                    });
                }
            }
        }
        Ok(members)
    }

    fn count_image(&mut self) -> Result<()> {
        ensure!(
            self.images > 0,
            TooLarge,
            "the file holds over {} images",
            limits::IMAGES
        );
        self.images -= 1;
        Ok(())
    }
}
