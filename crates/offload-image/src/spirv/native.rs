//! Intel's native binaries: zebin, and the older OpenCL container. Both are ELF.

use crate::elf::Elf;
use crate::error::{Result, ensure};
use crate::{Description, Format, Kernel, reader, sniff};

/// Holds a zebin's functions that are not kernels.
const EXTERNAL_FUNCTIONS: &[u8] = b"Intel_Symbol_Table_Void_Program";

pub(super) fn read(bytes: &[u8]) -> Result<Description> {
    ensure!(
        sniff::format(bytes) == Format::IntelNative && !sniff::is_ocloc_archive(bytes),
        Malformed,
        "the data does not start with the ELF header of one"
    );
    let mut description = Description::opaque(Format::IntelNative, "");
    for section in Elf::parse(bytes)?.sections {
        match section.name.strip_prefix(b".text.") {
            None | Some(EXTERNAL_FUNCTIONS) => {}
            Some(name) => description.kernels.push(Kernel {
                name: reader::name(name)?,
                params: None,
                required_group_size: None,
            }),
        }
    }
    Ok(description)
}
