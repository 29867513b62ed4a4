//! Puts copies, fills, events, waits, callbacks and graphs on a queue.

use std::any::Any;
use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use offload_core::backend::{
    Callback, CallbackThread, Commands, Marker, Place, Purpose, QueueDriver,
};

use crate::command_queue::RawCommandQueue;
use crate::context::ContextParts;
use crate::copy_engine::Route;
use crate::engine::HardwareQueue;
use crate::event::{Signal, Stamp};
use crate::event_cache::{CachedEvent, Role};
use crate::graph::GraphList;
use crate::shared_list::SharedList;
use crate::{Engine, Error, ErrorKind, Priority, Result, Side};

/// The side of a queue that adds work.
#[derive(Debug)]
pub(crate) struct QueueCommands {
    callback_thread: CallbackThread,
    /// Oldest first.
    pauses: VecDeque<Pause>,
    /// Executes regular lists. Unless the user made it, it is created for the first.
    command_queue: Option<Arc<RawCommandQueue>>,
    pub list: Arc<SharedList>,
    /// What the list and the command queue feed. A regular list has none.
    hardware: Option<HardwareQueue>,
    id: u64,
    timestamps: u64,
    /// Whether work that takes several commands has ever failed after its first.
    pub failed_half_way: bool,
}

/// The two events with which a list stops for a callback.
#[derive(Debug)]
struct Pause {
    /// Its queue keeps it alive until the list has passed both events.
    callback: Weak<Callback>,
    _reached: Arc<Signal>,
    gate: Option<Arc<CachedEvent>>,
}

impl QueueCommands {
    pub fn new(list: Arc<SharedList>, hardware: Option<HardwareQueue>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        Self {
            callback_thread: CallbackThread::default(),
            pauses: VecDeque::new(),
            command_queue: None,
            list,
            hardware,
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            timestamps: 0,
            failed_half_way: false,
        }
    }

    /// Makes a queue of the immediate list that `make` gives for the least used of `engine`'s
    /// hardware queues.
    pub fn create(
        parts: Arc<ContextParts>,
        engine: Engine,
        priority: Priority,
        make: impl FnOnce(Arc<ContextParts>, &HardwareQueue) -> Result<SharedList>,
    ) -> Result<QueueDriver<Self>> {
        let hardware = parts
            .context
            .device
            .record
            .engines
            .least_used(engine, priority);
        Ok(Self::of_queue(make(parts, &hardware)?, hardware, None))
    }

    /// Makes a queue of an immediate list, and perhaps a command queue, that feed `hardware`.
    pub fn of_queue(
        list: SharedList,
        hardware: HardwareQueue,
        command_queue: Option<Arc<RawCommandQueue>>,
    ) -> QueueDriver<Self> {
        let list = Arc::new(list);
        let mut commands = Box::new(Self::new(Arc::clone(&list), Some(hardware)));
        commands.command_queue = command_queue;
        QueueDriver {
            commands,
            progress: list,
        }
    }

    /// # Safety
    ///
    /// The result is kept until the queue has passed it.
    pub unsafe fn timestamp(&mut self) -> Result<Arc<Signal>> {
        let slot = self.list.parts.host_pool.take()?;
        let stamp = Stamp::new(slot, self.id, self.timestamps);
        self.timestamps += 1;
        // SAFETY: the slot is of the list's context, and the caller keeps the signal.
        unsafe { self.list.signal(Purpose::Fence, Some(stamp)) }
    }

    fn forget_passed_pauses(&mut self) {
        let is_passed = |pause: &Pause| pause.callback.strong_count() == 0;
        while self.pauses.front().is_some_and(is_passed) {
            self.pauses.pop_front();
        }
    }

    pub fn command_queue(&mut self) -> Result<Arc<RawCommandQueue>> {
        let queue = match (self.command_queue.take(), &self.hardware) {
            (Some(queue), _) => queue,
            (None, Some(hardware)) => {
                Arc::new(RawCommandQueue::on(&self.list.parts.context, hardware)?)
            }
            (None, None) => {
                let message = "a graph cannot replay another";
                return Err(Error::new(ErrorKind::Unsupported, message));
            }
        };
        Ok(Arc::clone(self.command_queue.insert(queue)))
    }
}

