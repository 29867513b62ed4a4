//! Events, and the simulated time between them.

use std::ffi::c_uint;
use std::sync::{Arc, OnceLock};

use cuda_sys::CUresult;

use super::capture::{self, Position};
use super::context::{self, Current};
use super::entry::{Failure, INVALID_HANDLE, Out, Result, not_null, require};
use super::{memory_pool, stream};
use crate::engine::{Call, Clock, Handle, Object, Op, State};
use crate::{ViolationKind, kind};

const DISABLE_TIMING: c_uint = 2;
const INTERPROCESS: c_uint = 4;

exports! {
    2000 fn cuEventCreate(out: Out<Handle>, flags: c_uint) = |call| create(call, &out, flags);
    2000 fn cuEventDestroy(event: Handle) [not_null(event)] = |call| destroy(call, event),
        else |state| state.destructor_failed(event);
    4000 fn cuEventDestroy_v2(event: Handle) [not_null(event)] =
        |call| destroy(call, event), else |state| state.destructor_failed(event);
    2000 fn cuEventRecord(event: Handle, stream: Handle) = |call| record(call, event, stream);
    11010 fn cuEventRecordWithFlags(event: Handle, stream: Handle, flags: c_uint) =
        |call| require(flags == 0).and_then(|()| record(call, event, stream));
    2000 fn cuEventSynchronize(event: Handle) [not_null(event)] = |call| {
        let context = context::current(call)?;
        let Event { context: owner, captured, .. } = outside_capture(call, event)?;
        context.must_be(call, Some(owner.handle), "event")?;
        call.wait(&captured, None)?;
        memory_pool::release_over_threshold(call);
        context::usable(call, owner.handle).map(drop)
    }, else |state| wait_failed(state, event);
    // The header gives this one no invalid-context error, so any context may be current.
    2000 fn cuEventQuery(event: Handle) [not_null(event)] = |call| {
        let Event { context, captured, .. } = outside_capture(call, event)?;
        context::usable(call, context.handle)?;
        call.poll(&captured)?;
        context::usable(call, context.handle).map(drop)
    }, else |state| wait_failed(state, event);
    2000 fn cuEventElapsedTime(out: Out<f32>, start: Handle, end: Handle) [out.check().and(not_null(start)).and(not_null(end))] =
        |call| out.set(elapsed(call, start, end)?);
    12080 fn cuEventElapsedTime_v2(out: Out<f32>, start: Handle, end: Handle) [out.check().and(not_null(start)).and(not_null(end))] =
        |call| out.set(elapsed(call, start, end)?);
}

#[derive(Clone)]
struct Event {
    context: Current,
    timed: bool,
    /// The work of the last record. Before the first it is empty.
    captured: Clock,
    /// When the last record was reached.
    time: Option<Arc<OnceLock<u64>>>,
    /// Where the last record was, if a stream capture took it.
    position: Option<Position>,
}

fn outside_capture(state: &mut State, event: Handle) -> Result<Event> {
    let event = state.object::<Event>(event)?.clone();
    capture::forbid_event(state, event.position.as_ref())?;
    Ok(event)
}

fn create(state: &mut State, out: &Out<Handle>, flags: c_uint) -> Result {
    let context = context::current(state)?;
    out.check()?;
    let timed = flags & DISABLE_TIMING == 0;
    require(flags < 8 && !(timed && flags & INTERPROCESS != 0))?;
    let event = Event {
        context,
        timed,
        captured: Clock::default(),
        time: None,
        position: None,
    };
    out.set(
        state.create(
            Object::new(kind::EVENT, event)
                .on(context.device)
                .child_of(context.handle),
        ),
    )
}

/// The header lets an event be destroyed before it is complete.
fn destroy(state: &mut State, event: Handle) -> Result {
    let context = context::current(state)?;
    let owner = state.object_to_destroy::<Event>(event)?.context;
    context.must_be(state, Some(owner.handle), "event")?;
    state.destroy(event);
    Ok(())
}

fn record(call: &mut Call, event: Handle, stream: Handle) -> Result {
    let stream = stream::resolve(call, stream)?;
    if call.object::<Event>(event)?.context.handle != stream.context.handle {
        let what = "the event and the stream belong to different contexts";
        return Err(call.violation(ViolationKind::WrongContext, what).into());
    }
    if let Some(position) = capture::position(call, stream)? {
        call.object::<Event>(event)?.position = Some(position);
        return Ok(());
    }
    stream.submit(call, |state, queue| {
        let time = Arc::new(OnceLock::new());
        let stamp = time.clone();
        let point = state.work.push(
            queue,
            Op::Effect(Box::new(move |state| _ = stamp.set(state.work.now))),
        );
        state.mark_used(event, point);
        let captured = state.work.clock(queue);
        let event = state.object::<Event>(event)?;
        (event.captured, event.time, event.position) = (captured, Some(time), None);
        Ok(())
    })
}

/// The work that waiting for `event` now would wait for, and its place in a stream capture.
pub(super) fn captured(state: &mut State, event: Handle) -> Result<(Clock, Option<Position>)> {
    let event = state.object::<Event>(event)?;
    Ok((event.captured.clone(), event.position.clone()))
}

fn wait_failed(state: &mut State, event: Handle) {
    if let Some(captured) = state
        .objects
        .data::<Event>(event)
        .map(|event| event.captured.clone())
    {
        state.wait_failed(&captured);
    }
}

fn elapsed(state: &mut State, start: Handle, end: Handle) -> Result<f32> {
    let context = context::current(state)?;
    let mut stamp = |event| {
        let Event {
            context: owner,
            timed,
            time,
            ..
        } = outside_capture(state, event)?;
        context.must_be(state, Some(owner.handle), "event")?;
        time.filter(|_| timed).ok_or(INVALID_HANDLE)
    };
    let (start, end) = (stamp(start)?, stamp(end)?);
    let (&start, &end) = start
        .get()
        .zip(end.get())
        .ok_or(Failure(CUresult::CUDA_ERROR_NOT_READY))?;
    Ok(((end as f64 - start as f64) / 1e6) as f32)
}
