//! The CUDA simulator, driven through the raw bindings.
#![cfg(target_os = "linux")]

#[macro_use]
mod client;

mod capture;
mod child;
mod contexts;
mod faults;
mod kernels;
mod liboffload;
mod library;
mod ordering;
mod probes;
mod real_driver;
mod sweep;
mod violations;
