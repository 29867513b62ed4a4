//! Primary and own contexts, and each thread's stack of current ones.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{c_int, c_uint, c_void};

use cuda_sys::{CUdevice, CUresult};

use super::entry::{Failure, INVALID_CONTEXT, OUT_OF_MEMORY, Out, Result, require};
use super::{Driver, capture, device, memory_pool, stream};
use crate::engine::{Call, Clock, Handle, Object, QueueId, State};
use crate::{Excuse, ViolationKind, kind};

const CONTEXT_IS_DESTROYED: Failure = Failure(CUresult::CUDA_ERROR_CONTEXT_IS_DESTROYED);

exports! {
    7000 fn cuDevicePrimaryCtxRetain(out: Out<Handle>, device: CUdevice) = |call| {
        out.check()?;
        let device = device::index(call, device)?;
        out.set(retain(call, device, false)?)
    };
    11000 fn cuDevicePrimaryCtxRelease_v2(device: CUdevice) =
        |call| device::index(call, device).and_then(|device| release(call, device)),
        else |state| release_failed(state, device as usize);
    11000 fn cuDevicePrimaryCtxReset_v2(device: CUdevice) =
        |call| device::index(call, device).map(|device| reset(call, device));
    11000 fn cuDevicePrimaryCtxSetFlags_v2(device: CUdevice, flags: c_uint) = |call| {
        let context = device::index(call, device).map(|device| primary(call, device).context)?;
        require(flags <= 0xFF)?;
        call.object::<Context>(context)?.flags = flags;
        Ok(())
    };
    7000 fn cuDevicePrimaryCtxGetState(device: CUdevice, flags: Out<c_uint>, active: Out<c_int>)
        [flags.check().and(active.check())] = |call| {
        let context = device::index(call, device).map(|device| primary(call, device).context)?;
        let context = call.object::<Context>(context)?;
        flags.set(context.flags)?;
        active.set(context.id.is_some().into())
    };

    3020 fn cuCtxCreate_v2(out: Out<Handle>, flags: c_uint, device: CUdevice) = |call| create(call, &out, flags, device);
    11040 fn cuCtxCreate_v3(out: Out<Handle>, _affinity: *const c_void, count: c_int, flags: c_uint, device: CUdevice) =
        |call| match count {
            0 => create(call, &out, flags, device),
            _ => Err(Failure(CUresult::CUDA_ERROR_UNSUPPORTED_EXEC_AFFINITY)),
        };
    12050 fn cuCtxCreate_v4(out: Out<Handle>, _parameters: *const c_void, flags: c_uint, device: CUdevice) =
        |call| create(call, &out, flags, device);
    4000 fn cuCtxDestroy_v2(context: Handle) [require(context != 0)] = |call| destroy(call, context),
        else |state| state.destructor_failed(context);

    4000 fn cuCtxGetCurrent(out: Out<Handle>) = |_| out.set(top()), else |_| BINDING_FAILED.set(true);
    4000 fn cuCtxSetCurrent(context: Handle) = |call| {
        if context != 0 {
            known(call, context)?;
        }
        set_current(context)
    }, else |_| BINDING_FAILED.set(true);
    4000 fn cuCtxPushCurrent_v2(context: Handle) = |call| known(call, context).map(drop).and_then(|()| push(context)),
        else |_| BINDING_FAILED.set(true);
    4000 fn cuCtxPopCurrent_v2(out: Out<Handle>) = |_| pop().map(|it| out.set_if_wanted(it)).ok_or(INVALID_CONTEXT);

    2000 fn cuCtxGetDevice(out: Out<CUdevice>) [out.check()] = |call| out.set(active(call, top())?.device as CUdevice);
    13000 fn cuCtxGetDevice_v2(out: Out<CUdevice>, context: Handle) [out.check()] =
        |call| out.set(active(call, or_current(context))?.device as CUdevice);
    12000 fn cuCtxGetId(context: Handle, out: Out<u64>) [out.check()] =
        |call| out.set(active(call, or_current(context))?.id.unwrap_or(0));
    7000 fn cuCtxGetFlags(out: Out<c_uint>) [out.check()] = |call| out.set(active(call, top())?.flags);
    3020 fn cuCtxGetApiVersion(context: Handle, out: Out<c_uint>) =
        |call| active(call, or_current(context)).and_then(|_| out.set(3020));
    5050 fn cuCtxGetStreamPriorityRange(least: Out<c_int>, greatest: Out<c_int>) = |call| {
        current(call)?;
        least.set_if_wanted(*stream::PRIORITIES.end());
        greatest.set_if_wanted(*stream::PRIORITIES.start());
        Ok(())
    };
    2000 fn cuCtxSynchronize() = |call| synchronize(call, top()), else |state| wait_failed(state, top());
    13000 fn cuCtxSynchronize_v2(context: Handle) = |call| synchronize(call, or_current(context)),
        else |state| wait_failed(state, or_current(context));

    4000 fn cuCtxEnablePeerAccess(peer: Handle, flags: c_uint) = |call| {
        require(flags == 0)?;
        enable_peer_access(call, peer)
    };
    4000 fn cuCtxDisablePeerAccess(peer: Handle) = |call| {
        let context = current(call)?.handle;
        let was_enabled = active(call, context)?.peers.remove(&peer);
        was_enabled.then_some(()).ok_or(Failure(CUresult::CUDA_ERROR_PEER_ACCESS_NOT_ENABLED))
    };
}

