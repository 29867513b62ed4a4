//! Bounds-checked reading of little-endian records.

use std::cell::Cell;

use crate::error::{Result, ensure, error};

/// The `size` bytes at `offset`, which the file calls `what`.
pub(crate) fn slice<'a>(bytes: &'a [u8], offset: u64, size: u64, what: &str) -> Result<&'a [u8]> {
    let range = || {
        let start = usize::try_from(offset).ok()?;
        bytes.get(start..)?.get(..usize::try_from(size).ok()?)
    };
    range().ok_or_else(|| {
        error!(
            Malformed,
            "truncated or corrupt: {what} needs {size} bytes at offset {offset}, but the data \
             ends at {}",
            bytes.len()
        )
    })
}

/// Reads consecutive fields.
#[derive(Clone, Copy)]
pub(crate) struct Reader<'a> {
    bytes: &'a [u8],
    position: u64,
    what: &'static str,
}

impl<'a> Reader<'a> {
    /// Starts at `position`. Errors call the record `what`.
    pub fn at(bytes: &'a [u8], position: u64, what: &'static str) -> Self {
        Self {
            bytes,
            position,
            what,
        }
    }

    pub fn position(&self) -> u64 {
        self.position
    }

    pub fn is_empty(&self) -> bool {
        self.position >= self.bytes.len() as u64
    }

    pub fn take(&mut self, size: u64) -> Result<&'a [u8]> {
        let taken = slice(self.bytes, self.position, size, self.what)?;
        self.position += size;
        Ok(taken)
    }

    fn array<const N: usize>(&mut self) -> Result<[u8; N]> {
        let mut array = [0; N];
        array.copy_from_slice(self.take(N as u64)?);
        Ok(array)
    }

    pub fn u8(&mut self) -> Result<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u16(&mut self) -> Result<u16> {
        self.array().map(u16::from_le_bytes)
    }

    pub fn u32(&mut self) -> Result<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn u64(&mut self) -> Result<u64> {
        self.array().map(u64::from_le_bytes)
    }
}

/// Keeps reading linear when many records point at the same bytes.
///
/// Real files share a little, such as the tails of names. One that refers to its bytes many times
/// over would otherwise cost quadratic time and memory.
pub(crate) struct Budget(Cell<usize>);

impl Budget {
    pub fn for_file(bytes: &[u8]) -> Self {
        Self(Cell::new(bytes.len().saturating_mul(16)))
    }

    pub fn spend(&self, bytes: usize) -> Result<()> {
        ensure!(
            bytes <= self.0.get(),
            TooLarge,
            "its tables refer to the same data over and over, more than 16 times its size in all"
        );
        self.0.set(self.0.get() - bytes);
        Ok(())
    }

    /// The NUL-terminated string at `offset`, without the NUL.
    pub fn string<'a>(&self, table: &'a [u8], offset: u64) -> Result<&'a [u8]> {
        let tail = usize::try_from(offset).ok().and_then(|at| table.get(at..));
        let string = tail.and_then(|tail| std::ffi::CStr::from_bytes_until_nul(tail).ok());
        let string = string
            .ok_or_else(|| error!(Malformed, "the name at offset {offset} runs past its table"))?;
        self.spend(string.count_bytes())?;
        Ok(string.to_bytes())
    }
}

/// A name that will be handed back to a driver, so it must survive as it is.
pub(crate) fn name(bytes: &[u8]) -> Result<String> {
    String::from_utf8(bytes.to_vec()).map_err(|_| {
        error!(
            Malformed,
            "the name {} is not UTF-8",
            crate::error::quote(bytes)
        )
    })
}

/// A size from a file, as this machine counts.
pub(crate) fn size(size: u64) -> Result<usize> {
    usize::try_from(size)
        .map_err(|_| error!(TooLarge, "a size of {size} bytes cannot be addressed"))
}
