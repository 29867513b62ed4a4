//! A command list that threads share, and how far the device has come with it.
//!
//! A new driver can wait for an immediate list. On an old one, a wait appends a *probe*, which is a
//! barrier that signals an event, and waits for that.

use std::collections::VecDeque;
use std::mem;
use std::sync::{Arc, Mutex, OnceLock};

use offload_core::backend::{Progress, Purpose, lock};
use ze_sys::ze_command_list_handle_t;

use crate::command_list::RawCommandList;
use crate::context::ContextParts;
use crate::engine::QueueGroup;
use crate::event::{Signal, Stamp};
use crate::event_pool::PooledEvent;
use crate::raw_context::LONG_WAIT_NANOSECONDS;
use crate::{Error, Result};

/// It has its own lock because waiting for it can mean appending to it. Only an immediate list is
/// ever waited for.
#[derive(Debug)]
pub(crate) struct SharedList {
    pub raw: ze_command_list_handle_t,
    pub group: QueueGroup,
    /// Whether the driver can wait for the list itself.
    is_awaitable: bool,
    /// Why the list no longer shows when its queue's work has ended.
    lost_track: OnceLock<Error>,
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
    /// How many of its commands are known to have ended.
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
    /// How many commands the list had with it.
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
        let (covers, event) = (self.list.appended, Arc::new(event));
        let probe = Probe { covers, event };
        self.probes.push_back(probe.clone());
        Ok(probe)
    }

    fn note_ended(&mut self, commands: u64) {
        self.ended = self.ended.max(commands);
        self.probes.retain(|probe| probe.covers > commands);
    }
}

impl SharedList {
    /// `list` is of the context of `parts`.
    pub fn new(parts: Arc<ContextParts>, list: RawCommandList) -> Self {
        Self {
            raw: list.raw,
            group: list.group,
            is_awaitable: parts.context.device.driver.record.in_order_lists,
            lost_track: OnceLock::new(),
            state: Mutex::new(State {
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
        self.check_on_track()?;
        let mut state = lock(&self.state);
        if !self.is_awaitable && state.spare.is_none() {
            state.spare = Some(self.parts.event_pool.take()?);
        }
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
            was_awaited: false.into(),
        }))
    }

    /// Takes over an event whose signal was the last thing to be appended. It serves as a probe.
    #[cold]
    pub fn keep_until_passed(&self, event: Arc<PooledEvent>) {
        let mut state = lock(&self.state);
        let covers = state.list.appended;
        state.probes.push_back(Probe { covers, event });
    }

    /// Says that the device may never finish with the list, which must then be leaked.
    pub fn abandon(&self) {
        lock(&self.state).abandoned = true;
    }

    /// Says that work is running that the list does not wait for. Every later use of it fails.
    #[cold]
    pub fn lose_track(&self, cause: Error) {
        self.lost_track.get_or_init(|| cause);
    }

    #[inline]
    fn check_on_track(&self) -> Result<()> {
        self.lost_track
            .get()
            .map_or(Ok(()), |cause| Err(cause.clone()))
    }

    fn is_idle_within(&self, nanoseconds: u64) -> Result<bool> {
        let (context, commands) = (&*self.parts.context, lock(&self.state).list.appended);
        // SAFETY: the list is live and immediate.
        let idle = unsafe {
            call!(context, zeCommandListHostSynchronize(self.raw, nanoseconds),
                or ZE_RESULT_NOT_READY)
        }?;
        if idle {
            lock(&self.state).note_ended(commands);
        }
        context.unless_stuck(idle)
    }

    /// Places a probe only when none is pending, so that polling cannot pile them up.
    fn poll_probes(&self) -> Result<bool> {
        let mut state = lock(&self.state);
        while state.ended < state.list.appended {
            let probe = match state.probes.front() {
                Some(oldest) => oldest.clone(),
                None => state.place_probe(&self.parts)?,
            };
            if !probe.event.is_signalled()? {
                return Ok(false);
            }
            state.note_ended(probe.covers);
        }
        Ok(true)
    }

    fn wait_for_probe(&self) -> Result<()> {
        let mut state = lock(&self.state);
        let probe = match state.probes.back() {
            _ if state.ended == state.list.appended => return Ok(()),
            Some(newest) if newest.covers == state.list.appended => newest.clone(),
            _ => state.place_probe(&self.parts)?,
        };
        drop(state);
        probe.event.wait(Purpose::Tracking)?;
        lock(&self.state).note_ended(probe.covers);
        Ok(())
    }
}

// SAFETY: the driver's wait for a list covers all that was appended before it. So does a probe, by
// its count, and its event has the host in its scope.
unsafe impl Progress for SharedList {
    fn is_idle(&self) -> Result<bool> {
        self.check_on_track()?;
        if self.is_awaitable {
            self.is_idle_within(0)
        } else {
            self.poll_probes()
        }
    }

    fn wait_idle(&self) -> Result<()> {
        self.check_on_track()?;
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
        let busy = self.abandoned && self.ended < self.list.appended;
        if busy && !self.list.context.health.is_lost() {
            mem::forget((self.list.take(), mem::take(&mut self.probes)));
        }
    }
}
