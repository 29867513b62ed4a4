//! Learns how far a queue has come, by waiting or by polling.

use super::Timeline;
use crate::tracking::lane::Point;
use crate::{Error, Result, cleanup};

impl Timeline {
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
    pub(super) fn complete(&self, serial: u64) {
        let mut backlog = self.backlog.lock();
        self.lane.complete(serial);
        while let Some(held) = backlog.pop_until(serial) {
            // A release calls the driver, and may park its resource on another queue.
            drop(backlog);
            cleanup::unrelated(|| drop(held));
            backlog = self.backlog.lock();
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
}
