//! Lets a queue's allocations have the memory that was dropped while busy on that queue alone.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{Held, InFlight, Timeline};
use crate::MemoryKind;
use crate::context::SharedContext;
use crate::sync::MutexGuard;
use crate::tracking::lane::Point;
use crate::tracking::resource::{Block, Release, Resource};

/// A queue's newest deferred drops, with its `in_flight` locked.
pub(crate) struct Reusable<'a> {
    timeline: &'a Timeline,
    context: &'a Arc<SharedContext>,
    in_flight: MutexGuard<'a, InFlight>,
    newest: usize,
}

impl Timeline {
    /// A hint that spares most allocations the lock.
    #[inline]
    pub fn may_have_reusable(&self) -> bool {
        self.has_deferred.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn reusable<'a>(&'a self, context: &'a Arc<SharedContext>, newest: usize) -> Reusable<'a> {
        let in_flight = self.in_flight();
        if in_flight.held_bytes == 0 {
            self.has_deferred.store(false, Ordering::Relaxed);
        }
        Reusable {
            timeline: self,
            context,
            in_flight,
            newest,
        }
    }
}

impl Reusable<'_> {
    /// The blocks of the context's device pool that no other queue uses, newest first, each with
    /// its index. Only a last handle is deferred, so no work can be added to them.
    #[inline]
    pub fn blocks(&self) -> impl Iterator<Item = (usize, &Block)> {
        let held = self.in_flight.held.iter().enumerate().rev();
        held.take(self.newest).filter_map(|(index, (_, held))| {
            let Held::Resource(resource) = held else {
                return None;
            };
            let block = resource.block();
            let is_reusable = matches!(block.release, Release::Pool(_))
                && block.kind == MemoryKind::Device
                && Arc::ptr_eq(resource.context(), self.context)
                && block.usage.is_pending_only_on(self.timeline.lane);
            is_reusable.then_some((index, block))
        })
    }

    /// Takes one of the [`blocks`](Self::blocks), with the last work that uses it.
    #[inline]
    pub fn remove(&mut self, index: usize) -> Option<(Point, Resource)> {
        let in_flight = &mut *self.in_flight;
        let (serial, Held::Resource(resource)) = in_flight.held.remove(index)? else {
            return None;
        };
        in_flight.held_bytes -= resource.block().bytes;
        in_flight.added_since_poll = in_flight.added_since_poll.saturating_sub(1);
        Some((self.timeline.lane.at(serial), resource))
    }

    /// Puts back what is left of a block that was removed with `point`.
    pub fn insert(&mut self, point: Point, rest: Resource) {
        self.in_flight.hold(point.serial, Held::Resource(rest));
    }
}
