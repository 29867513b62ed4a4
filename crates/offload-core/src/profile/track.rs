//! One queue's part of the profile: its timestamps, from being queued to being read.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};
use std::{mem, ptr, thread};

use super::trace::{Details, HOST, Place};
use super::{ContextProfile, Work};
use crate::backend::{Commands, Marker, Point};
use crate::cleanup;
use crate::sync::lock;
use crate::tracking::lane::Lane;
use crate::tracking::timeline::Held;

/// A queue that nobody waits for is polled each time it has this many more spans.
const POLL_INTERVAL: usize = 128;
/// With this many, whoever adds work waits for the device.
const MAX_PENDING: usize = 4096;
/// But only for so long, since the device may be waiting for that thread. Work then goes untimed.
const PATIENCE: Duration = Duration::from_secs(5);
const NAP: Duration = Duration::from_micros(100);

pub(crate) struct Track {
    pub(super) context: Arc<ContextProfile>,
    place: Place,
    lane: &'static Lane,
    /// Never held while work is added, so a poll does not wait for that.
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Oldest first.
    pending: VecDeque<Span>,
    /// Whether the newest span is yet to get its end.
    is_open: bool,
    /// The newest timestamp that has been read, and its time in the trace.
    latest: Option<(Arc<dyn Marker>, Duration)>,
    /// The arrows that lead to the next span.
    arrows: Vec<u64>,
    opens_replay: bool,
    /// Of the replay whose spans are being written.
    replay_start: Duration,
    has_exited: bool,
}

/// One piece of work. Its timestamps are kept until the queue has passed them, or are abandoned.
struct Span {
    serial: u64,
    name: Box<str>,
    details: Details,
    submitted: Duration,
    start: Option<Arc<dyn Marker>>,
    end: Option<Arc<dyn Marker>>,
    was_queued: bool,
    opens_replay: bool,
    closes_replay: bool,
    arrows_in: Vec<u64>,
    arrows_out: Vec<u64>,
}

fn key(lane: &Lane) -> usize {
    ptr::from_ref(lane).addr()
}

impl Track {
    pub fn new(context: &Arc<ContextProfile>, lane: &'static Lane, queue: u64) -> Arc<Self> {
        let session = context.session;
        let place = Place {
            process: context.id,
            thread: session.new_id(),
            queue,
        };
        lock(&session.trace).name_thread(place, &format!("queue {queue}"));
        let track = Arc::new(Self {
            context: Arc::clone(context),
            place,
            lane,
            state: Mutex::default(),
        });
        lock(&session.tracks).insert(key(lane), Arc::downgrade(&track));
        track
    }

    /// Queues the timestamp before the work at `point`. If that fails, the work goes untimed.
    ///
    /// # Safety
    ///
    /// `commands` are those of this track's queue.
    pub(super) unsafe fn start_span(
        &self,
        commands: &mut dyn Commands,
        point: Point,
        work: Work<'_>,
    ) {
        let (name, details) = match work {
            Work::Kernel(name, shape) => (name, Details::Kernel(shape)),
            Work::Transfer(name, bytes) => (name, Details::Bytes(bytes)),
            Work::Other(name) => (name, Details::None),
        };
        let session = self.context.session;
        if !self.make_room() {
            lock(&self.state).is_open = false;
            return lock(&session.totals).add_untimed(self.context.device, name);
        }
        let submitted = session.now();
        // SAFETY: the caller's promise, and the span keeps the timestamp.
        let start = unsafe { (self.context.record)(commands) }.ok();
        let state = &mut *lock(&self.state);
        state.is_open = true;
        state.pending.push_back(Span {
            serial: point.serial,
            name: name.into(),
            details,
            submitted,
            start,
            end: None,
            was_queued: true,
            opens_replay: mem::take(&mut state.opens_replay),
            closes_replay: false,
            arrows_in: mem::take(&mut state.arrows),
            arrows_out: Vec::new(),
        });
    }

