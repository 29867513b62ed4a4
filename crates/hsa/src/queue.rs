//! Queues.

use hsa_sys::hsa_queue_t;
use offload_core::backend;

use crate::hal::Hsa;
use crate::{Context, Event, Kernel, Result};

/// An AQL queue, from [`Context::queue`]. Its kernels and copies run in order.
///
/// [`AnyQueue`](crate::AnyQueue) has the methods that copy, fill and wait, and says how queues
/// order themselves. Adding work to a full queue blocks until the agent has made room.
#[derive(Debug)]
pub struct Queue {
    pub(crate) queue: backend::Queue<Hsa>,
    pub(crate) context: Context,
}

backend::queue_methods!(Queue in Context {
    /// HSA has no launch call. This writes a dispatch packet, and rings the queue's doorbell.
    /// [`Kernel::set_stack_bytes`] sizes the stack.
    #[doc(alias = "hsa_kernel_dispatch_packet_t")]
    fn launch(Kernel);
    /// It is the completion signal of a barrier packet.
    #[doc(alias = "hsa_barrier_and_packet_t")]
    fn event -> Event;
    /// Calls `hsa_queue_destroy`.
    #[doc(alias = "hsa_queue_destroy")]
    fn close;
});

impl Queue {
    /// The runtime's handle. It stays ours, and nobody else may write packets to it: see
    /// [`foreign`](Self::foreign).
    pub fn as_raw(&self) -> *mut hsa_queue_t {
        self.queue.raw()
    }

    /// Waits for the queue's work, and hands the queue to the caller, who must call
    /// `hsa_queue_destroy`. It is a queue for a single producer, and an error on it still loses the
    /// agent.
    ///
    /// # Errors
    ///
    /// The failure of its work, or [any call's errors](crate::Error). The queue is then dropped.
    pub fn into_raw(self) -> Result<*mut hsa_queue_t> {
        self.queue.into_raw(|commands| commands.disown())
    }
}
