//! Call counts and the call log.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::calls::{Calls, LOG_LENGTH};

#[derive(Debug, Default)]
pub(crate) struct History {
    pub total: u64,
    counts: BTreeMap<&'static str, u64>,
    recent: VecDeque<&'static str>,
    pub made_to_fail: BTreeSet<&'static str>,
}

impl History {
    pub fn record(&mut self, function: &'static str) {
        self.total += 1;
        *self.counts.entry(function).or_default() += 1;
        if self.recent.len() == LOG_LENGTH {
            self.recent.pop_front();
        }
        self.recent.push_back(function);
    }

    pub fn snapshot(&self) -> Calls {
        Calls {
            counts: self
                .counts
                .iter()
                .map(|(&name, &count)| (name.into(), count))
                .collect(),
            log: self.recent.iter().map(|&name| name.into()).collect(),
            made_to_fail: self.made_to_fail.iter().map(|&name| name.into()).collect(),
        }
    }
}
