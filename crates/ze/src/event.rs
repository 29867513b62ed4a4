//! Events that mark a point in a queue.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{fmt, mem};

use offload_core::backend::{self, Marker, Purpose, Timestamp};
use ze_sys::ze_event_handle_t;

use crate::event_pool::PooledEvent;
use crate::host_pool::HostSlot;
use crate::shared_list::Ended;
use crate::{Error, ErrorKind, Result};

/// An event that a list signals once its earlier work has ended. If it is dropped before that is
/// known to have happened, what the device would write is leaked.
#[derive(Debug)]
pub(crate) struct Signal {
    pub stamp: Option<Stamp>,
    pub event: PooledEvent,
    pub purpose: Purpose,
    /// How many commands its list had with it.
    pub covers: u64,
    pub ended: Ended,
    /// Whether another list has been made to wait for it. That list's queue sets it under its lock.
    pub is_awaited: AtomicBool,
}

impl Drop for Signal {
    fn drop(&mut self) {
        if self.ended.get() < self.covers && !self.event.context().health.is_lost() {
            self.event.leak();
            mem::forget(self.stamp.take());
        }
    }
}

/// A timestamp that is written before its event is signalled.
#[derive(Debug)]
pub(crate) struct Stamp {
    pub slot: HostSlot,
    /// Tells the queue from all others.
    pub queue: u64,
    /// How many timestamps that queue had taken before.
    pub position: u64,
}

// SAFETY: the event is reset when taken, and signalled only after all earlier work, with the host
// in its scope. A lost context takes no more work and destroys no event, and `Drop` leaks one that
// its own list may yet signal.
unsafe impl Marker for Signal {
    fn is_done(&self) -> Result<bool> {
        let done = self.event.is_signalled()?;
        if done {
            self.ended.raise_to(self.covers);
        }
        Ok(done)
    }

    fn wait(&self) -> Result<()> {
        self.event
            .wait(self.purpose)
            .map(|()| self.ended.raise_to(self.covers))
    }

    fn may_drop_while_pending(&self) -> bool {
        !self.is_awaited.load(Ordering::Relaxed) || self.event.context().health.is_lost()
    }
}

impl Timestamp for Signal {
    fn since(&self, earlier: &Self) -> Result<Duration> {
        let (Some(first), Some(second)) = (&earlier.stamp, &self.stamp) else {
            return Err(Error::new(
                ErrorKind::InvalidInput,
                "the event has no timestamp",
            ));
        };
        // SAFETY: a slot is always initialised, and both events are done, so nothing writes these.
        let (start, end) = unsafe { (first.slot.as_ptr().read(), second.slot.as_ptr().read()) };
        let timer = self.event.context().device.record.timer;
        let reversed = if first.queue == second.queue {
            second.position < first.position
        } else {
            timer.seems_reversed(start, end)
        };
        Ok(if reversed {
            Duration::ZERO
        } else {
            timer.elapsed(start, end)
        })
    }
}

/// An event with a timestamp, from [`Queue::event`](crate::Queue::event).
///
/// The device's counter wraps, with 32 bits at 19.2 MHz after 223 seconds. Events that are compared
/// must be less than one such turn apart, or half a turn if they are on different queues.
pub struct Event(pub(crate) backend::Event<Signal>);

backend::event_methods!(Event);

impl Event {
    /// The driver's handle. It stays ours, must not be signalled or reset, and is reused once this
    /// value is dropped.
    pub fn as_raw(&self) -> ze_event_handle_t {
        self.0.marker().event.as_raw()
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event({:p})", self.as_raw())
    }
}
