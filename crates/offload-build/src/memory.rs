//! Measures the memory that a kernel declares, and refuses more than some GPU's compiler takes.

use std::collections::BTreeSet;

use gimli::constants as dw;

use crate::debug_info::{DebugInfo, Entry};
use crate::error::{Error, Result};
use crate::interface::{Kernel, Passing, Type};
use crate::signatures::KERNEL_PREFIX;

// The names that the header's macros make.
pub(crate) const PER_ITEM_PREFIX: &str = "offload_own_";
pub(crate) const SHARED_PREFIX: &str = "offload_shared_";

/// What ptxas takes in one kernel. AMD and Intel take 64 KiB.
const MAX_SHARED_BYTES: u64 = 48 << 10;
/// What CUDA gives a thread. AMD gives less, but clang refuses that itself, and names the limit.
const MAX_PRIVATE_BYTES: u64 = 512 << 10;
/// What Intel's compiler takes. NVIDIA and AMD take 4 KiB or more.
const MAX_PARAMETER_BYTES: u64 = 2048;
/// It also gives each number in a parameter 4 bytes or more of a thread's 4 KiB of registers. The
/// rest is for the item's place and the launch's shape, of which a kernel may need less.
const MAX_PARAMETER_REGISTER_BYTES: u64 = 3584;
const POINTER_BYTES: u64 = 8;

/// Returns the bytes of `PER_ITEM` that each item has. `functions` are those that the kernel reaches.
pub(crate) fn measure(
    info: &DebugInfo,
    kernel: &Kernel,
    functions: &BTreeSet<String>,
) -> Result<u64> {
    let (mut shared, mut per_item, mut largest_local) = (0_u64, 0_u64, 0);
    let mut place = "";
    for function in info.top_level() {
        let Some(name) = function
            .name
            .as_ref()
            .filter(|&name| functions.contains(name))
        else {
            continue;
        };
        if name.strip_prefix(KERNEL_PREFIX) == Some(&kernel.name) {
            place = &function.place;
        }
        let entries = info.subtree(function);
        let shared_names: BTreeSet<_> = (entries.iter())
            .filter_map(|entry| entry.name.as_deref()?.strip_prefix(SHARED_PREFIX))
            .collect();
        for variable in entries {
            if variable.tag != dw::DW_TAG_variable || variable.is_static || variable.is_declaration
            {
                continue;
            }
            let name = variable.name.as_deref().unwrap_or_default();
            let size = size_of(info, variable);
            if name.starts_with(SHARED_PREFIX) {
                let start = shared.checked_next_multiple_of(align_of(info, variable));
                shared = start.unwrap_or(shared).saturating_add(size);
            } else if name.starts_with(PER_ITEM_PREFIX) {
                per_item = per_item.saturating_add(size);
            } else if !shared_names.contains(name) {
                largest_local = largest_local.max(size);
            }
        }
    }
    let refuse_over = |bytes: u64, limit: u64, what: &str, advice: &str| match bytes > limit {
        true => Err(Error::new(format!(
            "{place}: kernel `{}` has {bytes} bytes of {what}, and the limit is {limit}. {advice}",
            kernel.name
        ))),
        false => Ok(()),
    };
    refuse_over(
        shared,
        MAX_SHARED_BYTES,
        "SHARED",
        "NVIDIA's compiler takes no more: use less, or DYNAMIC_SHARED",
    )?;
    refuse_over(
        per_item.saturating_add(largest_local),
        MAX_PRIVATE_BYTES,
        "PER_ITEM and local variables for each item",
        "NVIDIA's GPUs have no more: keep the data in a buffer",
    )?;
    refuse_over(
        parameter_bytes(kernel, Type::size),
        MAX_PARAMETER_BYTES,
        "parameters",
        "Intel's compiler takes no more: pass a large struct in a buffer, by pointer",
    )?;
    refuse_over(
        parameter_bytes(kernel, register_bytes),
        MAX_PARAMETER_REGISTER_BYTES,
        "parameters, with each number counted as 4 bytes or more",
        "Intel's compiler takes no more: pass a long array in a buffer, by pointer",
    )?;
    Ok(per_item)
}

/// As Intel's compiler counts: with no padding, and with the pointer to dynamic shared memory.
fn parameter_bytes(kernel: &Kernel, size: fn(&Type) -> u64) -> u64 {
    let sizes = kernel.params.iter().map(|param| match param.passing {
        Passing::Value => size(&param.ty),
        _ => POINTER_BYTES,
    });
    let hidden = u64::from(kernel.uses_dynamic_shared) * POINTER_BYTES;
    sizes.fold(hidden, u64::saturating_add)
}

fn register_bytes(ty: &Type) -> u64 {
    match ty {
        Type::Number(number) => number.size.max(4),
        Type::Array(element, length) => register_bytes(element) * length,
        Type::Struct(layout) => layout
            .fields
            .iter()
            .map(|field| register_bytes(&field.ty))
            .sum(),
    }
}

/// The size of `user`'s type. The check build has refused arrays of variable length.
fn size_of(info: &DebugInfo, user: &Entry) -> u64 {
    let Some(ty) = info.type_of(user) else {
        return 0;
    };
    match ty.tag {
        dw::DW_TAG_pointer_type => POINTER_BYTES,
        dw::DW_TAG_array_type => {
            let lengths = info.children(ty).map(|range| range.length.unwrap_or(0));
            lengths.fold(size_of(info, ty), u64::saturating_mul)
        }
        _ => ty.size.unwrap_or_else(|| size_of(info, ty)),
    }
}

fn align_of(info: &DebugInfo, entry: &Entry) -> u64 {
    let natural = match entry.tag {
        dw::DW_TAG_pointer_type => Some(POINTER_BYTES),
        dw::DW_TAG_base_type => entry.size,
        dw::DW_TAG_structure_type | dw::DW_TAG_union_type => info
            .children(entry)
            .map(|member| align_of(info, member))
            .max(),
        _ => info.type_of(entry).map(|ty| align_of(info, ty)),
    };
    natural.max(entry.align).unwrap_or(1)
}
