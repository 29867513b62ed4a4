//! The kernels. Each group takes one chunk of its input.

mod number;
pub mod scan;
pub mod select;
pub mod sort;

use offload::kernel::Item;

pub use number::{Bits, Number, Operator};

type Group = offload::kernel::Group<ITEMS>;

const ITEMS: usize = 256;
/// How many elements each item takes.
const BLOCK: usize = 16;
pub const CHUNK: usize = ITEMS * BLOCK;

/// The item's consecutive elements of `chunk`.
#[inline(always)]
fn block<T>(chunk: &[T], item: Item) -> &[T] {
    let rest = chunk.get(item.index() * BLOCK..).unwrap_or_default();
    rest.get(..BLOCK).unwrap_or(rest)
}
