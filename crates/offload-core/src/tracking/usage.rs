//! A resource's record of the work that uses it.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::{iter, ptr};

use super::lane::{Lane, Point};
use super::overflow::Overflow;
use crate::Result;
use crate::sync::{AtomicU64, OnceLock};

/// How many lanes a resource tracks without a lock. Each use looks at all of them.
const LISTED_LANES: usize = if cfg!(loom) { 2 } else { 16 };

/// How many uses get a marker after each crossing. Weights that cross once soon cost nothing again.
const MARKS_PER_CROSSING: u8 = 64;

/// The values of [`Node::sole_lane`] that are no lane's address.
const UNUSED: u64 = 0;
const SHARED: u64 = 1;

/// What work does to a resource. Writing includes reading.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Access {
    Read,
    Write,
}

/// The last use and last write on each lane. The first lanes to come get a node in a list.
///
/// A node's numbers are stored only under its queue's lock, so recording a use is a plain store and
/// queues that share a resource share no lock.
#[derive(Default)]
pub(crate) struct Usage {
    first: Node,
}

/// Serial 0 comes before all work, and so stands for "never".
#[derive(Default)]
struct Node {
    lane: OnceLock<&'static Lane>,
    next: OnceLock<Box<Node>>,
    /// Only in the first node, where it takes no room, and only once the list is full. It then gets
    /// the reads of further lanes, and all writes.
    overflow: OnceLock<Box<Overflow>>,
    /// Only in the first node too. See [`Usage::note_split`].
    is_split: AtomicBool,
    /// Likewise. See [`Usage::note_crossing`].
    marks_left: AtomicU8,
    /// Likewise. See [`Usage::is_only_read`].
    has_more_than_reads: AtomicBool,
    /// Likewise: the address of `lane`, until the resource is first shared with another or the host.
    /// It is all that most launches have to read.
    sole_lane: AtomicU64,
    last_write: AtomicU64,
    /// The last write for the memory's earlier owners. It is waited for, but its failure is not ours.
    inherited_write: AtomicU64,
    last_use: OwnCacheLine,
}

/// Every launch stores its module's last use, while other queues read the rest of the node.
#[derive(Default)]
#[repr(align(64))]
struct OwnCacheLine(AtomicU64);

/// One lane's work on a resource.
#[derive(Clone, Copy)]
struct LaneUsage<'a> {
    lane: &'static Lane,
    node: &'a Node,
}

impl LaneUsage<'_> {
    #[inline]
    fn last_write(self) -> Point {
        self.lane.at(self.node.last_write.load(Ordering::Acquire))
    }

    #[inline]
    fn last_write_of_any_owner(self) -> Point {
        let inherited = self.node.inherited_write.load(Ordering::Acquire);
        self.lane.at(self.last_write().serial.max(inherited))
    }

    #[inline]
    fn last_use(self) -> Point {
        self.lane.at(self.node.last_use.0.load(Ordering::Acquire))
    }

    #[inline]
    fn last_conflict(self, access: Access) -> Point {
        match access {
            Access::Read => self.last_write_of_any_owner(),
            Access::Write => self.last_use(),
        }
    }
}

impl Node {
    #[inline(always)]
    fn record(&self, serial: u64, access: Access) {
        self.last_use.0.store(serial, Ordering::Release);
        if access == Access::Write {
            self.last_write.store(serial, Ordering::Release);
        }
    }
}

#[inline(always)]
fn address(lane: &Lane) -> u64 {
    ptr::from_ref(lane).addr() as u64
}

