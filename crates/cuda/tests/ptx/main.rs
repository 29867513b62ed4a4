//! Kernels that run from their PTX, on the simulator's interpreter.
//!
//! With `REAL_GPU` set, the tests of correct kernels run on the first GPU instead. That is how the
//! hardware kit shows that what they expect is what a GPU computes.
#![cfg(target_os = "linux")]

mod device;
mod inputs;
mod instructions;
#[cfg(feature = "nvrtc")]
mod nvrtc;
mod programs;
mod sanitizer;
