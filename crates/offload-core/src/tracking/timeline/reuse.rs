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
        self.lane.has_deferred.load(Ordering::Relaxed)
    }

    #[inline]
    pub fn reusable<'a>(&'a self, context: &'a Arc<SharedContext>, newest: usize) -> Reusable<'a> {
        let in_flight = self.in_flight();
        if in_flight.held_bytes == 0 {
            self.lane.has_deferred.store(false, Ordering::Relaxed);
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
        (held.take(self.newest))
            .filter_map(|(index, (_, held))| Some((index, self.block_in(held)?)))
    }

    #[inline(always)]
    fn block_in<'a>(&self, held: &'a Held) -> Option<&'a Block> {
        let Held::Resource(resource) = held else {
            return None;
        };
        let block = resource.block();
        let is_reusable = matches!(block.release, Release::Pool(_))
            && block.kind == MemoryKind::Device
            && Arc::ptr_eq(resource.context(), self.context)
            && block.usage.is_pending_only_on(self.timeline.lane);
        is_reusable.then_some(block)
    }

    /// Takes the newest of the [`blocks`](Self::blocks) that `fits`, for a new owner.
    #[inline(always)]
    pub fn take(mut self, fits: impl Fn(&Block) -> bool) -> Option<Resource> {
        let held = &self.in_flight.held;
        let mut index = held.len().checked_sub(1)?;
        while !self.block_in(&held[index].1).is_some_and(&fits) {
            index = (index.checked_sub(1)).filter(|index| held.len() - index <= self.newest)?;
        }
        let (_, resource) = self.remove(index)?;
        let reuses = &self.timeline.reuses;
        reuses.store(reuses.load(Ordering::Relaxed) + 1, Ordering::Relaxed);
        Some(resource.renew())
    }

    /// Takes one of the [`blocks`](Self::blocks), with the last work that uses it.
    #[inline(always)]
    pub fn remove(&mut self, index: usize) -> Option<(Point, Resource)> {
        let in_flight = &mut *self.in_flight;
        let removed = match index + 1 == in_flight.held.len() {
            true => in_flight.held.pop_back(),
            false => in_flight.held.remove(index),
        };
        let (serial, Held::Resource(resource)) = removed? else {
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
