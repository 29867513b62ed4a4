//! Running a child process on a simulator.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::Ordering;
use std::{env, fs, io};

use crate::vendor::VENDORS;
use crate::{Calls, Ledger, Simulator};

pub(crate) const SCRIPT_VARIABLE: &str = "OFFLOAD_SIM";
pub(crate) const KERNELS_VARIABLE: &str = "OFFLOAD_SIM_KERNELS";
pub(crate) const REPORT_VARIABLE: &str = "OFFLOAD_SIM_REPORT";
/// The vendor whose library variable names the simulator that [`Simulator::configure`] set up.
const VENDOR_VARIABLE: &str = "OFFLOAD_SIM_VENDOR";

/// What a simulator wrote when its process exited.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Report {
    /// The ledger at that moment.
    pub ledger: Ledger,
    /// The process's driver calls.
    pub calls: Calls,
}

impl Report {
    /// Reads the file that `OFFLOAD_SIM_REPORT` named.
    ///
    /// # Errors
    ///
    /// If the file is not a report, or is missing: a process writes none if it crashes or never
    /// calls the driver.
    pub fn read(path: impl AsRef<Path>) -> io::Result<Self> {
        let text = fs::read_to_string(path)?;
        let parts = Ledger::decode(&text).zip(Calls::decode(&text));
        let report = parts.map(|(ledger, calls)| Self { ledger, calls });
        report.ok_or_else(|| io::Error::new(io::ErrorKind::InvalidData, "not a simulator's report"))
    }
}

impl Simulator {
    /// Sets a command's environment so that it finds this simulator in place of the vendor's driver.
    ///
    /// The child has its own state. It starts with this simulator's settings, its kernel libraries,
    /// and the faults armed so far, whose calls it counts from 1. Images from
    /// [`register`](Self::register) do not carry over: give it
    /// [a library](crate::Builder::register_library), or let it use [`inherited`](Self::inherited).
    pub fn configure<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        self.has_children.store(true, Ordering::Relaxed);
        // An earlier child's report must not pass for this one's.
        let _ = fs::remove_file(self.report_path());
        command
            .env(self.vendor.library_variable, self.path())
            .env(VENDOR_VARIABLE, self.vendor.name)
            .env(SCRIPT_VARIABLE, self.script())
            .env(REPORT_VARIABLE, self.report_path())
    }

    /// The report of the [configured](Self::configure) child that exited last.
    ///
    /// # Errors
    ///
    /// As [`Report::read`].
    pub fn child_report(&self) -> io::Result<Report> {
        Report::read(self.report_path())
    }

    /// In a [configured](Self::configure) child, the simulator that it runs on. Elsewhere `None`.
    ///
    /// # Panics
    ///
    /// If that library cannot be loaded.
    pub fn inherited() -> Option<Self> {
        let name = env::var(VENDOR_VARIABLE).ok()?;
        let vendor = VENDORS.iter().find(|vendor| vendor.name == name)?;
        // SAFETY: the environment is trusted, as it is with `LD_PRELOAD`.
        let opened = unsafe { Self::open(vendor, env::var_os(vendor.library_variable)?.into()) };
        Some(opened.unwrap_or_else(|error| panic!("cannot load the parent's simulator: {error}")))
    }

    pub(crate) fn report_path(&self) -> PathBuf {
        self.path().with_extension("report")
    }
}
