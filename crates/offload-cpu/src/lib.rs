//! The host processor as a device.
//!
//! ```
//! use offload_cpu::host::{Group, Items};
//! use offload_cpu::{Device, HostKernel, Image, InOut, Kernel, Launch};
//!
//! fn double(_: &Group, mut values: Items<u32>) {
//!     values.iter_mut().for_each(|value| *value *= 2);
//! }
//!
//! let context = Device::host().context()?;
//! let queue = context.queue()?;
//! let module = context.load(Image::new(&[]).with_host(&[HostKernel::new("double", &double)]))?;
//! let double: Kernel<(InOut<u32>,)> = module.kernel("double")?;
//!
//! let mut values = queue.upload(&[1, 2, 3])?;
//! // SAFETY: the kernel is safe Rust, and takes a single buffer.
//! unsafe { queue.launch(&double, Launch::linear(3, 2), (&mut values,))? };
//! assert_eq!(queue.download(&values)?, [2, 4, 6]);
//! # Ok::<(), offload_cpu::Error>(())
//! ```
//!
//! # Design
//!
//! - Each queue has a thread, so work is as asynchronous as on a GPU, and is tracked the same way.
//! - A kernel is a function that is called once per work-group. See [`host`].
//! - Groups are spread over the queue's thread and a rayon pool of our own. On the global one, tasks
//!   that wait for a queue could take up every thread that the queue needs.
//! - A launch whose groups need a [large stack](HostKernel::with_stack) gets threads of its own.
//! - All kinds of memory are ordinary host memory.

mod commands;
mod context;
mod device;
mod event;
mod grid;
mod hal;
mod interop;
mod launch;
mod memory;
mod module;
mod queue;
mod spin;
mod threads;
mod worker;

pub use context::Context;
pub use device::Device;
pub use event::Event;
pub use launch::Kernel;
pub use module::Module;
#[doc(inline)]
pub use offload_core::portable::*;
#[doc(inline)]
pub use offload_core::{HostGlobal, HostKernel, Image, bytemuck, host};
pub use queue::Queue;
pub use threads::set_threads;
