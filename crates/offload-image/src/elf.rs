//! 64-bit little-endian ELF, validated whole before anything is read from it.
//!
//! Drivers follow an image's offsets and indices without checking them, and CUDA is not even told
//! its length. General ELF libraries check only what their caller visits, so this one visits
//! everything that a loader may.

use crate::error::{Result, ensure, error};
use crate::reader::{Budget, Reader, slice};
use crate::sniff::EM_CUDA;

const HEADER_SIZE: u16 = 64;
const SEGMENT_HEADER_SIZE: u16 = 56;
const SECTION_HEADER_SIZE: u16 = 64;
const SYMBOL_SIZE: usize = 24;

const PT_LOAD: u32 = 1;

const SHT_NULL: u32 = 0;
pub(crate) const SHT_SYMTAB: u32 = 2;
const SHT_STRTAB: u32 = 3;
const SHT_RELA: u32 = 4;
const SHT_NOBITS: u32 = 8;
const SHT_REL: u32 = 9;
pub(crate) const SHT_DYNSYM: u32 = 11;
/// Global, local, shared and reserved shared memory, which take no room in a cubin.
const SHT_CUDA_NOBITS: [u32; 4] = [0x7000_0007, 0x7000_0009, 0x7000_000a, 0x7000_0015];

const SHN_LORESERVE: u16 = 0xff00;
const SHN_XINDEX: u16 = 0xffff;

pub(crate) const STT_OBJECT: u8 = 1;

pub(crate) struct Elf<'a> {
    pub os_abi: u8,
    pub abi_version: u8,
    pub kind: u16,
    pub flags: u32,
    pub segments: Vec<Segment<'a>>,
    pub sections: Vec<Section<'a>>,
    budget: Budget,
}

pub(crate) struct Segment<'a> {
    pub kind: u32,
    pub offset: u64,
    pub address: u64,
    pub memory_size: u64,
    pub align: u64,
    pub data: &'a [u8],
}

pub(crate) struct Section<'a> {
    pub name: &'a [u8],
    name_offset: u32,
    pub kind: u32,
    pub flags: u64,
    pub address: u64,
    pub offset: u64,
    pub size: u64,
    pub link: u32,
    pub info: u32,
    entry_size: u64,
    /// Empty if the section takes no room in the file.
    pub data: &'a [u8],
}

pub(crate) struct Symbol<'a> {
    pub name: &'a [u8],
    pub kind: u8,
    pub is_local: bool,
    pub other: u8,
    /// An index into [`Elf::sections`], if the symbol is defined in one.
    pub section: Option<usize>,
    pub value: u64,
    pub size: u64,
}

pub(crate) struct Relocation {
    pub offset: u64,
    pub symbol: u32,
}

