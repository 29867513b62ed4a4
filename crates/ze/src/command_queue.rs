//! Command queues, and the regular command lists that they execute.

use std::any::Any;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use offload_core::backend::{self, Deferrable};
use ze_sys::{_ze_command_queue_handle_t, ze_command_list_handle_t, ze_command_queue_handle_t};

use crate::commands::QueueCommands;
use crate::engine::HardwareQueue;
use crate::graph::GraphList;
use crate::handle::Handle;
use crate::raw_context::RawContext;
use crate::shared_list::SharedList;
use crate::{
    Argument, Context, Engine, Error, ErrorKind, ExecutionFence, Fence, Graph, Priority, Queue,
    Recording, Result,
};

/// Any number of threads may use it at once. Each piece of its work has a fence, which keeps it alive.
pub(crate) type RawCommandQueue = Handle<_ze_command_queue_handle_t>;

impl RawCommandQueue {
    pub fn on(context: &Arc<RawContext>, hardware: &HardwareQueue) -> Result<Self> {
        let (device, desc) = (context.device.as_raw(), hardware.describe());
        // SAFETY: the context and the device are live, and the pointers are valid.
        unsafe {
            Self::create(context, |raw| {
                call!(
                    context,
                    zeCommandQueueCreate(context.raw, device, &desc, raw)
                )
            })
        }
    }
}

/// A command queue on a chosen hardware queue, from [`Context::command_queue`].
///
/// ```no_run
/// # let context = ze::Loader::system()?.device(0)?.context()?;
/// let queue = context.command_queue(ze::Engine::Copy, 0, ze::Priority::Normal)?;
/// let mut buffer = queue.alloc(1024)?;
/// let mut commands = queue.record();
/// commands.fill(&mut buffer, 7u8)?;
/// let mut list = queue.command_list(commands)?;
/// queue.execute(&mut list, [])?.wait()?;
/// # Ok::<(), ze::Error>(())
/// ```
///
/// It dereferences to a [`Queue`] on the same hardware queue. Each execution takes its turn in that
/// queue's order, so it is tracked like any other work, and dropping the command queue waits for it.
pub struct CommandQueue {
    raw: Deferrable<Arc<RawCommandQueue>>,
    queue: Queue,
}

impl CommandQueue {
    /// `make` comes last, so nothing can fail once it has succeeded.
    pub(crate) fn new(
        context: &Context,
        (engine, index): (Engine, u32),
        priority: Priority,
        make: impl FnOnce(&HardwareQueue) -> Result<RawCommandQueue>,
    ) -> Result<Self> {
        let mut raw = None;
        let queue = backend::Queue::new(&context.0, |parts| {
            let hardware = context
                .device()
                .record
                .engines
                .at(engine, index, priority)?;
            let list = SharedList::immediate(parts, &hardware)?;
            let command_queue = Arc::clone(raw.insert(Arc::new(make(&hardware)?)));
            Ok(QueueCommands::of_queue(list, hardware, Some(command_queue)))
        })?;
        let context = context.clone();
        Ok(Self {
            raw: Deferrable::new(raw.expect("the closure has succeeded")),
            queue: Queue { queue, context },
        })
    }

    /// Appends the commands of `recording`, which comes from [`record`](crate::AnyQueue::record), to
    /// a new list for this queue's engine. Calls `zeCommandListCreate` and `zeCommandListClose`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the recording is empty or of another context, `Unsupported` for a launch on
    /// the copy engine, or [those of `Recording::finish`](Recording::finish).
    #[doc(alias = "zeCommandListCreate", alias = "zeCommandListClose")]
    pub fn command_list(&self, recording: Recording<'_>) -> Result<CommandList> {
        let (context, engine) = (&self.queue.context.0, self.engine());
        // SAFETY: a `GraphList` is recorded on the commands of the context that it is given.
        let graph = unsafe {
            context.finish_with(recording, |record| {
                let list = GraphList::compile(Arc::clone(context.driver()), engine, record)?;
                Ok(Some(Box::new(list)))
            })
        }?;
        match graph.compiled() {
            Some(_) => Ok(CommandList {
                graph,
                last_execution: None,
            }),
            None => Err(Error::new(ErrorKind::InvalidInput, "nothing was recorded")),
        }
    }

