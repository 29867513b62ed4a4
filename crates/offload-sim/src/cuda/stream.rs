//! Streams, the default streams' implicit order, and host functions.

use std::ffi::{c_int, c_uint, c_void};
use std::ops::RangeInclusive;
use std::sync::Arc;

use cuda_sys::{CUdevice, CUhostFn};

use super::context::{self, Context, Current};
use super::entry::{INVALID_VALUE, Out, Result, not_null, require};
use super::{capture, event, memory_pool};
use crate::engine::{Call, Clock, Handle, Object, QueueId, State};
use crate::kind;

/// From the greatest priority to the least.
pub(super) const PRIORITIES: RangeInclusive<c_int> = -5..=0;
pub(super) const LEGACY: Handle = 1;
const PER_THREAD: Handle = 2;
const NON_BLOCKING: c_uint = 1;

exports! {
    2000 fn cuStreamCreate(out: Out<Handle>, flags: c_uint) [out.check()] = |call| create(call, &out, flags, 0);
    5050 fn cuStreamCreateWithPriority(out: Out<Handle>, flags: c_uint, priority: c_int) [out.check()] =
        |call| create(call, &out, flags, priority);
    4000 fn cuStreamDestroy_v2(stream: Handle) [not_null(stream)] = |call| destroy(call, stream),
        else |state| state.destructor_failed(stream);
    5050 fn cuStreamGetPriority(stream: Handle, out: Out<c_int>) [out.check()] =
        |call| out.set(resolve(call, stream)?.priority);
    5050 fn cuStreamGetFlags(stream: Handle, out: Out<c_uint>) [out.check()] = |call| out.set(resolve(call, stream)?.flags);
    9020 fn cuStreamGetCtx(stream: Handle, out: Out<Handle>) [out.check()] = |call| out.set(owner(call, stream)?.handle);
    12080 fn cuStreamGetDevice(stream: Handle, out: Out<CUdevice>) [out.check()] =
        |call| out.set(owner(call, stream)?.device as CUdevice);

    2000 fn cuStreamSynchronize(stream: Handle) = |call| resolve(call, stream)?.synchronize(call),
        else |state| wait_failed(state, stream);
    2000 fn cuStreamQuery(stream: Handle) = |call| {
        let stream = resolve(call, stream)?;
        capture::forbid_on(call, stream)?;
        let clock = stream.work(call);
        call.poll(&clock)?;
        context::usable(call, stream.context.handle).map(drop)
    }, else |state| wait_failed(state, stream);
    3020 fn cuStreamWaitEvent(stream: Handle, event: Handle, flags: c_uint) = |call| {
        let stream = resolve(call, stream)?;
        require(flags == 0)?;
        let (clock, position) = event::captured(call, event)?;
        if position.is_some() || capture::is_open_on(call, stream) {
            return capture::wait(call, stream, position.as_ref());
        }
        stream.submit(call, |state, queue| {
            state.work.push_wait(queue, &clock);
            state.mark_reached(event, queue);
            Ok(())
        })
    };

    10000 fn cuLaunchHostFunc(stream: Handle, function: CUhostFn, user: *mut c_void) = |call| {
        let (function, user) = (function.ok_or(INVALID_VALUE)?, user as usize);
        // SAFETY: the application gave this function this argument, to be called on any thread.
        host_function(call, stream, move || unsafe { function(user as *mut c_void) })
    };
}

/// A stream that may be used now.
#[derive(Clone, Copy)]
pub(super) struct Stream {
    pub handle: Handle,
    pub context: Current,
    pub queue: QueueId,
    flags: c_uint,
    priority: c_int,
}

fn open_queue(state: &mut State, context: Current, blocking: bool) -> Result<QueueId> {
    let queue = state.work.open(context.device);
    let context = state
        .objects
        .data::<Context>(context.handle)
        .ok_or(INVALID_VALUE)?;
    // Pruning only a list that is full takes constant time per stream.
    for list in [&mut context.queues, &mut context.blocking] {
        if list.len() == list.capacity() {
            list.retain(|&queue| state.work.exists(queue));
            list.reserve(list.len());
        }
    }
    context.queues.push(queue);
    context.blocking.extend(blocking.then_some(queue));
    Ok(queue)
}

fn create(state: &mut State, out: &Out<Handle>, flags: c_uint, priority: c_int) -> Result {
    let context = context::current(state)?;
    out.check()?;
    require(flags <= NON_BLOCKING)?;
    let queue = open_queue(state, context, flags != NON_BLOCKING)?;
    let priority = priority.clamp(*PRIORITIES.start(), *PRIORITIES.end());
    let stream = Stream {
        handle: 0,
        context,
        queue,
        flags,
        priority,
    };
    out.set(
        state.create(
            Object::new(kind::STREAM, stream)
                .on(context.device)
                .child_of(context.handle),
        ),
    )
}