    /// # Safety
    ///
    /// As [`start_span`](Self::start_span).
    #[cold]
    pub(super) unsafe fn end_span(&self, commands: &mut dyn Commands, was_queued: bool) {
        if !mem::take(&mut lock(&self.state).is_open) {
            return;
        }
        // SAFETY: the caller's promise. The span keeps the timestamp, and is still the newest: its
        // work does not count as submitted yet, and the queue is locked.
        let end = was_queued.then(|| unsafe { (self.context.record)(commands) }.ok());
        if let Some(span) = lock(&self.state).pending.back_mut() {
            (span.end, span.was_queued) = (end.flatten(), was_queued);
        }
    }

    /// Leaves out the work at `point`, which the driver has declined. The queue is still locked.
    #[cold]
    pub fn cancel_span(&self, point: Point) {
        let state = &mut *lock(&self.state);
        if let Some(span) = state.pending.back_mut()
            && span.serial == point.serial
        {
            span.was_queued = false;
            state.arrows = mem::take(&mut span.arrows_in);
        }
    }

    /// Shows the spans that `steps` adds as one replay of a graph. The queue is locked.
    pub fn as_replay<R>(&self, steps: impl FnOnce() -> R) -> R {
        lock(&self.state).opens_replay = true;
        let queued = steps();
        let state = &mut *lock(&self.state);
        if !mem::take(&mut state.opens_replay)
            && let Some(last) = state.pending.back_mut()
        {
            last.closes_replay = true;
        }
        queued
    }

    /// Draws an arrow from the work up to `source` to this queue's next.
    #[cold]
    pub fn note_wait_for(&self, source: Point) {
        let session = self.context.session;
        let Some(other) = lock(&session.tracks)
            .get(&key(source.lane))
            .and_then(Weak::upgrade)
        else {
            return;
        };
        let mut theirs = lock(&other.state);
        let covered = (theirs.pending).partition_point(|span| span.serial <= source.serial);
        if let Some(span) = theirs.pending.range_mut(..covered).next_back()
            && span.arrows_out.len() < MAX_PENDING
        {
            let arrow = session.new_id();
            span.arrows_out.push(arrow);
            drop(theirs);
            let arrows = &mut lock(&self.state).arrows;
            arrows.extend((arrows.len() < MAX_PENDING).then_some(arrow));
        }
    }

