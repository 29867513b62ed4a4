//! Events.

use std::any::Any;
use std::time::Duration;

use hsa_sys::{hsa_amd_profiling_dispatch_time_t, hsa_signal_t};
use offload_core::backend::{self, Marker, Purpose, Timestamp};

use crate::Result;
use crate::hal::Hsa;
use crate::raw_signal::RawSignal;

/// The completion signal of one barrier packet. Other queues can wait for it, and the agent writes
/// the time into it.
#[derive(Debug)]
pub(crate) struct RawEvent {
    pub signal: RawSignal,
    pub purpose: Purpose,
}

impl RawEvent {
    /// When the packet completed, in the system's ticks.
    fn ticks(&self) -> Result<u64> {
        let context = &**self.signal.context();
        let (agent, signal) = (context.agent.as_raw(), self.signal.raw());
        let mut time = hsa_amd_profiling_dispatch_time_t::default();
        // SAFETY: the signal is live and was last used on this agent, and the pointer is valid.
        unsafe {
            call!(
                context,
                hsa_amd_profiling_get_dispatch_time(agent, signal, &mut time)
            )
        }?;
        Ok(time.end)
    }
}

// SAFETY: the packet waits for all before it and releases at system scope, and the host acquires
// its signal. A lost context neither reuses nor destroys a signal.
unsafe impl Marker for RawEvent {
    fn is_done(&self) -> Result<bool> {
        self.signal.has_reached(0)
    }

    fn wait(&self) -> Result<()> {
        self.signal.wait(0, self.purpose)
    }

    fn raw(&self) -> Box<dyn Any> {
        Box::new(self.signal.raw())
    }

    fn may_drop_while_pending(&self) -> bool {
        self.signal.context().health.is_lost()
    }
}

impl Timestamp for RawEvent {
    fn since(&self, earlier: &Self) -> Result<Duration> {
        let ticks = self.ticks()?.saturating_sub(earlier.ticks()?);
        let rate = (self.signal.context().agent.runtime.0.system).ticks_per_second;
        let nanoseconds = u128::from(ticks % rate) * 1_000_000_000 / u128::from(rate);
        Ok(Duration::new(ticks / rate, nanoseconds as u32))
    }
}

/// A signal with a timestamp, from [`Queue::event`](crate::Queue::event).
#[derive(Debug)]
pub struct Event(pub(crate) backend::Event<Hsa>);

backend::event_methods!(Event {
    /// Calls `hsa_amd_profiling_get_dispatch_time`.
    #[doc(alias = "hsa_amd_profiling_get_dispatch_time")]
    fn duration_since;
    /// Its signal goes back to the context's pool.
    fn close;
});

impl Event {
    /// The runtime's signal, which goes from one to zero. It stays ours, and must not be changed.
    pub fn as_raw(&self) -> hsa_signal_t {
        self.0.marker().signal.raw()
    }
}