    /// Executes `list`, after the earlier work of this queue and any that uses the same buffers.
    /// `lent` has the host buffers that the list uses, as in
    /// [`replay_with`](crate::AnyQueue::replay_with).
    ///
    /// The device can have a list only once at a time, so this first waits for the list's last
    /// execution. Calls `zeFenceCreate`, `zeFenceReset` and `zeCommandQueueExecuteCommandLists`.
    ///
    /// # Errors
    ///
    /// - `InvalidInput` if the list is for another engine or context, or a host buffer is not lent.
    /// - [Any call's errors](Error). If the driver fails half-way through starting a list, each later
    ///   execution of that list fails too.
    #[doc(alias = "zeCommandQueueExecuteCommandLists")]
    #[doc(alias = "zeFenceCreate", alias = "zeFenceReset")]
    pub fn execute<'a>(
        &self,
        list: &mut CommandList,
        lent: impl AsRef<[Argument<'a>]>,
    ) -> Result<ExecutionFence> {
        self.raw.context.health.check()?;
        let (theirs, ours) = (list.engine(), self.engine());
        if theirs != ours {
            let message = format!("the list is for `Engine::{theirs:?}`, not `Engine::{ours:?}`");
            return Err(Error::new(ErrorKind::InvalidInput, message));
        }
        (list.last_execution.take()).map_or(Ok(()), |fence| fence.wait())?;
        list.compiled().wait_idle()?;
        self.replay_with(&list.graph, lent)?;
        let tracked = list.last_execution.insert(self.fence()?).clone();
        let fence = list.compiled().fence();
        let fence = fence.expect("an idle list for this engine is executed as it is");
        let raw = Deferrable::new(fence);
        Ok(ExecutionFence { raw, tracked })
    }

    /// The driver's handle. It stays ours. Work that you execute on it is not tracked, and must be
    /// over before this value is dropped.
    pub fn as_raw(&self) -> ze_command_queue_handle_t {
        self.raw.raw()
    }

    /// Waits for the work, and hands the command queue over to the caller. Destroy it after the lists
    /// that it has executed and their fences, and before its context.
    ///
    /// # Errors
    ///
    /// As [`synchronize`](crate::AnyQueue::synchronize). The command queue is then dropped as usual.
    pub fn into_raw(self) -> Result<ze_command_queue_handle_t> {
        self.synchronize().map(|()| self.raw.disown())
    }

    /// Waits for the work, and drops this handle. Unless a list still keeps one of the queue's
    /// fences, this calls `zeCommandQueueDestroy`.
    ///
    /// # Errors
    ///
    /// As [`Queue::close`].
    #[doc(alias = "zeCommandQueueDestroy")]
    pub fn close(self) -> Result<()> {
        drop(self.raw);
        self.queue.close()
    }
}

impl Deref for CommandQueue {
    type Target = Queue;

    fn deref(&self) -> &Queue {
        &self.queue
    }
}

impl fmt::Debug for CommandQueue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CommandQueue({:p}, {:?})", self.as_raw(), self.engine())
    }
}

/// A closed, regular command list, from [`CommandQueue::command_list`].
///
/// Any command queue of its context and engine can execute it. Like a [`Graph`], it keeps its buffers
/// and modules alive, and is itself kept until the device is done with it.
// Invariants: the graph's compiled form is a `GraphList`.
pub struct CommandList {
    graph: Graph,
    last_execution: Option<Fence>,
}

impl CommandList {
    /// The engine that the list was made for.
    pub fn engine(&self) -> Engine {
        self.compiled().engine
    }

    /// The driver's handle. It stays ours. Do not execute it: it begins by waiting for an event that
    /// only [`CommandQueue::execute`] signals.
    pub fn as_raw(&self) -> ze_command_list_handle_t {
        self.compiled().as_raw()
    }

    /// Waits for the list's execution, and destroys it. Calls `zeCommandListDestroy`.
    ///
    /// # Errors
    ///
    /// As [`Graph::close`].
    #[doc(alias = "zeCommandListDestroy")]
    pub fn close(self) -> Result<()> {
        self.graph.close()
    }

    fn compiled(&self) -> &GraphList {
        let compiled = self.graph.compiled();
        let list = compiled.and_then(|compiled| (compiled as &dyn Any).downcast_ref());
        list.expect("the type's invariant")
    }
}

impl fmt::Debug for CommandList {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CommandList({:p}, {:?})", self.as_raw(), self.engine())
    }
}
