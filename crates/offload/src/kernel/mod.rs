//! Kernels in safe Rust, for every device. The manual's page `rust-kernels.md` introduces them.

mod cpu;
mod launch;
mod notes;
mod submit;

pub use launch::Instance;
#[doc(inline)]
pub use offload_device::{
    Atomic, AtomicValue, Atomics, Chunk, Extent, Grid, Group, GroupSlice, Item, Matrix, PerItem,
    Pod, Row, Shared, Slices, Strided, Tile, TilePart, Vector, View, Window, bf16, f16, kernel,
    math, println, vectors,
};
pub use submit::Submit;

/// What `#[kernel]` expands to. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use offload_device::internal::*;

    pub use super::cpu::print_line;
    pub use super::launch::{Loaded, Planner, image, spare};
}
