//! Waiting for signals: on the host, in a handler, and on a device.

use std::ffi::c_void;
use std::time::{Duration, Instant};

use hsa_sys::{
    hsa_amd_signal_handler, hsa_signal_condition_t as Comparison, hsa_signal_t, hsa_wait_state_t,
};

use super::events;
use super::pointer::{List, Out};
use super::signal::{self, Signal};
use super::status::{INVALID_ARGUMENT, INVALID_SIGNAL, Result};
use crate::engine::work::Readiness;
use crate::engine::{Call, Clock, Handle, Object, Op, QueueId, State, thread};
use crate::ledger::ViolationKind;

/// How long a wait stays with one stuck command before it tries another that could end it.
const TIME_SLICE: Duration = Duration::from_millis(5);
/// A timeout that is longer than this is no timeout.
const FOREVER: Duration = Duration::from_secs(60);
/// How long another thread has to end a wait that no device can end.
const DEADLOCK_TIMEOUT: Duration = Duration::from_secs(2);

#[derive(Default)]
pub(super) struct Watchers {
    /// Chooses among the commands that could end a wait.
    turn: usize,
    handlers: Vec<Handler>,
    has_thread: bool,
}

struct Handler {
    condition: Condition,
    run: unsafe extern "C" fn(i64, *mut c_void) -> bool,
    argument: usize,
}

#[derive(Clone, Copy)]
struct Condition {
    signal: Handle,
    comparison: Comparison,
    value: i64,
}

impl Condition {
    fn is_zero(signal: Handle) -> Self {
        Self {
            signal,
            comparison: Comparison::HSA_SIGNAL_CONDITION_EQ,
            value: 0,
        }
    }

    fn signal(self, state: &State) -> Option<&Signal> {
        state.objects.get(self.signal).and_then(Object::data)
    }

    /// A destroyed signal ends its waits, which are already violations.
    fn holds(self, state: &State) -> bool {
        self.signal(state)
            .is_none_or(|signal| match self.comparison {
                Comparison::HSA_SIGNAL_CONDITION_EQ => signal.value == self.value,
                Comparison::HSA_SIGNAL_CONDITION_NE => signal.value != self.value,
                Comparison::HSA_SIGNAL_CONDITION_LT => signal.value < self.value,
                _ => signal.value >= self.value,
            })
    }

    /// Whether a failure keeps the signal from completing.
    fn cannot_complete(self, state: &mut State) -> bool {
        let copy_failed = state.hsa().copy_failed;
        let any_failure =
            copy_failed || (0..state.config.devices).any(|it| state.lost(it).is_some());
        self.signal(state).is_some_and(|signal| {
            let was_aborted = signal
                .promised
                .iter()
                .any(|it| !state.work.exists(it.queue));
            signal.outcome.failed || was_aborted || any_failure && !signal.promised.is_empty()
        })
    }
}

/// A queue whose work will change one of `signals`.
fn producer(state: &mut State, signals: impl Iterator<Item = Handle> + Clone) -> Option<QueueId> {
    let turn = state.hsa().watchers.turn;
    let signals = signals.filter_map(|signal| state.objects.get(signal)?.data::<Signal>());
    let promises = signals.map(|signal| &signal.promised);
    let mut index = turn.checked_rem(promises.clone().map(|it| it.len()).sum())?;
    for promises in promises {
        match promises.get(index) {
            Some(promise) => return Some(promise.queue),
            None => index -= promises.len(),
        }
    }
    None
}

/// Ready when any of `conditions` holds.
fn readiness(state: &mut State, conditions: &[Condition]) -> Readiness {
    if let Some(met) = conditions.iter().find(|condition| condition.holds(state)) {
        return Readiness::Ready(
            met.signal(state)
                .map(|it| it.proven.clone())
                .unwrap_or_default(),
        );
    }
    producer(state, conditions.iter().map(|it| it.signal))
        .map_or(Readiness::Blocked, Readiness::Needs)
}

/// Runs a seeded amount of work, and says whether `readiness` came to hold.
pub(super) fn poll(call: &mut Call, mut readiness: impl FnMut(&mut State) -> Readiness) -> bool {
    let is_ready = call.poll_until(|call| Ok(readiness(call))).is_ok();
    call.hsa().watchers.turn += usize::from(!is_ready);
    events::report_losses(call);
    is_ready
}

/// Runs a seeded part of the work that changes `signal`.
pub(super) fn advance(call: &mut Call, signal: Handle) {
    poll(call, |state| {
        producer(state, [signal].into_iter())
            .map_or(Readiness::Ready(Clock::default()), Readiness::Needs)
    });
}

/// Runs work until a condition holds, or it has been stuck for a time slice.
fn run_time_slice(call: &mut Call, conditions: &[Condition], deadline: Option<Instant>) -> bool {
    let end = Instant::now() + TIME_SLICE;
    let result = call.wait_until(Some(deadline.map_or(end, |it| it.min(end))), |call| {
        events::report_losses(call);
        Ok(readiness(call, conditions))
    });
    call.hsa().watchers.turn += usize::from(result.is_err());
    result.is_ok()
}

/// The header lets a wait return at any time, so one in four only polls.
fn wait_on_host(call: &mut Call, conditions: &[Condition], timeout: u64) {
    if timeout == 0 || call.random().is_multiple_of(4) {
        poll(call, |state| readiness(state, conditions));
        return;
    }
    let timeout = Duration::from_nanos(timeout);
    let deadline = (timeout <= FOREVER).then(|| Instant::now() + timeout);
    let mut stuck_since = None;
    while !run_time_slice(call, conditions, deadline) {
        let cannot_complete = conditions
            .iter()
            .any(|condition| condition.cannot_complete(call));
        if deadline.is_some_and(|deadline| cannot_complete || deadline <= Instant::now()) {
            return;
        }
        if cannot_complete
            && stuck_since.get_or_insert_with(Instant::now).elapsed() > DEADLOCK_TIMEOUT
        {
            call.violation(
                ViolationKind::Crash,
                "this wait would never end: it has no timeout, and its work failed",
            );
            return;
        }
    }
}

