//! What a backend implements and builds on. **Internal:** this module may change in any release.
//!
//! A backend wraps each raw handle in an owner whose `Drop` reports to [`Health::note_cleanup`],
//! implements the four traits here, and builds its public types on [`Context`], [`Queue`] and
//! [`Module`].

use std::any::Any;
use std::fmt::Debug;
use std::ptr::NonNull;
use std::sync::Arc;

pub use crate::context::{Context, WeakContext};
pub use crate::discovery::{Discover, Drivers};
pub use crate::error::{DriverCall, ErrorExt};
pub use crate::graph::recording::RecordedKernel;
pub use crate::health::Health;
pub use crate::hot_lock::{HotGuard, HotLock};
pub use crate::kernel::launch::Shape;
pub use crate::kernel::module::{Kernel, Module, Symbols, image_error};
pub use crate::kernel::signature::{Expected, Parameter, ParameterType};
pub use crate::memory::ALIGNMENT;
pub use crate::process::{Deferrable, enter};
pub use crate::queue::callback::Callback;
pub use crate::queue::callback_thread::CallbackThread;
pub use crate::queue::event::{Event, Timestamp};
pub use crate::queue::typed::{Dispatch, Queue};
pub use crate::shield::shield;
pub use crate::sync::lock;
pub use crate::tracking::lane::Point;
use crate::{DeviceInfo, Error, ErrorKind, MemoryKind, MemoryUsage, Result, Side};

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

/// One end of a copy, or the target of a fill.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a> {
    /// The device's address of the first byte.
    pub address: u64,
    /// The kind of memory there.
    pub kind: MemoryKind,
    /// The context that owns it.
    pub context: &'a dyn ContextDriver,
}

/// The two halves of a driver's queue.
#[derive(Debug)]
pub struct QueueDriver<C: ?Sized = dyn Commands> {
    /// Adds work. Used under the queue's lock.
    pub commands: Box<C>,
    /// Waits for work. Used by any number of threads, without the lock.
    pub progress: Arc<dyn Progress>,
}

