//! Reads an object file's DWARF into a plain tree.
//!
//! The C compiler has already resolved macros, includes and typedefs, and laid out every struct.
//! Its debug information is the one account of that work that GCC and clang give in the same form.

use std::collections::HashMap;
use std::error::Error;
use std::path::PathBuf;

use gimli::{AttributeValue, DwAte, DwTag, EndianSlice, LittleEndian, Reader as _, RelocateReader};
use object::{Object, ObjectSection, RelocationMap};

type Result<T> = std::result::Result<T, Box<dyn Error>>;
type Reader<'a> = RelocateReader<EndianSlice<'a, LittleEndian>, &'a Section<'a>>;
type Unit<'a> = gimli::UnitRef<'a, Reader<'a>>;

/// An entry's offset in its unit.
pub(crate) type Id = usize;

/// The entries of one compilation unit.
#[derive(Debug)]
pub(crate) struct DebugInfo {
    entries: HashMap<Id, Entry>,
    root: Id,
}

/// The attributes that we use of one debugging information entry.
#[derive(Debug)]
pub(crate) struct Entry {
    pub id: Id,
    pub tag: DwTag,
    pub name: Option<String>,
    /// `file:line`, or empty.
    pub place: String,
    pub size: Option<u64>,
    pub align: Option<u64>,
    pub encoding: Option<DwAte>,
    /// A member's offset in its struct.
    pub offset: u64,
    /// The length of an array's dimension.
    pub length: Option<u64>,
    pub is_bit_field: bool,
    pub is_vector: bool,
    pub is_external: bool,
    /// Whether it is declared here but not defined.
    pub is_declaration: bool,
    /// Whether it is a variable with one fixed address.
    pub is_static: bool,
    ty: Option<Id>,
    specification: Option<Id>,
    children: Vec<Id>,
}

impl DebugInfo {
    pub fn parse(object: &[u8]) -> Result<Self> {
        let file = object::File::parse(object)?;
        if !file.is_little_endian() {
            return Err("the target is big-endian, and GPUs are not".into());
        }
        let sections = gimli::DwarfSections::load(|id| Section::load(&file, id.name()))?;
        let dwarf = sections.borrow(|section| {
            RelocateReader::new(EndianSlice::new(section.bytes, LittleEndian), section)
        });
        let mut entries = HashMap::new();
        let Some(header) = dwarf.units().next()? else {
            // The source defines nothing.
            return Ok(Self { entries, root: 0 });
        };
        let unit = dwarf.unit(header)?;
        let mut tree = unit.entries_tree(None)?;
        let root = read_tree(unit.unit_ref(&dwarf), tree.root()?, &mut entries)?;
        complete_declarations(&mut entries);
        Ok(Self { entries, root })
    }

    pub fn top_level(&self) -> impl Iterator<Item = &Entry> {
        let root = self.entries.get(&self.root);
        root.into_iter().flat_map(|root| self.children(root))
    }

    pub fn children<'a>(&'a self, parent: &'a Entry) -> impl Iterator<Item = &'a Entry> {
        parent.children.iter().map(|id| &self.entries[id])
    }

    /// `entry` and everything inside it.
    pub fn subtree<'a>(&'a self, entry: &'a Entry) -> Vec<&'a Entry> {
        let below = self.children(entry).flat_map(|child| self.subtree(child));
        [entry].into_iter().chain(below).collect()
    }

    /// The type that `entry` has or refers to. `None` is `void`.
    pub fn type_of(&self, entry: &Entry) -> Option<&Entry> {
        self.entries.get(&entry.ty?)
    }
}

fn read_tree<'a>(
    unit: Unit<'a>,
    node: gimli::EntriesTreeNode<'_, '_, Reader<'a>>,
    entries: &mut HashMap<Id, Entry>,
) -> Result<Id> {
    let mut entry = read_entry(unit, node.entry())?;
    let mut children = node.children();
    while let Some(child) = children.next()? {
        entry.children.push(read_tree(unit, child, entries)?);
    }
    let id = entry.id;
    entries.insert(id, entry);
    Ok(id)
}

