//! The calls that a driver with no device can be asked: every function, and the misuse of each.

use std::ffi::c_void;
use std::mem::zeroed;
use std::ptr::null_mut;

use cuda_sys::*;

use crate::client::PTX;

/// Room for what a call writes.
pub struct Outputs {
    slots: Box<[[u64; 32]; 4]>,
    used: usize,
}

impl Outputs {
    const UNTOUCHED: u64 = 0xABAB_ABAB_ABAB_ABAB;

    pub fn new() -> Self {
        Self {
            slots: Box::new([[Self::UNTOUCHED; 32]; 4]),
            used: 0,
        }
    }

    fn out<T>(&mut self) -> *mut T {
        self.used += 1;
        (&raw mut self.slots[self.used - 1]).cast()
    }

    /// What became of each output.
    pub fn states(&self) -> impl Iterator<Item = &'static str> {
        self.slots[..self.used].iter().map(|slot| match slot[0] {
            Self::UNTOUCHED => "untouched",
            written if written as u32 == 0 => "zero",
            _ => "set",
        })
    }
}

/// One call as it is written, which can also be made with any one argument zero.
pub struct Probe {
    pub function: &'static str,
    pub arguments: &'static [&'static str],
    pub call: unsafe fn(&Api, Option<usize>, &mut Outputs) -> CUresult,
}

/// `$out` names the outputs in the arguments.
macro_rules! probes {
    ($out:ident; $($function:ident($($argument:expr),*))*) => {
        &[$(Probe {
            function: stringify!($function),
            arguments: &[$(stringify!($argument)),*],
            #[allow(unused, reason = "not every function has arguments, or outputs")]
            call: |api, zero, $out| {
                let mut positions = 0..;
                let function = api.$function.expect(stringify!($function));
                // SAFETY: zero is a value of every parameter's type. The caller is ready for a crash.
                unsafe { function($(if positions.next() == zero { zeroed() } else { $argument }),*) }
            },
        }),*]
    };
}

/// No handle can be had without a device.
const fn none<T>() -> *mut T {
    null_mut()
}

/// Memory that no call gets as far as using.
const ADDRESS: u64 = 1 << 20;
const HOST: *mut c_void = std::ptr::without_provenance_mut(ADDRESS as usize);
const IMAGE: *const c_void = PTX.as_ptr().cast();
const ON_HOST: CUmemLocation = CUmemLocation {
    type_: CUmemLocationType::CU_MEM_LOCATION_TYPE_HOST,
    id: 0,
};

unsafe extern "C" fn host_function(_: *mut c_void) {}
unsafe extern "C" fn callback(_: CUstream, _: CUresult, _: *mut c_void) {}

