//! The order among the commands of one command queue or immediate list.
//!
//! Level Zero orders little, and the engine's queues order everything. So commands are spread over
//! *tracks*: a command joins a track only if it must follow all that is on it anyway. An in-order
//! list needs one track, and so does a list with a barrier after each command.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::status::Result;
use crate::engine::work::{Readiness, Work};
use crate::engine::{Call, Clock, Code, Handle, QueueId, State};

#[derive(Default)]
pub(super) struct Order {
    /// The most recently used comes first. A wait runs them in this order, so commands with no order
    /// between them run backwards.
    tracks: Vec<QueueId>,
    /// What every later command follows.
    pub floor: Clock,
    /// The commands that may write host memory, and that no event has flushed.
    pub unflushed: Clock,
}

/// By the handle of the queue or list.
#[derive(Default)]
struct Orders(BTreeMap<Handle, Order>);

impl Order {
    /// The track for a command that follows `after`.
    pub fn place(&mut self, work: &mut Work, device: usize, after: &Clock) -> QueueId {
        let track = match self
            .tracks
            .iter()
            .position(|&track| work.follows(after, &work.clock(track)))
        {
            Some(index) => self.tracks.remove(index),
            None => work.open(device),
        };
        self.tracks.insert(0, track);
        work.push_wait(track, after);
        track
    }

    pub fn everything(&self, work: &Work) -> Clock {
        let mut all = Clock::default();
        self.tracks
            .iter()
            .for_each(|&track| all.join(&work.clock(track)));
        all
    }
}

pub(super) fn with<T>(
    state: &mut State,
    owner: Handle,
    run: impl FnOnce(&mut State, &mut Order) -> T,
) -> T {
    let mut order = state
        .driver::<Orders>()
        .0
        .remove(&owner)
        .unwrap_or_default();
    let result = run(state, &mut order);
    state.driver::<Orders>().0.insert(owner, order);
    result
}

/// Everything that `owner` has submitted.
pub(super) fn everything(state: &mut State, owner: Handle) -> Clock {
    with(state, owner, |state, order| order.everything(&state.work))
}

/// Ends a submission: waits for it in synchronous mode, and otherwise keeps the backlog bounded.
pub(super) fn submitted(call: &mut Call, owner: Handle, synchronous: bool) -> Result {
    if synchronous {
        return synchronize(call, owner, u64::MAX);
    }
    if let Some(track) = with(call, owner, |_, order| order.tracks.first().copied()) {
        call.make_room(track);
    }
    Ok(())
}

pub(super) fn synchronize(call: &mut Call, owner: Handle, timeout: u64) -> Result {
    let all = everything(call, owner);
    wait_until(call, timeout, |call| call.readiness(&all))
}

pub(super) fn wait_failed(state: &mut State, owner: Handle) {
    let all = everything(state, owner);
    state.wait_failed(&all);
}

/// Destroys a queue or a list, which must be idle.
pub(super) fn destroy(state: &mut State, owner: Handle) {
    state.check_idle(owner, &Clock::default());
    let order = state
        .driver::<Orders>()
        .0
        .remove(&owner)
        .unwrap_or_default();
    order
        .tracks
        .into_iter()
        .for_each(|track| state.work.close(track));
    state.destroy(owner);
}

/// Waits for up to `timeout` nanoseconds. Zero is a poll, and `u64::MAX` has no end.
pub(super) fn wait_until(
    call: &mut Call,
    timeout: u64,
    condition: impl FnMut(&mut Call) -> std::result::Result<Readiness, Code>,
) -> Result {
    Ok(match timeout {
        0 => call.poll_until(condition),
        u64::MAX => call.wait_until(None, condition),
        _ => call.wait_until(
            Instant::now().checked_add(Duration::from_nanos(timeout)),
            condition,
        ),
    }?)
}
