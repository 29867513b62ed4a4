//! Reads NVIDIA's container of PTX and cubins.
//!
//! The layout is not documented. What is read here agrees with the output of `fatbinary`.

use super::arch::{Arch, Scope};
use super::{Image, cubin, ptx};
use crate::error::{Result, ensure};
use crate::reader::{Reader, slice};
use crate::{Description, Format, limits};

const HEADER_SIZE: u16 = 16;
const ENTRY_HEADER_SIZE: u32 = 64;

const KIND_PTX: u16 = 1;
const KIND_CUBIN: u16 = 2;

/// One bit for each compression method.
const FLAGS_COMPRESSED: u64 = 0xf000;
const FLAG_ARCH_SPECIFIC: u64 = 1 << 20;
const FLAG_FAMILY_SPECIFIC: u64 = 1 << 21;

/// An image, with its text if it is PTX that is not compressed.
pub(super) type Entry<'a> = (Image, Option<&'a [u8]>);

pub(super) fn read(bytes: &[u8]) -> Result<Vec<Entry<'_>>> {
    let mut header = Reader::at(bytes, 4, "the header");
    let (version, header_size, size) = (header.u16()?, header.u16()?, header.u64()?);
    ensure!(version == 1, Unsupported, "version {version} is not known");
    ensure!(
        header_size == HEADER_SIZE,
        Malformed,
        "the header gives the wrong size for itself"
    );
    let mut rest = slice(bytes, header_size.into(), size, "the list of entries")?;
    ensure!(
        bytes[usize::from(header_size) + rest.len()..]
            .iter()
            .all(|&byte| byte == 0),
        Unsupported,
        "more data follows its end, and the driver would ignore that"
    );
    let mut images = Vec::new();
    while !rest.is_empty() {
        ensure!(
            images.len() < limits::IMAGES,
            TooLarge,
            "over {} entries",
            limits::IMAGES
        );
        let image = entry(&mut rest);
        images.push(image.map_err(|error| error.within(format_args!("entry {}", images.len())))?);
    }
    Ok(images)
}

/// Reads the entry at the start of `rest`, and moves past it.
fn entry<'a>(rest: &mut &'a [u8]) -> Result<Entry<'a>> {
    let mut fields = Reader::at(rest, 0, "its header");
    let (kind, _version, header_size) = (fields.u16()?, fields.u16()?, fields.u32()?);
    let (size, compressed_size, options_at) = (fields.u64()?, fields.u32()?, fields.u32()?);
    let (minor, major, number) = (fields.u16()?, fields.u16()?, fields.u32()?);
    let (name_at, name_size, flags) = (fields.u32()?, fields.u32()?, fields.u64()?);
    let (_reserved, decompressed_size) = (fields.u64()?, fields.u64()?);
    ensure!(
        header_size >= ENTRY_HEADER_SIZE,
        Malformed,
        "its header is too short"
    );
    let header = slice(rest, 0, header_size.into(), "its header")?;
    let payload = slice(rest, header_size.into(), size, "its image")?;
    *rest = &rest[header.len() + payload.len()..];

    slice(header, name_at.into(), name_size.into(), "its name")?;
    if options_at != 0 {
        let mut options = Reader::at(header, options_at.into(), "its options");
        slice(
            header,
            options.u32()?.into(),
            options.u32()?.into(),
            "its options",
        )?;
    }
    let scope = if flags & FLAG_ARCH_SPECIFIC != 0 {
        Scope::Exact
    } else if flags & FLAG_FAMILY_SPECIFIC != 0 {
        Scope::Family
    } else {
        Scope::Portable
    };
    let arch = Arch { number, scope };
    let format = match kind {
        KIND_PTX => Format::Ptx,
        KIND_CUBIN => Format::Cubin,
        _ => Format::Other,
    };

    let mut description = Description::opaque(format, "");
    if flags & FLAGS_COMPRESSED != 0 {
        slice(payload, 0, compressed_size.into(), "its compressed image")?;
        ensure!(
            decompressed_size <= limits::DECOMPRESSED_SIZE as u64,
            TooLarge,
            "it expands to {decompressed_size} bytes, and the limit is {}",
            limits::DECOMPRESSED_SIZE
        );
        description.version = (format == Format::Ptx).then_some((major.into(), minor.into()));
    } else if format == Format::Ptx {
        ensure!(
            payload.ends_with(&[0]),
            Malformed,
            "its PTX has no final NUL"
        );
        description = ptx::read(payload)?.description;
    } else if format == Format::Cubin {
        description = cubin::read(payload)?.description;
    }
    // The driver chooses by the entry's header, whatever the image says.
    description.target = arch.to_string();
    let is_text = format == Format::Ptx && flags & FLAGS_COMPRESSED == 0;
    Ok((Image { arch, description }, is_text.then_some(payload)))
}
