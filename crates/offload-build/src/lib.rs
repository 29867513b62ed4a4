//! Builds one C kernel source for NVIDIA, AMD and Intel GPUs and for the CPU, from `build.rs`.
//!
//! ```c
//! // kernels/saxpy.c
//! #include <offload.h>
//!
//! KERNEL(saxpy, float a, const float *x, float *y, uint32_t n) {
//!   EACH_ITEM (item) {
//!     if (item.global.x < n)
//!       y[item.global.x] += a * x[item.global.x];
//!   }
//! }
//! ```
//!
//! ```no_run
//! // build.rs
//! fn main() -> Result<(), offload_build::Error> {
//!     offload_build::Build::new("kernels/saxpy.c").compile()?;
//!     Ok(())
//! }
//! ```
//!
//! `include!(concat!(env!("OUT_DIR"), "/saxpy.rs"))` then declares `IMAGE`, which any device loads,
//! and `SAXPY: KernelName<(f32, In<f32>, InOut<f32>, u32)>`. The repository's `docs/kernels.md`
//! describes the header.
//!
//! # Design
//!
//! - The target's C compiler first builds the source with checks for misuse, and the signatures are
//!   read from that build's debug information. So the declarations never depend on clang.
//! - That build's preprocessed source is searched for writes and calls that would give the CPU and
//!   the GPUs different results.
//! - Entry points are generated from the signatures, for the CPU and for the GPUs. A kernel
//!   therefore takes plain C pointers, with no address spaces.
//! - For the CPU, each block gets a second copy without masks, which a check at run time chooses.
//! - clang, lld and libclc build the GPU images. No vendor's toolkit is needed.
#![forbid(unsafe_code)]

mod build;
mod cargo;
mod constants;
mod debug_info;
mod declarations;
mod digest;
mod entry_points;
mod error;
mod exports;
mod gpu;
mod host;
mod interface;
mod memory;
mod nvptx;
mod rules;
mod rust;
mod signatures;
mod source;
mod spirv;
mod stack;
mod strips;
mod toolchain;

pub use build::{Build, DEFAULT_AMD_GPUS, Output};
pub use error::Error;
pub use gpu::GpuImages;
pub use rust::RustKernels;
