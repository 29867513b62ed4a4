//! The tables through which the real loader finds a driver's functions.

use std::ffi::c_void;

use ze_sys::*;

use super::driver::Startup;
use super::status::NULL_POINTER;
use super::{has, symbol};
use crate::engine::Call;

/// Exports a getter for each table. A function's name is its table's prefix and its field's name.
macro_rules! tables {
    ($($getter:ident($table:ty) for $prefix:literal: $($field:ident)*;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $getter(version: u32, table: *mut $table) -> ze_result_t {
            let fields = [$((stringify!($field), std::mem::offset_of!($table, $field))),*];
            // SAFETY: the loader passes its table, and the version that it was built for.
            unsafe { fill(version, table.cast(), $prefix, &fields) }
        }
    )*};
}

tables! {
    zeGetGlobalProcAddrTable(ze_global_dditable_t) for "ze": pfnInit pfnInitDrivers;
    zeGetDriverProcAddrTable(ze_driver_dditable_t) for "zeDriver":
        pfnGet pfnGetApiVersion pfnGetProperties pfnGetIpcProperties pfnGetExtensionProperties
        pfnGetExtensionFunctionAddress;
    zeGetDeviceProcAddrTable(ze_device_dditable_t) for "zeDevice":
        pfnGet pfnGetSubDevices pfnGetProperties pfnGetComputeProperties pfnGetModuleProperties
        pfnGetCommandQueueGroupProperties pfnGetMemoryProperties pfnGetMemoryAccessProperties
        pfnGetCacheProperties pfnGetImageProperties pfnGetExternalMemoryProperties
        pfnGetP2PProperties pfnCanAccessPeer pfnGetStatus pfnGetGlobalTimestamps
        pfnPciGetPropertiesExt pfnGetRootDevice;
    zeGetContextProcAddrTable(ze_context_dditable_t) for "zeContext":
        pfnCreate pfnCreateEx pfnDestroy pfnGetStatus pfnMakeMemoryResident pfnEvictMemory;
    zeGetCommandQueueProcAddrTable(ze_command_queue_dditable_t) for "zeCommandQueue":
        pfnCreate pfnDestroy pfnExecuteCommandLists pfnSynchronize;
    zeGetCommandListProcAddrTable(ze_command_list_dditable_t) for "zeCommandList":
        pfnCreate pfnCreateImmediate pfnDestroy pfnClose pfnReset pfnHostSynchronize
        pfnAppendBarrier pfnAppendMemoryRangesBarrier pfnAppendMemoryCopy pfnAppendMemoryFill
        pfnAppendMemoryCopyFromContext pfnAppendMemoryPrefetch pfnAppendMemAdvise
        pfnAppendSignalEvent pfnAppendWaitOnEvents pfnAppendEventReset pfnAppendLaunchKernel
        pfnAppendWriteGlobalTimestamp pfnAppendQueryKernelTimestamps;
    zeGetMemProcAddrTable(ze_mem_dditable_t) for "zeMem":
        pfnAllocShared pfnAllocDevice pfnAllocHost pfnFree pfnGetAllocProperties pfnGetAddressRange;
    zeGetFenceProcAddrTable(ze_fence_dditable_t) for "zeFence":
        pfnCreate pfnDestroy pfnHostSynchronize pfnQueryStatus pfnReset;
    zeGetEventPoolProcAddrTable(ze_event_pool_dditable_t) for "zeEventPool": pfnCreate pfnDestroy;
    zeGetEventProcAddrTable(ze_event_dditable_t) for "zeEvent":
        pfnCreate pfnDestroy pfnHostSignal pfnHostSynchronize pfnQueryStatus pfnHostReset
        pfnQueryKernelTimestamp;
    zeGetModuleProcAddrTable(ze_module_dditable_t) for "zeModule":
        pfnCreate pfnDestroy pfnDynamicLink pfnGetNativeBinary pfnGetGlobalPointer
        pfnGetKernelNames pfnGetProperties;
    zeGetModuleBuildLogProcAddrTable(ze_module_build_log_dditable_t) for "zeModuleBuildLog":
        pfnDestroy pfnGetString;
    zeGetKernelProcAddrTable(ze_kernel_dditable_t) for "zeKernel":
        pfnCreate pfnDestroy pfnSetCacheConfig pfnSetGroupSize pfnSuggestGroupSize
        pfnSuggestMaxCooperativeGroupCount
        pfnSetArgumentValue pfnSetIndirectAccess pfnGetIndirectAccess pfnGetProperties pfnGetName;
}

/// # Safety
///
/// `table` must be null, or have a function pointer at the offset of each field that `version` has.
unsafe fn fill(
    version: u32,
    table: *mut *mut c_void,
    prefix: &str,
    fields: &[(&str, usize)],
) -> ze_result_t {
    if table.is_null() {
        return NULL_POINTER;
    }
    if ZE_MAJOR_VERSION(version) != 1 {
        return ze_result_t::ZE_RESULT_ERROR_UNSUPPORTED_VERSION;
    }
    let mut call = Call::lock();
    call.driver::<Startup>().beneath_loader = true;
    for &(field, offset) in fields {
        let name = field.replacen("pfn", prefix, 1);
        // An older loader's table ends before the newer fields.
        let function = symbol(&name)
            .filter(|it| has(&call, it.since) && it.since <= ZE_MINOR_VERSION(version));
        if let Some(function) = function.filter(|_| !call.config.hidden.contains(&name)) {
            // SAFETY: by the contract.
            unsafe { table.byte_add(offset).write((function.address)()) };
        }
    }
    ze_result_t::ZE_RESULT_SUCCESS
}
