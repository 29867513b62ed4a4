//! Makes the same raw calls, misuse included, on AMD's runtime and on the simulator, and compares
//! what they return and how many bytes they write.
#![cfg(target_os = "linux")]

#[macro_use]
mod session;

mod list;

use std::collections::BTreeSet;
use std::process::Command;
use std::{env, thread};

use hsa::Runtime;
use offload_sim::{Builder, ViolationKind};

use crate::list::PROBES;
use crate::session::{Probe, Session};

/// The outcome of a probe that ends its process.
const CRASH: &str = "crash";
/// Holds the index of the probe that a child is to run.
const PROBE_VARIABLE: &str = "HSA_TEST_PROBE";

impl Probe {
    fn on_simulator(&self) -> String {
        let sim = Builder::hsa().hsa_isas(&["gfx90a:sramecc-:xnack-"]).build();
        // SAFETY: a simulator survives any of these calls.
        let outcome = unsafe { self.run(sim.path()) };
        let violations = sim.ledger().violations;
        assert!(
            violations
                .iter()
                .all(|it| it.kind != ViolationKind::Simulator),
            "{}",
            self.calls
        );
        let crashes_rocr = self.difference.as_ref().is_some_and(|it| it.real == CRASH);
        assert!(
            !crashes_rocr || !violations.is_empty(),
            "{} should be a violation",
            self.calls
        );
        outcome
    }

    /// Runs it in a child, because misuse can crash ROCr or leave it in any state.
    fn on_rocr(index: usize, test: &str) -> String {
        let mut child = Command::new("timeout");
        child.arg("60").arg(env::current_exe().unwrap());
        child.args(["--ignored", "--nocapture", "--exact", test]);
        let output = child
            .env(PROBE_VARIABLE, index.to_string())
            .output()
            .unwrap();
        let printed = String::from_utf8_lossy(&output.stdout);
        let outcome = printed
            .lines()
            .find_map(|line| line.split_once("outcome: "));
        match (outcome, output.status.code()) {
            (Some((_, outcome)), _) => outcome.into(),
            (None, None) => CRASH.into(),
            (None, Some(_)) => panic!("{}: {output:?}", PROBES[index].calls),
        }
    }

    /// # Safety
    ///
    /// `library` is an HSA runtime, and either survives the calls or may take the process with it.
    unsafe fn run(&self, library: impl AsRef<std::ffi::OsStr>) -> String {
        // SAFETY: the caller is ready for whatever the calls do.
        unsafe { (self.make_calls)(&Session::open(library, self.starts_runtime)) }.join(", ")
    }
}

#[test]
fn every_function_that_the_crate_calls_has_a_probe() {
    let probed = BTreeSet::from_iter(PROBES.iter().flat_map(|probe| probe.functions));
    let missed = Runtime::FUNCTIONS
        .iter()
        .filter(|name| !probed.contains(name));
    assert_eq!(Vec::from_iter(missed), [&""; 0]);
}

#[test]
#[ignore = "needs ROCr over the stand-in: run `cargo xtask test-drivers hsa`"]
fn the_simulator_answers_as_rocr_does_except_where_it_is_stricter_on_purpose() {
    if let Ok(index) = env::var(PROBE_VARIABLE) {
        let probe = &PROBES[index.parse::<usize>().unwrap()];
        // SAFETY: this process is there to be crashed.
        let outcome = unsafe { probe.run(env::var_os("OFFLOAD_HSA_LIBRARY").unwrap()) };
        return println!("outcome: {outcome}");
    }
    let (test, mut surprises) = (thread::current(), String::new());
    for (index, probe) in PROBES.iter().enumerate() {
        let (real, ours) = (
            Probe::on_rocr(index, test.name().unwrap()),
            probe.on_simulator(),
        );
        let is_as_listed = match &probe.difference {
            None => real == ours,
            Some(listed) => real != ours && (listed.real, listed.ours) == (&real, &ours),
        };
        if !is_as_listed {
            let reason = probe
                .difference
                .as_ref()
                .map_or("no difference", |it| it.reason);
            surprises += &format!(
                "{}\n    ROCr: {real}; ours: {ours}; listed: {reason}\n",
                probe.calls
            );
        }
    }
    let differences = PROBES.iter().filter(|probe| probe.difference.is_some());
    println!(
        "{} probes, {} of which differ on purpose",
        PROBES.len(),
        differences.count()
    );
    assert!(surprises.is_empty(), "\n{surprises}");
}