impl Usage {
    #[inline]
    fn lanes(&self) -> impl Iterator<Item = LaneUsage<'_>> {
        let nodes = iter::successors(Some(&self.first), |node| node.next.get().map(Box::as_ref));
        nodes.map_while(|node| {
            Some(LaneUsage {
                lane: node.lane.get()?,
                node,
            })
        })
    }

    #[inline(always)]
    fn overflow(&self) -> Option<&Overflow> {
        self.first.overflow.get().map(Box::as_ref)
    }

    /// The work that must end before `access` may begin. Some of it may have ended.
    pub fn conflicts(&self, access: Access) -> impl Iterator<Item = Point> {
        let listed = self.lanes().map(move |usage| usage.last_conflict(access));
        let further = self.overflow().into_iter();
        listed.chain(further.flat_map(move |overflow| overflow.conflicts(access)))
    }

    /// The writes whose failure would spoil the resource. Some of them may have ended.
    pub fn writes(&self) -> impl Iterator<Item = Point> {
        let further = self.overflow().into_iter();
        (self.lanes().map(LaneUsage::last_write))
            .chain(further.flat_map(|overflow| overflow.conflicts(Access::Read)))
    }

    /// Whether the work of all other lanes has ended.
    #[inline]
    pub fn is_pending_only_on(&self, lane: &Lane) -> bool {
        self.is_only_of(lane)
            || self.overflow().is_none()
                && (self.lanes())
                    .all(|usage| ptr::eq(usage.lane, lane) || usage.last_use().has_ended())
    }

    /// The last use, if one lane has had them all.
    #[inline]
    pub fn sole_use(&self) -> Option<Point> {
        let first = self.lanes().next()?;
        self.is_only_of(first.lane).then(|| first.last_use())
    }

    /// Orders a new resource after `point`, up to which its memory was another's.
    pub fn inherit(&self, point: Point) {
        self.record(point, Access::Write);
        self.clear();
    }

    /// Each listed lane's conflict with `access`, and its last write.
    #[inline]
    pub fn listed_conflicts(&self, access: Access) -> impl Iterator<Item = [Point; 2]> {
        (self.lanes()).map(move |usage| [usage.last_conflict(access), usage.last_write()])
    }

    /// Whether work on `lane` can begin `access` with no regard for the lanes that are not listed.
    #[inline]
    pub fn unlisted_are_done(&self, lane: &Lane, access: Access) -> bool {
        (self.overflow()).is_none_or(|overflow| overflow.is_clear_for(lane, access))
    }

    /// Fails if work that was to write the resource has.
    pub fn check_writes(&self) -> Result<()> {
        (self.lanes()).try_for_each(|usage| usage.last_write().check())?;
        self.overflow().map_or(Ok(()), Overflow::check_writes)
    }

    /// Whether all work that uses the resource has ended.
    #[inline]
    pub fn is_idle(&self) -> bool {
        match self.overflow() {
            None => self.lanes().all(|usage| usage.last_use().has_ended()),
            Some(_) => self.allows(Access::Write),
        }
    }

    /// Whether all work that conflicts with `access` has ended.
    #[inline(never)]
    pub fn allows(&self, access: Access) -> bool {
        self.conflicts(access).all(Point::has_ended)
    }

    /// Whether only `lane` has ever used the resource.
    #[inline(always)]
    pub fn is_only_of(&self, lane: &Lane) -> bool {
        self.first.sole_lane.load(Ordering::Acquire) == address(lane)
    }

    /// Whether the resource has never been written or waited for, as is true of most modules.
    #[inline]
    pub fn is_only_read(&self) -> bool {
        !self.first.has_more_than_reads.load(Ordering::Acquire)
    }

    /// Notes that a queue or the host has had to wait for another's use. That is likely to recur, so
    /// the next uses are marked as they are queued: a later marker would cover unrelated work too.
    #[inline]
    pub fn note_crossing(&self) {
        self.first.sole_lane.store(SHARED, Ordering::Release);
        self.first
            .has_more_than_reads
            .store(true, Ordering::Release);
        (self.first.marks_left).store(MARKS_PER_CROSSING, Ordering::Relaxed);
    }

    /// Whether the use that is being queued should get a marker. Racing readers may both take one.
    #[inline]
    pub fn take_mark(&self) -> bool {
        let left = self.first.marks_left.load(Ordering::Relaxed).checked_sub(1);
        left.inspect(|left| self.first.marks_left.store(*left, Ordering::Relaxed))
            .is_some()
    }

    /// The caller holds the lock of `point`'s queue, which waits for all that conflicts with `access`.
    #[inline(always)]
    pub fn record(&self, point: Point, access: Access) {
        if access == Access::Write {
            self.first
                .has_more_than_reads
                .store(true, Ordering::Release);
        }
        if self.is_only_of(point.lane) {
            self.first.record(point.serial, access);
        } else {
            self.record_further(point, access);
        }
    }

    #[inline]
    fn record_further(&self, point: Point, access: Access) {
        let known = self.lanes().find(|usage| point.is_on(usage.lane));
        match known.filter(|_| access == Access::Read || self.overflow().is_none()) {
            Some(usage) => usage.node.record(point.serial, access),
            None => self.record_unlisted(point, access),
        }
    }

    #[inline(never)]
    fn record_unlisted(&self, point: Point, access: Access) {
        let is_listed = access == Access::Read || self.overflow().is_none();
        match is_listed.then(|| self.node_of(point.lane)).flatten() {
            Some(node) => node.record(point.serial, access),
            None => {
                let is_split = self.first.is_split.load(Ordering::Relaxed);
                (self.first.overflow.get_or_init(Box::default)).record(point, access, is_split);
            }
        }
    }

    /// Notes that two threads may now write parts of the resource, each unaware of the other's work.
    pub fn note_split(&self) {
        self.first.is_split.store(true, Ordering::Relaxed);
    }

    /// The node of `lane`, which is added if there is none and the list has room.
    fn node_of(&self, lane: &'static Lane) -> Option<&Node> {
        let (mut node, mut count) = (&self.first, 1);
        let sole_lane = &node.sole_lane;
        if sole_lane.load(Ordering::Acquire) != SHARED {
            if ptr::eq(*node.lane.get_or_init(|| lane), lane) {
                let (success, failure) = (Ordering::AcqRel, Ordering::Acquire);
                _ = sole_lane.compare_exchange(UNUSED, address(lane), success, failure);
            } else {
                sole_lane.store(SHARED, Ordering::Release);
            }
        }
        while !ptr::eq(*node.lane.get_or_init(|| lane), lane) {
            if count == LISTED_LANES {
                return None;
            }
            (node, count) = (node.next.get_or_init(Box::default), count + 1);
        }
        Some(node)
    }

    /// Readies it for its next owner, whom a failed write must not taint. Work may be pending, but
    /// not in the overflow.
    #[inline]
    pub fn clear(&self) {
        for usage in self.lanes() {
            let serial = usage.last_write_of_any_owner().serial;
            usage.node.inherited_write.store(serial, Ordering::Release);
            usage.node.last_write.store(0, Ordering::Release);
        }
        self.first.is_split.store(false, Ordering::Relaxed);
        self.first.marks_left.store(0, Ordering::Relaxed);
        if let Some(overflow) = self.overflow() {
            overflow.clear();
        }
    }
}

#[cfg(all(test, not(loom)))]
mod tests {
    use super::*;

    #[test]
    fn a_write_to_one_part_does_not_hide_the_work_on_another() {
        let usage = Usage::default();
        let lanes = [(); LISTED_LANES + 3].map(|()| &*Box::leak(Box::<Lane>::default()));
        let [listed @ .., reader, left, right] = lanes;
        for lane in listed {
            usage.record(lane.at(1), Access::Read);
            lane.complete(1);
        }
        usage.note_split();
        usage.record(reader.at(1), Access::Read);
        usage.record(left.at(1), Access::Write);
        usage.record(right.at(1), Access::Write);

        right.complete(1);
        assert!(!usage.allows(Access::Read));
        left.complete(1);
        assert!(usage.allows(Access::Read) && !usage.is_idle());
        reader.complete(1);
        assert!(usage.is_idle());
    }
}
