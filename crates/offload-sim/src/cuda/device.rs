//! Devices, whose limits are those of compute capability 8.6.

use std::ffi::{c_char, c_int};

use cuda_sys::{CUdevice, CUdevice_attribute as Attribute, CUresult};

use super::entry::{Failure, INVALID_VALUE, Out, Result, require};
use crate::engine::State;

pub(super) const MULTIPROCESSORS: u32 = 4;
pub(super) const WARP: u32 = 32;
pub(super) const MAX_THREADS_PER_BLOCK: u32 = 1024;
pub(super) const MAX_THREADS_PER_MULTIPROCESSOR: u32 = 1536;
pub(super) const MAX_BLOCKS_PER_MULTIPROCESSOR: u32 = 16;
pub(super) const MAX_BLOCK: [u32; 3] = [1024, 1024, 64];
pub(super) const MAX_GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
/// The most blocks in a cluster of portable size.
pub(super) const MAX_CLUSTER: u32 = 8;
pub(super) const MAX_PITCH: u32 = i32::MAX as u32;
pub(super) const TEXTURE_ALIGNMENT: u32 = 512;
pub(super) const SHARED_PER_BLOCK: u32 = 48 << 10;
pub(super) const SHARED_PER_BLOCK_OPT_IN: u32 = 99 << 10;
pub(super) const SHARED_PER_MULTIPROCESSOR: u32 = 100 << 10;
pub(super) const SHARED_RESERVED_PER_BLOCK: u32 = 1 << 10;

exports! {
    2000 fn cuDeviceGetCount(out: Out<c_int>) = |call| out.set(call.config.devices as c_int);
    2000 fn cuDeviceGet(out: Out<CUdevice>, ordinal: c_int) = |call| index(call, ordinal).and_then(|_| out.set(ordinal));
    2000 fn cuDeviceGetName(name: *mut c_char, len: c_int, device: CUdevice) = |call| {
        let text = format!("Simulated CUDA device {}", index(call, device)?);
        // SAFETY: the API takes a buffer of `len` bytes.
        unsafe { write_name(&text, name, len) }
    };
    4010 fn cuDeviceGetPCIBusId(id: *mut c_char, len: c_int, device: CUdevice) = |call| {
        let text = format!("0000:{:02X}:00.0", index(call, device)? + 1);
        // SAFETY: the API takes a buffer of `len` bytes.
        unsafe { write_name(&text, id, len) }
    };
    9020 fn cuDeviceGetUuid(out: Out<[u8; 16]>, device: CUdevice) = |call| out.set(uuid(index(call, device)?));
    11040 fn cuDeviceGetUuid_v2(out: Out<[u8; 16]>, device: CUdevice) = |call| out.set(uuid(index(call, device)?));
    3020 fn cuDeviceTotalMem_v2(out: Out<u64>, device: CUdevice) =
        |call| index(call, device).and_then(|_| out.set(call.config.memory));
    2000 fn cuDeviceGetAttribute(out: Out<c_int>, which: Attribute, device: CUdevice) [out.check()] =
        |call| index(call, device).and_then(|device| out.set(attribute(call, device, which)? as c_int));
    4000 fn cuDeviceCanAccessPeer(out: Out<c_int>, device: CUdevice, peer: CUdevice) =
        |call| out.set(can_access_peer(call, index(call, device)?, index(call, peer)?).into());
}

pub(super) fn index(state: &State, device: CUdevice) -> Result<usize> {
    let index = usize::try_from(device)
        .ok()
        .filter(|&index| index < state.config.devices);
    index.ok_or(Failure(CUresult::CUDA_ERROR_INVALID_DEVICE))
}

pub(super) fn can_access_peer(state: &State, device: usize, peer: usize) -> bool {
    state.config.peer_access && device != peer
}

pub(super) fn compute_capability(state: &mut State) -> (u32, u32) {
    let chosen = state.driver::<super::Driver>().compute_capability;
    chosen.unwrap_or((8, 6))
}

pub(super) fn has_clusters(state: &mut State) -> bool {
    compute_capability(state) >= (9, 0)
}

fn uuid(device: usize) -> [u8; 16] {
    let mut uuid = *b"offload-sim-cuda";
    uuid[15] = device as u8;
    uuid
}

