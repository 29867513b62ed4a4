//! Stream capture, and what may not be done while it lasts.
//!
//! A capture that forks into several streams is replayed in the order of its calls, which is one of
//! the orders that its dependencies allow.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::ffi::c_uint;

use cuda_sys::{CUresult, CUstreamCaptureMode as Mode, CUstreamCaptureStatus as Status};

use super::entry::{Failure, INVALID_VALUE, Out, Result, require};
use super::graph::{self, Node};
use super::stream::{self, LEGACY, Stream, this_thread};
use crate::ViolationKind;
use crate::engine::{Handle, QueueId, State};

const GLOBAL: Mode = Mode::CU_STREAM_CAPTURE_MODE_GLOBAL;
const RELAXED: Mode = Mode::CU_STREAM_CAPTURE_MODE_RELAXED;
const UNSUPPORTED: CUresult = CUresult::CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
const INVALIDATED: Failure = Failure(CUresult::CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
const IMPLICIT: CUresult = CUresult::CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
const ILLEGAL_STATE: CUresult = CUresult::CUDA_ERROR_ILLEGAL_STATE;

exports! {
    10010 fn cuStreamBeginCapture_v2(stream: Handle, mode: Mode) = |call| begin(call, stream, mode);
    10000 fn cuStreamEndCapture(stream: Handle, out: Out<Handle>) = |call| end(call, stream, &out);
    10000 fn cuStreamIsCapturing(stream: Handle, out: Out<Status>) [out.check()] = |call| out.set(status(call, stream)?);
    10010 fn cuThreadExchangeStreamCaptureMode(mode: *mut c_uint) = |_| {
        // SAFETY: the API takes a pointer that is null, or readable and writable.
        let mode = unsafe { mode.as_mut() }.filter(|mode| **mode <= RELAXED.0);
        let mode = mode.ok_or(INVALID_VALUE)?;
        *mode = THREAD_MODE.replace(Mode(*mode)).0;
        Ok(())
    };
}

thread_local! {
    static THREAD_MODE: Cell<Mode> = const { Cell::new(GLOBAL) };
}

/// For each stream of a capture, how many of the capture's nodes there were after its last one.
type Frontier = BTreeMap<QueueId, usize>;

/// The place in a capture at which an event was recorded.
#[derive(Clone)]
pub(super) struct Position {
    capture: u64,
    after: Frontier,
}

struct Capture {
    id: u64,
    origin: QueueId,
    context: Handle,
    mode: Mode,
    thread: libc::pthread_t,
    has_blocking_stream: bool,
    /// Its streams, each with what its next node follows.
    members: BTreeMap<QueueId, Frontier>,
    nodes: Vec<Node>,
    invalidated: bool,
}

#[derive(Default)]
struct Captures {
    open: Vec<Capture>,
    begun: u64,
}

fn open(state: &mut State) -> &mut Vec<Capture> {
    &mut state.driver::<Captures>().open
}

fn of(state: &mut State, queue: QueueId) -> Option<&mut Capture> {
    open(state)
        .iter_mut()
        .find(|capture| capture.members.contains_key(&queue))
}

/// Fails with `status` if any capture is `affected`, and invalidates those that are.
fn forbid(
    state: &mut State,
    affected: impl Fn(&Capture) -> bool,
    status: CUresult,
    what: &str,
) -> Result {
    let mut any = false;
    for capture in open(state).iter_mut().filter(|capture| affected(capture)) {
        (capture.invalidated, any) = (true, true);
    }
    if any {
        Err(misuse(state, status, what))
    } else {
        Ok(())
    }
}

fn misuse(state: &mut State, status: CUresult, what: &str) -> Failure {
    state.violation(ViolationKind::Misuse, what);
    Failure(status)
}

/// Refuses a "potentially unsafe" call where the modes of this thread and of a capture prohibit it.
///
/// The header names only allocation. The rest are those that wait for the device, or may.
pub(super) fn admit(state: &mut State, function: &str) -> Result {
    let own_mode = THREAD_MODE.get();
    let is_potentially_unsafe = || {
        matches!(
            function,
            "cuMemAlloc_v2"
                | "cuMemAllocManaged"
                | "cuMemAllocHost_v2"
                | "cuMemHostAlloc"
                | "cuMemHostRegister_v2"
                | "cuMemFree_v2"
                | "cuMemFreeHost"
                | "cuMemHostUnregister"
                | "cuModuleUnload"
                | "cuStreamQuery"
                | "cuStreamSynchronize"
                | "cuEventQuery"
                | "cuEventSynchronize"
        )
    };
    if open(state).is_empty() || own_mode == RELAXED || !is_potentially_unsafe() {
        return Ok(());
    }
    let prohibits = |capture: &Capture| {
        if capture.thread == this_thread() {
            capture.mode != RELAXED
        } else {
            capture.mode == GLOBAL && own_mode == GLOBAL
        }
    };
    let what = "the mode of an open stream capture prohibits this call";
    forbid(state, prohibits, UNSUPPORTED, what)
}

fn blocks_legacy(capture: &Capture, stream: Stream) -> bool {
    stream.handle == LEGACY
        && capture.has_blocking_stream
        && capture.context == stream.context.handle
}

/// Refuses something that cannot be captured, if `stream` is capturing or would wait for a capture.
pub(super) fn forbid_on(state: &mut State, stream: Stream) -> Result {
    let what = "the legacy stream would wait for a blocking stream that is being captured";
    forbid(state, |it| blocks_legacy(it, stream), IMPLICIT, what)?;
    let what = "this cannot be done to a stream that is being captured";
    let is_member = |capture: &Capture| capture.members.contains_key(&stream.queue);
    forbid(state, is_member, UNSUPPORTED, what)
}

/// Refuses a wait for all of `context` while one of its streams is capturing.
pub(super) fn forbid_in(state: &mut State, context: Handle) -> Result {
    let what = "a stream of this context is being captured";
    forbid(state, |it| it.context == context, UNSUPPORTED, what)
}

/// Refuses to wait for, query or time an event that was last recorded in a capture.
pub(super) fn forbid_event(state: &mut State, position: Option<&Position>) -> Result {
    let Some(position) = position else {
        return Ok(());
    };
    let (status, what) = (
        CUresult::CUDA_ERROR_CAPTURED_EVENT,
        "the event was last recorded in a capture",
    );
    forbid(state, |it| it.id == position.capture, status, what)?;
    Err(misuse(state, status, what))
}

pub(super) fn is_open_on(state: &mut State, stream: Stream) -> bool {
    of(state, stream.queue).is_some()
}

/// Adds a node to the capture of `stream`.
pub(super) fn add(state: &mut State, stream: Stream, node: Node) -> Result {
    let capture = of(state, stream.queue).filter(|it| !it.invalidated);
    let capture = capture.ok_or(INVALIDATED)?;
    capture.nodes.push(node);
    let frontier = capture.members.entry(stream.queue).or_default();
    frontier.insert(stream.queue, capture.nodes.len());
    Ok(())
}

/// Where the capture of `stream` has got to, if there is one.
pub(super) fn position(state: &mut State, stream: Stream) -> Result<Option<Position>> {
    match of(state, stream.queue) {
        None => Ok(None),
        Some(capture) if capture.invalidated => Err(INVALIDATED),
        Some(capture) => Ok(Some(Position {
            capture: capture.id,
            after: capture.members[&stream.queue].clone(),
        })),
    }
}

/// Makes `stream` wait for an event, where either is in a capture. The stream may join it that way.
pub(super) fn wait(state: &mut State, stream: Stream, event: Option<&Position>) -> Result {
    let is_member = |capture: &Capture| capture.members.contains_key(&stream.queue);
    let isolation = CUresult::CUDA_ERROR_STREAM_CAPTURE_ISOLATION;
    let what = "the dependency would cross the edge of a capture";
    let Some(event) = event else {
        return forbid(state, is_member, isolation, what);
    };
    if !open(state).iter().any(|it| it.id == event.capture) {
        forbid(state, is_member, isolation, what)?;
        return forbid_event(state, Some(event));
    }
    if stream.handle == LEGACY {
        let what = "the legacy stream cannot join a capture";
        return forbid(state, |it| it.id == event.capture, IMPLICIT, what);
    }
    if of(state, stream.queue).is_some_and(|it| it.id != event.capture) {
        let merge = CUresult::CUDA_ERROR_STREAM_CAPTURE_MERGE;
        let both = |it: &Capture| is_member(it) || it.id == event.capture;
        return forbid(state, both, merge, "two captures cannot be merged");
    }
    let capture = open(state).iter_mut().find(|it| it.id == event.capture);
    let capture = capture.filter(|it| !it.invalidated).ok_or(INVALIDATED)?;
    capture.has_blocking_stream |= stream.is_blocking();
    let frontier = capture.members.entry(stream.queue).or_default();
    for (&queue, &count) in &event.after {
        let known = frontier.entry(queue).or_default();
        *known = count.max(*known);
    }
    Ok(())
}

/// Throws away the capture that began on a stream which is going away.
pub(super) fn abandon(state: &mut State, queue: QueueId) {
    open(state).retain(|capture| capture.origin != queue);
}

fn begin(state: &mut State, stream: Handle, mode: Mode) -> Result {
    let stream = stream::resolve(state, stream)?;
    require(mode.0 <= RELAXED.0)?;
    if stream.handle == LEGACY {
        let what = "the legacy stream cannot be captured";
        return Err(misuse(state, UNSUPPORTED, what));
    }
    if is_open_on(state, stream) {
        let what = "the stream is already being captured";
        return Err(misuse(state, ILLEGAL_STATE, what));
    }
    let captures = state.driver::<Captures>();
    captures.begun += 1;
    captures.open.push(Capture {
        id: captures.begun,
        origin: stream.queue,
        context: stream.context.handle,
        mode,
        thread: this_thread(),
        has_blocking_stream: stream.is_blocking(),
        members: [(stream.queue, Frontier::new())].into(),
        nodes: Vec::new(),
        invalidated: false,
    });
    Ok(())
}

fn end(state: &mut State, stream: Handle, out: &Out<Handle>) -> Result {
    let stream = stream::resolve(state, stream)?;
    out.set(0)?;
    let is_member = |capture: &Capture| capture.members.contains_key(&stream.queue);
    forbid(
        state,
        |it| is_member(it) && it.origin != stream.queue,
        CUresult::CUDA_ERROR_STREAM_CAPTURE_UNMATCHED,
        "the capture began on another stream",
    )?;
    let Some(index) = open(state).iter().position(is_member) else {
        let what = "the stream is not being captured";
        return Err(misuse(state, ILLEGAL_STATE, what));
    };
    let capture = open(state).remove(index);
    if capture.mode != RELAXED && capture.thread != this_thread() {
        let status = CUresult::CUDA_ERROR_STREAM_CAPTURE_WRONG_THREAD;
        return Err(misuse(state, status, "another thread began the capture"));
    }
    if capture.invalidated {
        return Err(INVALIDATED);
    }
    let joined = &capture.members[&capture.origin];
    let mut members = capture.members.iter();
    if members.any(|(queue, own)| own.get(queue) > joined.get(queue)) {
        let status = CUresult::CUDA_ERROR_STREAM_CAPTURE_UNJOINED;
        let what = "a stream that forked from the capture was not joined";
        return Err(misuse(state, status, what));
    }
    out.set(graph::create(state, stream.context, capture.nodes))
}

fn status(state: &mut State, stream: Handle) -> Result<Status> {
    let stream = stream::resolve(state, stream)?;
    if open(state).iter().any(|it| blocks_legacy(it, stream)) {
        return Err(Failure(IMPLICIT));
    }
    Ok(match of(state, stream.queue) {
        None => Status::CU_STREAM_CAPTURE_STATUS_NONE,
        Some(capture) if capture.invalidated => Status::CU_STREAM_CAPTURE_STATUS_INVALIDATED,
        Some(_) => Status::CU_STREAM_CAPTURE_STATUS_ACTIVE,
    })
}
