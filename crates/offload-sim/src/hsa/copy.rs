//! Copies and fills.

use std::ffi::c_void;

use hsa_sys::{hsa_agent_t, hsa_signal_t};

use super::agent::Agent;
use super::fence::Extent;
use super::memory::can_reach;
use super::pointer::List;
use super::runtime::Runtime;
use super::signal::{self, Outcome, Signal, Timed};
use super::status::{
    self, ERROR, INVALID_AGENT, INVALID_ALLOCATION, INVALID_ARGUMENT, INVALID_SIGNAL, MEMORY_FAULT,
    Result, require,
};
use super::{fence, wait};
use crate::engine::transfer::Span;
use crate::engine::{Call, Clock, Code, Handle, Op, QueueId, State, Stopped};
use crate::ledger::{Excuse, ViolationKind};

/// Stands for the device of a copy that the CPU makes, which is never held or lost.
const HOST: usize = usize::MAX;
const FAULT: Code = status::code(MEMORY_FAULT);

/// One end of a copy.
#[derive(Clone, Copy)]
struct End {
    address: u64,
    len: u64,
    allocation: Option<Handle>,
    /// The GPU whose memory it is.
    owner: Option<usize>,
}

impl End {
    fn resolve(state: &mut State, pointer: *const c_void, len: u64) -> Result<(Self, Span)> {
        let address = pointer as u64;
        let span = state.span(address, len).or(Err(INVALID_ARGUMENT))?;
        let found = state.memory.find(address);
        Ok((
            Self {
                address,
                len,
                allocation: found.map(|it| it.handle),
                owner: found.and_then(|it| it.device),
            },
            span,
        ))
    }

    fn extent(self) -> Option<Extent> {
        Some(Extent {
            allocation: self.allocation?,
            addresses: self.address..self.address + self.len,
        })
    }

    fn is_reached_by(self, state: &State, gpu: usize) -> bool {
        state
            .memory
            .find(self.address)
            .is_some_and(|it| can_reach(gpu, it))
    }
}

/// A copy engine's queue on which a command follows nothing but `after`.
fn lane(state: &mut State, device: usize, after: &Clock) -> QueueId {
    state.hsa().events.busy.insert(device);
    let mut lanes = state.hsa().copy_engines.remove(&device).unwrap_or_default();
    let lane = lanes.pick(state, device, after);
    state.hsa().copy_engines.insert(device, lanes);
    lane
}

/// Copy engines bypass the caches that kernels write to.
fn cross_fences(state: &mut State, target: End, source: Option<End>) {
    for extent in [Some(target), source]
        .into_iter()
        .filter_map(|end| end?.extent())
    {
        fence::check_visible(state, &extent, None);
    }
    if let Some(extent) = target.extent() {
        state.hsa().fences.copy_wrote(&extent);
    }
}

fn check_disjoint(state: &mut State, target: End, source: End, len: u64) {
    if target.address.abs_diff(source.address) < len {
        state.violation(ViolationKind::Misuse, "the source and the target overlap");
    }
}

fn finish(call: &mut Call, lane: QueueId) -> Result {
    let clock = call.work.clock(lane);
    call.wait(&clock, None).map_err(|stopped| match stopped {
        Stopped::Lost(code) => status::from_code(code),
        Stopped::NotReady => ERROR,
    })
}

/// It takes any memory, and is ordered after nothing.
///
/// # Safety
///
/// An end that is the application's own memory must be valid for `size` bytes.
pub(super) unsafe fn copy(
    call: &mut Call,
    target: *mut c_void,
    source: *const c_void,
    size: usize,
) -> Result {
    require(!target.is_null() && !source.is_null(), INVALID_ARGUMENT)?;
    let len @ 1.. = size as u64 else {
        return Ok(());
    };
    let (target, to) = End::resolve(call, target, len)?;
    let (source, from) = End::resolve(call, source, len)?;
    check_disjoint(call, target, source, len);
    cross_fences(call, target, Some(source));
    let lane = lane(
        call,
        source.owner.or(target.owner).unwrap_or(HOST),
        &Clock::default(),
    );
    // SAFETY: the spans are `len` bytes. When `finish` returns, the copy has run or been dropped.
    unsafe { call.submit_copy(lane, to, from, len, FAULT) };
    finish(call, lane)
}

pub(super) fn fill(call: &mut Call, target: *mut c_void, value: u32, count: usize) -> Result {
    require(
        !target.is_null() && target.cast::<u32>().is_aligned(),
        INVALID_ARGUMENT,
    )?;
    let len @ 1.. = (count as u64).saturating_mul(4) else {
        return Ok(());
    };
    let (target, span) = End::resolve(call, target, len)?;
    require(target.allocation.is_some(), INVALID_ALLOCATION)?;
    cross_fences(call, target, None);
    let lane = lane(call, target.owner.unwrap_or(HOST), &Clock::default());
    // SAFETY: the span is `len` bytes of an allocation.
    unsafe { call.submit_fill(lane, span, &value.to_ne_bytes(), len, FAULT) };
    finish(call, lane)
}

