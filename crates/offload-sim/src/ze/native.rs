//! The simulator's native binaries. They have the outline of Intel's zebin, an ELF file with a
//! section for each kernel, and hold the module's SPIR-V where that holds machine code.

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection};

use super::build::Program;

const SPIRV_SECTION: &str = ".offload_sim.spv";
const INFO_SECTION: &str = ".ze_info";
const LARGE_BUFFERS_INFO: &[u8] = b"has_4gb_buffers: true\n";

const HEADER_LEN: u16 = 64;
const ET_REL: u16 = 1;
const EM_INTELGT: u16 = 205;
const SHT_PROGBITS: u32 = 1;
const SHT_STRTAB: u32 = 3;

pub(super) fn write(program: &Program) -> Vec<u8> {
    let (parts, kernels) = (&program.parts, program.kernels());
    let mut names = vec![String::new(), ".shstrtab".into(), INFO_SECTION.into()];
    names.extend(parts.iter().map(|_| SPIRV_SECTION.into()));
    names.extend(kernels.map(|(kernel, _)| format!(".text.{}", kernel.name)));
    let name_table = names.join("\0") + "\0";

    let mut file = vec![0; HEADER_LEN.into()];
    let (mut table, mut name_at) = (vec![0; HEADER_LEN.into()], 1);
    for (index, name) in names.iter().enumerate().skip(1) {
        let (kind, data) = match index {
            1 => (SHT_STRTAB, name_table.as_bytes()),
            2 if program.takes_large_buffers => (SHT_PROGBITS, LARGE_BUFFERS_INFO),
            2 => (SHT_PROGBITS, &[][..]),
            _ => (
                SHT_PROGBITS,
                parts.get(index - 3).map_or(&[][..], |part| &part.spirv),
            ),
        };
        table.extend([name_at, kind].map(u32::to_le_bytes).as_flattened());
        // Flags, address, offset, size, link and info, alignment, entry size.
        table.extend(
            [0, 0, file.len() as u64, data.len() as u64, 0, 8, 0]
                .map(u64::to_le_bytes)
                .as_flattened(),
        );
        file.extend(data);
        file.resize(file.len().next_multiple_of(8), 0);
        name_at += name.len() as u32 + 1;
    }

    let mut header = b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0".to_vec();
    // Type, machine and the two halves of the version.
    header.extend(
        [ET_REL, EM_INTELGT, 1, 0]
            .map(u16::to_le_bytes)
            .as_flattened(),
    );
    // Entry point, segment table, section table.
    header.extend(
        [0, 0, file.len() as u64]
            .map(u64::to_le_bytes)
            .as_flattened(),
    );
    // The flags' halves, this header's size, segment size and count, section size and count, names.
    header.extend(
        [0, 0, HEADER_LEN, 0, 0, HEADER_LEN, names.len() as u16, 1]
            .map(u16::to_le_bytes)
            .as_flattened(),
    );
    file[..header.len()].copy_from_slice(&header);
    file.extend(table);
    file
}

pub(super) fn takes_large_buffers(file: &[u8]) -> bool {
    ElfFile64::<LittleEndian>::parse(file).is_ok_and(|elf| {
        let info = elf.section_by_name(INFO_SECTION);
        info.is_some_and(|info| info.data() == Ok(LARGE_BUFFERS_INFO))
    })
}

/// The SPIR-V modules in a binary from [`write`]. A real GPU's binary has none.
pub(super) fn read(file: &[u8]) -> Option<Vec<Vec<u8>>> {
    offload_image::spirv::validate_native(file).ok()?;
    let elf = ElfFile64::<LittleEndian>::parse(file).ok()?;
    let sections = elf.sections().filter(|it| it.name() == Ok(SPIRV_SECTION));
    let parts: Option<Vec<_>> = sections.map(|it| Some(it.data().ok()?.to_vec())).collect();
    parts.filter(|parts| !parts.is_empty())
}
