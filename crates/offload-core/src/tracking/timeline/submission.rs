//! Adds work to a queue, after whatever it conflicts with on other queues.

use std::iter;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use scopeguard::ScopeGuard;

use super::{Held, Timeline};
use crate::backend::{Commands, Marker, Purpose};
use crate::sync::{MutexGuard, lock};
use crate::tracking::frontier::Frontier;
use crate::tracking::lane::Point;
use crate::tracking::resource::Use;
use crate::{Error, Result};

/// What it takes to add work. Its lock is *the queue's lock*.
pub(super) struct SubmitState {
    /// Per other lane, the newest work that this queue already waits for.
    pub awaited: Frontier,
    /// Of that, the work whose failure this queue takes over.
    pub relied_on: Frontier,
    /// Set together with [`InFlight::closed`](super::InFlight), so that a launch needs only one lock.
    pub closed: bool,
    /// `None` only once `closed` is set.
    pub commands: Option<Box<dyn Commands>>,
}

/// A queue, locked to add work.
pub(crate) struct Submission<'a> {
    timeline: &'a Timeline,
    submit_state: MutexGuard<'a, SubmitState>,
}

impl Submission<'_> {
    #[inline(always)]
    pub fn commands(&mut self) -> Result<&mut dyn Commands> {
        match &mut self.submit_state.commands {
            Some(commands) => Ok(&mut **commands),
            None => Err(self.timeline.refusal_once_closed()),
        }
    }

    /// Gives one piece of work to the driver, and records its uses.
    ///
    /// They are recorded even if `work` fails or panics, unless none of it can have been queued.
    #[inline(always)]
    pub fn add<'r, R>(
        &mut self,
        uses: impl IntoIterator<Item = Use<'r>, IntoIter: Clone>,
        work: impl FnOnce(&mut dyn Commands, Point) -> Result<R>,
    ) -> Result<R> {
        let (timeline, uses) = (self.timeline, uses.into_iter());
        let commands = self.commands()?;
        let point = (timeline.lane).at(timeline.submitted.load(Ordering::Relaxed) + 1);
        // Only for a panic: a guard's drop is not inlined.
        let unwinding = scopeguard::guard(uses.clone(), move |uses| timeline.record(point, uses));
        let queued = work(commands, point);
        drop(ScopeGuard::into_inner(unwinding));
        if queued.is_ok() || !commands.submission_is_atomic() {
            timeline.record(point, uses);
        }
        queued
    }

    /// Keeps `held` alive until all work so far has ended.
    pub fn hold(&mut self, held: Held) {
        let newest = self.timeline.submitted.load(Ordering::Relaxed);
        lock(&self.timeline.in_flight).hold(newest, held);
    }

    /// Adds the marker that `mark` queues, and passes on whatever else it returns.
    pub fn mark<R>(
        &mut self,
        mark: impl FnOnce(&mut dyn Commands) -> Result<(Arc<dyn Marker>, R)>,
    ) -> Result<(Point, R)> {
        let in_flight = &self.timeline.in_flight;
        self.add([], |commands, point| {
            let (marker, kept) = mark(commands)?;
            // Listed before it counts as submitted, so that whoever sees it end also unlists it.
            let mut in_flight = lock(in_flight);
            in_flight.markers.push_back((point.serial, marker));
            in_flight.added_since_poll += 1;
            Ok((point, kept))
        })
    }

    /// Has later work fail if `source` does. The queue already waits for it.
    pub fn rely_on(&mut self, source: Point) {
        let timeline = self.timeline;
        if source.is_on(timeline.lane) || self.submit_state.relied_on.covers(source) {
            return;
        }
        self.submit_state.relied_on.add(source);
        let check = (timeline.lane).at(timeline.submitted.load(Ordering::Relaxed) + 1);
        if (self.commands()).is_ok_and(|commands| commands.pass_on_failure(source, check)) {
            timeline.record(check, iter::empty());
        } else {
            timeline.lane.watch.add_source(source, check.serial);
        }
    }
}

