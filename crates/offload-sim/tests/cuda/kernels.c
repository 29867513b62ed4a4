/* A library of CPU builds, as OFFLOAD_SIM_KERNELS takes them. */
#include <stdint.h>

typedef struct {
  uint32_t id[3], count[3], size[3], shared_bytes;
  void *shared;
  void *const *globals;
} offload_group;

static void add(const offload_group *group, const void *const *args) {
  uint32_t *data = *(uint32_t *const *)args[1];
  *data += *(const uint8_t *)args[0] + *(uint32_t *)group->globals[0];
}

static const uint8_t add_pointers[] = {0, 1, 0};
static const uint32_t counter = 500;

static const struct kernel {
  const char *name;
  void (*entry)(const offload_group *, const void *const *);
  uint32_t param_count;
  const uint8_t *is_pointer;
} kernels[] = {{"add", add, 3, add_pointers}};

static const struct global {
  const char *name;
  const void *initial;
  uint64_t size;
} globals[] = {{"counter", &counter, sizeof counter}};

const struct {
  uint32_t kernel_count, global_count;
  const struct kernel *kernels;
  const struct global *globals;
} offload_kernels = {1, 1, kernels, globals};
