//! What a driver's context has to do: get memory.

use std::any::Any;
use std::fmt::Debug;
use std::ptr::NonNull;
use std::sync::Arc;

use super::{Commands, Health};
use crate::{DeviceInfo, MemoryUsage, Result};

/// Anything whose `Drop` releases a driver's resource.
pub type Owner = Box<dyn Any + Send + Sync>;

/// Memory fresh from a driver.
#[derive(Debug)]
pub struct Allocation {
    /// The address that the device uses.
    pub address: u64,
    /// The address that the host uses, for every kind but device memory.
    pub host: Option<NonNull<u8>>,
    /// Whether the memory is known to hold zeros, so that it need not be cleared.
    pub zeroed: bool,
    /// Gives the memory back the way it came.
    pub owner: Owner,
}

/// The driver's own form of a graph.
pub trait CompiledGraph: Any + Send + Sync {
    /// The driver's handle, for [`Graph::as_raw`](crate::Graph::as_raw).
    fn raw(&self) -> Box<dyn Any>;

    /// Leaks what a replay that may still be running needs.
    fn abandon(self: Box<Self>) {
        std::mem::forget(self);
    }

    /// Whether [`Commands::update`] takes it. If not, it is of no use once an argument has changed.
    fn can_update(&self) -> bool {
        false
    }
}

/// The memory that a context can be asked for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Request {
    /// On the device.
    Device,
    /// On the host, where the device can reach it.
    Pinned,
    /// Wherever it is being used.
    Shared,
}

/// A driver's context.
///
/// # Safety
///
/// An [`Allocation`] must be valid for the requested size until its owner drops. Memory from
/// [`allocate`](Self::allocate) must be aligned to [`ALIGNMENT`](super::ALIGNMENT). The provided methods may be
/// overridden only to say what is true.
pub unsafe trait ContextDriver: Any + Send + Sync + Debug {
    /// The state that this context's handles share.
    fn health(&self) -> &Arc<Health>;

    /// The context's device.
    fn info(&self) -> &'static DeviceInfo;

    /// Allocates `bytes`, which is not zero.
    fn allocate(self: Arc<Self>, request: Request, bytes: usize) -> Result<Allocation>;

    /// Makes the host's memory reachable by the device. Dropping the owner undoes that.
    ///
    /// # Safety
    ///
    /// `host` is valid for `bytes`, which is not zero, until it has been unregistered.
    unsafe fn register(self: Arc<Self>, host: NonNull<u8>, bytes: usize) -> Result<Allocation>;

    /// How much device memory there is, and how much of it is free.
    fn memory_usage(&self) -> Result<MemoryUsage>;

    /// Makes the driver's own form of a graph, if it has one, for [`Commands::replay`].
    ///
    /// `record` must be given commands of the same type as this context's queues have, which note
    /// the work without running it.
    fn compile(
        self: Arc<Self>,
        _record: &dyn Fn(&mut dyn Commands) -> Result<()>,
    ) -> Result<Option<Box<dyn CompiledGraph>>> {
        Ok(None)
    }

    /// Whether [`Commands::fill`] takes a pattern of `len` bytes at `address`, on each of this
    /// context's queues and in each graph. If that is not sure, a graph keeps memory to copy from.
    fn always_fills(&self, _address: u64, _len: usize) -> bool {
        false
    }

    /// Whether this context's queues can copy to and from the device memory of `other`.
    fn reaches(&self, _other: &dyn ContextDriver) -> bool {
        false
    }

    /// The size from which an allocation changes how kernels can use it. The pool never cuts a
    /// smaller block from one.
    fn huge_bytes(&self) -> usize {
        usize::MAX
    }

    /// Adds to `owner` whatever the context keeps about someone else's memory.
    fn note_import(&self, _address: u64, _bytes: usize, owner: Owner) -> Owner {
        owner
    }

    /// Whether the driver is a simulator, whose sanitizer needs gaps between buffers.
    fn is_simulated(&self) -> bool {
        false
    }

    /// Frees what the driver keeps idle for [`Commands::allocate`].
    fn trim(&self) -> Result<()> {
        Ok(())
    }

    /// Fails if someone else has taken away this context's host-visible memory.
    fn check_host_memory(&self) -> Result<()> {
        Ok(())
    }

    /// Whether, once lost, owners free nothing and only let go of the context. Such owners can be
    /// dropped while the device may still be running. All others have to be forgotten.
    fn frees_nothing_once_lost(&self) -> bool {
        false
    }

    /// Whether copies take any host address, and a wait never ends before the work does, even in
    /// failure. Only then is a borrowed slice given to the device.
    fn may_borrow_host_memory(&self) -> bool {
        false
    }
}