#[derive(Default)]
pub(super) struct Context {
    pub device: usize,
    /// `None` while a primary context is inactive.
    id: Option<u64>,
    flags: c_uint,
    is_primary: bool,
    /// The queues of all its streams, destroyed ones included while they have work.
    pub queues: Vec<QueueId>,
    /// Those that synchronize with the legacy stream.
    pub blocking: Vec<QueueId>,
    pub legacy: Option<QueueId>,
    pub per_thread: BTreeMap<libc::pthread_t, QueueId>,
    /// The contexts whose memory its kernels may reach.
    pub peers: BTreeSet<Handle>,
    /// Those that have been read or set, by the value of their `CUlimit`.
    pub limits: BTreeMap<u32, usize>,
}

/// A device's primary context, whose handle never changes.
pub(super) struct Primary {
    pub context: Handle,
    /// The ledger's entry for each retain.
    retains: Vec<Handle>,
}

/// The calling thread's context, which is usable.
#[derive(Clone, Copy)]
pub(super) struct Current {
    pub handle: Handle,
    pub device: usize,
}

thread_local! {
    // Neither has a destructor, so both still work while the application's thread-locals are dropped.
    static STACK: RefCell<([Handle; 64], usize)> = const { RefCell::new(([0; 64], 0)) };
    static BINDING_FAILED: Cell<bool> = const { Cell::new(false) };
}

/// The current context, or 0.
pub(super) fn top() -> Handle {
    STACK.with_borrow(|(stack, depth)| stack[..*depth].last().copied().unwrap_or(0))
}

fn or_current(context: Handle) -> Handle {
    if context == 0 { top() } else { context }
}

fn push(context: Handle) -> Result {
    STACK.with_borrow_mut(|(stack, depth)| {
        *stack.get_mut(*depth).ok_or(OUT_OF_MEMORY)? = context;
        *depth += 1;
        BINDING_FAILED.set(false);
        Ok(())
    })
}

fn pop() -> Option<Handle> {
    STACK.with_borrow_mut(|(stack, depth)| {
        *depth = depth.checked_sub(1)?;
        Some(stack[*depth])
    })
}

pub(super) fn set_current(context: Handle) -> Result {
    pop();
    if context == 0 { Ok(()) } else { push(context) }
}

/// Whether this thread's last attempt to bind a context was made to fail. The application then
/// cannot help having the wrong one.
pub(super) fn binding_failed() -> bool {
    BINDING_FAILED.get()
}

pub(super) fn current_device(state: &mut State) -> Option<usize> {
    Some(state.objects.data::<Context>(top())?.device)
}

/// The current context, unless it is missing, destroyed or has faulted.
pub(super) fn current(state: &mut State) -> Result<Current> {
    let handle = top();
    if handle == 0 {
        return Err(wrong_context(state, "no context is current"));
    }
    usable(state, handle).map_err(|failure| {
        if binding_failed() {
            INVALID_CONTEXT
        } else {
            failure
        }
    })
}

