//! Measures several ways of doing one thing, in turn, so that a disturbance hits them all alike.

use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

/// Calls a function of a sys crate's table, and fails unless it exists and returns zero.
#[macro_export]
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        match $api.$function.map(|function| function($($argument),*)) {
            Some(status) if status.0 == 0 => Ok(()),
            status => Err($crate::call_failure(stringify!($function), status)),
        }
    };
}

#[doc(hidden)]
#[cold]
pub fn call_failure(function: &str, status: Option<impl std::fmt::Debug>) -> anyhow::Error {
    match status {
        Some(status) => anyhow::anyhow!("{function} returned {status:?}"),
        None => anyhow::anyhow!("the driver lacks {function}"),
    }
}

/// One way of doing the work.
pub struct Side<'a>(Box<dyn FnMut(u64) -> Result<f64> + 'a>);

impl<'a> Side<'a> {
    /// Times a loop around `run`, which is inlined into it.
    pub fn each<E>(mut run: impl FnMut() -> Result<(), E> + 'a) -> Self
    where
        anyhow::Error: From<E>,
    {
        Self::batch(move |runs| Ok((0..runs).try_for_each(|_| run())?))
    }

    /// Times `run`, which does the work as often as it is told.
    pub fn batch(mut run: impl FnMut(u64) -> Result<()> + 'a) -> Self {
        Self::self_measured(move |runs| {
            let start = Instant::now();
            run(runs).map(|()| start.elapsed().as_secs_f64())
        })
    }

    /// `run` does the work as often as it is told, and returns what that cost in all.
    pub fn self_measured(run: impl FnMut(u64) -> Result<f64> + 'a) -> Self {
        Self(Box::new(run))
    }

    /// Does the work `runs` times, and returns the cost of one.
    pub fn sample(&mut self, runs: u64) -> Result<f64> {
        Ok(self.0(runs)? / runs as f64)
    }

    /// Warms up, and returns how many runs take about `batch`.
    pub fn calibrate(&mut self, batch: Duration) -> Result<u64> {
        if batch.is_zero() {
            return Ok(1);
        }
        // The fastest attempt counts: the first is cold, and any can be interrupted.
        let mut runs = 1;
        loop {
            let mut fastest = Duration::MAX;
            for _ in 0..3 {
                let start = Instant::now();
                self.sample(runs)?;
                fastest = fastest.min(start.elapsed());
            }
            if fastest >= batch {
                return Ok(runs);
            }
            runs *= 2;
        }
    }
}

/// How long to measure.
#[derive(Clone, Copy)]
pub struct Plan {
    /// The number of samples of each side.
    pub rounds: usize,
    /// The least time that a sample takes. With zero, it is one run, and there is no warm-up.
    pub batch: Duration,
}

impl Plan {
    pub const fn new(rounds: usize, batch_microseconds: u64) -> Self {
        Self {
            rounds,
            batch: Duration::from_micros(batch_microseconds),
        }
    }

    /// Samples each side once per round. Each round starts with another side.
    pub fn interleave<const N: usize>(self, sides: &mut [Side<'_>; N]) -> Result<[Summary; N]> {
        let runs = sides
            .iter_mut()
            .map(|side| side.calibrate(self.batch))
            .collect::<Result<Vec<_>>>()?;
        let mut samples = [const { Vec::new() }; N];
        for round in 0..self.rounds {
            for side in (0..N).map(|turn| (round + turn) % N) {
                samples[side].push(sides[side].sample(runs[side])?);
            }
        }
        Ok(samples.map(Summary::of))
    }
}

/// The cost of one run.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Summary {
    pub median: f64,
    /// Half the distance between the quartiles, as a share of the median.
    pub spread: f64,
}

impl Summary {
    fn of(mut samples: Vec<f64>) -> Self {
        samples.sort_by(f64::total_cmp);
        let (len, median) = (samples.len(), samples[samples.len() / 2]);
        Self {
            median,
            spread: (samples[len - 1 - len / 4] - samples[len / 4]) / 2.0 / median,
        }
    }

    /// Shows a time, such as `12.3 ns ±2%`.
    pub fn as_time(self) -> String {
        let units = [(1.0, "s"), (1e-3, "ms"), (1e-6, "µs")];
        let (size, unit) = units
            .into_iter()
            .find(|(size, _)| self.median >= *size)
            .unwrap_or((1e-9, "ns"));
        self.show(self.median / size, unit)
    }

    /// Shows `value`, which follows from the median, with the spread.
    pub fn show(self, value: f64, unit: &str) -> String {
        format!("{value:.1} {unit} ±{:.0}%", self.spread * 100.0)
    }
}

/// Prints the first two lines of a Markdown table.
pub fn print_header(titles: &[&str]) {
    println!(
        "| {} |\n|{}",
        titles.join(" | "),
        "---|".repeat(titles.len())
    );
}
