//! Event pools and events.
//!
//! A command that waits for an event whose signal is already submitted gets a known place in the
//! order. Otherwise it waits at a gate, which looks at the event when the command is due.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use ze_sys::*;

use super::command::{Action, Command, Site};
use super::context::{self, Context};
use super::device::{self, Device};
use super::pointers::{Array, Count, In, Out};
use super::status::{
    INVALID_ARGUMENT, INVALID_SIZE, INVALID_SYNCHRONIZATION, NOT_READY, Result,
    UNSUPPORTED_FEATURE, known, rule,
};
use super::{LOST, has, order, returning};
use crate::engine::work::Readiness;
use crate::engine::{Call, Clock, Code, Handle, Object, Op, Point, QueueId, State};
use crate::{ViolationKind, kind};

const HOST_VISIBLE: u32 = ze_event_pool_flag_t::ZE_EVENT_POOL_FLAG_HOST_VISIBLE.0;
const TIMED: u32 = ze_event_pool_flag_t::ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP.0
    | ze_event_pool_flag_t::ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP.0;

exports! {
    0 fn zeEventPoolCreate(context: Handle, desc: In<ze_event_pool_desc_t>, count: Count, devices: Array<Handle>, out: Out<Handle>) =
        |call| create_pool(call, context, desc.descriptor()?, &devices.get(count)?, &out);
    0 fn zeEventPoolDestroy(pool: Handle) alone(pool) = |call| {
        call.object_to_destroy::<Pool>(pool)?;
        call.destroy(pool);
        Ok(())
    }, else |state| state.destructor_failed(pool);
    0 fn zeEventCreate(pool: Handle, desc: In<ze_event_desc_t>, out: Out<Handle>) alone(pool) =
        |call| create(call, pool, desc.descriptor()?, &out);
    0 fn zeEventDestroy(event: Handle) = |call| {
        let &mut Event { pool, index, .. } = call.object_to_destroy(event)?;
        call.check_idle(event, &Clock::default());
        call.object::<Pool>(pool)?.taken.remove(&index);
        call.destroy(event);
        Ok(())
    }, else |state| state.destructor_failed(event);
    0 fn zeEventHostSignal(event: Handle) = |call| {
        let now = device::kernel_timestamp(call);
        let event = on_host(call, event)?;
        let is_counter_based = matches!(event.mode, Mode::Counter | Mode::EmptyCounter);
        rule(!is_counter_based, UNSUPPORTED_FEATURE, "the host cannot signal an event that an in-order immediate list has signalled")?;
        event.reached.get_or_insert(Signal { timestamps: [now; 2], ..Signal::default() });
        event.promised = event.reached.as_ref().map(|signal| signal.clock.clone());
        Ok(())
    };
    0 fn zeEventHostReset(event: Handle) = |call| {
        let reset = on_host(call, event)?;
        (reset.reached, reset.promised) = (None, None);
        if reset.mode == Mode::Counter {
            reset.mode = Mode::EmptyCounter;
        }
        call.check_idle(event, &Clock::default());
        Ok(())
    };
    0 fn zeEventHostSynchronize(event: Handle, timeout: u64) =
        |call| synchronize(call, event, timeout), else |state| wait_failed(state, event);
    0 fn zeEventQueryStatus(event: Handle) = |call| synchronize(call, event, 0), else |state| wait_failed(state, event);
    0 fn zeEventQueryKernelTimestamp(event: Handle, out: Out<ze_kernel_timestamp_result_t>) = |call| {
        out.check()?;
        timestamps(call, event)?;
        // The timestamps say nothing about other memory, so the event's scope does not matter.
        order::wait_until(call, 0, |call| readiness(call, event))?;
        let [start, end] = timestamps(call, event)?.ok_or(NOT_READY)?;
        let data = ze_kernel_timestamp_data_t { kernelStart: start, kernelEnd: end };
        out.set(ze_kernel_timestamp_result_t { global: data, context: data })
    };
}

/// What a pool and its events have in common.
struct Traits {
    context: Handle,
    devices: Vec<Device>,
    flags: u32,
}

