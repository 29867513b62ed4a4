//! The HSA simulator, driven through the raw bindings.
#![cfg(target_os = "linux")]

#[macro_use]
mod client;
mod launch;

mod code_objects;
mod executables;
mod faults;
mod memory;
mod ordering;
mod packets;
mod runtime;
mod signals;
