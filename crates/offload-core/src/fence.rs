//! A point in a queue that the host, a task or another queue can wait for.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};
use std::{mem, thread};

use crate::backend::{Health, Point};
use crate::sync::{Mutex, lock};
use crate::tracking::waiters::{self, Waiter};
use crate::{AnyQueue, Result};

/// The longest that a wait with a timeout sleeps between two polls.
const LONGEST_NAP: Duration = Duration::from_millis(1);

/// Done when all work that was on its queue before it is done.
///
/// A fence guards nothing: dropping or forgetting one never frees memory early. It can be awaited
/// on any executor.
#[derive(Clone, Debug)]
pub struct Fence {
    pub(crate) point: Point,
    pub(crate) health: Arc<Health>,
}

impl Fence {
    /// Whether the work is done. It waits neither for the device nor for a thread that is adding work.
    /// Only on HSA, where a fault can go unreported, may it block for some seconds to look for one.
    pub fn is_done(&self) -> Result<bool> {
        self.health.check()?;
        if let Some(timeline) = self.point.pending_on()? {
            timeline.poll()?;
        }
        let ended = self.point.has_ended();
        self.point.check().map(|()| ended)
    }

    /// Whether the fence was made by `queue`.
    pub fn is_of(&self, queue: &AnyQueue) -> bool {
        queue.made(self.point)
    }

    /// Blocks until the work is done.
    pub fn wait(&self) -> Result<()> {
        self.health.check()?;
        self.point.wait()
    }

    /// Blocks until the work is done or `timeout` has passed, and returns whether it is done.
    pub fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        // CUDA has no timed wait. Napping for a share of the time so far bounds the overshoot.
        let start = Instant::now();
        while !self.is_done()? {
            let elapsed = start.elapsed();
            let Some(left) = timeout.checked_sub(elapsed) else {
                return Ok(false);
            };
            thread::sleep((elapsed / 8).min(LONGEST_NAP).min(left));
        }
        Ok(true)
    }
}

impl IntoFuture for Fence {
    type Output = Result<()>;
    type IntoFuture = FenceFuture;

    fn into_future(self) -> FenceFuture {
        FenceFuture {
            fence: self,
            waiter: None,
        }
    }
}

/// A [`Fence`] being awaited. Dropping it cancels the wait, not the work.
///
/// One thread wakes all the tasks that await a queue, so a waker that blocks holds up the others.
#[derive(Debug)]
#[must_use = "futures do nothing unless awaited"]
pub struct FenceFuture {
    fence: Fence,
    waiter: Option<Arc<Mutex<Waiter>>>,
}

impl Future for FenceFuture {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<Result<()>> {
        self.fence.health.check()?;
        if let Some(waiter) = &self.waiter {
            // Cloning and dropping a waker run the user's code, so neither happens under the lock.
            let mut waker = task.waker().clone();
            let mut waiter = lock(waiter);
            mem::swap(&mut waiter.waker, &mut waker);
            let outcome = waiter.outcome.clone();
            drop((waiter, waker));
            return outcome.map_or(Poll::Pending, Poll::Ready);
        }
        let point = self.fence.point;
        if !self.fence.is_done()?
            && let Some(timeline) = point.pending_on()?
            && let Some(waiter) = waiters::enlist(&timeline, point, task.waker().clone())?
        {
            self.waiter = Some(waiter);
            return Poll::Pending;
        }
        Poll::Ready(point.check())
    }
}
