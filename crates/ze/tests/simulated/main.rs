//! What is particular to Level Zero, on its simulator. `offload-hazards` has what all backends share.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

#[macro_use]
mod rig;

mod command_queues;
mod contexts;
mod copy_engine;
mod discovery;
mod events;
mod graphs;
mod interop;
mod kernels;
mod locals;
mod memory;
mod modules;
mod pool_events;
mod queues;
mod sweeps;

#[path = "../../examples/ze_command_list.rs"]
#[allow(
    dead_code,
    reason = "the test gives it a device, in place of its `main`"
)]
mod example;
