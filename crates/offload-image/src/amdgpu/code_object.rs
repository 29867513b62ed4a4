//! Reads a code object's ELF structure, and checks what ROCr's loader takes on trust.

use std::collections::HashMap;

use super::metadata::Metadata;
use super::target::Target;
use super::{HiddenKind, KernelInfo};
use crate::elf::{Elf, SHT_DYNSYM, SHT_SYMTAB, STT_OBJECT, Segment, Symbol};
use crate::error::{Result, ensure, error, quote};
use crate::reader::{self, Reader};
use crate::{Description, Format, Global, Kernel, Resources};

const OLDEST_VERSION: u32 = 4;
pub(super) const NEWEST_VERSION: u32 = 6;

const OS_ABI_HSA: u8 = 64;
const ET_DYN: u16 = 3;
const SHT_NOTE: u32 = 7;
const SHF_WRITE: u64 = 1;
const SHF_ALLOC: u64 = 2;
const NT_AMDGPU_METADATA: u32 = 32;
const DESCRIPTOR_SIZE: u64 = 64;

pub(super) struct CodeObject {
    pub version: u32,
    pub target: Target,
    pub description: Description,
    pub kernels: Vec<KernelInfo>,
}

pub(super) fn read(bytes: &[u8]) -> Result<CodeObject> {
    let elf = Elf::parse(bytes)?;
    ensure!(
        elf.os_abi == OS_ABI_HSA,
        Unsupported,
        "it was not built for amdgcn-amd-amdhsa"
    );
    let version = u32::from(elf.abi_version) + 2;
    ensure!(
        (OLDEST_VERSION..=NEWEST_VERSION).contains(&version),
        Unsupported,
        "it has version {version}, and only {OLDEST_VERSION} to {NEWEST_VERSION} can be read"
    );
    ensure!(
        elf.kind == ET_DYN,
        Unsupported,
        "it is not linked: pass it through `ld.lld -shared`"
    );

    let memory = Memory::new(&elf)?;
    let Metadata {
        target,
        mut kernels,
    } = metadata(&elf).map_err(|error| error.within("the metadata"))?;
    let target = Target::from_flags(elf.flags, target.as_deref());
    let mut description = Description::opaque(Format::Amdgpu, target.to_string());
    description.version = Some((version, 0));
    description.complete = true;

    let mut descriptors = HashMap::new();
    for symbol in elf.symbols(SHT_DYNSYM)? {
        let Some(section) = symbol.section.map(|index| &elf.sections[index]) else {
            continue;
        };
        if symbol.kind != STT_OBJECT || symbol.is_local {
            continue;
        }
        let start = symbol.value.checked_sub(section.address);
        let end = start.and_then(|start| start.checked_add(symbol.size));
        ensure!(
            section.flags & SHF_ALLOC != 0 && end.is_some_and(|end| end <= section.size),
            Malformed,
            "{} lies outside its section",
            quote(symbol.name)
        );
        if symbol.name.ends_with(b".kd") {
            descriptors.insert(symbol.name, symbol);
        } else {
            description.globals.push(Global {
                name: reader::name(symbol.name)?,
                size: reader::size(symbol.size)?,
                writable: section.flags & SHF_WRITE != 0,
            });
        }
    }
    description.global_writers = (!has_variables(&elf, &description)).then(Vec::new);
    let services_are_unused = kernels.iter().any(lists_every_service) && !may_call_services(&elf);
    for kernel in &mut kernels {
        kernel.lists_unused_services = services_are_unused && lists_every_service(kernel);
        let symbol = descriptors.remove(kernel.symbol.as_bytes());
        read_descriptor(kernel, symbol, &memory)
            .map_err(|error| error.within(quote(&kernel.name)))?;
        description.kernels.push(Kernel {
            name: kernel.name.clone(),
            params: Some(kernel.params.clone()),
            required_group_size: kernel.required_workgroup_size,
            resources: Resources {
                stack_bytes: Some(kernel.private_segment_size),
                shared_bytes: Some(kernel.group_segment_size),
                ..kernel.registers
            },
        });
    }
    if let Some(name) = descriptors.keys().min() {
        return Err(error!(
            Malformed,
            "the metadata does not describe {}",
            quote(name)
        ));
    }
    Ok(CodeObject {
        version,
        target,
        description,
        kernels,
    })
}

/// Whether there is memory that a kernel can write. Private variables have no dynamic symbol, so this
/// goes by the sections, less the byte that clang puts into every HIP module to identify it.
fn has_variables(elf: &Elf<'_>, description: &Description) -> bool {
    const LOADERS: [&[u8]; 6] = [
        b".dynamic",
        b".got",
        b".relro_padding",
        b".data.rel.ro",
        b".init_array",
        b".fini_array",
    ];
    let writable = (elf.sections.iter())
        .filter(|section| section.flags & SHF_WRITE != 0 && !LOADERS.contains(&section.name));
    let identifiers = (description.globals.iter())
        .filter(|global| global.writable && global.name.starts_with("__hip_cuid_"));
    writable.fold(0, |sum, section| section.size.saturating_add(sum)) > identifiers.count() as u64
}

