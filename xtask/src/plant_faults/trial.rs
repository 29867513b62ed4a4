//! Looks for a test that catches one fault.

use std::collections::HashMap;
use std::time::Duration;

use super::fault::Fault;
use super::suite::{Outcome, Suite, Test};

/// A test has hung once it has taken this much longer than five times its usual time.
const GRACE: Duration = Duration::from_secs(2);
/// Differences in cost well below this say nothing about a test.
const START_UP: Duration = Duration::from_millis(40);

pub enum Verdict {
    /// By the test of this name.
    Caught(String),
    Survived {
        tried: usize,
        reaching: usize,
    },
}

/// Runs the tests that reach `fault`, starting with those named in `hints`, for at most `budget`.
pub fn run(
    suite: &Suite,
    fault: &Fault,
    hints: &[&str],
    budget: Duration,
) -> anyhow::Result<Verdict> {
    let tests = candidates(suite, fault, hints);
    let (mut tried, mut spent) = (0, Duration::ZERO);
    while let Some(test) = tests.get(tried).filter(|_| spent < budget) {
        if catches(suite, test, fault)? {
            return Ok(Verdict::Caught(test.name.clone()));
        }
        (tried, spent) = (tried + 1, spent + test.cost);
    }
    Ok(Verdict::Survived {
        tried,
        reaching: tests.len(),
    })
}

/// Quickest first. One scenario on many backends mostly gives one answer, so each further backend
/// counts as slower than the one before.
fn candidates<'a>(suite: &'a Suite, fault: &Fault, hints: &[&str]) -> Vec<&'a Test> {
    let mut tests = Vec::from_iter(
        suite
            .tests
            .iter()
            .filter(|test| test.reaches.contains(&fault.number)),
    );
    tests.sort_by_key(|test| test.cost);
    let mut siblings = HashMap::<&str, u32>::new();
    tests.sort_by_cached_key(|test| {
        let is_scenario = test.name.starts_with("offload-hazards/");
        let scenario = test.name.rsplit_once("::").filter(|_| is_scenario);
        let count = siblings
            .entry(scenario.map_or(&test.name, |(scenario, _)| scenario))
            .or_default();
        *count += 1;
        let rank = hints.iter().position(|hint| *hint == test.name);
        (
            rank.unwrap_or(usize::MAX),
            (test.cost + START_UP) * *count * *count,
        )
    });
    tests
}

/// Neither a flaky test nor a busy machine may pass for a catch.
fn catches(suite: &Suite, test: &Test, fault: &Fault) -> anyhow::Result<bool> {
    let mut limit = GRACE + 5 * test.duration;
    for _ in 0..3 {
        match suite.run(test, Some(fault), limit)? {
            Outcome::Passed => break,
            Outcome::Failed => return Ok(suite.run(test, Some(fault), limit)? != Outcome::Passed),
            Outcome::TimedOut if suite.run(test, None, limit / 4)? == Outcome::Passed => {
                return Ok(true);
            }
            Outcome::TimedOut => limit *= 4,
        }
    }
    Ok(false)
}
