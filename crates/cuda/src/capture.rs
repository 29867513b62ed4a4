//! Puts another library's calls in a recording, by capturing a stream.

use std::any::Any;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::{Arc, Mutex};

use cuda_sys::{CUstream, CUstreamCaptureMode};
use offload_core::backend::{Commands, lock};

use crate::commands::StreamCommands;
use crate::graph::{GraphWork, RawGraph, RawGraphExec};
use crate::raw_context::RawContext;
use crate::stream::RawStream;
use crate::{Argument, Error, ErrorKind, Recording, Result};

/// Gives a [`Recording`] the counterpart of [`Stream::foreign`](crate::Stream::foreign).
pub trait RecordForeign: sealed::Sealed {
    /// Records the work that another library, such as cuBLAS, puts on a stream, as a step that uses the
    /// buffers in `uses`.
    ///
    /// `work` runs at once, with the context current. Its stream is being captured, so nothing runs
    /// until a replay. That stream is destroyed when `work` returns: do not leave it set in the
    /// library's handle. The work cannot wait for the stream, nor allocate in its order, so give
    /// cuBLAS a workspace first.
    ///
    /// Calls `cuStreamBeginCapture` and `cuStreamEndCapture`. [`Recording::finish`] then calls
    /// `cuGraphAddChildGraphNode`.
    ///
    /// # Errors
    ///
    /// `Unsupported` if the recording is not of a CUDA context, `InvalidInput` if a buffer is of another
    /// context, or [any call's errors](Error), as for work that cannot be captured. The recording is
    /// then as it was.
    ///
    /// # Safety
    ///
    /// As [`Stream::foreign`](crate::Stream::foreign), at every replay and whatever the buffers then
    /// hold. All else that the work uses, such as its code and its workspace, must stay valid until
    /// the graph is gone and its replays are done. `work` must not end the capture.
    #[doc(alias = "cuStreamBeginCapture", alias = "cuStreamEndCapture")]
    #[doc(alias = "cuGraphAddChildGraphNode")]
    unsafe fn foreign<'a, R>(
        &mut self,
        uses: impl AsRef<[Argument<'a>]>,
        work: impl FnOnce(CUstream) -> R,
    ) -> Result<R>;
}

mod sealed {
    pub trait Sealed {}

    impl Sealed for crate::Recording<'_> {}
}

impl RecordForeign for Recording<'_> {
    unsafe fn foreign<'a, R>(
        &mut self,
        uses: impl AsRef<[Argument<'a>]>,
        work: impl FnOnce(CUstream) -> R,
    ) -> Result<R> {
        // SAFETY: the caller vouches for the work, which only a replay runs.
        unsafe {
            self.add_foreign(uses.as_ref(), |driver| {
                let context = (driver as Arc<dyn Any + Send + Sync>).downcast();
                let (captured, outcome) = capture(context.map_err(|_| not_cuda())?, work)?;
                let alone = Mutex::default();
                let add = move |commands: &mut dyn Commands| add(&captured, &alone, commands);
                Ok((Box::new(add), outcome))
            })
        }
    }
}

fn not_cuda() -> Error {
    let message = "only a CUDA graph holds foreign work";
    Error::new(ErrorKind::Unsupported, message)
}

/// Adds `captured` to the graph that `commands` is building. A profile queues a graph's steps one
/// by one, and it is then launched as a graph of its own, which `alone` keeps.
///
/// # Safety
///
/// `commands` are of its context, and its work is sound whenever it runs.
unsafe fn add(
    captured: &RawGraph,
    alone: &Mutex<Option<RawGraphExec>>,
    commands: &mut dyn Commands,
) -> Result<()> {
    let commands: &mut StreamCommands =
        ((commands as &mut dyn Any).downcast_mut()).ok_or_else(not_cuda)?;
    // SAFETY: the caller's promise.
    unsafe {
        if let Some(GraphWork::Build(graph)) = &mut commands.graph {
            return graph.add_child(captured);
        }
        let record = |building: &mut dyn Commands| add(captured, alone, building);
        match &mut *lock(alone) {
            Some(graph) => commands.replay(graph),
            none => {
                let graph = RawGraphExec::compile(&commands.stream.context, &record)?;
                commands.replay(none.insert(graph))
            }
        }
    }
}

/// The queue's own stream would not do: a wait for it on another thread would end the capture.
fn capture<R>(context: Arc<RawContext>, work: impl FnOnce(CUstream) -> R) -> Result<(RawGraph, R)> {
    let stream = RawStream::create(Arc::clone(&context), 0)?;
    // In the other modes, a drop or an allocation meanwhile would be an error.
    let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: the stream is live, and its context is current.
    unsafe { call!(context, cuStreamBeginCapture_v2(stream.raw, mode)) }?;
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(stream.raw)));
    let mut raw = ptr::null_mut();
    // SAFETY: the stream is live, the pointer is valid, and the graph is new and of this context.
    let graph = unsafe {
        call!(context, cuStreamEndCapture(stream.raw, &mut raw))
            .map(|()| RawGraph::own(&context, raw))
    };
    let outcome = outcome.unwrap_or_else(|payload| panic::resume_unwind(payload));
    Ok((graph?, outcome))
}