/// A compiler that sees what a kernel calls lists only what it uses, and hardly a kernel uses both.
fn lists_every_service(kernel: &KernelInfo) -> bool {
    [HiddenKind::HostcallBuffer, HiddenKind::CompletionAction]
        .iter()
        .all(|kind| kernel.hidden.iter().any(|hidden| hidden.kind == *kind))
}

/// Whether the device library's `printf`, `assert`, `malloc` or enqueueing may have been linked in.
fn may_call_services(elf: &Elf<'_>) -> bool {
    const PREFIXES: [&[u8]; 6] = [
        b"__ockl_hostcall",
        b"__ockl_printf",
        b"__ockl_fprintf",
        b"__ockl_dm_",
        b"__assert_fail",
        b"__enqueue_kernel",
    ];
    let is_service = |symbol: &Symbol<'_>| PREFIXES.iter().any(|it| symbol.name.starts_with(it));
    (elf.symbols(SHT_SYMTAB).ok()).is_none_or(|symbols| symbols.iter().any(is_service))
}

fn metadata(elf: &Elf<'_>) -> Result<Metadata> {
    let mut metadata = Metadata::default();
    for section in elf
        .sections
        .iter()
        .filter(|section| section.kind == SHT_NOTE)
    {
        let mut notes = Reader::at(section.data, 0, "a note");
        while !notes.is_empty() {
            let (name_size, size, kind) = (notes.u32()?, notes.u32()?, notes.u32()?);
            let mut padded = |size: u32| -> Result<&[u8]> {
                Ok(&notes.take(u64::from(size).next_multiple_of(4))?[..size as usize])
            };
            let (name, note) = (padded(name_size)?, padded(size)?);
            if name == b"AMDGPU\0" && kind == NT_AMDGPU_METADATA {
                metadata.add_note(note)?;
            }
        }
    }
    Ok(metadata)
}

fn read_descriptor(
    kernel: &mut KernelInfo,
    symbol: Option<Symbol<'_>>,
    memory: &Memory<'_, '_>,
) -> Result<()> {
    let address = symbol
        .ok_or_else(|| error!(Malformed, "it has no descriptor"))?
        .value;
    let descriptor = memory.stored(address, DESCRIPTOR_SIZE, "its descriptor")?;
    let mut fields = Reader::at(descriptor, 0, "its descriptor");
    let (group_size, private_size) = (fields.u32()?, fields.u32()?);
    let (_kernarg_size, _reserved, entry_offset) = (fields.u32()?, fields.u32()?, fields.u64()?);
    memory.stored(address.wrapping_add(entry_offset), 4, "its code")?;
    // Compilers write the same sizes in both places. In assembly they are typed twice.
    kernel.group_segment_size = kernel.group_segment_size.max(group_size);
    kernel.private_segment_size = kernel.private_segment_size.max(private_size);
    Ok(())
}

/// The loaded segments, in rising order.
struct Memory<'e, 'a>(Vec<&'e Segment<'a>>);

impl<'e, 'a> Memory<'e, 'a> {
    /// Checks that everything which the loader copies or patches has a place.
    fn new(elf: &'e Elf<'a>) -> Result<Self> {
        let segments: Vec<_> = elf
            .segments
            .iter()
            .filter(|segment| segment.is_loaded())
            .collect();
        let is_aligned = |segment: &&Segment<'_>| {
            segment.align.is_power_of_two()
                && segment.address % segment.align == segment.offset % segment.align
        };
        let is_ordered =
            |pair: &[&Segment<'_>]| pair[0].address + pair[0].memory_size <= pair[1].address;
        ensure!(
            !segments.is_empty()
                && segments.iter().all(is_aligned)
                && segments.windows(2).all(is_ordered),
            Malformed,
            "its segments are missing, misaligned or overlapping"
        );
        let memory = Self(segments);
        for section in &elf.sections {
            if section.flags & SHF_ALLOC != 0 && section.size != 0 {
                let (segment, start) = memory.find(section.address, section.size, "a section")?;
                ensure!(
                    section.data.is_empty()
                        || segment.offset.checked_add(start) == Some(section.offset),
                    Malformed,
                    "{} is not where its segment has it",
                    quote(section.name)
                );
            }
            // Relocations that name no section patch the loaded image.
            if section.info == 0 {
                for relocation in section.relocations()? {
                    memory.find(relocation.offset, 4, "a relocation")?;
                }
            }
        }
        Ok(memory)
    }

    /// The segment that holds `size` bytes at `address`, and their offset in it.
    fn find(&self, address: u64, size: u64, what: &str) -> Result<(&'e Segment<'a>, u64)> {
        let before = &self.0[..self.0.partition_point(|segment| segment.address <= address)];
        let found = before
            .last()
            .map(|&segment| (segment, address - segment.address));
        found
            .filter(|(segment, start)| start.saturating_add(size) <= segment.memory_size)
            .ok_or_else(|| error!(Malformed, "{what} at address {address:#x} is in no segment"))
    }

    fn stored(&self, address: u64, size: u64, what: &str) -> Result<&'a [u8]> {
        let (segment, start) = self.find(address, size, what)?;
        reader::slice(segment.data, start, size, what)
    }
}
