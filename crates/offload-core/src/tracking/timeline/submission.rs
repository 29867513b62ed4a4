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
use crate::tracking::usage::Access;
use crate::{Error, Result};

/// What it takes to add work. Its lock is *the queue's lock*.
pub(super) struct SubmitState {
    /// Per other lane, the newest work that this queue already waits for.
    pub awaited: Frontier,
    /// Of that, the work whose failure this queue takes over.
    pub relied_on: Frontier,
    /// Whether so many markers have piled up that the next marked work should see to them first.
    pub poll_is_due: bool,
    /// Set together with [`InFlight::closed`](super::InFlight), so that a launch needs only one lock.
    pub closed: bool,
    /// `None` only once `closed` is set.
    pub commands: Option<Box<dyn Commands>>,
}

/// A queue, locked to add work.
pub(crate) struct Submission<'a> {
    timeline: &'a Timeline,
    submit_state: MutexGuard<'a, SubmitState>,
    /// Whether the work gets a marker right behind it.
    is_marked: bool,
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
            if self.is_marked && queued.is_ok() {
                self.mark_work(point.serial);
            }
            timeline.record(point, uses);
        }
        queued
    }

    /// Adds a marker that shares the serial of the work before it, which is yet to count as
    /// submitted. The work is sound without it, so a failure is not the caller's.
    #[inline(never)]
    fn mark_work(&mut self, serial: u64) {
        let timeline = self.timeline;
        match (self.commands()).and_then(|commands| commands.mark(Purpose::Tracking)) {
            Ok(marker) => {
                let mut in_flight = timeline.in_flight();
                in_flight.add_marker(serial, marker);
                self.submit_state.poll_is_due = in_flight.needs_housekeeping();
            }
            Err(failure) => timeline.run_housekeeping(|| Err(failure)),
        }
    }

    /// Makes later work wait for `marker`, which covers `source`, unless the device cannot.
    #[inline]
    fn wait_for(&mut self, source: Point, marker: &Arc<dyn Marker>) -> Result<bool> {
        let waits = self.add([], |queue, _| queue.wait_for(marker));
        if let Ok(true) = waits {
            self.submit_state.awaited.add(source);
            (self.timeline.track.iter()).for_each(|track| track.note_wait_for(source));
        }
        waits
    }

    /// Does what [`Timeline::lock_for`] does, as far as that takes only markers that exist and no
    /// housekeeping. Returns whether it has done all.
    #[inline(never)]
    pub fn try_order<'r>(&mut self, uses: impl Iterator<Item = Use<'r>>) -> Result<bool> {
        let (lane, mut is_marked) = (self.timeline.lane, false);
        for (resource, access) in uses {
            let usage = &resource.block().usage;
            if usage.is_only_of(lane) || access == Access::Read && usage.is_only_read() {
                continue;
            }
            if !usage.unlisted_are_done(lane, access) {
                return Ok(false);
            }
            for [conflict, write] in usage.listed_conflicts(access) {
                if conflict.is_on(lane) || conflict.has_ended() && write.check().is_ok() {
                    continue;
                }
                write.check()?;
                if !self.submit_state.awaited.covers(conflict) {
                    usage.note_crossing();
                    if !self.try_follow(conflict)? {
                        return Ok(false);
                    }
                }
                self.rely_on(write);
                write.check()?;
            }
            is_marked |= usage.take_mark();
        }
        self.is_marked = is_marked;
        Ok(!(is_marked && self.submit_state.poll_is_due))
    }

    /// Makes later work wait for `source`, if that is of this context and has a marker.
    #[inline]
    fn try_follow(&mut self, source: Point) -> Result<bool> {
        let theirs = lock(&source.lane.in_flight);
        let is_ours = theirs.context == Arc::as_ptr(&self.timeline.health).addr();
        if !is_ours || theirs.closed || source.has_ended() {
            return Ok(false);
        }
        let Some((_, marker)) = theirs.marker_after(source.serial) else {
            return Ok(false);
        };
        drop(theirs);
        let waits = self.wait_for(source, &marker);
        if waits
            .as_ref()
            .map_or(true, |waits| *waits && !marker.may_drop_while_pending())
        {
            self.hold(Held::Marker(marker));
        }
        waits
    }

    /// Keeps `held` alive until all work so far has ended.
    pub fn hold(&mut self, held: Held) {
        let newest = self.timeline.submitted.load(Ordering::Relaxed);
        self.timeline.in_flight().hold(newest, held);
    }

    /// Adds the marker that `mark` queues, and passes on whatever else it returns.
    pub fn mark<R>(
        &mut self,
        mark: impl FnOnce(&mut dyn Commands) -> Result<(Arc<dyn Marker>, R)>,
    ) -> Result<(Point, R)> {
        let timeline = self.timeline;
        self.add([], |commands, point| {
            let (marker, kept) = mark(commands)?;
            // Listed before it counts as submitted, so that whoever sees it end also unlists it.
            timeline.in_flight().add_marker(point.serial, marker);
            Ok((point, kept))
        })
    }

    /// Has later work fail if `source` does. The queue already waits for it.
    #[inline]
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
            is_marked: false,
        })
    }

    /// Locks the queue, with the device set to wait for whatever conflicts with `uses`.
    #[inline(never)]
    pub fn lock_for<'r>(&self, uses: impl Iterator<Item = Use<'r>>) -> Result<Submission<'_>> {
        let (mut submission, mut is_marked) = (self.lock()?, false);
        for (resource, access) in uses {
            let usage = &resource.block().usage;
            if usage.is_only_of(self.lane) {
                continue;
            }
            usage.check_writes()?;
            for conflict in usage.conflicts(access) {
                if !conflict.is_on(self.lane) && !submission.submit_state.awaited.covers(conflict) {
                    usage.note_crossing();
                    // `follow` locks the other queue, and two queue locks are never held together.
                    drop(submission);
                    self.follow(conflict)?;
                    submission = self.lock()?;
                }
            }
            // Only a write leaves something behind. A read that fails is merely out of the way.
            usage.writes().for_each(|write| submission.rely_on(write));
            usage.check_writes()?;
            is_marked |= usage.take_mark();
        }
        if is_marked && submission.submit_state.poll_is_due {
            drop(submission);
            self.apply_backpressure(usize::MAX);
            submission = self.lock()?;
            is_marked = self.in_flight().has_room_for_markers();
        }
        submission.is_marked = is_marked;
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
        let queued = submission.wait_for(source, &marker);
        // A queue that has declined to wait must not leak the marker if it is abandoned.
        if !matches!(queued, Ok(false)) {
            submission.hold(Held::Marker(marker));
        }
        drop(submission);
        if !queued? {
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
        let (in_flight, point) = (self.in_flight(), self.lane.at(serial));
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
            is_marked: false,
        };
        let (_, marker) = submission.mark(|queue| {
            queue
                .mark(Purpose::Tracking)
                .map(|marker| (Arc::clone(&marker), marker))
        })?;
        Ok(Some(marker))
    }
}
