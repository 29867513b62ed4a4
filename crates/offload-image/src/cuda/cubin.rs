//! Reads NVIDIA's ELF files.
//!
//! NVIDIA does not document the `.nv.*` sections. What is read here agrees with the output of
//! `ptxas`, and attributes that are not known are passed over.

use std::collections::HashMap;

use super::Image;
use super::arch::{Arch, Scope};
use super::ptx_writes::is_compilers_constant;
use crate::elf::{Elf, SHT_SYMTAB, STT_OBJECT, Symbol};
use crate::error::{Result, ensure, error, quote};
use crate::reader::{self, Reader};
use crate::{Description, Error, Format, Global, Kernel, Param, ParamKind, Resources};

/// The first ABI version to keep the architecture in the second byte of the flags.
const ABI_V2: u8 = 8;
const EF_CUDA_ACCELERATORS_V1: u32 = 0x800;
const EF_CUDA_ACCELERATORS: u32 = 0x8;

const SHT_CUDA_INFO: u32 = 0x7000_0000;
const STT_FUNC: u8 = 2;
/// A variable in relocatable code.
const STT_CUDA_OBJECT: u8 = 13;
const STO_CUDA_ENTRY: u8 = 0x10;

/// An attribute whose value has a length of its own. The others are two bytes.
const FORMAT_SIZED: u8 = 4;
const INFO_REQUIRED_GROUP_SIZE: u8 = 0x10;
/// Like [`INFO_REGISTERS`], it is in `.nv.info` itself, and gives a symbol's index and a number.
const INFO_FRAME_BYTES: u8 = 0x11;
const INFO_REGISTERS: u8 = 0x2f;
const INFO_PARAM: u8 = 0x17;
/// Replaces [`INFO_PARAM`] in kernels with over 4 KiB of parameters.
const INFO_LARGE_PARAM: u8 = 0x45;
const INFO_BLOCKS_ARE_CLUSTERS: u8 = 0x5b;
const COMPAT_ARCH_SPECIFIC: u8 = 9;

/// From `sm_90` on, a kernel's section of shared memory starts with this much for the system.
const RESERVED_SHARED_BYTES: u64 = 1024;

/// The variable that marks a cubin which was compiled from Tile IR.
const TILE_METADATA: &str = "___NV_TILE_LAUNCH_META_DATA___";

pub(super) fn read(bytes: &[u8]) -> Result<Image> {
    let elf = Elf::parse(bytes)?;
    let arch = arch(&elf)?;
    let mut info_of = HashMap::new();
    let (mut numbers, mut shared_bytes) = (HashMap::new(), HashMap::new());
    for section in &elf.sections {
        if let Some(kernel) = section.name.strip_prefix(b".nv.shared.") {
            let own =
                (section.size.checked_sub(RESERVED_SHARED_BYTES)).filter(|_| arch.number >= 90);
            shared_bytes.insert(kernel, own.unwrap_or(section.size));
        }
        if section.kind == SHT_CUDA_INFO {
            let attributes = attributes(section.data)?;
            for &(id, value) in &attributes {
                let mut value = Reader::at(value, 0, "an attribute");
                if matches!(id, INFO_FRAME_BYTES | INFO_REGISTERS)
                    && let (Ok(symbol), Ok(number)) = (value.u32(), value.u32())
                {
                    numbers.insert((id, symbol as usize), number);
                }
            }
            let within = |error: Error| error.within(quote(section.name));
            let params = params(&attributes).map_err(within)?;
            let group_size = required_group_size(&attributes).map_err(within)?;
            info_of.insert(
                section.name.strip_prefix(b".nv.info."),
                (params, group_size),
            );
        }
        for relocation in section.relocations()? {
            ensure!(
                relocation.offset < elf.section(section.info)?.size,
                Malformed,
                "{} patches bytes outside its section",
                quote(section.name)
            );
        }
    }

    let mut description = Description::opaque(Format::Cubin, arch.to_string());
    description.complete = true;
    description.global_writers = Some(Vec::new());
    for (index, symbol) in elf.symbols(SHT_SYMTAB)?.into_iter().enumerate() {
        if symbol.kind == STT_FUNC && symbol.other & STO_CUDA_ENTRY != 0 {
            if defining_section(&elf, &symbol)?.is_some() {
                let (params, group_size) = info_of.remove(&Some(symbol.name)).unzip();
                description.kernels.push(Kernel {
                    name: reader::name(symbol.name)?,
                    params,
                    required_group_size: group_size.flatten(),
                    resources: Resources {
                        registers: numbers.get(&(INFO_REGISTERS, index)).copied(),
                        stack_bytes: numbers.get(&(INFO_FRAME_BYTES, index)).copied(),
                        shared_bytes: (*shared_bytes.get(symbol.name).unwrap_or(&0))
                            .try_into()
                            .ok(),
                        ..Resources::default()
                    },
                });
            }
        } else if matches!(symbol.kind, STT_OBJECT | STT_CUDA_OBJECT) {
            let name = symbol.section.map(|index| elf.sections[index].name);
            let writable = match name.unwrap_or_default() {
                b".nv.global" | b".nv.global.init" => true,
                b".nv.constant3" => false,
                _ => continue,
            };
            defining_section(&elf, &symbol)?;
            if writable && !is_compilers_constant(symbol.name) {
                description.global_writers = None;
            }
            description.globals.push(Global {
                name: reader::name(symbol.name)?,
                size: reader::size(symbol.size)?,
                writable,
            });
        }
    }
    // A tile kernel is launched with a placeholder for its group size.
    if description.global(TILE_METADATA).is_some() {
        (description.kernels.iter_mut()).for_each(|kernel| kernel.required_group_size = None);
    }
    Ok(Image { arch, description })
}

