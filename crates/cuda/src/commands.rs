//! Puts copies, fills, events, waits and callbacks on a stream.

use std::any::Any;
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use cuda_sys::{CU_DEVICE_CPU, CUevent_flags, CUstream};
use offload_core::backend::{Allocation, Callback, Commands, Marker, Place, Purpose};

use crate::event::{EventPool, RawEvent};
use crate::graph::{GraphWork, RawGraphExec};
use crate::raw_context::RawContext;
use crate::stream::RawStream;
use crate::{Error, ErrorKind, Result, Side, memory};

/// The side of a stream that adds work.
#[derive(Debug)]
pub(crate) struct StreamCommands {
    pub stream: Arc<RawStream>,
    /// Room for a launch's array of argument pointers, so that launching allocates nothing.
    pub argument_pointers: Vec<*const u8>,
    pub graph: Option<GraphWork>,
    /// One for each [`Purpose`].
    markers: [EventPool; 2],
    pub timestamps: EventPool,
}

// SAFETY: the argument pointers mean something only during the launch that stored them. Any
// one thread may use a graph.
unsafe impl Send for StreamCommands {}

impl StreamCommands {
    pub fn new(stream: Arc<RawStream>) -> Self {
        Self {
            stream,
            argument_pointers: Vec::new(),
            graph: None,
            markers: Default::default(),
            timestamps: EventPool::default(),
        }
    }

    /// Makes the stream's context current, and gives both.
    #[inline]
    pub fn bind(&self) -> Result<(&RawContext, CUstream)> {
        self.stream.context.bind()?;
        Ok((&self.stream.context, self.stream.raw))
    }

    /// Records `spare`, which has these flags and no other owner, or else a new event.
    #[inline]
    pub fn record(
        &mut self,
        flags: CUevent_flags,
        spare: Option<Arc<RawEvent>>,
    ) -> Result<Arc<RawEvent>> {
        let (context, stream) = self.bind()?;
        let event = match spare {
            Some(event) => event,
            None => Arc::new(RawEvent::create(Arc::clone(&self.stream.context), flags)?),
        };
        // SAFETY: the event and the stream are live, and of one context.
        unsafe { call!(context, cuEventRecord(event.raw, stream)) }?;
        Ok(event)
    }
}

// SAFETY: a stream runs its work in order, and each call names only the memory that it was given.
// Each piece of work is queued by one call, the last that is made for it.
unsafe impl Commands for StreamCommands {
    unsafe fn copy(&mut self, to: Place<'_>, from: Place<'_>, bytes: usize) -> Result<()> {
        let (context, stream) = (&*self.stream.context, self.stream.raw);
        context.bind()?;
        let are_peers = to.kind.is_on_device()
            && from.kind.is_on_device()
            && !ptr::addr_eq(to.context, from.context);
        let peers = are_peers.then(|| {
            context
                .sibling(to.context)
                .zip(context.sibling(from.context))
        });
        if let Some(Some((target, source))) = peers {
            context.prepare_peer_copy(target)?;
            context.prepare_peer_copy(source)?;
        }
        if let Some(GraphWork::Build(graph)) = &mut self.graph {
            // SAFETY: the caller keeps both places valid.
            return unsafe { graph.add_copy(to, from, bytes) };
        }
        if let Some(Some((target, source))) = peers {
            // SAFETY: the caller keeps both places valid, and they keep their contexts alive.
            return unsafe {
                call!(
                    context,
                    cuMemcpyPeerAsync(
                        to.address,
                        target.raw,
                        from.address,
                        source.raw,
                        bytes,
                        stream
                    )
                )
            };
        }
        // SAFETY: the caller keeps both places valid. The driver tells their kinds by their addresses.
        unsafe {
            call!(
                context,
                cuMemcpyAsync(to.address, from.address, bytes, stream)
            )
        }
    }

    unsafe fn fill(&mut self, to: Place<'_>, pattern: &[u8], bytes: usize) -> Result<bool> {
        if !matches!(pattern.len(), 1 | 2 | 4) || !to.address.is_multiple_of(pattern.len() as u64) {
            return Ok(false);
        }
        let (to, count) = (to.address, bytes / pattern.len());
        if let Some(GraphWork::Build(graph)) = &mut self.graph {
            // SAFETY: the caller keeps the place valid, and the pattern was checked above.
            return unsafe { graph.add_fill(to, pattern, count) }.map(|()| true);
        }
        let (context, stream) = self.bind()?;
        // SAFETY: the caller keeps the place valid for `count` patterns, and it is aligned for them.
        let queued = unsafe {
            match *pattern {
                [byte] => call!(context, cuMemsetD8Async(to, byte, count, stream)),
                [a, b] => call!(
                    context,
                    cuMemsetD16Async(to, u16::from_ne_bytes([a, b]), count, stream)
                ),
                [a, b, c, d] => call!(
                    context,
                    cuMemsetD32Async(to, u32::from_ne_bytes([a, b, c, d]), count, stream)
                ),
                _ => return Ok(false),
            }
        };
        queued.map(|()| true)
    }

