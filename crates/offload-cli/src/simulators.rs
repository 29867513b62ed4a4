//! The machine that `offload check --simulated` runs on.

use std::collections::HashSet;
use std::env;

use anyhow::{Result, anyhow, bail};
use offload::{Backend, Device};
use offload_sim::{Builder, Simulator};

use crate::check::Unchecked;
use crate::conformance::Outcome;

/// A simulator in place of each GPU driver. None has a CPU build, so kernels run from their images.
pub struct Simulators {
    all: Vec<(Backend, Simulator)>,
    /// The entries of their ledgers that have been reported.
    reported: HashSet<String>,
}

impl Simulators {
    /// # Safety
    ///
    /// No other thread may be running, since this sets environment variables.
    pub unsafe fn start() -> Result<Self> {
        let amd_gpus = ["gfx90a:sramecc+:xnack-", "gfx942:sramecc+:xnack-"];
        let mut all = Vec::new();
        for (backend, builder) in [
            (Backend::Cuda, Builder::cuda()),
            (Backend::Hsa, Builder::hsa().hsa_isas(&amd_gpus)),
            (Backend::Ze, Builder::ze()),
        ] {
            let simulator = (builder.try_build())
                .map_err(|error| anyhow!("cannot start the {backend} simulator: {error}"))?;
            let variable = format!("OFFLOAD_{}_LIBRARY", backend.name().to_uppercase());
            // SAFETY: by the contract.
            unsafe { env::set_var(variable, simulator.path()) };
            all.push((backend, simulator));
        }
        let reported = HashSet::new();
        Ok(Self { all, reported })
    }

    /// The device that `OFFLOAD_DEVICE` names, or one of each architecture that can run here. With
    /// them comes what to install for each of the others.
    pub fn devices(&self) -> Result<(Vec<Device>, Unchecked)> {
        let missing = self.all.iter();
        let missing = missing.filter_map(|(backend, it)| Some((*backend, it.missing_tool()?)));
        let missing = Vec::from_iter(missing);
        let advice = |backend| missing.iter().find(|(it, _)| *it == backend);
        if let Some(named) = Device::from_env()? {
            let backend = named.info().backend;
            return match advice(backend) {
                Some((_, advice)) => bail!("the {backend} simulator cannot run kernels: {advice}"),
                None if backend == Backend::Cpu => {
                    bail!("OFFLOAD_DEVICE names the CPU, which has no simulator")
                }
                None => Ok((vec![named], Vec::new())),
            };
        }
        let mut devices = Vec::new();
        for (backend, _) in self.all.iter().filter(|(it, _)| advice(*it).is_none()) {
            // A simulator that does not start is a failure, which this reports.
            Device::named(backend.name())?;
            let all = Device::all().into_iter();
            let mut own = Vec::from_iter(all.filter(|it| it.info().backend == *backend));
            own.dedup_by_key(|device| &device.info().architecture);
            devices.extend(own);
        }
        Ok((devices, missing))
    }

    /// Fails for each new leak or violation. The suite uses peers, so every ledger counts.
    pub fn check_ledgers(&mut self) -> Outcome {
        let mut entries = Vec::new();
        for (backend, simulator) in &self.all {
            let ledger = simulator.ledger();
            let violations = ledger.violations.iter().map(ToString::to_string);
            let unclean = violations.chain(ledger.leaks().map(ToString::to_string));
            entries.extend(unclean.map(|entry| format!("{backend}: {entry}")));
        }
        entries.retain(|entry| self.reported.insert(entry.clone()));
        match entries.as_slice() {
            [] => Outcome::Passed,
            [only] => Outcome::Failed(only.clone()),
            [first, rest @ ..] => Outcome::Failed(format!("{first} (and {} more)", rest.len())),
        }
    }
}
