//! A command list that threads share, and how far the device has come with it.
//!
//! A new driver can wait for an immediate list. On an old one, a wait appends a *probe*, which is a
//! barrier that signals an event, and waits for that.
//!
//! Intel's wait for a list recycles the list's fill patterns without a lock, so it must overlap
//! neither an append nor another wait. It runs under our lock, in short turns. Once threads have met
//! at that lock, they wait for probes instead.

use std::collections::VecDeque;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use offload_core::backend::{Progress, Purpose, lock, try_lock};
use ze_sys::ze_command_list_handle_t;
use ze_sys::ze_result_t as Status;

use crate::command_list::RawCommandList;
use crate::context::ContextParts;
use crate::copy_engine::{Route, SecondList};
use crate::engine::{HardwareQueue, QueueGroup};
use crate::event::{Signal, Stamp};
use crate::event_cache::{CachedEvent, Role};
use crate::progress::Ended;
use crate::raw_context::LONG_WAIT_NANOSECONDS;
use crate::{Engine, Error, Ownership, Priority, Result};

/// The longest that a wait keeps other threads from the list.
const TURN_NANOSECONDS: u64 = 2_000_000;

/// It has its own lock because waiting for it can mean appending to it. Only an immediate list is
/// ever waited for.
#[derive(Debug)]
pub(crate) struct SharedList {
    pub group: QueueGroup,
    /// Whether the driver can wait for the list itself.
    is_awaitable: bool,
    /// The priority for a second list, if this one's large copies are to go there.
    second_priority: Option<Priority>,
    /// Whether a thread has ever had to wait for the lock.
    is_contended: AtomicBool,
    /// Why the list no longer shows when its queue's work has ended.
    lost_track: OnceLock<Error>,
    state: Mutex<State>,
    ended: Ended,
    pub parts: Arc<ContextParts>,
}

#[derive(Debug)]
struct State {
    /// The current list. Its count of commands includes the other's.
    list: RawCommandList,
    second: Option<SecondList>,
    /// Whether the current list is the copy engine's, and the queue's own is parked.
    is_away: bool,
    ended: Ended,
    /// Those that are not known to be done, oldest first.
    probes: VecDeque<Probe>,
    /// The event for the next probe. It is taken before the work, so that no work is queued that
    /// cannot be waited for.
    spare: Option<CachedEvent>,
    abandoned: bool,
}

#[derive(Clone, Debug)]
struct Probe {
    /// How many commands the list had with it.
    covers: u64,
    event: Arc<CachedEvent>,
}

impl State {
    #[inline]
    fn reserve_probe(&mut self, parts: &ContextParts) -> Result<()> {
        if self.spare.is_none() {
            self.spare = Some(parts.events.take(Role::Marker)?);
        }
        Ok(())
    }

    fn home(&mut self) -> &mut RawCommandList {
        match &mut self.second {
            Some(second) if self.is_away => &mut second.parked,
            _ => &mut self.list,
        }
    }

    #[cold]
    fn change_lists(&mut self, parts: &ContextParts, priority: Priority) -> Result<()> {
        let second = match &mut self.second {
            Some(second) => second,
            none => none.insert(SecondList::create(parts, priority)?),
        };
        second.swap(&mut self.list, self.ended.get(), parts)?;
        self.is_away = !self.is_away;
        Ok(())
    }

    fn place_probe(&mut self, parts: &ContextParts) -> Result<Probe> {
        let event = self
            .spare
            .take()
            .map_or_else(|| parts.events.take(Role::Marker), Ok)?;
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
        self.ended.raise_to(commands);
        self.probes.retain(|probe| probe.covers > commands);
    }

    /// Whether some command is not known to have ended. Lets go of the probes that are.
    fn is_busy(&mut self) -> bool {
        let ended = self.ended.get();
        self.probes.retain(|probe| probe.covers > ended);
        ended < self.list.appended
    }
}

impl SharedList {
    /// `list` is of the context of `parts`.
    pub fn new(parts: Arc<ContextParts>, list: RawCommandList) -> Self {
        let ended = Ended::default();
        Self {
            group: list.group,
            is_awaitable: parts.context.device.driver.record.in_order_lists,
            second_priority: None,
            is_contended: AtomicBool::new(false),
            lost_track: OnceLock::new(),
            state: Mutex::new(State {
                list,
                second: None,
                is_away: false,
                ended: ended.clone(),
                probes: VecDeque::new(),
                spare: None,
                abandoned: false,
            }),
            ended,
            parts,
        }
    }

