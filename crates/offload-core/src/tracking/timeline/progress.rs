//! Learns how far a queue has come, by waiting or by polling.

use std::sync::PoisonError;

use super::{Held, Timeline};
use crate::backend::Progress;
use crate::sync::try_lock;
use crate::tracking::lane::Point;
use crate::{Error, Result, cleanup};

const MARKERS_PER_LOCK: usize = 16;

impl Timeline {
    /// The serial of the oldest pending marker.
    pub fn oldest_marker(&self) -> Option<u64> {
        self.in_flight().markers.front().map(|(serial, _)| *serial)
    }

    /// Blocks until the work at `serial` has ended. Without a marker after it, that takes a wait
    /// for the whole queue.
    pub fn wait(&self, serial: u64) -> Result<()> {
        self.health.check().map_err(|cause| self.failed(cause))?;
        let (in_flight, point) = (self.in_flight(), self.lane.at(serial));
        if in_flight.closed || point.has_ended() {
            return point.after_close();
        }
        let marker = in_flight.marker_after(serial);
        drop(in_flight);
        let Some((reached, marker)) = marker else {
            return self.wait_idle().map(drop);
        };
        (self.as_host_wait(|| marker.wait())).map_err(|cause| self.failed(cause))?;
        drop(marker);
        self.complete(reached);
        Ok(())
    }

    /// Blocks until all work so far has ended, and returns the newest.
    #[inline]
    pub fn wait_idle(&self) -> Result<Point> {
        let newest = self.newest();
        let idle = self.health.check().and_then(|()| {
            self.ask_driver((), |queue| {
                if let Some(pending) = queue.pending_flush() {
                    // Whoever has the lock may be about to block, so it is not waited for.
                    while !self.try_flush() && queue.pending_flush() == Some(pending) {
                        std::thread::yield_now();
                    }
                }
                self.as_host_wait(|| queue.wait_idle())
            })
        });
        idle.map_err(|cause| self.failed(cause))?;
        self.complete(newest.serial);
        Ok(newest)
    }

    /// Asks the driver how far it has come, and returns the newest work as of before the question.
    ///
    /// It frees nothing, since a driver's free can wait for the whole device.
    pub fn poll(&self) -> Result<Point> {
        let newest = self.newest();
        self.health
            .check()
            .and_then(|()| self.poll_until(newest))
            .map_err(|cause| self.failed(cause))?;
        Ok(newest)
    }

    fn poll_until(&self, newest: Point) -> Result<()> {
        // A marker that is done speaks for all before it, so each success doubles the stride.
        let mut stride = 1;
        while !newest.has_ended() {
            let in_flight = self.in_flight();
            if in_flight.closed {
                return newest.after_close();
            }
            let index = stride.min(in_flight.markers.len()).saturating_sub(1);
            let next = in_flight.markers.get(index).cloned();
            drop(in_flight);
            match next {
                Some((serial, marker)) if marker.is_done()? => {
                    drop(marker);
                    self.complete_releasing(serial, Held::is_released_quietly);
                    stride = 2 * (index + 1);
                }
                Some(_) if index > 0 => stride = 1,
                None if self.ask_driver(true, |queue| self.is_idle(queue))? => {
                    self.complete_releasing(newest.serial, Held::is_released_quietly)
                }
                _ => break,
            }
        }
        Ok(())
    }

    fn is_idle(&self, queue: &dyn Progress) -> Result<bool> {
        let is_flushed = queue.pending_flush().is_none() || self.try_flush();
        Ok(queue.is_idle()? && is_flushed)
    }

    /// Returns `false` if someone else is adding work.
    fn try_flush(&self) -> bool {
        let Some(mut submit_state) = try_lock(&self.submit_state) else {
            return false;
        };
        if let Some(commands) = &mut submit_state.commands {
            commands.flush();
        }
        true
    }

    #[inline(always)]
    fn as_host_wait<T>(&self, wait: impl FnOnce() -> T) -> T {
        let _shown = self.track.as_ref().map(|track| track.host_wait());
        wait()
    }

    /// Gives `if_closed` once the queue has closed, which it does only when it is idle.
    #[inline]
    fn ask_driver<T>(
        &self,
        if_closed: T,
        ask: impl FnOnce(&dyn Progress) -> Result<T>,
    ) -> Result<T> {
        let progress = self.progress.read().unwrap_or_else(PoisonError::into_inner);
        progress.as_deref().map_or(Ok(if_closed), ask)
    }

    /// Notes that the work up to `serial` has ended, and releases what only it needed.
    #[inline]
    pub(super) fn complete(&self, serial: u64) {
        self.complete_releasing(serial, |_| true);
    }

    /// Stops releasing at the first thing that `may_release` refuses.
    #[inline]
    fn complete_releasing(&self, serial: u64, may_release: impl Fn(&Held) -> bool) {
        self.lane.at(serial).look_for_panics();
        if let Some(track) = &self.track {
            track.complete(serial);
        }
        let mut in_flight = self.in_flight();
        self.lane.complete(serial);
        while (in_flight.markers.get(1)).is_some_and(|(at, _)| *at <= serial) {
            let mut markers = [const { None }; MARKERS_PER_LOCK];
            for marker in &mut markers {
                *marker = in_flight.pop_marker_until(serial);
            }
            drop(in_flight);
            cleanup::unrelated(|| drop(markers));
            in_flight = self.in_flight();
        }
        while let Some(held) = in_flight.pop_until(serial, &may_release) {
            // A release calls the driver, and may hand its resource to another queue.
            drop(in_flight);
            cleanup::unrelated(|| drop(held));
            in_flight = self.in_flight();
        }
    }

    /// Passes on the error of a wait or a poll. If the device is lost, no later one will succeed.
    #[cold]
    fn failed(&self, cause: Error) -> Error {
        if self.health.is_lost() && crate::process::may_call_driver() {
            self.abandon_queue(&cause);
        }
        cause
    }
}
