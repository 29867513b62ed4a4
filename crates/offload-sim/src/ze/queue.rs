//! Command queues and their fences.

use ze_sys::*;

use super::command::Site;
use super::list::{self, IN_ORDER_SINCE, Recording};
use super::pointers::{Array, Count, In, Out};
use super::status::{
    INVALID_ENUMERATION, INVALID_SIZE, INVALID_SYNCHRONIZATION, Result, known, rule,
};
use super::{LOST, has, order};
use crate::engine::work::Readiness;
use crate::engine::{Call, Clock, Handle, Object, Op, State};
use crate::kind;

exports! {
    0 fn zeCommandQueueCreate(context: Handle, device: Handle, desc: In<ze_command_queue_desc_t>, out: Out<Handle>) = |call| {
        let Options { site, synchronous, in_order } = options(call, context, device, &desc)?;
        rule(!in_order, INVALID_ENUMERATION, "the in-order flag is for immediate lists only")?;
        out.check()?;
        let queue = Object::new(kind::COMMAND_QUEUE, Queue { site, synchronous });
        out.set(call.create(queue.on(site.device.index).child_of(context)))
    };
    0 fn zeCommandQueueDestroy(queue: Handle) = |call| {
        call.object_to_destroy::<Queue>(queue)?;
        order::destroy(call, queue);
        Ok(())
    }, else |state| state.destructor_failed(queue);
    0 fn zeCommandQueueExecuteCommandLists(queue: Handle, count: Count, lists: Array<Handle>, fence: Handle) =
        |call| execute(call, queue, &lists.required(count)?, (fence != 0).then_some(fence));
    0 fn zeCommandQueueSynchronize(queue: Handle, timeout: u64) = |call| {
        let device = call.object::<Queue>(queue)?.site.device;
        order::synchronize(call, queue, timeout)?;
        device.alive(call)
    }, else |state| order::wait_failed(state, queue);

    0 fn zeFenceCreate(queue: Handle, desc: In<ze_fence_desc_t>, out: Out<Handle>) = |call| {
        let device = call.object::<Queue>(queue)?.site.device.index;
        let flags = desc.descriptor()?.flags;
        known("flags", flags, 1)?;
        out.check()?;
        let signal = (flags == ze_fence_flag_t::ZE_FENCE_FLAG_SIGNALED.0).then(Clock::default);
        out.set(call.create(Object::new(kind::FENCE, Fence { queue, device, signal }).on(device).child_of(queue)))
    };
    0 fn zeFenceDestroy(fence: Handle) = |call| {
        call.object_to_destroy::<Fence>(fence)?;
        call.check_idle(fence, &Clock::default());
        call.destroy(fence);
        Ok(())
    }, else |state| state.destructor_failed(fence);
    0 fn zeFenceReset(fence: Handle) = |call| {
        call.object::<Fence>(fence)?.signal = None;
        call.check_idle(fence, &Clock::default());
        Ok(())
    };
    0 fn zeFenceHostSynchronize(fence: Handle, timeout: u64) =
        |call| wait_for_fence(call, fence, timeout), else |state| wait_failed(state, fence);
    0 fn zeFenceQueryStatus(fence: Handle) = |call| wait_for_fence(call, fence, 0), else |state| wait_failed(state, fence);
}

#[derive(Clone, Copy)]
struct Queue {
    site: Site,
    synchronous: bool,
}

struct Fence {
    queue: Handle,
    device: usize,
    /// What sets it. It stays until a reset.
    signal: Option<Clock>,
}

/// What the descriptor of a queue or an immediate list asks for.
pub(super) struct Options {
    pub site: Site,
    pub synchronous: bool,
    pub in_order: bool,
}

pub(super) fn options(
    state: &mut State,
    context: Handle,
    device: Handle,
    desc: &In<ze_command_queue_desc_t>,
) -> Result<Options> {
    let desc = desc.descriptor()?;
    known(
        "flags",
        desc.flags,
        if has(state, IN_ORDER_SINCE) { 3 } else { 1 },
    )?;
    known("mode", desc.mode.0, 2)?;
    known("priority", desc.priority.0, 2)?;
    Ok(Options {
        site: Site::new(state, context, device, desc.ordinal, desc.index)?,
        synchronous: desc.mode == ze_command_queue_mode_t::ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS,
        in_order: desc.flags & ze_command_queue_flag_t::ZE_COMMAND_QUEUE_FLAG_IN_ORDER.0 != 0,
    })
}

fn execute(call: &mut Call, queue: Handle, lists: &[Handle], fence: Option<Handle>) -> Result {
    let Queue { site, synchronous } = *call.object(queue)?;
    site.device.alive(call)?;
    rule(
        !lists.is_empty(),
        INVALID_SIZE,
        "there is no list to execute",
    )?;
    if let Some(fence) = fence {
        let is_own = call.object::<Fence>(fence)?.queue == queue;
        rule(
            is_own,
            INVALID_SYNCHRONIZATION,
            "the fence belongs to another queue",
        )?;
    }
    let recordings = lists
        .iter()
        .map(|&list| list::recording(call, list, site))
        .collect::<Result<Vec<_>>>()?;
    order::with(call, queue, |state, order| -> Result {
        for &Recording {
            list,
            in_order,
            ref commands,
        } in &recordings
        {
            commands.iter().try_for_each(|command| {
                command.submit(state, order, site, in_order, &[queue, list])
            })?;
        }
        let Some(fence) = fence else { return Ok(()) };
        let earlier = order.everything(&state.work);
        let track = order.place(&mut state.work, site.device.index, &earlier);
        let end = state.work.push(track, Op::Effect(Box::new(|_| {})));
        [queue, fence]
            .into_iter()
            .for_each(|user| state.mark_used(user, end));
        let signal = state.work.clock(track);
        state.object::<Fence>(fence)?.signal.get_or_insert(signal);
        Ok(())
    })?;
    order::submitted(call, queue, synchronous)
}

fn wait_for_fence(call: &mut Call, fence: Handle, timeout: u64) -> Result {
    call.object::<Fence>(fence)?;
    order::wait_until(call, timeout, |call| {
        let &mut Fence {
            device, ref signal, ..
        } = call.object(fence).map_err(|_| LOST)?;
        match signal.clone() {
            Some(signal) => call.readiness(&signal),
            None => call.lost(device).map_or(Ok(Readiness::Blocked), Err),
        }
    })
}

fn wait_failed(state: &mut State, fence: Handle) {
    if let Some(signal) = state
        .objects
        .data::<Fence>(fence)
        .and_then(|fence| fence.signal.clone())
    {
        state.wait_failed(&signal);
    }
}
