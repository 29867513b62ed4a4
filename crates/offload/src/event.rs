//! An event of any backend.

use std::time::Duration;

use crate::{Fence, Result};

per_backend! {
    #[derive(Debug)]
    BackendEvent { cuda: cuda::Event, hsa: hsa::Event, ze: ze::Event, cpu: offload_cpu::Event }
}

/// A point in a queue, with a timestamp, from [`Queue::event`](crate::Queue::event).
#[derive(Debug)]
pub struct Event(pub(crate) BackendEvent);

impl Event {
    /// The event as a fence, to poll, wait for or await.
    pub fn fence(&self) -> &Fence {
        dispatch!(&self.0, BackendEvent(event) => event.fence())
    }

    /// Waits for both events, and returns the device's time from `earlier` to this one, or zero if
    /// this one came first. They must be of one context.
    ///
    /// Calls `cuEventElapsedTime` or `hsa_amd_profiling_get_dispatch_time`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if they are not, or the failure of either's work.
    #[doc(alias = "cuEventElapsedTime")]
    #[doc(alias = "hsa_amd_profiling_get_dispatch_time")]
    pub fn duration_since(&self, earlier: &Self) -> Result<Duration> {
        dispatch_pair!(
            (&self.0, &earlier.0),
            (BackendEvent(later), BackendEvent(earlier)) => later.duration_since(earlier),
            else "the events belong to different contexts"
        )
    }

    /// Waits for the event, destroys it, and returns what failed.
    ///
    /// # Errors
    ///
    /// The failure of the work before it, or whatever failed in destroying it.
    pub fn close(self) -> Result<()> {
        dispatch!(self.0, BackendEvent(event) => event.close())
    }

    backend_accessors!(0: BackendEvent { cuda: cuda::Event, hsa: hsa::Event, ze: ze::Event, cpu: offload_cpu::Event });
}
