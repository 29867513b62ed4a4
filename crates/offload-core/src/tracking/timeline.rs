//! Numbers a queue's work, learns how far it has come, and releases what it has finished with.

use std::collections::VecDeque;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use scopeguard::ScopeGuard;

use super::lane::{Lane, Lease, Point};
use super::resource::{Resource, Use};
use super::waiters::Waiters;
use crate::backend::{Callback, Commands, Health, Link, Marker, Progress, Purpose, QueueDriver};
use crate::sync::{AtomicU64, HotGuard, HotLock};
use crate::{Error, Result, cleanup};

/// A queue that nobody waits for is polled each time this many more things are held for it.
const POLL_INTERVAL: usize = 64;
/// With more things than this held for a queue, whoever adds work waits for the device to catch up.
const MOST_HELD: usize = 4096;

/// The shared state of one queue.
///
/// A driver can block whoever adds work, for as long as the device is behind. So polls, waits and
/// drops need only the backlog, under whose lock no driver is called. The intake is locked first.
#[repr(align(128))] // Threads on different queues should share no cache line.
pub(crate) struct Timeline {
    pub lane: &'static Lane,
    pub health: Arc<Health>,
    pub waiters: Waiters,
    /// The newest work that the driver has been given. Stored only with the intake locked.
    submitted: AtomicU64,
    backlog: HotLock<Backlog>,
    intake: HotLock<Intake>,
    progress: Arc<dyn Progress>,
    // Declared last: until the commands are dropped, their threads can still fail the lane.
    _lease: Lease,
}

/// What it takes to add work. Its lock is *the queue's lock*.
struct Intake {
    /// Per other lane, the newest work that this queue already waits for.
    awaited: Vec<Point>,
    /// Set together with the backlog's, so that a launch needs only one lock.
    closed: bool,
    commands: Box<dyn Commands>,
}

/// What is kept for the work that has been added.
#[derive(Default)]
struct Backlog {
    /// Markers that are not known to be done, oldest first.
    markers: VecDeque<(u64, Arc<dyn Marker>)>,
    /// What must live until the work with its serial has ended, oldest first.
    held: VecDeque<(u64, Held)>,
    held_bytes: usize,
    added_since_poll: usize,
    /// Set once the queue is dropped or lost. It learns nothing more from then on.
    closed: bool,
    frees_in_order: bool,
}

/// Something that pending work needs.
pub(crate) enum Held {
    Resource(Resource),
    Marker(Arc<dyn Marker>),
    Callback(Arc<Callback>),
}

impl Held {
    fn bytes(&self) -> usize {
        match self {
            Self::Resource(resource) => resource.block().bytes,
            Self::Marker(_) | Self::Callback(_) => 0,
        }
    }

    /// Lets go as far as is safe when the work may still be running.
    fn abandon(self) {
        match self {
            Self::Resource(resource) => resource.abandon(),
            Self::Marker(marker) if marker.may_drop_while_pending() => {}
            Self::Marker(marker) => mem::forget(marker),
            Self::Callback(callback) => callback.abandon(),
        }
    }
}

impl Backlog {
    fn hold(&mut self, serial: u64, held: Held) {
        self.held_bytes += held.bytes();
        self.added_since_poll += 1;
        let position = self.held.partition_point(|(other, _)| *other <= serial);
        self.held.insert(position, (serial, held));
    }

    /// Takes one thing that was needed only up to `serial`.
    #[inline]
    fn pop_until(&mut self, serial: u64) -> Option<Held> {
        if self.markers.front().is_some_and(|(at, _)| *at <= serial) {
            return self
                .markers
                .pop_front()
                .map(|(_, marker)| Held::Marker(marker));
        }
        self.held.front().filter(|(at, _)| *at <= serial)?;
        let (_, held) = self.held.pop_front()?;
        self.held_bytes -= held.bytes();
        Some(held)
    }

    /// The earliest marker that is done only when the work at `serial` is.
    fn marker_after(&self, serial: u64) -> Option<(u64, Arc<dyn Marker>)> {
        self.markers
            .get(self.markers.partition_point(|(at, _)| *at < serial))
            .cloned()
    }
}

impl Intake {
    #[inline]
    fn awaits(&self, point: Point) -> bool {
        self.awaited
            .iter()
            .any(|known| known.is_on(point.lane) && known.serial >= point.serial)
    }
}

/// A queue, locked to add work.
pub(crate) struct Submission<'a> {
    timeline: &'a Timeline,
    intake: HotGuard<'a, Intake>,
}

