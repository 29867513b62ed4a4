//! Takes the figures of one row.

use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use libloading::os::unix::Library;
use offload_bench::{Plan, Side, Summary};
use serde::{Deserialize, Serialize};

/// Ours, then the peer's.
pub type Figures = [Figure; 2];

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Figure {
    pub cost: Summary,
    pub counts: Option<Counts>,
    pub resources: Option<Resources>,
}

/// What each item of a GPU's kernel takes. Local memory holds the spills and the arrays that did not
/// get registers.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Resources {
    pub registers: u32,
    pub local_bytes: u32,
    pub amd_local_bytes: Option<u32>,
}

/// What one run does, on average.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Counts {
    pub driver_calls: f64,
    pub allocations: f64,
}

pub struct Meter {
    /// The folder with what was built from `native/`.
    pub native: PathBuf,
    plan: Plan,
    counters: Option<Counters>,
}

impl Meter {
    pub fn new(native: PathBuf, mut plan: Plan) -> Self {
        let counters = Counters::find();
        if counters.is_some() {
            plan.rounds = 1;
        }
        Self {
            native,
            plan,
            counters,
        }
    }

    pub fn compare<'a>(&self, ours: Side<'a>, peer: Side<'a>) -> Result<Figures> {
        let mut sides = [ours, peer];
        let mut figures = self.plan.interleave(&mut sides)?.map(|cost| Figure {
            cost,
            counts: None,
            resources: None,
        });
        if let Some(counters) = &self.counters {
            for (figure, side) in figures.iter_mut().zip(&mut sides) {
                let runs = side.calibrate(self.plan.batch)?;
                figure.counts = Some(counters.count(side, runs)?);
            }
        }
        Ok(figures)
    }
}

/// The variables of `counters.c`.
struct Counters([&'static AtomicU64; 2]);

impl Counters {
    fn find() -> Option<Self> {
        // SAFETY: both are `_Atomic uint64_t`, in a preloaded library, which is never unloaded.
        let counter =
            |name: &str| unsafe { Some(&**Library::this().get::<*const AtomicU64>(name).ok()?) };
        Some(Self([
            counter("bench_driver_calls")?,
            counter("bench_allocations")?,
        ]))
    }

    fn count(&self, side: &mut Side<'_>, runs: u64) -> Result<Counts> {
        self.0
            .iter()
            .for_each(|counter| counter.store(0, Ordering::SeqCst));
        side.sample(runs)?;
        let [driver_calls, allocations] = self
            .0
            .map(|counter| counter.load(Ordering::SeqCst) as f64 / runs as f64);
        Ok(Counts {
            driver_calls,
            allocations,
        })
    }
}
