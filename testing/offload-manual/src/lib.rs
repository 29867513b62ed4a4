//! Runs the code blocks of the manual as doctests. Each backend's crate runs those of its own page.
#![cfg(doctest)]

#[doc = include_str!("../../../docs/first-program.md")]
struct FirstProgram;

#[doc = include_str!("../../../docs/memory.md")]
struct Memory;

#[doc = include_str!("../../../docs/errors.md")]
struct Errors;

#[cfg(target_os = "linux")]
#[doc = include_str!("../../../docs/debugging.md")]
struct Debugging;

#[cfg(target_os = "linux")]
#[doc = include_str!("../../../docs/simulators.md")]
struct Simulators;