fn read_entry<'a>(
    unit: Unit<'a>,
    entry: &gimli::DebuggingInformationEntry<Reader<'a>>,
) -> Result<Entry> {
    let number = |name| entry.attr_value(name)?.udata_value();
    let reference = |name| match entry.attr_value(name)? {
        AttributeValue::UnitRef(offset) => Some(offset.0),
        _ => None,
    };
    let name = entry.attr_value(gimli::DW_AT_name);
    let location = entry.attr_value(gimli::DW_AT_location);
    let first_operation = location.and_then(|location| location.exprloc_value()?.0.read_u8().ok());
    Ok(Entry {
        id: entry.offset().0,
        tag: entry.tag(),
        name: name.map(|name| text(unit, name)).transpose()?,
        place: place(unit, entry).unwrap_or_default(),
        size: number(gimli::DW_AT_byte_size),
        align: number(gimli::DW_AT_alignment),
        encoding: match entry.attr_value(gimli::DW_AT_encoding) {
            Some(AttributeValue::Encoding(encoding)) => Some(encoding),
            _ => None,
        },
        offset: number(gimli::DW_AT_data_member_location).unwrap_or(0),
        length: number(gimli::DW_AT_count)
            .or_else(|| number(gimli::DW_AT_upper_bound)?.checked_add(1)),
        is_bit_field: entry.has_attr(gimli::DW_AT_bit_size),
        is_vector: entry.has_attr(gimli::DW_AT_GNU_vector),
        is_external: entry.has_attr(gimli::DW_AT_external),
        is_declaration: entry.has_attr(gimli::DW_AT_declaration),
        is_static: first_operation == Some(gimli::DW_OP_addr.0),
        ty: reference(gimli::DW_AT_type),
        specification: reference(gimli::DW_AT_specification),
        children: Vec::new(),
    })
}

/// GCC describes a variable that is declared and later defined in two entries. This moves what the
/// nameless second one adds into the first.
fn complete_declarations(entries: &mut HashMap<Id, Entry>) {
    let definitions = entries.extract_if(|_, entry| entry.specification.is_some());
    let definitions: Vec<_> = definitions.map(|(_, entry)| entry).collect();
    for entry in entries.values_mut() {
        entry
            .children
            .retain(|&id| definitions.iter().all(|other| other.id != id));
        if let Some(definition) = definitions
            .iter()
            .find(|d| d.specification == Some(entry.id))
        {
            entry.is_declaration = false;
            entry.is_static = definition.is_static;
            entry.ty = definition.ty.or(entry.ty);
        }
    }
}

fn place<'a>(
    unit: Unit<'a>,
    entry: &gimli::DebuggingInformationEntry<Reader<'a>>,
) -> Option<String> {
    let AttributeValue::FileIndex(index) = entry.attr_value(gimli::DW_AT_decl_file)? else {
        return None;
    };
    let line = entry.attr_value(gimli::DW_AT_decl_line)?.udata_value()?;
    let header = unit.line_program.as_ref()?.header();
    let file = header.file(index)?;
    let mut path = PathBuf::from(text(unit, file.directory(header)?).ok()?);
    path.push(text(unit, file.path_name()).ok()?);
    Some(format!("{}:{line}", path.display()))
}

fn text<'a>(unit: Unit<'a>, value: AttributeValue<Reader<'a>>) -> Result<String> {
    Ok(unit.attr_string(value)?.to_string_lossy()?.into_owned())
}

#[derive(Debug, Default)]
struct Section<'a> {
    bytes: &'a [u8],
    relocations: RelocationMap,
}

impl<'a> Section<'a> {
    fn load(file: &object::File<'a>, name: &str) -> object::Result<Self> {
        let Some(section) = file.section_by_name(name) else {
            return Ok(Self::default());
        };
        let mut relocations = RelocationMap::default();
        for (offset, relocation) in section.relocations() {
            // The kinds that the map refuses only give addresses of code and data, which we ignore.
            let _ = relocations.add(file, offset, relocation);
        }
        let bytes = section.data()?;
        Ok(Self { bytes, relocations })
    }
}

impl gimli::Relocate for &Section<'_> {
    fn relocate_address(&self, offset: usize, value: u64) -> gimli::Result<u64> {
        Ok(self.relocations.relocate(offset as u64, value))
    }

    fn relocate_offset(&self, offset: usize, value: usize) -> gimli::Result<usize> {
        Ok(self.relocations.relocate(offset as u64, value as u64) as usize)
    }
}