#[rustfmt::skip]
pub const PROBES: &[Probe] = probes! { o;
    cuDriverGetVersion(o.out())
    cuGetErrorName(CUresult(100), o.out())
    cuGetErrorName(CUresult(999), o.out())
    cuGetErrorName(CUresult(12345), o.out())
    cuGetErrorName(CUresult(u32::MAX), o.out())
    cuGetErrorString(CUresult(100), o.out())
    cuGetErrorString(CUresult(12345), o.out())

    cuGetProcAddress(c"cuInit".as_ptr(), o.out(), 13000, 1)
    cuGetProcAddress(c"cuNothing".as_ptr(), o.out(), 13000, 0)
    cuGetProcAddress(c"cuCtxGetId".as_ptr(), o.out(), 11040, 0)
    cuGetProcAddress(c"cuInit".as_ptr(), o.out(), 99000, 0)
    cuGetProcAddress_v2(c"cuInit".as_ptr(), o.out(), 13000, 2, o.out())
    cuGetProcAddress_v2(c"cuNothing".as_ptr(), o.out(), 13000, 0, o.out())
    cuGetProcAddress_v2(c"".as_ptr(), o.out(), 13000, 0, o.out())
    cuGetProcAddress_v2(c"\xff".as_ptr(), o.out(), 13000, 0, o.out())
    cuGetProcAddress_v2(c"cuMemAlloc_v2".as_ptr(), o.out(), 13000, 0, o.out())
    cuGetProcAddress_v2(c"cuMemAlloc".as_ptr(), o.out(), 2000, 0, o.out())
    cuGetProcAddress_v2(c"cuCtxGetId".as_ptr(), o.out(), 11040, 0, o.out())
    cuGetProcAddress_v2(c"cuLaunchKernelEx".as_ptr(), o.out(), 11060, 0, o.out())
    cuGetProcAddress_v2(c"cuInit".as_ptr(), o.out(), 99000, 0, o.out())
    cuGetProcAddress_v2(c"cuInit".as_ptr(), o.out(), -1, 0, o.out())
    cuGetProcAddress_v2(c"cuInit".as_ptr(), o.out(), 13000, 3, o.out())
    cuGetProcAddress_v2(c"cuInit".as_ptr(), o.out(), 13000, 4, o.out())

    cuDeviceGetCount(o.out())
    cuDeviceGet(o.out(), -1)
    cuDeviceGetName(o.out(), 64, 0)
    cuDeviceGetPCIBusId(o.out(), 64, 0)
    cuDeviceGetUuid(o.out(), 0)
    cuDeviceGetUuid_v2(o.out(), 0)
    cuDeviceTotalMem_v2(o.out(), 0)
    cuDeviceGetAttribute(o.out(), CUdevice_attribute(1), 0)
    cuDeviceCanAccessPeer(o.out(), 0, 1)

    cuDevicePrimaryCtxRetain(o.out(), 0)
    cuDevicePrimaryCtxRelease_v2(0)
    cuDevicePrimaryCtxReset_v2(0)
    cuDevicePrimaryCtxSetFlags_v2(0, 4)
    cuDevicePrimaryCtxGetState(0, o.out(), o.out())
    cuCtxCreate_v2(o.out(), 4, 0)
    cuCtxCreate_v3(o.out(), none(), 0, 4, 0)
    cuCtxCreate_v4(o.out(), none(), 4, 0)
    cuCtxDestroy_v2(none())
    cuCtxGetCurrent(o.out())
    cuCtxSetCurrent(none())
    cuCtxPushCurrent_v2(none())
    cuCtxPopCurrent_v2(o.out())
    cuCtxGetDevice(o.out())
    cuCtxGetDevice_v2(o.out(), none())
    cuCtxGetId(none(), o.out())
    cuCtxGetFlags(o.out())
    cuCtxGetApiVersion(none(), o.out())
    cuCtxGetStreamPriorityRange(o.out(), o.out())
    cuCtxGetLimit(o.out(), CUlimit(1))
    cuCtxSetLimit(CUlimit(1), 4096)
    cuCtxSynchronize()
    cuCtxSynchronize_v2(none())
    cuCtxEnablePeerAccess(none(), 1)
    cuCtxDisablePeerAccess(none())

    cuStreamCreate(o.out(), 1)
    cuStreamCreateWithPriority(o.out(), 1, -1)
    cuStreamDestroy_v2(none())
    cuStreamGetPriority(none(), o.out())
    cuStreamGetFlags(none(), o.out())
    cuStreamGetCtx(none(), o.out())
    cuStreamGetDevice(none(), o.out())
    cuStreamSynchronize(CU_STREAM_PER_THREAD)
    cuStreamQuery(CU_STREAM_LEGACY)
    cuStreamWaitEvent(none(), none(), 0)
    cuStreamAddCallback(none(), Some(callback), HOST, 0)
    cuLaunchHostFunc(none(), Some(host_function), HOST)
    cuEventCreate(o.out(), 2)
    cuEventDestroy_v2(none())
    cuEventRecord(none(), none())
    cuEventRecordWithFlags(none(), none(), 1)
    cuEventSynchronize(none())
    cuEventQuery(none())
    cuEventElapsedTime(o.out(), none(), none())
    cuEventElapsedTime_v2(o.out(), none(), none())

    cuMemGetInfo_v2(o.out(), o.out())
    cuMemAlloc_v2(o.out(), 4)
    cuMemAllocManaged(o.out(), 4, 1)
    cuMemFree_v2(ADDRESS)
    cuMemAllocAsync(o.out(), 4, none())
    cuMemFreeAsync(ADDRESS, none())
    cuMemAllocFromPoolAsync(o.out(), 4, none(), none())
    cuDeviceGetDefaultMemPool(o.out(), 0)
    cuMemPoolCreate(o.out(), &Default::default())
    cuMemPoolTrimTo(none(), 4)
    cuMemPoolGetAttribute(none(), CUmemPool_attribute(4), o.out())
    cuMemPoolSetAttribute(none(), CUmemPool_attribute(4), o.out())
    cuMemPoolDestroy(none())
    cuMemAllocHost_v2(o.out(), 4)
    cuMemHostAlloc(o.out(), 4, 3)
    cuMemFreeHost(HOST)
    cuMemHostRegister_v2(o.out(), 4, 3)
    cuMemHostUnregister(HOST)
    cuMemHostGetDevicePointer_v2(o.out(), HOST, 0)
    cuMemHostGetFlags(o.out(), HOST)
    cuMemGetAddressRange_v2(o.out(), o.out(), ADDRESS)
    cuPointerGetAttribute(o.out(), CUpointer_attribute(2), ADDRESS)
    cuPointerGetAttributes(1, &mut CUpointer_attribute(2), &mut o.out(), ADDRESS)
    cuMemPrefetchAsync(ADDRESS, 4, CU_DEVICE_CPU, none())
    cuMemPrefetchAsync_v2(ADDRESS, 4, ON_HOST, 0, none())
    cuMemAdvise(ADDRESS, 4, CUmem_advise(3), CU_DEVICE_CPU)
    cuMemAdvise_v2(ADDRESS, 4, CUmem_advise(3), ON_HOST)
    cuMemGetAllocationGranularity(o.out(), &Default::default(), CUmemAllocationGranularity_flags(1))
    cuMemAddressReserve(o.out(), 2 << 20, 0, 0, 0)
    cuMemAddressFree(ADDRESS, 2 << 20)
    cuMemCreate(o.out(), 2 << 20, &Default::default(), 0)
    cuMemRelease(0)
    cuMemMap(ADDRESS, 2 << 20, 0, 0, 0)
    cuMemUnmap(ADDRESS, 2 << 20)
    cuMemSetAccess(ADDRESS, 2 << 20, &Default::default(), 1)

    cuMemcpy(ADDRESS, ADDRESS + 4, 4)
    cuMemcpyHtoD_v2(ADDRESS, IMAGE, 4)
    cuMemcpyDtoH_v2(o.out(), ADDRESS, 4)
    cuMemcpyDtoD_v2(ADDRESS, ADDRESS + 4, 4)
    cuMemcpyPeer(ADDRESS, none(), ADDRESS + 4, none(), 4)
    cuMemcpyAsync(ADDRESS, ADDRESS + 4, 4, none())
    cuMemcpyHtoDAsync_v2(ADDRESS, IMAGE, 4, none())
    cuMemcpyDtoHAsync_v2(o.out(), ADDRESS, 4, none())
    cuMemcpyDtoDAsync_v2(ADDRESS, ADDRESS + 4, 4, none())
    cuMemcpyPeerAsync(ADDRESS, none(), ADDRESS + 4, none(), 4, none())
    cuMemcpy2DAsync_v2(&Default::default(), none())
    cuMemsetD8_v2(ADDRESS, 0, 4)
    cuMemsetD16_v2(ADDRESS, 0, 4)
    cuMemsetD32_v2(ADDRESS, 0, 4)
    cuMemsetD8Async(ADDRESS, 0, 4, none())
    cuMemsetD16Async(ADDRESS, 0, 4, none())
    cuMemsetD32Async(ADDRESS + 1, 0, 4, none())
    cuMemsetD2D8Async(ADDRESS, 16, 0, 4, 2, none())
    cuMemsetD2D16Async(ADDRESS, 16, 0, 4, 2, none())
    cuMemsetD2D32Async(ADDRESS, 16, 0, 4, 2, none())

    cuModuleLoad(o.out(), c"missing.ptx".as_ptr())
    cuModuleLoadData(o.out(), IMAGE)
    cuModuleLoadFatBinary(o.out(), IMAGE)
    cuModuleLoadDataEx(o.out(), IMAGE, 0, none(), none())
    cuModuleUnload(none())
    cuModuleGetFunction(o.out(), none(), c"add".as_ptr())
    cuModuleGetGlobal_v2(o.out(), o.out(), none(), c"counter".as_ptr())
    cuModuleGetFunctionCount(o.out(), none())
    cuModuleEnumerateFunctions(o.out(), 1, none())
    cuLinkCreate_v2(0, none(), none(), o.out())
    cuLinkAddData_v2(none(), CUjitInputType(1), IMAGE.cast_mut(), 4, c"in".as_ptr(), 0, none(), none())
    cuLinkComplete(none(), o.out(), o.out())
    cuLinkDestroy(none())

    cuFuncGetAttribute(o.out(), CUfunction_attribute(1), none())
    cuFuncSetAttribute(none(), CUfunction_attribute(8), 1)
    cuFuncSetCacheConfig(none(), CUfunc_cache(1))
    cuFuncGetModule(o.out(), none())
    cuFuncGetName(o.out(), none())
    cuFuncGetParamInfo(none(), 0, o.out(), o.out())
    cuOccupancyMaxActiveBlocksPerMultiprocessor(o.out(), none(), 32, 0)
    cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(o.out(), none(), 32, 0, 1)
    cuOccupancyMaxPotentialBlockSize(o.out(), o.out(), none(), None, 0, 0)
    cuOccupancyMaxPotentialBlockSizeWithFlags(o.out(), o.out(), none(), None, 0, 0, 1)
    cuOccupancyMaxPotentialClusterSize(o.out(), none(), &Default::default())
    cuLaunchKernel(none(), 1, 1, 1, 32, 1, 1, 0, none(), none(), none())
    cuLaunchCooperativeKernel(none(), 1, 1, 1, 32, 1, 1, 0, none(), none())
    cuLaunchKernelEx(&Default::default(), none(), none(), none())

    cuStreamBeginCapture_v2(CU_STREAM_PER_THREAD, CUstreamCaptureMode(2))
    cuStreamEndCapture(CU_STREAM_PER_THREAD, o.out())
    cuStreamIsCapturing(none(), o.out())
    cuThreadExchangeStreamCaptureMode(&mut CUstreamCaptureMode(2))
    cuGraphCreate(o.out(), 0)
    cuGraphAddKernelNode(o.out(), none(), none(), 0, &zeroed())
    cuGraphAddMemcpyNode(o.out(), none(), none(), 0, &zeroed(), none())
    cuGraphAddMemsetNode(o.out(), none(), none(), 0, &zeroed(), none())
    cuGraphAddChildGraphNode(o.out(), none(), none(), 0, none())
    cuGraphExecKernelNodeSetParams(none(), none(), &zeroed())
    cuGraphInstantiateWithFlags(o.out(), none(), 0)
    cuGraphLaunch(none(), none())
    cuGraphDestroy(none())
    cuGraphExecDestroy(none())

    // Last, because they change the driver's state.
    cuInit(u32::MAX)
    cuInit(1)
};