pub(super) fn usable(state: &mut State, handle: Handle) -> Result<Current> {
    let device = active(state, handle)?.device;
    state
        .lost(device)
        .map_or(Ok(Current { handle, device }), |code| {
            Err(Failure::from_code(code))
        })
}

impl Current {
    /// Checks that the `what` of context `owner` may be used now.
    pub fn must_be(self, state: &mut State, owner: Option<Handle>, what: &str) -> Result {
        if owner.is_none_or(|owner| owner == self.handle) {
            return Ok(());
        }
        Err(wrong_context(
            state,
            &format!("the {what} belongs to a context that is not current"),
        ))
    }
}

fn wrong_context(state: &mut State, what: &str) -> Failure {
    if !binding_failed() {
        state.violation(ViolationKind::WrongContext, what);
    }
    INVALID_CONTEXT
}

fn known(state: &mut State, context: Handle) -> Result<&mut Context> {
    require(context != 0).map_err(|_| INVALID_CONTEXT)?;
    state.object(context).map_err(|_| INVALID_CONTEXT)
}

pub(super) fn active(state: &mut State, context: Handle) -> Result<&mut Context> {
    // Another thread may destroy a context that is current here.
    if context == top() && state.objects.was_destroyed(context) {
        return Err(CONTEXT_IS_DESTROYED);
    }
    let context = known(state, context)?;
    if context.id.is_some() {
        Ok(context)
    } else {
        Err(CONTEXT_IS_DESTROYED)
    }
}

fn next_id(state: &mut State, device: usize) -> Result<u64> {
    if let Some(code) = state.lost(device) {
        return Err(Failure::from_code(code));
    }
    let driver = state.driver::<Driver>();
    driver.contexts_started += 1;
    Ok(driver.contexts_started)
}

/// A context that is not yet current.
pub(super) fn start(state: &mut State, device: usize, flags: c_uint) -> Result<Object> {
    let id = Some(next_id(state, device)?);
    Ok(Object::new(
        kind::CONTEXT,
        Context {
            device,
            id,
            flags,
            ..Context::default()
        },
    )
    .on(device))
}

fn create(state: &mut State, out: &Out<Handle>, flags: c_uint, device: CUdevice) -> Result {
    out.check()?;
    require(flags <= 0xFF)?;
    let context = start(state, device::index(state, device)?, flags)?;
    let context = state.create(context);
    push(context).inspect_err(|_| state.reclaim(context))?;
    out.set(context)
}

fn destroy(state: &mut State, context: Handle) -> Result {
    if state
        .object_to_destroy::<Context>(context)
        .map_err(|_| INVALID_CONTEXT)?
        .is_primary
    {
        state.violation(
            ViolationKind::WrongDeallocator,
            "a primary context is released, not destroyed",
        );
        return Err(INVALID_CONTEXT);
    }
    state.check_childless(context);
    deactivate(state, context);
    state.reclaim(context);
    if top() == context {
        pop();
    }
    Ok(())
}

/// Throws away a context's work and everything in it.
fn deactivate(state: &mut State, handle: Handle) {
    let Some(context) = state.objects.data::<Context>(handle) else {
        return;
    };
    let Context {
        device,
        flags,
        is_primary,
        ..
    } = *context;
    let old = std::mem::replace(
        context,
        Context {
            device,
            flags,
            is_primary,
            ..Context::default()
        },
    );
    for queue in old.queues {
        capture::abandon(state, queue);
        state.work.discard(queue);
    }
    // Stream-ordered memory belongs to the device's pool, and outlives the context.
    let children = state.objects.children(handle);
    let pooled: Vec<_> = children
        .filter(|(_, it)| it.kind == kind::STREAM_ORDERED_MEMORY)
        .map(|it| it.0)
        .collect();
    for memory in pooled {
        state.excuse_with(memory, Excuse::DeviceLost);
        if let Some(object) = state.objects.get_mut(memory) {
            object.parent = None;
        }
    }
    state.reclaim_children(handle);
}

