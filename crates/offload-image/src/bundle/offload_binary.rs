//! LLVM's OffloadBinary: a sequence of records, each with images and a few strings for each.
//!
//! A record of version 1 has one image. Version 2 has any number, and gives each value a length.

use super::{Item, RUST_KERNEL, RUST_SOURCES};
use crate::error::{Result, ensure, error};
use crate::reader::{Budget, Reader, slice};
use crate::sniff::{self, OFFLOAD_BINARY_MAGIC};
use crate::{Format, limits};

/// The version that we write, which every release of LLVM reads.
const VERSION: u32 = 1;
const HEADER_SIZE: usize = 32;
const ENTRY_SIZE: usize = 40;
const STRING_PAIR_SIZE: usize = 16;
const ALIGN: usize = 8;
/// The image belongs to no programming model, such as OpenMP or HIP.
const OFFLOAD_KIND_NONE: u16 = 0;
/// Our own key among a record's strings. LLVM's tools pass over keys that they do not know.
const DIGEST_KEY: &str = "offload-source-digest";

/// One image to [`write()`].
#[derive(Clone, Copy, Debug)]
pub struct Entry<'a> {
    /// LLVM's name for the target, such as `nvptx64-nvidia-cuda`.
    pub triple: &'a str,
    /// The processor, such as `sm_75` or `gfx90a`. May be empty.
    pub arch: &'a str,
    /// The image.
    pub bytes: &'a [u8],
}

