//! Failing each driver call of a scenario in turn.

use std::collections::BTreeSet;
use std::fmt::{self, Debug};
use std::sync::Arc;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use crate::{Builder, Calls, Mode, Simulator};

/// How long the application's own threads get to release what they hold after a scenario ends.
const SETTLING_TIME: Duration = Duration::from_secs(2);

/// Runs a [`Sweep`] with its default settings.
///
/// # Panics
///
/// As [`Sweep::run`].
#[track_caller]
pub fn sweep<E: Debug>(
    builder: Builder,
    scenario: impl Fn(&Simulator) -> Result<(), E> + Send + Sync + 'static,
) -> SweepReport {
    Sweep::new(builder).run(scenario)
}

/// Runs a scenario once with no fault, and then again for each driver call that it made, with that
/// call failing: once, from then on, with the loss of every device, and followed by a second failure.
#[derive(Clone, Debug)]
#[must_use]
pub struct Sweep {
    builder: Builder,
    modes: Vec<Mode>,
    second_failures: u64,
    code: Option<u32>,
    timeout: Duration,
    prelude: fn(&Simulator),
}

/// What a sweep covered.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct SweepReport {
    /// The driver calls of the run with no fault. Each is a failure point.
    pub points: u64,
    /// The runs in which a fault struck.
    pub runs: u64,
    /// Every function that any run called, cleanup after a failure included.
    pub called: BTreeSet<String>,
    /// Every function that was made to fail.
    pub failed: BTreeSet<String>,
}

type Scenario = Arc<dyn Fn(&Simulator) -> Result<(), String> + Send + Sync>;

impl Sweep {
    /// A sweep whose every run gets a new simulator from `builder`.
    pub fn new(builder: Builder) -> Self {
        Self {
            builder,
            modes: vec![Mode::Once, Mode::FromThenOn, Mode::LoseDevices],
            second_failures: 4,
            code: None,
            timeout: Duration::from_secs(60),
            prelude: |_| {},
        }
    }

    /// Sets the ways in which each call fails. The default is all of them.
    pub fn modes(self, modes: &[Mode]) -> Self {
        Self {
            modes: modes.to_vec(),
            ..self
        }
    }

    /// Sets how many second failures follow each [`Mode::Once`] failure, in a run each. They are
    /// spread over the calls after it. The default is 4, and `u64::MAX` tries every pair of calls.
    pub fn second_failures(self, count: u64) -> Self {
        Self {
            second_failures: count,
            ..self
        }
    }

    /// Sets the code that calls fail with, except in a loss. The default is the vendor's unknown error.
    pub fn code(self, code: u32) -> Self {
        Self {
            code: Some(code),
            ..self
        }
    }

    /// Sets how long a run may take before it counts as a hang. The default is a minute.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Starts each run with `prelude`, whose calls are not swept. Opening the driver there spares
    /// the sweep its discovery.
    pub fn after(self, prelude: fn(&Simulator)) -> Self {
        Self { prelude, ..self }
    }

    /// Runs the sweep. The scenario opens the simulator's [`path`](Simulator::path), does its work,
    /// and drops every handle. It may return an error whenever a fault strikes.
    ///
    /// # Panics
    ///
    /// At the first run that panics, hangs or ends with an unclean ledger, with the faults that
    /// reproduce it. Also if the run with no fault returns an error or makes no call.
    #[track_caller]
    pub fn run<E: Debug>(
        &self,
        scenario: impl Fn(&Simulator) -> Result<(), E> + Send + Sync + 'static,
    ) -> SweepReport {
        let scenario: Scenario =
            Arc::new(move |sim| scenario(sim).map_err(|error| format!("{error:?}")));
        match self.run_all(&scenario) {
            Ok(report) => report,
            Err(failure) => panic!("{failure}"),
        }
    }

