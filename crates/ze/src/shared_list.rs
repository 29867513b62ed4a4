//! A command list that threads share, and how far the device has come with it.
//!
//! A new driver can wait for an immediate list. On an old one, a wait appends a *probe*, which is a
//! barrier that signals an event, and waits for that.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Mutex};

use offload_core::backend::{Progress, Purpose, lock};
use ze_sys::ze_command_list_handle_t;

use crate::Result;
use crate::command_list::RawCommandList;
use crate::context::ContextParts;
use crate::engine::QueueGroup;
use crate::event::{Signal, Stamp};
use crate::event_pool::PooledEvent;
use crate::raw_context::LONG_WAIT_NANOSECONDS;

/// It has its own lock because waiting for it can mean appending to it. Only an immediate list is
/// ever waited for.
#[derive(Debug)]
pub(crate) struct SharedList {
    pub raw: ze_command_list_handle_t,
    pub group: QueueGroup,
    /// Whether the driver can wait for the list itself.
    is_awaitable: bool,
    state: Mutex<State>,
    pub parts: Arc<ContextParts>,
}

// SAFETY: without the lock, `raw` is only waited for, which any number of threads may do.
unsafe impl Send for SharedList {}
// SAFETY: as above.
unsafe impl Sync for SharedList {}

#[derive(Debug)]
struct State {
    list: RawCommandList,
    /// How often work has been appended.
    appended: u64,
    /// How many of those a probe has shown to have ended.
    ended: u64,
    /// Those that are not known to be done, oldest first.
    probes: VecDeque<Probe>,
    /// The event for the next probe. It is taken before the work, so that no work is queued that
    /// cannot be waited for.
    spare: Option<PooledEvent>,
    abandoned: bool,
}

#[derive(Clone, Debug)]
struct Probe {
    /// The value of `appended` when it was placed.
    covers: u64,
    event: Arc<PooledEvent>,
}

impl State {
    fn place_probe(&mut self, parts: &ContextParts) -> Result<Probe> {
        let event = self
            .spare
            .take()
            .map_or_else(|| parts.event_pool.take(), Ok)?;
        // SAFETY: the event is from this context's pool, and `probes` keeps it.
        if let Err(cause) = unsafe { self.list.signal(&event) } {
            self.spare = Some(event);
            return Err(cause);
        }
        let (covers, event) = (self.appended, Arc::new(event));
        let probe = Probe { covers, event };
        self.probes.push_back(probe.clone());
        Ok(probe)
    }

    fn note_passed(&mut self, probe: Probe) {
        self.ended = self.ended.max(probe.covers);
        self.probes.retain(|other| other.covers > probe.covers);
    }
}

impl SharedList {
    /// `list` is of the context of `parts`.
    pub fn new(parts: Arc<ContextParts>, list: RawCommandList) -> Self {
        Self {
            raw: list.raw,
            group: list.group,
            is_awaitable: parts.context.device.driver.record.in_order_lists,
            state: Mutex::new(State {
                // An imported list may come with work.
                appended: list.may_have_work().into(),
                list,
                ended: 0,
                probes: VecDeque::new(),
                spare: None,
                abandoned: false,
            }),
            parts,
        }
    }

    /// Lends the list out, to add work to.
    #[inline]
    pub fn append<R>(&self, work: impl FnOnce(&mut RawCommandList) -> Result<R>) -> Result<R> {
        let mut state = lock(&self.state);
        if !self.is_awaitable && state.spare.is_none() {
            state.spare = Some(self.parts.event_pool.take()?);
        }
        state.appended += 1;
        work(&mut state.list)
    }

    /// Appends a signal.
    ///
    /// # Safety
    ///
    /// The stamp is of the list's context. The result is kept until the list has passed it.
    pub unsafe fn signal(&self, purpose: Purpose, stamp: Option<Stamp>) -> Result<Arc<Signal>> {
        let event = self.parts.event_pool.take()?;
        // SAFETY: the event is from this context's pool, and the caller keeps it.
        self.append(|list| unsafe {
            match &stamp {
                Some(stamp) => list.signal_with_time(&event, &stamp.slot),
                None => list.signal(&event),
            }
        })?;
        Ok(Arc::new(Signal {
            stamp,
            event,
            purpose,
        }))
    }

    /// Says that the device may never finish with the list, which must then be leaked.
    pub fn abandon(&self) {
        lock(&self.state).abandoned = true;
    }

    fn is_idle_within(&self, nanoseconds: u64) -> Result<bool> {
        let context = &*self.parts.context;
        // SAFETY: the list is live and immediate.
        unsafe {
            call!(context, zeCommandListHostSynchronize(self.raw, nanoseconds), or ZE_RESULT_NOT_READY)
        }
    }

    /// Places a probe only when none is pending, so that polling cannot pile them up.
    fn poll_probes(&self) -> Result<bool> {
        let mut state = lock(&self.state);
        while state.ended < state.appended {
            let probe = match state.probes.front() {
                Some(oldest) => oldest.clone(),
                None => state.place_probe(&self.parts)?,
            };
            if !probe.event.is_signalled()? {
                return Ok(false);
            }
            state.note_passed(probe);
        }
        Ok(true)
    }

    fn wait_for_probe(&self) -> Result<()> {
        let mut state = lock(&self.state);
        let probe = match state.probes.back() {
            _ if state.ended == state.appended => return Ok(()),
            Some(newest) if newest.covers == state.appended => newest.clone(),
            _ => state.place_probe(&self.parts)?,
        };
        drop(state);
        probe.event.wait(Purpose::Tracking)?;
        lock(&self.state).note_passed(probe);
        Ok(())
    }
}

// SAFETY: the driver's wait for a list covers all that was appended before it. So does a probe, by
// its count, and its event has the host in its scope.
unsafe impl Progress for SharedList {
    fn is_idle(&self) -> Result<bool> {
        if self.is_awaitable {
            self.is_idle_within(0)
        } else {
            self.poll_probes()
        }
    }

    fn wait_idle(&self) -> Result<()> {
        if self.is_awaitable && self.is_idle_within(LONG_WAIT_NANOSECONDS)? {
            return Ok(());
        }
        // Asking the list again would also wait for what other threads have added since.
        self.wait_for_probe()
    }
}

impl Drop for State {
    fn drop(&mut self) {
        // The queue has waited for its work, but a probe may have come after that.
        if let Some(last) = self.probes.back().filter(|_| !self.abandoned) {
            let passed = || last.event.wait(Purpose::Tracking);
            self.list
                .context
                .destroy(|| passed().inspect_err(|_| self.abandoned = true));
        }
        if self.abandoned && !self.list.context.health.is_lost() {
            mem::forget((self.list.take(), mem::take(&mut self.probes)));
        }
    }
}
