//! The compressed wrapper around a clang offload bundle.

use crate::decompress::Decompressor;
use crate::error::{Result, ensure, error};
use crate::reader::{Reader, slice};

const METHOD_ZSTD: u16 = 1;

/// Expands the bundle at the start of `rest`, and moves past it.
pub(super) fn read(rest: &mut &[u8], decompressor: &mut Decompressor) -> Result<Vec<u8>> {
    let mut header = Reader::at(rest, 4, "the header");
    let (version, method) = (header.u16()?, header.u16()?);
    let (total, size) = match version {
        1 => (None, header.u32()?.into()),
        2 => (Some(header.u32()?.into()), header.u32()?.into()),
        3 => (Some(header.u64()?), header.u64()?),
        _ => return Err(error!(Unsupported, "version {version} is not known")),
    };
    let hash = header.take(8)?;
    ensure!(
        method == METHOD_ZSTD,
        Unsupported,
        "it is not compressed with zstd"
    );
    let record = slice(
        rest,
        0,
        total.unwrap_or(rest.len() as u64),
        "the compressed data",
    )?;
    let mut input = record.get(header.position() as usize..).unwrap_or_default();
    let plain = decompressor.zstd(&mut input, size)?;
    ensure!(
        md5::compute(&plain).starts_with(hash),
        Malformed,
        "corrupt: its contents do not match their checksum"
    );
    *rest = &rest[record.len() - input.len()..];
    Ok(plain)
}
