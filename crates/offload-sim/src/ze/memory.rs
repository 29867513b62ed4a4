//! Device, host and shared memory.

use std::ffi::c_void;

use ze_sys::*;

use super::context::{self, Context};
use super::device::Device;
use super::pointers::{In, Out, Properties, chained};
use super::properties::MAX_STATEFUL_BYTES;
use super::settings::settings;
use super::status::{
    INVALID_ARGUMENT, NULL_POINTER, OUT_OF_DEVICE_MEMORY, Result, known, require, rule, violation,
};
use super::{backing, has, migration};
use crate::ViolationKind;
use crate::engine::globals::GLOBAL;
use crate::engine::memory::{Allocation, Place, Request};
use crate::engine::transfer::Span;
use crate::engine::{Handle, State};
use crate::kind::{DEVICE_MEMORY, PINNED_MEMORY, REGISTERED_MEMORY, SHARED_MEMORY};

const DEVICE_PAGE: u64 = 64 << 10;
const HOST_PAGE: u64 = 4 << 10;

exports! {
    0 fn zeMemAllocDevice(
        context: Handle, desc: In<ze_device_mem_alloc_desc_t>, len: u64, align: u64, device: Handle, out: Out<u64>,
    ) = |call| {
        check_device_desc(&desc, len)?;
        let device = context::device(call, context, device)?;
        allocate(call, DEVICE_MEMORY, context, Some(device), len, align, &out)
    };
    0 fn zeMemAllocHost(context: Handle, desc: In<ze_host_mem_alloc_desc_t>, len: u64, align: u64, out: Out<u64>) = |call| {
        let desc = desc.descriptor()?;
        known("flags", desc.flags, 0xf)?;
        // SAFETY: the API takes a chain of structs.
        unsafe { check_size(desc.pNext, len) }?;
        allocate(call, PINNED_MEMORY, context, None, len, align, &out)
    };
    0 fn zeMemAllocShared(
        context: Handle, device_desc: In<ze_device_mem_alloc_desc_t>, host_desc: In<ze_host_mem_alloc_desc_t>,
        len: u64, align: u64, device: Handle, out: Out<u64>,
    ) = |call| {
        check_device_desc(&device_desc, len)?;
        known("flags", host_desc.descriptor()?.flags, 0xf)?;
        let device = (device != 0).then(|| context::device(call, context, device)).transpose()?;
        allocate(call, SHARED_MEMORY, context, device, len, align, &out)
    };
    0 fn zeMemFree(context: Handle, address: u64) = |call| {
        call.object::<Context>(context)?;
        rule(address != 0, NULL_POINTER, "null cannot be freed")?;
        let &Allocation { handle, owner, .. } =
            call.allocation_to_free(address, &[DEVICE_MEMORY, PINNED_MEMORY, SHARED_MEMORY])?;
        context::must_match(context, owner.unwrap_or(0), "memory")?;
        migration::forget(address);
        call.free(handle);
        Ok(())
    }, else |state| state.free_failed(address);
    0 fn zeMemGetAllocProperties(
        context: Handle, address: u64, out: Properties<ze_memory_allocation_properties_t>, device: Out<Handle>,
    ) = |call| {
        call.object::<Context>(context)?;
        let found = find(call, context, address);
        device.set_if_wanted(found.map_or(0, associated_device));
        out.set(found.map(describe).unwrap_or_default())
    };
    0 fn zeMemGetAddressRange(context: Handle, address: u64, base: Out<u64>, len: Out<u64>) = |call| {
        call.object::<Context>(context)?;
        let found = find(call, context, address).ok_or(INVALID_ARGUMENT)?;
        base.set_if_wanted(found.base);
        len.set_if_wanted(found.len);
        Ok(())
    };
    0 fn zeContextMakeMemoryResident(context: Handle, device: Handle, address: u64, len: u64) =
        |call| check_residency(call, context, device, address, len).and_then(|()| backing::back(call, address));
    // Nothing is ever evicted, so this only checks its arguments.
    0 fn zeContextEvictMemory(context: Handle, device: Handle, address: u64, len: u64) =
        |call| check_residency(call, context, device, address, len);
}

/// # Safety
///
/// `extensions` is null or a chain of structs.
unsafe fn check_size(extensions: *const c_void, len: u64) -> Result {
    // SAFETY: by the contract.
    let relaxed = unsafe { chained::<ze_relaxed_allocation_limits_exp_desc_t>(extensions) };
    require(
        len <= MAX_STATEFUL_BYTES || relaxed.is_some(),
        ze_result_t::ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
    )
}

fn check_device_desc(desc: &In<ze_device_mem_alloc_desc_t>, len: u64) -> Result {
    let desc = desc.descriptor()?;
    // SAFETY: the API takes a chain of structs.
    unsafe { check_size(desc.pNext, len) }?;
    known("flags", desc.flags, 7)?;
    rule(
        desc.ordinal == 0,
        INVALID_ARGUMENT,
        format_args!("the device has no memory {}", desc.ordinal),
    )
}

