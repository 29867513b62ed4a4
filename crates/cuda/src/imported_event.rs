//! Orders streams after the work of other libraries, and theirs after ours.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cuda_sys::{CUevent, CUstream};
use offload_core::backend::Deferrable;

use crate::raw_context::RawContext;
use crate::{Context, Error, ErrorKind, Fence, Ownership, Result, Stream};

/// # Invariants
///
/// `raw` is a live event. While `is_owned`, it is of `context`, and only this value destroys it.
struct RawImportedEvent {
    raw: CUevent,
    context: Arc<RawContext>,
    is_owned: AtomicBool,
}

// SAFETY: any thread may use an event, and the driver locks it itself.
unsafe impl Send for RawImportedEvent {}
// SAFETY: as above.
unsafe impl Sync for RawImportedEvent {}

impl Drop for RawImportedEvent {
    fn drop(&mut self) {
        if *self.is_owned.get_mut() {
            // SAFETY: the event is live and ours, by the invariant.
            self.context
                .destroy(|| unsafe { call!(self.context, cuEventDestroy_v2(self.raw)) });
        }
    }
}

/// An event that another library records, from [`Context::import_event`].
pub struct ImportedEvent(Deferrable<RawImportedEvent>);

impl ImportedEvent {
    /// The driver's handle.
    pub fn as_raw(&self) -> CUevent {
        self.0.raw
    }

    /// Gives up the event without destroying it.
    #[must_use = "an owned event is leaked unless it is destroyed or imported"]
    pub fn into_raw(self) -> CUevent {
        self.0.is_owned.store(false, Ordering::Relaxed);
        self.as_raw()
    }

    /// Destroys the event, unless it is borrowed. Calls `cuEventDestroy`.
    ///
    /// # Errors
    ///
    /// Whatever failed in destroying it, or the cause of its context's loss.
    pub fn close(self) -> Result<()> {
        Arc::clone(&self.0.context.health).close(self)
    }
}

impl fmt::Debug for ImportedEvent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ImportedEvent({:p})", self.0.raw)
    }
}

impl Context {
    /// Wraps an event that another library made, for [`Stream::wait_for_event`].
    ///
    /// # Errors
    ///
    /// `InvalidInput` if `raw` is null, or [any call's errors](Error).
    ///
    /// # Safety
    ///
    /// `raw` is a live event of this context, and is not recorded in a capture. If borrowed, it
    /// outlives the result. If owned, nobody else destroys it.
    pub unsafe fn import_event(&self, raw: CUevent, ownership: Ownership) -> Result<ImportedEvent> {
        self.raw().health.check()?;
        if raw.is_null() {
            return Err(Error::new(ErrorKind::InvalidInput, "the event is null"));
        }
        Ok(ImportedEvent(Deferrable::new(RawImportedEvent {
            raw,
            context: Arc::clone(self.0.driver()),
            is_owned: AtomicBool::new(ownership == Ownership::Owned),
        })))
    }

    /// Makes later work on another library's stream wait for `fence`. Calls `cuStreamWaitEvent`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the fence is of another backend, the failure of its work if that is known
    /// already, or [any call's errors](Error).
    ///
    /// # Safety
    ///
    /// `stream` is a live stream of this context, or one of the default streams. The fence is of this
    /// context's driver.
    pub unsafe fn make_stream_wait(&self, stream: CUstream, fence: &Fence) -> Result<()> {
        let Some(event) = fence.as_raw::<CUevent>()? else {
            return Ok(());
        };
        self.raw().bind()?;
        // SAFETY: the caller vouches for the stream, and the fence keeps its event.
        unsafe { call!(self.raw(), cuStreamWaitEvent(stream, event, 0)) }
    }

    /// Blocks until all work in the context is done, that of other libraries too.
    ///
    /// # Errors
    ///
    /// [Any call's errors](Error).
    #[doc(alias = "cuCtxSynchronize")]
    pub fn synchronize(&self) -> Result<()> {
        self.raw().bind()?;
        // SAFETY: the context is current.
        unsafe { call!(self.raw(), cuCtxSynchronize()) }
    }
}

impl Stream {
    /// Holds back later work until the work is done that `event` was last recorded after. The event
    /// can be recorded again or destroyed at once. Calls `cuStreamWaitEvent`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the event is of another context, or [any call's errors](Error).
    #[doc(alias = "cuStreamWaitEvent")]
    pub fn wait_for_event(&self, event: &ImportedEvent) -> Result<()> {
        if !Arc::ptr_eq(&event.0.context, self.context.0.driver()) {
            let message = "the event belongs to another context than this stream";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        self.queue.submit_holding(|commands| {
            let (context, stream) = commands.bind()?;
            // SAFETY: both are live and of one context. The driver keeps what it needs of the event.
            unsafe { call!(context, cuStreamWaitEvent(stream, event.as_raw(), 0)) }
        })
    }
}
