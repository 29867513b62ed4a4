//! Functions that are not simulated, but without which LLVM's liboffload refuses a driver.
//!
//! The header lets each of them answer `CUDA_ERROR_NOT_SUPPORTED`, and the devices report no
//! virtual memory management.

use std::ffi::{c_uint, c_void};

use cuda_sys::{CUdeviceptr, CUresult, CUstreamCallback};

use super::entry::{Failure, Out, Result, require};
use crate::engine::Handle;

const REFUSED: Result = Err(Failure(CUresult::CUDA_ERROR_NOT_SUPPORTED));

exports! {
    5000 fn cuStreamAddCallback(_stream: Handle, callback: CUstreamCallback, _user: *mut c_void, _flags: c_uint)
        [require(callback.is_some())] = |_| REFUSED;

    10020 fn cuMemGetAllocationGranularity(_out: Out<usize>, _properties: *const c_void, _option: c_uint) = |_| REFUSED;
    10020 fn cuMemAddressReserve(_out: Out<CUdeviceptr>, _len: usize, _alignment: usize, _at: CUdeviceptr, _flags: u64) =
        |_| REFUSED;
    10020 fn cuMemAddressFree(_address: CUdeviceptr, _len: usize) = |_| REFUSED;
    10020 fn cuMemCreate(_out: Out<u64>, _len: usize, _properties: *const c_void, _flags: u64) = |_| REFUSED;
    10020 fn cuMemRelease(_memory: u64) = |_| REFUSED;
    10020 fn cuMemMap(_address: CUdeviceptr, _len: usize, _offset: usize, _memory: u64, _flags: u64) = |_| REFUSED;
    10020 fn cuMemUnmap(_address: CUdeviceptr, _len: usize) = |_| REFUSED;
    10020 fn cuMemSetAccess(_address: CUdeviceptr, _len: usize, _access: *const c_void, _count: usize) = |_| REFUSED;
}
