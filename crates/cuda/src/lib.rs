//! Safe, leak-free access to the CUDA driver API.
//!
//! ```no_run
//! use cuda::{Driver, Function, In, InOut, Launch};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let context = Driver::system()?.device(0)?.context()?;
//! let stream = context.queue()?;
//!
//! // SAFETY: this is our own kernel.
//! let module = unsafe { context.load(std::fs::read("saxpy.ptx")?)? };
//! let saxpy: Function<(f32, In<f32>, InOut<f32>, u32)> = module.kernel("saxpy")?;
//!
//! let x = stream.upload(&[1.0, 2.0, 3.0])?;
//! let mut y = stream.upload(&[10.0, 20.0, 30.0])?;
//! // SAFETY: saxpy reads x[..3] and updates y[..3].
//! unsafe { stream.launch(&saxpy, Launch::linear(3, 256), (2.0, &x, &mut y, 3))? };
//! assert_eq!(stream.download(&y)?, [12.0, 24.0, 36.0]);
//! # Ok(()) }
//! ```
//!
//! # Design
//!
//! - The driver is opened at run time. One binary serves CUDA 11.4 and later, and starts with none.
//! - Every handle has one owner, and children keep their parents alive, so any drop order is right.
//! - Buffers remember the work that uses them. Streams order themselves, the host waits before it
//!   touches memory, and a buffer that is dropped early is freed once its work is done.
//! - After a fault the context is lost: calls return that first cause, and drops free nothing.
//! - A call leaves its context current on the calling thread, as `cudaSetDevice` would. So may a drop
//!   that has to look at pending work. Any other leaves the thread's context as it found it.
//!
//! [`Context`] and [`Stream`] dereference to [`AnyContext`] and [`AnyQueue`], which have the
//! operations that all of `offload`'s backends share: allocating, copying, filling and waiting.

#[macro_use(call, functions)]
extern crate offload_core;

mod error;

mod attributes;
mod capture;
mod commands;
mod context;
mod cooperation;
mod device;
mod driver;
mod event;
mod functions;
mod graph;
mod hal;
mod imported_event;
mod info;
mod interop;
mod jit_log;
mod launch;
mod limits;
mod linker;
mod memory;
mod memory_pool;
mod module;
#[cfg(feature = "nvrtc")]
pub mod nvrtc;
mod peer;
mod pitched;
mod raw_context;
mod stream;

pub use attributes::FunctionAttributes;
pub use capture::RecordForeign;
pub use context::Context;
pub use cuda_sys as sys;
pub use device::Device;
pub use driver::Driver;
pub use event::Event;
pub use imported_event::ImportedEvent;
pub use launch::Function;
pub use limits::ContextLimit;
pub use linker::{Linked, Linker};
pub use memory_pool::{MemoryPool, MemoryPoolUsage};
pub use module::Module;
#[doc(inline)]
pub use offload_core::Version;
pub use offload_core::bytemuck;
#[doc(inline)]
pub use offload_core::portable::*;
#[cfg(feature = "bundle")]
#[doc(inline)]
pub use offload_core::{HostGlobal, HostKernel, Image, host};
pub use pitched::Copy2d;
pub use stream::Stream;

/// Compiles the manual's examples.
#[cfg(doctest)]
mod manual {
    #[cfg(feature = "nvrtc")]
    #[doc = include_str!("../../../docs/cuda.md")]
    struct Cuda;
    #[doc = include_str!("../../../docs/interop.md")]
    struct Interop;
}
