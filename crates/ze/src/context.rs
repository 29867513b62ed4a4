//! A context with its pools, and as users see it.

use std::ptr::NonNull;
use std::slice;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use offload_core::backend::{
    self, Allocation, Commands, CompiledGraph, ContextDriver, Deferrable, Health, Request,
};
use ze_sys::ze_context_handle_t;

use crate::command_queue::RawCommandQueue;
use crate::event_cache::EventCache;
use crate::event_pool::RawEventPool;
use crate::graph::GraphList;
use crate::hal::LevelZero;
use crate::host_pool::HostPool;
use crate::memory::{self, RawMemory};
use crate::raw_context::RawContext;
use crate::shared_list::SharedList;
use crate::{
    BuildLog, CommandQueue, Device, DeviceInfo, Engine, Error, ErrorKind, EventPool, MemoryUsage,
    Module, ModuleDesc, Ownership, Priority, Queue, Result,
};

/// A context with its own events and timestamps, declared newest first so that they are destroyed that way.
#[derive(Debug)]
pub(crate) struct ContextParts {
    pub host_pool: Arc<HostPool>,
    pub events: Arc<EventCache>,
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
            let events = Arc::new(EventCache::create(&context)?);
            let host_pool = Arc::new(HostPool::create(&context)?);
            Ok(Self {
                host_pool,
                events,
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
        Ok(Some(Box::new(GraphList::compile(
            self,
            Engine::Compute,
            record,
        )?)))
    }

    /// Longer patterns depend on the engine, and on what an old driver's list already holds.
    fn always_fills(&self, _: u64, len: usize) -> bool {
        len == 1
    }

    /// Only a module that was built for such memory can address it.
    fn huge_bytes(&self) -> usize {
        (u32::MAX as usize).saturating_add(1)
    }

    fn note_import(&self, address: u64, bytes: usize, owner: backend::Owner) -> backend::Owner {
        Box::new((memory::note_if_large(&self.context, address, bytes), owner))
    }

    fn is_simulated(&self) -> bool {
        self.context.device.driver.record.bounds.is_simulator()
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

    /// A new queue, on the hardware queue of `engine` that the fewest others feed. Calls
    /// `zeCommandListCreateImmediate`.
    ///
    /// # Errors
    ///
    /// As [`queue_with_priority`](Self::queue_with_priority).
    pub fn queue_on(&self, engine: Engine, priority: Priority) -> Result<Queue> {
        Queue::new(self, engine, priority, SharedList::immediate)
    }

    /// A new command queue, on the hardware queue of `engine` that has `index`. Calls
    /// `zeCommandListCreateImmediate` and `zeCommandQueueCreate`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` unless `index` is below [`Device::hardware_queues`], or
    /// [any call's errors](Error).
    #[doc(alias = "zeCommandQueueCreate")]
    pub fn command_queue(
        &self,
        engine: Engine,
        index: u32,
        priority: Priority,
    ) -> Result<CommandQueue> {
        CommandQueue::new(self, (engine, index), priority, |hardware| {
            RawCommandQueue::on(self.raw(), hardware)
        })
    }

    /// A new pool with room for `count` events, which the host can see. Calls `zeEventPoolCreate`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if `count` is zero, or [any call's errors](Error).
    #[doc(alias = "zeEventPoolCreate")]
    pub fn event_pool(&self, count: u32) -> Result<EventPool> {
        self.raw().health.check()?;
        if count == 0 {
            let message = "an event pool needs room for at least one event";
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        RawEventPool::create(self.raw(), count).map(|pool| EventPool(Deferrable::new(pool)))
    }

    /// Builds SPIR-V, or loads a native binary. Calls `zeModuleCreate`.
    ///
    /// # Errors
    ///
    /// - Those of [`Device::check_image`], and `IncompatibleImage` for another device's binary.
    /// - `Build`, with [the log's text](Error::log), if the driver's compiler rejects it.
    /// - [Any call's errors](Error).
    ///
    /// # Safety
    ///
    /// The driver's compiler and loader get the image, and we check only its structure. It must be
    /// code that you trust.
    #[doc(alias = "zeModuleCreate")]
    pub unsafe fn load(&self, image: impl AsRef<[u8]>) -> Result<Module> {
        // SAFETY: the caller trusts the image.
        unsafe { self.build(&ModuleDesc::new(image.as_ref())) }
    }

    /// Like [`load`](Self::load), with build flags and specialization constants.
    ///
    /// # Errors
    ///
    /// As [`load`](Self::load). Also `NotFound` for a constant that the image lacks, and
    /// `InvalidInput` for one of the wrong size, or for flags that hold a NUL.
    ///
    /// # Safety
    ///
    /// As [`load`](Self::load). The flags must be trusted too.
    pub unsafe fn build(&self, desc: &ModuleDesc<'_>) -> Result<Module> {
        // SAFETY: the caller trusts the image and the flags.
        unsafe { Module::build(self, slice::from_ref(desc), false, &mut drop) }
    }

    /// Like [`build`](Self::build), but also gives the driver's log, whether the build worked or not.
    ///
    /// There is no log if the image never reached the driver, or under a loader that wraps handles.
    ///
    /// # Errors
    ///
    /// As [`build`](Self::build).
    ///
    /// # Safety
    ///
    /// As [`build`](Self::build).
    pub unsafe fn build_with_log(
        &self,
        desc: &ModuleDesc<'_>,
    ) -> (Result<Module>, Option<BuildLog>) {
        let (descs, mut kept) = (slice::from_ref(desc), None);
        // SAFETY: the caller trusts the image and the flags.
        let module = unsafe { Module::build(self, descs, false, &mut |log| kept = Some(log)) };
        (module, kept)
    }

    /// Builds several images, and resolves each one's imports with the others' exports.
    ///
    /// The result has the kernels and globals of them all. Where two have a kernel of one name, the
    /// first is found. Calls `zeModuleCreate` and `zeModuleDynamicLink`.
    ///
    /// # Errors
    ///
    /// As [`build`](Self::build). Also `InvalidInput` if there is no image, and `Build` for an import
    /// that nothing exports.
    ///
    /// # Safety
    ///
    /// As [`build`](Self::build), for each image.
    #[doc(alias = "zeModuleDynamicLink")]
    pub unsafe fn link(&self, descs: &[ModuleDesc<'_>]) -> Result<Module> {
        // SAFETY: the caller trusts the images and the flags.
        unsafe { Module::build(self, descs, true, &mut drop) }
    }

    /// Like [`link`](Self::link), but also gives the driver's logs: each image's, and then the link's.
    /// They end with the step that failed, and may be missing as in
    /// [`build_with_log`](Self::build_with_log).
    ///
    /// # Errors
    ///
    /// As [`link`](Self::link).
    ///
    /// # Safety
    ///
    /// As [`link`](Self::link).
    pub unsafe fn link_with_logs(
        &self,
        descs: &[ModuleDesc<'_>],
    ) -> (Result<Module>, Vec<BuildLog>) {
        let mut logs = Vec::new();
        // SAFETY: the caller trusts the images and the flags.
        let module = unsafe { Module::build(self, descs, true, &mut |log| logs.push(log)) };
        (module, logs)
    }

    /// The driver's handle. It stays ours.
    pub fn as_raw(&self) -> ze_context_handle_t {
        self.raw().raw
    }

    /// Hands the context over to the caller, who must destroy it once its clones, and all that was made
    /// from it, are gone.
    #[must_use = "nothing else destroys the context"]
    pub fn into_raw(self) -> ze_context_handle_t {
        self.raw().disown()
    }

    pub(crate) fn raw(&self) -> &Arc<RawContext> {
        &self.0.driver().context
    }
}
