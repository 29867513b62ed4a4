//! One command: checking it, and turning it into the engine's work.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::device::{self, Device};
use super::kernel::Launch;
use super::order::Order;
use super::properties::queue_groups;
use super::settings::settings;
use super::status::{INVALID_ARGUMENT, Result, rule};
use super::{LOST, backing, context, event, memory, migration};
use crate::engine::transfer::Span;
use crate::engine::{Clock, Handle, Op, QueueId, State};

/// Where a queue's or a list's commands run.
#[derive(Clone, Copy)]
pub(super) struct Site {
    pub context: Handle,
    pub device: Device,
    pub ordinal: u32,
    index: u32,
}

/// The last command of each hardware queue, by device, group and index.
#[derive(Default)]
struct HardwareQueues(BTreeMap<(Handle, u32, u32), Clock>);

impl Site {
    /// Queue `index` of the group `ordinal`.
    pub fn new(
        state: &mut State,
        context: Handle,
        device: Handle,
        ordinal: u32,
        index: u32,
    ) -> Result<Self> {
        let device = context::device(state, context, device)?;
        let exists = queue_groups(state)
            .get(ordinal as usize)
            .is_some_and(|group| index < group.numQueues);
        rule(
            exists,
            INVALID_ARGUMENT,
            format_args!("there is no queue {index} in group {ordinal}"),
        )?;
        Ok(Self {
            context,
            device,
            ordinal,
            index,
        })
    }

    /// The last command of its hardware queue, if those are simulated.
    fn last_command(self, state: &mut State) -> Option<&mut Clock> {
        let key = (self.device.handle(), self.ordinal, self.index);
        let is_shared = settings(state).shares_hardware_queues;
        is_shared.then(|| state.driver::<HardwareQueues>().0.entry(key).or_default())
    }

    fn span(self, state: &mut State, address: u64, len: u64) -> Result<Span> {
        memory::span(state, self.context, self.device, address, len)
    }

    pub fn allocated(self, state: &mut State, address: u64, len: u64) -> Result<Span> {
        memory::allocated(state, self.context, self.device, address, len)
    }
}

#[derive(Clone)]
pub(super) struct Command {
    pub action: Action,
    pub signal: Option<Handle>,
    pub waits: Vec<Handle>,
}

#[derive(Clone)]
pub(super) enum Action {
    /// Only the command's events matter.
    Nothing,
    /// Later commands follow it. It follows its wait events or, with none, every earlier command.
    Barrier,
    Reset(Handle),
    /// Moves no data here, but the memory at this address must outlive it.
    Hint(u64),
    Copy {
        target: u64,
        source: u64,
        source_context: Handle,
        len: u64,
    },
    Fill {
        target: u64,
        pattern: Vec<u8>,
        len: u64,
    },
    WriteGlobalTimestamp(u64),
    /// Each event, and where its timestamps go.
    WriteKernelTimestamps(Vec<(Handle, u64)>),
    Launch(Arc<Launch>),
}

const TIMESTAMPS_LEN: u64 = size_of::<ze_sys::ze_kernel_timestamp_result_t>() as u64;

impl Command {
    /// Checks all that the command refers to. A recorded command is checked at each execution too.
    pub fn check(&self, state: &mut State, site: Site) -> Result {
        self.events()
            .try_for_each(|event| event::check_use(state, event, site))?;
        (self.addresses().into_iter()).try_for_each(|address| backing::back(state, address))?;
        match &self.action {
            Action::Nothing | Action::Barrier | Action::Reset(_) => Ok(()),
            &Action::Copy {
                target,
                source,
                source_context,
                len,
            } => {
                site.span(state, target, len)?;
                Site {
                    context: source_context,
                    ..site
                }
                .span(state, source, len)
                .map(drop)
            }
            &Action::Hint(address) => site.allocated(state, address, 1).map(drop),
            &Action::Fill { target, len, .. } => site.allocated(state, target, len).map(drop),
            &Action::WriteGlobalTimestamp(target) => site.span(state, target, 8).map(drop),
            Action::WriteKernelTimestamps(pairs) => {
                pairs.iter().try_for_each(|&(event, target)| {
                    event::timestamps(state, event)?;
                    site.span(state, target, TIMESTAMPS_LEN).map(drop)
                })
            }
            Action::Launch(launch) => launch.check(state, site),
        }
    }

