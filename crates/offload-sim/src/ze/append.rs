//! The commands that can be appended to a list.

use std::ffi::c_void;

use ze_sys::*;

use super::command::{Action, Command};
use super::context::Context;
use super::pointers::{Array, Count, In, bytes};
use super::properties::queue_groups;
use super::status::{INVALID_ARGUMENT, INVALID_SIZE, NULL_HANDLE, Result, known, rule};
use super::{context, has, kernel, list, order};
use crate::engine::{Call, Handle};

exports! {
    // Before version 1.6, a barrier or a signal is the first half of a wait for an immediate list.
    0 fn zeCommandListAppendBarrier(list: Handle, signal: Handle, count: Count, waits: Array<Handle>) alone(list) =
        |call| append(call, list, Action::Barrier, signal, waits.get(count)?),
        else |state| if signal != 0 { order::wait_failed(state, list) };
    0 fn zeCommandListAppendSignalEvent(list: Handle, event: Handle) alone(list) = |call| {
        rule(event != 0, NULL_HANDLE, "the event is null")?;
        append(call, list, Action::Nothing, event, Vec::new())
    }, else |state| order::wait_failed(state, list);
    0 fn zeCommandListAppendWaitOnEvents(list: Handle, count: Count, waits: Array<Handle>) alone(list) = |call| {
        let waits = waits.get(count)?;
        let action = if waits.is_empty() { Action::Nothing } else { Action::Barrier };
        append(call, list, action, 0, waits)
    };
    0 fn zeCommandListAppendEventReset(list: Handle, event: Handle) alone(list) =
        |call| append(call, list, Action::Reset(event), 0, Vec::new());
    0 fn zeCommandListAppendMemoryRangesBarrier(
        list: Handle, ranges: Count, lens: Array<u64>, addresses: Array<u64>, signal: Handle, count: Count, waits: Array<Handle>,
    ) alone(list) = |call| {
        let site = list::site(call, list)?;
        for (address, len) in addresses.get(ranges)?.into_iter().zip(lens.get(ranges)?) {
            site.allocated(call, address, len)?;
        }
        append(call, list, Action::Barrier, signal, waits.get(count)?)
    };
    0 fn zeCommandListAppendMemoryCopy(
        list: Handle, target: u64, source: u64, len: u64, signal: Handle, count: Count, waits: Array<Handle>,
    ) alone(list) = |call| {
        let source_context = list::site(call, list)?.context;
        append(call, list, Action::Copy { target, source, source_context, len }, signal, waits.get(count)?)
    };
    0 fn zeCommandListAppendMemoryCopyFromContext(
        list: Handle, target: u64, source_context: Handle, source: u64, len: u64, signal: Handle, count: Count, waits: Array<Handle>,
    ) alone(list) = |call| {
        let context = list::site(call, list)?.context;
        let drivers = [call.object::<Context>(context)?.driver, call.object::<Context>(source_context)?.driver];
        rule(drivers[0] == drivers[1], INVALID_ARGUMENT, "the contexts belong to different drivers")?;
        append(call, list, Action::Copy { target, source, source_context, len }, signal, waits.get(count)?)
    };
    0 fn zeCommandListAppendMemoryFill(
        list: Handle, target: u64, pattern: *const c_void, pattern_len: usize, len: u64, signal: Handle, count: Count, waits: Array<Handle>,
    ) alone(list) = |call| {
        let ordinal = list::site(call, list)?.ordinal;
        let limit = queue_groups(call)[ordinal as usize].maxMemoryFillPatternSize;
        let otherwise = format!("a pattern of {pattern_len} bytes is not a power of two up to {limit}");
        rule(pattern_len.is_power_of_two() && pattern_len <= limit, INVALID_SIZE, otherwise)?;
        rule(len.is_multiple_of(pattern_len as u64), INVALID_SIZE, "the size is not a multiple of the pattern's")?;
        let is_exact = pattern_len == 1 || target.is_multiple_of(4) || has(call, 4);
        rule(is_exact, INVALID_ARGUMENT, "an old driver stores a pattern as 32-bit words, and this address is not that of one")?;
        // SAFETY: the API takes a pattern of that length.
        let pattern = unsafe { bytes(pattern, pattern_len) }?;
        append(call, list, Action::Fill { target, pattern, len }, signal, waits.get(count)?)
    };
    0 fn zeCommandListAppendMemoryPrefetch(list: Handle, address: u64, len: u64) alone(list) =
        |call| hint(call, list, address, len);
    0 fn zeCommandListAppendMemAdvise(list: Handle, device: Handle, address: u64, len: u64, advice: u32) alone(list) = |call| {
        let context = list::site(call, list)?.context;
        context::device(call, context, device)?;
        known("advice", advice, ze_memory_advice_t::ZE_MEMORY_ADVICE_CLEAR_SYSTEM_MEMORY_PREFERRED_LOCATION.0)?;
        hint(call, list, address, len)
    };
    0 fn zeCommandListAppendWriteGlobalTimestamp(list: Handle, target: u64, signal: Handle, count: Count, waits: Array<Handle>) alone(list) = |call| {
        rule(target.is_multiple_of(8), INVALID_ARGUMENT, "a timestamp's place must be aligned to 8 bytes")?;
        append(call, list, Action::WriteGlobalTimestamp(target), signal, waits.get(count)?)
    };
    0 fn zeCommandListAppendQueryKernelTimestamps(
        list: Handle, queried: Count, events: Array<Handle>, target: u64, offsets: Array<u64>, signal: Handle, count: Count, waits: Array<Handle>,
    ) alone(list) = |call| {
        let given = if offsets.is_given() { offsets.get(queried)? } else { Vec::new() };
        let packed = (0..).step_by(size_of::<ze_kernel_timestamp_result_t>());
        let targets = given.into_iter().chain(packed).map(|offset| target.wrapping_add(offset));
        let pairs = events.get(queried)?.into_iter().zip(targets).collect();
        append(call, list, Action::WriteKernelTimestamps(pairs), signal, waits.get(count)?)
    };
    0 fn zeCommandListAppendLaunchKernel(
        list: Handle, kernel: Handle, groups: In<ze_group_count_t>, signal: Handle, count: Count, waits: Array<Handle>,
    ) alone(list) = |call| {
        let launch = kernel::capture(call, kernel, groups.get()?)?;
        append(call, list, Action::Launch(launch.into()), signal, waits.get(count)?)
    }, else |state| kernel::abandon(state, kernel);
}

fn append(
    call: &mut Call,
    list: Handle,
    action: Action,
    signal: Handle,
    waits: Vec<Handle>,
) -> Result {
    list::append(
        call,
        list,
        Command {
            action,
            signal: (signal != 0).then_some(signal),
            waits,
        },
    )
}

/// Shared memory never moves here, so a hint about its place does nothing.
fn hint(call: &mut Call, list: Handle, address: u64, len: u64) -> Result {
    list::site(call, list)?.allocated(call, address, len)?;
    append(call, list, Action::Hint(address), 0, Vec::new())
}