/// Each GPU among the agents must reach both ends. The CPU need not, unless it is both agents.
fn check_reach(
    state: &State,
    gpus: [Option<usize>; 2],
    ends: [End; 2],
) -> std::result::Result<(), String> {
    for end in ends {
        if gpus == [None, None] && end.owner.is_some() {
            return Err(format!("the CPU cannot reach {:#x}", end.address));
        }
        if let Some(gpu) = gpus
            .into_iter()
            .flatten()
            .find(|&gpu| !end.is_reached_by(state, gpu))
        {
            return Err(format!(
                "GPU {gpu} cannot reach {:#x}: lock it or allow access to it",
                end.address
            ));
        }
    }
    Ok(())
}

/// # Safety
///
/// An end that is the application's own memory must be valid for `size` bytes until the copy ends.
#[allow(clippy::too_many_arguments, reason = "the header's signature")]
pub(super) unsafe fn copy_async(
    call: &mut Call,
    target: *mut c_void,
    target_agent: hsa_agent_t,
    source: *const c_void,
    source_agent: hsa_agent_t,
    size: usize,
    count: u32,
    dependencies: List<hsa_signal_t>,
    completion: hsa_signal_t,
) -> Result {
    require(
        !target.is_null() && !source.is_null() && dependencies.is_null() == (count == 0),
        INVALID_ARGUMENT,
    )?;
    let dependencies = dependencies.take(count as usize)?;
    for signal in dependencies.iter().chain([&completion]) {
        require(signal.handle != 0, INVALID_ARGUMENT)?;
        call.object::<Signal>(signal.handle)
            .or(Err(INVALID_SIGNAL))?;
    }
    // ROCr returns here too, and leaves the signal as it is.
    let len @ 1.. = size as u64 else {
        return Ok(());
    };
    let (target, to) = End::resolve(call, target, len)?;
    let (source, from) = End::resolve(call, source, len)?;
    // The header lets a null agent stand for the memory's owner, but ROCr does not.
    let gpus = [
        Agent::get(call, source_agent)?.gpu(),
        Agent::get(call, target_agent)?.gpu(),
    ];
    if let Err(what) = check_reach(call, gpus, [source, target]) {
        call.violation(ViolationKind::Misuse, what);
        return Err(INVALID_AGENT);
    }
    check_disjoint(call, target, source, len);

    let device = gpus[0].or(gpus[1]).unwrap_or(HOST);
    let mut after = Clock::default();
    dependencies
        .iter()
        .filter_map(|it| wait::known_cause(call, it.handle))
        .for_each(|cause| after.join(&cause));
    let lane = lane(call, device, &after);
    dependencies
        .iter()
        .for_each(|signal| wait::submit_dependency(call, lane, &[signal.handle]));
    let start = move |state: &mut State| {
        signal::note_start(state, completion.handle);
        cross_fences(state, target, Some(source));
        if let Err(cause) = check_reach(state, gpus, [source, target]) {
            state.device_fault(device, FAULT, cause);
        }
    };
    call.work.push(lane, Op::Effect(Box::new(start)));
    let failed = std::mem::take(&mut call.driver::<Runtime>().settings.fail_copy);
    if !failed {
        // SAFETY: the spans are `len` bytes, and by the contract.
        unsafe { call.submit_copy(lane, to, from, len, FAULT) };
    }
    let timed = call.hsa().times_copies.then_some(Timed::Copy);
    let point = signal::submit_completion(call, lane, completion.handle, move |state| {
        if failed {
            excuse_everything(state);
        }
        Outcome {
            failed,
            timed,
            ..Outcome::default()
        }
    });
    [target, source]
        .iter()
        .filter_map(|end| end.allocation)
        .for_each(|it| call.mark_used(it, point));
    call.make_room(lane);
    Ok(())
}

/// What depends on a failed copy never starts, so the application cannot tell what is safe to free.
fn excuse_everything(state: &mut State) {
    state.hsa().copy_failed = true;
    let root = state.hsa().root;
    let live: Vec<_> = state
        .objects
        .children(root)
        .map(|(handle, _)| handle)
        .collect();
    live.into_iter()
        .for_each(|handle| state.excuse_with(handle, Excuse::WaitFailed));
}

pub(super) fn enable_profiling(call: &mut Call, enable: bool) -> Result {
    call.hsa().times_copies = enable;
    Ok(())
}
