//! The CUDA simulator, driven through the raw bindings.
#![cfg(target_os = "linux")]

#[macro_use]
mod client;

mod capture;
mod child;
mod contexts;
mod faults;
mod kernels;
mod library;
mod ordering;
mod sweep;
mod violations;
