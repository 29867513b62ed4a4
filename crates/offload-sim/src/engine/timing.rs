//! Simulated time: how long commands take, and when a device's engines are free for them.
//!
//! Commands run late and in the order of the waits, but get the times that they would have had on a
//! device that starts each as soon as it can.

use std::collections::{BTreeMap, VecDeque};

/// In nanoseconds, as all times are. Signals, barriers and the like take this long, and no engine.
const BOOKKEEPING: u64 = 100;
const START_UP: u64 = 2000;
const PER_ITEM: u64 = 1;
const BYTES_PER_NANOSECOND: u64 = 16;
/// A transfer up to this size needs no engine, as a timestamp does not.
const INLINE_BYTES: u64 = 64;
/// How many end times a queue remembers, and how many busy spells an engine does.
pub(super) const REMEMBERED: usize = 1024;

/// Each device has one of each, which runs one command at a time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Engine {
    Compute,
    Copy,
}

/// What a command needs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Cost {
    engine: Option<Engine>,
    duration: u64,
}

impl Cost {
    pub const BOOKKEEPING: Self = Self {
        engine: None,
        duration: BOOKKEEPING,
    };

    pub fn of_kernel(items: u64) -> Self {
        Self {
            engine: Some(Engine::Compute),
            duration: START_UP + items.min(u32::MAX.into()) * PER_ITEM,
        }
    }

    pub fn of_transfer(engine: Engine, bytes: u64) -> Self {
        Self {
            engine: (bytes > INLINE_BYTES).then_some(engine),
            duration: START_UP + bytes / BYTES_PER_NANOSECOND,
        }
    }
}

/// When the engines of each device are busy: the start of each spell, by its end.
#[derive(Default)]
pub(super) struct Engines(BTreeMap<(usize, Engine), BTreeMap<u64, u64>>);

impl Engines {
    /// The start and the end of a command that is ready at `ready`, in the first gap that it fits.
    pub fn plan(&self, device: usize, cost: Cost, ready: u64) -> [u64; 2] {
        let spells = (cost.engine).and_then(|engine| self.0.get(&(device, engine)));
        let mut start = ready;
        for (&end, &begin) in spells.iter().flat_map(|spells| spells.range(ready + 1..)) {
            if start + cost.duration <= begin {
                break;
            }
            start = end;
        }
        [start, start + cost.duration]
    }

    pub fn book(&mut self, device: usize, cost: Cost, [start, end]: [u64; 2]) {
        if let Some(engine) = cost.engine {
            let spells = self.0.entry((device, engine)).or_default();
            let start = spells.remove(&start).unwrap_or(start);
            spells.insert(end, start);
            if spells.len() > REMEMBERED {
                spells.pop_first();
            }
        }
    }
}

/// When the latest commands of a queue ended, oldest first.
#[derive(Default)]
pub(super) struct EndTimes(VecDeque<u64>);

impl EndTimes {
    pub fn push(&mut self, end: u64) {
        if self.0.len() == REMEMBERED {
            self.0.pop_front();
        }
        self.0.push_back(end);
    }

    /// The end of the command that has `later` ones after it, or of the oldest that is remembered.
    pub fn before(&self, later: u64) -> u64 {
        let index = (self.0.len() as u64).saturating_sub(later + 1);
        self.0.get(index as usize).copied().unwrap_or(0)
    }
}
