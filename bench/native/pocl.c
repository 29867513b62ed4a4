/* PoCL, on its CPU device. */
#define CL_TARGET_OPENCL_VERSION 300
#include "peer.h"
#include <CL/cl.h>
#include <string.h>

#define TRY(call) if ((call) != CL_SUCCESS) return #call " failed"
#define MAKE(handle, function, ...) if (!(handle = function(__VA_ARGS__, NULL))) return #function " failed"
#define ARGUMENT(kernel, index, value) TRY(clSetKernelArg(kernel, index, sizeof(value), &(value)))

static const char *SOURCE =
    "kernel void empty() {}"
    "kernel void saxpy(float a, global const float *x, global float *y, uint n) {"
    "  size_t i = get_global_id(0);"
    "  if (i < n) y[i] += a * x[i];"
    "}"
    "kernel void reduce(global const float *x, global float *sums, uint n) {"
    "  local float tile[256];"
    "  size_t i = get_global_id(0), item = get_local_id(0);"
    "  tile[item] = i < n ? x[i] : 0;"
    "  barrier(CLK_LOCAL_MEM_FENCE);"
    /* Unrolled, this loop takes PoCL a third of the time. */
    "  _Pragma(\"unroll\") for (uint step = 128; step; step /= 2) {"
    "    if (item < step) tile[item] += tile[item + step];"
    "    barrier(CLK_LOCAL_MEM_FENCE);"
    "  }"
    "  if (item == 0) sums[get_group_id(0)] = tile[0];"
    "}";

static cl_command_queue queue;
static cl_kernel empty_kernel, saxpy_kernel, reduce_kernel;
static cl_mem x, y;
static size_t items, saxpy_group_size;

static failure find_device(cl_device_id *device) {
  cl_platform_id platform;
  char name[256];
  TRY(clGetPlatformIDs(1, &platform, NULL));
  TRY(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL));
  if (strcmp(name, "Portable Computing Language"))
    return "the OpenCL platform is not PoCL";
  TRY(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, device, NULL));
  return NULL;
}

/* Makes x and y copies of `values`. saxpy adds 2 x to y, and reduce writes its sums to y. */
failure start(const void *values, size_t bytes) {
  cl_device_id device;
  cl_context context;
  cl_program program;
  failure missing = find_device(&device);
  if (missing)
    return missing;
  MAKE(context, clCreateContext, NULL, 1, &device, NULL, NULL);
  MAKE(queue, clCreateCommandQueueWithProperties, context, device, NULL);
  MAKE(program, clCreateProgramWithSource, context, 1, &SOURCE, NULL);
  TRY(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
  MAKE(empty_kernel, clCreateKernel, program, "empty");
  MAKE(saxpy_kernel, clCreateKernel, program, "saxpy");
  MAKE(reduce_kernel, clCreateKernel, program, "reduce");
  MAKE(x, clCreateBuffer, context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, bytes, (void *)values);
  MAKE(y, clCreateBuffer, context, CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR, bytes, (void *)values);

  const cl_float a = 2;
  const cl_uint n = items = bytes / sizeof(cl_float);
  ARGUMENT(saxpy_kernel, 0, a);
  ARGUMENT(saxpy_kernel, 1, x);
  ARGUMENT(saxpy_kernel, 2, y);
  ARGUMENT(saxpy_kernel, 3, n);
  ARGUMENT(reduce_kernel, 0, x);
  ARGUMENT(reduce_kernel, 1, y);
  ARGUMENT(reduce_kernel, 2, n);
  return NULL;
}

failure read_y(void *values, size_t bytes) {
  TRY(clEnqueueReadBuffer(queue, y, CL_TRUE, 0, bytes, values, 0, NULL, NULL));
  return NULL;
}

/* With a group size of zero, PoCL chooses. */
static failure run(uint64_t runs, cl_kernel kernel, size_t grid, size_t group) {
  while (runs--) {
    TRY(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &grid, group ? &group : NULL, 0, NULL, NULL));
    TRY(clFinish(queue));
  }
  return NULL;
}

failure set_saxpy_group_size(uint64_t size) { return saxpy_group_size = size, NULL; }
failure launch_and_wait(uint64_t runs) { return run(runs, empty_kernel, 1, 1); }
failure saxpy(uint64_t runs) { return run(runs, saxpy_kernel, items, saxpy_group_size); }
failure reduce(uint64_t runs) { return run(runs, reduce_kernel, items, 256); }
