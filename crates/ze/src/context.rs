//! A context with its pools, and as users see it.

use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use offload_core::backend::{
    self, Allocation, Commands, CompiledGraph, ContextDriver, Health, Request,
};
use ze_sys::ze_context_handle_t;

use crate::event_pool::EventPool;
use crate::graph::GraphList;
use crate::hal::LevelZero;
use crate::host_pool::HostPool;
use crate::memory::{self, RawMemory};
use crate::raw_context::RawContext;
use crate::shared_list::SharedList;
use crate::{
    Device, DeviceInfo, Engine, MemoryUsage, Module, ModuleDesc, Ownership, Priority, Queue, Result,
};

/// A context and its pools, declared newest first so that they are destroyed that way.
#[derive(Debug)]
pub(crate) struct ContextParts {
    pub host_pool: Arc<HostPool>,
    pub event_pool: Arc<EventPool>,
    pub context: Arc<RawContext>,
}

impl ContextParts {
    pub fn create(device: Device) -> Result<backend::Context<LevelZero>> {
        Self::set_up(|health| RawContext::create(device, health))
    }

    /// # Safety
    ///
    /// As [`Device::import_context`].
    pub unsafe fn import(
        device: Device,
        raw: ze_context_handle_t,
        ownership: Ownership,
    ) -> Result<backend::Context<LevelZero>> {
        // SAFETY: the caller vouches for the context.
        let context =
            Self::set_up(|health| Ok(unsafe { RawContext::borrow(device, raw, health) }))?;
        if ownership == Ownership::Owned {
            // SAFETY: the caller hands it over, now that nothing more can fail.
            unsafe { context.driver().context.adopt() };
        }
        Ok(context)
    }

    fn set_up(
        make: impl FnOnce(Arc<Health>) -> Result<RawContext>,
    ) -> Result<backend::Context<LevelZero>> {
        let health = Arc::<Health>::default();
        let parts = health.with_rollback(|| {
            let context = Arc::new(make(Arc::clone(&health))?);
            let event_pool = Arc::new(EventPool::create(&context)?);
            let host_pool = Arc::new(HostPool::create(&context)?);
            Ok(Self {
                host_pool,
                event_pool,
                context,
            })
        })?;
        Ok(backend::Context::new(parts))
    }
}

// SAFETY: each allocation's owner frees it only when dropped, and each asks for `ALIGNMENT`. Owners
// go through `RawContext::destroy`, which frees nothing once the context is lost.
unsafe impl ContextDriver for ContextParts {
    fn health(&self) -> &Arc<Health> {
        &self.context.health
    }

    fn info(&self) -> &'static DeviceInfo {
        self.context.device.info()
    }

    fn allocate(self: Arc<Self>, request: Request, bytes: usize) -> Result<Allocation> {
        RawMemory::allocate(&self.context, request, bytes).map(RawMemory::into_allocation)
    }

    unsafe fn register(self: Arc<Self>, host: NonNull<u8>, bytes: usize) -> Result<Allocation> {
        // SAFETY: the caller keeps the memory valid until it is unregistered.
        unsafe { memory::registered(&self.context, host, bytes) }
    }

    fn memory_usage(&self) -> Result<MemoryUsage> {
        // Only the separate Sysman API knows what other processes hold.
        let ours = self
            .context
            .device
            .record
            .allocated_bytes
            .load(Ordering::Relaxed);
        let mut usage = MemoryUsage::default();
        usage.total = self.info().total_memory;
        usage.free = usage.total.saturating_sub(ours);
        Ok(usage)
    }

    fn compile(
        self: Arc<Self>,
        record: &dyn Fn(&mut dyn Commands) -> Result<()>,
    ) -> Result<Option<Box<dyn CompiledGraph>>> {
        Ok(Some(Box::new(GraphList::compile(self, record)?)))
    }

    /// Longer patterns depend on the engine, and on what an old driver's list already holds.
    fn always_fills(&self, _: u64, len: usize) -> bool {
        len == 1
    }

    fn frees_nothing_once_lost(&self) -> bool {
        true
    }
}

/// A Level Zero context for one device, from [`Device::context`] or [`Device::create_context`].
///
/// Clones share one context. It is destroyed when the last clone and the last of its queues,
/// events, graphs, modules and buffers are gone. [`AnyContext`](crate::AnyContext) has the methods that allocate.
#[derive(Clone, Debug)]
pub struct Context(pub(crate) backend::Context<LevelZero>);

backend::context_methods!(Context {
    /// It is on the compute engine. Calls `zeCommandListCreateImmediate`.
    #[doc(alias = "zeCommandListCreateImmediate")]
    fn queue_with_priority(Priority) -> Queue;
    /// Calls `zeContextDestroy`.
    #[doc(alias = "zeContextDestroy")]
    fn close;
});

impl Context {
    /// The context's device.
    pub fn device(&self) -> Device {
        self.raw().device
    }

    /// A new queue on `engine`.
    pub fn queue_on(&self, engine: Engine, priority: Priority) -> Result<Queue> {
        Queue::new(self, engine, priority, SharedList::immediate)
    }

    /// Builds SPIR-V, or loads a native binary. If the driver rejects it, the error carries the
    /// build log.
    ///
    /// # Safety
    ///
    /// The driver's compiler and loader get the image, and we check only its structure. It must be
    /// code that you trust.
    pub unsafe fn load(&self, image: impl AsRef<[u8]>) -> Result<Module> {
        // SAFETY: the caller trusts the image.
        unsafe { self.build(&ModuleDesc::new(image.as_ref())) }
    }

    /// Like [`load`](Self::load), with build flags and specialization constants.
    ///
    /// # Safety
    ///
    /// As [`load`](Self::load). The flags must be trusted too.
    pub unsafe fn build(&self, desc: &ModuleDesc<'_>) -> Result<Module> {
        // SAFETY: the caller trusts the image and the flags.
        unsafe { Module::build(self, slice::from_ref(desc), false) }
    }

    /// Builds several images, and resolves each one's imports with the others' exports.
    ///
    /// The result has the kernels and globals of them all. Where two have a kernel of one name, the
    /// first is found.
    ///
    /// # Safety
    ///
    /// As [`build`](Self::build), for each image.
    pub unsafe fn link(&self, descs: &[ModuleDesc<'_>]) -> Result<Module> {
        // SAFETY: the caller trusts the images and the flags.
        unsafe { Module::build(self, descs, true) }
    }

    /// The driver's handle. It stays ours.
    pub fn as_raw(&self) -> ze_context_handle_t {
        self.raw().raw
    }

    pub(crate) fn raw(&self) -> &Arc<RawContext> {
        &self.0.driver().context
    }
}
