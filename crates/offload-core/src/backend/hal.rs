//! The contract between the core and a backend.

use std::any::{Any, type_name};
use std::ffi::CStr;
use std::fmt::Debug;
use std::ptr::NonNull;
use std::sync::Arc;

use super::{Commands, ContextDriver, Dispatch, Expected, QueueDriver, Shape, Timestamp};
use crate::{Limits, Priority, Result};

/// A backend: its owners of the driver's handles, and the driver calls that the core cannot make.
///
/// The core's [`Context`](super::Context), [`Queue`](super::Queue), [`Event`](super::Event),
/// [`Module`](super::Module) and [`Kernel`](super::Kernel) are generic over it. They check
/// arguments, order work and keep things alive, and a backend's public types are newtypes of them.
///
/// # Safety
///
/// - [`ContextDriver::compile`] must record on a [`Self::Commands`].
/// - An event must be done only when all earlier work on its queue is.
/// - A global's address and size must be valid for as long as its module is.
/// - Any thread may hold a [`Self::RawQueue`].
pub unsafe trait Hal: Sized + 'static {
    /// Allocates memory, and outlives all else that is made in it.
    type Context: ContextDriver;
    /// Adds work to a queue.
    type Commands: Commands;
    /// What a queue's `as_raw` hands out. It owns nothing.
    type RawQueue: Copy + Debug;
    /// The driver's own scale of priorities.
    type Priority: From<Priority>;
    /// A point in a queue, with a timestamp.
    type Event: Timestamp;
    /// Loaded code.
    type Module: Any + Send + Sync;
    /// One kernel of a module. It is dropped before its module is.
    type Kernel: Send + Sync + 'static;
    /// What a launch fixes at the moment when it is queued or recorded, such as HSA's stack size.
    type LaunchState: Copy + Send + Sync;

    /// Makes a queue.
    fn create_queue(
        context: Arc<Self::Context>,
        priority: Self::Priority,
    ) -> Result<QueueDriver<Self::Commands>>;

    /// The driver's handle for a queue.
    fn raw_queue(commands: &Self::Commands) -> Self::RawQueue;

    /// Queues an event.
    ///
    /// # Safety
    ///
    /// The event is kept until the queue has passed it.
    unsafe fn record_event(commands: &mut Self::Commands) -> Result<Arc<Self::Event>>;

    /// Queues an event for the profile. No user gets it, so it may be a reused one.
    ///
    /// # Safety
    ///
    /// As [`record_event`](Self::record_event).
    unsafe fn record_timestamp(commands: &mut Self::Commands) -> Result<Arc<Self::Event>> {
        // SAFETY: the contract is the same.
        unsafe { Self::record_event(commands) }
    }

    /// Looks up a kernel. If there is none, the error is [`NotFound`](crate::ErrorKind::NotFound).
    fn find_kernel(module: &Self::Module, name: &CStr) -> Result<(Self::Kernel, KernelInfo)>;

    /// Looks up the device address and the size of a global, with the same error.
    fn find_global(module: &Self::Module, name: &CStr) -> Result<(u64, usize)>;

    /// The group size that keeps the device fullest. `shared_bytes` is within the kernel's limit.
    fn suggested_group_size(
        module: &Self::Module,
        kernel: &Self::Kernel,
        shared_bytes: u32,
    ) -> Result<u32>;

    /// How many of the one-dimensional groups of `shape` one compute unit runs at once.
    fn max_active_groups(module: &Self::Module, kernel: &Self::Kernel, shape: Shape)
    -> Result<u32>;

    /// The state for a launch that is queued or recorded now.
    fn launch_state(kernel: &Self::Kernel) -> Self::LaunchState;

    /// Queues a launch, or adds it to the graph that `commands` is recording.
    ///
    /// # Safety
    ///
    /// `commands` is of the kernel's context. The kernel is sound to run with `state` and `launch`,
    /// and its module and its buffers are kept alive for as long as it may run.
    unsafe fn dispatch(
        commands: &mut Self::Commands,
        kernel: &Self::Kernel,
        state: Self::LaunchState,
        launch: Dispatch<'_>,
    ) -> Result<()>;
}

/// What the core checks a kernel's launches against.
#[derive(Debug)]
pub struct KernelInfo {
    /// The parameters.
    pub expected: Expected,
    /// The largest launch.
    pub limits: Limits,
    /// The one group size that the kernel works with, if it names one.
    pub required_group_size: Option<[u32; 3]>,
}

/// Gives a type back to what the core stores without one, so that buffers, fences and graphs can be
/// the same types on every backend. A launch cannot afford the check, so only debug builds make it.
///
/// # Safety
///
/// `erased` points to a live `T`.
#[inline(always)]
pub(crate) unsafe fn assume_type<T: Any>(erased: NonNull<dyn Any>) -> NonNull<T> {
    // SAFETY: the caller's promise.
    let is_right = || unsafe { erased.as_ref() }.is::<T>();
    debug_assert!(is_right(), "expected a {}", type_name::<T>());
    erased.cast()
}
