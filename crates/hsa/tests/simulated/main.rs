//! What is particular to HSA, on the simulator. `offload-hazards` has what all backends must pass.
#![cfg(target_os = "linux")]

mod rig;

mod arguments;
mod copies;
mod example;
mod executables;
mod faults;
mod fences;
mod interop;
mod language;
mod pools;
mod ring;
mod signals;
mod start_up;
mod sweep;
