//! Event pools, and the driver's calls on one event.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use offload_core::backend::{Deferrable, Purpose, lock};
use ze_sys::ze_result_t as Status;
use ze_sys::{
    _ze_event_handle_t, _ze_event_pool_handle_t, ze_event_handle_t, ze_event_pool_flag_t,
    ze_event_pool_handle_t, ze_event_scope_flag_t,
};

use crate::handle::Handle;
use crate::raw_context::RawContext;
use crate::{Error, ErrorKind, PoolEvent, Result, Signaller};

/// A pool whose events the host can see.
#[derive(Debug)]
pub(crate) struct RawEventPool {
    pub handle: Handle<_ze_event_pool_handle_t>,
    /// The indices that have never had an event. The API lets only one thread at a time create
    /// events in a pool, and this lock sees to that.
    unused: Mutex<Range<u32>>,
}

impl RawEventPool {
    pub fn new(handle: Handle<_ze_event_pool_handle_t>, unused: Range<u32>) -> Arc<Self> {
        let unused = Mutex::new(unused);
        Arc::new(Self { handle, unused })
    }

    /// `count` is not zero.
    pub fn create(context: &Arc<RawContext>, count: u32) -> Result<Arc<Self>> {
        let desc = tagged!(ze_event_pool_desc_t: ZE_STRUCTURE_TYPE_EVENT_POOL_DESC {
            flags: ze_event_pool_flag_t::ZE_EVENT_POOL_FLAG_HOST_VISIBLE.0,
            count,
        });
        let mut device = context.device.as_raw();
        // SAFETY: the context and the one device are live, and the pointers are valid.
        let handle = unsafe {
            Handle::create(context, |raw| {
                call!(
                    context,
                    zeEventPoolCreate(context.raw, &desc, 1, &mut device, raw)
                )
            })
        }?;
        Ok(Self::new(handle, 0..count))
    }

    /// A new event that is not signalled, or `None` if the pool is full.
    pub fn create_event(self: &Arc<Self>) -> Result<Option<RawEvent>> {
        let (context, mut unused) = (&self.handle.context, lock(&self.unused));
        if unused.is_empty() {
            return Ok(None);
        }
        let host = ze_event_scope_flag_t::ZE_EVENT_SCOPE_FLAG_HOST.0;
        let desc = tagged!(ze_event_desc_t: ZE_STRUCTURE_TYPE_EVENT_DESC {
            index: unused.start,
            signal: host,
            wait: host,
        });
        // SAFETY: the pool is live and locked, the index is free, and the pointers are valid.
        let handle = unsafe {
            Handle::create(context, |raw| {
                call!(context, zeEventCreate(self.handle.raw(), &desc, raw))
            })
        }?;
        unused.start += 1;
        let _pool = Some(Arc::clone(self));
        Ok(Some(RawEvent { handle, _pool }))
    }
}

/// An event whose scopes include the host. Any number of threads may signal it and wait for it.
#[derive(Debug)]
pub(crate) struct RawEvent {
    pub handle: Handle<_ze_event_handle_t>,
    /// The pool of an imported event is its maker's to keep.
    _pool: Option<Arc<RawEventPool>>,
}

impl RawEvent {
    pub fn imported(handle: Handle<_ze_event_handle_t>) -> Self {
        Self {
            handle,
            _pool: None,
        }
    }

    pub fn as_raw(&self) -> ze_event_handle_t {
        self.handle.raw()
    }

    pub fn context(&self) -> &Arc<RawContext> {
        &self.handle.context
    }

    pub fn signal(&self) -> Result<()> {
        // SAFETY: the event is live.
        unsafe { call!(self.context(), zeEventHostSignal(self.as_raw())) }
    }

    /// Signals the event for the last time. A list that waits for it has no other way to go on, so a
    /// failure is tried again, and then keeps waits for that list from hanging.
    pub fn unblock_waiters(&self) -> Result<()> {
        let context = self.context();
        let attempt = || match context.health.is_lost() {
            true => context.health.check(),
            false => self.signal(),
        };
        let signalled = attempt().or_else(|_| attempt()).or_else(|_| attempt());
        signalled.inspect_err(|cause| context.note_stuck(cause.clone()))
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

/// Room for a fixed number of events, from [`Context::event_pool`](crate::Context::event_pool).
///
/// Its events keep it alive.
pub struct EventPool(pub(crate) Deferrable<Arc<RawEventPool>>);

impl EventPool {
    /// A new event that is not signalled, at the pool's next index. An index is used only once, so
    /// [`reset`](PoolEvent::reset) an event to use it again. Calls `zeEventCreate`.
    ///
    /// # Errors
    ///
    /// `InvalidInput` if the pool is full, or [any call's errors](Error).
    #[doc(alias = "zeEventCreate")]
    pub fn event(&self, signaller: Signaller) -> Result<PoolEvent> {
        self.0.handle.context.health.check()?;
        let full = || Error::new(ErrorKind::InvalidInput, "the event pool is full");
        let event = self.0.create_event()?.ok_or_else(full)?;
        Ok(PoolEvent::new(Arc::new(event), signaller, false))
    }

    /// The driver's handle. It stays ours, and so do its indices.
    pub fn as_raw(&self) -> ze_event_pool_handle_t {
        self.0.handle.raw()
    }

    /// Hands the pool over to the caller, who must destroy it after its events and before its context.
    #[must_use = "nothing else destroys the pool"]
    pub fn into_raw(self) -> ze_event_pool_handle_t {
        self.0.handle.disown()
    }

    /// Drops this handle. If none of the pool's events is left, this calls `zeEventPoolDestroy`.
    ///
    /// # Errors
    ///
    /// [Any call's errors](Error).
    #[doc(alias = "zeEventPoolDestroy")]
    pub fn close(self) -> Result<()> {
        Arc::clone(&self.0.handle.context.health).close(self)
    }
}

impl fmt::Debug for EventPool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "EventPool({:p})", self.as_raw())
    }
}