/// The header lets a stream be destroyed with work pending, which then still runs.
fn destroy(state: &mut State, handle: Handle) -> Result {
    let context = context::current(state)?;
    let stream = *state.object_to_destroy::<Stream>(handle)?;
    context.must_be(state, Some(stream.context.handle), "stream")?;
    capture::abandon(state, stream.queue);
    state.work.close(stream.queue);
    state.destroy(handle);
    Ok(())
}

/// A stream of the current context, or one of its default streams.
pub(super) fn resolve(state: &mut State, handle: Handle) -> Result<Stream> {
    let context = context::current(state)?;
    if handle > PER_THREAD {
        let stream = *state.object::<Stream>(handle)?;
        context.must_be(state, Some(stream.context.handle), "stream")?;
        return Ok(Stream { handle, ..stream });
    }
    let queue = match default_queue(state, handle) {
        Some(queue) => queue,
        None => {
            let queue = open_queue(state, context, handle == PER_THREAD)?;
            let data = context::active(state, context.handle)?;
            match handle {
                PER_THREAD => _ = data.per_thread.insert(this_thread(), queue),
                _ => data.legacy = Some(queue),
            }
            queue
        }
    };
    Ok(Stream {
        handle: handle.max(LEGACY),
        context,
        queue,
        flags: 0,
        priority: 0,
    })
}

fn default_queue(state: &mut State, handle: Handle) -> Option<QueueId> {
    let context = state.objects.data::<Context>(context::top())?;
    if handle == PER_THREAD {
        context.per_thread.get(&this_thread()).copied()
    } else {
        context.legacy
    }
}

pub(super) fn this_thread() -> libc::pthread_t {
    // SAFETY: `pthread_self` has no preconditions.
    unsafe { libc::pthread_self() }
}

/// The context of a stream, whichever is current.
fn owner(state: &mut State, handle: Handle) -> Result<Current> {
    if handle > PER_THREAD {
        Ok(state.object::<Stream>(handle)?.context)
    } else {
        context::current(state)
    }
}

impl Stream {
    /// Whether it synchronizes with the legacy stream.
    pub fn is_blocking(self) -> bool {
        self.flags != NON_BLOCKING
    }

    /// What its next command must follow because the legacy stream and blocking streams wait for
    /// each other.
    fn implicit_order(self, state: &mut State) -> Clock {
        let mut clock = Clock::default();
        if !self.is_blocking() {
            return clock;
        }
        if let Some(context) = state.objects.data::<Context>(self.context.handle) {
            let others = if self.handle == LEGACY {
                &context.blocking
            } else {
                context.legacy.as_slice()
            };
            others
                .iter()
                .for_each(|&queue| clock.join(&state.work.clock(queue)));
        }
        clock
    }

    /// Everything that a wait for this stream covers.
    fn work(self, state: &mut State) -> Clock {
        let mut clock = state.work.clock(self.queue);
        if self.handle == LEGACY {
            clock.join(&self.implicit_order(state));
        }
        clock
    }

    /// Runs `node`, or keeps it for the graph if the stream is being captured.
    pub fn submit_or_capture(
        self,
        call: &mut Call,
        node: impl Fn(&mut Call, Self) -> Result + Send + Sync + 'static,
    ) -> Result {
        if capture::is_open_on(call, self) {
            capture::add(call, self, Arc::new(node))
        } else {
            node(call, self)
        }
    }

    /// Lets `add` append commands, which cannot be captured.
    pub fn submit<T>(
        self,
        call: &mut Call,
        add: impl FnOnce(&mut State, QueueId) -> Result<T>,
    ) -> Result<T> {
        capture::forbid_on(call, self)?;
        let earlier = self.implicit_order(call);
        call.work.push_wait(self.queue, &earlier);
        let result = add(call, self.queue)?;
        call.mark_reached(self.handle, self.queue);
        call.make_room(self.queue);
        Ok(result)
    }

    pub fn synchronize(self, call: &mut Call) -> Result {
        capture::forbid_on(call, self)?;
        let clock = self.work(call);
        call.wait(&clock, None)?;
        memory_pool::release_over_threshold(call);
        // A fault in another stream, or a reset meanwhile, is reported by this call.
        context::usable(call, self.context.handle).map(drop)
    }
}

fn wait_failed(state: &mut State, handle: Handle) {
    let queue = match state.objects.data::<Stream>(handle) {
        Some(stream) => Some(stream.queue),
        None if handle <= PER_THREAD => default_queue(state, handle),
        None => None,
    };
    if let Some(queue) = queue {
        state.wait_failed(&state.work.clock(queue));
    }
}

fn host_function(
    call: &mut Call,
    stream: Handle,
    run: impl Fn() + Copy + Send + Sync + 'static,
) -> Result {
    resolve(call, stream)?.submit_or_capture(call, move |call, stream| {
        stream.submit(call, |state, queue| {
            state.submit_host_function(queue, run);
            Ok(())
        })
    })
}
