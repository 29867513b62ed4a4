//! Reads NVIDIA's container of PTX and cubins.
//!
//! The layout is not documented. What is read here agrees with the output of `fatbinary`.

use std::borrow::Cow;

use super::arch::{Arch, Scope};
use super::{Image, cubin, ptx};
use crate::decompress::Decompressor;
use crate::error::{Result, ensure};
use crate::reader::{Reader, slice};
use crate::{Description, Format, limits};

const HEADER_SIZE: u16 = 16;
const ENTRY_HEADER_SIZE: u32 = 64;

const KIND_PTX: u16 = 1;
const KIND_CUBIN: u16 = 2;

/// One bit for each compression method.
const FLAGS_COMPRESSED: u64 = 0xf000;
const FLAG_LZ4: u64 = 0x2000;
const FLAG_ZSTD: u64 = 0x8000;
const FLAG_ARCH_SPECIFIC: u64 = 1 << 20;
const FLAG_FAMILY_SPECIFIC: u64 = 1 << 21;

pub(super) struct Entry<'a> {
    /// Only what the entry's header says, for as long as there are no `contents`.
    pub image: Image,
    /// `None` until a compressed entry is expanded.
    pub contents: Option<Cow<'a, [u8]>>,
    index: usize,
    compressed: Option<Compressed<'a>>,
}

struct Compressed<'a> {
    /// The flag for the method.
    method: u64,
    bytes: &'a [u8],
    expanded_size: u64,
}

impl<'a> Entry<'a> {
    /// Reads compressed PTX or a compressed cubin, unless the method is unknown.
    pub fn expand(
        &mut self,
        decompressor: &mut Decompressor,
        sm: Option<(u32, u32)>,
    ) -> Result<()> {
        let Some(Compressed {
            method,
            mut bytes,
            expanded_size,
        }) = self.compressed.take()
        else {
            return Ok(());
        };
        let contents = match method {
            _ if self.image.description.format == Format::Other => return Ok(()),
            FLAG_LZ4 => decompressor.lz4(bytes, expanded_size),
            FLAG_ZSTD => decompressor.zstd(&mut bytes, expanded_size),
            _ => return Ok(()),
        };
        contents
            .and_then(|contents| self.read_contents(contents.into(), sm))
            .map_err(|error| error.within(format_args!("entry {}", self.index)))
    }

    fn read_contents(&mut self, contents: Cow<'a, [u8]>, sm: Option<(u32, u32)>) -> Result<()> {
        let description = &mut self.image.description;
        *description = match description.format {
            Format::Ptx => {
                ensure!(
                    contents.ends_with(&[0]),
                    Malformed,
                    "its PTX has no final NUL"
                );
                ptx::read(&contents, sm)?.description
            }
            Format::Cubin => cubin::read(&contents)?.description,
            _ => return Ok(()),
        };
        // The driver chooses by the entry's header, whatever the image says.
        description.target = self.image.arch.to_string();
        self.contents = Some(contents);
        Ok(())
    }
}

/// Reads every header, and the entries that are not compressed. `sm` is as for [`ptx::read`].
pub(super) fn read(bytes: &[u8], sm: Option<(u32, u32)>) -> Result<Vec<Entry<'_>>> {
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
        let image = entry(&mut rest, images.len(), sm);
        images.push(image.map_err(|error| error.within(format_args!("entry {}", images.len())))?);
    }
    Ok(images)
}

/// Reads the entry at the start of `rest`, and moves past it.
fn entry<'a>(rest: &mut &'a [u8], index: usize, sm: Option<(u32, u32)>) -> Result<Entry<'a>> {
    let mut fields = Reader::at(rest, 0, "its header");
    let (kind, _version, header_size) = (fields.u16()?, fields.u16()?, fields.u32()?);
    let (size, compressed_size, options_at) = (fields.u64()?, fields.u32()?, fields.u32()?);
    let (minor, major, number) = (fields.u16()?, fields.u16()?, fields.u32()?);
    let (name_at, name_size, flags) = (fields.u32()?, fields.u32()?, fields.u64()?);
    let (_reserved, expanded_size) = (fields.u64()?, fields.u64()?);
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

    let mut description = Description::opaque(format, arch.to_string());
    description.version = (format == Format::Ptx).then_some((major.into(), minor.into()));
    let mut entry = Entry {
        image: Image { arch, description },
        contents: None,
        index,
        compressed: None,
    };
    match flags & FLAGS_COMPRESSED {
        0 => entry.read_contents(payload.into(), sm)?,
        method => {
            let bytes = slice(payload, 0, compressed_size.into(), "its compressed image")?;
            ensure!(
                expanded_size <= limits::DECOMPRESSED_SIZE as u64,
                TooLarge,
                "it expands to {expanded_size} bytes, and the limit is {}",
                limits::DECOMPRESSED_SIZE
            );
            entry.compressed = Some(Compressed {
                method,
                bytes,
                expanded_size,
            });
        }
    }
    Ok(entry)
}
