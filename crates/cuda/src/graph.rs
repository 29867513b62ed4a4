//! CUDA graphs, made by capturing a stream of our own.

use std::ptr;
use std::sync::Arc;

use cuda_sys::{CUgraph, CUgraphExec, CUstreamCaptureMode};
use offload_core::backend::Commands;

use crate::Result;
use crate::commands::StreamCommands;
use crate::raw_context::RawContext;
use crate::stream::RawStream;

/// The owner of a `CUgraph`, which is needed only to make the executable one.
///
/// # Invariants
///
/// `raw` is a live graph that only this value destroys.
struct RawGraph<'a> {
    raw: CUgraph,
    context: &'a RawContext,
}

impl<'a> RawGraph<'a> {
    fn capture(
        context: &'a Arc<RawContext>,
        record: &dyn Fn(&mut dyn Commands) -> Result<()>,
    ) -> Result<Self> {
        let stream = Arc::new(RawStream::create(Arc::clone(context), 0)?);
        // In the stricter modes, a buffer that is dropped meanwhile could not be freed.
        let mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the stream is live.
        unsafe { call!(&**context, cuStreamBeginCapture_v2(stream.raw, mode)) }?;
        let recorded = record(&mut StreamCommands::new(Arc::clone(&stream)));

        context.health.check()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the stream is being captured, and the pointer is valid.
        let graph = unsafe { call!(&**context, cuStreamEndCapture(stream.raw, &mut raw)) }
            .map(|()| Self { raw, context });
        match recorded {
            Ok(()) => graph,
            Err(error) => {
                context.health.note_cleanup(graph.map(drop));
                Err(error)
            }
        }
    }
}

impl Drop for RawGraph<'_> {
    fn drop(&mut self) {
        // SAFETY: the graph is live and ours, by the invariant.
        self.context
            .destroy(|| unsafe { call!(self.context, cuGraphDestroy(self.raw)) });
    }
}

/// The owner of a `CUgraphExec`.
///
/// # Invariants
///
/// `raw` is a live executable graph of `context` that only this value destroys.
pub(crate) struct RawGraphExec {
    pub raw: CUgraphExec,
    context: Arc<RawContext>,
}

// SAFETY: a graph may be used from any thread, but from one at a time. Replays hold their context's
// lock for aliased resources.
unsafe impl Send for RawGraphExec {}
// SAFETY: as above.
unsafe impl Sync for RawGraphExec {}

impl RawGraphExec {
    pub fn compile(
        context: &Arc<RawContext>,
        record: &dyn Fn(&mut dyn Commands) -> Result<()>,
    ) -> Result<Self> {
        let graph = RawGraph::capture(context, record)?;
        context.bind()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the graph is live, and the pointer is valid.
        unsafe {
            call!(
                &**context,
                cuGraphInstantiateWithFlags(&mut raw, graph.raw, 0)
            )
        }?;
        Ok(Self {
            raw,
            context: Arc::clone(context),
        })
    }
}

impl Drop for RawGraphExec {
    fn drop(&mut self) {
        // SAFETY: the graph is live and ours, by the invariant.
        self.context
            .destroy(|| unsafe { call!(&*self.context, cuGraphExecDestroy(self.raw)) });
    }
}
