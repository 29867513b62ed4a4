//! Probes of start-up, drivers and devices.

use super::bench::*;
use super::{Difference, Probe};
use crate::client::*;

probes! { b:
    zeInit(0);
    zeInit(1);
    zeInit(4)
        => SUCCESS, INVALID_ENUMERATION, "the API has no such flag";
    zeDriverGet(out(), nil());
    zeDriverGet(at(9), at([0_usize; 9]).cast());
    zeDriverGet(nil(), nil());

    zeDriverGetApiVersion(b.driver, out());
    zeDriverGetApiVersion(b.driver, nil());
    zeDriverGetApiVersion(nil(), out());
    zeDriverGetProperties(b.driver, &mut typed!(ze_driver_properties_t, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES));
    zeDriverGetProperties(b.driver, nil());
    zeDriverGetProperties(nil(), out());
    zeDeviceGetProperties(b.device, &mut typed!(ze_device_properties_t, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES));
    zeDeviceGetProperties(b.device, nil());
    zeDeviceGetProperties(nil(), out());
    zeDeviceGetComputeProperties(b.device, &mut typed!(ze_device_compute_properties_t, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES));
    zeDeviceGetComputeProperties(b.device, nil());
    zeDeviceGetComputeProperties(nil(), out());
    zeDeviceGetModuleProperties(b.device, &mut typed!(ze_device_module_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES));
    zeDeviceGetModuleProperties(b.device, nil());
    zeDeviceGetModuleProperties(nil(), out());
    zeDeviceGetMemoryAccessProperties(b.device, &mut typed!(ze_device_memory_access_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES));
    zeDeviceGetMemoryAccessProperties(b.device, nil());
    zeDeviceGetMemoryAccessProperties(nil(), out());
    zeDeviceGetProperties(b.device, out())
        => SUCCESS, INVALID_ARGUMENT, "a wrong `stype` can change what the fields mean";

    zeDriverGetExtensionProperties(b.driver, out(), nil());
    zeDriverGetExtensionProperties(b.driver, nil(), nil());
    zeDriverGetExtensionProperties(nil(), out(), nil());
    zeDeviceGet(b.driver, out(), nil());
    zeDeviceGet(b.driver, nil(), nil());
    zeDeviceGet(nil(), out(), nil());
    zeDeviceGetSubDevices(b.device, out(), nil());
    zeDeviceGetSubDevices(b.device, nil(), nil());
    zeDeviceGetSubDevices(nil(), out(), nil());
    zeDeviceGetCommandQueueGroupProperties(b.device, out(), nil());
    zeDeviceGetCommandQueueGroupProperties(b.device, nil(), nil());
    zeDeviceGetCommandQueueGroupProperties(nil(), out(), nil());
    zeDeviceGetMemoryProperties(b.device, out(), nil());
    zeDeviceGetMemoryProperties(b.device, nil(), nil());
    zeDeviceGetMemoryProperties(nil(), out(), nil());
    zeDeviceGetCacheProperties(b.device, out(), nil());
    zeDeviceGetCacheProperties(b.device, nil(), nil());
    zeDeviceGetCacheProperties(nil(), out(), nil());

    zeDeviceGetStatus(b.device);
    zeDeviceGetStatus(nil());
    zeDriverGetExtensionFunctionAddress(b.driver, c"zexDriverImportExternalPointer".as_ptr(), out());
    zeDriverGetExtensionFunctionAddress(b.driver, c"zexNothing".as_ptr(), out());
    zeDriverGetExtensionFunctionAddress(b.driver, c"zeInit".as_ptr(), out());
    zeDriverGetExtensionFunctionAddress(b.driver, c"zexNothing".as_ptr(), nil());
    zeDriverGetExtensionFunctionAddress(b.driver, nil(), out());
    zeDriverGetExtensionFunctionAddress(nil(), c"zexNothing".as_ptr(), out());
    zelLoaderTranslateHandle(0, b.driver.cast(), out());
    zelLoaderTranslateHandle(0, wild(), out())
        => SUCCESS, INVALID_NULL_HANDLE, "a loader that wraps handles would follow it";
    zeInitDrivers(out(), nil(), &mut gpu_drivers());
}
