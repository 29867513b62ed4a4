//! Queues.

use std::sync::Arc;

use offload_core::backend;
use ze_sys::ze_command_list_handle_t;

use crate::commands::QueueCommands;
use crate::context::ContextParts;
use crate::engine::HardwareQueue;
use crate::hal::LevelZero;
use crate::shared_list::SharedList;
use crate::{Context, Engine, Event, Kernel, Priority, Result};

/// An immediate command list that runs in order, from [`Context::queue`].
///
/// [`AnyQueue`](crate::AnyQueue) has the methods that copy, fill and wait, and says how queues order themselves.
#[derive(Debug)]
pub struct Queue {
    pub(crate) queue: backend::Queue<LevelZero>,
    pub(crate) context: Context,
}

backend::queue_methods!(Queue in Context {
    /// Calls `zeKernelSetArgumentValue` and `zeCommandListAppendLaunchKernel`. It fails as
    /// `Unsupported` on the copy engine, and for memory that the kernel would address wrongly.
    #[doc(alias = "zeCommandListAppendLaunchKernel", alias = "zeKernelSetArgumentValue")]
    #[doc(alias = "zeKernelSetGroupSize")]
    fn launch(Kernel);
    /// Calls `zeCommandListAppendWriteGlobalTimestamp`.
    #[doc(alias = "zeCommandListAppendWriteGlobalTimestamp")]
    fn event -> Event;
    /// Calls `zeCommandListDestroy`.
    #[doc(alias = "zeCommandListDestroy")]
    fn close;
});

impl Queue {
    pub(crate) fn new(
        context: &Context,
        engine: Engine,
        priority: Priority,
        make: impl FnOnce(Arc<ContextParts>, &HardwareQueue) -> Result<SharedList>,
    ) -> Result<Self> {
        let create = |parts| QueueCommands::create(parts, engine, priority, make);
        let (queue, context) = (backend::Queue::new(&context.0, create)?, context.clone());
        Ok(Self { queue, context })
    }

    /// The engine that the queue was made for.
    pub fn engine(&self) -> Engine {
        self.queue.raw().1
    }

    /// The driver's handle. It stays ours. Use it only inside [`foreign`](Self::foreign).
    pub fn as_raw(&self) -> ze_command_list_handle_t {
        self.queue.raw().0
    }

    /// Waits for the queue's work, and hands the list over to the caller, who must destroy it before
    /// its context.
    ///
    /// # Errors
    ///
    /// As [`synchronize`](crate::AnyQueue::synchronize). The queue is then dropped as usual.
    pub fn into_raw(self) -> Result<ze_command_list_handle_t> {
        let (list, _) = self.queue.into_raw(|commands| commands.list.disown())?;
        Ok(list)
    }
}
