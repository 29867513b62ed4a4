//! Queues on the host.

use std::sync::Arc;

use offload_core::backend;

use crate::commands::HostCommands;
use crate::event::HostMarker;
use crate::{Context, Event, Result};

/// A queue on the host, from [`Context::queue`].
///
/// [`AnyQueue`](crate::AnyQueue) has the methods that copy, fill and wait, and says how queues order themselves.
#[derive(Debug)]
pub struct Queue {
    pub(crate) queue: backend::Queue<HostCommands>,
    context: Context,
}

backend::queue_methods!(Queue in Context);

impl Queue {
    pub(crate) fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            queue: backend::Queue::new(context, HostCommands::start)?,
            context: context.clone(),
        })
    }

    /// Records an event, which notes the time at which the work so far is done.
    pub fn event(&self) -> Result<Event> {
        // SAFETY: the marker counts all the jobs that this queue's worker has been given.
        unsafe {
            self.queue
                .mark(|queue| Ok(Arc::new(HostMarker::timed(&queue.worker))))
        }
        .map(Event)
    }
}
