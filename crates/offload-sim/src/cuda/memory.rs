//! Allocating and freeing each kind of memory.

use std::ffi::c_uint;
use std::ptr::NonNull;

use cuda_sys::{CUdeviceptr, CUresult};

use super::context::{self, Current};
use super::entry::{Failure, INVALID_VALUE, OUT_OF_MEMORY, Out, Result, require};
use super::{block_on, capture, memory_pool, stream};
use crate::engine::memory::{Allocation, Memory, Place, Request};
use crate::engine::{Call, Handle, Op, State};
use crate::kind::{
    DEVICE_MEMORY, PINNED_MEMORY, REGISTERED_MEMORY, SHARED_MEMORY, STREAM_ORDERED_MEMORY,
};

exports! {
    2000 fn cuMemGetInfo(free: Out<c_uint>, total: Out<c_uint>) =
        |call| report_usage(call, [&free, &total], |bytes| bytes.try_into().unwrap_or(c_uint::MAX));
    3020 fn cuMemGetInfo_v2(free: Out<u64>, total: Out<u64>) = |call| report_usage(call, [&free, &total], |bytes| bytes);

    3020 fn cuMemAlloc_v2(out: Out<CUdeviceptr>, len: u64) =
        |call| allocate(call, &out, DEVICE_MEMORY, Place::Device, len).map(drop);
    6000 fn cuMemAllocManaged(out: Out<CUdeviceptr>, len: u64, flags: c_uint) [out.check().and(require(len > 0 && flags != 0))] = |call| {
        const ATTACH_GLOBAL: c_uint = 1;
        const ATTACH_HOST: c_uint = 2;
        require(matches!(flags, ATTACH_GLOBAL | ATTACH_HOST))?;
        let exclusive = flags == ATTACH_GLOBAL && !call.config.concurrent_managed_access;
        allocate(call, &out, SHARED_MEMORY, if exclusive { Place::HostWhileIdle } else { Place::Host }, len).map(drop)
    };
    3020 fn cuMemFree_v2(address: CUdeviceptr) =
        |call| free(call, address, &[DEVICE_MEMORY, SHARED_MEMORY, STREAM_ORDERED_MEMORY]),
        else |state| state.free_failed(address);

    11020 fn cuMemAllocAsync(out: Out<CUdeviceptr>, len: u64, stream: Handle) = |call| allocate_on(call, &out, len, None, stream);
    11020 fn cuMemAllocFromPoolAsync(out: Out<CUdeviceptr>, len: u64, pool: Handle, stream: Handle) =
        |call| allocate_on(call, &out, len, Some(pool), stream);
    11020 fn cuMemFreeAsync(address: CUdeviceptr, stream: Handle) = |call| free_on(call, address, stream),
        else |state| state.free_failed(address);

    3020 fn cuMemAllocHost_v2(out: Out<u64>, len: u64) = |call| allocate(call, &out, PINNED_MEMORY, Place::Host, len).map(drop);
    2020 fn cuMemHostAlloc(out: Out<u64>, len: u64, flags: c_uint) = |call| {
        require(flags < 8)?;
        allocate(call, &out, PINNED_MEMORY, Place::Host, len).map(|allocation| allocation.flags = flags.into())
    };
    2000 fn cuMemFreeHost(address: u64) = |call| free(call, address, &[PINNED_MEMORY]),
        else |state| state.free_failed(address);

    6050 fn cuMemHostRegister_v2(data: *mut u8, len: u64, flags: c_uint) = |call| {
        // SAFETY: the API takes memory that stays valid until it is unregistered.
        unsafe { register(call, data, len, flags) }
    };
    4000 fn cuMemHostUnregister(address: u64) = |call| {
        free(call, address, &[REGISTERED_MEMORY]).map_err(|failure| match failure {
            INVALID_VALUE => Failure(CUresult::CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED),
            other => other,
        })
    }, else |state| state.free_failed(address);
}

fn report_usage<T>(state: &mut State, [free, total]: [&Out<T>; 2], narrow: fn(u64) -> T) -> Result {
    let device = context::current(state)?.device;
    let used = state.memory.used(device);
    free.set_if_wanted(narrow(state.config.memory.saturating_sub(used)));
    total.set_if_wanted(narrow(state.config.memory));
    Ok(())
}

fn request(context: Current, kind: &'static str, place: Place, len: u64) -> Request {
    Request {
        kind,
        owner: Some(context.handle),
        device: Some(context.device),
        place,
        len,
    }
}

