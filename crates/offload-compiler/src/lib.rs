//! Compiles offload's Rust kernels for GPUs, with the LLVM that comes with rustc.
//!
//! **Internal:** `offload-build` drives it, and it may change in any release.
//!
//! # Design
//!
//! rustc compiles the kernels for the *host*, to one unoptimised module that also has `core` and every
//! dependency. That needs no GPU target, and so no nightly. For each kernel:
//!
//! 1. `flatten` inlines everything into one function, and `panics` turns each panic into a return.
//! 2. `unsupported` and `uniformity` refuse what a GPU cannot run, with the chain of calls to it.
//! 3. `memory` places its shared memory, and `barriers` removes the barriers that order nothing.
//! 4. `target` gives the result to LLVM's back ends for NVIDIA and AMD, and to our own for SPIR-V.

mod barriers;
mod cfg;
mod flatten;
mod kernel;
mod llvm;
mod memory;
mod panics;
mod source;
mod spirv;
mod target;
mod uniformity;
mod unsupported;

pub use kernel::{EntryPoint, Kernel, Program};
pub use llvm::load;
pub use target::Target;

/// Every error is a message for the author of the kernel.
pub type Result<T> = std::result::Result<T, String>;