pub(super) fn primary(state: &mut State, device: usize) -> &mut Primary {
    if !state.driver::<Driver>().primaries.contains_key(&device) {
        let context = Context {
            device,
            is_primary: true,
            ..Context::default()
        };
        let context = state.create(
            Object::new(kind::PRIMARY_CONTEXT, context)
                .on(device)
                .internal(),
        );
        state.driver::<Driver>().primaries.insert(
            device,
            Primary {
                context,
                retains: Vec::new(),
            },
        );
    }
    state
        .driver::<Driver>()
        .primaries
        .get_mut(&device)
        .expect("just added")
}

/// A `foreign` retain is another library's. It is never released, and is no leak.
pub(super) fn retain(state: &mut State, device: usize, foreign: bool) -> Result<Handle> {
    let context = primary(state, device).context;
    if known(state, context)?.id.is_none() {
        known(state, context)?.id = Some(next_id(state, device)?);
    }
    let mut retain = Object::new(kind::PRIMARY_CONTEXT, ()).on(device);
    (retain.refers_to, retain.internal) = (Some(context), foreign);
    let retain = state.create(retain);
    primary(state, device).retains.push(retain);
    Ok(context)
}

/// The application's retain that a release stands for: one whose release has not failed yet, if any.
fn retain_to_release(state: &mut State, device: usize) -> Option<Handle> {
    let retains = state
        .driver::<Driver>()
        .primaries
        .get(&device)?
        .retains
        .clone();
    let own = retains
        .into_iter()
        .filter_map(|retain| Some((retain, state.objects.get(retain)?)));
    Some(
        own.filter(|(_, it)| !it.internal)
            .max_by_key(|(_, it)| it.excuse.is_none())?
            .0,
    )
}

fn release(state: &mut State, device: usize) -> Result {
    let Some(retain) = retain_to_release(state, device) else {
        state.violation(
            ViolationKind::DoubleFree,
            "the primary context is not retained",
        );
        return Err(INVALID_CONTEXT);
    };
    state.reclaim(retain);
    let Primary { context, retains } = primary(state, device);
    retains.retain(|&other| other != retain);
    if let (context, true) = (*context, retains.is_empty()) {
        state.check_childless(context);
        deactivate(state, context);
    }
    Ok(())
}

fn release_failed(state: &mut State, device: usize) {
    if let Some(retain) = retain_to_release(state, device) {
        state.destructor_failed(retain);
    }
}

pub(super) fn reset(state: &mut State, device: usize) {
    let context = primary(state, device).context;
    deactivate(state, context);
}

/// All the work in a context.
pub(super) fn work(state: &mut State, context: Handle) -> Clock {
    let mut clock = Clock::default();
    if let Some(context) = state.objects.data::<Context>(context) {
        context
            .queues
            .iter()
            .for_each(|&queue| clock.join(&state.work.clock(queue)));
    }
    clock
}

fn synchronize(call: &mut Call, context: Handle) -> Result {
    let context = if context == top() {
        current(call)?
    } else {
        usable(call, context)?
    };
    capture::forbid_in(call, context.handle)?;
    let clock = work(call, context.handle);
    call.wait(&clock, None)?;
    memory_pool::release_over_threshold(call);
    // A fault in the last kernel, or a reset meanwhile, is reported by this call.
    usable(call, context.handle).map(drop)
}

fn wait_failed(state: &mut State, context: Handle) {
    let clock = work(state, context);
    state.wait_failed(&clock);
}

fn enable_peer_access(state: &mut State, peer: Handle) -> Result {
    let context = current(state)?;
    let peer_device = active(state, peer).map_err(|_| INVALID_CONTEXT)?.device;
    if peer == context.handle {
        Err(INVALID_CONTEXT)
    } else if !device::can_access_peer(state, context.device, peer_device) {
        Err(Failure(CUresult::CUDA_ERROR_PEER_ACCESS_UNSUPPORTED))
    } else if !active(state, context.handle)?.peers.insert(peer) {
        Err(Failure(CUresult::CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED))
    } else {
        Ok(())
    }
}