struct Pool {
    traits: Arc<Traits>,
    count: u32,
    taken: BTreeSet<u32>,
}

struct Event {
    pool: Handle,
    index: u32,
    traits: Arc<Traits>,
    /// Whether waiting for it makes the device's writes visible to the host.
    has_host_scope: bool,
    /// The signal that set it, while it is set.
    reached: Option<Signal>,
    /// The signals that are submitted and have not run, oldest first.
    pending: Vec<(Point, Signal)>,
    /// What will have set it, once everything that is submitted has run.
    promised: Option<Clock>,
    /// The last submitted command that clears it.
    reset: Clock,
    open_gates: usize,
    mode: Mode,
}

/// Intel's driver turns an event into a view of the counter of the in-order immediate list that
/// signals it. On Arc B580 and Max, from release 25.40 to 26.27, a reset by the host does not undo that.
#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Undecided,
    /// It has been used in another way, and never becomes counter-based.
    Plain,
    Counter,
    /// Counter-based, and reset. The host takes it for signalled, and no list can wait for it.
    EmptyCounter,
}

/// Checks and changes the modes of a command's events. `counts` says that its list has a counter.
pub(super) fn note_append(
    state: &mut State,
    command: &Command,
    is_immediate: bool,
    counts: bool,
) -> Result {
    for &event in &command.waits {
        let Event { mode, .. } = state.object(event)?;
        rule(
            *mode != Mode::EmptyCounter,
            INVALID_ARGUMENT,
            "no list can wait for a counter-based event between its reset and its next signal",
        )?;
        if *mode == Mode::Undecided && !is_immediate {
            *mode = Mode::Plain;
        }
    }
    if let Action::Reset(event) = command.action {
        state.object::<Event>(event)?.mode = Mode::Plain;
    }
    if let Some(event) = command.signal {
        let Event { mode, .. } = state.object(event)?;
        *mode = match counts && *mode != Mode::Plain {
            true => Mode::Counter,
            false => Mode::Plain,
        };
    }
    Ok(())
}

#[derive(Default)]
struct Signal {
    clock: Clock,
    /// Earlier commands whose writes the host may not see.
    unflushed: Clock,
    timestamps: [u64; 2],
}

fn create_pool(
    state: &mut State,
    context: Handle,
    desc: ze_event_pool_desc_t,
    named: &[Handle],
    out: &Out<Handle>,
) -> Result {
    let all = state.object::<Context>(context)?.devices.clone();
    out.check()?;
    known("flags", desc.flags, if has(state, 6) { 0xf } else { 7 })?;
    rule(
        desc.count > 0,
        INVALID_SIZE,
        "a pool needs room for an event",
    )?;
    rule(!named.contains(&0), INVALID_ARGUMENT, "a device is null")?;
    let traits = Arc::new(Traits {
        context,
        devices: context::choose(state, all, named)?,
        flags: desc.flags,
    });
    let pool = Pool {
        traits,
        count: desc.count,
        taken: BTreeSet::new(),
    };
    out.set(state.create(Object::new(kind::EVENT_POOL, pool).child_of(context)))
}

fn create(state: &mut State, handle: Handle, desc: ze_event_desc_t, out: &Out<Handle>) -> Result {
    let ze_event_desc_t {
        index,
        signal,
        wait,
        ..
    } = desc;
    let pool = state.object::<Pool>(handle)?;
    out.check()?;
    known("signal", signal, 7)?;
    known("wait", wait, 7)?;
    rule(
        index < pool.count,
        INVALID_ARGUMENT,
        format_args!("a pool of {} has no index {index}", pool.count),
    )?;
    rule(
        pool.taken.insert(index),
        INVALID_ARGUMENT,
        format_args!("another event has index {index}"),
    )?;
    let event = Event {
        pool: handle,
        index,
        traits: pool.traits.clone(),
        has_host_scope: (signal | wait) & ze_event_scope_flag_t::ZE_EVENT_SCOPE_FLAG_HOST.0 != 0,
        reached: None,
        pending: Vec::new(),
        promised: None,
        reset: Clock::default(),
        open_gates: 0,
        mode: Mode::Undecided,
    };
    out.set(state.create(Object::new(kind::EVENT, event).child_of(handle)))
}

