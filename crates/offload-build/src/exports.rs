//! Gives the kernels and module variables of a GPU build the names that Rust looks up.
//!
//! In C they have prefixed names, so that any function or variable may be called the same. An
//! assembler label cannot remove the prefix: clang merges two definitions that share a label, and
//! nothing in C renames a `static` one out of the way. So it is removed in LLVM IR.

use std::collections::{HashMap, HashSet};

use crate::interface::Interface;
use crate::signatures::VARIABLE_PREFIX;

/// As in gpu.h.
pub(crate) const ENTRY_PREFIX: &str = "offload_entry_";
/// Names that ptxas refuses for a function or a variable.
const RESERVED_IN_PTX: [&str; 5] = ["_", "A7", "WARP_SZ", "function_name", "inlined_at"];

/// Fails unless each kernel and module variable can have its name in every image.
pub(crate) fn check_names(interface: &Interface) -> Result<(), String> {
    let kernels = interface.kernels.iter().map(|kernel| &kernel.name);
    let mut seen = HashSet::new();
    for name in kernels.chain(interface.variables.iter().map(|variable| &variable.name)) {
        let problem = if !seen.insert(name) {
            format!("a kernel and a variable would both be `{name}` in the module. Rename one")
        } else if RESERVED_IN_PTX.contains(&name.as_str()) {
            format!("NVIDIA's compiler reserves the name `{name}`. Choose another")
        } else if !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
            format!("not every device takes the name `{name}`. Use ASCII letters, digits and `_`")
        } else {
            continue;
        };
        return Err(problem);
    }
    Ok(())
}

/// `ir` must be optimised already.
pub(crate) fn rename(ir: &str, interface: &Interface) -> String {
    let kernels = interface.kernels.iter().map(|k| (ENTRY_PREFIX, &k.name));
    let variables = (interface.variables.iter()).map(|v| (VARIABLE_PREFIX, &v.name));
    let out_of_the_way = |name: &str| (name.to_owned(), format!("offload_helper_{name}"));
    let mut new_names = HashMap::from(RESERVED_IN_PTX.map(out_of_the_way));
    for (prefix, name) in kernels.chain(variables) {
        new_names.insert(format!("{prefix}{name}"), name.clone());
        new_names.extend([out_of_the_way(name)]);
    }
    let mut renamed = String::with_capacity(ir.len());
    for line in ir.lines() {
        // `weak` kept the optimiser from folding a `const` variable, which the host may write.
        let line = match line.strip_prefix('@') {
            Some(name) if name.starts_with(VARIABLE_PREFIX) => &writable(line),
            _ => line,
        };
        // LLVM escapes a quote within a string, so every second part lies outside all strings.
        for (index, part) in line.split('"').enumerate() {
            if index > 0 {
                renamed.push('"');
            }
            match index % 2 {
                0 => rename_globals(part, &new_names, &mut renamed),
                _ => renamed.push_str(part),
            }
        }
        renamed.push('\n');
    }
    renamed
}

fn writable(definition: &str) -> String {
    let definition = definition.replacen(" = weak ", " = ", 1);
    match definition.split_once(" constant ") {
        Some((linkage, value)) if !linkage.contains(" global ") => {
            format!("{linkage} global {value}")
        }
        _ => definition,
    }
}

fn rename_globals(code: &str, new_names: &HashMap<String, String>, renamed: &mut String) {
    let mut parts = code.split('@');
    renamed.extend(parts.next());
    for part in parts {
        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "-$._".contains(c);
        let (name, rest) = part.split_at(part.find(|c| !is_in_name(c)).unwrap_or(part.len()));
        let name = new_names.get(name).map_or(name, String::as_str);
        renamed.extend(["@", name, rest]);
    }
}
