//! The compressed wrapper around a clang offload bundle.

use std::fmt::Display;
use std::io::Read;

use ruzstd::decoding::StreamingDecoder;

use crate::error::{Result, ensure, error};
use crate::reader::{Reader, slice};
use crate::{Error, limits};

const METHOD_ZSTD: u16 = 1;
/// No zstd block expands further: four bytes can stand for 128 KiB.
const MAX_RATIO: u64 = 1 << 15;
/// The window that zstd's specification asks every decoder to take.
const COMMON_WINDOW: u64 = 8 << 20;

/// Expands the bundle at the start of `rest`, moves past it, and takes its size off `allowance`.
pub(super) fn read(rest: &mut &[u8], allowance: &mut usize) -> Result<Vec<u8>> {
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
    ensure!(
        size <= *allowance as u64,
        TooLarge,
        "it expands to {size} bytes, and the limit for a whole file is {}",
        limits::DECOMPRESSED_SIZE
    );
    *allowance -= size as usize;

    let record = slice(
        rest,
        0,
        total.unwrap_or(rest.len() as u64),
        "the compressed data",
    )?;
    let mut input = record.get(header.position() as usize..).unwrap_or_default();
    ensure!(
        size / MAX_RATIO < input.len() as u64,
        Malformed,
        "it is too short for its size"
    );
    let window = (2 * size).max(COMMON_WINDOW);
    let mut plain = Vec::new();
    StreamingDecoder::new_with_max_window_size(&mut input, window)
        .map_err(corrupt)?
        .take(size + 1)
        .read_to_end(&mut plain)
        .map_err(corrupt)?;
    ensure!(
        plain.len() as u64 == size && md5::compute(&plain).starts_with(hash),
        Malformed,
        "corrupt: its contents do not match their size and checksum"
    );
    *rest = &rest[record.len() - input.len()..];
    Ok(plain)
}

fn corrupt(cause: impl Display) -> Error {
    error!(Malformed, "truncated or corrupt zstd data: {cause}")
}