    /// Shows this thread as waiting for the queue until the result is dropped.
    #[cold]
    pub fn host_wait(&self) -> HostWait<'_> {
        HostWait(self, self.context.session.now())
    }

    /// Whether another span can be kept.
    fn make_room(&self) -> bool {
        let mut deadline = None;
        loop {
            let mut state = lock(&self.state);
            let len = state.pending.len();
            if len >= MAX_PENDING || len > 0 && len.is_multiple_of(POLL_INTERVAL) {
                let count = state.count_done();
                self.finish(&mut state, count);
            }
            // The span that is let in after a wait in vain keeps later ones from waiting too.
            let len = state.pending.len();
            let now = Instant::now;
            if len != MAX_PENDING || now() > *deadline.get_or_insert_with(|| now() + PATIENCE) {
                return len <= MAX_PENDING;
            }
            drop(state);
            thread::sleep(NAP);
        }
    }

    /// Writes out the work up to `serial`, which has ended.
    #[cold]
    pub fn complete(&self, serial: u64) {
        let mut state = lock(&self.state);
        let count = state.pending.partition_point(|span| span.serial <= serial);
        self.finish(&mut state, count);
    }

    /// The queue has passed the first `count` spans.
    fn finish(&self, state: &mut State, count: usize) {
        if count == 0 {
            return;
        }
        let seen = self.context.session.now();
        cleanup::unrelated(|| {
            for _ in 0..count {
                let Some(span) = state.pending.pop_front() else {
                    break;
                };
                let times = self.times(&span, &mut state.latest, seen);
                self.write(state, &span, times);
            }
        });
        lock(&self.context.session.trace).flush();
    }

    /// The start and the duration. The device's clock gives the latter, and the gap since the work
    /// before. The host's clock places them: between the submission, and the time when it was `seen` done.
    fn times(
        &self,
        span: &Span,
        latest: &mut Option<(Arc<dyn Marker>, Duration)>,
        seen: Duration,
    ) -> Option<[Duration; 2]> {
        let (since, (start, end)) = (
            self.context.since,
            span.start.as_ref().zip(span.end.as_ref())?,
        );
        self.lane.at(span.serial).check().ok()?;
        let duration = since(&**end, &**start).ok()?;
        let (previous, gap) = latest
            .as_ref()
            .map_or(Default::default(), |(marker, time)| {
                (*time, since(&**start, &**marker).unwrap_or_default())
            });
        let by_device = previous
            .saturating_add(gap)
            .min(seen.saturating_sub(duration));
        let begin = by_device.max(previous).max(span.submitted);
        *latest = Some((Arc::clone(end), begin.saturating_add(duration)));
        Some([begin, duration])
    }

    fn write(&self, state: &mut State, span: &Span, times: Option<[Duration; 2]>) {
        if state.has_exited {
            return;
        }
        let (session, device, place) = (self.context.session, self.context.device, self.place);
        let end =
            (state.latest.as_ref()).map_or(span.submitted, |(_, time)| span.submitted.max(*time));
        let start = times.map_or(end, |[start, _]| start);
        let mut trace = lock(&session.trace);
        if span.opens_replay {
            state.replay_start = start;
        }
        if span.was_queued {
            let duration = times.map(|[_, duration]| duration);
            trace.work(place, start, duration, &span.name, span.details);
            (span.arrows_in.iter()).for_each(|id| trace.arrow(place, start, *id, false));
            (span.arrows_out.iter()).for_each(|id| trace.arrow(place, start, *id, true));
            let mut totals = lock(&session.totals);
            match duration {
                Some(duration) => totals.add(device, &span.name, duration, span.details),
                None => totals.add_untimed(device, &span.name),
            }
        }
        if span.closes_replay {
            trace.replay(place, state.replay_start, end);
        }
    }

    /// Writes out what is left, and lets go of all timestamps. The queue is idle.
    pub fn close(&self) {
        self.complete(u64::MAX);
        let latest = lock(&self.state).latest.take();
        drop(latest);
        let session = self.context.session;
        lock(&session.tracks).remove(&key(self.lane));
        lock(&session.trace).flush();
    }

    /// Like [`close`](Self::close), for a queue whose work may never end.
    pub fn abandon(&self, is_lost: bool) {
        let mut state = lock(&self.state);
        let pending = mem::take(&mut state.pending);
        pending
            .iter()
            .for_each(|span| self.write(&mut state, span, None));
        drop(state);
        let timestamps = pending.into_iter().flat_map(|span| [span.start, span.end]);
        (timestamps.flatten()).for_each(|marker| Held::Marker(marker).abandon(is_lost));
        self.close();
    }

    /// Writes out the work that the program has not waited for, without asking the driver.
    pub(super) fn note_exit(&self) {
        // Another thread may be stuck in a driver with the lock.
        if let Ok(mut state) = self.state.try_lock() {
            let pending = mem::take(&mut state.pending);
            pending
                .iter()
                .for_each(|span| self.write(&mut state, span, None));
            (state.pending, state.has_exited) = (pending, true);
        }
    }
}

impl State {
    /// How many spans the queue is found to have passed, by bisection.
    fn count_done(&self) -> usize {
        let (mut done, mut limit) = (0, self.pending.len());
        while done < limit {
            let middle = done.midpoint(limit);
            let mut ends = self
                .pending
                .range(middle..)
                .filter_map(|span| span.end.as_ref());
            match ends.next().map(|end| end.is_done()) {
                Some(Ok(true)) => done = middle + 1,
                _ => limit = middle,
            }
        }
        done
    }
}

/// See [`Track::host_wait`].
pub(crate) struct HostWait<'a>(&'a Track, Duration);

impl Drop for HostWait<'_> {
    #[cold]
    fn drop(&mut self) {
        thread_local!(static THREAD: Cell<u64> = const { Cell::new(0) });
        let &mut Self(track, start) = self;
        let session = track.context.session;
        let (duration, is_new) = (session.now() - start, THREAD.get() == 0);
        if is_new {
            THREAD.set(session.new_id());
        }
        let place = Place {
            process: HOST,
            thread: THREAD.get(),
            ..track.place
        };
        let mut trace = lock(&session.trace);
        if is_new {
            trace.name_thread(place, thread::current().name().unwrap_or("thread"));
        }
        trace.wait(place, start, duration);
    }
}
