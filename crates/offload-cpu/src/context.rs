//! Contexts on the host.

use std::ptr::NonNull;
use std::sync::Arc;

use offload_core::backend::{self, Allocation, ContextDriver, Health, Request};

use crate::hal::Cpu;
use crate::memory::HostMemory;
use crate::{Device, DeviceInfo, Image, MemoryUsage, Module, Priority, Queue, Result, device};

#[derive(Debug, Default)]
pub(crate) struct HostContext(Arc<Health>);

// SAFETY: `HostMemory` is aligned, and valid until dropped. Every context's memory is plain host
// memory, which any worker can copy. A worker's waits cannot fail, so they end only with the work.
unsafe impl ContextDriver for HostContext {
    fn health(&self) -> &Arc<Health> {
        &self.0
    }

    fn info(&self) -> &'static DeviceInfo {
        Device::host().info()
    }

    fn allocate(self: Arc<Self>, _: Request, bytes: usize) -> Result<Allocation> {
        HostMemory::zeroed(bytes).map(HostMemory::into_allocation)
    }

    unsafe fn register(self: Arc<Self>, host: NonNull<u8>, _: usize) -> Result<Allocation> {
        let address = host.as_ptr().expose_provenance() as u64;
        Ok(Allocation {
            address,
            host: Some(host),
            zeroed: false,
            owner: Box::new(()),
        })
    }

    fn memory_usage(&self) -> Result<MemoryUsage> {
        Ok(device::memory_usage())
    }

    fn reaches(&self, other: &dyn ContextDriver) -> bool {
        (other as &dyn std::any::Any).is::<Self>()
    }

    fn always_fills(&self, _: u64, len: usize) -> bool {
        crate::commands::takes_pattern(len)
    }

    fn may_borrow_host_memory(&self) -> bool {
        true
    }
}

/// A context on the host, from [`Device::context`]. [`AnyContext`](crate::AnyContext) has the methods that allocate.
#[derive(Clone, Debug)]
pub struct Context(pub(crate) backend::Context<Cpu>);

backend::context_methods!(Context {
    /// Each has a thread of its own. The CPU treats all priorities alike.
    fn queue_with_priority(Priority) -> Queue;
    fn close;
});

impl Context {
    /// The context's device.
    pub fn device(&self) -> Device {
        Device::host()
    }

    /// Loads the host kernels of `image`, with a fresh copy of its globals.
    ///
    /// # Errors
    ///
    /// `IncompatibleImage` if it has none, `InvalidImage` if it has a name twice, or `OutOfMemory`.
    pub fn load(&self, image: Image<'_>) -> Result<Module> {
        Module::load(self, image)
    }
}