// SAFETY: the lists run their work in one order, and each call names only the memory that it was given.
unsafe impl Commands for QueueCommands {
    unsafe fn copy(&mut self, to: Place<'_>, from: Place<'_>, bytes: usize) -> Result<()> {
        let route = Route::of_copy(to, from, bytes);
        // SAFETY: the caller keeps both places valid, and this context reaches no other.
        self.list
            .append_on(route, |list| unsafe { list.copy(to, from, bytes) })
    }

    unsafe fn fill(&mut self, to: Place<'_>, pattern: &[u8], bytes: usize) -> Result<bool> {
        // SAFETY: the caller promises the same.
        self.list
            .append(|list| unsafe { list.fill(to, pattern, bytes) })
    }

    fn mark(&mut self, purpose: Purpose) -> Result<Arc<dyn Marker>> {
        // SAFETY: a queue keeps each of its markers until it has passed it.
        Ok(unsafe { self.list.signal(purpose, None) }?)
    }

    fn wait_for(&mut self, marker: &Arc<dyn Marker>) -> Result<bool> {
        let signal = (&**marker as &dyn Any).downcast_ref::<Signal>();
        let context = &self.list.parts.context;
        let Some(signal) = signal.filter(|signal| Arc::ptr_eq(signal.event.context(), context))
        else {
            return Ok(false);
        };
        // SAFETY: the event is of this context, and the caller keeps it until the wait has passed.
        unsafe {
            self.list
                .append_on(Route::Current, |list| list.wait_for(&signal.event))
        }?;
        signal.is_awaited.store(true, Ordering::Relaxed);
        Ok(true)
    }

    fn call(&mut self, callback: &Arc<Callback>) -> Result<()> {
        self.forget_passed_pauses();
        let gate = Arc::new(self.list.parts.events.take(Role::Gate)?);
        // SAFETY: the pause keeps the signal.
        let reached = unsafe { self.list.signal(Purpose::Fence, None) }?;
        let to_open = Arc::clone(&gate);
        let open = move || to_open.unblock_waiters();
        let queued = self
            .callback_thread
            .queue(Arc::clone(&reached) as _, callback, open);
        // SAFETY: the gate is of this context, and the pause keeps it.
        let paused = queued.and_then(|()| unsafe { self.list.append(|list| list.wait_for(&gate)) });
        self.failed_half_way |= paused.is_err();
        self.pauses.push_back(Pause {
            callback: Arc::downgrade(callback),
            _reached: reached,
            gate: paused.is_ok().then_some(gate),
        });
        paused
    }

    fn can_replay(&mut self, compiled: &dyn Any) -> Result<bool> {
        let graph = compiled.downcast_ref::<GraphList>();
        let graph = graph.filter(|graph| graph.engine == self.list.group.engine);
        graph.map_or(Ok(false), GraphList::is_idle)
    }

    unsafe fn replay(&mut self, compiled: &dyn Any) -> Result<()> {
        let graph = compiled.downcast_ref::<GraphList>();
        let graph =
            graph.ok_or_else(|| Error::new(ErrorKind::InvalidInput, "not a command list"))?;
        // SAFETY: `can_replay` has found it idle, and for this engine. The caller vouches for the rest.
        unsafe { graph.replay(self) }
    }

    unsafe fn prefetch(&mut self, place: Place<'_>, bytes: usize, to: Side) -> Result<()> {
        // The API moves memory only to the device.
        if to == Side::Host || !self.list.parts.context.device.info().capabilities.migration {
            return Ok(());
        }
        // SAFETY: the caller promises the same.
        self.list
            .append(|list| unsafe { list.prefetch(place, bytes) })
    }

    fn submission_is_atomic(&self) -> bool {
        !self.failed_half_way
    }

    fn abandon(&mut self) {
        self.callback_thread.detach();
        self.list.abandon();
        if !self.list.parts.context.health.is_lost() {
            self.forget_passed_pauses();
            for pause in self.pauses.drain(..) {
                mem::forget(pause.gate);
            }
        }
    }
}