/// Hands the value to a waiter on the host.
fn read(state: &mut State, condition: Condition) -> i64 {
    if condition.holds(state)
        && condition
            .signal(state)
            .is_some_and(|it| it.outcome.hides_host_memory)
    {
        let what = "the host may see stale data: no release fence of System scope follows a kernel that has host memory";
        state.violation(ViolationKind::Race, what);
    }
    signal::read(state, condition.signal).unwrap_or(0)
}

pub(super) fn wait(
    call: &mut Call,
    signal: hsa_signal_t,
    comparison: Comparison,
    value: i64,
    timeout: u64,
    _: hsa_wait_state_t,
) -> i64 {
    let condition = Condition {
        signal: signal.handle,
        comparison,
        value,
    };
    wait_on_host(call, &[condition], timeout);
    read(call, condition)
}

#[allow(clippy::too_many_arguments, reason = "the header's signature")]
pub(super) fn wait_any(
    call: &mut Call,
    count: u32,
    signals: List<hsa_signal_t>,
    comparisons: List<Comparison>,
    values: List<i64>,
    timeout: u64,
    _: hsa_wait_state_t,
    satisfying: Out<i64>,
) -> u32 {
    let len = count as usize;
    let (Ok(signals), Ok(comparisons), Ok(values)) =
        (signals.take(len), comparisons.take(len), values.take(len))
    else {
        call.violation(ViolationKind::Misuse, "an array is null");
        return u32::MAX;
    };
    let condition = |at: usize| Condition {
        signal: signals[at].handle,
        comparison: comparisons[at],
        value: values[at],
    };
    let conditions: Vec<_> = (0..len).map(condition).collect();
    wait_on_host(call, &conditions, timeout);
    let Some(index) = conditions
        .iter()
        .position(|condition| condition.holds(call))
    else {
        return u32::MAX;
    };
    // The application may pass null for it.
    let _ = satisfying.set(read(call, conditions[index]));
    index as u32
}

/// A handler counts as a wait: the work that it waits for starts to run, on another thread.
///
/// # Safety
///
/// `handler` must stay callable with `argument`, from any thread, until it returns `false`.
pub(super) unsafe fn add_handler(
    call: &mut Call,
    signal: hsa_signal_t,
    comparison: Comparison,
    value: i64,
    handler: hsa_amd_signal_handler,
    argument: *mut c_void,
) -> Result {
    call.object::<Signal>(signal.handle)
        .or(Err(INVALID_SIGNAL))?;
    let condition = Condition {
        signal: signal.handle,
        comparison,
        value,
    };
    let handler = Handler {
        condition,
        run: handler.ok_or(INVALID_ARGUMENT)?,
        argument: argument as usize,
    };
    let session = call.hsa();
    session.watchers.handlers.push(handler);
    if !std::mem::replace(&mut session.watchers.has_thread, true) {
        let root = session.root;
        thread::spawn(move || run_handlers(&mut Call::lock(), root));
    }
    Ok(())
}

fn run_handlers(call: &mut Call, root: Handle) {
    while call.hsa().root == root {
        let conditions: Vec<_> = call
            .hsa()
            .watchers
            .handlers
            .iter()
            .map(|it| it.condition)
            .collect();
        if conditions.is_empty() {
            call.hsa().watchers.has_thread = false;
            return;
        }
        let Some(index) = conditions
            .iter()
            .position(|condition| condition.holds(call))
        else {
            run_time_slice(call, &conditions, None);
            continue;
        };
        let handler = call.hsa().watchers.handlers.remove(index);
        if handler.condition.signal(call).is_none() {
            continue;
        }
        let value = read(call, handler.condition);
        // SAFETY: by the contract of `add_handler`.
        let again = events::run_callback(call, || unsafe {
            (handler.run)(value, handler.argument as *mut c_void)
        });
        if again && call.hsa().root == root {
            call.hsa().watchers.handlers.push(handler);
        }
    }
}

/// What is complete once `signal` is 0, if the commands submitted so far will bring it there.
pub(super) fn known_cause(state: &State, signal: Handle) -> Option<Clock> {
    let signal = Condition::is_zero(signal).signal(state)?;
    let mut cause = signal.proven.clone();
    signal
        .promised
        .iter()
        .for_each(|promise| cause.join(&promise.clock));
    (signal.value == signal.promised.len() as i64).then_some(cause)
}

/// Holds `queue` until one of `signals` is 0.
pub(super) fn submit_dependency(state: &mut State, queue: QueueId, signals: &[Handle]) {
    let conditions: Vec<_> = signals.iter().copied().map(Condition::is_zero).collect();
    let gate = Box::new(move |state: &mut State| readiness(state, &conditions));
    let cause = <[Handle; 1]>::try_from(signals)
        .ok()
        .and_then(|[only]| known_cause(state, only));
    let point = match cause {
        Some(cause) => state.work.push_gate_after(queue, &cause, gate),
        None => state.work.push(queue, Op::Gate(gate)),
    };
    for &signal in signals {
        state.mark_used(signal, point);
        if let Some(signal) = state.objects.data::<Signal>(signal) {
            state.work.prune(&mut signal.dependents);
            signal.dependents.add(point);
        }
    }
}
