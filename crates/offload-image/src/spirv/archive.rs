//! The `ar` archive that `ocloc` writes for several devices. The driver takes it whole, and picks
//! the member that is named after the device.

use super::native;
use crate::Description;
use crate::error::{Result, ensure, error, quote};
use crate::reader::Reader;
use crate::sniff::ARCHIVE_MAGIC;

/// Describes each binary for 64-bit pointers, with the rest of its name as its target.
pub(super) fn read(bytes: &[u8]) -> Result<Vec<Description>> {
    let mut archive = Reader::at(bytes, ARCHIVE_MAGIC.len() as u64, "a member of the archive");
    let mut binaries = Vec::new();
    let mut ends_in_padding = false;
    while !archive.is_empty() {
        let (name, data) = member(&mut archive)?;
        // Such a member aligns the next.
        ends_in_padding = name.starts_with(b"pad_");
        if let Some(target) = name.strip_prefix(b"64.") {
            let mut binary = native::read(data).map_err(|error| error.within(quote(name)))?;
            binary.target = String::from_utf8_lossy(target).into_owned();
            binaries.push(binary);
        }
    }
    ensure!(
        !ends_in_padding,
        Malformed,
        "truncated: the archive ends before a binary"
    );
    ensure!(
        !binaries.is_empty(),
        Unsupported,
        "the archive has no binary with 64-bit pointers"
    );
    Ok(binaries)
}

/// The next member's name and contents.
fn member<'a>(archive: &mut Reader<'a>) -> Result<(&'a [u8], &'a [u8])> {
    let (name, _date_owner_and_mode) = (archive.take(16)?, archive.take(32)?);
    let (size, end_mark) = (archive.take(10)?, archive.take(2)?);
    let name = name.trim_ascii_end();
    let size = str::from_utf8(size.trim_ascii_end()).ok();
    let size: u64 = size
        .filter(|_| end_mark == b"`\n")
        .and_then(|size| size.parse().ok())
        .ok_or_else(|| error!(Malformed, "the header of {} is corrupt", quote(name)))?;
    let data = archive.take(size)?;
    if !archive.is_empty() {
        archive.take(size % 2)?;
    }
    Ok((name.strip_suffix(b"/").unwrap_or(name), data))
}
