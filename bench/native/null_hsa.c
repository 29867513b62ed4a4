/* An HSA runtime that does nothing. A packet counts as read and done as soon as it is written. */
#include "null_driver.h"
#include <hsa/hsa_ext_amd.h>

#define ISA "amdgcn-amd-amdhsa--gfx90a"
#define GIVE(type, ...) *(type *)value = (__VA_ARGS__); break

/* An agent's handle is also that of its one memory pool. */
enum { CPU = 1, GPU };

typedef struct {
  hsa_queue_t queue;
  uint64_t written;
} ring;

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void *), void *data) {
  visit((hsa_agent_t){CPU}, data);
  ANSWER(visit((hsa_agent_t){GPU}, data));
}

hsa_status_t hsa_agent_iterate_isas(hsa_agent_t agent, hsa_status_t (*visit)(hsa_isa_t, void *), void *data) {
  ANSWER(visit((hsa_isa_t){1}, data));
}

hsa_status_t hsa_amd_agent_iterate_memory_pools(hsa_agent_t agent, hsa_status_t (*visit)(hsa_amd_memory_pool_t, void *), void *data) {
  ANSWER(visit((hsa_amd_memory_pool_t){agent.handle}, data));
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void *value) {
  switch ((int)attribute) {
  case HSA_AGENT_INFO_NAME: strcpy(value, DEVICE_NAME); break;
  case HSA_AGENT_INFO_DEVICE: GIVE(uint32_t, agent.handle == GPU ? HSA_DEVICE_TYPE_GPU : HSA_DEVICE_TYPE_CPU);
  case HSA_AGENT_INFO_WORKGROUP_MAX_SIZE:
  case HSA_AGENT_INFO_QUEUE_MAX_SIZE: GIVE(uint32_t, 1024);
  case HSA_AGENT_INFO_WORKGROUP_MAX_DIM: memcpy(value, (uint16_t[]){1024, 1024, 1024}, 6); break;
  case HSA_AGENT_INFO_GRID_MAX_DIM: GIVE(hsa_dim3_t, (hsa_dim3_t){UINT32_MAX, UINT32_MAX, UINT32_MAX});
  }
  SUCCEED;
}

hsa_status_t hsa_isa_get_info_alt(hsa_isa_t isa, hsa_isa_info_t attribute, void *value) {
  switch ((int)attribute) {
  case HSA_ISA_INFO_NAME_LENGTH: GIVE(uint32_t, sizeof ISA);
  case HSA_ISA_INFO_GRID_MAX_SIZE: GIVE(uint64_t, UINT64_MAX);
  case HSA_ISA_INFO_NAME: strcpy(value, ISA);
  }
  SUCCEED;
}

hsa_status_t hsa_amd_memory_pool_get_info(hsa_amd_memory_pool_t pool, hsa_amd_memory_pool_info_t attribute, void *value) {
  switch ((int)attribute) {
  case HSA_AMD_MEMORY_POOL_INFO_SEGMENT: GIVE(uint32_t, HSA_AMD_SEGMENT_GLOBAL);
  case HSA_AMD_MEMORY_POOL_INFO_SIZE: GIVE(size_t, DEVICE_BYTES);
  case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALLOWED: GIVE(bool, true);
  case HSA_AMD_MEMORY_POOL_INFO_RUNTIME_ALLOC_ALIGNMENT: GIVE(size_t, 4096);
  case HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS:
    GIVE(uint32_t, pool.handle == GPU ? HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED : HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT);
  }
  SUCCEED;
}

hsa_status_t hsa_amd_memory_pool_allocate(hsa_amd_memory_pool_t pool, size_t bytes, uint32_t flags, void **memory) {
  *memory = host_memory(bytes);
  SUCCEED;
}

hsa_status_t hsa_amd_memory_pool_free(void *memory) { free(memory); SUCCEED; }

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t size, hsa_queue_type32_t type, void (*on_error)(hsa_status_t, hsa_queue_t *, void *), void *data, uint32_t private_bytes, uint32_t group_bytes, hsa_queue_t **queue) {
  ring *created = malloc(sizeof *created);
  *created = (ring){.queue = {.type = type, .size = size, .base_address = host_memory(size * sizeof(hsa_kernel_dispatch_packet_t))}};
  *queue = &created->queue;
  SUCCEED;
}

hsa_status_t hsa_queue_destroy(hsa_queue_t *queue) { free(queue->base_address), free(queue); SUCCEED; }
uint64_t hsa_queue_load_read_index_scacquire(const hsa_queue_t *queue) { ANSWER(((const ring *)queue)->written); }
void hsa_queue_store_write_index_relaxed(const hsa_queue_t *queue, uint64_t index) { COUNT_CALL, ((ring *)queue)->written = index; }
hsa_signal_value_t hsa_signal_load_scacquire(hsa_signal_t signal) { ANSWER(0); }

hsa_signal_value_t hsa_signal_wait_scacquire(hsa_signal_t signal, hsa_signal_condition_t condition, hsa_signal_value_t bound, uint64_t timeout, hsa_wait_state_t state) {
  ANSWER(0);
}
