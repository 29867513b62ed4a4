//! The failure tests that every backend must pass, written once.
//!
//! Each test runs on each simulator, both through the backend's crate alone and through `offload`,
//! and on the CPU where it needs no simulator. `targets.rs` has the list.
#![cfg(target_os = "linux")]

#[macro_use]
mod targets;

mod allocations;
mod api;
mod child;
mod rig;
mod subscriber;

mod callbacks;
mod cleanup;
mod costs;
mod cpu_builds;
mod cuda_only;
mod devices;
mod failed_work;
mod futures;
mod graphs;
mod hidden_failures;
mod housekeeping;
mod hsa_only;
mod implied_waits;
mod kernels;
mod loss;
mod many_queues;
mod memory;
mod model;
mod ordering;
mod process;
mod reached;
mod reclaiming;
mod reentry;
mod refusals;
mod soak;
mod start_up;
mod sweeps;
mod tracing_events;
mod transfers;
mod user_panics;
mod ze_only;