/// The index of the section that defines `symbol`, which must lie inside it.
fn defining_section(elf: &Elf<'_>, symbol: &Symbol<'_>) -> Result<Option<usize>> {
    if let Some(index) = symbol.section {
        let end = symbol.value.checked_add(symbol.size);
        ensure!(
            end.is_some_and(|end| end <= elf.sections[index].size),
            Malformed,
            "{} lies outside its section",
            quote(symbol.name)
        );
    }
    Ok(symbol.section)
}

fn arch(elf: &Elf<'_>) -> Result<Arch> {
    let (number, mut is_exact) = if elf.abi_version < ABI_V2 {
        (elf.flags & 0xff, elf.flags & EF_CUDA_ACCELERATORS_V1 != 0)
    } else {
        (elf.flags >> 8 & 0xff, elf.flags & EF_CUDA_ACCELERATORS != 0)
    };
    if let Some(compat) = elf
        .sections
        .iter()
        .find(|section| section.name == b".nv.compat")
    {
        is_exact |= attributes(compat.data)?
            .iter()
            .any(|&(id, value)| id == COMPAT_ARCH_SPECIFIC && value.first() == Some(&1));
    }
    let scope = if is_exact {
        Scope::Exact
    } else {
        Scope::Portable
    };
    Ok(Arch { number, scope })
}

fn attributes(section: &[u8]) -> Result<Vec<(u8, &[u8])>> {
    let mut reader = Reader::at(section, 0, "an attribute");
    let mut attributes = Vec::new();
    while !reader.is_empty() {
        let (format, id) = (reader.u8()?, reader.u8()?);
        let length = if format == FORMAT_SIZED {
            reader.u16()?
        } else {
            2
        };
        attributes.push((id, reader.take(length.into())?));
    }
    Ok(attributes)
}

fn required_group_size(attributes: &[(u8, &[u8])]) -> Result<Option<[u32; 3]>> {
    let find = |wanted| attributes.iter().find(|(id, _)| *id == wanted);
    match (
        find(INFO_REQUIRED_GROUP_SIZE),
        find(INFO_BLOCKS_ARE_CLUSTERS),
    ) {
        (Some((_, value)), None) => {
            let mut value = Reader::at(value, 0, "a group size");
            Ok(Some([value.u32()?, value.u32()?, value.u32()?]))
        }
        _ => Ok(None),
    }
}

fn params(attributes: &[(u8, &[u8])]) -> Result<Vec<Param>> {
    let is_param = |(id, _): &&(u8, &[u8])| matches!(*id, INFO_PARAM | INFO_LARGE_PARAM);
    let mut params = vec![None; attributes.iter().filter(is_param).count()];
    for &(id, value) in attributes.iter().filter(is_param) {
        let mut value = Reader::at(value, 4, "a parameter");
        let (ordinal, offset, packed) = (value.u16()?, value.u16()?, value.u32()?);
        let size = if id == INFO_PARAM {
            packed >> 18
        } else {
            packed & 0xffff
        };
        if let Some(slot) = params.get_mut(usize::from(ordinal)) {
            *slot = Some(Param {
                size: size as usize,
                offset: Some(offset.into()),
                kind: ParamKind::Unknown,
            });
        }
    }
    let params: Option<_> = params.into_iter().collect();
    params.ok_or_else(|| error!(Malformed, "the parameters are not numbered in sequence"))
}
