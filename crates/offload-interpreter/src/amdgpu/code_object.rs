//! Loading a code object: its sections, symbols and relocations.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use object::elf::{SHF_ALLOC, SHF_WRITE};
use object::read::elf::{ElfFile64, FileHeader, SectionHeader};
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationFlags,
    RelocationTarget, SymbolKind,
};

use super::descriptor::Descriptor;
use super::disassembler;
use super::program::Program;
use crate::launch::{AddressSpace, Region};

type Elf<'a> = ElfFile64<'a, LittleEndian>;

/// A code object, loaded at an address.
pub struct CodeObject {
    bytes: Arc<[u8]>,
    pub(super) base: u64,
    /// The machine in the ELF header's flags.
    machine: u32,
    /// By their offset from `base`, as are the symbols.
    sections: BTreeMap<u64, Section>,
    symbols: BTreeMap<u64, Symbol>,
    exported: BTreeMap<String, Range<u64>>,
    /// The parts that kernels have used, but for those that the driver provides.
    memory: Mutex<BTreeMap<u64, Region>>,
    program: OnceLock<Arc<Program>>,
}

/// A variable that a code object exports.
#[derive(Clone, Copy, Debug)]
pub struct Variable<'a> {
    /// Where its kernels expect it. If a launch's address space has memory there, they use that.
    pub address: u64,
    /// Its first bytes. Zeros follow them.
    pub initial: &'a [u8],
}

struct Section {
    name: String,
    end: u64,
    writable: bool,
    /// Relocated, and empty if it is all zeros.
    data: Vec<u8>,
}

struct Symbol {
    name: String,
    end: u64,
}

/// A code object's memory, on top of a driver's.
pub(super) struct Overlay<'a> {
    code: &'a CodeObject,
    driver: &'a mut dyn AddressSpace,
}

const GFX90A: u32 = 0x3F;
const GFX942: u32 = 0x4C;

impl CodeObject {
    /// A loaded code object lies within this many bytes of its base.
    pub const MAX_SIZE: u64 = 1 << 32;

    /// Loads the ELF file `bytes` at `base`.
    ///
    /// # Errors
    ///
    /// Says what is wrong with the file.
    pub fn load(bytes: Arc<[u8]>, base: u64) -> Result<Self, String> {
        let elf = Elf::parse(&*bytes).map_err(damaged)?;
        let mut code = Self {
            bytes: bytes.clone(),
            base,
            machine: elf.elf_header().e_flags(LittleEndian).0 & 0xFF,
            sections: BTreeMap::new(),
            symbols: BTreeMap::new(),
            exported: BTreeMap::new(),
            memory: Mutex::default(),
            program: OnceLock::new(),
        };
        code.read_sections(&elf)?;
        code.read_symbols(&elf)?;
        code.relocate(&elf)?;
        Ok(code)
    }

