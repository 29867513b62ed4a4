//! Queues.

use std::ptr;
use std::sync::Arc;

use offload_core::backend;
use ze_sys::ze_command_list_handle_t;

use crate::commands::QueueCommands;
use crate::context::ContextParts;
use crate::engine::HardwareQueue;
use crate::shared_list::SharedList;
use crate::{Context, Engine, Event, Priority, Result};

/// An immediate command list that runs in order, from [`Context::queue`].
///
/// [`AnyQueue`](crate::AnyQueue) has the methods that copy, fill and wait, and says how queues order themselves.
#[derive(Debug)]
pub struct Queue {
    pub(crate) queue: backend::Queue<QueueCommands>,
    raw: ze_command_list_handle_t,
    engine: Engine,
    context: Context,
}

// SAFETY: `raw` is only handed out. The rest is `Send` and `Sync`.
unsafe impl Send for Queue {}
// SAFETY: as above.
unsafe impl Sync for Queue {}

backend::queue_methods!(Queue in Context);

impl Queue {
    pub(crate) fn new(
        context: &Context,
        engine: Engine,
        priority: Priority,
        make: impl FnOnce(Arc<ContextParts>, &HardwareQueue) -> Result<SharedList>,
    ) -> Result<Self> {
        let mut raw = ptr::null_mut();
        let queue = backend::Queue::new(context, || {
            let hardware = context.device().record.engines.least_used(engine, priority);
            let list = make(context.0.share_driver(), &hardware)?;
            raw = list.as_raw();
            Ok(QueueCommands::queue(list, hardware))
        })?;
        Ok(Self {
            queue,
            raw,
            engine,
            context: context.clone(),
        })
    }

    /// The engine that the queue was made for.
    pub fn engine(&self) -> Engine {
        self.engine
    }

    /// Records an event, which notes the time at which the work so far is done.
    pub fn event(&self) -> Result<Event> {
        // SAFETY: the event is signalled only after the earlier work, and the queue keeps it till then.
        unsafe { self.queue.mark(|commands| commands.timestamp()) }.map(Event)
    }

    /// The driver's handle. It stays ours. Use it only inside [`foreign`](Self::foreign).
    pub fn as_raw(&self) -> ze_command_list_handle_t {
        self.raw
    }
}
