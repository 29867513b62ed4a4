//! What the application has called.

use std::collections::{BTreeMap, BTreeSet};

/// How many calls the log keeps.
pub(crate) const LOG_LENGTH: usize = 16384;

/// The driver calls made up to some moment, under the names of their exported symbols.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Calls {
    pub(crate) counts: BTreeMap<String, u64>,
    pub(crate) log: Vec<String>,
    pub(crate) made_to_fail: BTreeSet<String>,
}

impl Calls {
    /// How many calls there were.
    pub fn total(&self) -> u64 {
        self.counts.values().sum()
    }

    /// How often `function` was called. A name with no version suffix counts every version.
    pub fn count(&self, function: &str) -> u64 {
        let matching = self
            .counts
            .iter()
            .filter(|(symbol, _)| names_function(function, symbol));
        matching.map(|(_, count)| count).sum()
    }

    /// How often each function was called.
    pub fn by_name(&self) -> &BTreeMap<String, u64> {
        &self.counts
    }

    /// The last 16,384 calls, oldest first.
    pub fn in_order(&self) -> &[String] {
        &self.log
    }

    /// The functions that a fault has struck.
    pub fn made_to_fail(&self) -> &BTreeSet<String> {
        &self.made_to_fail
    }

    /// The calls made after `earlier` was taken. [`made_to_fail`](Self::made_to_fail) is unchanged.
    #[must_use]
    pub fn since(mut self, earlier: &Self) -> Self {
        self.counts.retain(|name, count| {
            *count = count.saturating_sub(earlier.counts.get(name).copied().unwrap_or(0));
            *count > 0
        });
        self.log
            .drain(..self.log.len().saturating_sub(self.total() as usize));
        self
    }

    pub(crate) fn encode(&self) -> String {
        let counts = self
            .counts
            .iter()
            .map(|(name, count)| format!("calls\t{name}\t{count}\n"));
        let failed = self
            .made_to_fail
            .iter()
            .map(|name| format!("failed\t{name}\n"));
        counts
            .chain(failed)
            .chain([format!("log\t{}\n", self.log.join(" "))])
            .collect()
    }

    /// Skips the lines that are not its own.
    pub(crate) fn decode(text: &str) -> Option<Self> {
        let mut calls = Self::default();
        for line in text.lines() {
            match *line.split('\t').collect::<Vec<_>>() {
                ["calls", name, count] => _ = calls.counts.insert(name.into(), count.parse().ok()?),
                ["failed", name] => _ = calls.made_to_fail.insert(name.into()),
                ["log", names] => calls.log = names.split_whitespace().map(Into::into).collect(),
                _ => {}
            }
        }
        Some(calls)
    }
}

/// Whether `name` is `symbol`, or `symbol` without a suffix such as `_v2`.
pub(crate) fn names_function(name: &str, symbol: &str) -> bool {
    let is_version = |suffix: &str| {
        suffix
            .strip_prefix("_v")
            .is_some_and(|n| n.parse::<u8>().is_ok())
    };
    symbol
        .strip_prefix(name)
        .is_some_and(|suffix| suffix.is_empty() || is_version(suffix))
}
