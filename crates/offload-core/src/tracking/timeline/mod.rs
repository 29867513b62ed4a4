//! One queue's numbered work, from the making of the queue to its end.

mod backlog;
mod progress;
mod retirement;
mod submission;

use std::mem;
use std::sync::Arc;
use std::sync::atomic::{self, Ordering};

use self::backlog::Backlog;
pub(crate) use self::backlog::Held;
use self::submission::Intake;
use super::frontier::Frontier;
use super::lane::{Lane, Lease, Point};
use super::waiters::Waiters;
use crate::backend::{Health, Progress, QueueDriver};
use crate::sync::{AtomicU64, HotLock};
use crate::{Error, Result, cleanup};

/// The shared state of one queue.
///
/// A driver can block whoever adds work, for as long as the device is behind. So polls, waits and
/// drops need only the backlog, under whose lock no driver is called. The intake is locked first.
#[repr(align(128))] // Threads on different queues should share no cache line.
pub(crate) struct Timeline {
    /// Rises from one queue to the next.
    pub id: u64,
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

impl Timeline {
    pub fn new(health: &Arc<Health>, driver: QueueDriver) -> Arc<Self> {
        static NEXT_ID: atomic::AtomicU64 = atomic::AtomicU64::new(0);
        let lease = Lease::acquire();
        let lane = lease.0;
        let timeline = Arc::new(Self {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            lane,
            health: Arc::clone(health),
            waiters: Waiters::default(),
            submitted: AtomicU64::new(lane.completed()),
            progress: driver.progress,
            backlog: HotLock::new(Backlog::default()),
            intake: HotLock::new(Intake {
                awaited: Frontier::default(),
                relied_on: Frontier::default(),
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
