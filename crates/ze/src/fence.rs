//! The driver's fences, which tell when the device has let go of a regular command list.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use offload_core::backend::{Deferrable, Purpose};
use ze_sys::ze_result_t as Status;
use ze_sys::{_ze_fence_handle_t, ze_command_list_handle_t, ze_fence_handle_t};

use crate::command_queue::RawCommandQueue;
use crate::handle::Handle;
use crate::{Fence, Result};

/// # Invariants
///
/// The fence is `queue`'s. Unless the context is lost, it is dropped only while not `pending`.
#[derive(Debug)]
pub(crate) struct RawFence {
    handle: Handle<_ze_fence_handle_t>,
    /// Whether it has work that it has not been seen to finish.
    pending: AtomicBool,
    pub queue: Arc<RawCommandQueue>,
}

impl RawFence {
    pub fn create(queue: Arc<RawCommandQueue>) -> Result<Self> {
        let desc = tagged!(ze_fence_desc_t: ZE_STRUCTURE_TYPE_FENCE_DESC);
        // SAFETY: the queue is live, and the pointers are valid.
        let handle = unsafe {
            Handle::create(&queue.context, |raw| {
                call!(queue.context, zeFenceCreate(queue.raw(), &desc, raw))
            })
        }?;
        Ok(Self {
            handle,
            pending: AtomicBool::new(false),
            queue,
        })
    }

    /// Executes `list` on the fence's queue.
    ///
    /// # Safety
    ///
    /// The list is regular, closed, idle, sound to run, and of the queue's context and group. The
    /// fence is not pending, and no other thread has it. Both, and all that the list uses, are kept
    /// until the fence has been seen to be done.
    pub unsafe fn execute(&self, list: ze_command_list_handle_t) -> Result<()> {
        let (context, fence, mut lists) = (&*self.queue.context, self.handle.raw(), [list]);
        // SAFETY: the fence is live, and no work signals it.
        unsafe { call!(context, zeFenceReset(fence)) }?;
        // SAFETY: the fence is this queue's, and the caller vouches for the one list.
        unsafe {
            call!(
                context,
                zeCommandQueueExecuteCommandLists(self.queue.raw(), 1, lists.as_mut_ptr(), fence)
            )
        }?;
        self.pending.store(true, Ordering::Release);
        Ok(())
    }

    pub fn is_done(&self) -> Result<bool> {
        self.is_done_within(0)
    }

    pub fn wait(&self, purpose: Purpose) -> Result<()> {
        if !self.pending.load(Ordering::Acquire) {
            return Ok(());
        }
        (self.queue.context).wait(purpose, |nanoseconds| self.is_done_within(nanoseconds))
    }

    fn is_done_within(&self, nanoseconds: u64) -> Result<bool> {
        if !self.pending.load(Ordering::Acquire) {
            return Ok(true);
        }
        let context = &*self.queue.context;
        // SAFETY: the fence is live, and any number of threads may wait for it.
        let done = context.unless_stuck(|| unsafe {
            call!(
                context,
                zeFenceHostSynchronize(self.handle.raw(), nanoseconds),
                allow = [Status::ZE_RESULT_NOT_READY]
            )
        })?;
        self.pending.fetch_and(!done, Ordering::AcqRel);
        Ok(done)
    }
}

/// The driver's fence for one execution of a list, from
/// [`CommandQueue::execute`](crate::CommandQueue::execute).
///
/// It stays signalled once that execution is over. If it has been dropped by then, the list's next
/// execution resets and reuses it.
pub struct ExecutionFence {
    pub(crate) raw: Deferrable<Arc<RawFence>>,
    /// The same point in the queue's own order. A wait for it lets the queue release what the
    /// execution held.
    pub(crate) tracked: Fence,
}

impl ExecutionFence {
    /// Whether the execution is over. Calls `zeFenceHostSynchronize`, with no timeout.
    ///
    /// # Errors
    ///
    /// [Any call's errors](crate::Error).
    #[doc(alias = "zeFenceQueryStatus")]
    pub fn is_done(&self) -> Result<bool> {
        Ok(self.tracked.is_done()? && self.raw.is_done()?)
    }

    /// Blocks until the execution is over. Calls `zeFenceHostSynchronize`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](crate::Error).
    #[doc(alias = "zeFenceHostSynchronize")]
    pub fn wait(&self) -> Result<()> {
        self.tracked.wait()?;
        self.raw.wait(Purpose::Fence)
    }

    /// The driver's handle. It stays ours, and must not be reset or given other work.
    pub fn as_raw(&self) -> ze_fence_handle_t {
        self.raw.handle.raw()
    }

    /// Waits for the execution, and drops this handle. Unless the list keeps the fence for its next
    /// execution, this calls `zeFenceDestroy`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](crate::Error).
    #[doc(alias = "zeFenceDestroy")]
    pub fn close(self) -> Result<()> {
        self.wait()?;
        Arc::clone(&self.raw.queue.context.health).close(self)
    }
}

impl fmt::Debug for ExecutionFence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "ExecutionFence({:p})", self.as_raw())
    }
}
