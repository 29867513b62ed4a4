//! Questions about an address, and hints for managed memory.

use std::ffi::{c_int, c_uint, c_void};

use cuda_sys::{
    CU_DEVICE_CPU, CUdevice, CUdeviceptr, CUmemLocation, CUmemLocationType, CUmemorytype,
    CUpointer_attribute as Attribute, CUresult,
};

use super::entry::{Failure, INVALID_VALUE, Out, Result, require};
use super::{context, device, stream};
use crate::engine::kernels::array;
use crate::engine::memory::Allocation;
use crate::engine::transfer::Span;
use crate::engine::{Call, Handle, Op, State};
use crate::kind::{PINNED_MEMORY, REGISTERED_MEMORY, SHARED_MEMORY, STREAM_ORDERED_MEMORY};

exports! {
    3020 fn cuMemHostGetDevicePointer_v2(out: Out<CUdeviceptr>, address: u64, flags: c_uint) =
        |call| require(flags == 0).and_then(|()| page_locked(call, address)).and_then(|_| out.set(address));
    2030 fn cuMemHostGetFlags(out: Out<c_uint>, address: u64) [out.check()] =
        |call| out.set(page_locked(call, address)?.flags as c_uint);
    3020 fn cuMemGetAddressRange_v2(base: Out<CUdeviceptr>, len: Out<u64>, address: CUdeviceptr) = |call| {
        context::current(call)?;
        let allocation = call.memory.find(address).ok_or(Failure(CUresult::CUDA_ERROR_NOT_FOUND))?;
        base.set_if_wanted(allocation.base);
        len.set_if_wanted(allocation.len);
        Ok(())
    };
    4000 fn cuPointerGetAttribute(data: *mut c_void, which: Attribute, address: CUdeviceptr) = |call| {
        let allocation = call.memory.find(address).ok_or(INVALID_VALUE)?;
        require(which != Attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER || allocation.block.host_address().is_some())?;
        // SAFETY: the API takes room for the attribute's type.
        unsafe { write_attribute(data, which, Some(allocation), address) }
    };
    7000 fn cuPointerGetAttributes(count: c_uint, which: *const Attribute, data: *const *mut c_void, address: CUdeviceptr) =
        |call| {
            require(!which.is_null() && !data.is_null())?;
            // SAFETY: the API takes `count` attributes, and room for each one's type.
            unsafe {
                let mut wanted = array(which, count as usize).iter().zip(array(data, count as usize));
                wanted.try_for_each(|(&which, &data)| write_attribute(data, which, call.memory.find(address), address))
            }
        };

    8000 fn cuMemPrefetchAsync(address: CUdeviceptr, len: u64, to: CUdevice, stream: Handle) =
        |call| prefetch(call, address, len, to, stream);
    12020 fn cuMemPrefetchAsync_v2(address: CUdeviceptr, len: u64, to: CUmemLocation, flags: c_uint, stream: Handle)
        [located(to).map(drop)] =
        |call| require(flags == 0).and_then(|()| prefetch(call, address, len, located(to)?, stream));
    8000 fn cuMemAdvise(address: CUdeviceptr, len: u64, advice: c_uint, _device: CUdevice) =
        |call| advise(call, address, len, advice);
    12020 fn cuMemAdvise_v2(address: CUdeviceptr, len: u64, advice: c_uint, location: CUmemLocation)
        [located(location).and(require(advice != 0))] =
        |call| advise(call, address, len, advice);
}

pub(super) fn is_page_locked(allocation: &Allocation) -> bool {
    matches!(allocation.kind, PINNED_MEMORY | REGISTERED_MEMORY)
}

fn page_locked(state: &mut State, address: u64) -> Result<&Allocation> {
    context::current(state)?;
    state
        .memory
        .find(address)
        .filter(|it| is_page_locked(it))
        .ok_or(INVALID_VALUE)
}

