//! A point in a queue that the host, a task or another queue can wait for.

use std::any::type_name;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};
use std::{mem, thread};

use crate::backend::{Deferrable, Health, Marker, Point};
use crate::error::invalid;
use crate::sync::{Mutex, lock};
use crate::tracking::waiters::{self, Waiter};
use crate::{AnyQueue, Result};

/// The longest that a wait with a timeout sleeps between two polls.
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(1);

/// Done when all work that was on its queue before it is done.
///
/// A fence guards nothing: dropping or forgetting one never frees memory early. It can be awaited
/// on any executor.
#[derive(Debug)]
pub struct Fence {
    pub(crate) point: Point,
    pub(crate) health: Arc<Health>,
    /// The queue releases the marker once it is done, unless `as_raw` has handed it out.
    lent: std::sync::Mutex<Option<Deferrable<Arc<dyn Marker>>>>,
}

impl Clone for Fence {
    fn clone(&self) -> Self {
        Self::new(self.point, Arc::clone(&self.health))
    }
}

impl Fence {
    pub(crate) fn new(point: Point, health: Arc<Health>) -> Self {
        let lent = Default::default();
        Self {
            point,
            health,
            lent,
        }
    }

    /// Whether the work is done. It waits neither for the device nor for a thread that is adding work.
    /// Only on HSA, where a fault can go unreported, may it block for some seconds to look for one.
    ///
    /// Calls `cuEventQuery`, `hsa_signal_load_scacquire`, or `zeEventHostSynchronize` with a timeout
    /// of zero.
    ///
    /// # Errors
    ///
    /// As [`wait`](Self::wait).
    #[doc(alias = "cuEventQuery", alias = "hsa_signal_load_scacquire")]
    #[doc(alias = "zeEventHostSynchronize")]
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
    ///
    /// Calls `cuEventSynchronize`, `hsa_signal_wait_scacquire` or `zeEventHostSynchronize`.
    ///
    /// # Errors
    ///
    /// The failure of that work, or [any call's errors](crate::Error).
    #[doc(alias = "cuEventSynchronize", alias = "hsa_signal_wait_scacquire")]
    #[doc(alias = "zeEventHostSynchronize")]
    pub fn wait(&self) -> Result<()> {
        self.health.check()?;
        self.point.wait()
    }

    /// Blocks until the work is done or `timeout` has passed, and returns whether it is done.
    ///
    /// # Errors
    ///
    /// As [`wait`](Self::wait).
    pub fn wait_timeout(&self, timeout: Duration) -> Result<bool> {
        // CUDA has no timed wait. Sleeping for a share of the time so far bounds the overshoot.
        let start = Instant::now();
        while !self.is_done()? {
            let elapsed = start.elapsed();
            let Some(left) = timeout.checked_sub(elapsed) else {
                return Ok(false);
            };
            thread::sleep((elapsed / 8).min(MAX_POLL_INTERVAL).min(left));
        }
        Ok(true)
    }

    /// The driver's event, for another library to wait for: a `CUevent`, an `hsa_signal_t` or a
    /// `ze_event_handle_t`. It is valid while this value lives, and must not be set or reset.
    ///
    /// `None` means that the work is known to be done, and that the event has been released.
    ///
    /// # Errors
    ///
    /// [`InvalidInput`](crate::ErrorKind::InvalidInput) if `R` is not the backend's type of event.
    /// The CPU has none. Otherwise it fails as [`wait`](Self::wait) does.
    pub fn as_raw<R: 'static>(&self) -> Result<Option<R>> {
        self.health.check()?;
        let mut lent = lock(&self.lent);
        if lent.is_none()
            && let Some(timeline) = self.point.pending_on()?
        {
            *lent = timeline.marker_for(self.point.serial)?.map(Deferrable::new);
        }
        match lent.as_ref().map(|marker| marker.raw().downcast()) {
            Some(Ok(raw)) => Ok(Some(*raw)),
            Some(Err(_)) => Err(invalid!("the fence has no `{}`", type_name::<R>())),
            None => self.point.check().map(|()| None),
        }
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
