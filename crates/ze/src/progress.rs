//! How far a list is known to have come, and when the host learned of it.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use offload_core::backend::lock;

/// When the host first knew that a command had ended.
pub(crate) type EndTime = Arc<OnceLock<Instant>>;

/// How many of a list's commands are known to have ended. Its signals share the count.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ended(Arc<Shared>);

#[derive(Debug, Default)]
struct Shared {
    commands: AtomicU64,
    /// Spares a list that takes no timestamps the lock.
    is_timed: AtomicBool,
    /// The numbers of the commands whose end is to be timed, in rising order.
    timed: Mutex<VecDeque<(u64, EndTime)>>,
}

impl Ended {
    pub fn get(&self) -> u64 {
        self.0.commands.load(Ordering::Acquire)
    }

    pub fn raise_to(&self, commands: u64) {
        self.0.commands.fetch_max(commands, Ordering::Release);
        if self.0.is_timed.load(Ordering::Relaxed) {
            let mut timed = lock(&self.0.timed);
            let passed = timed.partition_point(|(command, _)| *command <= commands);
            for (_, end) in timed.drain(..passed) {
                end.get_or_init(Instant::now);
            }
        }
    }

    /// Has `end` set when the count reaches `command`, which is the list's newest.
    pub fn time(&self, command: u64, end: EndTime) {
        lock(&self.0.timed).push_back((command, end));
        self.0.is_timed.store(true, Ordering::Relaxed);
    }
}
