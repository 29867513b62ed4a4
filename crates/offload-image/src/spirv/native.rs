//! Intel's native binaries: zebin, and the older OpenCL container. Both are ELF.

use std::collections::HashMap;

use crate::elf::Elf;
use crate::error::{Result, ensure};
use crate::{Description, Format, Kernel, Resources, reader, sniff};

/// Holds a zebin's functions that are not kernels.
const EXTERNAL_FUNCTIONS: &[u8] = b"Intel_Symbol_Table_Void_Program";

pub(super) fn read(bytes: &[u8]) -> Result<Description> {
    ensure!(
        sniff::format(bytes) == Format::IntelNative && !sniff::is_ocloc_archive(bytes),
        Malformed,
        "the data does not start with the ELF header of one"
    );
    let mut description = Description::opaque(Format::IntelNative, "");
    let sections = Elf::parse(bytes)?.sections;
    let info = sections.iter().find(|section| section.name == b".ze_info");
    let resources = info.map(|info| resources(info.data)).unwrap_or_default();
    for section in &sections {
        match section.name.strip_prefix(b".text.") {
            None | Some(EXTERNAL_FUNCTIONS) => {}
            Some(name) => description.kernels.push(Kernel {
                name: reader::name(name)?,
                params: None,
                required_group_size: None,
                resources: resources.get(name).copied().unwrap_or_default(),
            }),
        }
    }
    Ok(description)
}

/// Reads a zebin's YAML, which Intel's compiler writes with one key to a line.
fn resources(info: &[u8]) -> HashMap<&[u8], Resources> {
    let lines = str::from_utf8(info).unwrap_or_default().lines();
    let kernels = (lines.skip_while(|line| *line != "kernels:").skip(1))
        .take_while(|line| line.starts_with(' '));
    let (mut all, mut kernel) = (HashMap::<_, Resources>::new(), &[][..]);
    for (key, value) in kernels.filter_map(|line| line.split_once(':')) {
        if key == "  - name" {
            kernel = value.trim().trim_matches('\'').as_bytes();
        }
        let (known, number) = (all.entry(kernel).or_default(), value.trim().parse().ok());
        match key.trim() {
            "execution_env" => known.shared_bytes = Some(0),
            "grf_count" => known.registers = number,
            "slm_size" => known.shared_bytes = number,
            "spill_size" => known.spilled_bytes = number,
            _ => {}
        }
    }
    all
}
