//! The modules that are also compiled for GPUs.

pub mod conformance;
pub mod histogram;
pub mod matmul;
pub mod saxpy;