/// A driver's context.
///
/// # Safety
///
/// An [`Allocation`] must be valid for the requested size until its owner drops. Memory from
/// [`allocate`](Self::allocate) must be aligned to [`ALIGNMENT`]. The provided methods may be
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

    /// Makes a queue with default settings.
    fn queue(self: Arc<Self>) -> Result<QueueDriver>;

    /// How much device memory there is, and how much of it is free.
    fn memory_usage(&self) -> Result<MemoryUsage>;

    /// Makes the driver's own form of a graph, if it has one, for [`Commands::replay`].
    ///
    /// `record` must be given commands of the same type as this context's queues have, which note
    /// the work without running it.
    fn compile(
        self: Arc<Self>,
        _record: &dyn Fn(&mut dyn Commands) -> Result<()>,
    ) -> Result<Option<Owner>> {
        Ok(None)
    }

    /// Whether this context's queues can copy to and from the device memory of `other`.
    fn reaches(&self, _other: &dyn ContextDriver) -> bool {
        false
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

/// Adds work to a driver's queue.
///
/// # Safety
///
/// Work must run in the order given, see the results of earlier work, and touch only what it was
/// given.
pub unsafe trait Commands: Send + Debug + 'static {
    /// Queues a copy.
    ///
    /// # Safety
    ///
    /// Both places are valid for `bytes`, which is not zero, until the copy is done, and do not
    /// overlap. Each is in this context, or is device memory of one that it reaches.
    unsafe fn copy(&mut self, to: Place<'_>, from: Place<'_>, bytes: usize) -> Result<()>;

    /// Queues a fill, or returns `false` if the driver does not take this pattern or alignment.
    ///
    /// # Safety
    ///
    /// `to` is in this context and valid for `bytes` until the fill is done. `bytes` is a non-zero
    /// multiple of the pattern's length. `pattern` lives only for this call.
    unsafe fn fill(&mut self, to: Place<'_>, pattern: &[u8], bytes: usize) -> Result<bool>;

    /// Queues a marker that is done when all earlier work is.
    fn mark(&mut self, purpose: Purpose) -> Result<Arc<dyn Marker>>;

    /// Makes later work wait for `marker`, or returns `false` if the device cannot wait for it.
    /// The caller keeps the marker alive until this queue has passed the wait.
    fn wait_for(&mut self, marker: &Arc<dyn Marker>, link: Link) -> Result<bool>;

    /// Queues `callback`. Later work waits for it. The caller keeps it alive until it is known to
    /// have run, and for ever otherwise, so the driver can be given a plain pointer to it.
    fn call(&mut self, callback: &Arc<Callback>) -> Result<()>;

    /// Allocates `bytes` in queue order, if the driver can. The owner must free in queue order too:
    /// it may be dropped while this queue, but no other, still uses the memory.
    fn allocate(&mut self, _bytes: usize) -> Result<Option<Allocation>> {
        Ok(None)
    }

    /// Whether this queue can take `compiled` right now. If not, the graph's steps are queued.
    fn can_replay(&mut self, _compiled: &dyn Any) -> Result<bool> {
        Ok(true)
    }

    /// Queues a graph, for which [`can_replay`](Self::can_replay) has just said yes.
    ///
    /// # Safety
    ///
    /// `compiled` came from this context's [`ContextDriver::compile`]. It, and all that its work
    /// names, are valid and not otherwise in use until that work is done.
    unsafe fn replay(&mut self, _compiled: &dyn Any) -> Result<()> {
        Err(Error::new(
            ErrorKind::Unsupported,
            "this queue cannot replay graphs",
        ))
    }

    /// Queues moving shared memory to one side. It is only a hint, which a driver may not take.
    ///
    /// # Safety
    ///
    /// `place` is shared memory of this context, valid for `bytes`, not zero, until the move is done.
    unsafe fn prefetch(&mut self, _place: Place<'_>, _bytes: usize, _to: Side) -> Result<()> {
        Ok(())
    }

    /// Readies the queue, and the calling thread, for someone else to add work to it.
    fn prepare_foreign(&mut self) -> Result<()> {
        Ok(())
    }

    /// Whether a call that fails has always queued nothing. If not, whatever it named counts as in
    /// use, and is leaked should the next wait fail too.
    fn fails_whole(&self) -> bool {
        false
    }

    /// Says that work may still be running, so `Drop` must leak whatever that could touch.
    fn abandon(&mut self) {}
}

/// What a marker is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Ordering or housekeeping. A wait for it should end as promptly as can be.
    Tracking,
    /// A user's fence, which a task may await. A wait for it should sleep, not spin.
    Fence,
}

/// One queue's wait for another.
#[derive(Clone, Copy, Debug)]
pub struct Link {
    /// The work that is waited for.
    pub source: Point,
    /// The wait itself.
    pub wait: Point,
}

/// Tells how far a driver's queue has come.
///
/// # Safety
///
/// Success must prove that all work queued before the call has ended, and that the host sees its
/// results.
pub unsafe trait Progress: Send + Sync + Debug {
    /// Whether all work has ended.
    fn is_idle(&self) -> Result<bool>;

    /// Blocks until all work queued so far has ended, or the device is lost.
    fn wait_idle(&self) -> Result<()>;
}

/// A point in a driver's queue: an event or a signal.
///
/// # Safety
///
/// Success must prove that all work before the marker has ended, and that the host sees its results.
pub unsafe trait Marker: Any + Send + Sync + Debug {
    /// Whether the queue has passed the marker.
    fn is_done(&self) -> Result<bool>;

    /// Blocks until the queue has passed the marker, or the device is lost.
    fn wait(&self) -> Result<()>;

    /// Whether the marker can be dropped while the device may still signal it or wait for it.
    fn may_drop_while_pending(&self) -> bool {
        false
    }
}
