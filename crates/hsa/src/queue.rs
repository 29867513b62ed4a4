//! Queues.

use std::ops::Deref;
use std::ptr;

use hsa_sys::{hsa_amd_queue_priority_t as RawPriority, hsa_queue_t};
use offload_core::backend::{self, Purpose};

use crate::commands::QueueCommands;
use crate::{AnyQueue, Context, Event, Result};

/// How an agent ranks a queue's kernels against those of other queues.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Priority {
    /// Behind all others.
    Low,
    /// What a queue has unless it asks.
    #[default]
    Normal,
    /// Ahead of all others.
    High,
}

impl Priority {
    pub(crate) fn as_raw(self) -> RawPriority {
        match self {
            Self::Low => RawPriority::HSA_AMD_QUEUE_PRIORITY_LOW,
            Self::Normal => RawPriority::HSA_AMD_QUEUE_PRIORITY_NORMAL,
            Self::High => RawPriority::HSA_AMD_QUEUE_PRIORITY_HIGH,
        }
    }
}

/// An AQL queue, from [`Context::queue`]. Its kernels and copies run in order.
///
/// [`AnyQueue`] has the methods that copy, fill and wait, and says how queues order themselves.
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

    /// The queue's context.
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Records an event, which notes the time at which the work so far is done.
    pub fn event(&self) -> Result<Event> {
        // SAFETY: an event recorded on this queue is done only when the earlier work is.
        unsafe { self.queue.mark(|queue| queue.record(Purpose::Fence)) }.map(Event)
    }

    /// Waits for the queue's work, destroys it, and returns what failed.
    pub fn close(self) -> Result<()> {
        drop(self.context);
        self.queue.close()
    }

    /// The runtime's handle. It stays ours, and nobody else may write packets to it: see
    /// [`foreign`](Self::foreign).
    pub fn as_raw(&self) -> *mut hsa_queue_t {
        self.raw
    }
}

impl Deref for Queue {
    type Target = AnyQueue;

    #[inline]
    fn deref(&self) -> &AnyQueue {
        &self.queue
    }
}
