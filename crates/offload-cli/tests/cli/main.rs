//! Runs the `offload` binary as users do.
#![cfg(all(target_os = "linux", target_pointer_width = "64"))]

mod check;
mod info;
mod inspect;
mod machine;
mod simulated;
mod usage;
