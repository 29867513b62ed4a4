//! Signals: their values, and the commands that will change them or wait for them.

use std::collections::VecDeque;

use hsa_sys::{
    hsa_agent_t, hsa_amd_profiling_async_copy_time_t, hsa_amd_profiling_dispatch_time_t,
    hsa_signal_t,
};

use super::agent::Agent;
use super::pointer::{List, Out};
use super::status::{INVALID_AGENT, INVALID_ARGUMENT, INVALID_SIGNAL, Result, require};
use super::{processor, wait};
use crate::engine::{Call, Clock, Handle, Object, Op, Point, QueueId, Refused, State};
use crate::kind;
use crate::ledger::ViolationKind;

#[derive(Default)]
pub(super) struct Signal {
    pub value: i64,
    /// The commands that will decrement it, oldest first.
    pub promised: VecDeque<Promise>,
    /// What its value proves to be complete.
    pub proven: Clock,
    /// The barrier packets and copies that wait for it.
    pub dependents: Clock,
    /// How the last command that completed it ended.
    pub outcome: Outcome,
    started: u64,
    ended: u64,
}

pub(super) struct Promise {
    pub queue: QueueId,
    /// The command, and all that precedes it.
    pub clock: Clock,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Outcome {
    pub failed: bool,
    /// Whether kernels have written host memory that no fence has released.
    pub hides_host_memory: bool,
    pub timed: Option<Timed>,
}

/// What ran with profiling on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Timed {
    Packet(Agent),
    Copy,
}

/// The data of a doorbell signal: its queue.
pub(super) struct Doorbell(pub Handle);

pub(super) fn create(
    call: &mut Call,
    value: i64,
    count: u32,
    consumers: List<hsa_agent_t>,
    signal: Out<hsa_signal_t>,
) -> Result {
    signal.check()?;
    let consumers = consumers.take(count as usize)?;
    for (index, consumer) in consumers.iter().enumerate() {
        Agent::get(call, *consumer)?;
        require(
            consumers[..index]
                .iter()
                .all(|it| it.handle != consumer.handle),
            INVALID_ARGUMENT,
        )?;
    }
    let handle = call.create_in_session(Object::new(
        kind::SIGNAL,
        Signal {
            value,
            ..Signal::default()
        },
    ));
    signal.set(hsa_signal_t { handle })
}

/// The attributes choose how a real signal wakes its waiters, which changes nothing here.
pub(super) fn create_with_attributes(
    call: &mut Call,
    value: i64,
    count: u32,
    consumers: List<hsa_agent_t>,
    _attributes: u64,
    signal: Out<hsa_signal_t>,
) -> Result {
    create(call, value, count, consumers, signal)
}

pub(super) fn destroy(call: &mut Call, signal: hsa_signal_t) -> Result {
    require(signal.handle != 0, INVALID_ARGUMENT)?;
    call.object_to_destroy::<Signal>(signal.handle)
        .or(Err(INVALID_SIGNAL))?;
    call.check_idle(signal.handle, &Clock::default());
    call.reclaim(signal.handle);
    Ok(())
}

/// Gives the value to the application, which learns what it proves.
pub(super) fn read(state: &mut State, signal: Handle) -> std::result::Result<i64, Refused> {
    let signal = state.object::<Signal>(signal)?;
    let (value, proven) = (signal.value, std::mem::take(&mut signal.proven));
    state.observe(&proven);
    Ok(value)
}

pub(super) fn load(call: &mut Call, signal: hsa_signal_t) -> i64 {
    wait::advance(call, signal.handle);
    read(call, signal.handle).unwrap_or(0)
}

pub(super) fn store(call: &mut Call, signal: hsa_signal_t, value: i64) {
    if let Some(&mut Doorbell(queue)) = call.objects.data(signal.handle) {
        return processor::ring(call, queue, value as u64);
    }
    check_reuse(call, signal.handle, value);
    if let Ok(signal) = call.object::<Signal>(signal.handle) {
        signal.value = value;
        // The value no longer speaks of the last command, but the times are still there.
        signal.outcome = Outcome {
            timed: signal.outcome.timed,
            ..Outcome::default()
        };
    }
}

pub(super) fn exchange(call: &mut Call, signal: hsa_signal_t, value: i64) -> i64 {
    let old = read(call, signal.handle);
    if old.is_ok() {
        store(call, signal, value);
    }
    old.unwrap_or(0)
}

pub(super) fn compare_and_swap(
    call: &mut Call,
    signal: hsa_signal_t,
    expected: i64,
    value: i64,
) -> i64 {
    wait::advance(call, signal.handle);
    let Ok(old) = read(call, signal.handle) else {
        return 0;
    };
    if old == expected {
        update(call, signal, |_| value);
    }
    old
}

