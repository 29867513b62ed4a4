//! Everything that one copy of the library knows.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use super::config::Config;
use super::faults::Faults;
use super::history::History;
use super::kernels::Registry;
use super::memory::Memory;
use super::objects::Objects;
use super::work::Work;
use super::{Code, Refused};
use crate::ledger::{Ledger, Violation, ViolationKind};

/// Enough to debug with. A loop that misuses the driver must not fill the memory.
const VIOLATIONS_KEPT: usize = 256;

#[derive(Default)]
pub(crate) struct State {
    pub config: Config,
    pub objects: Objects,
    pub memory: Memory,
    pub work: Work,
    pub kernels: Registry,
    pub(super) faults: Faults,
    pub(super) history: History,
    /// The function being served, for messages.
    pub(super) function: &'static str,
    pub(super) lost: BTreeMap<usize, Code>,
    pub(super) held: BTreeSet<usize>,
    /// Threads asleep in a wait.
    pub(super) blocked: usize,
    pub(super) random: u64,
    /// Whether to print each violation, as a child process does.
    pub(super) verbose: bool,
    violations: Vec<Violation>,
    device_faults: Vec<String>,
    drivers: Vec<Box<dyn Any + Send>>,
}

impl State {
    /// A driver's own state, created on first use.
    pub fn driver<T: Any + Send + Default>(&mut self) -> &mut T {
        if !self.drivers.iter().any(|state| state.is::<T>()) {
            self.drivers.push(Box::new(T::default()));
        }
        self.drivers
            .iter_mut()
            .find_map(|state| state.downcast_mut())
            .expect("just added")
    }

    /// Enters a misuse of the driver in the ledger.
    pub fn violation(&mut self, kind: ViolationKind, what: impl Display) -> Refused {
        if self.violations.len() < VIOLATIONS_KEPT {
            let message = format!("{} (call {}): {what}", self.function, self.history.total);
            let violation = Violation { kind, message };
            if self.verbose {
                eprintln!("offload-sim: {violation}");
            }
            self.violations.push(violation);
        }
        Refused
    }

    /// The code that `device` was lost with.
    pub fn lost(&self, device: usize) -> Option<Code> {
        self.lost.get(&device).copied()
    }

    /// Loses `device` for good. Its pending work never runs, and its waiters wake.
    pub fn lose_device(&mut self, device: usize, code: Code) {
        self.lost.entry(device).or_insert(code);
        self.work.discard_device(device);
        self.guard_exclusive_memory();
    }

    pub fn lose_all_devices(&mut self, code: Code) {
        (0..self.config.devices).for_each(|device| self.lose_device(device, code));
    }

    /// Loses `device` because of the work that it ran.
    pub fn device_fault(&mut self, device: usize, code: Code, cause: String) {
        if self.lost(device).is_none() {
            let message = format!("device {device}: {cause}");
            if self.verbose {
                eprintln!("offload-sim: fault on {message}");
            }
            self.device_faults.push(message);
        }
        self.lose_device(device, code);
    }

    /// The next number of the seeded sequence (SplitMix64).
    pub fn random(&mut self) -> u64 {
        self.random = self.random.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.random ^ (self.random >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        mixed ^ (mixed >> 31)
    }

    pub(super) fn ledger(&self) -> Ledger {
        Ledger {
            live: self.live_resources(),
            violations: self.violations.clone(),
            device_faults: self.device_faults.clone(),
        }
    }
}
