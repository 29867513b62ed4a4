//! The language of offload's Rust kernels. Use it as `offload::kernel`.
//!
//! # Design
//!
//! - A kernel's body is *group code*. On the CPU it runs once per group. On a GPU every item runs it,
//!   and all compute the same values, because nothing that differs between items can reach it.
//! - [`Group::each`] runs a *phase*: a loop over the items on the CPU, and one call on a GPU. Its
//!   closure is `Fn + Sync`, so it writes only the part of a [`View`] that its item is given.
//! - Making a view borrows its memory mutably, so no phase reads what another item is writing. A
//!   phase that writes group memory has a barrier on both sides, and the compiler removes those that
//!   order nothing.
//! - `offload-compiler` builds this crate again with `--cfg offload_gpu`, and gives a meaning to the
//!   functions that `gpu.rs` declares.
#![no_std]

mod atomic;
mod buffers;
#[cfg(offload_gpu)]
mod c_library;
mod collectives;
mod elementary;
mod entry;
mod float16;
mod fold;
#[cfg(offload_gpu)]
mod gpu;
mod group;
mod item;
pub mod math;
mod matrix;
mod per_item;
mod print;
mod slice;
mod tile;
mod vector;
mod view;
#[cfg(offload_gpu)]
mod wide;

pub use atomic::{Atomic, AtomicValue};
pub use buffers::{Atomics, Chunk, Extent, Grid, Row};
pub use bytemuck::Pod;
pub use float16::{bf16, f16};
pub use fold::Slices;
pub use group::Group;
pub use item::Item;
pub use matrix::{Matrix, Window};
pub use offload_macros::{kernel, println};
pub use per_item::PerItem;
pub use slice::{GroupSlice, Shared, Strided};
pub use tile::{Tile, TilePart};
pub use vector::{Vector, vectors};
pub use view::View;

/// What `#[kernel]`, `offload` and `offload-compiler` use. It may change in any release.
#[doc(hidden)]
pub mod internal {
    pub use crate::buffers::{Buffer, Plan, Readable, Value, Whole, Writable};
    pub use crate::entry::*;
    pub use crate::print::{LOG_WORDS, Spec, render};
    #[cfg(offload_gpu)]
    pub use crate::{
        __print_line as print_line,
        gpu::{Loaded, run},
        print::Line,
    };

    /// The folders of this crate and of its macro, which the build for GPUs compiles again.
    pub const FOLDERS: [&str; 2] = [env!("CARGO_MANIFEST_DIR"), offload_macros::folder!()];
}
