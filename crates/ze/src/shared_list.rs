//! A command list that threads share, and how far the device has come with it.

use std::mem::ManuallyDrop;
use std::sync::{Arc, Mutex};

use offload_core::backend::{Marker, Progress, Purpose, lock};
use ze_sys::ze_command_list_handle_t;

use crate::Result;
use crate::command_list::RawCommandList;
use crate::context::ContextParts;
use crate::engine::QueueGroup;
use crate::event::{Signal, Stamp};
use crate::raw_context::LONG_WAIT_NANOSECONDS;

/// It has its own lock because waiting for it can mean appending to it. Only an immediate list is
/// ever waited for.
#[derive(Debug)]
pub(crate) struct SharedList {
    pub raw: ze_command_list_handle_t,
    pub group: QueueGroup,
    state: ManuallyDrop<Mutex<State>>,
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
    /// A signal that was appended to learn that, and the value of `appended` then.
    probe: Option<(u64, Arc<Signal>)>,
    abandoned: bool,
}

impl SharedList {
    /// `list` is of the context of `parts`.
    pub fn new(parts: Arc<ContextParts>, list: RawCommandList) -> Self {
        Self {
            raw: list.raw,
            group: list.group,
            state: ManuallyDrop::new(Mutex::new(State {
                // An imported list may come with work.
                appended: list.may_have_work().into(),
                list,
                ended: 0,
                probe: None,
                abandoned: false,
            })),
            parts,
        }
    }

    /// Lends the list out, to add work to.
    #[inline]
    pub fn append<R>(&self, work: impl FnOnce(&mut RawCommandList) -> R) -> R {
        let mut state = lock(&self.state);
        state.appended += 1;
        work(&mut state.list)
    }

    /// Appends a signal.
    ///
    /// # Safety
    ///
    /// The stamp is of the list's context. The result is kept until the list has passed it.
    pub unsafe fn signal(&self, purpose: Purpose, stamp: Option<Stamp>) -> Result<Arc<Signal>> {
        let signal = Signal::new(self.parts.event_pool.take()?, purpose, stamp);
        // SAFETY: the event is from this context's pool, and the caller keeps it.
        self.append(|list| unsafe {
            match &signal.stamp {
                Some(stamp) => list.signal_with_time(&signal.event, &stamp.slot),
                None => list.signal(&signal.event),
            }
        })?;
        Ok(signal)
    }

    /// Says that the device may never finish with the list, which must then be leaked.
    pub fn abandon(&self) {
        lock(&self.state).abandoned = true;
    }

    /// Asks the list itself whether it has run dry. Old drivers cannot be asked.
    fn is_idle_within(&self, nanoseconds: u64) -> Option<Result<bool>> {
        let context = &*self.parts.context;
        // SAFETY: the list is live and immediate.
        context.device.driver.record.in_order_lists.then(|| unsafe {
            call!(context, zeCommandListHostSynchronize(self.raw, nanoseconds), or ZE_RESULT_NOT_READY)
        })
    }

    /// Learns through a signal whether the work so far has ended. `has_passed` polls or waits.
    fn probe(&self, has_passed: impl Fn(&Signal) -> Result<bool>) -> Result<bool> {
        let mut state = lock(&self.state);
        let goal = state.appended;
        while state.ended < goal {
            let (covered, signal) = match &state.probe {
                Some(pending) => pending.clone(),
                None => {
                    let signal =
                        Signal::new(self.parts.event_pool.take()?, Purpose::Tracking, None);
                    // SAFETY: the event is from this context's pool, and `probe` keeps it.
                    unsafe { state.list.signal(&signal.event) }?;
                    let covered = state.appended;
                    state.probe.insert((covered, signal)).clone()
                }
            };
            drop(state);
            if !has_passed(&signal)? {
                return Ok(false);
            }
            state = lock(&self.state);
            state.ended = state.ended.max(covered);
            state.probe.take_if(|(pending, _)| *pending == covered);
        }
        Ok(true)
    }
}

// SAFETY: the driver's wait for a list covers all that was appended before it. So does a probe, by
// its count, and its event has the host in its scope.
unsafe impl Progress for SharedList {
    fn is_idle(&self) -> Result<bool> {
        self.is_idle_within(0)
            .unwrap_or_else(|| self.probe(Signal::is_done))
    }

    fn wait_idle(&self) -> Result<()> {
        match self.is_idle_within(LONG_WAIT_NANOSECONDS) {
            Some(Ok(true)) => Ok(()),
            Some(Err(cause)) => Err(cause),
            // Asking the list again would also wait for what other threads have added since.
            Some(Ok(false)) | None => self.probe(|signal| signal.wait().map(|()| true)).map(drop),
        }
    }
}

impl Drop for SharedList {
    fn drop(&mut self) {
        let health = &self.parts.context.health;
        let state = lock(&self.state);
        // The queue has waited for its work, but a probe may have come after that.
        let idle = match &state.probe {
            _ if state.abandoned || health.is_lost() => false,
            Some((_, signal)) => {
                let passed = signal.wait();
                health.note_cleanup(passed.clone());
                passed.is_ok()
            }
            None => true,
        };
        drop(state);
        if idle || health.is_lost() {
            // SAFETY: the field is dropped once, and `self` is not used again.
            unsafe { ManuallyDrop::drop(&mut self.state) };
        }
    }
}
