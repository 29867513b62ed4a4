//! The functions of the loader and of its drivers that this crate calls.

use ze_sys::{Api, ze_result_t};

functions! {
    Api, ze_result_t::ZE_RESULT_SUCCESS, crate::error::from_status;
    required for "a Level Zero loader":
        zeInit zeDriverGet zeDriverGetApiVersion zeDriverGetProperties
        zeDriverGetExtensionProperties
        zeDeviceGet zeDeviceGetSubDevices zeDeviceGetProperties zeDeviceGetComputeProperties
        zeDeviceGetModuleProperties zeDeviceGetCommandQueueGroupProperties
        zeDeviceGetMemoryProperties zeDeviceGetMemoryAccessProperties zeDeviceGetCacheProperties
        zeDeviceGetStatus zeDeviceCanAccessPeer
        zeContextCreate zeContextDestroy zeContextMakeMemoryResident
        zeCommandQueueCreate zeCommandQueueDestroy zeCommandQueueExecuteCommandLists
        zeFenceCreate zeFenceDestroy zeFenceHostSynchronize zeFenceReset
        zeCommandListCreate zeCommandListCreateImmediate zeCommandListClose zeCommandListDestroy
        zeCommandListAppendBarrier zeCommandListAppendMemoryCopy zeCommandListAppendMemoryFill
        zeCommandListAppendLaunchKernel zeCommandListAppendWriteGlobalTimestamp
        zeCommandListAppendMemoryPrefetch
        zeEventPoolCreate zeEventPoolDestroy zeEventCreate zeEventDestroy zeEventHostReset
        zeEventHostSignal zeEventHostSynchronize
        zeMemAllocDevice zeMemAllocHost zeMemAllocShared zeMemFree
        zeModuleCreate zeModuleDestroy zeModuleDynamicLink zeModuleGetGlobalPointer
        zeModuleGetKernelNames zeModuleGetNativeBinary zeModuleBuildLogGetString
        zeModuleBuildLogDestroy zeKernelSetIndirectAccess
        zeKernelCreate zeKernelDestroy zeKernelGetProperties zeKernelSetArgumentValue
        zeKernelSetGroupSize zeKernelSuggestGroupSize zeKernelSuggestMaxCooperativeGroupCount;
    since "API 1.1": zeDriverGetExtensionFunctionAddress;
    since "API 1.6": zeCommandListHostSynchronize;
    since "API 1.10": zeInitDrivers;
    // These are not in the table, and are looked up by name.
    since "a loader": zelLoaderTranslateHandle;
    since "Intel's driver": zexDriverImportExternalPointer zexDriverReleaseImportedPointer;
}
