//! A resource's record of the work that uses it.

use std::sync::atomic::Ordering;
use std::{iter, ptr};

use super::lane::{Lane, Point};
use crate::sync::{AtomicU64, OnceLock};

/// What work does to a resource. Writing includes reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Access {
    Read,
    Write,
}

/// The last use and last write on each lane, as a list that only grows.
///
/// A node's numbers are stored only under its queue's lock, so recording a use is a plain store and
/// queues that share a resource share no lock.
#[derive(Default)]
pub(crate) struct Usage {
    lane: OnceLock<&'static Lane>,
    next: OnceLock<Box<Usage>>,
    last_write: AtomicU64,
    last_use: OwnCacheLine,
}

/// Every launch stores its module's last use, while other queues read the rest of the node.
#[derive(Default)]
#[repr(align(64))]
struct OwnCacheLine(AtomicU64);

/// One lane's work on a resource. Serial 0 comes before all work, and so stands for "never".
#[derive(Clone, Copy)]
pub(crate) struct Visit<'a> {
    pub lane: &'static Lane,
    node: &'a Usage,
}

impl Visit<'_> {
    #[inline]
    pub fn last_write(self) -> Point {
        self.lane.at(self.node.last_write.load(Ordering::Acquire))
    }

    #[inline]
    pub fn last_use(self) -> Point {
        self.lane.at(self.node.last_use.0.load(Ordering::Acquire))
    }

    /// The work that must end before `access` may begin.
    #[inline]
    pub fn last_conflict(self, access: Access) -> Point {
        match access {
            Access::Read => self.last_write(),
            Access::Write => self.last_use(),
        }
    }
}

// Each queue that fails adds a node for good, so dropping them recursively could overflow the stack.
impl Drop for Usage {
    fn drop(&mut self) {
        let mut next = self.next.take();
        while let Some(mut node) = next {
            next = node.next.take();
        }
    }
}

impl Usage {
    #[inline]
    pub fn visits(&self) -> impl Iterator<Item = Visit<'_>> {
        iter::successors(Some(self), |node| node.next.get().map(Box::as_ref)).map_while(|node| {
            Some(Visit {
                lane: node.lane.get()?,
                node,
            })
        })
    }

    /// Whether work on `lane` can begin `access` with no regard for other lanes.
    #[inline(always)]
    pub fn is_clear_for(&self, lane: &Lane, access: Access) -> bool {
        self.next.get().is_none() && self.is_of(lane) || self.others_are_done(lane, access)
    }

    #[inline(never)]
    fn others_are_done(&self, lane: &Lane, access: Access) -> bool {
        self.visits().all(|visit| {
            ptr::eq(visit.lane, lane)
                || visit.last_conflict(access).has_ended() && visit.last_write().check().is_ok()
        })
    }

    #[inline(always)]
    fn is_of(&self, lane: &Lane) -> bool {
        self.lane.get().is_some_and(|own| ptr::eq(*own, lane))
    }

    /// The node of `lane`, which is added if there is none.
    #[inline(never)]
    fn node_of(&self, lane: &'static Lane) -> &Self {
        let mut node = self;
        while !ptr::eq(*node.lane.get_or_init(|| lane), lane) {
            node = node.next.get_or_init(Box::default);
        }
        node
    }

    /// The caller holds the lock of `point`'s queue.
    #[inline(always)]
    pub fn record(&self, point: Point, access: Access) {
        let node = if self.is_of(point.lane) {
            self
        } else {
            self.node_of(point.lane)
        };
        node.last_use.0.store(point.serial, Ordering::Release);
        if access == Access::Write {
            node.last_write.store(point.serial, Ordering::Release);
        }
    }

    /// Forgets an idle resource's past, so that a failed write does not taint its next owner.
    #[inline]
    pub fn clear(&self) {
        self.visits()
            .for_each(|visit| visit.node.last_write.store(0, Ordering::Release));
    }
}
