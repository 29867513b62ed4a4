/* What a host library exports, as `offload_kernels`, so that simulated drivers can run it. */
#include <stdint.h>

typedef void offload_entry(const void *group, const void *const *args);

typedef struct {
  const char *name;
  offload_entry *entry;
  uint32_t param_count;
  const uint8_t *is_pointer;
} offload_host_kernel;

typedef struct {
  const char *name;
  const void *initial;
  uint64_t size;
} offload_host_global;

typedef struct {
  uint32_t kernel_count, global_count;
  const offload_host_kernel *kernels;
  const offload_host_global *globals;
} offload_host_table;

/* The stack that a group needs. `offload_kernel_stacks`, which is optional, has one per kernel. */
typedef struct {
  uint64_t fixed_bytes, bytes_per_item;
} offload_host_stack;
