//! Reads GPU kernel images and bundles, with no driver and no `unsafe`.
//!
//! Drivers trust what they are given: CUDA is not told an image's length, ROCr crashes on a
//! truncated file, and Intel's compiler ends the process. So every image passes through here first.
//! [`inspect`] describes any file. The modules that pick a device's image out of one serve the
//! backends. They are hidden here, and may change in any release.
//!
//! Bad input gives an [`Error`], never a panic. Below the [`limits`], time and memory are linear.
//!
//! | Cargo feature | Reads |
//! |---|---|
//! | `cuda` | PTX, cubins and fatbins |
//! | `spirv` | SPIR-V kernels and Intel native binaries |
//! | `amdgpu` | AMDGPU code objects |
//! | `bundle` | LLVM OffloadBinary and clang offload bundles |
//!
//! All are on by default. Only `spirv` has no dependencies.
#![forbid(unsafe_code)]
// Each format uses its own part of the shared readers.
#![cfg_attr(
    not(all(
        feature = "cuda",
        feature = "spirv",
        feature = "amdgpu",
        feature = "bundle"
    )),
    allow(dead_code)
)]

#[cfg(feature = "amdgpu")]
#[doc(hidden)]
pub mod amdgpu;
#[cfg(feature = "bundle")]
#[doc(hidden)]
pub mod bundle;
#[cfg(feature = "cuda")]
#[doc(hidden)]
pub mod cuda;
pub mod limits;
#[cfg(feature = "spirv")]
#[doc(hidden)]
pub mod spirv;

mod decompress;
mod description;
#[cfg(any(feature = "cuda", feature = "spirv", feature = "amdgpu"))]
mod elf;
mod error;
mod file;
#[cfg(any(feature = "cuda", feature = "spirv"))]
mod pointer_flow;
mod reader;
mod sniff;

pub use description::{Description, Format, Global, Kernel, Param, ParamKind, Resources};
pub use error::{Error, ErrorKind};
pub use file::{Part, extract, inspect};
