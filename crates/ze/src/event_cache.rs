//! Keeps the events behind fences, callbacks and graphs for reuse.
//!
//! Intel's driver may turn an event that an in-order list signals into a view of that list's
//! counter, and a reset does not always undo that. The host cannot signal such an event, and no list
//! can wait for it ahead of its signal. So each event keeps one [`Role`] for life.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::{Arc, Mutex, Weak};

use offload_core::backend::lock;

use crate::Result;
use crate::event_pool::{RawEvent, RawEventPool};
use crate::raw_context::RawContext;

/// The events in each of the cache's pools.
const POOL_EVENTS: u32 = 256;

/// What an event is used for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Role {
    /// An immediate list signals it, and nothing looks at it before that has been appended.
    Marker,
    /// The host signals it, or a regular list uses it before any immediate list does.
    Gate,
}

/// A context's own events. It adds another pool whenever all are in use.
#[derive(Debug)]
pub(crate) struct EventCache(Mutex<State>);

#[derive(Debug)]
struct State {
    /// For each role, events that nothing signals or waits for. They may be signalled or not.
    idle: [Vec<RawEvent>; 2],
    newest_pool: Arc<RawEventPool>,
}

impl EventCache {
    pub fn create(context: &Arc<RawContext>) -> Result<Self> {
        Ok(Self(Mutex::new(State {
            idle: Default::default(),
            newest_pool: RawEventPool::create(context, POOL_EVENTS)?,
        })))
    }

    /// An event that is not signalled.
    pub fn take(self: &Arc<Self>, role: Role) -> Result<CachedEvent> {
        let lend = |event| CachedEvent {
            event: ManuallyDrop::new(event),
            cache: Arc::downgrade(self),
            role,
            is_leaked: false,
        };
        let mut state = lock(&self.0);
        if let Some(used) = state.idle[role as usize].pop() {
            drop(state);
            let event = lend(used);
            // SAFETY: the event was idle.
            return unsafe { event.reset() }.map(|()| event);
        }
        let pool = &mut state.newest_pool;
        loop {
            match pool.create_event()? {
                Some(event) => return Ok(lend(event)),
                None => *pool = RawEventPool::create(&pool.handle.context, POOL_EVENTS)?,
            }
        }
    }
}

/// An event on loan from the cache, which may reuse it as soon as this is dropped. So it must be
/// kept for as long as the device may signal it or wait for it.
#[derive(Debug)]
pub(crate) struct CachedEvent {
    event: ManuallyDrop<RawEvent>,
    /// Weak, so that an event that has to be leaked does not take the idle ones with it.
    cache: Weak<EventCache>,
    role: Role,
    is_leaked: bool,
}

impl CachedEvent {
    /// Keeps the event from ever being reused or destroyed.
    pub fn leak(&mut self) {
        self.is_leaked = true;
    }
}

impl Deref for CachedEvent {
    type Target = RawEvent;

    fn deref(&self) -> &RawEvent {
        &self.event
    }
}

impl Drop for CachedEvent {
    fn drop(&mut self) {
        if self.is_leaked {
            return;
        }
        // SAFETY: the field is taken once, and `self` is not used again.
        let event = unsafe { ManuallyDrop::take(&mut self.event) };
        if let Some(cache) = self.cache.upgrade() {
            lock(&cache.0).idle[self.role as usize].push(event);
        }
    }
}
