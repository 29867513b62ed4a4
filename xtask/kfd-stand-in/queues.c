/* A packet processor for each queue. It keeps the order of packets, but runs no kernel. */
#include "stand_in.h"

#include <errno.h>
#include <hsa/amd_hsa_queue.h>
#include <hsa/amd_hsa_signal.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <unistd.h>

#define MAX_QUEUES 256
#define DOORBELL_OFFSET (1 << 20)

/* Tests ask for a fault by launching groups of one of these heights. */
#define MEMORY_FAULT_HEIGHT 13
#define ILLEGAL_INSTRUCTION_HEIGHT 17
#define HANG_HEIGHT 19

#define FAULT_ADDRESS 0xbad000
/* What the trap handler tells ROCr after an illegal instruction. */
#define ILLEGAL_INSTRUCTION_CODE 0x40000000

typedef union {
  hsa_kernel_dispatch_packet_t dispatch;
  hsa_barrier_and_packet_t barrier;
} packet;

typedef struct {
  amd_queue_t *state;
  packet *ring;
  uint32_t slots, gpu_id;
  atomic_bool in_use, running;
  pthread_t processor;
} queue;

static queue queues[MAX_QUEUES];

/* The driver evicts a process's queues for good, later ones too: those of one GPU after a memory
 * fault, and those of all after a reset. */
static atomic_bool evicted[GPU_COUNT];

static amd_signal_t *signal_of(hsa_signal_t signal) { return (amd_signal_t *)signal.handle; }

static hsa_packet_type_t type_of(const packet *slot) {
  return __atomic_load_n(&slot->dispatch.header, __ATOMIC_ACQUIRE) & 0xff;
}

static bool is_ready(const packet *slot) {
  hsa_packet_type_t type = type_of(slot);
  if (type != HSA_PACKET_TYPE_BARRIER_AND && type != HSA_PACKET_TYPE_BARRIER_OR)
    return type != HSA_PACKET_TYPE_INVALID;
  /* Both kinds of barrier have their signals in the same place. */
  bool all = true, any = false;
  for (int i = 0; i < 5; i++) {
    amd_signal_t *awaited = signal_of(slot->barrier.dep_signal[i]);
    if (!awaited)
      continue;
    bool is_zero = __atomic_load_n(&awaited->value, __ATOMIC_ACQUIRE) == 0;
    all &= is_zero;
    any |= is_zero;
  }
  return type == HSA_PACKET_TYPE_BARRIER_AND ? all : any;
}

/* Raises the fault that a packet asks for, if it does. */
static bool faults(const queue *self, const packet *slot) {
  if (type_of(slot) != HSA_PACKET_TYPE_KERNEL_DISPATCH)
    return false;
  switch (slot->dispatch.workgroup_size_y) {
  case MEMORY_FAULT_HEIGHT:
    evicted[self->gpu_id - FIRST_GPU_ID] = true;
    raise_memory_fault(self->gpu_id, FAULT_ADDRESS);
    return true;
  case HANG_HEIGHT:
    for (int gpu = 0; gpu < GPU_COUNT; gpu++)
      evicted[gpu] = true;
    raise_reset(self->gpu_id);
    return true;
  case ILLEGAL_INSTRUCTION_HEIGHT:
    signal_of(self->state->queue_inactive_signal)->value = ILLEGAL_INSTRUCTION_CODE;
    return true;
  default:
    return false;
  }
}

/* Frees the slot, and then signals. Every type of packet has its signal in the same place. */
static void complete(queue *self, packet *slot) {
  amd_signal_t *done = signal_of(slot->dispatch.completion_signal);
  __atomic_store_n(&slot->dispatch.header, HSA_PACKET_TYPE_INVALID, __ATOMIC_RELEASE);
  __atomic_fetch_add(&self->state->read_dispatch_id, 1, __ATOMIC_RELEASE);
  if (!done)
    return;
  if (self->state->queue_properties & AMD_QUEUE_PROPERTIES_ENABLE_PROFILING)
    done->start_ts = done->end_ts = nanoseconds();
  __atomic_fetch_sub(&done->value, 1, __ATOMIC_RELEASE);
}

/* Polls the ring in place of a doorbell. A fault stops the queue for good. */
static void *process(void *data) {
  queue *self = data;
  while (self->running && !evicted[self->gpu_id - FIRST_GPU_ID]) {
    uint64_t next = self->state->read_dispatch_id;
    packet *slot = &self->ring[next % self->slots];
    if (next >= self->state->write_dispatch_id || !is_ready(slot))
      usleep(200);
    else if (faults(self, slot))
      break;
    else
      complete(self, slot);
  }
  return NULL;
}

int create_queue(struct kfd_ioctl_create_queue_args *args) {
  if (args->queue_type != KFD_IOC_QUEUE_TYPE_COMPUTE_AQL)
    return EINVAL;
  for (uint32_t id = 0; id < MAX_QUEUES; id++) {
    queue *new = &queues[id];
    if (atomic_exchange(&new->in_use, true))
      continue;
    new->state = (void *)(args->read_pointer_address - offsetof(amd_queue_t, read_dispatch_id));
    new->ring = (void *)args->ring_base_address;
    new->slots = args->ring_size / sizeof(packet);
    new->gpu_id = args->gpu_id;
    new->running = true;
    args->queue_id = id;
    args->doorbell_offset = DOORBELL_OFFSET + id * sizeof(uint64_t);
    return pthread_create(&new->processor, NULL, process, new);
  }
  return ENOMEM;
}

void destroy_queue(const struct kfd_ioctl_destroy_queue_args *args) {
  queue *old = &queues[args->queue_id];
  old->running = false;
  pthread_join(old->processor, NULL);
  old->in_use = false;
}
