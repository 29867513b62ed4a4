/* A Level Zero loader and driver that does nothing. It has in-order lists, as current drivers do. */
#include "null_driver.h"
#include <level_zero/ze_api.h>

/* Answers a count-then-fill call with one element. */
#define ONE(count, list, ...)                                                                      \
  *count = 1;                                                                                      \
  if (list)                                                                                        \
    __VA_ARGS__;                                                                                   \
  SUCCEED

ze_result_t zeDriverGet(uint32_t *count, ze_driver_handle_t *drivers) { ONE(count, drivers, *drivers = HANDLE); }
ze_result_t zeDeviceGet(ze_driver_handle_t driver, uint32_t *count, ze_device_handle_t *devices) { ONE(count, devices, *devices = HANDLE); }
ze_result_t zeDriverGetApiVersion(ze_driver_handle_t driver, ze_api_version_t *version) { *version = ZE_API_VERSION_CURRENT; SUCCEED; }

ze_result_t zeDeviceGetProperties(ze_device_handle_t device, ze_device_properties_t *properties) {
  strcpy(properties->name, DEVICE_NAME);
  properties->type = ZE_DEVICE_TYPE_GPU;
  properties->maxMemAllocSize = DEVICE_BYTES;
  SUCCEED;
}

ze_result_t zeDeviceGetComputeProperties(ze_device_handle_t device, ze_device_compute_properties_t *limits) {
  limits->maxTotalGroupSize = limits->maxGroupSizeX = limits->maxGroupSizeY = limits->maxGroupSizeZ = 1024;
  limits->maxGroupCountX = limits->maxGroupCountY = limits->maxGroupCountZ = UINT32_MAX;
  SUCCEED;
}

ze_result_t zeDeviceGetModuleProperties(ze_device_handle_t device, ze_device_module_properties_t *properties) {
  properties->spirvVersionSupported = ZE_MAKE_VERSION(1, 2);
  SUCCEED;
}

ze_result_t zeDeviceGetMemoryProperties(ze_device_handle_t device, uint32_t *count, ze_device_memory_properties_t *banks) {
  ONE(count, banks, banks->totalSize = DEVICE_BYTES);
}

ze_result_t zeDeviceGetCommandQueueGroupProperties(ze_device_handle_t device, uint32_t *count, ze_command_queue_group_properties_t *groups) {
  const uint32_t abilities = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY;
  ONE(count, groups, groups->numQueues = 1, groups->flags = abilities);
}

ze_result_t zeMemAllocDevice(ze_context_handle_t context, const ze_device_mem_alloc_desc_t *desc, size_t bytes, size_t alignment, ze_device_handle_t device, void **memory) {
  *memory = (void *)next_address(bytes);
  SUCCEED;
}

/* zeMemFree cannot tell this from device memory, so it is never freed. */
ze_result_t zeMemAllocHost(ze_context_handle_t context, const ze_host_mem_alloc_desc_t *desc, size_t bytes, size_t alignment, void **memory) {
  *memory = host_memory(bytes);
  SUCCEED;
}