fn allocate(
    state: &mut State,
    kind: &'static str,
    context: Handle,
    device: Option<Device>,
    len: u64,
    align: u64,
    out: &Out<u64>,
) -> Result {
    state.object::<Context>(context)?;
    out.check()?;
    let (place, page, full) = match kind {
        DEVICE_MEMORY => (Place::Device, DEVICE_PAGE, OUT_OF_DEVICE_MEMORY),
        SHARED_MEMORY if state.config.concurrent_managed_access => {
            (Place::Host, HOST_PAGE, OUT_OF_DEVICE_MEMORY)
        }
        SHARED_MEMORY => (Place::HostWhileIdle, HOST_PAGE, OUT_OF_DEVICE_MEMORY),
        _ => (
            Place::Host,
            HOST_PAGE,
            ze_result_t::ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
        ),
    };
    require(
        (1..=state.config.memory).contains(&len),
        ze_result_t::ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
    )?;
    let is_aligned = align == 0 || align.is_power_of_two() && align <= page;
    require(
        is_aligned,
        ze_result_t::ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT,
    )?;
    let request = Request {
        kind,
        owner: Some(context),
        device: device.map(|it| it.index),
        place,
        len,
    };
    let allocation = backing::allocate(state, request).ok_or(full)?;
    allocation.flags = device.map_or(0, Device::handle);
    out.set(allocation.base)
}

/// The handle that the allocation was made with, which may be a sub-device's.
fn associated_device(allocation: &Allocation) -> Handle {
    match allocation.device {
        Some(index) if allocation.kind == GLOBAL => Device::root(index).handle(),
        _ => allocation.flags,
    }
}

fn describe(allocation: &Allocation) -> ze_memory_allocation_properties_t {
    let (type_, page) = match allocation.kind {
        PINNED_MEMORY => (ze_memory_type_t::ZE_MEMORY_TYPE_HOST, HOST_PAGE),
        SHARED_MEMORY => (ze_memory_type_t::ZE_MEMORY_TYPE_SHARED, HOST_PAGE),
        _ => (ze_memory_type_t::ZE_MEMORY_TYPE_DEVICE, DEVICE_PAGE),
    };
    ze_memory_allocation_properties_t {
        type_,
        id: allocation.handle,
        pageSize: page,
        ..Default::default()
    }
}

fn context_of(state: &State, allocation: &Allocation) -> Option<Handle> {
    match allocation.kind {
        GLOBAL => state.objects.get(allocation.owner?)?.parent,
        _ => allocation.owner,
    }
}

fn find(state: &State, context: Handle, address: u64) -> Option<&Allocation> {
    state
        .memory
        .find(address)
        .filter(|it| context_of(state, it) == Some(context))
}

fn check_residency(
    state: &mut State,
    context: Handle,
    device: Handle,
    address: u64,
    len: u64,
) -> Result {
    let device = context::device(state, context, device)?;
    allocated(state, context, device, address, len).map(drop)
}

/// One end of a copy on `device`. Any memory that the host can reach will do.
pub(super) fn span(
    state: &mut State,
    context: Handle,
    device: Device,
    address: u64,
    len: u64,
) -> Result<Span> {
    rule(address != 0, NULL_POINTER, "an address is null")?;
    let span = state.span(address, len)?;
    if let Some(allocation) = state
        .memory
        .find(address)
        .filter(|it| it.place == Place::Device)
    {
        let home = allocation.device.unwrap_or(device.index);
        context::must_match(
            context,
            context_of(state, allocation).unwrap_or(0),
            "memory",
        )?;
        let what = format!(
            "device {} cannot access the memory of device {home}",
            device.index
        );
        rule(device.can_access(state, home), INVALID_ARGUMENT, what)?;
    }
    Ok(span)
}

/// As [`span`], for a command that takes only the context's own allocations, or imports.
pub(super) fn allocated(
    state: &mut State,
    context: Handle,
    device: Device,
    address: u64,
    len: u64,
) -> Result<Span> {
    let span = span(state, context, device, address, len)?;
    let allocation = state.memory.find(address);
    rule(
        allocation.is_some(),
        INVALID_ARGUMENT,
        format_args!("{address:#x} is not from a Level Zero allocator"),
    )?;
    if let Some(allocation) = allocation.filter(|it| it.kind != REGISTERED_MEMORY) {
        let owner = context_of(state, allocation).unwrap_or(0);
        context::must_match(context, owner, "memory")?;
    }
    Ok(span)
}

/// Checks the value of a kernel's pointer argument. Intel's driver looks it up among its allocations,
/// and finds neither zero nor the address just past one. A new one does not look among its imports,
/// and gives the kernel the host's address.
pub(super) fn check_argument(state: &mut State, address: u64) -> Result {
    let takes_imports = !has(state, 4) || settings(state).system_memory;
    if let Some(allocation) = state.memory.find(address) {
        return rule(
            takes_imports || allocation.kind != REGISTERED_MEMORY,
            INVALID_ARGUMENT,
            "a kernel cannot reach imported memory at the host's address",
        );
    }
    let kind =
        match state.memory.was_freed(address) && state.memory.find_with_end(address).is_none() {
            true => ViolationKind::UseAfterFree,
            false => ViolationKind::Misuse,
        };
    let what = format!("the argument {address:#x} is in no allocation");
    Err(violation(kind, INVALID_ARGUMENT, what))
}

/// Whether the host can read `address`.
pub(super) fn is_on_host(address: u64) -> bool {
    address != 0 && !crate::engine::memory::Memory::is_device_address(address)
}
