//! Reads GPU kernel images and bundles.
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
pub mod amdgpu;
#[cfg(feature = "bundle")]
pub mod bundle;
#[cfg(feature = "cuda")]
pub mod cuda;
pub mod limits;
#[cfg(feature = "spirv")]
pub mod spirv;

mod description;
#[cfg(any(feature = "cuda", feature = "spirv", feature = "amdgpu"))]
mod elf;
mod error;
mod file;
mod reader;
mod sniff;

pub use description::{Description, Format, Global, Kernel, Param, ParamKind};
pub use error::{Error, ErrorKind};
pub use file::inspect;
