//! Commands that are unordered unless something orders them, on the engine's in-order queues.

use crate::engine::{Clock, QueueId, State};

/// The engine's queues for one agent's copies, or one AQL queue's kernels.
#[derive(Default)]
pub(super) struct Lanes(Vec<QueueId>);

impl Lanes {
    /// A lane that puts a command after nothing but `after`, which it must follow anyway.
    pub fn pick(&mut self, state: &mut State, device: usize, after: &Clock) -> QueueId {
        let free = self
            .0
            .iter()
            .copied()
            .find(|&lane| state.work.is_drained_by(lane, after));
        free.unwrap_or_else(|| {
            let lane = state.work.open(device);
            self.0.push(lane);
            lane
        })
    }

    pub fn discard(&mut self, state: &mut State) {
        self.0.drain(..).for_each(|lane| state.work.discard(lane));
    }
}
