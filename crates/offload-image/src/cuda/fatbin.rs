//! Reads NVIDIA's container of PTX and cubins.
//!
//! The layout is not documented. What is read here agrees with the output of `fatbinary`.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::rc::Rc;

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
/// Several images that are compressed as one, as `fatbinary --concat` writes them.
const KIND_GROUP: u16 = 0x100;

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
    payload: Rc<Payload<'a>>,
    /// The image's offset and size in the expanded payload.
    place: (u64, u64),
}

/// The bytes after a header, which the entries of a group share.
struct Payload<'a> {
    bytes: &'a [u8],
    /// The flag for the compression method, or 0.
    method: u64,
    expanded_size: u64,
    expanded: OnceCell<Vec<u8>>,
}

impl Payload<'_> {
    /// `None` unless it is compressed with a known method.
    fn expand(&self, decompressor: &mut Decompressor) -> Result<Option<&[u8]>> {
        if let Some(expanded) = self.expanded.get() {
            return Ok(Some(expanded));
        }
        let expanded = match self.method {
            FLAG_LZ4 => decompressor.lz4(self.bytes, self.expanded_size)?,
            FLAG_ZSTD => decompressor.zstd(&mut { self.bytes }, self.expanded_size)?,
            _ => return Ok(None),
        };
        Ok(Some(self.expanded.get_or_init(|| expanded)))
    }
}

impl<'a> Entry<'a> {
    /// Reads compressed PTX or a compressed cubin, unless the method is unknown.
    pub fn expand(
        &mut self,
        decompressor: &mut Decompressor,
        sm: Option<(u32, u32)>,
    ) -> Result<()> {
        if self.image.description.format == Format::Other {
            return Ok(());
        }
        let (index, (offset, size)) = (self.index, self.place);
        let mut read = || -> Result<()> {
            let Some(expanded) = self.payload.expand(decompressor)? else {
                return Ok(());
            };
            let contents = slice(expanded, offset, size, "its image")?.to_vec();
            self.read_contents(contents.into(), sm)
        };
        read().map_err(|error| error.within(format_args!("entry {index}")))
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
    let mut entries = Vec::new();
    while !rest.is_empty() {
        read_next(&mut rest, &mut entries, sm)
            .map_err(|error| error.within(format_args!("entry {}", entries.len())))?;
    }
    Ok(entries)
}

/// Adds the entry or the group at the start of `rest` to `entries`, and moves past it.
fn read_next<'a>(
    rest: &mut &'a [u8],
    entries: &mut Vec<Entry<'a>>,
    sm: Option<(u32, u32)>,
) -> Result<()> {
    let header = Header::parse(&mut Reader::at(rest, 0, "its header"))?;
    ensure!(
        header.offset >= ENTRY_HEADER_SIZE,
        Malformed,
        "its header is too short"
    );
    let head = slice(rest, 0, header.offset.into(), "its header")?;
    let stored = slice(rest, header.offset.into(), header.size, "its image")?;
    *rest = &rest[head.len() + stored.len()..];

    let method = header.flags & FLAGS_COMPRESSED;
    let (bytes, expanded_size) = match method {
        0 => (stored, header.size),
        _ => (
            slice(
                stored,
                0,
                header.compressed_size.into(),
                "its compressed image",
            )?,
            header.expanded_size,
        ),
    };
    ensure!(
        expanded_size <= limits::DECOMPRESSED_SIZE as u64,
        TooLarge,
        "it expands to {expanded_size} bytes, and the limit is {}",
        limits::DECOMPRESSED_SIZE
    );
    let payload = Rc::new(Payload {
        bytes,
        method,
        expanded_size,
        expanded: OnceCell::new(),
    });
    let mut add = |header: &Header, place: (u64, u64)| {
        let index = entries.len();
        ensure!(
            index < limits::IMAGES,
            TooLarge,
            "over {} entries",
            limits::IMAGES
        );
        let (image, payload) = (header.image(), Rc::clone(&payload));
        let mut entry = Entry {
            image,
            contents: None,
            index,
            payload,
            place,
        };
        if method == 0 {
            entry.read_contents(slice(bytes, place.0, place.1, "its image")?.into(), sm)?;
        }
        entries.push(entry);
        Ok(())
    };

    if header.kind != KIND_GROUP {
        header.length_with_strings(head)?;
        return add(&header, (0, expanded_size));
    }
    // In place of options, a group has a table with a header for each of its images.
    let mut table = Reader::at(head, header.options_at.into(), "its table");
    let (count, _table_size) = (table.u32()?, table.u32()?);
    let mut unclaimed = expanded_size;
    for _ in 0..count {
        let member = Header::parse(&mut { table })?;
        table.take(member.length_with_strings(&head[table.position() as usize..])?)?;
        ensure!(
            member.size <= unclaimed,
            Malformed,
            "the images of its group overlap"
        );
        unclaimed -= member.size;
        add(&member, (member.offset.into(), member.size))?;
    }
    Ok(())
}

struct Header {
    kind: u16,
    /// Of the image: from the start of this header or, in a group, from that of the payload.
    offset: u32,
    size: u64,
    compressed_size: u32,
    options_at: u32,
    version: (u16, u16),
    architecture: u32,
    name_at: u32,
    name_size: u32,
    flags: u64,
    expanded_size: u64,
}

impl Header {
    fn parse(fields: &mut Reader<'_>) -> Result<Self> {
        let (kind, _header_version) = (fields.u16()?, fields.u16()?);
        Ok(Self {
            kind,
            offset: fields.u32()?,
            size: fields.u64()?,
            compressed_size: fields.u32()?,
            options_at: fields.u32()?,
            version: fields.u16().and_then(|minor| Ok((fields.u16()?, minor)))?,
            architecture: fields.u32()?,
            name_at: fields.u32()?,
            name_size: fields.u32()?,
            flags: fields.u64()?,
            expanded_size: fields.u64().and_then(|_reserved| fields.u64())?,
        })
    }

    /// Checks that the name and the options lie within `bytes`, which start with this header.
    /// Each is followed by a NUL and by padding.
    fn length_with_strings(&self, bytes: &[u8]) -> Result<u64> {
        let end = |at: u32, size: u32, what| -> Result<u64> {
            slice(bytes, at.into(), size.into(), what)?;
            Ok((u64::from(at) + u64::from(size) + 1).next_multiple_of(8))
        };
        let mut length = end(self.name_at, self.name_size, "its name")?;
        if self.options_at != 0 {
            let mut options = Reader::at(bytes, self.options_at.into(), "its options");
            length = length.max(end(options.u32()?, options.u32()?, "its options")?);
        }
        Ok(length.max(ENTRY_HEADER_SIZE.into()))
    }

    fn image(&self) -> Image {
        let scope = if self.flags & FLAG_ARCH_SPECIFIC != 0 {
            Scope::Exact
        } else if self.flags & FLAG_FAMILY_SPECIFIC != 0 {
            Scope::Family
        } else {
            Scope::Portable
        };
        let arch = Arch {
            number: self.architecture,
            scope,
        };
        let format = match self.kind {
            KIND_PTX => Format::Ptx,
            KIND_CUBIN => Format::Cubin,
            _ => Format::Other,
        };
        let mut description = Description::opaque(format, arch.to_string());
        let (major, minor) = self.version;
        description.version = (format == Format::Ptx).then_some((major.into(), minor.into()));
        Image { arch, description }
    }
}