/// With no allocation, every attribute is zero.
///
/// # Safety
///
/// `data` must be null or have room for the attribute's type.
unsafe fn write_attribute(
    data: *mut c_void,
    which: Attribute,
    allocation: Option<&Allocation>,
    address: u64,
) -> Result {
    require(!data.is_null())?;
    let get = |read: &dyn Fn(&Allocation) -> u64| allocation.map_or(0, read);
    let (value, is_wide) = match which {
        Attribute::CU_POINTER_ATTRIBUTE_CONTEXT => (
            get(&|it| {
                it.owner
                    .filter(|_| it.kind != STREAM_ORDERED_MEMORY)
                    .unwrap_or(0)
            }),
            true,
        ),
        Attribute::CU_POINTER_ATTRIBUTE_DEVICE_POINTER => (get(&|_| address), true),
        Attribute::CU_POINTER_ATTRIBUTE_HOST_POINTER => (
            get(&|it| it.block.host_address().map_or(0, |_| address)),
            true,
        ),
        Attribute::CU_POINTER_ATTRIBUTE_BUFFER_ID => (get(&|it| it.handle), true),
        Attribute::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => (get(&|it| it.base), true),
        Attribute::CU_POINTER_ATTRIBUTE_RANGE_SIZE => (get(&|it| it.len), true),
        Attribute::CU_POINTER_ATTRIBUTE_MEMORY_TYPE => (get(&|it| memory_type(it).0.into()), false),
        Attribute::CU_POINTER_ATTRIBUTE_IS_MANAGED => {
            (get(&|it| (it.kind == SHARED_MEMORY).into()), false)
        }
        Attribute::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => {
            (get(&|it| it.device.unwrap_or(0) as u64), false)
        }
        Attribute::CU_POINTER_ATTRIBUTE_MAPPED => (get(&|_| 1), false),
        _ => return Err(INVALID_VALUE),
    };
    // SAFETY: by the contract.
    unsafe {
        if is_wide {
            data.cast::<u64>().write_unaligned(value)
        } else {
            data.cast::<c_int>().write_unaligned(value as c_int)
        }
    }
    Ok(())
}

fn memory_type(allocation: &Allocation) -> CUmemorytype {
    if is_page_locked(allocation) {
        CUmemorytype::CU_MEMORYTYPE_HOST
    } else {
        CUmemorytype::CU_MEMORYTYPE_DEVICE
    }
}

fn located(location: CUmemLocation) -> Result<CUdevice> {
    match location.type_ {
        CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE if location.id >= 0 => Ok(location.id),
        CUmemLocationType::CU_MEM_LOCATION_TYPE_HOST => Ok(CU_DEVICE_CPU),
        _ => Err(INVALID_VALUE),
    }
}

fn managed(state: &mut State, address: u64, len: u64) -> Result<Handle> {
    require(len > 0 && matches!(state.span(address, len), Ok(Span::Allocated { .. })))?;
    state
        .memory
        .find(address)
        .filter(|it| it.kind == SHARED_MEMORY)
        .map(|it| it.handle)
        .ok_or(INVALID_VALUE)
}

fn prefetch(call: &mut Call, address: u64, len: u64, to: CUdevice, stream: Handle) -> Result {
    let stream = stream::resolve(call, stream)?;
    let memory = managed(call, address, len)?;
    if to != CU_DEVICE_CPU {
        device::index(call, to)?;
    }
    if !call.config.concurrent_managed_access {
        return Err(Failure(CUresult::CUDA_ERROR_INVALID_DEVICE));
    }
    stream.submit(call, |state, queue| {
        let point = state.work.push(queue, Op::Effect(Box::new(|_| {})));
        state.mark_used(memory, point);
        Ok(())
    })
}

fn advise(state: &mut State, address: u64, len: u64, advice: c_uint) -> Result {
    context::current(state)?;
    require((1..=6).contains(&advice))?;
    managed(state, address, len).map(drop)
}
