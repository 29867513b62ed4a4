//! Closes dropped queues without waiting for a signal that the dropping thread may have yet to set.
//!
//! Say queue A waits for the user's signal, and queue B is dropped. B may be behind A: through a
//! buffer, or unseen, through an engine that they share. So B's drop cannot wait. Neither may it set
//! the signal, which would start A's work early. B is kept instead, and a later drop of a queue
//! closes it: at the latest A's.

use std::mem;
use std::sync::{Arc, Mutex, Weak};

use super::lane::Point;
use super::timeline::Timeline;
use crate::backend::Gate;
use crate::cleanup;
use crate::sync::lock;

/// One context's waits for the user, and the dropped queues that may be behind them.
#[derive(Default)]
pub(crate) struct Gates {
    state: Mutex<State>,
    /// Each callback has a clone until it has ended.
    callbacks: Arc<()>,
}

#[derive(Default)]
struct State {
    /// Each has its place in its queue, which is not dropped yet, and holds it until it has passed it.
    gates: Vec<(Point, Weak<dyn Gate>)>,
    dropped: Vec<Arc<Timeline>>,
}

/// The gate, unless its queue is known to have passed it: the user may then destroy its handle.
fn pending((point, gate): &(Point, Weak<dyn Gate>)) -> Option<Arc<dyn Gate>> {
    gate.upgrade().filter(|_| !point.has_ended())
}

impl State {
    fn any_is_shut(&self) -> bool {
        (self.gates.iter().filter_map(pending)).any(|gate| gate.is_shut())
    }
}

impl Gates {
    fn any_is_shut(&self) -> bool {
        lock(&self.state).any_is_shut()
    }

    /// Whether a queue may be waiting for the user: at a gate, or in a callback.
    pub fn may_wait_for_user(&self) -> bool {
        Arc::strong_count(&self.callbacks) > 1 || self.any_is_shut()
    }

    /// Counts a callback as pending until the result is dropped.
    pub fn count_callback(&self) -> Arc<()> {
        Arc::clone(&self.callbacks)
    }

    pub fn add(&self, point: Point, gate: &Arc<dyn Gate>) {
        let gates = &mut lock(&self.state).gates;
        gates.retain(|(_, gate)| gate.strong_count() > 0);
        gates.push((point, Arc::downgrade(gate)));
    }

    /// Opens the gates of a dropped queue. Then closes it, and those that were kept earlier.
    pub fn close_queue(&self, queue: Arc<Timeline>, may_keep: bool) {
        let mut state = lock(&self.state);
        let own =
            Vec::from_iter((state.gates).extract_if(.., |(point, _)| point.is_on(queue.lane)));
        let earlier = mem::take(&mut state.dropped);
        drop(state);
        own.iter().filter_map(pending).for_each(|gate| gate.open());
        self.close_or_keep(queue, may_keep);
        for queue in earlier {
            cleanup::unrelated(|| self.close_or_keep(queue, true));
        }
    }

    fn close_or_keep(&self, queue: Arc<Timeline>, may_keep: bool) {
        let was_lost = queue.health.is_lost();
        let may_block = self.any_is_shut();
        if may_keep && may_block && !queue.is_known_idle() && !queue.health.is_lost() {
            // Asked again under the lock, so that the drop of the gate's queue finds this one.
            let mut state = lock(&self.state);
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
