//! Keeps the runtime's own queue of copies from filling up.
//!
//! ROCr makes a copy that names one agent twice with a kernel, on a queue of 64 packets that the
//! process shares. When that is full it spins, and after a fault it would spin for ever. So we do
//! the waiting, in a way that notices the fault.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, Weak};

use offload_core::backend::{Purpose, lock};

use crate::Result;
use crate::progress::QueueProgress;

/// Each takes two packets. The rest are left for the runtime's loader.
const MOST_PENDING: usize = 28;

/// For each of the newest such copies, oldest first, its queue and the step that ends it.
type Copies = VecDeque<(Weak<QueueProgress>, u64)>;

/// The copies of all contexts on one agent that may still be in that queue.
#[derive(Default)]
pub(crate) struct CopyBacklog(Mutex<Copies>);

impl CopyBacklog {
    /// Blocks until the runtime can take one more copy at once, or the agent is lost.
    pub fn wait_for_room(&self) -> Result<Vacancy<'_>> {
        let mut copies = lock(&self.0);
        // A queue that is gone has either finished its work or lost the agent.
        if copies.len() == MOST_PENDING
            && let Some((queue, step)) = copies.pop_front()
            && let Some(queue) = queue.upgrade()
        {
            queue.wait(step, Purpose::Tracking)?;
        }
        Ok(Vacancy(copies))
    }
}

/// Room for one copy, which nobody else can take.
pub(crate) struct Vacancy<'a>(MutexGuard<'a, Copies>);

impl Vacancy<'_> {
    /// Gives the room to the copy that the newest step of `queue` ends.
    pub fn fill(mut self, queue: &Arc<QueueProgress>) {
        self.0.push_back((Arc::downgrade(queue), queue.queued()));
    }
}
