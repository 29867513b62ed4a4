//! The failure tests that every backend must pass, written once.
//!
//! A test is a function that takes a `Rig`: a fresh simulated driver, or the CPU. A macro such as
//! `on_every_device!` then lists it, and makes one test of it for each device, such as
//! `ordering::reading_host_memory_waits_for_its_writer::hsa`.
#![cfg(target_os = "linux")]

#[macro_use]
mod targets;

mod allocations;
mod child;
mod rig;
mod subscriber;
mod wakers;

mod callbacks;
mod cleanup;
mod costs;
mod cpu_builds;
mod cuda_only;
mod devices;
mod dlpack;
mod failed_work;
mod futures;
mod graphs;
mod hidden_failures;
mod housekeeping;
mod hsa_only;
mod implied_waits;
mod interop;
mod kernels;
mod loss;
mod many_queues;
mod memory;
mod model;
mod ordering;
mod overlap;
mod pool;
mod process;
mod profile;
mod reached;
mod reclaiming;
mod reentry;
mod refusals;
mod rust_kernels;
mod soak;
mod start_up;
mod sweeps;
mod tracing_events;
mod transfers;
mod user_panics;
mod ze_only;