impl Timeline {
    /// Counts the work at `point` as submitted. The caller holds the lock.
    #[inline(always)]
    fn record<'r>(&self, point: Point, uses: impl Iterator<Item = Use<'r>>) {
        self.submitted.store(point.serial, Ordering::Release);
        uses.fold(
            (),
            #[inline(always)]
            |(), (used, access)| used.block().usage.record(point, access),
        );
    }

    #[cold]
    fn refusal_once_closed(&self) -> Error {
        (self.health.check().err()).unwrap_or_else(|| self.lane.why_closed())
    }

    /// Locks the queue to add work. The caller has checked for a fork.
    #[inline(always)]
    pub fn lock(&self) -> Result<Submission<'_>> {
        let submit_state = lock(&self.submit_state);
        if submit_state.closed {
            return Err(self.refusal_once_closed());
        }
        Ok(Submission {
            timeline: self,
            submit_state,
        })
    }

    /// Locks the queue, with the device set to wait for whatever conflicts with `uses`.
    #[inline(never)]
    pub fn lock_for<'r>(&self, uses: impl Iterator<Item = Use<'r>>) -> Result<Submission<'_>> {
        let mut submission = self.lock()?;
        for (resource, access) in uses {
            let usage = &resource.block().usage;
            usage.check_writes()?;
            for conflict in usage.conflicts(access) {
                if !conflict.is_on(self.lane) && !submission.submit_state.awaited.covers(conflict) {
                    // `follow` locks the other queue, and two queue locks are never held together.
                    drop(submission);
                    self.follow(conflict)?;
                    submission = self.lock()?;
                }
            }
            // Only a write leaves something behind. A read that fails is merely out of the way.
            usage.writes().for_each(|write| submission.rely_on(write));
            usage.check_writes()?;
        }
        Ok(submission)
    }

    /// Makes later work on this queue wait for `source` to end, well or badly.
    #[cold]
    pub fn follow(&self, source: Point) -> Result<()> {
        let Some(other) = source.pending_on()? else {
            return Ok(());
        };
        let Some(marker) = other.marker_for(source.serial)? else {
            return Ok(());
        };
        let mut submission = self.lock()?;
        let queued = submission.add([], |queue, _| queue.wait_for(&marker));
        // A queue that has declined to wait must not leak the marker if it is abandoned.
        if !matches!(queued, Ok(false)) {
            submission.hold(Held::Marker(marker));
        }
        if queued? {
            submission.submit_state.awaited.add(source);
            drop(submission);
        } else {
            drop(submission);
            other.wait(source.serial)?;
        }
        other.poll_if_due();
        self.apply_backpressure(usize::MAX);
        Ok(())
    }

    /// A marker that covers the work at `serial`, recorded now if need be. `None` if it has ended.
    pub fn marker_for(&self, serial: u64) -> Result<Option<Arc<dyn Marker>>> {
        self.health.check()?;
        self.marker_through(lock(&self.submit_state), serial)
    }

    pub(super) fn marker_through(
        &self,
        submit_state: MutexGuard<'_, SubmitState>,
        serial: u64,
    ) -> Result<Option<Arc<dyn Marker>>> {
        let (in_flight, point) = (lock(&self.in_flight), self.lane.at(serial));
        if in_flight.closed || point.has_ended() {
            return point.after_close().map(|()| None);
        }
        if let Some((_, marker)) = in_flight.marker_after(serial) {
            return Ok(Some(marker));
        }
        drop(in_flight);
        let mut submission = Submission {
            timeline: self,
            submit_state,
        };
        let (_, marker) = submission.mark(|queue| {
            queue
                .mark(Purpose::Tracking)
                .map(|marker| (Arc::clone(&marker), marker))
        })?;
        Ok(Some(marker))
    }
}
