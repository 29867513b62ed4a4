//! Choosing the simulated machine.

use std::path::{Path, PathBuf};

use offload_core::{HostGlobal, HostKernel, Image};

use crate::Simulator;
use crate::calls::names_function;
use crate::library::{Original, Result};
use crate::vendor::{VENDORS, Vendor};

/// Describes a [`Simulator`]. By default it has two devices of 4 GiB, and the newest driver.
#[derive(Clone, Debug)]
#[must_use]
pub struct Builder {
    vendor: &'static Vendor,
    version: Option<u32>,
    hidden: Vec<String>,
    script: Vec<String>,
    images: Vec<(Vec<HostKernel>, Vec<HostGlobal>)>,
    libraries: Vec<PathBuf>,
}

impl Builder {
    pub(crate) fn new(vendor: &'static Vendor) -> Self {
        let (hidden, script, images, libraries) = Default::default();
        Self {
            vendor,
            version: None,
            hidden,
            script,
            images,
            libraries,
        }
    }

    /// Adds a control command to run at the start.
    pub(crate) fn with(mut self, command: String) -> Self {
        self.script.push(command);
        self
    }

    /// Seeds how far each poll advances the pending work.
    pub fn seed(self, seed: u64) -> Self {
        self.with(format!("seed {seed}"))
    }

    /// Sets the number of devices, up to 64. With none, the driver acts as on a machine with no GPU.
    pub fn devices(self, count: usize) -> Self {
        self.with(format!("devices {count}"))
    }

    /// Sets each device's memory. Host memory is taken only as allocations are written.
    pub fn memory(self, bytes: u64) -> Self {
        self.with(format!("memory {bytes}"))
    }

    /// Acts as an older driver, and hides the symbols that it lacks. The number is in the vendor's
    /// encoding: 11040 is CUDA 11.4.
    pub fn driver_version(mut self, version: u32) -> Self {
        self.version = Some(version);
        self.with(format!("version {version}"))
    }

    /// Removes a symbol from the library. A name with no version suffix removes every version.
    pub fn hide(mut self, symbol: &str) -> Self {
        self.hidden.push(symbol.into());
        self.with(format!("hide {symbol}"))
    }

    /// Sets whether devices can reach each other's memory. They can by default.
    pub fn peer_access(self, possible: bool) -> Self {
        self.with(format!("peer-access {possible}"))
    }

    /// Sets whether the host may touch managed memory while a kernel is in flight. It may by default.
    /// If not, doing so raises `SIGSEGV`, as it does on such a device.
    pub fn concurrent_managed_access(self, possible: bool) -> Self {
        self.with(format!("concurrent-managed-access {possible}"))
    }

    /// Sets whether kernels that run from their image are checked for races, unset shared memory
    /// and divergent barriers. They are by default. Bounds and alignment are checked in any case.
    pub fn sanitizer(self, on: bool) -> Self {
        self.with(format!("sanitizer {on}"))
    }

    /// Sets how many instructions of its image a group may execute before it is taken to hang. The
    /// default is 1,000,000,000.
    pub fn watchdog(self, instructions: u64) -> Self {
        self.with(format!("watchdog {instructions}"))
    }

    /// Has a poll find done exactly what has ended by [`Simulator::now`], and not a seeded amount.
    /// Use it to measure overlap: a poll that runs ahead makes the host's clock jump.
    pub fn paced(self) -> Self {
        self.with("paced".into())
    }

    /// Acts as the stub that a toolkit ships for linking, which fails every call.
    pub fn stub(self) -> Self {
        self.with("stub".into())
    }

    /// Does [`Simulator::register`] at the start.
    pub fn register(mut self, image: Image<'_>) -> Self {
        self.images
            .push((image.host_kernels().to_vec(), image.host_globals().to_vec()));
        self
    }

    /// Registers the CPU builds in a shared library that exports `offload_kernels`, also for child
    /// processes.
    ///
    /// # Safety
    ///
    /// The library must be safe to load, and its table must be right.
    pub unsafe fn register_library(mut self, path: impl AsRef<Path>) -> Self {
        self.libraries.push(path.as_ref().into());
        self
    }

    /// Makes and loads a private copy of the library.
    ///
    /// # Panics
    ///
    /// If the library cannot be found, copied to the temporary folder or loaded from there, or if a
    /// setting is out of range.
    #[track_caller]
    pub fn build(&self) -> Simulator {
        match self.try_build() {
            Ok(simulator) => simulator,
            Err(error) => panic!("cannot start the {} simulator: {error}", self.vendor.name),
        }
    }

    /// As [`build`](Self::build), for a program that reports errors itself.
    ///
    /// # Errors
    ///
    /// If the library cannot be found, copied or loaded.
    ///
    /// # Panics
    ///
    /// If a setting is out of range.
    pub fn try_build(&self) -> Result<Simulator> {
        let original = Original::get()?;
        let is_known = |name: &&String| {
            original
                .symbols()
                .any(|symbol| names_function(name, symbol))
        };
        if let Some(unknown) = self.hidden.iter().find(|name| !is_known(name)) {
            return Err(format!("it has no symbol `{unknown}` to hide").into());
        }
        let simulator =
            Simulator::load(self.vendor, original.copy(|symbol| self.exports(symbol))?)?;
        self.script
            .iter()
            .for_each(|command| simulator.set(command));
        for library in &self.libraries {
            simulator.set(&format!(
                "kernels {}",
                std::path::absolute(library)?.display()
            ));
        }
        for (kernels, globals) in &self.images {
            simulator.register(
                Image::new(&[])
                    .with_host(kernels)
                    .with_host_globals(globals),
            );
        }
        Ok(simulator)
    }

    fn exports(&self, symbol: &str) -> bool {
        match VENDORS
            .iter()
            .find(|vendor| symbol.starts_with(vendor.symbol_prefix))
        {
            Some(vendor) => {
                vendor.name == self.vendor.name
                    && self
                        .version
                        .is_none_or(|version| (vendor.exports)(version, symbol))
                    && !self.hidden.iter().any(|name| names_function(name, symbol))
            }
            None => true,
        }
    }
}
