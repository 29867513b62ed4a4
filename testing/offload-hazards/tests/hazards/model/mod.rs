//! Random programs over several queues and two devices, compared with a sequential model.
//!
//! `OFFLOAD_MODEL_PROGRAMS` sets how many run, and `OFFLOAD_MODEL_SEED` the seed of the first. A
//! failure prints the program so far, and the values that repeat it.

mod program;
mod random;
mod sequential;
mod work;

use std::thread;

use anyhow::Result;
use offload_sim::{Builder, Simulator};

use self::program::Program;
use self::work::MIX_IMAGE;
use crate::rig::{Rig, number_in};

const PROGRAMS_VARIABLE: &str = "OFFLOAD_MODEL_PROGRAMS";
const SEED_VARIABLE: &str = "OFFLOAD_MODEL_SEED";
const PROGRAMS: u64 = 40;
const STEPS: usize = 150;
/// A process can load only some thousands of simulators.
const PROGRAMS_PER_SIMULATOR: u64 = 20;

fn random_programs_agree_with_a_sequential_model(rig: &Rig) -> Result<()> {
    let start = number_in(SEED_VARIABLE).unwrap_or(0);
    let end = start + number_in(PROGRAMS_VARIABLE).unwrap_or(PROGRAMS);
    for first in (start..end).step_by(PROGRAMS_PER_SIMULATOR as usize) {
        let peer_access = (first / PROGRAMS_PER_SIMULATOR).is_multiple_of(2);
        let adjust = |builder: Builder| {
            builder
                .register(MIX_IMAGE)
                .seed(first)
                .peer_access(peer_access)
        };
        let rig = &rig.with(adjust);
        for seed in first..end.min(first + PROGRAMS_PER_SIMULATOR) {
            let transcript = Transcript {
                first,
                seed,
                steps: Vec::new(),
                sim: rig.simulator(),
            };
            run(rig, transcript);
        }
    }
    Ok(())
}

on_every_device!(random_programs_agree_with_a_sequential_model);

fn run(rig: &Rig, mut transcript: Transcript<'_>) {
    let mut program = Program::new(rig, transcript.seed);
    for _ in 0..STEPS {
        transcript.steps.extend(program.step());
    }
    let forgotten = program.finish();
    if let Some(sim) = rig.simulator() {
        // A forgotten handle keeps at least its context, and without one nothing may be left.
        let ledger = sim.ledger();
        assert_eq!(ledger.violations, []);
        assert_eq!(ledger.is_clean(), forgotten.is_empty(), "{ledger:?}");
        drop(forgotten);
        sim.assert_clean();
    }
}

/// Prints itself if the program fails.
struct Transcript<'a> {
    /// The seed of the simulator, and of its first program.
    first: u64,
    seed: u64,
    steps: Vec<String>,
    sim: Option<&'a Simulator>,
}

impl Drop for Transcript<'_> {
    fn drop(&mut self) {
        let Self {
            first,
            seed,
            steps,
            sim,
        } = self;
        if thread::panicking() {
            let steps = steps.join("\n");
            let programs = *seed - *first + 1;
            eprintln!("{steps}\nThe program with seed {seed} failed after those steps.");
            if let Some(ledger) = sim.map(Simulator::ledger) {
                eprintln!("{:?}\n{:?}", ledger.violations, ledger.device_faults);
            }
            eprintln!("Repeat it with {SEED_VARIABLE}={first} {PROGRAMS_VARIABLE}={programs}");
        }
    }
}
