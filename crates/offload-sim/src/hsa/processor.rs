//! The packet processor.
//!
//! A doorbell turns packets into commands at once, so that the ledger knows what they use. They
//! stay in the ring until they start, and must be the same then.

use super::agent::Agent;
use super::dispatch::Dispatch;
use super::interpreter::Origin;
use super::packet::{Body, Packet, Rejection, Slot, ensure};
use super::queue::Queue;
use super::signal::{self, Outcome, Signal, Timed};
use super::status::{self, INVALID_PACKET};
use super::wait;
use crate::engine::work::Readiness;
use crate::engine::{Clock, Handle, Op, Point, QueueId, State};
use crate::ledger::ViolationKind;

/// Where a packet is.
#[derive(Clone, Copy)]
struct Position {
    queue: Handle,
    device: usize,
    processor: QueueId,
    id: u64,
}

/// Takes the packets up to `id`, as far as they are valid. Another producer may not have written
/// an earlier one yet, and rings again when it has.
pub(super) fn ring(state: &mut State, handle: Handle, id: u64) {
    let Some(queue) = state.objects.data::<Queue>(handle).filter(|it| !it.halted) else {
        return;
    };
    let (device, processor) = (queue.device, queue.processor);
    let mistake = if id >= queue.write_index {
        Some((
            ViolationKind::Misuse,
            format!("the doorbell names packet {id}, which was not reserved"),
        ))
    } else if id >= queue.read_index + queue.ring.size {
        Some((
            ViolationKind::Race,
            format!("packet {id} overwrites a slot that has not been consumed"),
        ))
    } else if queue.has_one_producer && id + 1 < queue.rung {
        Some((
            ViolationKind::Misuse,
            "the doorbell of a single-producer queue went backwards".into(),
        ))
    } else {
        None
    };
    queue.rung = queue
        .rung
        .max(id.saturating_add(1))
        .min(queue.read_index + queue.ring.size);
    if let Some((kind, what)) = mistake {
        state.violation(kind, what);
    }
    state.hsa().events.busy.insert(device);
    while let Some(queue) = state
        .objects
        .data::<Queue>(handle)
        .filter(|it| !it.halted && it.fetched < it.rung)
    {
        let at = Position {
            queue: handle,
            device,
            processor,
            id: queue.fetched,
        };
        let Some(slot) = queue.ring.read(at.id) else {
            break;
        };
        queue.fetched += 1;
        if let Err(rejection) = submit(state, at, slot) {
            reject(state, at, rejection);
        }
    }
}

/// The queue fails, also where a real GPU would compute nonsense, so that waiters hear of it.
fn reject(state: &mut State, at: Position, Rejection { status, violation }: Rejection) {
    if let Some((kind, what)) = violation {
        state.violation(kind, format_args!("packet {}: {what}", at.id));
    }
    if let Some(queue) = state.objects.data::<Queue>(at.queue) {
        queue.halted = true;
    }
    state.device_fault(
        at.device,
        status::code(status),
        format!("packet {} cannot run", at.id),
    );
}

fn submit(state: &mut State, at: Position, slot: Slot) -> Result<(), Rejection> {
    let packet = Packet::decode(slot)?;
    if packet.completion != 0 {
        check_signal(state, packet.completion)?;
    }
    if packet.barrier {
        await_earlier_kernels(state, at);
    }
    let end = match &packet.body {
        Body::Dispatch(fields) => {
            let queue = state.objects.data::<Queue>(at.queue);
            let queue = queue.ok_or(Rejection::recorded(INVALID_PACKET))?;
            let origin = Origin {
                device: at.device,
                queue: queue.address,
                id: at.id,
                address: queue.ring.address(at.id),
                slot,
            };
            let dispatch = Dispatch::check(state, origin, fields)?;
            submit_dispatch(state, at, slot, &packet, dispatch)?
        }
        Body::BarrierAnd(signals) => submit_barrier(state, at, slot, &packet, signals.chunks(1))?,
        Body::BarrierOr(signals) => {
            ensure!(
                !signals.is_empty(),
                INVALID_PACKET,
                "a barrier-OR with no signal never completes"
            );
            submit_barrier(state, at, slot, &packet, signals.chunks(signals.len()))?
        }
    };
    if let Some(queue) = state.objects.data::<Queue>(at.queue) {
        queue.submitted.add(end);
    }
    Ok(())
}

