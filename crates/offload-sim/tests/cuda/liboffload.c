/* Runs saxpy from the cubin in argv[1] on each CUDA device, through LLVM's liboffload. */
#include <stdbool.h> /* The last header needs it. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <offload/OffloadAPI.h>

#define TRY(call)                                                                                  \
  for (ol_result_t error = (call); error; exit(1))                                                 \
  fprintf(stderr, "%s: %s\n", #call, error->Details)

enum { COUNT = 6, MOST_DEVICES = 8 };

static ol_device_handle_t host, devices[MOST_DEVICES];
static int device_count;
static _Alignas(8) char image[1 << 16];

static bool sort_device(ol_device_handle_t device, void *unused) {
  ol_platform_handle_t platform;
  ol_platform_backend_t backend;
  TRY(olGetDeviceInfo(device, OL_DEVICE_INFO_PLATFORM, sizeof platform, &platform));
  TRY(olGetPlatformInfo(platform, OL_PLATFORM_INFO_BACKEND, sizeof backend, &backend));
  if (backend == OL_PLATFORM_BACKEND_HOST)
    host = device;
  if (backend == OL_PLATFORM_BACKEND_CUDA)
    devices[device_count++] = device;
  return device_count < MOST_DEVICES;
}

static void run_saxpy(ol_device_handle_t device, size_t image_bytes) {
  char name[256];
  ol_queue_handle_t queue;
  ol_program_handle_t program;
  ol_symbol_handle_t saxpy;
  ol_event_handle_t done;
  struct {
    float a;
    void *x, *y;
    uint32_t n;
  } arguments = {.a = 2, .n = COUNT - 1};
  float values[COUNT] = {1, 2, 3, 4, 5, 6}, pattern[2] = {10, 20};
  const ol_kernel_launch_size_args_t shape = {1, {2, 1, 1}, {4, 1, 1}, 0};

  TRY(olGetDeviceInfo(device, OL_DEVICE_INFO_NAME, sizeof name, name));
  TRY(olCreateQueue(device, &queue));
  TRY(olCreateProgram(device, image, image_bytes, &program));
  TRY(olGetSymbol(program, "saxpy", OL_SYMBOL_KIND_KERNEL, &saxpy));
  TRY(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, sizeof values, &arguments.x));
  TRY(olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, sizeof values, &arguments.y));

  TRY(olMemcpy(queue, arguments.x, device, values, host, sizeof values));
  /* A pattern of eight bytes becomes 2-D fills. */
  TRY(olMemFill(queue, arguments.y, sizeof pattern, pattern, sizeof values));
  TRY(olLaunchKernel(queue, device, saxpy, &arguments, sizeof arguments, &shape));
  TRY(olCreateEvent(queue, &done));
  TRY(olSyncEvent(done));
  TRY(olMemcpy(queue, values, host, arguments.y, device, sizeof values));
  TRY(olSyncQueue(queue));

  printf("%s:", name);
  for (int i = 0; i < COUNT; i++)
    printf(" %g", values[i]);
  printf("\n");

  TRY(olDestroyEvent(done));
  TRY(olMemFree(arguments.x));
  TRY(olMemFree(arguments.y));
  TRY(olDestroyProgram(program));
  TRY(olDestroyQueue(queue));
}

int main(int argc, char **argv) {
  FILE *file = fopen(argv[1], "rb");
  if (!file)
    return perror(argv[1]), 1;
  size_t image_bytes = fread(image, 1, sizeof image, file);
  fclose(file);

  TRY(olInit());
  TRY(olIterateDevices(sort_device, NULL));
  for (int i = 0; i < device_count; i++)
    run_saxpy(devices[i], image_bytes);
  TRY(olShutDown());
}
