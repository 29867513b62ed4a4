//! The kernels, and the plain functions that some of them call.

pub mod atomics;
pub mod collectives;
mod floats;
pub mod functions;
mod integers;
mod language;
mod libraries;
pub mod panics;
pub mod printing;
pub mod views;

/// Those of `docs/rust-kernels.md`.
pub mod manual {
    include!(concat!(env!("OUT_DIR"), "/manual.rs"));
}

/// Those of `src/rust/generator.rs`.
#[allow(unused, clippy::all, reason = "a random program is not tidy")]
pub mod random {
    include!(concat!(env!("OUT_DIR"), "/random.rs"));
}
