/* Supplies the device files, and the part of /sys that describes the GPUs. */
#include "stand_in.h"

#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define NEXT(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

static int kfd = -1;

bool is_kfd(int fd) { return fd >= 0 && fd == kfd; }

/* GPU memory is mapped from a device file, at the offset that allocating it gave. A sparse file
 * in memory serves as well. */
static int open_device(void) {
  int fd = memfd_create("gpu", MFD_CLOEXEC);
  return fd < 0 || ftruncate(fd, 1LL << 40) < 0 ? -1 : fd;
}

static const char *after_prefix(const char *text, const char *prefix) {
  return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

/* Sends paths in the driver's topology to the folder in KFD_STAND_IN_TOPOLOGY. */
static const char *redirect(const char *path, char buffer[PATH_MAX]) {
  const char *rest = after_prefix(path, "/sys/devices/virtual/kfd/kfd/topology");
  const char *folder = getenv("KFD_STAND_IN_TOPOLOGY");
  if (!rest || !folder)
    return path;
  snprintf(buffer, PATH_MAX, "%s%s", folder, rest);
  return buffer;
}

EXPORT int open(const char *path, int flags, ...) {
  if (strcmp(path, "/dev/kfd") == 0)
    return kfd = open_device();
  if (after_prefix(path, "/dev/dri/renderD"))
    return open_device();
  va_list rest;
  va_start(rest, flags);
  bool creates = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE;
  mode_t mode = creates ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return NEXT(open)(redirect(path, (char[PATH_MAX]){0}), flags, mode);
}

EXPORT FILE *fopen(const char *path, const char *mode) {
  return NEXT(fopen)(redirect(path, (char[PATH_MAX]){0}), mode);
}

EXPORT DIR *opendir(const char *path) { return NEXT(opendir)(redirect(path, (char[PATH_MAX]){0})); }

/* On a 64-bit system these are the same functions. */
EXPORT int open64(const char *path, int flags, ...) __attribute__((alias("open")));
EXPORT FILE *fopen64(const char *path, const char *mode) __attribute__((alias("fopen")));

/* The few functions of libdrm that ROCr calls. A device's handle is a file descriptor. */

EXPORT int drmOpenRender(int minor) { return open_device(); }

EXPORT int drmClose(int fd) { return close(fd); }

EXPORT int amdgpu_device_initialize(int fd, uint32_t *major, uint32_t *minor, intptr_t *device) {
  *major = 3;
  *minor = 50;
  *device = dup(fd);
  return 0;
}

EXPORT int amdgpu_device_deinitialize(intptr_t device) { return close(device); }

EXPORT int amdgpu_device_get_fd(intptr_t device) { return device; }

EXPORT const char *amdgpu_get_marketing_name(intptr_t device) { return "Stand-in GPU"; }

/* ROCr reads only the family, which is among the first fields of `struct amdgpu_gpu_info`. */
EXPORT int amdgpu_query_gpu_info(intptr_t device, void *info) {
  memset(info, 0, 64);
  return 0;
}
