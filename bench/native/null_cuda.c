/* A CUDA driver that does nothing, for offload, cudarc and liboffload. */
#include "null_driver.h"
#include <cuda.h>

static __thread CUcontext current __attribute__((tls_model("initial-exec")));

CUresult cuDriverGetVersion(int *version) { *version = CUDA_VERSION; SUCCEED; }
CUresult cuGetErrorString(CUresult error, const char **text) { *text = "an error"; SUCCEED; }
CUresult cuDeviceGetCount(int *count) { *count = 1; SUCCEED; }
CUresult cuDeviceGet(CUdevice *device, int index) { *device = index; SUCCEED; }
CUresult cuDeviceGetName(char *name, int room, CUdevice device) { strncpy(name, DEVICE_NAME, room); SUCCEED; }
CUresult cuDeviceTotalMem(size_t *bytes, CUdevice device) { *bytes = DEVICE_BYTES; SUCCEED; }

static int attribute_value(CUdevice_attribute attribute) {
  switch (attribute) {
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return 8;
  case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return 0;
  case CU_DEVICE_ATTRIBUTE_WARP_SIZE: return 32;
  case CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: return INT32_MAX;
  case CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED: return 1;
  default: return 1024;
  }
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice device) {
  *value = attribute_value(attribute);
  SUCCEED;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice device, unsigned *flags, int *active) {
  *flags = CU_CTX_SCHED_BLOCKING_SYNC, *active = 1;
  SUCCEED;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) { *context = HANDLE; SUCCEED; }
CUresult cuCtxCreate_v2(CUcontext *context, unsigned flags, CUdevice device) { *context = HANDLE; SUCCEED; }
CUresult cuCtxSetCurrent(CUcontext context) { current = context; SUCCEED; }
CUresult cuCtxGetCurrent(CUcontext *context) { *context = current; SUCCEED; }
CUresult cuCtxGetId(CUcontext context, unsigned long long *id) { *id = 1; SUCCEED; }
CUresult cuCtxGetLimit(size_t *value, CUlimit limit) { *value = 1024; SUCCEED; }

CUresult cuStreamCreate(CUstream *stream, unsigned flags) { *stream = HANDLE; SUCCEED; }
CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority) { *stream = HANDLE; SUCCEED; }
CUresult cuEventCreate(CUevent *event, unsigned flags) { *event = HANDLE; SUCCEED; }
CUresult cuGraphCreate(CUgraph *graph, unsigned flags) { *graph = HANDLE; SUCCEED; }
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) { *graph = HANDLE; SUCCEED; }

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
  *executable = HANDLE;
  SUCCEED;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) { *address = next_address(bytes); SUCCEED; }
CUresult cuMemAllocAsync(CUdeviceptr *address, size_t bytes, CUstream stream) { *address = next_address(bytes); SUCCEED; }
CUresult cuMemAllocHost(void **memory, size_t bytes) { *memory = host_memory(bytes); SUCCEED; }
CUresult cuMemHostAlloc(void **memory, size_t bytes, unsigned flags) { *memory = host_memory(bytes); SUCCEED; }
CUresult cuMemFreeHost(void *memory) { free(memory); SUCCEED; }

CUresult cuModuleLoadData(CUmodule *module, const void *image) { *module = HANDLE; SUCCEED; }

CUresult cuModuleLoadDataEx(CUmodule *module, const void *image, unsigned count, CUjit_option *options, void **values) {
  *module = HANDLE;
  SUCCEED;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) { *function = HANDLE; SUCCEED; }
CUresult cuModuleGetGlobal(CUdeviceptr *address, size_t *bytes, CUmodule module, const char *name) { ANSWER(CUDA_ERROR_NOT_FOUND); }
CUresult cuFuncGetParamInfo(CUfunction function, size_t index, size_t *offset, size_t *bytes) { ANSWER(CUDA_ERROR_INVALID_VALUE); }

CUresult cuFuncGetAttribute(int *value, CUfunction_attribute attribute, CUfunction function) {
  *value = attribute == CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK ? 1024 : 0;
  SUCCEED;
}

/* liboffload asks for these old versions, which the bindings leave out. */
NOTHING(cuEventDestroy) NOTHING(cuMemGetInfo)
