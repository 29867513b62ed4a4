//! What every simulated driver shares. Nothing here knows a vendor.
//!
//! This code runs inside a loaded copy of the shared library, which holds one [`State`] under one
//! lock. A driver's exported function enters through [`call`], keeps its handles in
//! [`objects::Objects`] and its memory in [`memory::Memory`], and turns commands into [`Op`]s on a
//! queue. Those run only when [`Call::wait`] or [`Call::poll`] asks for them.
//!
//! A process loads thousands of copies and never closes one, so this code must not use up anything
//! scarce. It keeps no file open, and avoids `std::thread::{spawn, current, park}` and channels,
//! each of which takes one of the process's 1024 thread-local keys per copy. Use [`thread::spawn`].

pub(crate) mod block;
pub(crate) mod bounds;
mod call;
mod clock;
mod commands;
pub(crate) mod config;
mod control;
mod cpu_launch;
mod environment;
mod faults;
pub(crate) mod globals;
mod history;
pub(crate) mod image_launch;
pub(crate) mod kernels;
pub(crate) mod launch;
pub(crate) mod memory;
pub(crate) mod objects;
mod progress;
mod state;
pub(crate) mod thread;
mod timing;
pub(crate) mod transfer;
pub(crate) mod work;

pub(crate) use call::{Call, call};
pub(crate) use clock::{Clock, Point, QueueId};
pub(crate) use control::{BUILD_ID, CommandFn, RegisterFn};
pub(crate) use objects::{Handle, Object};
pub(crate) use progress::Stopped;
pub(crate) use state::State;
pub(crate) use work::Op;

/// A driver's status code. Zero is success for every vendor.
pub(crate) type Code = i32;

/// A handle or address that was refused. The violation is already in the ledger, so the driver
/// only has to pick its status code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Refused;
