//! Deferred drops: keeps what was dropped while busy until its work is done, and bounds how much that is.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Held, InFlight, Timeline};
use crate::sync::{lock, try_lock};
use crate::tracking::lane::Point;
use crate::tracking::resource::Resource;
use crate::{Result, cleanup};

/// A queue that nobody waits for is polled each time this many more things are held for it.
const POLL_INTERVAL: usize = 64;
/// With more things than this held for a queue, whoever adds work waits for the device to catch up.
const MAX_DEFERRED_DROPS: usize = 4096;

impl InFlight {
    pub(super) fn needs_housekeeping(&self) -> bool {
        self.added_since_poll >= POLL_INTERVAL
            || self.is_overfull(usize::MAX)
            || !self.has_room_for_markers()
    }

    /// Markers that only save time must never be the reason that the host is made to wait.
    pub(super) fn has_room_for_markers(&self) -> bool {
        self.markers.len() < MAX_DEFERRED_DROPS / 2
    }

    #[inline]
    fn is_overfull(&self, max_bytes: usize) -> bool {
        self.held.len() > MAX_DEFERRED_DROPS || self.held_bytes > max_bytes
    }
}

impl Point {
    /// Does what [`Timeline::defer_drop`] would, if that takes only the lane's lock: the queue is of
    /// the resource's context, and needs no housekeeping. Otherwise it returns the resource.
    #[inline(always)]
    pub(crate) fn try_defer_drop(self, resource: Resource) -> Option<Resource> {
        let (context, mut in_flight) = (resource.context(), lock(&self.lane.in_flight));
        let room = (context.max_deferred_bytes()).checked_sub(resource.block().bytes);
        // While the work has not ended, the lane cannot have passed to another queue.
        if self.has_ended()
            || in_flight.closed
            || in_flight.context != Arc::as_ptr(&context.health).addr()
            || in_flight.added_since_poll + 1 >= POLL_INTERVAL
            || room.is_none_or(|room| in_flight.is_overfull(room))
        {
            return Some(resource);
        }
        in_flight.hold(self.serial, Held::Resource(resource));
        self.lane.has_deferred.store(true, Ordering::Relaxed);
        None
    }
}

impl Timeline {
    pub fn is_overfull(&self, max_bytes: usize) -> bool {
        self.in_flight().is_overfull(max_bytes)
    }

    /// Keeps `resource` alive until the work at `serial` has ended.
    pub fn defer_drop(self: &Arc<Self>, serial: u64, resource: Resource) {
        let mut in_flight = self.in_flight();
        if self.lane.at(serial).has_ended() {
            drop(in_flight);
            drop(resource);
        } else if in_flight.closed {
            drop(in_flight);
            resource.abandon();
        } else {
            let context = resource.context();
            let room = (context.max_deferred_bytes()).checked_sub(resource.block().bytes);
            if room.is_none_or(|room| in_flight.is_overfull(room)) {
                lock(&context.queue_set).set_overfull(self);
            }
            in_flight.hold(serial, Held::Resource(resource));
            self.lane.has_deferred.store(true, Ordering::Relaxed);
            let due = in_flight.added_since_poll >= POLL_INTERVAL;
            drop(in_flight);
            if due {
                self.release_finished();
            }
        }
    }

    /// Polls if many things have piled up since the last time.
    pub(super) fn poll_if_due(&self) {
        if self.in_flight().added_since_poll >= POLL_INTERVAL {
            self.release_finished();
        }
    }

    /// Releases what the device has finished with. Never blocks.
    pub fn release_finished(&self) {
        {
            let mut in_flight = self.in_flight();
            in_flight.added_since_poll = 0;
            if in_flight.held.is_empty() && in_flight.markers.is_empty() {
                return;
            }
        }
        self.run_housekeeping(|| {
            self.poll()?;
            // A poll leaves what would call the driver. And another thread can see work end before
            // whoever added it has listed what it needs.
            self.complete(self.lane.completed());
            // A queue that never drains shows its progress only through markers. If someone is
            // adding work right now, a later call adds the marker.
            let newest_held = self.in_flight().held.back().map(|(serial, _)| *serial);
            if let Some(serial) = newest_held
                && let Some(submit_state) = try_lock(&self.submit_state)
            {
                self.marker_through(submit_state, serial)?;
            }
            Ok(())
        });
    }

    /// Polls, and returns whether all work is known to have ended. Never blocks.
    pub fn is_known_idle(&self) -> bool {
        self.run_housekeeping(|| self.poll().map(drop));
        self.newest().has_ended()
    }

    /// Bounds what is held for this queue, by waiting for half of it if the host has run far ahead.
    pub fn apply_backpressure(&self, max_bytes: usize) {
        self.poll_if_due();
        let in_flight = self.in_flight();
        let middle = if in_flight.is_overfull(max_bytes) {
            in_flight
                .held
                .get((in_flight.held.len() - 1) / 2)
                .map(|(serial, _)| *serial)
        } else {
            in_flight
                .markers
                .get(MAX_DEFERRED_DROPS)
                .and(in_flight.markers.get(MAX_DEFERRED_DROPS / 2))
                .map(|(at, _)| *at)
        };
        drop(in_flight);
        if let Some(serial) = middle {
            self.run_housekeeping(|| self.wait(serial));
        }
    }

    /// Waits until no drop is deferred here and no free is queued. Returns whether any was deferred.
    pub fn release_deferred_memory(&self) -> bool {
        let in_flight = self.in_flight();
        // A graph or a module has no size of its own, but may be all that holds on to memory.
        let newest = in_flight
            .held
            .iter()
            .rfind(|(_, held)| matches!(held, Held::Resource(_)))
            .map(|(at, _)| *at);
        let frees_in_order = in_flight.frees_in_order && !in_flight.closed;
        drop(in_flight);
        if let Some(serial) = newest {
            self.run_housekeeping(|| self.wait(serial).map(|()| self.complete(serial)));
        }
        if frees_in_order {
            self.run_housekeeping(|| self.wait_idle().map(drop));
        }
        newest.is_some()
    }

    /// Notes that the driver's queue may hold frees, which have no serial.
    pub fn expect_frees_in_order(&self) {
        self.in_flight().frees_in_order = true;
    }

    /// Runs housekeeping. Its failure is kept on the context, and never fails the caller.
    pub(super) fn run_housekeeping(&self, task: impl FnOnce() -> Result<()>) {
        let was_lost = self.health.is_lost();
        if let Err(failure) = cleanup::unrelated(task)
            && !was_lost
        {
            self.health.keep(failure);
        }
    }
}
