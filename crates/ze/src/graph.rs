//! Graphs, as regular command lists.
//!
//! A regular list runs on a command queue, which knows nothing of the immediate list behind a
//! [`Queue`](crate::Queue). Events tie it into that list's order, so it is tracked like other work.

use std::any::Any;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

use offload_core::backend::{Commands, CompiledGraph, Purpose, lock};
use ze_sys::ze_command_list_handle_t;

use crate::command_list::RawCommandList;
use crate::commands::QueueCommands;
use crate::context::ContextParts;
use crate::event_cache::{CachedEvent, Role};
use crate::fence::RawFence;
use crate::shared_list::SharedList;
use crate::{Engine, Error, ErrorKind, Result};

/// A closed list, with all that executing it takes.
struct Executable {
    list: RawCommandList,
    /// The queue signals this, and the list's first command waits for it.
    start: Arc<CachedEvent>,
    /// The list's last command signals this, and the queue waits for it.
    end: CachedEvent,
    /// The queue signals this when it has passed that wait, and so is done with the other two.
    /// It is gone once an execution has failed half-way.
    rejoined: Option<CachedEvent>,
    /// Of the command queue that executed the list last. The user may hold it too.
    fence: Option<Arc<RawFence>>,
    /// Whether an execution has been queued that is not known to be over. One that failed half-way
    /// never is.
    pending: bool,
}

impl Executable {
    fn is_idle(&mut self) -> Result<bool> {
        if self.pending
            && let Some(rejoined) = &self.rejoined
            && rejoined.is_signalled()?
        {
            self.pending = !self.fence.as_deref().map_or(Ok(true), RawFence::is_done)?;
        }
        Ok(!self.pending)
    }

    fn wait_idle(&mut self) -> Result<()> {
        if self.pending {
            let message = "an earlier execution of the list failed half-way: record it again";
            let broken = || Error::new(ErrorKind::Driver, message);
            let rejoined = self.rejoined.as_ref().ok_or_else(broken)?;
            rejoined.wait(Purpose::Tracking)?;
            self.wait_for_fence()?;
            self.pending = false;
        }
        Ok(())
    }

    fn wait_for_fence(&self) -> Result<()> {
        (self.fence.iter()).try_for_each(|fence| fence.wait(Purpose::Tracking))
    }

    /// # Safety
    ///
    /// As [`GraphList::replay`].
    unsafe fn execute(&mut self, commands: &mut QueueCommands) -> Result<()> {
        let queue = commands.command_queue()?;
        let is_reusable = |fence: &mut Arc<RawFence>| {
            Arc::get_mut(fence).is_some_and(|fence| Arc::ptr_eq(&fence.queue, &queue))
        };
        self.fence.take_if(|fence| !is_reusable(fence));
        let fence = match &mut self.fence {
            Some(fence) => fence,
            none => none.insert(Arc::new(RawFence::create(queue)?)),
        };
        for event in [&*self.start, &self.end].into_iter().chain(&self.rejoined) {
            // SAFETY: the last execution is over, so no work uses the event.
            unsafe { event.reset() }?;
        }
        let covers = commands.list.append(|list| {
            // SAFETY: the caller keeps the event until the queue has passed it. If the list does
            // not start, the queue does.
            unsafe { list.signal(&self.start) }.map(|()| list.appended)
        })?;
        self.pending = true;
        // SAFETY: the list and the fence are idle, and `GraphList` waits for the fence.
        let started = unsafe { fence.execute(self.list.raw) };
        started.inspect_err(|_| {
            // A marker that was reset can read as signalled.
            self.rejoined = None;
            commands
                .list
                .keep_until_passed(Arc::clone(&self.start), covers)
        })?;
        let (end, rejoined) = (&self.end, self.rejoined.as_deref());
        // SAFETY: the caller keeps the events until the queue has passed them.
        let queued = unsafe {
            commands
                .list
                .append(|list| list.wait_then_signal(end, rejoined))
        };
        // If the list is running and the queue does not wait for it, the host has to.
        queued.inspect_err(|cause| {
            self.rejoined = None;
            if fence.wait(Purpose::Tracking).is_err() {
                commands.failed_half_way = true;
                commands.list.lose_track(cause.clone());
            }
        })
    }
}

/// Owns an [`Executable`], and leaks it if the device cannot be shown to have let go of it.
pub(crate) struct GraphList {
    executable: ManuallyDrop<Mutex<Executable>>,
    pub engine: Engine,
}

impl GraphList {
    pub fn compile(
        parts: Arc<ContextParts>,
        engine: Engine,
        record: &dyn Fn(&mut dyn Commands) -> Result<()>,
    ) -> Result<Self> {
        let events = &parts.events;
        let (start, end) = (events.take(Role::Gate)?, events.take(Role::Gate)?);
        let rejoined = events.take(Role::Marker)?;
        let group = parts.context.device.record.engines.group(engine);
        let mut list = RawCommandList::regular(&parts.context, group)?;
        // SAFETY: the event is of this context, and is kept with the list.
        unsafe { list.wait_for(&start) }?;
        let lent = Arc::new(SharedList::new(parts, list));
        record(&mut QueueCommands::new(Arc::clone(&lent), None))?;
        let mut list = lent.append(|list| Ok(list.take()))?;
        // SAFETY: as above.
        unsafe { list.signal(&end) }?;
        list.close()?;
        let executable = ManuallyDrop::new(Mutex::new(Executable {
            list,
            start: Arc::new(start),
            end,
            rejoined: Some(rejoined),
            fence: None,
            pending: false,
        }));
        Ok(Self { executable, engine })
    }

    pub fn as_raw(&self) -> ze_command_list_handle_t {
        lock(&self.executable).list.raw
    }

    /// The fence of the last execution.
    pub fn fence(&self) -> Option<Arc<RawFence>> {
        lock(&self.executable).fence.clone()
    }

    /// Blocks until the list [is idle](Self::is_idle).
    pub fn wait_idle(&self) -> Result<()> {
        lock(&self.executable).wait_idle()
    }

    /// Whether the last replay is over. A list must not be executed while the device still has it.
    pub fn is_idle(&self) -> Result<bool> {
        lock(&self.executable).is_idle()
    }

    /// # Safety
    ///
    /// The graph is idle, sound to run, and of the queue's context and engine. The graph, and all
    /// that it names, are kept until the queue has passed it.
    pub unsafe fn replay(&self, commands: &mut QueueCommands) -> Result<()> {
        // SAFETY: the caller promises the same.
        unsafe { lock(&self.executable).execute(commands) }
    }
}

impl CompiledGraph for GraphList {
    fn raw(&self) -> Box<dyn Any> {
        Box::new(self.as_raw())
    }
}

impl Drop for GraphList {
    fn drop(&mut self) {
        let mut executable = lock(&self.executable);
        let context = Arc::clone(&executable.list.context);
        // Only the queue uses this event, and it has passed it.
        executable.rejoined = None;
        // The list signals its end a moment before the device lets go of it.
        let mut released = false;
        context.destroy(|| {
            executable.wait_for_fence()?;
            released = true;
            Ok(())
        });
        drop(executable);
        if released || context.health.is_lost() {
            // SAFETY: the field is dropped once, and `self` is not used again.
            unsafe { ManuallyDrop::drop(&mut self.executable) };
        }
    }
}