fn check_signal(state: &mut State, signal: Handle) -> Result<(), Rejection> {
    state
        .object::<Signal>(signal)
        .map(drop)
        .or(Err(Rejection::recorded(INVALID_PACKET)))
}

/// Kernels that nothing orders run from last to first.
fn await_earlier_kernels(state: &mut State, at: Position) {
    let mut earlier = Clock::default();
    if let Some(queue) = state.objects.data::<Queue>(at.queue) {
        queue
            .running
            .drain(..)
            .rev()
            .for_each(|end| earlier.add(end));
    }
    state.work.push_wait(at.processor, &earlier);
}

/// Queues the launch phase, which gives the slot back and then runs `start`.
fn submit_start(
    state: &mut State,
    at: Position,
    slot: Slot,
    completion: Handle,
    start: impl FnOnce(&mut State) + Send + 'static,
) -> Point {
    let consume = move |state: &mut State| {
        let Some(queue) = state.objects.data::<Queue>(at.queue) else {
            return;
        };
        let is_intact = queue.ring.read(at.id) == Some(slot);
        queue.ring.invalidate(at.id);
        queue.read_index = at.id + 1;
        if !is_intact {
            state.violation(
                ViolationKind::Race,
                format_args!("packet {} changed before it was consumed", at.id),
            );
        }
        signal::note_start(state, completion);
        start(state);
    };
    state.work.push(at.processor, Op::Effect(Box::new(consume)))
}

/// Queues the completion phase, which runs `finish` before the release fence.
fn submit_end(
    state: &mut State,
    at: Position,
    lane: QueueId,
    packet: &Packet,
    finish: impl FnOnce(&mut State) + Send + 'static,
) -> Point {
    let release = packet.release;
    let is_timed = state
        .objects
        .data::<Queue>(at.queue)
        .is_some_and(|queue| queue.is_timed);
    signal::submit_completion(state, lane, packet.completion, move |state| {
        finish(state);
        let fences = &mut state.hsa().fences;
        fences.release(at.device, release);
        Outcome {
            failed: false,
            hides_host_memory: fences.hides_host_memory(at.device),
            timed: is_timed.then_some(Timed::Packet(Agent::Gpu(at.device))),
        }
    })
}

/// A barrier packet holds up those behind it until, in each group of signals, one is 0.
fn submit_barrier<'a>(
    state: &mut State,
    at: Position,
    slot: Slot,
    packet: &Packet,
    groups: impl Iterator<Item = &'a [Handle]> + Clone,
) -> Result<Point, Rejection> {
    groups
        .clone()
        .flatten()
        .try_for_each(|&signal| check_signal(state, signal))?;
    submit_start(state, at, slot, packet.completion, |_| {});
    groups.for_each(|signals| wait::submit_dependency(state, at.processor, signals));
    let acquire = packet.acquire;
    Ok(submit_end(state, at, at.processor, packet, move |state| {
        state.hsa().fences.acquire(at.device, acquire)
    }))
}

fn submit_dispatch(
    state: &mut State,
    at: Position,
    slot: Slot,
    packet: &Packet,
    dispatch: Dispatch,
) -> Result<Point, Rejection> {
    let dispatch = std::sync::Arc::new(dispatch);
    let (acquire, starting, ending) = (packet.acquire, dispatch.clone(), dispatch.clone());
    let mut started = Clock::default();
    started.add(submit_start(
        state,
        at,
        slot,
        packet.completion,
        move |state| starting.start(state, acquire),
    ));

    let after = state.work.clock(at.processor);
    let queue = state
        .objects
        .data::<Queue>(at.queue)
        .ok_or(Rejection::recorded(INVALID_PACKET))?;
    let mut lanes = std::mem::take(&mut queue.lanes);
    let lane = lanes.pick(state, at.device, &after);
    let has_started = move |state: &mut State| match state.work.has_completed(&started) {
        true => Readiness::Ready(Clock::default()),
        false => Readiness::Needs(at.processor),
    };
    state
        .work
        .push_gate_after(lane, &after, Box::new(has_started));
    let launched = dispatch.submit(state, lane);
    let end = submit_end(state, at, lane, packet, move |state| ending.finish(state));
    dispatch.mark_used(state, end);
    if let Some(queue) = state.objects.data::<Queue>(at.queue) {
        queue.lanes = lanes;
        queue.running.retain(|earlier| earlier.queue != lane);
        queue.running.push(end);
    }
    launched.map(|()| end)
}