    pub fn immediate(parts: Arc<ContextParts>, hardware: &HardwareQueue) -> Result<Self> {
        let list = RawCommandList::immediate(&parts.context, hardware)?;
        let has_copy_engine = parts.context.device.record.engines.has_copy_engine();
        let needs_second = has_copy_engine && hardware.group.engine == Engine::Compute;
        Ok(Self {
            second_priority: needs_second.then_some(hardware.priority),
            ..Self::new(parts, list)
        })
    }

    /// For a list that may come with work. Once `adopt` has run, nothing can fail.
    pub fn with_work(
        parts: Arc<ContextParts>,
        adopt: impl FnOnce(&ContextParts) -> RawCommandList,
    ) -> Result<Self> {
        let needs_probes = !parts.context.device.driver.record.in_order_lists;
        let spare = needs_probes
            .then(|| parts.events.take(Role::Marker))
            .transpose()?;
        let list = adopt(&parts);
        let shared = Self::new(parts, list);
        shared.lock().spare = spare;
        Ok(shared)
    }

    pub fn as_raw(&self) -> ze_command_list_handle_t {
        self.lock().home().raw
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, State> {
        try_lock(&self.state).unwrap_or_else(|| {
            self.is_contended.store(true, Ordering::Relaxed);
            lock(&self.state)
        })
    }

    /// Lends the queue's own list out, to add work to.
    #[inline(always)]
    pub fn append<R>(&self, work: impl FnOnce(&mut RawCommandList) -> Result<R>) -> Result<R> {
        self.append_on(Route::Home, work)
    }

    #[inline(always)]
    pub fn append_on<R>(
        &self,
        route: Route,
        work: impl FnOnce(&mut RawCommandList) -> Result<R>,
    ) -> Result<R> {
        self.check_on_track()?;
        let mut state = self.lock();
        if !self.is_awaitable {
            state.reserve_probe(&self.parts)?;
        }
        // Work that may be behind an event of the host's must not hold up the copy engine too.
        let may_be_away = || !self.parts.context.has_gates.load(Ordering::Relaxed);
        let goes_away = match route {
            Route::Home => false,
            Route::CopyEngine => may_be_away(),
            Route::Current => state.is_away && may_be_away(),
        };
        if goes_away != state.is_away
            && let Some(priority) = self.second_priority
        {
            state.change_lists(&self.parts, priority)?;
        }
        work(&mut state.list)
    }

    /// Appends a signal.
    ///
    /// # Safety
    ///
    /// The stamp is of the list's context. The result is kept until the list has passed it.
    pub unsafe fn signal(&self, purpose: Purpose, stamp: Option<Stamp>) -> Result<Arc<Signal>> {
        let event = self.parts.events.take(Role::Marker)?;
        // SAFETY: the event is from this context's pool, and the caller keeps it.
        let covers = self.append_on(Route::Current, |list| unsafe {
            match &stamp {
                Some(stamp) => list
                    .signal_with_time(&event, &stamp.slot)
                    .map(|()| self.ended.time(list.appended, Arc::clone(&stamp.latest))),
                None => list.signal(&event),
            }
            .map(|()| list.appended)
        })?;
        Ok(Arc::new(Signal {
            stamp,
            event,
            purpose,
            covers,
            ended: self.ended.clone(),
            is_awaited: AtomicBool::new(false),
        }))
    }

    /// Takes over an event whose signal is command number `covers`. It serves as a probe.
    #[cold]
    pub fn keep_until_passed(&self, event: Arc<CachedEvent>, covers: u64) {
        let probes = &mut self.lock().probes;
        // Another thread may have placed one since.
        let position = probes.partition_point(|probe| probe.covers < covers);
        probes.insert(position, Probe { covers, event });
    }

    /// Leaves destroying the list to the caller.
    pub fn disown(&self) {
        self.lock().home().ownership = Ownership::Borrowed;
    }

    /// Says that the device may never finish with the list, which must then be leaked.
    pub fn abandon(&self) {
        self.lock().abandoned = true;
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
        self.ask_list(&mut self.lock(), nanoseconds)
    }

    fn ask_list(&self, state: &mut State, nanoseconds: u64) -> Result<bool> {
        let context = &*self.parts.context;
        let ask = |list, nanoseconds| {
            // SAFETY: both of the queue's lists are live, immediate and locked.
            context.unless_stuck(|| unsafe {
                call!(
                    context,
                    zeCommandListHostSynchronize(list, nanoseconds),
                    allow = [Status::ZE_RESULT_NOT_READY]
                )
            })
        };
        let commands = state.list.appended;
        let idle = ask(state.list.raw, nanoseconds)?;
        if idle {
            state.note_ended(commands);
            // Only a call on the compute engine's list makes the driver print its kernels' output.
            // The work has ended even if that call fails, so it must not count as a failed wait.
            if state.is_away {
                let printed = ask(state.home().raw, nanoseconds);
                context.health.note_cleanup(printed.map(drop));
            }
        }
        Ok(idle)
    }

    /// Places a probe only when none is pending, so that polling cannot pile them up.
    fn poll_probes(&self, state: &mut State) -> Result<bool> {
        while state.is_busy() {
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
        let mut state = self.lock();
        if !state.is_busy() {
            return Ok(());
        }
        let probe = match state.probes.back() {
            Some(newest) if newest.covers == state.list.appended => newest.clone(),
            _ => state.place_probe(&self.parts)?,
        };
        drop(state);
        probe.event.wait(Purpose::Tracking)?;
        self.lock().note_ended(probe.covers);
        Ok(())
    }
}

// SAFETY: the driver's wait for a list covers all that was appended before it. So does a probe, by
// its count, and its event has the host in its scope.
unsafe impl Progress for SharedList {
    fn is_idle(&self) -> Result<bool> {
        self.check_on_track()?;
        // Whoever has the list may be blocked in adding work, and a poll must not wait for that.
        let Some(mut state) = try_lock(&self.state) else {
            return Ok(false);
        };
        if self.is_awaitable {
            self.ask_list(&mut state, 0)
        } else {
            self.poll_probes(&mut state)
        }
    }

    fn wait_idle(&self) -> Result<()> {
        self.check_on_track()?;
        if !self.is_awaitable {
            return self.wait_for_probe();
        }
        for _ in 0..LONG_WAIT_NANOSECONDS / TURN_NANOSECONDS {
            if self.is_contended.load(Ordering::Relaxed) {
                break;
            }
            if self.is_idle_within(TURN_NANOSECONDS)? {
                return Ok(());
            }
        }
        if self.lock().reserve_probe(&self.parts).is_err() {
            // The list itself can still be waited for, and a failure here would leak its work.
            let take_a_turn = |_| self.is_idle_within(TURN_NANOSECONDS);
            return self.parts.context.wait(Purpose::Tracking, take_a_turn);
        }
        // Asking the list again would also wait for what other threads have added since.
        self.wait_for_probe()?;
        // Only a call on the list makes the driver recycle its patterns and print kernels' output.
        self.is_idle_within(0).map(drop)
    }
}

impl Drop for State {
    fn drop(&mut self) {
        if !self.list.is_immediate || !self.is_busy() {
            return;
        }
        // Either the queue's last wait failed, or a probe came after it. The list can be busy even if
        // the queue has no work: with a barrier for a command that failed, or with its last owner's.
        let (context, commands) = (&self.list.context, self.list.appended);
        let mut is_idle = false;
        if let Some(last) = self.probes.back()
            && last.covers == commands
            && !self.abandoned
        {
            context.destroy(|| last.event.wait(Purpose::Tracking).map(|()| is_idle = true));
        }
        if !is_idle && !context.health.is_lost() {
            mem::forget((self.list.take(), mem::take(&mut self.probes)));
            if let Some(second) = self.second.take() {
                second.abandon(self.ended.get());
            }
        }
    }
}

#[cfg(all(test, target_os = "linux", target_pointer_width = "64"))]
mod tests {
    use offload_sim::Builder;

    use super::*;
    use crate::{Engine, Loader, Priority};

    #[test]
    fn a_kept_event_does_not_vouch_for_a_probe_that_came_after_it() -> Result<()> {
        let sim = Builder::ze_old().build();
        // SAFETY: the library is a Level Zero driver.
        let device = unsafe { Loader::open(sim.path()) }?.device(0)?;
        let parts = device.context()?.0.driver().clone();
        let hardware = device
            .record
            .engines
            .least_used(Engine::Compute, Priority::Normal);
        let list = SharedList::immediate(parts, &hardware)?;
        let event = Arc::new(list.parts.events.take(Role::Marker)?);
        // SAFETY: the event is of this context, and the list takes it over.
        let covers = list.append(|list| unsafe { list.signal(&event) }.map(|()| list.appended))?;
        // A thread that waits for the queue does this.
        list.lock().place_probe(&list.parts)?;
        list.keep_until_passed(event, covers);
        list.wait_idle()?;
        drop(list);
        sim.assert_clean();
        Ok(())
    }
}
