//! One queue's numbered work, from the making of the queue to its end.

mod in_flight;
mod progress;
mod retirement;
mod reuse;
mod submission;

use std::mem;
use std::sync::atomic::{self, Ordering};
use std::sync::{Arc, PoisonError};

pub(crate) use self::in_flight::Held;
pub(super) use self::in_flight::InFlight;
pub(crate) use self::reuse::Reusable;
use self::submission::SubmitState;
use super::frontier::Frontier;
use super::lane::{Lane, Lease, Point};
use super::panics::PanicReport;
use super::waiters::Waiters;
use crate::backend::{Health, Progress, QueueDriver};
use crate::profile::{ContextProfile, Track};
use crate::sync::{AtomicU64, Mutex, MutexGuard, RwLock, lock};
use crate::{Error, Result, cleanup};

/// The shared state of one queue.
///
/// A driver can block whoever adds work, for as long as the device is behind. So polls, waits and
/// drops lock only `in_flight`, under which no driver is called. `submit_state` is locked first.
#[repr(align(128))] // Threads on different queues should share no cache line.
pub(crate) struct Timeline {
    /// Rises from one queue to the next.
    pub id: u64,
    pub lane: &'static Lane,
    pub health: Arc<Health>,
    pub waiters: Waiters,
    /// Only while profiling.
    pub track: Option<Arc<Track>>,
    /// The newest work that the driver has been given. Stored only with `submit_state` locked.
    submitted: AtomicU64,
    /// How many busy blocks it has taken back whole. Raised only with `in_flight` locked.
    pub reuses: atomic::AtomicU64,
    submit_state: Mutex<SubmitState>,
    /// Read for as long as the driver is being asked. [`close`](Self::close) takes it away.
    progress: RwLock<Option<Arc<dyn Progress>>>,
    /// Made for the first kernel that can report a panic. The lane watches it until it is detached.
    pub panic_report: std::sync::OnceLock<PanicReport>,
    // Declared last: until the commands are dropped, their threads can still fail the lane.
    _lease: Lease,
}

impl Timeline {
    pub fn new(
        health: &Arc<Health>,
        profile: Option<&Arc<ContextProfile>>,
        driver: QueueDriver,
    ) -> Arc<Self> {
        static NEXT_ID: atomic::AtomicU64 = atomic::AtomicU64::new(0);
        let lease = Lease::acquire();
        let lane = lease.0;
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let timeline = Arc::new(Self {
            id,
            track: profile.map(|profile| Track::new(profile, lane, id)),
            lane,
            health: Arc::clone(health),
            waiters: Waiters::default(),
            submitted: AtomicU64::new(lane.completed()),
            progress: RwLock::new(Some(driver.progress)),
            panic_report: Default::default(),
            reuses: 0.into(),
            submit_state: Mutex::new(SubmitState {
                awaited: Frontier::default(),
                relied_on: Frontier::default(),
                poll_is_due: false,
                closed: false,
                commands: Some(driver.commands),
            }),
            _lease: lease,
        });
        timeline.in_flight().context = Arc::as_ptr(health).addr();
        lane.attach(&timeline);
        timeline
    }

    #[inline]
    fn in_flight(&self) -> MutexGuard<'static, InFlight> {
        lock(&self.lane.in_flight)
    }

    #[inline]
    pub fn newest(&self) -> Point {
        self.lane.at(self.submitted.load(Ordering::Acquire))
    }

    /// Waits for all work, and lets go of the driver's queue. If the wait fails, the work is
    /// abandoned.
    ///
    /// Other threads may still hold this value, but the user may now destroy a borrowed handle. So
    /// this also waits for any thread that is asking the driver about the queue.
    pub fn close(&self) -> Result<()> {
        scopeguard::defer!(self.lane.detach());
        loop {
            let awaited = self
                .wait_idle()
                .inspect_err(|cause| self.abandon_queue(cause))?;
            // Another queue may have added a marker meanwhile. Even if that is done, the driver's
            // queue need not be idle.
            let mut submit_state = lock(&self.submit_state);
            if submit_state.closed || self.newest().serial == awaited.serial {
                submit_state.closed = true;
                self.in_flight().closed = true;
                let commands = submit_state.commands.take();
                drop(submit_state);
                let progress = (self.progress.write())
                    .unwrap_or_else(PoisonError::into_inner)
                    .take();
                self.track.iter().for_each(|track| track.close());
                drop((commands, progress));
                return Ok(());
            }
        }
    }

    fn abandon_queue(&self, cause: &Error) {
        // Whatever a callback has seen end, it has also looked at for panics.
        self.lane.watch.clear();
        // A poll may have left some things held for work that it saw end.
        let seen_ended = self.lane.seen_ended.load(Ordering::Acquire);
        self.complete(seen_ended.max(self.lane.completed()));
        let mut submit_state = lock(&self.submit_state);
        let mut in_flight = self.in_flight();
        in_flight.closed = true;
        let is_unfinished =
            !mem::replace(&mut submit_state.closed, true) && !self.newest().has_ended();
        if is_unfinished {
            self.lane.at(self.lane.completed() + 1).fail(cause.clone());
        }
        drop(in_flight);
        if is_unfinished && let Some(commands) = &mut submit_state.commands {
            commands.abandon();
        }
        drop(submit_state);
        if let Some(track) = &self.track {
            cleanup::unrelated(|| track.abandon(self.health.is_lost()));
        }
        // A poll may have left things that the device has finished with.
        self.complete(self.lane.completed());
        let mut in_flight = self.in_flight();
        while let Some(held) = in_flight.pop_until(u64::MAX, |_| true) {
            drop(in_flight);
            cleanup::unrelated(|| held.abandon(self.health.is_lost()));
            in_flight = self.in_flight();
        }
    }
}
