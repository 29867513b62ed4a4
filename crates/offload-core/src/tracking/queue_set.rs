//! The queues that may hold deferred drops of a context's memory.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use super::timeline::Timeline;

/// How many queues an allocation polls, so that it costs no more when there are thousands.
const QUEUES_PER_TURN: usize = 16;

/// Queues by their [`Timeline::id`].
#[derive(Default)]
pub(crate) struct QueueSet {
    queues: BTreeMap<u64, Weak<Timeline>>,
    /// Those that hold so much that they cannot wait for their turn.
    overfull: BTreeMap<u64, Weak<Timeline>>,
    next_turn: u64,
    /// Twice what the last pruning left, so that pruning takes constant time per queue.
    prune_at: usize,
}

impl QueueSet {
    pub fn add(&mut self, queue: &Arc<Timeline>) {
        if self.queues.len() >= self.prune_at {
            self.queues.retain(|_, known| known.strong_count() > 0);
            self.overfull.retain(|_, known| known.strong_count() > 0);
            self.prune_at = 2 * self.queues.len() + 1;
        }
        self.queues.insert(queue.id, Arc::downgrade(queue));
    }

    pub fn set_overfull(&mut self, queue: &Arc<Timeline>) {
        self.overfull.insert(queue.id, Arc::downgrade(queue));
    }

    pub fn unset_overfull(&mut self, queue: &Timeline) {
        self.overfull.remove(&queue.id);
    }

    pub fn all(&self) -> Vec<Arc<Timeline>> {
        self.queues.values().filter_map(Weak::upgrade).collect()
    }

    /// All the queues if they are few. Otherwise the overfull ones, and the next few in turn.
    pub fn take_turn(&mut self) -> Vec<Arc<Timeline>> {
        if self.queues.len() <= QUEUES_PER_TURN {
            return self.all();
        }
        self.overfull.retain(|_, known| known.strong_count() > 0);
        let mut due = Vec::from_iter(self.overfull.values().filter_map(Weak::upgrade));
        let in_turn = (self.queues.range(self.next_turn..)).chain(&self.queues);
        let mut dropped = Vec::new();
        for (&id, queue) in in_turn.take(QUEUES_PER_TURN) {
            self.next_turn = id + 1;
            match queue.upgrade() {
                Some(queue) => due.push(queue),
                None => dropped.push(id),
            }
        }
        dropped.iter().for_each(|id| _ = self.queues.remove(id));
        due
    }
}
