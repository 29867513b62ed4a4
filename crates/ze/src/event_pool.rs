//! Makes events, and keeps them for reuse.
//!
//! Intel's driver may turn an event that an in-order list signals into a view of that list's
//! counter, and a reset does not always undo that. The host cannot signal such an event, and no list
//! can wait for it ahead of its signal. So each event keeps one [`Role`] for life.

use std::mem::ManuallyDrop;
use std::ptr;
use std::sync::{Arc, Mutex, Weak};

use offload_core::backend::{Purpose, lock};
use ze_sys::ze_result_t as Status;
use ze_sys::{
    ze_event_handle_t, ze_event_pool_flag_t, ze_event_pool_handle_t, ze_event_scope_flag_t,
};

use crate::Result;
use crate::raw_context::RawContext;

/// The events in one of the driver's pools, whose size is fixed.
const POOL_EVENTS: u32 = 256;

/// What an event is used for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Role {
    /// An immediate list signals it, and nothing looks at it before that has been appended.
    Marker,
    /// The host signals it, or a regular list uses it before any immediate list does.
    Gate,
}

/// The owner of one of the driver's pools.
///
/// # Invariants
///
/// `raw` is a live pool of [`POOL_EVENTS`] events in `context`, that only this value destroys.
#[derive(Debug)]
struct RawEventPool {
    raw: ze_event_pool_handle_t,
    context: Arc<RawContext>,
}

// SAFETY: any thread may use a pool. Events are created in it only under the lock of the `Stock`.
unsafe impl Send for RawEventPool {}
// SAFETY: as above.
unsafe impl Sync for RawEventPool {}

impl RawEventPool {
    fn create(context: &Arc<RawContext>) -> Result<Self> {
        let desc = tagged!(ze_event_pool_desc_t: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC {
            flags: ze_event_pool_flag_t::ZE_EVENT_POOL_FLAG_HOST_VISIBLE.0,
            count: POOL_EVENTS,
        });
        let (mut device, mut raw) = (context.device.as_raw(), ptr::null_mut());
        // SAFETY: the context and the one device are live, and the pointers are valid.
        unsafe {
            call!(
                context,
                zeEventPoolCreate(context.raw, &desc, 1, &mut device, &mut raw)
            )
        }?;
        let context = Arc::clone(context);
        Ok(Self { raw, context })
    }
}

impl Drop for RawEventPool {
    fn drop(&mut self) {
        // SAFETY: the pool is live and ours, by the invariant, and each of its events kept it alive.
        self.context
            .destroy(|| unsafe { call!(self.context, zeEventPoolDestroy(self.raw)) });
    }
}

/// The owner of an event.
///
/// # Invariants
///
/// `raw` is a live event of `pool` that only this value destroys. Its scopes include the host.
#[derive(Debug)]
struct RawEvent {
    raw: ze_event_handle_t,
    pool: Arc<RawEventPool>,
}

// SAFETY: any number of threads may signal, reset and wait for an event.
unsafe impl Send for RawEvent {}
// SAFETY: as above.
unsafe impl Sync for RawEvent {}

impl Drop for RawEvent {
    fn drop(&mut self) {
        let context = &*self.pool.context;
        // SAFETY: the event is live and ours, by the invariant, and is dropped only once idle.
        context.destroy(|| unsafe { call!(context, zeEventDestroy(self.raw)) });
    }
}

/// A context's events. It adds another of the driver's pools whenever all events are in use.
#[derive(Debug)]
pub(crate) struct EventPool(Mutex<Stock>);

#[derive(Debug)]
struct Stock {
    /// For each role, events that nothing signals or waits for. They may be in either state.
    idle: [Vec<RawEvent>; 2],
    newest: Arc<RawEventPool>,
    /// The first place in `newest` that has no event.
    next_index: u32,
}

