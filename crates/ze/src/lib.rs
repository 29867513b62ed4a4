//! Safe, leak-free access to Level Zero, the API of Intel's GPUs.
//!
//! ```no_run
//! use ze::{In, InOut, Kernel, Launch, Loader};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let context = Loader::system()?.device(0)?.context()?;
//! let queue = context.queue()?;
//!
//! // SAFETY: this is our own kernel.
//! let module = unsafe { context.load(std::fs::read("saxpy.spv")?)? };
//! let saxpy: Kernel<(f32, In<f32>, InOut<f32>, u32)> = module.kernel("saxpy")?;
//!
//! let x = queue.upload(&[1.0, 2.0, 3.0])?;
//! let mut y = queue.upload(&[10.0, 20.0, 30.0])?;
//! // SAFETY: saxpy reads x[..3] and updates y[..3].
//! unsafe { queue.launch(&saxpy, Launch::linear(3, 256), (2.0, &x, &mut y, 3))? };
//! assert_eq!(queue.download(&y)?, [12.0, 24.0, 36.0]);
//! # Ok(()) }
//! ```
//!
//! # Design
//!
//! - The loader is opened at run time. One binary serves old and new drivers, and starts with none.
//! - Every handle has one owner, and children keep their parents alive, so any drop order is right.
//! - Buffers remember the work that uses them. Queues order themselves, the host waits before it
//!   touches memory, and a buffer that is dropped early is freed once its work is done.
//! - A [`Queue`] is an immediate command list that runs in order. A [`Graph`] is a regular one,
//!   recorded once and replayed many times. Both manage their events and fences themselves.
//! - You can also hold those handles: an [`EventPool`], a [`CommandQueue`] with its [`CommandList`]s
//!   and [`ExecutionFence`]s, and a [`BuildLog`].
//! - After a fault the context is lost: calls return that first cause, and drops free nothing but
//!   the context itself.
//!
//! [`Context`] and [`Queue`] dereference to [`AnyContext`] and [`AnyQueue`], which have the
//! operations that all of `offload`'s backends share: allocating, copying, filling and waiting.

#[macro_use(call, functions)]
extern crate offload_core;

#[macro_use]
mod error;

mod address_ranges;
mod build;
mod build_log;
mod command_list;
mod command_queue;
mod commands;
mod context;
mod copy_engine;
mod device;
mod driver;
mod engine;
mod event;
mod event_cache;
mod event_pool;
mod external_pointers;
mod fence;
mod functions;
mod graph;
mod hal;
mod handle;
mod host_pool;
mod info;
mod interop;
mod launch;
mod loader;
mod memory;
mod module;
mod pool_event;
mod progress;
mod queue;
mod raw_context;
mod raw_kernel;
mod shared_list;
mod timer;

pub use build::ModuleDesc;
pub use build_log::BuildLog;
pub use command_queue::{CommandList, CommandQueue};
pub use context::Context;
pub use device::Device;
pub use driver::Driver;
pub use engine::Engine;
pub use event::Event;
pub use event_pool::EventPool;
pub use fence::ExecutionFence;
pub use launch::Kernel;
pub use loader::Loader;
pub use module::Module;
#[doc(inline)]
pub use offload_core::Version;
pub use offload_core::bytemuck;
#[doc(inline)]
pub use offload_core::portable::*;
#[cfg(feature = "bundle")]
#[doc(inline)]
pub use offload_core::{HostGlobal, HostKernel, Image, host};
pub use pool_event::{PoolEvent, Signaller};
pub use queue::Queue;
pub use ze_sys as sys;

/// Compiles the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/level-zero.md")]
struct Manual;