/// Packs images as an LLVM OffloadBinary. The same entries always give the same bytes.
///
/// ```
/// use offload_image::bundle::{self, Entry};
///
/// let bytes = b".version 7.0\n.target sm_75\n.entry nothing() { ret; }";
/// let file = bundle::write(&[Entry { triple: "nvptx64-nvidia-cuda", arch: "sm_75", bytes }])?;
/// assert_eq!(offload_image::inspect(&file)?[0].target, "sm_75");
/// # Ok::<(), offload_image::Error>(())
/// ```
///
/// # Errors
///
/// If a triple or an architecture contains a NUL.
pub fn write(entries: &[Entry<'_>]) -> Result<Vec<u8>> {
    write_records(entries, &[])
}

/// As [`write()`], and notes with each image the digest of the source that it was built from.
pub fn write_with_digest(entries: &[Entry<'_>], digest: &str) -> Result<Vec<u8>> {
    write_records(entries, &[DIGEST_KEY, digest])
}

/// The digests in the OffloadBinary records with which `file` starts. Other files have none.
pub fn source_digests(mut file: &[u8]) -> Result<Vec<&[u8]>> {
    let mut digests = Vec::new();
    while file.starts_with(OFFLOAD_BINARY_MAGIC) {
        digests.extend(read(&mut file)?.iter().filter_map(|image| image.digest));
    }
    Ok(digests)
}

/// The entries of a file that [`write()`] made.
///
/// # Errors
///
/// If the file is anything else than whole OffloadBinary records, whose labels are UTF-8.
pub fn entries(mut file: &[u8]) -> Result<Vec<Entry<'_>>> {
    let text = |label| str::from_utf8(label).map_err(|_| error!(Malformed, "a label is not UTF-8"));
    let mut entries = Vec::new();
    while !file.is_empty() {
        ensure!(
            file.starts_with(OFFLOAD_BINARY_MAGIC),
            Malformed,
            "it is not an OffloadBinary"
        );
        for Image {
            item, triple, arch, ..
        } in read(&mut file)?
        {
            entries.push(Entry {
                triple: text(triple)?,
                arch: text(arch)?,
                bytes: item.bytes,
            });
        }
    }
    Ok(entries)
}

/// `notes` are further keys and values for every record.
fn write_records(entries: &[Entry<'_>], notes: &[&str]) -> Result<Vec<u8>> {
    let mut file = Vec::new();
    for entry in entries {
        let strings = [&["triple", entry.triple, "arch", entry.arch], notes].concat();
        ensure!(
            !strings.iter().any(|string| string.contains('\0')),
            Malformed,
            "one of the labels {strings:?} contains a NUL"
        );
        let pair_count = strings.len() / 2;
        let pairs_at = HEADER_SIZE + ENTRY_SIZE;
        let mut end = pairs_at + pair_count * STRING_PAIR_SIZE;
        let string_offsets = strings.iter().map(|string| {
            let offset = end;
            end += string.len() + 1;
            offset
        });
        let string_offsets: Vec<_> = string_offsets.collect();
        let image_at = end.next_multiple_of(ALIGN);
        let size = (image_at + entry.bytes.len()).next_multiple_of(ALIGN);

        let start = file.len();
        file.extend(OFFLOAD_BINARY_MAGIC);
        file.extend(VERSION.to_le_bytes());
        file.extend(wide([size, HEADER_SIZE, ENTRY_SIZE]));
        file.extend(image_kind(entry.bytes).to_le_bytes());
        file.extend(OFFLOAD_KIND_NONE.to_le_bytes());
        file.extend(0_u32.to_le_bytes());
        file.extend(wide([pairs_at, pair_count, image_at, entry.bytes.len()]));
        file.extend(wide(string_offsets));
        file.extend(strings.iter().flat_map(|string| string.bytes().chain([0])));
        file.resize(start + image_at, 0);
        file.extend(entry.bytes);
        file.resize(start + size, 0);
    }
    Ok(file)
}

fn wide(numbers: impl IntoIterator<Item = usize>) -> impl Iterator<Item = u8> {
    numbers
        .into_iter()
        .flat_map(|number| (number as u64).to_le_bytes())
}

/// LLVM's `ImageKind`.
fn image_kind(image: &[u8]) -> u16 {
    match sniff::format(image) {
        Format::RustSources | Format::RustKernel | Format::Other => 0,
        Format::Amdgpu | Format::IntelNative => 1,
        Format::LlvmBitcode => 2,
        Format::Cubin => 3,
        Format::Fatbin => 4,
        Format::Ptx => 5,
        Format::Spirv => 6,
    }
}

pub(super) struct Image<'a> {
    pub item: Item<'a>,
    triple: &'a [u8],
    arch: &'a [u8],
    digest: Option<&'a [u8]>,
}

/// Reads the record at the start of `rest`, and moves past it.
pub(super) fn read<'a>(rest: &mut &'a [u8]) -> Result<Vec<Image<'a>>> {
    let mut header = Reader::at(rest, OFFLOAD_BINARY_MAGIC.len() as u64, "the header");
    let (version, size, entries_at) = (header.u32()?, header.u64()?, header.u64()?);
    let count = match version {
        1 => 1,
        2 => header.u64()?,
        _ => return Err(error!(Unsupported, "version {version} is not known")),
    };
    ensure!(count > 0, Malformed, "a record has no entries");
    ensure!(
        count <= limits::IMAGES as u64,
        TooLarge,
        "it lists {count} images, and the limit is {}",
        limits::IMAGES
    );
    let record = slice(rest, 0, size, "a record")?;
    let budget = Budget::for_file(record);
    let mut entries = Reader::at(record, entries_at, "its entry");
    let (mut images, mut total) = (Vec::new(), 0);
    for _ in 0..count {
        let _kinds_and_flags = entries.u64()?;
        let (pairs_at, pair_count) = (entries.u64()?, entries.u64()?);
        let bytes = slice(record, entries.u64()?, entries.u64()?, "its image")?;
        total += bytes.len();
        ensure!(total <= record.len(), Malformed, "its images overlap");

        let mut pairs = Reader::at(record, pairs_at, "its strings");
        let (mut triple, mut arch, mut digest) = (&[][..], &[][..], None);
        for _ in 0..pair_count {
            budget.spend(STRING_PAIR_SIZE)?;
            let key = budget.string(record, pairs.u64()?)?;
            let value = match version {
                1 => budget.string(record, pairs.u64()?)?,
                _ => slice(record, pairs.u64()?, pairs.u64()?, "a value")?,
            };
            match key {
                b"triple" => triple = value,
                b"arch" => arch = value,
                _ if key == DIGEST_KEY.as_bytes() => digest = Some(value),
                _ => {}
            }
        }
        let (format, label) = match str::from_utf8(triple) {
            Ok(RUST_SOURCES) => (Some(Format::RustSources), &[][..]),
            Ok(RUST_KERNEL) => (Some(Format::RustKernel), arch),
            _ => (None, if arch.is_empty() { triple } else { arch }),
        };
        budget.spend(label.len())?;
        let item = Item {
            bytes,
            label,
            format,
        };
        images.push(Image {
            item,
            triple,
            arch,
            digest,
        });
    }
    *rest = &rest[record.len()..];
    Ok(images)
}