impl Stock {
    fn create_event(&mut self) -> Result<RawEvent> {
        if self.next_index == POOL_EVENTS {
            self.newest = Arc::new(RawEventPool::create(&self.newest.context)?);
            self.next_index = 0;
        }
        let host = ze_event_scope_flag_t::ZE_EVENT_SCOPE_FLAG_HOST.0;
        let desc = tagged!(ze_event_desc_t: ZE_STRUCTURE_TYPE_EVENT_DESC {
            index: self.next_index,
            signal: host,
            wait: host,
        });
        let (pool, mut raw) = (Arc::clone(&self.newest), ptr::null_mut());
        // SAFETY: the pool is live and locked, the index is free, and the pointers are valid.
        unsafe { call!(pool.context, zeEventCreate(pool.raw, &desc, &mut raw)) }?;
        self.next_index += 1;
        Ok(RawEvent { raw, pool })
    }
}

impl EventPool {
    pub fn create(context: &Arc<RawContext>) -> Result<Self> {
        Ok(Self(Mutex::new(Stock {
            idle: Default::default(),
            newest: Arc::new(RawEventPool::create(context)?),
            next_index: 0,
        })))
    }

    /// An event that is not signalled.
    pub fn take(self: &Arc<Self>, role: Role) -> Result<PooledEvent> {
        let lease = |event| PooledEvent {
            event: ManuallyDrop::new(event),
            pool: Arc::downgrade(self),
            role,
            is_leaked: false,
        };
        let mut stock = lock(&self.0);
        let Some(used) = stock.idle[role as usize].pop() else {
            return stock.create_event().map(lease);
        };
        drop(stock);
        let event = lease(used);
        // SAFETY: the event was idle.
        unsafe { event.reset() }.map(|()| event)
    }
}

/// An event on loan from its pool, which may reuse it as soon as this is dropped. So it must be
/// kept for as long as the device may signal it or wait for it.
#[derive(Debug)]
pub(crate) struct PooledEvent {
    event: ManuallyDrop<RawEvent>,
    /// Weak, so that an event that has to be leaked does not take the idle ones with it.
    pool: Weak<EventPool>,
    role: Role,
    is_leaked: bool,
}

impl PooledEvent {
    pub fn as_raw(&self) -> ze_event_handle_t {
        self.event.raw
    }

    pub fn context(&self) -> &Arc<RawContext> {
        &self.event.pool.context
    }

    /// Keeps the event from ever being reused or destroyed.
    pub fn leak(&mut self) {
        self.is_leaked = true;
    }

    pub fn signal(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call!(self.context(), zeEventHostSignal(self.as_raw())) }
    }

    /// # Safety
    ///
    /// No queued work signals the event or waits for it.
    pub unsafe fn reset(&self) -> Result<()> {
        // SAFETY: the event is live, and the caller vouches that it is idle.
        unsafe { call!(self.context(), zeEventHostReset(self.as_raw())) }
    }

    pub fn is_signalled(&self) -> Result<bool> {
        self.is_signalled_within(0)
    }

    pub fn wait(&self, purpose: Purpose) -> Result<()> {
        self.context()
            .wait(purpose, |nanoseconds| self.is_signalled_within(nanoseconds))
    }

    pub fn is_signalled_within(&self, nanoseconds: u64) -> Result<bool> {
        let context = &**self.context();
        // SAFETY: the event is live.
        context.unless_stuck(|| unsafe {
            call!(
                context,
                zeEventHostSynchronize(self.as_raw(), nanoseconds),
                allow = [Status::ZE_RESULT_NOT_READY]
            )
        })
    }
}

impl Drop for PooledEvent {
    fn drop(&mut self) {
        if self.is_leaked {
            return;
        }
        // SAFETY: the field is taken once, and `self` is not used again.
        let event = unsafe { ManuallyDrop::take(&mut self.event) };
        if let Some(pool) = self.pool.upgrade() {
            lock(&pool.0).idle[self.role as usize].push(event);
        }
    }
}
