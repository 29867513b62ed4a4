//! Events.

use std::any::Any;
use std::collections::VecDeque;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};
use std::time::Duration;

use cuda_sys::CUresult;
use cuda_sys::{CUevent, CUevent_flags};
use offload_core::backend::{self, Marker, Timestamp};

use crate::Result;
use crate::hal::Cuda;
use crate::raw_context::RawContext;

/// The owner of a `CUevent`.
///
/// # Invariants
///
/// `raw` is a live event of `context` that only this value destroys. It is recorded again only
/// while nobody else has it.
#[derive(Debug)]
pub(crate) struct RawEvent {
    pub raw: CUevent,
    pub context: Arc<RawContext>,
}

// SAFETY: any thread may use an event, and the driver locks it itself.
unsafe impl Send for RawEvent {}
// SAFETY: as above.
unsafe impl Sync for RawEvent {}

impl RawEvent {
    /// `context` is current.
    pub fn create(context: Arc<RawContext>, flags: CUevent_flags) -> Result<Self> {
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is valid.
        unsafe { call!(context, cuEventCreate(&mut raw, flags.0)) }?;
        Ok(Self { raw, context })
    }
}

impl Drop for RawEvent {
    fn drop(&mut self) {
        // SAFETY: the event is live and ours, by the invariant.
        self.context
            .destroy(|| unsafe { call!(self.context, cuEventDestroy_v2(self.raw)) });
    }
}

/// The events that one stream has lent out for one purpose, oldest first.
///
/// They come back in that order, so reusing one takes no lock and no allocation. A stream that waits
/// for an event is not affected when it is recorded again.
#[derive(Debug, Default)]
pub(crate) struct EventPool(VecDeque<Arc<RawEvent>>);

impl EventPool {
    /// A queue lets fewer markers or timestamps than this pile up. Any further ones are in the user's hands.
    const MAX_EVENTS: usize = 16384;

    /// An event that nobody else has.
    #[inline]
    pub fn take(&mut self) -> Option<Arc<RawEvent>> {
        // There are no weak references, so a count of one cannot rise behind our back.
        let is_back = |event: &Arc<RawEvent>| Arc::strong_count(event) == 1;
        // The user may keep a fence for ever. It then leaves the pool, and destroys its own event.
        while !is_back(self.0.front()?) {
            if !self.0.get(1).is_some_and(is_back) && self.0.len() < Self::MAX_EVENTS {
                return None;
            }
            self.0.pop_front();
        }
        fence(Ordering::Acquire);
        self.0.pop_front()
    }

    #[inline]
    pub fn lend(&mut self, event: Arc<RawEvent>) -> Arc<RawEvent> {
        self.0.push_back(Arc::clone(&event));
        event
    }
}

// SAFETY: only recorded events become markers, and for those both calls succeed only once the
// earlier work has ended. The driver keeps a destroyed event until nothing needs it.
unsafe impl Marker for RawEvent {
    fn is_done(&self) -> Result<bool> {
        self.context.bind()?;
        // SAFETY: the event is live, by the invariant.
        unsafe {
            call!(
                self.context,
                cuEventQuery(self.raw),
                allow = [CUresult::CUDA_ERROR_NOT_READY]
            )
        }
    }

    fn wait(&self) -> Result<()> {
        self.context.bind()?;
        // SAFETY: the event is live, by the invariant.
        unsafe { call!(self.context, cuEventSynchronize(self.raw)) }
    }

    fn raw(&self) -> Box<dyn Any> {
        Box::new(self.raw)
    }

    fn may_drop_while_pending(&self) -> bool {
        true
    }
}

impl Timestamp for RawEvent {
    fn since(&self, earlier: &Self) -> Result<Duration> {
        self.context.bind()?;
        let mut milliseconds = 0.0;
        // SAFETY: both events are live and of one context, and the pointer is valid.
        unsafe {
            call!(
                self.context,
                cuEventElapsedTime(&mut milliseconds, earlier.raw, self.raw)
            )
        }?;
        Ok(Duration::try_from_secs_f64(f64::from(milliseconds) / 1e3).unwrap_or_default())
    }
}

/// A CUDA event with a timestamp, from [`Stream::event`](crate::Stream::event).
#[derive(Debug)]
pub struct Event(pub(crate) backend::Event<Cuda>);

backend::event_methods!(Event {
    /// Calls `cuEventSynchronize` and `cuEventElapsedTime`.
    #[doc(alias = "cuEventElapsedTime")]
    fn duration_since;
    /// Calls `cuEventDestroy`.
    #[doc(alias = "cuEventDestroy")]
    fn close;
});

impl Event {
    /// The driver's handle. It stays ours, and must not be recorded again.
    pub fn as_raw(&self) -> CUevent {
        self.0.marker().raw
    }
}