    fn run_all(&self, scenario: &Scenario) -> Result<SweepReport, String> {
        let mut report = SweepReport::default();
        let mut run = |faults: &[(u64, Mode)]| {
            let calls = self.run_one(scenario, faults)?;
            report.runs += u64::from(!calls.made_to_fail.is_empty());
            report.called.extend(calls.counts.keys().cloned());
            report.failed.extend(calls.made_to_fail.iter().cloned());
            Ok::<_, String>(calls.total())
        };
        let points = run(&[])?;
        if points == 0 {
            return Err("the scenario made no call to the simulator".into());
        }
        for first in 1..=points {
            for &mode in &self.modes {
                let later = run(&[(first, mode)])?.saturating_sub(first);
                let count = if mode == Mode::Once {
                    self.second_failures.min(later)
                } else {
                    0
                };
                for index in 0..count {
                    // Neighbouring points share most of their cleanup. Shifting by `first` makes
                    // them try different calls of it.
                    let second = first + 1 + (index * later / count + first * first) % later;
                    run(&[(first, mode), (second, mode)])?;
                }
            }
        }
        Ok(SweepReport { points, ..report })
    }

    fn run_one(&self, scenario: &Scenario, faults: &[(u64, Mode)]) -> Result<Calls, String> {
        let simulator = Arc::new(self.builder.build());
        (self.prelude)(&simulator);
        let unswept = simulator.calls();
        let vendor = simulator.vendor;
        let code = |mode| match mode {
            Mode::LoseDevices => vendor.fatal_failure as u32,
            _ => self.code.unwrap_or(vendor.passing_failure as u32),
        };
        faults
            .iter()
            .for_each(|&(nth, mode)| simulator.fail(nth, mode, code(mode)));

        let problem = match self.watch(scenario, &simulator) {
            Err(problem) => problem,
            Ok(Err(error)) if faults.is_empty() => format!("returned {error}"),
            Ok(_) if settles_clean(&simulator) => return Ok(simulator.calls().since(&unswept)),
            Ok(_) => "left an unclean ledger".into(),
        };
        let calls = simulator.calls().since(&unswept);
        let skipped = calls.total() - calls.log.len() as u64;
        let name = |nth: u64| calls.log.get(nth.checked_sub(skipped + 1)? as usize);
        let mut message = format!("the scenario {problem}\n{}", simulator.ledger());
        for &(nth, mode) in faults {
            let function = name(nth).map_or("not reached", String::as_str);
            message += &format!(
                "with `fail({nth}, Mode::{mode:?}, {})` ({function})\n",
                code(mode)
            );
        }
        let from = faults
            .first()
            .map_or(calls.total(), |&(nth, _)| nth)
            .saturating_sub(8)
            .max(1);
        let around = (from..from + 64).filter_map(|nth| Some(format!("{nth} {}", name(nth)?)));
        Err(message + "calls: " + &around.collect::<Vec<_>>().join(", "))
    }

    /// Runs the scenario on a thread that is abandoned if it hangs.
    fn watch(
        &self,
        scenario: &Scenario,
        simulator: &Arc<Simulator>,
    ) -> Result<Result<(), String>, String> {
        let (scenario, simulator) = (scenario.clone(), simulator.clone());
        let (finished, result) = mpsc::channel();
        // The inner thread is joined, so its thread-locals are dropped within the time limit too.
        thread::spawn(move || finished.send(thread::spawn(move || scenario(&simulator)).join()));
        match result.recv_timeout(self.timeout) {
            Ok(Ok(result)) => Ok(result),
            Ok(Err(panic)) => {
                let text = panic.downcast_ref::<String>().map(String::as_str);
                let text = text.or(panic.downcast_ref::<&str>().copied());
                Err(format!("panicked: {}", text.unwrap_or("with no message")))
            }
            Err(RecvTimeoutError::Timeout) => Err(format!("hung for {:?}", self.timeout)),
            Err(RecvTimeoutError::Disconnected) => Err("could not be given a thread".into()),
        }
    }
}

fn settles_clean(simulator: &Simulator) -> bool {
    let deadline = Instant::now() + SETTLING_TIME;
    loop {
        let ledger = simulator.ledger();
        if ledger.is_clean() || !ledger.violations.is_empty() || Instant::now() > deadline {
            return ledger.is_clean();
        }
        thread::sleep(Duration::from_millis(1));
    }
}

impl fmt::Display for SweepReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (failed, called) = (self.failed.len(), self.called.len());
        write!(
            f,
            "{} failure points in {} runs; {failed} of {called} functions failed",
            self.points, self.runs
        )
    }
}
