//! One API for running work on NVIDIA, AMD and Intel GPUs, and on the CPU.
//!
//! ```
//! use offload::{Device, In, InOut, Kernel, Launch};
//! # use offload_kernels::saxpy::IMAGE as KERNELS;
//!
//! let device = Device::best_for(KERNELS)?; // a GPU that it has code for, else the CPU
//! let queue = device.queue()?;
//!
//! // SAFETY: KERNELS is this crate's own build output.
//! let module = unsafe { device.load(KERNELS)? };
//! let saxpy: Kernel<(f32, In<f32>, InOut<f32>, u32)> = module.kernel("saxpy")?; // checked once
//!
//! let x = queue.upload(&[1.0, 2.0, 3.0])?;
//! let mut y = queue.upload(&[10.0, 20.0, 30.0])?;
//! // SAFETY: saxpy reads x[..3] and updates y[..3], one element per item.
//! unsafe { queue.launch(&saxpy, Launch::linear(3, 256), (2.0, &x, &mut y, 3))? };
//! drop(x); // fine: it is freed once the kernel has finished
//!
//! assert_eq!(queue.download(&y)?, [12.0, 24.0, 36.0]);
//! # Ok::<(), offload::Error>(())
//! ```
//!
//! # Design
//!
//! - **No failure leaks, crashes or hangs.** Each handle has one owner, `Drop` never panics, and a
//!   lost device answers every later call with the first cause.
//! - **`unsafe` means running foreign code.** Everything else is sound, also under `mem::forget`,
//!   panics and threads.
//! - **Buffers remember their work.** Queues order themselves, the host waits before it touches
//!   memory, and none of that costs a driver call until two queues really conflict.
//! - **Drivers are opened at run time.** A program builds and starts with none.
//!
//! This crate only dispatches. [`Queue`] dereferences to [`AnyQueue`], which has the methods that
//! copy, fill and wait. Buffers, fences and errors are the very types that the backend crates use,
//! and the other handles give out their backend's with `as_cuda` and the like. Each backend is a
//! cargo feature, and all are on by default.

#[cfg(not(any(feature = "cpu", feature = "cuda", feature = "hsa", feature = "ze")))]
compile_error!("enable at least one of offload's backend features");

#[macro_use]
mod dispatch;

mod device;
mod discovery;
pub mod dlpack;
mod event;
mod interop;
pub mod kernel;
mod launch;
mod module;
mod queue;

#[cfg(feature = "cuda")]
pub use cuda;
pub use device::Device;
pub use discovery::{Unavailable, unavailable};
pub use event::Event;
#[cfg(feature = "hsa")]
pub use hsa;
pub use interop::{RawEvent, RawQueue};
pub use launch::Kernel;
pub use module::Module;
#[doc(inline)]
pub use offload_core::portable::*;
#[doc(inline)]
pub use offload_core::{HostGlobal, HostKernel, Image, bytemuck, host};
#[cfg(feature = "cpu")]
pub use offload_cpu as cpu;
pub use queue::Queue;
#[cfg(feature = "ze")]
pub use ze;