    /// The exported variable of that name.
    pub fn variable(&self, name: &str) -> Option<Variable<'_>> {
        let range = self.exported.get(name)?;
        Some(Variable {
            address: self.base + range.start,
            initial: self.initial(range),
        })
    }

    /// The offsets of `size` bytes at `start`, if they are within the limit.
    fn range(&self, start: u64, size: u64) -> Result<Range<u64>, String> {
        let fits = |end: &u64| *end <= Self::MAX_SIZE && self.base.checked_add(*end).is_some();
        let end = start.checked_add(size).filter(fits);
        Ok(start..end.ok_or("its code object takes more than 4 GiB")?)
    }

    fn read_sections(&mut self, elf: &Elf) -> Result<(), String> {
        let mut unclaimed = self.bytes.len();
        for section in elf.sections().filter(|it| it.size() != 0) {
            let flags = section.elf_section_header().sh_flags(LittleEndian);
            if !flags.contains(SHF_ALLOC) {
                continue;
            }
            let Range { start, end } = self.range(section.address(), section.size())?;
            let data = section.data().map_err(damaged)?;
            let overlap = || damaged("sections overlap");
            unclaimed = unclaimed.checked_sub(data.len()).ok_or_else(overlap)?;
            let section = Section {
                name: section.name().map_err(damaged)?.into(),
                end,
                writable: flags.contains(SHF_WRITE),
                data: data.to_vec(),
            };
            self.sections.insert(start, section);
        }
        Ok(())
    }

    fn read_symbols(&mut self, elf: &Elf) -> Result<(), String> {
        for symbol in elf.symbols().chain(elf.dynamic_symbols()) {
            if symbol.kind() != SymbolKind::Data || symbol.section_index().is_none() {
                continue;
            }
            let name = symbol.name().map_err(damaged)?.to_owned();
            let Range { start, end } = self.range(symbol.address(), symbol.size())?;
            if symbol.is_global() {
                self.exported.insert(name.clone(), start..end);
            }
            if start < end {
                self.symbols.insert(start, Symbol { name, end });
            }
        }
        Ok(())
    }

    /// The types are those of "Relocation Records" in LLVM's AMDGPUUsage.
    fn relocate(&mut self, elf: &Elf) -> Result<(), String> {
        for (offset, relocation) in elf.dynamic_relocations().into_iter().flatten() {
            let target = match (relocation.target(), elf.dynamic_symbol_table()) {
                (RelocationTarget::Symbol(index), Some(table)) => {
                    let symbol = table.symbol_by_index(index).map_err(damaged)?;
                    if symbol.is_undefined() {
                        let name = symbol.name().map_err(damaged)?;
                        return Err(format!("its code object does not define `{name}`"));
                    }
                    symbol.address()
                }
                _ => 0,
            };
            let address = self.base.wrapping_add(target);
            let address = address.wrapping_add_signed(relocation.addend());
            let RelocationFlags::Elf { r_type } = relocation.flags() else {
                continue;
            };
            let value = match r_type.0 {
                0 => continue,
                1 | 6 => &address.to_le_bytes()[..4],
                2 => &address.to_le_bytes()[4..],
                3 | 13 => &address.to_le_bytes()[..],
                other => return Err(format!("its code object has a relocation of type {other}")),
            };
            let section = self.sections.range_mut(..=offset).next_back();
            let place = section.and_then(|(start, section)| {
                let rest = section.data.get_mut((offset - start) as usize..)?;
                rest.get_mut(..value.len())
            });
            (place.ok_or_else(|| damaged("a relocation is in no section"))?).copy_from_slice(value);
        }
        Ok(())
    }

    /// As much of `range` as the file stores.
    fn initial(&self, range: &Range<u64>) -> &[u8] {
        let section = self.sections.range(..=range.start).next_back();
        let rest = section.and_then(|(start, it)| it.data.get((range.start - start) as usize..));
        let rest = rest.unwrap_or_default();
        &rest[..rest.len().min((range.end - range.start) as usize)]
    }

    pub(super) fn descriptor(&self, symbol: &str) -> Result<Descriptor, String> {
        let descriptor = self.exported.get(symbol).and_then(|range| {
            let bytes = self.initial(range).first_chunk()?;
            Some(Descriptor::new(bytes, range.start))
        });
        descriptor.ok_or_else(|| format!("its code object has no descriptor `{symbol}`"))
    }

    pub(super) fn program(&self) -> Result<Arc<Program>, String> {
        if ![GFX90A, GFX942].contains(&self.machine) {
            let advice = "simulate one of them, or register the kernel's CPU build";
            return Err(format!("only code for gfx90a and gfx942 can run: {advice}"));
        }
        if let Some(program) = self.program.get() {
            return Ok(program.clone());
        }
        let program = disassembler::program(&self.bytes)?;
        Ok(self.program.get_or_init(|| program).clone())
    }

    pub(super) fn is_cdna3(&self) -> bool {
        self.machine != GFX90A
    }

    pub(super) fn over<'a>(&'a self, driver: &'a mut dyn AddressSpace) -> Overlay<'a> {
        Overlay { code: self, driver }
    }

    /// The variable at `offset`, or else the nameless part of `section` around it.
    fn region(&self, offset: u64, start: u64, section: &Section) -> Option<Region> {
        let (name, range) = match self.symbols.range(start..=offset).next_back() {
            Some((&start, symbol)) if offset < symbol.end => {
                (format!("the variable `{}`", symbol.name), start..symbol.end)
            }
            before => {
                let next = self.symbols.range(offset..section.end).next();
                let start = before.map_or(start, |(_, symbol)| symbol.end);
                let end = next.map_or(section.end, |(&start, _)| start);
                (format!("a part of `{}`", section.name), start..end)
            }
        };
        let mut memory = self.memory.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(region) = memory.get(&range.start) {
            return Some(region.clone());
        }
        let len = usize::try_from(range.end - range.start).ok()?;
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(len).ok()?;
        bytes.extend(self.initial(&range).iter().copied().map(AtomicU8::new));
        bytes.resize_with(len, AtomicU8::default);
        let region = Region {
            name,
            addresses: self.base + range.start..self.base + range.end,
            writable: section.writable,
            storage: Arc::new(bytes),
            offset: 0,
        };
        memory.insert(range.start, region.clone());
        Some(region)
    }
}

impl AddressSpace for Overlay<'_> {
    fn find(&mut self, address: u64) -> Option<Region> {
        let provided = self.driver.find(address);
        let offset = address.wrapping_sub(self.code.base);
        let section = self.code.sections.range(..=offset).next_back();
        match (provided, section.filter(|(_, it)| offset < it.end)) {
            (provided, None) => provided,
            (Some(provided), Some((_, section))) => Some(Region {
                writable: section.writable,
                ..provided
            }),
            (None, Some((&start, section))) => self.code.region(offset, start, section),
        }
    }
}

fn damaged(why: impl fmt::Display) -> String {
    format!("its code object is damaged: {why}")
}

impl fmt::Debug for CodeObject {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CodeObject at {:#x}", self.base)
    }
}
