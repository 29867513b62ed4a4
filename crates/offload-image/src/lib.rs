//! Reads GPU kernel images and bundles.
#![forbid(unsafe_code)]

mod description;

pub use description::{Global, Kernel, Param, ParamKind};
