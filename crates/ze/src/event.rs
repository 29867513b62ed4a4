//! Events that mark a point in a queue.

use std::any::Any;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use offload_core::backend::{self, Marker, Purpose, Timestamp, lock};
use ze_sys::ze_event_handle_t;

use crate::event_cache::CachedEvent;
use crate::hal::LevelZero;
use crate::host_pool::HostSlot;
use crate::progress::{EndTime, Ended};
use crate::timer::Reading;
use crate::{Error, ErrorKind, Result};

/// An event that a list signals once its earlier work has ended. If it is dropped before that is
/// known to have happened, what the device would write is leaked.
#[derive(Debug)]
pub(crate) struct Signal {
    pub stamp: Option<Stamp>,
    pub event: CachedEvent,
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
    queue: u64,
    /// How many timestamps that queue had taken before.
    position: u64,
    /// The last moment at which the host knew it to be unwritten.
    earliest: Mutex<Instant>,
    pub latest: EndTime,
}

impl Stamp {
    pub fn new(slot: HostSlot, queue: u64, position: u64) -> Self {
        let (earliest, latest) = (Mutex::new(Instant::now()), EndTime::default());
        Self {
            slot,
            queue,
            position,
            earliest,
            latest,
        }
    }

    /// # Safety
    ///
    /// Its event is done.
    unsafe fn read(&self) -> Reading {
        Reading {
            // SAFETY: a slot is always initialised, and nothing writes this one any more.
            ticks: unsafe { self.slot.as_ptr().read() },
            earliest: *lock(&self.earliest),
            latest: *self.latest.get_or_init(Instant::now),
        }
    }
}

impl Signal {
    fn is_done_within(&self, nanoseconds: u64) -> Result<bool> {
        let asked = self.stamp.as_ref().map(|stamp| (stamp, Instant::now()));
        let done = self.event.is_signalled_within(nanoseconds)?;
        if done {
            self.ended.raise_to(self.covers);
        } else if let Some((stamp, now)) = asked {
            *lock(&stamp.earliest) = now;
        }
        Ok(done)
    }
}

// SAFETY: the event is reset when taken, and signalled only after all earlier work, with the host
// in its scope. A lost context takes no more work and destroys no event, and `Drop` leaks one that
// its own list may yet signal.
unsafe impl Marker for Signal {
    fn is_done(&self) -> Result<bool> {
        self.is_done_within(0)
    }

    fn wait(&self) -> Result<()> {
        let context = self.event.context();
        context.wait(self.purpose, |nanoseconds| self.is_done_within(nanoseconds))
    }

    fn raw(&self) -> Box<dyn Any> {
        Box::new(self.event.as_raw())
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
        let is_ordered = first.queue == second.queue;
        if is_ordered && second.position <= first.position {
            return Ok(Duration::ZERO);
        }
        // SAFETY: both events are done.
        let (start, end) = unsafe { (first.read(), second.read()) };
        let timer = self.event.context().device.record.timer;
        timer.between(start, end, is_ordered)
    }
}

/// An event with a timestamp, from [`Queue::event`](crate::Queue::event).
///
/// The device's counter wraps, with 32 bits at 19.2 MHz after 223 seconds. The host's clock
/// tells how often it did between two events. If the host saw too little of when they passed,
/// `duration_since` fails as [`Unsupported`](ErrorKind::Unsupported).
pub struct Event(pub(crate) backend::Event<LevelZero>);

backend::event_methods!(Event {
    /// Calls `zeEventHostSynchronize`. It fails as `Unsupported` if a wrap leaves two answers.
    fn duration_since;
    /// The context keeps it for reuse.
    fn close;
});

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
