//! The driver functions that this crate calls.

use cuda_sys::{Api, CUresult};

functions! {
    Api, CUresult::CUDA_SUCCESS, crate::error::from_status;
    required for "a driver for CUDA 11.4 or later":
        cuInit cuDriverGetVersion
        cuDeviceGetCount cuDeviceGet cuDeviceGetName cuDeviceGetUuid_v2 cuDeviceTotalMem_v2
        cuDeviceGetAttribute cuDeviceCanAccessPeer
        cuDevicePrimaryCtxRetain cuDevicePrimaryCtxRelease_v2 cuDevicePrimaryCtxGetState
        cuCtxCreate_v2 cuCtxDestroy_v2 cuCtxSetCurrent cuCtxPushCurrent_v2 cuCtxPopCurrent_v2
        cuCtxGetCurrent cuCtxGetStreamPriorityRange cuCtxEnablePeerAccess
        cuCtxGetLimit cuCtxSetLimit cuCtxSynchronize
        cuStreamCreateWithPriority cuStreamDestroy_v2 cuStreamQuery cuStreamSynchronize
        cuStreamWaitEvent cuLaunchHostFunc
        cuEventCreate cuEventDestroy_v2 cuEventRecord cuEventQuery cuEventSynchronize
        cuEventElapsedTime
        cuMemGetInfo_v2 cuMemAlloc_v2 cuMemAllocManaged cuMemFree_v2 cuMemHostAlloc cuMemFreeHost
        cuMemHostRegister_v2 cuMemHostUnregister cuMemHostGetDevicePointer_v2 cuMemFreeAsync
        cuMemAllocAsync cuMemAllocFromPoolAsync
        cuDeviceGetDefaultMemPool cuMemPoolCreate cuMemPoolDestroy cuMemPoolTrimTo
        cuMemPoolGetAttribute cuMemPoolSetAttribute
        cuMemcpyAsync cuMemcpyPeerAsync cuMemsetD8Async cuMemsetD16Async cuMemsetD32Async
        cuModuleLoadDataEx cuModuleUnload cuModuleGetFunction cuModuleGetGlobal_v2
        cuFuncGetAttribute cuFuncSetAttribute cuLaunchKernel
        cuOccupancyMaxPotentialBlockSize cuOccupancyMaxActiveBlocksPerMultiprocessor
        cuMemPrefetchAsync
        cuThreadExchangeStreamCaptureMode
        cuGraphCreate cuGraphAddKernelNode cuGraphAddMemcpyNode cuGraphAddMemsetNode cuGraphDestroy
        cuGraphInstantiateWithFlags cuGraphLaunch cuGraphExecDestroy cuGraphExecKernelNodeSetParams
        cuStreamBeginCapture_v2 cuStreamEndCapture cuGraphAddChildGraphNode;
    since "CUDA 11.4":
        cuMemcpy2DAsync_v2 cuLaunchCooperativeKernel
        cuLinkCreate_v2 cuLinkAddData_v2 cuLinkComplete cuLinkDestroy;
    since "CUDA 11.8": cuLaunchKernelEx cuOccupancyMaxPotentialClusterSize;
    since "CUDA 12.0": cuCtxGetId;
    since "CUDA 12.4": cuFuncGetParamInfo;
}
