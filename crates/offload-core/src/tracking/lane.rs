//! The part of a queue that resources and fences refer to.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::{fmt, mem, ptr};

use super::panics::Watch;
use super::timeline::{InFlight, Timeline};
use crate::sync::{AtomicU64, Mutex, OnceLock, lock};
use crate::{Error, ErrorKind, Result};

/// The highest serial that one queue is known to have completed, and its first failure.
///
/// Lanes are never freed, so referring to one costs no reference count. A queue that ends cleanly
/// passes its lane on to a later queue, which goes on counting from there. That bounds the number
/// of lanes by the most queues that were ever alive at once, and those that failed.
#[derive(Default)]
#[repr(align(128))] // Threads on different queues should share no cache line.
pub(crate) struct Lane {
    completed: AtomicU64,
    /// The newest work that a thread which may not lock the queue has seen to end.
    pub seen_ended: AtomicU64,
    /// The first work that failed. All later work counts as failed too.
    failure: OnceLock<(u64, Error)>,
    timeline: Mutex<Weak<Timeline>>,
    pub watch: Watch,
    /// The timeline's. It is here so that other queues can take a marker with one lock.
    pub(super) in_flight: Mutex<InFlight>,
    /// Set by each deferred drop, and cleared by an allocation that finds none.
    pub(super) has_deferred: std::sync::atomic::AtomicBool,
}

type Lanes = std::sync::Mutex<Vec<&'static Lane>>;

/// Lanes that no queue has: those that can serve again, and those that keep a failure on record.
pub(super) static SPARE: Lanes = Lanes::new(Vec::new());
static FAILED: Lanes = Lanes::new(Vec::new());

/// One queue's hold on a lane. By the time it drops, the lane is detached and can no longer fail.
pub(super) struct Lease(pub &'static Lane);

impl Lease {
    pub fn acquire() -> Self {
        let spare = lock(&SPARE).pop();
        Self(spare.unwrap_or_else(|| Box::leak(Box::default())))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let left_over = mem::take(&mut *lock(&self.0.in_flight));
        drop(left_over);
        let has_failed = self.0.failure.get().is_some();
        lock(if has_failed { &FAILED } else { &SPARE }).push(self.0);
    }
}

impl Lane {
    pub fn attach(&self, timeline: &Arc<Timeline>) {
        *lock(&self.timeline) = Arc::downgrade(timeline);
    }

    /// Says that all of the lane's work has completed or failed. Whoever then finds no queue here
    /// sees that too, which a `Weak` that merely fails to upgrade would not promise.
    pub fn detach(&self) {
        self.watch.clear();
        *lock(&self.timeline) = Weak::new();
    }

    pub fn timeline(&self) -> Option<Arc<Timeline>> {
        lock(&self.timeline).upgrade()
    }

    #[inline]
    pub fn completed(&self) -> u64 {
        self.completed.load(Ordering::Acquire)
    }

    /// The caller has locked `in_flight` on the lane's queue.
    #[inline]
    pub fn complete(&self, serial: u64) {
        self.completed
            .store(serial.max(self.completed()), Ordering::Release);
    }

    #[inline]
    pub fn check(&self) -> Result<()> {
        self.failure
            .get()
            .map_or(Ok(()), |(_, cause)| Err(cause.clone()))
    }

    /// The error for work that a closed queue has not finished.
    pub fn why_closed(&self) -> Error {
        let message = "the queue closed before its work was seen to end";
        (self.check().err()).unwrap_or_else(|| Error::new(ErrorKind::Driver, message))
    }

    #[inline]
    pub fn at(&'static self, serial: u64) -> Point {
        Point { lane: self, serial }
    }
}

/// One piece of work on one queue, and all that came before it there.
#[derive(Clone, Copy)]
pub struct Point {
    pub(crate) lane: &'static Lane,
    pub(crate) serial: u64,
}

impl Point {
    /// Notes that all work before this has ended, without locking its queue.
    pub(crate) fn note_reached(self) {
        let before = self.serial.saturating_sub(1);
        self.lane.at(before).look_for_panics();
        self.lane.seen_ended.fetch_max(before, Ordering::Release);
    }

    /// Fails this work and all later work on its queue. Only the first failure is kept.
    pub fn fail(self, cause: Error) {
        self.lane.failure.get_or_init(|| (self.serial, cause));
    }

    /// Fails if this work, or earlier work on its queue, has failed.
    #[inline]
    pub fn check(self) -> Result<()> {
        match self.lane.failure.get() {
            Some((serial, cause)) if *serial <= self.serial => Err(cause.clone()),
            _ => Ok(()),
        }
    }

    /// Whether the work is known to have ended, well or badly.
    #[inline]
    pub(crate) fn has_ended(self) -> bool {
        self.serial <= self.lane.completed()
    }

    #[inline]
    pub(crate) fn is_on(self, lane: &Lane) -> bool {
        ptr::eq(self.lane, lane)
    }

    /// The queue that is still to finish this work, or `None` if the work has ended.
    pub(crate) fn pending_on(self) -> Result<Option<Arc<Timeline>>> {
        if self.has_ended() {
            return Ok(None);
        }
        match self.lane.timeline() {
            // If the work ended just now, the lane may have passed to another queue.
            Some(timeline) => Ok(Some(timeline).filter(|_| !self.has_ended())),
            None => self.after_close().map(|()| None),
        }
    }

    /// Fails unless the work had ended when its queue closed.
    pub(crate) fn after_close(self) -> Result<()> {
        if self.has_ended() {
            return Ok(());
        }
        Err(self.lane.why_closed())
    }

    /// Blocks until the work has ended, well or badly.
    pub(crate) fn wait_for_end(self) -> Result<()> {
        self.pending_on()?
            .map_or(Ok(()), |timeline| timeline.wait(self.serial))
    }

    /// Blocks until the work has ended, and fails if it did.
    pub(crate) fn wait(self) -> Result<()> {
        self.wait_for_end()?;
        self.check()
    }
}

impl fmt::Debug for Point {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Point({:p}, {})", self.lane, self.serial)
    }
}
