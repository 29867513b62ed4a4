//! Safe, leak-free access to AMD's HSA runtime, ROCr.
//!
//! ```no_run
//! use hsa::{In, InOut, Kernel, Launch, Runtime};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let context = Runtime::system()?.device(0)?.context()?;
//! let queue = context.queue()?;
//!
//! // SAFETY: this is our own kernel.
//! let executable = unsafe { context.load(std::fs::read("saxpy.hsaco")?)? };
//! let saxpy: Kernel<(f32, In<f32>, InOut<f32>, u32)> = executable.kernel("saxpy")?;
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
//! - The runtime is opened at run time. One binary serves ROCm 5.2 and later, and starts with none.
//! - Every handle has one owner, and children keep their parents alive, so any drop order is right.
//! - Buffers remember the work that uses them. Queues order themselves, the host waits before it
//!   touches memory, and a buffer that is dropped early is freed once its work is done.
//! - HSA has no launch call. A launch writes its arguments, hidden ones included, into the queue's
//!   own ring of kernarg memory, writes a packet and rings the doorbell. It allocates nothing.
//! - After a fault the agent is lost: calls return that first cause, and drops free nothing.
//!
//! [`Context`] and [`Queue`] dereference to [`AnyContext`] and [`AnyQueue`], which have the
//! operations that all of `offload`'s backends share: allocating, copying, filling and waiting.

#[macro_use(call, functions)]
extern crate offload_core;

#[macro_use]
mod functions;

mod arguments;
mod caches;
mod commands;
mod context;
mod copy_backlog;
mod device;
mod driver;
mod error;
mod event;
mod hal;
mod info;
mod interop;
mod isa;
mod kernarg_ring;
mod launch;
mod locals;
mod loss;
mod memory;
mod memory_pool;
mod module;
mod occupancy;
mod packet;
mod progress;
mod query;
mod queue;
mod raw_context;
mod raw_signal;
mod reader;
mod ring;
mod signal;
mod transfer;
mod watchdog;

pub use context::Context;
pub use device::Agent;
pub use driver::Runtime;
pub use event::Event;
pub use hsa_sys as sys;
pub use isa::Isa;
pub use launch::Kernel;
pub use memory_pool::{MemoryPool, PoolKind};
pub use module::Executable;
#[doc(inline)]
pub use offload_core::Version;
pub use offload_core::bytemuck;
#[doc(inline)]
pub use offload_core::portable::*;
#[cfg(feature = "bundle")]
#[doc(inline)]
pub use offload_core::{HostGlobal, HostKernel, Image, host};
pub use queue::Queue;
pub use reader::CodeObjectReader;
pub use signal::{Condition, Signal};

/// Compiles the manual's examples.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/hsa.md")]
struct Manual;
