//! What is particular to HSA, on the simulator. `offload-hazards` has what all backends must pass.
#![cfg(target_os = "linux")]

mod rig;

mod arguments;
mod copies;
mod example;
mod faults;
mod interop;
mod language;
mod ring;
mod start_up;
mod sweep;