impl Submission<'_> {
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
        let point = (timeline.lane).at(timeline.submitted.load(Ordering::Relaxed) + 1);
        // Only for a panic: a guard's drop is not inlined.
        let unwinding = scopeguard::guard(uses.clone(), move |uses| timeline.record(point, uses));
        let queued = work(&mut *self.intake.commands, point);
        drop(ScopeGuard::into_inner(unwinding));
        if queued.is_ok() || !self.intake.commands.fails_whole() {
            timeline.record(point, uses);
        }
        queued
    }

    /// Keeps `held` alive until all work so far has ended.
    pub fn hold(&mut self, held: Held) {
        let newest = self.timeline.submitted.load(Ordering::Relaxed);
        self.timeline.backlog.lock().hold(newest, held);
    }

    /// Adds the marker that `mark` queues, and passes on whatever else it returns.
    pub fn mark<R>(
        &mut self,
        mark: impl FnOnce(&mut dyn Commands) -> Result<(Arc<dyn Marker>, R)>,
    ) -> Result<(Point, R)> {
        let backlog = &self.timeline.backlog;
        self.add([], |commands, point| {
            let (marker, kept) = mark(commands)?;
            // Listed before it counts as submitted, so that whoever sees it end also unlists it.
            let mut backlog = backlog.lock();
            backlog.markers.push_back((point.serial, marker));
            backlog.added_since_poll += 1;
            Ok((point, kept))
        })
    }

    /// Work on another queue that has to end before `used` may begin here.
    #[inline]
    fn conflict(&self, (resource, access): Use<'_>) -> Result<Option<Point>> {
        let own = self.timeline.lane;
        for visit in resource
            .block()
            .usage
            .visits()
            .filter(|visit| !std::ptr::eq(visit.lane, own))
        {
            let point = visit.last_conflict(access);
            let pending = !point.has_ended() && !self.intake.awaits(point);
            visit.last_write().check()?;
            if pending {
                return Ok(Some(point));
            }
        }
        Ok(None)
    }
}

impl Timeline {
    pub fn new(health: &Arc<Health>, driver: QueueDriver) -> Arc<Self> {
        let lease = Lease::acquire();
        let lane = lease.0;
        let timeline = Arc::new(Self {
            lane,
            health: Arc::clone(health),
            waiters: Waiters::default(),
            submitted: AtomicU64::new(lane.completed()),
            progress: driver.progress,
            backlog: HotLock::new(Backlog::default()),
            intake: HotLock::new(Intake {
                awaited: Vec::new(),
                closed: false,
                commands: driver.commands,
            }),
            _lease: lease,
        });
        lane.attach(&timeline);
        timeline
    }

    #[inline]
    fn newest(&self) -> Point {
        self.lane.at(self.submitted.load(Ordering::Acquire))
    }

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
    fn refuse_once_closed(&self) -> Result<()> {
        self.health.check()?;
        self.lane.at(u64::MAX).after_close()
    }

