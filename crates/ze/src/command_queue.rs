//! Command queues and their fences, which execute regular command lists.

use std::ptr;
use std::sync::Arc;

use offload_core::backend::Purpose;
use ze_sys::ze_result_t as Status;
use ze_sys::{ze_command_list_handle_t, ze_command_queue_handle_t, ze_fence_handle_t};

use crate::Result;
use crate::engine::HardwareQueue;
use crate::raw_context::RawContext;

/// The owner of a command queue.
///
/// # Invariants
///
/// `raw` is a live queue of `context` that only this value destroys. Each piece of its work has a
/// [`RawFence`], which keeps it alive.
#[derive(Debug)]
pub(crate) struct CommandQueue {
    raw: ze_command_queue_handle_t,
    context: Arc<RawContext>,
}

// SAFETY: any number of threads may use a command queue at once.
unsafe impl Send for CommandQueue {}
// SAFETY: as above.
unsafe impl Sync for CommandQueue {}

impl CommandQueue {
    pub fn create(context: &Arc<RawContext>, hardware: &HardwareQueue) -> Result<Self> {
        let desc = hardware.describe();
        let (device, mut raw) = (context.device.as_raw(), ptr::null_mut());
        // SAFETY: the context and the device are live, and the pointers are valid.
        unsafe {
            call!(
                context,
                zeCommandQueueCreate(context.raw, device, &desc, &mut raw)
            )
        }?;
        let context = Arc::clone(context);
        Ok(Self { raw, context })
    }
}

impl Drop for CommandQueue {
    fn drop(&mut self) {
        // SAFETY: the queue is live and ours, and has neither fences nor work, by the invariant.
        self.context
            .destroy(|| unsafe { call!(self.context, zeCommandQueueDestroy(self.raw)) });
    }
}

/// The owner of a fence, which tells when the device has let go of a list.
///
/// # Invariants
///
/// `raw` is a live fence of `queue` that only this value destroys. Unless the context is lost, it
/// is dropped only while not `pending`.
#[derive(Debug)]
pub(crate) struct RawFence {
    raw: ze_fence_handle_t,
    /// Whether it has work that it has not been seen to finish.
    pending: bool,
    pub queue: Arc<CommandQueue>,
}

// SAFETY: any thread may use a fence.
unsafe impl Send for RawFence {}

impl RawFence {
    pub fn create(queue: Arc<CommandQueue>) -> Result<Self> {
        let (desc, mut raw) = (
            tagged!(ze_fence_desc_t: ZE_STRUCTURE_TYPE_FENCE_DESC),
            ptr::null_mut(),
        );
        // SAFETY: the queue is live, and the pointers are valid.
        unsafe { call!(queue.context, zeFenceCreate(queue.raw, &desc, &mut raw)) }?;
        Ok(Self {
            raw,
            pending: false,
            queue,
        })
    }

    /// Executes `list` on the fence's queue.
    ///
    /// # Safety
    ///
    /// The list is regular, closed, idle, sound to run, and of the queue's context and group. The
    /// fence is not pending. Both, and all that the list uses, are kept until the fence has been
    /// seen to be done.
    pub unsafe fn execute(&mut self, list: ze_command_list_handle_t) -> Result<()> {
        let (context, mut lists) = (&*self.queue.context, [list]);
        // SAFETY: the fence is live, and no work signals it.
        unsafe { call!(context, zeFenceReset(self.raw)) }?;
        // SAFETY: the fence is this queue's, and the caller vouches for the one list.
        unsafe {
            call!(
                context,
                zeCommandQueueExecuteCommandLists(self.queue.raw, 1, lists.as_mut_ptr(), self.raw)
            )
        }?;
        self.pending = true;
        Ok(())
    }

    pub fn is_done(&mut self) -> Result<bool> {
        self.pending = self.pending && !self.is_signalled_within(0)?;
        Ok(!self.pending)
    }

    pub fn wait(&mut self) -> Result<()> {
        if self.pending {
            let context = &self.queue.context;
            context.wait(Purpose::Tracking, |nanoseconds| {
                self.is_signalled_within(nanoseconds)
            })?;
            self.pending = false;
        }
        Ok(())
    }

    fn is_signalled_within(&self, nanoseconds: u64) -> Result<bool> {
        let context = &*self.queue.context;
        // SAFETY: the fence is live.
        context.unless_stuck(|| unsafe {
            call!(
                context,
                zeFenceHostSynchronize(self.raw, nanoseconds),
                allow = [Status::ZE_RESULT_NOT_READY]
            )
        })
    }
}

impl Drop for RawFence {
    fn drop(&mut self) {
        let context = &*self.queue.context;
        // SAFETY: the fence is live, ours and idle, by the invariant.
        context.destroy(|| unsafe { call!(context, zeFenceDestroy(self.raw)) });
    }
}