impl<'a> Elf<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self> {
        let mut header = Reader::at(bytes, 0, "the ELF header");
        let ident = header.take(16)?;
        ensure!(
            ident[..7] == *b"\x7fELF\x02\x01\x01",
            Unsupported,
            "only 64-bit little-endian ELF of version 1 can be read"
        );
        let (kind, machine) = (header.u16()?, header.u16()?);
        let (_version, _entry) = (header.u32()?, header.u64()?);
        let (segments_at, sections_at) = (header.u64()?, header.u64()?);
        let (flags, header_size) = (header.u32()?, header.u16()?);
        let (segment_size, segment_count) = (header.u16()?, header.u16()?);
        let (section_size, section_count) = (header.u16()?, header.u16()?);
        let names_index = header.u16()?;
        ensure!(
            header_size == HEADER_SIZE
                && section_size == SECTION_HEADER_SIZE
                && (segment_count == 0 || segment_size == SEGMENT_HEADER_SIZE),
            Malformed,
            "the ELF header gives the wrong size for itself or for its tables' entries"
        );
        ensure!(
            sections_at != 0,
            Malformed,
            "the ELF file has no section table"
        );

        // Numbers too large for the header are kept in the first section's.
        let first = Section::parse(&mut Reader::at(bytes, sections_at, "the section table"))?;
        let section_count = match section_count {
            0 => first.size,
            count => count.into(),
        };
        let names_index = match names_index {
            SHN_XINDEX => first.link,
            index => index.into(),
        };

        let mut elf = Self {
            os_abi: ident[7],
            abi_version: ident[8],
            kind,
            flags,
            segments: Vec::new(),
            sections: Vec::new(),
            budget: Budget::for_file(bytes),
        };
        slice(bytes, segments_at, 0, "the segment table")?;
        let mut table = Reader::at(bytes, segments_at, "the segment table");
        for _ in 0..segment_count {
            elf.segments.push(Segment::parse(&mut table, bytes)?);
        }
        let mut table = Reader::at(bytes, sections_at, "the section table");
        for _ in 0..section_count {
            let mut section = Section::parse(&mut table)?;
            if section.is_stored(machine) {
                section.data = slice(bytes, section.offset, section.size, "a section")?;
                elf.budget.spend(section.data.len())?;
            }
            elf.sections.push(section);
        }
        let names = elf.string_table(names_index)?;
        for section in &mut elf.sections {
            section.name = elf.budget.string(names, section.name_offset.into())?;
        }
        // A cubin has one symbol table, and `ptxas` 12.1 gives the wrong index for it.
        let only_table = elf.sections.iter().find(|it| it.kind == SHT_SYMTAB);
        let only_table = only_table.filter(|_| machine == EM_CUDA);
        for (index, section) in elf.sections.iter().enumerate() {
            elf.check_references(section, only_table)
                .map_err(|error| error.within(format_args!("section {index}")))?;
        }
        Ok(elf)
    }

    pub fn section(&self, index: u32) -> Result<&Section<'a>> {
        let section = self.sections.get(index as usize);
        section.ok_or_else(|| error!(Malformed, "there is no section {index}"))
    }

    /// The symbols of the first table of type `kind`.
    pub fn symbols(&self, kind: u32) -> Result<Vec<Symbol<'a>>> {
        match self.sections.iter().find(|section| section.kind == kind) {
            Some(table) => self.symbols_in(table),
            None => Err(error!(Malformed, "the symbol table is missing")),
        }
    }

    fn string_table(&self, index: u32) -> Result<&'a [u8]> {
        let table = self.section(index)?;
        ensure!(
            table.kind == SHT_STRTAB,
            Malformed,
            "section {index} is not a string table"
        );
        Ok(table.data)
    }

    fn symbols_in(&self, table: &Section<'a>) -> Result<Vec<Symbol<'a>>> {
        let names = self.string_table(table.link)?;
        let parse = |entry| {
            let mut entry = Reader::at(entry, 0, "a symbol");
            let name = self.budget.string(names, entry.u32()?.into())?;
            let (info, other) = (entry.u8()?, entry.u8()?);
            let section = match entry.u16()? {
                0 | SHN_LORESERVE.. => None,
                index => self.section(index.into()).map(|_| Some(index.into()))?,
            };
            Ok(Symbol {
                name,
                kind: info & 0xf,
                is_local: info >> 4 == 0,
                other,
                section,
                value: entry.u64()?,
                size: entry.u64()?,
            })
        };
        table.entries(SYMBOL_SIZE)?.map(parse).collect()
    }

    fn check_references(
        &self,
        section: &Section<'a>,
        only_table: Option<&Section<'a>>,
    ) -> Result<()> {
        if section.kind == SHT_NULL {
            return Ok(());
        }
        let linked = only_table.unwrap_or(self.section(section.link)?);
        if matches!(section.kind, SHT_SYMTAB | SHT_DYNSYM) {
            self.symbols_in(section)?;
        }
        for relocation in section.relocations()? {
            ensure!(
                matches!(linked.kind, SHT_SYMTAB | SHT_DYNSYM)
                    && (relocation.symbol as usize) < linked.data.len() / SYMBOL_SIZE,
                Malformed,
                "a relocation refers to symbol {}, which does not exist",
                relocation.symbol
            );
            self.section(section.info)?;
        }
        Ok(())
    }
}

impl<'a> Segment<'a> {
    fn parse(table: &mut Reader<'_>, file: &'a [u8]) -> Result<Self> {
        let (kind, _flags, offset) = (table.u32()?, table.u32()?, table.u64()?);
        let (address, _physical) = (table.u64()?, table.u64()?);
        let segment = Self {
            kind,
            offset,
            address,
            data: slice(file, offset, table.u64()?, "a segment")?,
            memory_size: table.u64()?,
            align: table.u64()?,
        };
        ensure!(
            address.checked_add(segment.memory_size).is_some()
                && (!segment.is_loaded() || segment.data.len() as u64 <= segment.memory_size),
            Malformed,
            "the segment at offset {offset} does not fit its place in memory"
        );
        Ok(segment)
    }

    pub fn is_loaded(&self) -> bool {
        self.kind == PT_LOAD
    }
}

impl<'a> Section<'a> {
    fn parse(table: &mut Reader<'_>) -> Result<Self> {
        Ok(Self {
            name: &[],
            name_offset: table.u32()?,
            kind: table.u32()?,
            flags: table.u64()?,
            address: table.u64()?,
            offset: table.u64()?,
            size: table.u64()?,
            link: table.u32()?,
            info: table.u32()?,
            entry_size: table.u64().and_then(|_align| table.u64())?,
            data: &[],
        })
    }

    fn is_stored(&self, machine: u16) -> bool {
        !(matches!(self.kind, SHT_NULL | SHT_NOBITS)
            || machine == EM_CUDA && SHT_CUDA_NOBITS.contains(&self.kind))
    }

    fn entries(&self, size: usize) -> Result<impl Iterator<Item = &'a [u8]> + use<'a>> {
        ensure!(
            self.entry_size == size as u64 && self.data.len().is_multiple_of(size),
            Malformed,
            "the table is not made of {size}-byte entries"
        );
        Ok(self.data.chunks_exact(size))
    }

    /// Empty unless this is a relocation table.
    pub fn relocations(&self) -> Result<Vec<Relocation>> {
        let size = match self.kind {
            SHT_REL => 16,
            SHT_RELA => 24,
            _ => return Ok(Vec::new()),
        };
        let parse = |entry| {
            let mut entry = Reader::at(entry, 0, "a relocation");
            let (offset, _kind, symbol) = (entry.u64()?, entry.u32()?, entry.u32()?);
            Ok(Relocation { offset, symbol })
        };
        self.entries(size)?.map(parse).collect()
    }
}
