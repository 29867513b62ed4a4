//! Stands in for `simulators.rs` on systems that have none.

use anyhow::{Result, bail};
use offload::Device;

use crate::check::Unchecked;
use crate::conformance::Outcome;

pub enum Simulators {}

impl Simulators {
    /// # Safety
    ///
    /// As on Linux.
    pub unsafe fn start() -> Result<Self> {
        bail!("the simulators need 64-bit Linux")
    }

    pub fn devices(&self) -> Result<(Vec<Device>, Unchecked)> {
        match *self {}
    }

    pub fn check_ledgers(&mut self) -> Outcome {
        match *self {}
    }
}
