//! Closes dropped queues without waiting for a signal that the dropping thread may have yet to set.
//!
//! Say queue A waits for the user's signal, and queue B is dropped. B may be behind A: through a
//! buffer, or unseen, through an engine that they share. So B's drop cannot wait. Neither may it set
//! the signal, which would start A's work early. B is kept instead, and a later drop of a queue
//! closes it: at the latest A's.

use std::mem;
use std::sync::{Arc, Mutex, Weak};

use super::timeline::Timeline;
use crate::backend::Gate;
use crate::cleanup;
use crate::sync::lock;

/// One context's waits for the user, and the dropped queues that may be behind them.
#[derive(Default)]
pub(crate) struct Gates(Mutex<State>);

#[derive(Default)]
struct State {
    /// Each has the id of its queue, which is not dropped yet, and holds it until it has passed it.
    gates: Vec<(u64, Weak<dyn Gate>)>,
    dropped: Vec<Arc<Timeline>>,
}

impl State {
    fn any_is_shut(&self) -> bool {
        let mut gates = self.gates.iter().filter_map(|(_, gate)| gate.upgrade());
        gates.any(|gate| gate.is_shut())
    }
}

impl Gates {
    pub fn add(&self, queue: &Timeline, gate: &Arc<dyn Gate>) {
        let gates = &mut lock(&self.0).gates;
        gates.retain(|(_, gate)| gate.strong_count() > 0);
        gates.push((queue.id, Arc::downgrade(gate)));
    }

    /// Opens the gates of a dropped queue. Then closes it, and those that were kept earlier.
    pub fn close_queue(&self, queue: Arc<Timeline>) {
        let mut state = lock(&self.0);
        let own = Vec::from_iter(state.gates.extract_if(.., |(id, _)| *id == queue.id));
        let earlier = mem::take(&mut state.dropped);
        drop(state);
        (own.iter().filter_map(|(_, gate)| gate.upgrade())).for_each(|gate| gate.open());
        self.close_or_keep(queue);
        for queue in earlier {
            cleanup::unrelated(|| self.close_or_keep(queue));
        }
    }

    fn close_or_keep(&self, queue: Arc<Timeline>) {
        let was_lost = queue.health.is_lost();
        let may_block = lock(&self.0).any_is_shut();
        if may_block && !queue.is_known_idle() && !queue.health.is_lost() {
            // Asked again under the lock, so that the drop of the gate's queue finds this one.
            let mut state = lock(&self.0);
            if state.any_is_shut() {
                return state.dropped.push(queue);
            }
        }
        let closed = queue.close();
        if !was_lost {
            queue.health.note_cleanup(closed);
        }
    }
}