fn on_host(state: &mut State, event: Handle) -> Result<&mut Event> {
    let event = state.object::<Event>(event)?;
    rule(
        event.traits.flags & HOST_VISIBLE != 0,
        INVALID_SYNCHRONIZATION,
        "the event's pool is not host-visible",
    )?;
    Ok(event)
}

fn synchronize(call: &mut Call, event: Handle, timeout: u64) -> Result {
    if on_host(call, event)?.mode == Mode::EmptyCounter {
        return Ok(());
    }
    order::wait_until(call, timeout, |call| {
        let signal = call
            .objects
            .data::<Event>(event)
            .and_then(|it| it.reached.as_ref());
        let unflushed = signal
            .map(|signal| signal.unflushed.clone())
            .unwrap_or_default();
        if !call.work.follows(&Clock::default(), &unflushed) {
            let what =
                "the event has no host scope, so the host may not see what was written before it";
            call.violation(ViolationKind::Race, what);
        }
        Ok(match readiness(call, event)? {
            Readiness::Ready(clock) => Readiness::Ready(returning::succeeding(call, clock)),
            pending => pending,
        })
    })
}

fn readiness(state: &mut State, handle: Handle) -> std::result::Result<Readiness, Code> {
    let event = state.object::<Event>(handle).map_err(|_| LOST)?;
    if let Some(signal) = &event.reached {
        return Ok(Readiness::Ready(signal.clock.clone()));
    }
    if let Some((_, signal)) = event.pending.first() {
        let clock = signal.clock.clone();
        return state.readiness(&clock);
    }
    let traits = event.traits.clone();
    let losses: Option<Vec<_>> = traits
        .devices
        .iter()
        .map(|device| state.lost(device.index))
        .collect();
    losses.map_or(Ok(Readiness::Blocked), |codes| Err(codes[0]))
}

fn wait_failed(state: &mut State, event: Handle) {
    let Some(event) = state.objects.data::<Event>(event) else {
        return;
    };
    let mut awaited = Clock::default();
    let signals = event
        .pending
        .iter()
        .map(|(_, signal)| signal)
        .chain(&event.reached);
    signals.for_each(|signal| awaited.join(&signal.clock));
    state.wait_failed(&awaited);
}

/// The start and end of what set a timestamp event, if it is set.
pub(super) fn timestamps(state: &mut State, event: Handle) -> Result<Option<[u64; 2]>> {
    let is_timed = state.object::<Event>(event)?.traits.flags & TIMED != 0;
    rule(
        is_timed,
        INVALID_SYNCHRONIZATION,
        "the event's pool has no kernel timestamps",
    )?;
    Ok(reached(state, event))
}

/// As [`timestamps`], with no checks.
pub(super) fn reached(state: &mut State, event: Handle) -> Option<[u64; 2]> {
    Some(
        state
            .objects
            .data::<Event>(event)?
            .reached
            .as_ref()?
            .timestamps,
    )
}

/// Checks that a command at `site` may use `event`.
pub(super) fn check_use(state: &mut State, event: Handle, site: Site) -> Result {
    let traits = &state.object::<Event>(event)?.traits;
    context::must_match(site.context, traits.context, "event")?;
    let is_visible = traits
        .devices
        .iter()
        .any(|device| device.contains(site.device));
    rule(
        is_visible,
        INVALID_SYNCHRONIZATION,
        "the event's pool was not created for this device",
    )
}

/// Adds to `after` what will set each of `events`. Gives those for which that is not known yet.
pub(super) fn follow(state: &mut State, events: &[Handle], after: &mut Clock) -> Vec<Handle> {
    let mut unpromised = Vec::new();
    for &handle in events {
        match state.objects.data::<Event>(handle) {
            Some(Event {
                promised: Some(clock),
                open_gates: 0,
                ..
            }) => after.join(clock),
            _ => unpromised.push(handle),
        }
    }
    unpromised
}

