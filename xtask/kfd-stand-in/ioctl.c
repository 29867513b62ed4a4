/* Answers the requests that ROCr makes of /dev/kfd. */
#include "stand_in.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <time.h>

#define PAGE 4096
#define GIB (1ULL << 30)

uint64_t nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* Says where each GPU's address spaces are. Without an array to fill, it only counts the GPUs. */
static void describe_apertures(struct kfd_ioctl_get_process_apertures_new_args *args) {
  struct kfd_process_device_apertures *gpus = (void *)args->kfd_process_device_apertures_ptr;
  for (uint32_t i = 0; gpus && i < GPU_COUNT && i < args->num_of_nodes; i++)
    gpus[i] = (struct kfd_process_device_apertures){
        .gpu_id = FIRST_GPU_ID + i,
        .lds_base = 1ULL << 48,
        .lds_limit = (1ULL << 48) + 4 * GIB - 1,
        .scratch_base = 2ULL << 48,
        .scratch_limit = (2ULL << 48) + 4 * GIB - 1,
        .gpuvm_base = 1ULL << 24,
        .gpuvm_limit = (1ULL << 47) - 1,
    };
  args->num_of_nodes = GPU_COUNT;
}

/* Hands out the next part of the device file. Doorbells and events are mapped from its start. */
static void allocate(struct kfd_ioctl_alloc_memory_of_gpu_args *args) {
  static _Atomic uint64_t end = 1 << 24;
  args->mmap_offset = atomic_fetch_add(&end, (args->size + PAGE - 1) / PAGE * PAGE);
  args->handle = args->mmap_offset;
}

static void map_or_unmap(struct kfd_ioctl_map_memory_to_gpu_args *args) {
  args->n_success = args->n_devices;
}

static void read_clocks(struct kfd_ioctl_get_clock_counters_args *args) {
  args->gpu_clock_counter = args->cpu_clock_counter = args->system_clock_counter = nanoseconds();
  args->system_clock_freq = 1000000000;
}

/* Returns 0 or an error number. Only the request's number counts: some structs have grown. */
static int answer(unsigned long request, void *args) {
#define REQUEST(name) _IOC_NR(AMDKFD_IOC_##name)
  switch (_IOC_NR(request)) {
  case REQUEST(GET_VERSION):
    *(struct kfd_ioctl_get_version_args *)args = (struct kfd_ioctl_get_version_args){1, 11};
    return 0;
  case REQUEST(GET_PROCESS_APERTURES_NEW):
    describe_apertures(args);
    return 0;
  case REQUEST(GET_CLOCK_COUNTERS):
    read_clocks(args);
    return 0;
  case REQUEST(SET_XNACK_MODE):
    ((struct kfd_ioctl_set_xnack_mode_args *)args)->xnack_enabled = 0;
    return 0;
  case REQUEST(AVAILABLE_MEMORY):
    ((struct kfd_ioctl_get_available_memory_args *)args)->available = 3 * GIB;
    return 0;
  case REQUEST(ALLOC_MEMORY_OF_GPU):
    allocate(args);
    return 0;
  case REQUEST(MAP_MEMORY_TO_GPU):
  case REQUEST(UNMAP_MEMORY_FROM_GPU):
    map_or_unmap(args);
    return 0;
  case REQUEST(CREATE_QUEUE):
    return create_queue(args);
  case REQUEST(DESTROY_QUEUE):
    destroy_queue(args);
    return 0;
  case REQUEST(CREATE_EVENT):
    create_event(args);
    return 0;
  case REQUEST(WAIT_EVENTS):
    wait_for_events(args);
    return 0;
  /* These only change hardware, or free what we never reuse. */
  case REQUEST(ACQUIRE_VM):
  case REQUEST(DESTROY_EVENT):
  case REQUEST(FREE_MEMORY_OF_GPU):
  case REQUEST(GET_TILE_CONFIG):
  case REQUEST(RESET_EVENT):
  case REQUEST(SET_CU_MASK):
  case REQUEST(SET_EVENT):
  case REQUEST(SET_MEMORY_POLICY):
  case REQUEST(SET_SCRATCH_BACKING_VA):
  case REQUEST(SET_TRAP_HANDLER):
  case REQUEST(UPDATE_QUEUE):
    return 0;
  default:
    return EINVAL;
  }
}

EXPORT int ioctl(int fd, unsigned long request, ...) {
  va_list rest;
  va_start(rest, request);
  void *args = va_arg(rest, void *);
  va_end(rest);
  if (!is_kfd(fd))
    return ((__typeof__(&ioctl))dlsym(RTLD_NEXT, "ioctl"))(fd, request, args);
  errno = answer(request, args);
  return errno ? -1 : 0;
}
