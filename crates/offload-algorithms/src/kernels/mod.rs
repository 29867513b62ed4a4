//! The kernels. Each group takes one chunk of its input.

mod number;
pub mod scan;
pub mod select;
pub mod sort;

use offload::kernel::Item;

pub use number::{Bits, Number, Operand, Operator};

type Group = offload::kernel::Group<ITEMS>;

const ITEMS: usize = 256;
pub const CHUNK: usize = 16 * ITEMS;

/// How many consecutive elements of a chunk an item takes, which is a constant on each device.
///
/// Only the CPU has subgroups of 8. It runs a group's items in turn, so there the first takes them all.
#[inline(always)]
fn block_len(group: &Group) -> usize {
    match group.subgroup_size() {
        8 => CHUNK,
        _ => CHUNK / ITEMS,
    }
}

/// The item's `len` consecutive elements of `chunk`, or as many as are left.
#[inline(always)]
fn block<T>(chunk: &[T], len: usize, item: Item) -> &[T] {
    let rest = chunk.get(item.index() * len..).unwrap_or_default();
    rest.get(..len).unwrap_or(rest)
}
