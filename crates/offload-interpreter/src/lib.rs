//! Runs GPU code on the host, and reports the bugs that a GPU would let pass.
//!
//! This crate is a part of `offload-sim`, and its interface may change in any release. It knows
//! no driver. An interpreter is given a [`Launch`], and reaches memory only through the sanitizer,
//! so a wrong kernel ends in a [`Fault`].

#![forbid(unsafe_code)]

pub mod amdgpu;
mod fault;
mod float;
mod launch;
pub mod ptx;
mod sanitizer;

pub use fault::{Fault, FaultKind};
pub use launch::{AddressSpace, Checks, Grid, Launch, Region, Storage};