/// # Safety
///
/// As for [`write_text`].
unsafe fn write_name(text: &str, buffer: *mut c_char, len: c_int) -> Result {
    require(!buffer.is_null() && len > 0)?;
    // SAFETY: by the contract.
    unsafe { write_text(text, buffer, len as usize) };
    Ok(())
}

/// Writes as much of `text` as fits before a NUL, and gives how much that was.
///
/// # Safety
///
/// `buffer` must be null or have room for `len` bytes.
pub(super) unsafe fn write_text(text: &str, buffer: *mut c_char, len: usize) -> usize {
    let Some(room) = len.checked_sub(1).filter(|_| !buffer.is_null()) else {
        return 0;
    };
    let written = text.len().min(room);
    // SAFETY: `written + 1` is at most `len`.
    unsafe {
        buffer.copy_from(text.as_ptr().cast(), written);
        buffer.add(written).write(0);
    }
    written
}

/// One more than the last attribute that a driver of this version knows.
fn attribute_count(version: u32) -> u32 {
    match version {
        ..11080 => Attribute::CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH.0,
        11080..12000 => Attribute::CU_DEVICE_ATTRIBUTE_IPC_EVENT_SUPPORTED.0,
        _ => Attribute::CU_DEVICE_ATTRIBUTE_MAX.0,
    }
}

fn attribute(state: &mut State, device: usize, which: Attribute) -> Result<u32> {
    if !(1..attribute_count(super::version(state))).contains(&which.0) {
        return Err(INVALID_VALUE);
    }
    Ok(match which {
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK => MAX_THREADS_PER_BLOCK,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X => MAX_BLOCK[0],
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y => MAX_BLOCK[1],
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z => MAX_BLOCK[2],
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X => MAX_GRID[0],
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y => MAX_GRID[1],
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z => MAX_GRID[2],
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK => SHARED_PER_BLOCK,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN => SHARED_PER_BLOCK_OPT_IN,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_MULTIPROCESSOR => {
            SHARED_PER_MULTIPROCESSOR
        }
        Attribute::CU_DEVICE_ATTRIBUTE_RESERVED_SHARED_MEMORY_PER_BLOCK => {
            SHARED_RESERVED_PER_BLOCK
        }
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR => {
            MAX_THREADS_PER_MULTIPROCESSOR
        }
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCKS_PER_MULTIPROCESSOR => {
            MAX_BLOCKS_PER_MULTIPROCESSOR
        }
        Attribute::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT => MULTIPROCESSORS,
        Attribute::CU_DEVICE_ATTRIBUTE_WARP_SIZE => WARP,
        Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR => compute_capability(state).0,
        Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR => compute_capability(state).1,
        Attribute::CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH => has_clusters(state).into(),
        Attribute::CU_DEVICE_ATTRIBUTE_TOTAL_CONSTANT_MEMORY
        | Attribute::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK
        | Attribute::CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_MULTIPROCESSOR => 64 << 10,
        Attribute::CU_DEVICE_ATTRIBUTE_MAX_PITCH => MAX_PITCH,
        Attribute::CU_DEVICE_ATTRIBUTE_CLOCK_RATE => 1_500_000,
        Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE => 7_000_000,
        Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH => 128,
        Attribute::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE => 2 << 20,
        Attribute::CU_DEVICE_ATTRIBUTE_TEXTURE_ALIGNMENT => TEXTURE_ALIGNMENT,
        Attribute::CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT => 2,
        Attribute::CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO => 64,
        Attribute::CU_DEVICE_ATTRIBUTE_PCI_BUS_ID => device as u32 + 1,
        Attribute::CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS => {
            state.config.concurrent_managed_access.into()
        }
        Attribute::CU_DEVICE_ATTRIBUTE_GPU_OVERLAP
        | Attribute::CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY
        | Attribute::CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS
        | Attribute::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH
        | Attribute::CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING
        | Attribute::CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED
        | Attribute::CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED
        | Attribute::CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED
        | Attribute::CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY
        | Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_PREEMPTION_SUPPORTED
        | Attribute::CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM
        | Attribute::CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED
        | Attribute::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED => 1,
        // The rest are features that are not simulated.
        _ => 0,
    })
}