fn allocate<'a>(
    state: &'a mut State,
    out: &Out<u64>,
    kind: &'static str,
    place: Place,
    len: u64,
) -> Result<&'a mut Allocation> {
    let context = context::current(state)?;
    out.check()?;
    require(len > 0)?;
    let allocation = state
        .allocate(request(context, kind, place, len))
        .ok_or(OUT_OF_MEMORY)?;
    out.set(allocation.base)?;
    Ok(allocation)
}

/// A real driver would capture allocation and free nodes, which are not simulated.
fn uncaptured(state: &mut State, stream: Handle) -> Result<stream::Stream> {
    let stream = stream::resolve(state, stream)?;
    if capture::is_open_on(state, stream) {
        return Err(Failure(CUresult::CUDA_ERROR_NOT_SUPPORTED));
    }
    Ok(stream)
}

fn allocate_on(
    call: &mut Call,
    out: &Out<u64>,
    len: u64,
    pool: Option<Handle>,
    stream: Handle,
) -> Result {
    let stream = uncaptured(call, stream)?;
    let pool = pool.unwrap_or_else(|| memory_pool::default_of(call, stream.context.device));
    let device = Some(memory_pool::resolve(call, pool)?.device);
    out.check()?;
    require(len > 0)?;
    stream.submit(call, |state, queue| {
        let request = Request {
            device,
            ..request(stream.context, STREAM_ORDERED_MEMORY, Place::Device, len)
        };
        let &mut Allocation { handle, base, .. } = state.allocate(request).ok_or(OUT_OF_MEMORY)?;
        out.set(base)?;
        memory_pool::count_allocation(state, pool, base, len)?;
        let point = state.work.push(queue, Op::Effect(Box::new(|_| {})));
        state.mark_used(handle, point);
        state.memory.at(base).ok_or(INVALID_VALUE)?.born = Some(point);
        Ok(())
    })
}

/// The ledger's entry for the allocation at `address`, if the current context may free it.
fn to_free(state: &mut State, address: u64, kinds: &[&str]) -> Result<Handle> {
    let context = context::current(state)?;
    let &Allocation {
        handle,
        owner,
        kind,
        ..
    } = state
        .allocation_to_free(address, kinds)
        .map_err(|_| INVALID_VALUE)?;
    // Stream-ordered memory belongs to no context.
    context.must_be(state, owner.filter(|_| kind != STREAM_ORDERED_MEMORY), kind)?;
    Ok(handle)
}

/// The driver waits for the whole context first, except with stream-ordered memory. The header does
/// not promise that, so freeing what is in use is still a violation.
fn free(call: &mut Call, address: u64, kinds: &[&str]) -> Result {
    if address == 0 && kinds != [REGISTERED_MEMORY] {
        return context::current(call).map(drop);
    }
    if call
        .memory
        .find(address)
        .is_some_and(|it| it.kind != STREAM_ORDERED_MEMORY)
    {
        let context = context::current(call)?.handle;
        let work = context::work(call, context);
        block_on(call, &work);
    }
    to_free(call, address, kinds).map(|handle| call.free(handle))?;
    memory_pool::count_free(call, address);
    Ok(())
}

fn free_on(call: &mut Call, address: u64, stream: Handle) -> Result {
    uncaptured(call, stream)?.submit(call, |state, queue| {
        to_free(state, address, &[STREAM_ORDERED_MEMORY]).map(|_| state.free_on(queue, address))?;
        let count = move |state: &mut State| memory_pool::count_free(state, address);
        state.work.push(queue, Op::Effect(Box::new(count)));
        Ok(())
    })
}

/// # Safety
///
/// `data` must be null, or valid for `len` bytes until it is unregistered.
unsafe fn register(state: &mut State, data: *mut u8, len: u64, flags: c_uint) -> Result {
    let context = context::current(state)?;
    let (start, data) = (data as u64, NonNull::new(data).ok_or(INVALID_VALUE)?);
    let end = start.checked_add(len).ok_or(INVALID_VALUE)?;
    require(len > 0 && flags < 16 && !Memory::is_device_address(start))?;
    if state.memory.overlaps(start..end) {
        require(
            state
                .memory
                .find(start)
                .is_none_or(|it| it.kind == REGISTERED_MEMORY),
        )?;
        return Err(Failure(CUresult::CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED));
    }
    // SAFETY: by the contract, and the range overlaps no allocation.
    unsafe { state.adopt(request(context, REGISTERED_MEMORY, Place::Host, len), data) }.flags =
        flags.into();
    Ok(())
}
