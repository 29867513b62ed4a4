//! Queues.

use std::ptr;

use hsa_sys::hsa_queue_t;
use offload_core::backend::{self, Purpose};

use crate::commands::QueueCommands;
use crate::{Context, Event, Priority, Result};

/// An AQL queue, from [`Context::queue`]. Its kernels and copies run in order.
///
/// [`AnyQueue`](crate::AnyQueue) has the methods that copy, fill and wait, and says how queues order themselves.
/// Adding work to a full queue blocks until the agent has made room.
#[derive(Debug)]
pub struct Queue {
    pub(crate) queue: backend::Queue<QueueCommands>,
    raw: *mut hsa_queue_t,
    context: Context,
}

// SAFETY: `raw` is only handed out, and any thread may use a queue. The rest is `Send` and `Sync`.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

backend::queue_methods!(Queue in Context);

impl Queue {
    pub(crate) fn new(context: &Context, priority: Priority) -> Result<Self> {
        let mut raw = ptr::null_mut();
        let queue = backend::Queue::new(context, || {
            QueueCommands::create(context.0.share_driver(), priority)
                .inspect(|queue| raw = queue.commands.raw())
        })?;
        Ok(Self {
            queue,
            raw,
            context: context.clone(),
        })
    }

    /// Records an event, which notes the time at which the work so far is done.
    pub fn event(&self) -> Result<Event> {
        // SAFETY: an event recorded on this queue is done only when the earlier work is.
        unsafe { self.queue.mark(|queue| queue.record(Purpose::Fence)) }.map(Event)
    }

    /// The runtime's handle. It stays ours, and nobody else may write packets to it: see
    /// [`foreign`](Self::foreign).
    pub fn as_raw(&self) -> *mut hsa_queue_t {
        self.raw
    }
}
