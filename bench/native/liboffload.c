/* LLVM's liboffload, on its CUDA device. */
#include "peer.h"
#include <stdbool.h> /* The next header needs it. */

#include <offload/OffloadAPI.h>

#define TRY(call)                                                                                  \
  for (ol_result_t error = (call); error;)                                                         \
  return error->Details ? error->Details : #call

static ol_device_handle_t device;
static ol_queue_handle_t queue;
static ol_symbol_handle_t kernel;

static bool keep_if_cuda(ol_device_handle_t candidate, void *unused) {
  ol_platform_handle_t platform;
  ol_platform_backend_t backend;
  if (!olGetDeviceInfo(candidate, OL_DEVICE_INFO_PLATFORM, sizeof platform, &platform) &&
      !olGetPlatformInfo(platform, OL_PLATFORM_INFO_BACKEND, sizeof backend, &backend) &&
      backend == OL_PLATFORM_BACKEND_CUDA)
    device = candidate;
  return !device;
}

failure start(const void *image, size_t bytes) {
  ol_program_handle_t program;
  TRY(olInit());
  TRY(olIterateDevices(keep_if_cuda, NULL));
  if (!device)
    return "it found no CUDA device";
  TRY(olCreateQueue(device, &queue));
  TRY(olCreateProgram(device, image, bytes, &program));
  TRY(olGetSymbol(program, "empty", OL_SYMBOL_KIND_KERNEL, &kernel));
  return NULL;
}

failure launch_and_wait(uint64_t runs) {
  const ol_kernel_launch_size_args_t shape = {1, {1, 1, 1}, {1, 1, 1}, 0};
  while (runs--) {
    TRY(olLaunchKernel(queue, device, kernel, NULL, 0, &shape));
    TRY(olSyncQueue(queue));
  }
  return NULL;
}

failure allocate_and_free(uint64_t runs) {
  while (runs--) {
    void *memory;
    TRY(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 64, &memory));
    TRY(olMemFree(memory));
  }
  return NULL;
}

failure query_name(uint64_t runs) {
  char name[256];
  while (runs--)
    TRY(olGetDeviceInfo(device, OL_DEVICE_INFO_NAME, sizeof name, name));
  return NULL;
}
