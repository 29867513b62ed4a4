//! What `cargo xtask regen-bindings` writes.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]
#![allow(missing_docs, reason = "the vendor's documentation is the reference")]

#[macro_use]
#[rustfmt::skip]
#[allow(unused_macros, reason = "NVRTC has no flags")]
mod macros;
#[rustfmt::skip]
mod functions;
#[rustfmt::skip]
mod open;
#[rustfmt::skip]
#[allow(clippy::all, clippy::undocumented_unsafe_blocks, reason = "bindgen's output")]
#[allow(unused_imports, reason = "no type of NVRTC names a C integer")]
mod types;

pub use functions::Api;
pub use types::*;
