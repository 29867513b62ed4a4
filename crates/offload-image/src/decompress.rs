//! LZ4 and zstd, bounded by the limit on a whole file.

use std::fmt::Display;

use crate::error::{Result, ensure, error};
use crate::{Error, limits};

/// Counts the bytes that the compressed parts of one file expand to.
#[derive(Default)]
pub(crate) struct Decompressor {
    expanded: usize,
}

impl Decompressor {
    /// Expands the zstd frame at the start of `input` to `size` bytes, and moves past it.
    #[cfg(any(feature = "cuda", feature = "bundle"))]
    pub fn zstd(&mut self, input: &mut &[u8], size: u64) -> Result<Vec<u8>> {
        use std::io::Read;

        /// Four bytes can stand for a block of 128 KiB.
        const MAX_RATIO: u64 = 1 << 15;
        /// The window that zstd's specification asks every decoder to take.
        const COMMON_WINDOW: u64 = 8 << 20;

        self.admit(input, size, MAX_RATIO)?;
        let window = (2 * size).max(COMMON_WINDOW);
        let mut plain = Vec::new();
        ruzstd::decoding::StreamingDecoder::new_with_max_window_size(input, window)
            .map_err(|cause| corrupt("zstd", cause))?
            .take(size + 1)
            .read_to_end(&mut plain)
            .map_err(|cause| corrupt("zstd", cause))?;
        check_size(plain, size)
    }

    /// Expands an LZ4 block to `size` bytes.
    #[cfg(feature = "cuda")]
    pub fn lz4(&mut self, input: &[u8], size: u64) -> Result<Vec<u8>> {
        /// Each further byte of a match's length adds at most this.
        const MAX_RATIO: u64 = 255;

        self.admit(input, size, MAX_RATIO)?;
        let plain = lz4_flex::block::decompress(input, size as usize);
        check_size(plain.map_err(|cause| corrupt("LZ4", cause))?, size)
    }

    fn admit(&mut self, input: &[u8], size: u64, max_ratio: u64) -> Result<()> {
        ensure!(
            size <= (limits::DECOMPRESSED_SIZE - self.expanded) as u64,
            TooLarge,
            "it expands to {size} bytes, and the limit for a whole file is {}",
            limits::DECOMPRESSED_SIZE
        );
        ensure!(
            size / max_ratio < input.len() as u64,
            Malformed,
            "it is too short for its size"
        );
        self.expanded += size as usize;
        Ok(())
    }
}

fn check_size(plain: Vec<u8>, size: u64) -> Result<Vec<u8>> {
    ensure!(
        plain.len() as u64 == size,
        Malformed,
        "corrupt: its compressed contents do not match their size"
    );
    Ok(plain)
}

fn corrupt(method: &str, cause: impl Display) -> Error {
    error!(Malformed, "truncated or corrupt {method} data: {cause}")
}