/// A wait that can overtake the event's reset may pass on the signal before it.
pub(super) fn check_waits_follow_resets(state: &mut State, events: &[Handle], after: &Clock) {
    for &event in events {
        let Some(reset) = state
            .objects
            .data::<Event>(event)
            .map(|it| it.reset.clone())
        else {
            continue;
        };
        if !state.work.order_is_uncertain() && !state.work.follows(after, &reset) {
            state.violation(
                ViolationKind::Race,
                "a wait for an event has no order after its reset",
            );
        }
    }
}

pub(super) fn push_gate(state: &mut State, track: QueueId, event: Handle, device: Device) {
    update(state, event, |event| event.open_gates += 1);
    let gate = move |state: &mut State| {
        let readiness = readiness(state, event).unwrap_or_else(|code| {
            state.device_fault(
                device.index,
                code,
                "it waited for an event that can never be signalled".into(),
            );
            Readiness::Blocked
        });
        if let Readiness::Ready(_) = readiness {
            update(state, event, |event| event.open_gates -= 1);
        }
        readiness
    };
    state.work.push(track, Op::Gate(Box::new(gate)));
}

/// When a command started, once it has.
pub(super) type Start = Arc<OnceLock<u64>>;

/// Queues a reading of the timer, if `event` takes timestamps.
pub(super) fn push_start(state: &mut State, track: QueueId, event: Handle) -> Option<Start> {
    state
        .objects
        .data::<Event>(event)
        .filter(|event| event.traits.flags & TIMED != 0)?;
    let start = Start::default();
    let stamp = start.clone();
    state.work.push(
        track,
        Op::Effect(Box::new(move |state| {
            _ = stamp.set(device::kernel_timestamp(state))
        })),
    );
    Some(start)
}

/// Queues a signal. One that finds the event set changes nothing, and waits pass without it.
pub(super) fn push_signal(
    state: &mut State,
    track: QueueId,
    event: Handle,
    start: Option<Start>,
    unflushed: &mut Clock,
) -> Point {
    let point = state.work.next_point(track);
    let set = move |state: &mut State| {
        let end = device::kernel_timestamp(state);
        let timestamps = [
            start.and_then(|start| start.get().copied()).unwrap_or(end),
            end,
        ];
        update(state, event, |event| {
            if let Some(index) = event
                .pending
                .iter()
                .position(|&(pending, _)| pending == point)
            {
                let (_, signal) = event.pending.remove(index);
                event.reached.get_or_insert(Signal {
                    timestamps,
                    ..signal
                });
            }
        });
    };
    state.work.push(track, Op::Effect(Box::new(set)));
    let clock = state.work.clock(track);
    let follows_writes = state.work.follows(&clock, unflushed);
    update(state, event, |event| {
        let mut signal = Signal {
            clock: clock.clone(),
            ..Signal::default()
        };
        match (follows_writes, event.has_host_scope) {
            (true, true) => *unflushed = Clock::default(),
            (true, false) => signal.unflushed = unflushed.clone(),
            (false, _) => {}
        }
        event.promised.get_or_insert(clock);
        event.pending.push((point, signal));
    });
    point
}

pub(super) fn push_reset(state: &mut State, track: QueueId, event: Handle) {
    if !state.work.order_is_uncertain() {
        state.check_idle(event, &state.work.clock(track));
    }
    let clear = move |state: &mut State| {
        update(state, event, |event| {
            event.reached = None;
            // The signal that ran before this may have been submitted after it.
            if event.pending.is_empty() {
                event.promised = None;
            }
        });
    };
    state.work.push(track, Op::Effect(Box::new(clear)));
    let clock = state.work.clock(track);
    update(state, event, |event| {
        if event.promised.take().is_some() {
            event.reset = clock;
        }
    });
}

/// Changes an event, unless it was destroyed too early, which is already in the ledger.
fn update(state: &mut State, event: Handle, change: impl FnOnce(&mut Event)) {
    if let Some(event) = state.objects.data(event) {
        change(event);
    }
}
