//! What the `offload` backends share: buffers, ordering between queues, cleanup and errors.
//!
//! Do not depend on this crate directly. `offload` and the backend crates re-export what these pages
//! show, and that is stable under their names. All the rest is **internal**, and may change in any
//! release: the `backend` module, the macros, the `host` feature, and each item that is hidden here.
//!
//! # Design
//!
//! - A backend implements one trait, `backend::Hal`, with its owners of raw handles and a few driver
//!   operations. Everything that decides *when* to call them lives here, once.
//! - Buffers, views, fences and errors are the same types on every backend. Each carries its
//!   context, and a queue refuses what it cannot reach.
//! - A queue numbers its work. A resource remembers the number of its last use and last write on
//!   each queue, so tracking needs no driver call and no lock beyond the queue's own.
//! - A resource dropped while busy is handed to a queue, which frees it when that work is done.
//! - Raw owners only implement `Drop`, and report failures to their context. `close` and the undoing
//!   of a failed step are the same drops, run while those reports are collected.

#[doc(hidden)]
pub mod backend;
mod cleanup;
mod context;
mod discovery;
mod error;
mod fence;
mod health;
#[cfg(feature = "host")]
pub mod host;
mod info;
mod kernel;
mod memory;
mod process;
mod profile;
mod queue;
mod spawn;
#[cfg_attr(loom, path = "sync_under_loom.rs")]
mod sync;
mod tracking;
mod user_code;
mod version;

// Last, so that rustdoc lists a queue's everyday methods first.
mod graph;

pub use bytemuck;
#[cfg(feature = "host")]
pub use host::{HostGlobal, HostKernel, Image};
#[doc(inline)]
pub use portable::*;
pub use version::Version;

/// The items that every backend crate re-exports.
#[doc(hidden)]
pub mod portable {
    pub use crate::context::{AnyContext, MemoryUsage};
    pub use crate::error::{Error, ErrorKind, Releaser, Result};
    pub use crate::fence::{Fence, FenceFuture};
    pub use crate::graph::Graph;
    pub use crate::graph::named::Named;
    pub use crate::graph::recording::{Recordable, Recording};
    pub use crate::info::{
        Arithmetic, Backend, Capabilities, DeviceInfo, FloatSupport, Info, InfoValue, Limits,
        Platform, VectorWidths,
    };
    pub use crate::kernel::argument::{Arg, Args, Argument, Reaching};
    pub use crate::kernel::launch::Launch;
    pub use crate::kernel::signature::{In, InOut, KernelName, Local, Signature, Untyped};
    pub use crate::memory::buffer::{Buffer, HostBuffer, MemoryKind, OnDevice, OnHost};
    pub use crate::memory::directory::AllocationInfo;
    pub use crate::memory::frozen::Frozen;
    pub use crate::memory::import::Ownership;
    pub use crate::memory::pool::PoolStats;
    pub use crate::memory::registered::RegisterError;
    pub use crate::memory::view::{Source, Target, View, ViewMut};
    pub use crate::queue::AnyQueue;
    pub use crate::queue::Side;
    pub use crate::queue::download::Download;
    pub use crate::queue::priority::Priority;
}
