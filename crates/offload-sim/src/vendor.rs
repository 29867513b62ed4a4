//! What the engine and the test API need to know about each simulated driver.

use crate::engine::{Call, Code, State};

pub(crate) const VENDORS: &[&Vendor] = &[
    &crate::cuda::VENDOR,
    &crate::hsa::VENDOR,
    &crate::ze::VENDOR,
];

/// A control command's reply, or `None` if the driver has no such command.
pub(crate) type Reply = Option<Result<String, String>>;

#[derive(Debug)]
pub(crate) struct Vendor {
    /// The first word of its control commands.
    pub name: &'static str,
    /// The environment variable that names its library.
    pub library_variable: &'static str,
    /// What its exported symbols start with. A copy for another vendor hides them.
    pub symbol_prefix: &'static str,
    /// Whether a driver of this version exports this symbol.
    pub exports: fn(version: u32, symbol: &str) -> bool,
    /// An error after which the device still works.
    pub passing_failure: Code,
    /// What calls return once the device is lost.
    pub fatal_failure: Code,
    /// Makes the world agree with an injected code: one that reports a loss causes it.
    pub injected: fn(&mut State, Code),
    /// What to install, if this machine cannot run its kernel images.
    pub missing_tool: fn() -> Option<String>,
    /// Runs a control command of its own.
    pub command: fn(&mut Call, &[&str]) -> Reply,
}
