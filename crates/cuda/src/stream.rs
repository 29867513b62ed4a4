//! Streams.

use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cuda_sys::CUresult;
use cuda_sys::{CU_STREAM_LEGACY, CUstream, CUstream_flags};
use offload_core::backend::{self, Progress, QueueDriver};

use crate::commands::StreamCommands;
use crate::hal::Cuda;
use crate::raw_context::RawContext;
use crate::{Context, Event, Function, Ownership, Result};

/// The owner of a `CUstream`.
///
/// # Invariants
///
/// `raw` is a live stream of `context`, or the legacy stream. While `is_owned`, only this value
/// destroys it.
#[derive(Debug)]
pub(crate) struct RawStream {
    pub raw: CUstream,
    pub context: Arc<RawContext>,
    is_owned: AtomicBool,
    has_queued_frees: AtomicBool,
}

// SAFETY: any thread may use a stream, and the driver locks it itself.
unsafe impl Send for RawStream {}
// SAFETY: as above.
unsafe impl Sync for RawStream {}

impl RawStream {
    pub fn create(context: Arc<RawContext>, priority: i32) -> Result<Self> {
        context.bind()?;
        let (mut raw, flags) = (ptr::null_mut(), CUstream_flags::CU_STREAM_NON_BLOCKING.0);
        // SAFETY: the pointer is valid.
        unsafe {
            call!(
                context,
                cuStreamCreateWithPriority(&mut raw, flags, priority)
            )
        }?;
        // SAFETY: the stream is new, and of this context.
        Ok(unsafe { Self::import(context, raw, Ownership::Owned) })
    }

    /// # Safety
    ///
    /// The invariant holds.
    pub unsafe fn import(context: Arc<RawContext>, raw: CUstream, ownership: Ownership) -> Self {
        Self {
            raw,
            context,
            is_owned: AtomicBool::new(ownership == Ownership::Owned),
            has_queued_frees: AtomicBool::new(false),
        }
    }

    /// Whether the handle stands for a stream of whichever context is current. It has no destructor.
    pub fn is_legacy(&self) -> bool {
        self.raw.is_null() || self.raw == CU_STREAM_LEGACY
    }

    pub fn into_queue(self) -> QueueDriver<StreamCommands> {
        let stream = Arc::new(self);
        QueueDriver {
            commands: Box::new(StreamCommands::new(Arc::clone(&stream))),
            progress: stream,
        }
    }

    /// Notes a stream-ordered free. Those can come after the queue's last wait, and must be done
    /// before the context goes, which does not free such memory.
    pub fn finish_before_destroying(&self) {
        self.has_queued_frees.store(true, Ordering::Relaxed);
    }
}

impl Drop for RawStream {
    fn drop(&mut self) {
        let context = &*self.context;
        if *self.has_queued_frees.get_mut() {
            // SAFETY: the stream is live, by the invariant.
            context.free(|| unsafe { call!(context, cuStreamSynchronize(self.raw)) });
        }
        if !*self.is_owned.get_mut() || self.is_legacy() {
            return;
        }
        // SAFETY: the stream is live and ours, by the invariant. The driver lets pending work finish.
        context.destroy(|| unsafe { call!(context, cuStreamDestroy_v2(self.raw)) });
    }
}

// SAFETY: both calls succeed only once the stream's work has ended and the host can see it. For
// the legacy stream, they count only with its own context current.
unsafe impl Progress for RawStream {
    fn is_idle(&self) -> Result<bool> {
        self.context.bind()?;
        // SAFETY: the stream is live, by the invariant.
        unsafe {
            call!(
                self.context,
                cuStreamQuery(self.raw),
                allow = [CUresult::CUDA_ERROR_NOT_READY]
            )
        }
    }

    fn wait_idle(&self) -> Result<()> {
        // SAFETY: the stream is live, by the invariant.
        let wait = || unsafe { call!(self.context, cuStreamSynchronize(self.raw)) };
        self.context.wait(self.is_legacy(), wait)
    }
}

/// A CUDA stream, from [`Context::queue`].
///
/// [`AnyQueue`](crate::AnyQueue) has the methods that copy, fill and wait, and says how streams order themselves.
#[derive(Debug)]
#[doc(alias = "Queue")]
pub struct Stream {
    pub(crate) queue: backend::Queue<Cuda>,
    pub(crate) context: Context,
}

backend::queue_methods!(Stream in Context {
    /// Calls `cuLaunchKernel`.
    #[doc(alias = "cuLaunchKernel")]
    fn launch(Function);
    /// Calls `cuEventCreate` and `cuEventRecord`.
    #[doc(alias = "cuEventCreate", alias = "cuEventRecord")]
    fn event -> Event;
    /// Calls `cuStreamSynchronize` and `cuStreamDestroy`.
    #[doc(alias = "cuStreamDestroy")]
    fn close;
});

impl Stream {
    /// The driver's handle. It stays ours, and work on it is tracked only inside [`foreign`](Self::foreign).
    pub fn as_raw(&self) -> CUstream {
        self.queue.raw()
    }

    /// Waits for the stream's work, and gives up the stream without destroying it. If it was ours,
    /// it is now yours to destroy or to [import](Context::import_queue).
    ///
    /// The handle does not keep its context alive, so keep a [`Context`]. The stream must also
    /// outlive its stream-ordered buffers and their work, since they are freed on it.
    ///
    /// # Errors
    ///
    /// As [`close`](Self::close). The stream is then dropped as usual.
    pub fn into_raw(self) -> Result<CUstream> {
        (self.queue).into_raw(|commands| commands.stream.is_owned.store(false, Ordering::Relaxed))
    }
}
