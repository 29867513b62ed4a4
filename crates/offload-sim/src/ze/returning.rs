//! Waits that have succeeded, but that may not have returned to their threads yet.
//!
//! A wait ends here a moment before the application can act on it. If another thread's wait fails in
//! that moment, the application is right to leak what the work uses. Only the first thread's next call
//! shows that the moment is over.

use std::collections::BTreeMap;

use crate::engine::{Clock, Point, State};

#[derive(Default)]
struct Returning {
    by_thread: BTreeMap<libc::pthread_t, Clock>,
    /// No command at all.
    nothing: Option<Point>,
}

pub(super) fn this_thread() -> libc::pthread_t {
    // SAFETY: `pthread_self` has no preconditions.
    unsafe { libc::pthread_self() }
}

/// Notes that this thread's wait for `clock` is succeeding, and gives what the engine is to observe.
///
/// That is the same work, so all that it uses may be freed. But the engine ends its doubt only about
/// a clock's first point, so this one starts with an empty point.
pub(super) fn succeeding(state: &mut State, clock: Clock) -> Clock {
    let nothing = state.driver::<Returning>().nothing.unwrap_or_else(|| {
        let queue = state.work.open(0);
        state.work.close(queue);
        Point { queue, count: 0 }
    });
    let mut observed = Clock::default();
    observed.add(nothing);
    observed.join(&clock);
    let returning = state.driver::<Returning>();
    returning.nothing = Some(nothing);
    returning.by_thread.insert(this_thread(), clock);
    observed
}

/// Runs at the start of each call.
pub(super) fn has_returned(state: &mut State) {
    if let Some(clock) = state.driver::<Returning>().by_thread.remove(&this_thread()) {
        state.observe(&clock);
    }
}
