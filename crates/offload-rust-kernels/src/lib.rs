//! The Rust kernels of offload's examples and conformance suite. **Internal:** they may change in any
//! release.
#![forbid(unsafe_code)]

mod kernels;

pub use kernels::*;
