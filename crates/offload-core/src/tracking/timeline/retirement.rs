//! Parks what was dropped while busy, and keeps that from piling up.

use std::sync::Arc;

use super::{Backlog, Held, Timeline};
use crate::sync::lock;
use crate::tracking::resource::Resource;
use crate::{Result, cleanup};

/// A queue that nobody waits for is polled each time this many more things are held for it.
const POLL_INTERVAL: usize = 64;
/// With more things than this held for a queue, whoever adds work waits for the device to catch up.
const MOST_HELD: usize = 4096;

impl Backlog {
    fn is_overfull(&self, most_bytes: usize) -> bool {
        self.held.len() > MOST_HELD || self.held_bytes > most_bytes
    }
}

impl Timeline {
    pub fn is_overfull(&self, most_bytes: usize) -> bool {
        self.backlog.lock().is_overfull(most_bytes)
    }

    /// Keeps `resource` alive until the work at `serial` has ended.
    pub fn park(self: &Arc<Self>, serial: u64, resource: Resource) {
        let mut backlog = self.backlog.lock();
        if self.lane.at(serial).has_ended() {
            drop(backlog);
            drop(resource);
        } else if backlog.closed {
            drop(backlog);
            resource.abandon();
        } else {
            let context = resource.context();
            let room = (context.most_parked_bytes()).checked_sub(resource.block().bytes);
            if room.is_none_or(|room| backlog.is_overfull(room)) {
                lock(&context.roster).set_overfull(self);
            }
            backlog.hold(serial, Held::Resource(resource));
            let due = backlog.added_since_poll >= POLL_INTERVAL;
            drop(backlog);
            if due {
                self.reap();
            }
        }
    }

    /// Polls if many things have piled up since the last time.
    pub(super) fn tidy(&self) {
        if self.backlog.lock().added_since_poll >= POLL_INTERVAL {
            self.reap();
        }
    }

    /// Releases what the device has finished with. Never blocks.
    pub fn reap(&self) {
        {
            let mut backlog = self.backlog.lock();
            backlog.added_since_poll = 0;
            if backlog.held.is_empty() && backlog.markers.is_empty() {
                return;
            }
        }
        self.in_passing(|| {
            self.poll()?;
            // Another thread can see work end before whoever added it has listed what it needs.
            self.complete(self.lane.completed());
            // A queue that never drains shows its progress only through markers. If someone is
            // adding work right now, a later call adds the marker.
            let newest_held = self.backlog.lock().held.back().map(|(serial, _)| *serial);
            if let Some(serial) = newest_held
                && let Some(intake) = self.intake.try_lock()
            {
                self.marker_through(intake, serial)?;
            }
            Ok(())
        });
    }

    /// Bounds what is held for this queue, by waiting for half of it if the host has run far ahead.
    pub fn keep_pace(&self, most_bytes: usize) {
        self.tidy();
        let backlog = self.backlog.lock();
        let middle = if backlog.is_overfull(most_bytes) {
            backlog
                .held
                .get((backlog.held.len() - 1) / 2)
                .map(|(serial, _)| *serial)
        } else {
            backlog
                .markers
                .get(MOST_HELD)
                .and(backlog.markers.get(MOST_HELD / 2))
                .map(|(at, _)| *at)
        };
        drop(backlog);
        if let Some(serial) = middle {
            self.in_passing(|| self.wait(serial));
        }
    }

    /// Waits until no memory is parked here or queued to be freed. Returns whether any was parked.
    pub fn release_parked_memory(&self) -> bool {
        let backlog = self.backlog.lock();
        // A graph or a module has no size of its own, but may be all that holds on to memory.
        let newest = backlog
            .held
            .iter()
            .rfind(|(_, held)| matches!(held, Held::Resource(_)))
            .map(|(at, _)| *at);
        let frees_in_order = backlog.frees_in_order && !backlog.closed;
        drop(backlog);
        if let Some(serial) = newest {
            self.in_passing(|| self.wait(serial));
        }
        if frees_in_order {
            self.in_passing(|| self.wait_idle().map(drop));
        }
        newest.is_some()
    }

    /// Notes that the driver's queue may hold frees, which have no serial.
    pub fn expect_frees_in_order(&self) {
        self.backlog.lock().frees_in_order = true;
    }

    /// Runs housekeeping. Its failure is kept on the context, and never fails the caller.
    fn in_passing(&self, chore: impl FnOnce() -> Result<()>) {
        let was_lost = self.health.is_lost();
        if let Err(failure) = cleanup::unrelated(chore)
            && !was_lost
        {
            self.health.keep(failure);
        }
    }
}