pub(super) fn add(call: &mut Call, signal: hsa_signal_t, value: i64) {
    update(call, signal, |old| old.wrapping_add(value));
}

pub(super) fn subtract(call: &mut Call, signal: hsa_signal_t, value: i64) {
    update(call, signal, |old| old.wrapping_sub(value));
}

pub(super) fn and(call: &mut Call, signal: hsa_signal_t, value: i64) {
    update(call, signal, |old| old & value);
}

pub(super) fn or(call: &mut Call, signal: hsa_signal_t, value: i64) {
    update(call, signal, |old| old | value);
}

pub(super) fn xor(call: &mut Call, signal: hsa_signal_t, value: i64) {
    update(call, signal, |old| old ^ value);
}

fn update(state: &mut State, signal: hsa_signal_t, change: impl FnOnce(i64) -> i64) {
    if let Ok(signal) = state.object::<Signal>(signal.handle) {
        signal.value = change(signal.value);
    }
}

/// Catches a signal that is recycled too early. After a failure, a store is how waiters are woken.
fn check_reuse(state: &mut State, handle: Handle, value: i64) {
    let Some(signal) = state.objects.get(handle).and_then(Object::data::<Signal>) else {
        return;
    };
    let in_flight = |clock: &Clock| state.work.any_in_flight(clock);
    let what = if in_flight(&signal.proven) || signal.promised.iter().any(|it| in_flight(&it.clock))
    {
        "a signal is overwritten while a command that nothing has waited for completes it"
    } else if signal.value == 0 && value != 0 && in_flight(&signal.dependents) {
        "a signal is raised again while a command that nothing has waited for depends on it"
    } else {
        return;
    };
    if !state.hsa().copy_failed
        && (0..state.config.devices).all(|device| state.lost(device).is_none())
    {
        state.violation(ViolationKind::Race, what);
    }
}

/// Notes that the command which will complete `signal` starts now.
pub(super) fn note_start(state: &mut State, signal: Handle) {
    let now = state.work.now;
    if let Some(signal) = state.objects.data::<Signal>(signal) {
        signal.started = now;
    }
}

/// Queues the end of a command: `finish` runs, then `signal` is decremented unless it is 0.
pub(super) fn submit_completion(
    state: &mut State,
    queue: QueueId,
    signal: Handle,
    finish: impl FnOnce(&mut State) -> Outcome + Send + 'static,
) -> Point {
    let complete = move |state: &mut State| {
        let outcome = finish(state);
        let now = state.work.now;
        let Some(signal) = state.objects.data::<Signal>(signal) else {
            return;
        };
        let position = signal
            .promised
            .iter()
            .position(|promise| promise.queue == queue);
        if let Some(promise) = position.and_then(|position| signal.promised.remove(position)) {
            state.work.prune(&mut signal.proven);
            signal.proven.join(&promise.clock);
        }
        signal.value = if outcome.failed {
            -1
        } else {
            signal.value.wrapping_sub(1)
        };
        (signal.outcome, signal.ended) = (outcome, now);
    };
    let point = state.work.push(queue, Op::Effect(Box::new(complete)));
    let clock = state.work.clock(queue);
    state.mark_used(signal, point);
    if let Some(signal) = state.objects.data::<Signal>(signal) {
        signal.promised.push_back(Promise { queue, clock });
    }
    point
}

fn times(state: &mut State, handle: hsa_signal_t, expected: Timed) -> Result<(u64, u64)> {
    let signal = state
        .object::<Signal>(handle.handle)
        .or(Err(INVALID_SIGNAL))?;
    let (times, timed, proven) = (
        (signal.started, signal.ended),
        signal.outcome.timed,
        signal.proven.clone(),
    );
    let what = if !signal.promised.is_empty() || state.work.any_in_flight(&proven) {
        "the command that completes this signal may still be running".into()
    } else if timed != Some(expected) {
        format!("this signal has no times for a {expected:?}: was profiling enabled?")
    } else {
        return Ok(times);
    };
    state.violation(ViolationKind::Misuse, what);
    Err(INVALID_ARGUMENT)
}

pub(super) fn dispatch_time(
    call: &mut Call,
    agent: hsa_agent_t,
    signal: hsa_signal_t,
    time: Out<hsa_amd_profiling_dispatch_time_t>,
) -> Result {
    let agent = Agent::get(call, agent)?;
    require(agent != Agent::Cpu, INVALID_AGENT)?;
    let (start, end) = times(call, signal, Timed::Packet(agent))?;
    time.set(hsa_amd_profiling_dispatch_time_t { start, end })
}

pub(super) fn copy_time(
    call: &mut Call,
    signal: hsa_signal_t,
    time: Out<hsa_amd_profiling_async_copy_time_t>,
) -> Result {
    let (start, end) = times(call, signal, Timed::Copy)?;
    time.set(hsa_amd_profiling_async_copy_time_t { start, end })
}