    /// Submits a checked command. `users` are the queue and the list, which must outlive it.
    pub fn submit(
        &self,
        state: &mut State,
        order: &mut Order,
        site: Site,
        in_order: bool,
        users: &[Handle],
    ) -> Result {
        let is_barrier = matches!(self.action, Action::Barrier);
        let mut after = match is_barrier && self.waits.is_empty() {
            true => order.everything(&state.work),
            false => order.floor.clone(),
        };
        if let Some(last) = site.last_command(state) {
            after.join(last);
        }
        event::check_waits_follow_resets(state, &self.waits, &after);
        let unpromised = event::follow(state, &self.waits, &mut after);
        let track = order.place(&mut state.work, site.device.index, &after);
        unpromised
            .into_iter()
            .for_each(|event| event::push_gate(state, track, event, site.device));

        let start = self
            .signal
            .and_then(|event| event::push_start(state, track, event));
        self.push_action(state, track, site)?;
        for address in self.addresses() {
            migration::push_migration(state, track, address);
        }
        if self.may_write_host_memory() {
            order.unflushed.join(&state.work.clock(track));
        }
        let end = match self.signal {
            Some(event) => event::push_signal(state, track, event, start, &mut order.unflushed),
            None => state.work.last_point(track),
        };
        self.events()
            .chain(users.iter().copied())
            .for_each(|handle| state.mark_used(handle, end));
        let clock = state.work.clock(track);
        if let Some(last) = site.last_command(state) {
            last.clone_from(&clock);
        }
        if in_order || is_barrier {
            order.floor = clock;
        }
        Ok(())
    }

    /// An address in each buffer that it copies, fills or gives to a kernel.
    fn addresses(&self) -> Vec<u64> {
        match &self.action {
            &Action::Copy { target, source, .. } => vec![target, source],
            &Action::Fill { target, .. } => vec![target],
            Action::Launch(launch) => launch.pointers().collect(),
            _ => Vec::new(),
        }
    }

    fn events(&self) -> impl Iterator<Item = Handle> {
        let (reset, queried) = match &self.action {
            &Action::Reset(event) => (Some(event), &[][..]),
            Action::WriteKernelTimestamps(pairs) => (None, &pairs[..]),
            _ => (None, &[][..]),
        };
        let queried = queried.iter().map(|&(event, _)| event);
        self.waits
            .iter()
            .copied()
            .chain(self.signal)
            .chain(reset)
            .chain(queried)
    }

    fn may_write_host_memory(&self) -> bool {
        match &self.action {
            Action::Nothing | Action::Barrier | Action::Reset(_) | Action::Hint(_) => false,
            Action::Copy { target, .. }
            | Action::Fill { target, .. }
            | Action::WriteGlobalTimestamp(target) => memory::is_on_host(*target),
            Action::WriteKernelTimestamps(pairs) => {
                pairs.iter().any(|&(_, target)| memory::is_on_host(target))
            }
            Action::Launch(launch) => launch.takes_host_memory,
        }
    }

    fn push_action(&self, state: &mut State, track: QueueId, site: Site) -> Result {
        match &self.action {
            // Even these are pending until something waits for them.
            Action::Nothing | Action::Barrier => {
                _ = state.work.push(track, Op::Effect(Box::new(|_| {})))
            }
            &Action::Hint(address) => {
                let end = state.work.push(track, Op::Effect(Box::new(|_| {})));
                if let Some(memory) = state.memory.find(address).map(|it| it.handle) {
                    state.mark_used(memory, end);
                }
            }
            &Action::Reset(event) => event::push_reset(state, track, event),
            &Action::Copy {
                target,
                source,
                len,
                ..
            } => {
                let (target, source) = (state.span(target, len)?, state.span(source, len)?);
                // SAFETY: the spans are of `len` bytes. The API has the application keep its own
                // memory valid until the command has run.
                unsafe { state.submit_copy(track, target, source, len, LOST) };
            }
            &Action::Fill {
                target,
                ref pattern,
                len,
            } => {
                let target = state.span(target, len)?;
                // SAFETY: as above.
                unsafe { state.submit_fill(track, target, pattern, len, LOST) };
            }
            &Action::WriteGlobalTimestamp(target) => {
                push_store(state, track, target, |state| {
                    Some([device::global_timestamp(state)])
                })?;
            }
            Action::WriteKernelTimestamps(pairs) => {
                for &(event, target) in pairs {
                    push_store(state, track, target, move |state| {
                        let [start, end] = event::reached(state, event)?;
                        Some([start, end, start, end])
                    })?;
                }
            }
            Action::Launch(launch) => launch.submit(state, track, site)?,
        }
        Ok(())
    }
}

/// Queues a write of words that are known only when it runs. Without any, it writes zeros.
fn push_store<const N: usize>(
    state: &mut State,
    track: QueueId,
    address: u64,
    words: impl FnOnce(&mut State) -> Option<[u64; N]> + Send + 'static,
) -> Result {
    let len = size_of::<[u64; N]>() as u64;
    let span = state.span(address, len)?;
    // The fill tells the engine of the write, and faults if the memory is gone by then.
    // SAFETY: as for a copy.
    unsafe { state.submit_fill(track, span, &[0], len, LOST) };
    let span = state.span(address, len)?;
    let store = move |state: &mut State| {
        if let Some((words, target)) = words(state).zip(state.host_pointer(&span)) {
            // SAFETY: the span is `len` bytes of a live allocation or of the application's memory.
            unsafe { target.cast::<[u64; N]>().write_unaligned(words) };
        }
    };
    state.work.push(track, Op::Effect(Box::new(store)));
    Ok(())
}
