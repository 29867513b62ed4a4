//! The Level Zero simulator, driven through the raw bindings.
#![cfg(target_os = "linux")]

#[macro_use]
mod client;

mod discovery;
mod events;
mod failures;
mod kernels;
mod memory;
mod modules;
mod opencl;
mod ordering;
mod probes;
mod real_driver;
mod real_loader;