    /// Locks the queue to add work. The caller has checked for a fork.
    #[inline(always)]
    pub fn lock(&self) -> Result<Submission<'_>> {
        let intake = self.intake.lock();
        if intake.closed {
            self.refuse_once_closed()?;
        }
        Ok(Submission {
            timeline: self,
            intake,
        })
    }

    /// Locks the queue, with the device set to wait for whatever conflicts with `uses`.
    #[inline(never)]
    pub fn lock_for<'r>(&self, uses: impl Iterator<Item = Use<'r>>) -> Result<Submission<'_>> {
        let mut submission = self.lock()?;
        for used in uses {
            while let Some(conflict) = submission.conflict(used)? {
                // `follow` locks the other queue, and two queue locks are never held together.
                drop(submission);
                self.follow(conflict)?;
                submission = self.lock()?;
            }
        }
        Ok(submission)
    }

    /// Makes later work on this queue wait for `source`.
    #[cold]
    pub fn follow(&self, source: Point) -> Result<()> {
        let Some(other) = source.pending_on()? else {
            return Ok(());
        };
        let Some(marker) = other.marker_for(source.serial)? else {
            return Ok(());
        };
        let mut submission = self.lock()?;
        let queued = submission.add([], |queue, wait| {
            queue.wait_for(&marker, Link { source, wait })
        });
        // A queue that has declined to wait must not leak the marker if it is abandoned.
        if !matches!(queued, Ok(false)) {
            submission.hold(Held::Marker(marker));
        }
        if queued? {
            submission
                .intake
                .awaited
                .retain(|known| !known.is_on(source.lane) || known.serial > source.serial);
            submission.intake.awaited.push(source);
            drop(submission);
        } else {
            drop(submission);
            other.wait(source.serial)?;
        }
        other.tidy();
        self.keep_pace(usize::MAX);
        Ok(())
    }

    /// A marker that covers the work at `serial`, recorded now if need be. `None` if it has ended.
    pub fn marker_for(&self, serial: u64) -> Result<Option<Arc<dyn Marker>>> {
        self.health.check()?;
        self.marker_through(self.intake.lock(), serial)
    }

    fn marker_through(
        &self,
        intake: HotGuard<'_, Intake>,
        serial: u64,
    ) -> Result<Option<Arc<dyn Marker>>> {
        let (backlog, point) = (self.backlog.lock(), self.lane.at(serial));
        if backlog.closed || point.has_ended() {
            return point.after_close().map(|()| None);
        }
        if let Some((_, marker)) = backlog.marker_after(serial) {
            return Ok(Some(marker));
        }
        drop(backlog);
        let mut submission = Submission {
            timeline: self,
            intake,
        };
        let (_, marker) = submission.mark(|queue| {
            queue
                .mark(Purpose::Tracking)
                .map(|marker| (Arc::clone(&marker), marker))
        })?;
        Ok(Some(marker))
    }

    /// The serial of the oldest pending marker.
    pub fn oldest_marker(&self) -> Option<u64> {
        self.backlog
            .lock()
            .markers
            .front()
            .map(|(serial, _)| *serial)
    }

    /// Blocks until the work at `serial` has ended. Without a marker after it, that takes a wait
    /// for the whole queue.
    pub fn wait(&self, serial: u64) -> Result<()> {
        self.health.check().map_err(|cause| self.failed(cause))?;
        let (backlog, point) = (self.backlog.lock(), self.lane.at(serial));
        if backlog.closed || point.has_ended() {
            return point.after_close();
        }
        let marker = backlog.marker_after(serial);
        drop(backlog);
        let Some((reached, marker)) = marker else {
            return self.wait_idle().map(drop);
        };
        marker.wait().map_err(|cause| self.failed(cause))?;
        drop(marker);
        self.complete(reached);
        Ok(())
    }

    /// Blocks until all work so far has ended, and returns the newest.
    #[inline]
    pub fn wait_idle(&self) -> Result<Point> {
        let newest = self.newest();
        let idle = self.health.check().and_then(|()| self.progress.wait_idle());
        idle.map_err(|cause| self.failed(cause))?;
        self.complete(newest.serial);
        Ok(newest)
    }

    /// Asks the driver how far it has come, and returns the newest work as of before the question.
    pub fn poll(&self) -> Result<Point> {
        let newest = self.newest();
        self.health
            .check()
            .and_then(|()| self.poll_until(newest))
            .map_err(|cause| self.failed(cause))?;
        Ok(newest)
    }

    fn poll_until(&self, newest: Point) -> Result<()> {
        while !newest.has_ended() {
            let backlog = self.backlog.lock();
            if backlog.closed {
                return newest.after_close();
            }
            let oldest = backlog.markers.front().cloned();
            drop(backlog);
            match oldest {
                Some((serial, marker)) if marker.is_done()? => {
                    drop(marker);
                    self.complete(serial);
                }
                None if self.progress.is_idle()? => self.complete(newest.serial),
                _ => break,
            }
        }
        Ok(())
    }

    /// Notes that the work up to `serial` has ended, and releases what only it needed.
    #[inline]
    fn complete(&self, serial: u64) {
        let mut backlog = self.backlog.lock();
        self.lane.complete(serial);
        while let Some(held) = backlog.pop_until(serial) {
            // A release calls the driver, and may park its resource on another queue.
            drop(backlog);
            cleanup::unrelated(|| drop(held));
            backlog = self.backlog.lock();
        }
    }

    /// Keeps `held` alive until the work at `serial` has ended.
    pub fn park(&self, serial: u64, held: Held) {
        let mut backlog = self.backlog.lock();
        if self.lane.at(serial).has_ended() {
            drop(backlog);
            drop(held);
        } else if backlog.closed {
            drop(backlog);
            held.abandon();
        } else {
            backlog.hold(serial, held);
            let due = backlog.added_since_poll >= POLL_INTERVAL;
            drop(backlog);
            if due {
                self.reap();
            }
        }
    }

    /// Polls if many things have piled up since the last time.
    fn tidy(&self) {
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
        let middle = if backlog.held.len() > MOST_HELD || backlog.held_bytes > most_bytes {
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

    /// Passes on the error of a wait or a poll. If the device is lost, no later one will succeed.
    #[cold]
    fn failed(&self, cause: Error) -> Error {
        if self.health.is_lost() && crate::process::may_call_driver() {
            self.give_up(&cause);
        }
        cause
    }

    /// Waits for all work, and stops taking more. If the wait fails, the work is abandoned.
    pub fn close(&self) -> Result<()> {
        scopeguard::defer!(self.lane.detach());
        loop {
            let awaited = self.wait_idle().inspect_err(|cause| self.give_up(cause))?;
            // Another queue may have added a marker meanwhile. Even if that is done, the driver's
            // queue need not be idle.
            let mut intake = self.intake.lock();
            if intake.closed || self.newest().serial == awaited.serial {
                intake.closed = true;
                self.backlog.lock().closed = true;
                return Ok(());
            }
        }
    }

    fn give_up(&self, cause: &Error) {
        self.complete(self.lane.seen_ended.load(Ordering::Acquire));
        let mut intake = self.intake.lock();
        let mut backlog = self.backlog.lock();
        backlog.closed = true;
        let is_unfinished = !mem::replace(&mut intake.closed, true) && !self.newest().has_ended();
        if is_unfinished {
            self.lane.at(self.lane.completed() + 1).fail(cause.clone());
        }
        drop(backlog);
        if is_unfinished {
            intake.commands.abandon();
        }
        drop(intake);
        let mut backlog = self.backlog.lock();
        while let Some(held) = backlog.pop_until(u64::MAX) {
            drop(backlog);
            cleanup::unrelated(|| held.abandon());
            backlog = self.backlog.lock();
        }
    }
}