    fn mark(&mut self, purpose: Purpose) -> Result<Arc<dyn Marker>> {
        let waiting = match purpose {
            Purpose::Tracking => CUevent_flags::CU_EVENT_DEFAULT,
            Purpose::Fence => CUevent_flags::CU_EVENT_BLOCKING_SYNC,
        };
        let flags = CUevent_flags(waiting.0 | CUevent_flags::CU_EVENT_DISABLE_TIMING.0);
        let spare = self.markers[purpose as usize].take();
        let event = self.record(flags, spare)?;
        Ok(self.markers[purpose as usize].lend(event))
    }

    fn wait_for(&mut self, marker: &Arc<dyn Marker>) -> Result<bool> {
        let event = (&**marker as &dyn Any).downcast_ref::<RawEvent>();
        let device = self.stream.context.device;
        let Some(event) = event.filter(|event| event.context.device.shares_driver_with(device))
        else {
            return Ok(false);
        };
        let (context, stream) = self.bind()?;
        // SAFETY: both are live and of one driver, which lets a stream wait across contexts.
        unsafe { call!(context, cuStreamWaitEvent(stream, event.raw, 0)) }.map(|()| true)
    }

    fn call(&mut self, callback: &Arc<Callback>) -> Result<()> {
        unsafe extern "C" fn run(callback: *mut c_void) {
            // SAFETY: the queue keeps the callback alive for as long as it may be called.
            unsafe { &*callback.cast::<Callback>() }.run();
        }
        let (context, stream) = self.bind()?;
        // SAFETY: `run` does not unwind, and a running callback is kept from calling CUDA.
        unsafe {
            call!(
                context,
                cuLaunchHostFunc(stream, Some(run), Arc::as_ptr(callback).cast_mut().cast())
            )
        }
    }

    unsafe fn replay(&mut self, compiled: &dyn Any) -> Result<()> {
        let graph = compiled.downcast_ref::<RawGraphExec>();
        let graph = graph.ok_or_else(|| Error::new(ErrorKind::InvalidInput, "not a CUDA graph"))?;
        let (context, stream) = self.bind()?;
        // SAFETY: the caller keeps the graph, and all that it names, valid.
        unsafe { call!(context, cuGraphLaunch(graph.raw, stream)) }
    }

    unsafe fn update(
        &mut self,
        compiled: &dyn Any,
        launch: usize,
        dispatch: &dyn Fn(&mut dyn Commands) -> Result<()>,
    ) -> Result<()> {
        let graph = compiled.downcast_ref::<RawGraphExec>();
        let node =
            graph.and_then(|graph| Some(GraphWork::Update(graph.raw, graph.launch(launch)?)));
        let missing = || Error::new(ErrorKind::InvalidInput, "the graph has no such launch");
        let mut commands = Self::new(Arc::clone(&self.stream));
        commands.graph = Some(node.ok_or_else(missing)?);
        dispatch(&mut commands)
    }

    unsafe fn prefetch(&mut self, place: Place<'_>, bytes: usize, to: Side) -> Result<()> {
        let device = self.stream.context.device;
        // Shared memory is pinned memory then, which never moves.
        if !device.info().capabilities.migration {
            return Ok(());
        }
        let destination = if to == Side::Host {
            CU_DEVICE_CPU
        } else {
            device.as_raw()
        };
        let (context, stream) = self.bind()?;
        // SAFETY: the caller keeps the place valid, and it is managed memory.
        unsafe {
            call!(
                context,
                cuMemPrefetchAsync(place.address, bytes, destination, stream)
            )
        }
    }

    fn submission_is_atomic(&self) -> bool {
        true
    }

    fn prepare_foreign(&mut self) -> Result<()> {
        self.bind().map(drop)
    }

    fn allocate(&mut self, bytes: usize) -> Result<Option<Allocation>> {
        let capabilities = &self.stream.context.device.info().capabilities;
        if !capabilities.ordered_allocation || self.stream.is_legacy() {
            return Ok(None);
        }
        self.stream.context.default_pool()?;
        memory::ordered(&self.stream, None, bytes).map(Some)
    }
}
