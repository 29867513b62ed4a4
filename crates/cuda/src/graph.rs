//! CUDA graphs, built node by node. A stream capture would not do: a wait for the whole context, on
//! any thread, invalidates one.

use std::any::Any;
use std::ptr;
use std::sync::Arc;

use cuda_sys::{
    CUDA_KERNEL_NODE_PARAMS_v1, CUDA_MEMCPY3D, CUDA_MEMSET_NODE_PARAMS, CUgraph, CUgraphExec,
    CUgraphNode, CUmemorytype,
};
use offload_core::backend::{Commands, CompiledGraph, Place};

use crate::commands::StreamCommands;
use crate::raw_context::RawContext;
use crate::stream::RawStream;
use crate::{MemoryKind, Ownership, Result};

/// Adds a node that follows the last, with one of the `cuGraphAdd` functions.
macro_rules! add_node {
    ($graph:expr, $function:ident($($argument:expr),*)) => {{
        let Self { raw, context, last, .. } = $graph;
        let (mut node, count) = (ptr::null_mut(), usize::from(!last.is_null()));
        let earlier = if count == 0 { ptr::null() } else { ptr::from_ref(last) };
        call!(context, $function(&mut node, *raw, earlier, count, $($argument),*))
            .map(|()| *last = node)
    }};
}

/// What commands do in place of giving work to their stream.
#[derive(Debug)]
pub(crate) enum GraphWork {
    /// They add it to this graph.
    Build(RawGraph),
    /// They give a launch's arguments to this node of a live executable graph.
    Update(CUgraphExec, CUgraphNode),
}

/// The owner of a `CUgraph`. The nodes that we add form a chain.
///
/// # Invariants
///
/// `raw` is a live graph that only this value destroys. `last` is its newest node, or null.
#[derive(Debug)]
pub(crate) struct RawGraph {
    raw: CUgraph,
    context: Arc<RawContext>,
    last: CUgraphNode,
    launches: Vec<CUgraphNode>,
}

// SAFETY: a graph may be used from any thread, but from one at a time. Only building one uses it, which
// owns the graph and the recording with its children, and updates hold the lock that replays do.
unsafe impl Send for RawGraph {}
// SAFETY: as above.
unsafe impl Sync for RawGraph {}

impl RawGraph {
    fn create(context: &Arc<RawContext>) -> Result<Self> {
        context.bind()?;
        let mut raw = ptr::null_mut();
        // SAFETY: the pointer is valid.
        unsafe { call!(context, cuGraphCreate(&mut raw, 0)) }?;
        // SAFETY: the graph is new.
        Ok(unsafe { Self::own(context, raw) })
    }

    /// # Safety
    ///
    /// `raw` is a live graph of `context`, which nobody else destroys.
    pub unsafe fn own(context: &Arc<RawContext>, raw: CUgraph) -> Self {
        Self {
            raw,
            context: Arc::clone(context),
            last: ptr::null_mut(),
            launches: Vec::new(),
        }
    }

    /// # Safety
    ///
    /// The work of `child` is sound whenever this graph runs.
    pub unsafe fn add_child(&mut self, child: &Self) -> Result<()> {
        self.context.bind()?;
        // SAFETY: both graphs and the last node are live, and the driver copies the child.
        unsafe { add_node!(self, cuGraphAddChildGraphNode(child.raw)) }
    }

    /// # Safety
    ///
    /// Both places are valid for `bytes` whenever the graph runs.
    pub unsafe fn add_copy(&mut self, to: Place<'_>, from: Place<'_>, bytes: usize) -> Result<()> {
        // Managed memory may not be called unified if any GPU in the machine lacks concurrent access.
        let type_of = |place: Place<'_>| match place.kind {
            MemoryKind::Shared if place.context.info().capabilities.migration => {
                CUmemorytype::CU_MEMORYTYPE_DEVICE
            }
            _ => CUmemorytype::CU_MEMORYTYPE_UNIFIED,
        };
        let copy = CUDA_MEMCPY3D {
            srcMemoryType: type_of(from),
            srcDevice: from.address,
            dstMemoryType: type_of(to),
            dstDevice: to.address,
            WidthInBytes: bytes,
            Height: 1,
            Depth: 1,
            ..CUDA_MEMCPY3D::default()
        };
        let context = self.context.raw;
        // SAFETY: the graph and its last node are live, and the caller vouches for the memory.
        unsafe { add_node!(self, cuGraphAddMemcpyNode(&copy, context)) }
    }

    /// # Safety
    ///
    /// `pattern` has 1, 2 or 4 bytes. `to` is aligned for it, and valid for `count` of them whenever
    /// the graph runs.
    pub unsafe fn add_fill(&mut self, to: u64, pattern: &[u8], count: usize) -> Result<()> {
        let mut value = [0; 4];
        value[..pattern.len()].copy_from_slice(pattern);
        let fill = CUDA_MEMSET_NODE_PARAMS {
            dst: to,
            pitch: 0,
            value: u32::from_le_bytes(value),
            elementSize: pattern.len() as u32,
            width: count,
            height: 1,
        };
        let context = self.context.raw;
        // SAFETY: the graph and its last node are live, and the caller vouches for the memory.
        unsafe { add_node!(self, cuGraphAddMemsetNode(&fill, context)) }
    }

    /// # Safety
    ///
    /// `launch` is valid for `cuLaunchKernel` in the graph's context, which is current, and sound
    /// whenever the graph runs.
    pub unsafe fn add_launch(&mut self, launch: &CUDA_KERNEL_NODE_PARAMS_v1) -> Result<()> {
        // SAFETY: the graph and its last node are live, and the driver copies the arguments.
        unsafe { add_node!(&mut *self, cuGraphAddKernelNode(launch)) }?;
        self.launches.push(self.last);
        Ok(())
    }
}

impl Drop for RawGraph {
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
    /// What it was made from, whose nodes name its launches.
    source: Option<RawGraph>,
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
        // SAFETY: null is the legacy stream, which lasts as long as its context. It gets no work.
        let stream =
            unsafe { RawStream::import(Arc::clone(context), ptr::null_mut(), Ownership::Borrowed) };
        let mut commands = StreamCommands::new(Arc::new(stream));
        let graph = RawGraph::create(context)?;
        let source = graph.raw;
        commands.graph = Some(GraphWork::Build(graph));
        record(&mut commands)?;
        context.bind()?;
        let mut raw = ptr::null_mut();
        // SAFETY: `commands` keeps the graph alive, and the pointer is valid.
        unsafe { call!(context, cuGraphInstantiateWithFlags(&mut raw, source, 0)) }?;
        let source = match commands.graph.take() {
            Some(GraphWork::Build(graph)) => Some(graph),
            _ => None,
        };
        Ok(Self {
            raw,
            source,
            context: Arc::clone(context),
        })
    }

    /// The node of a launch, counting from zero.
    pub fn launch(&self, index: usize) -> Option<CUgraphNode> {
        self.source.as_ref()?.launches.get(index).copied()
    }
}

impl CompiledGraph for RawGraphExec {
    fn raw(&self) -> Box<dyn Any> {
        Box::new(self.raw)
    }

    fn abandon(mut self: Box<Self>) {
        self.source = None;
        std::mem::forget(self);
    }

    fn can_update(&self) -> bool {
        true
    }
}

impl Drop for RawGraphExec {
    fn drop(&mut self) {
        // SAFETY: the graph is live and ours, by the invariant.
        self.context
            .destroy(|| unsafe { call!(self.context, cuGraphExecDestroy(self.raw)) });
    }
}
