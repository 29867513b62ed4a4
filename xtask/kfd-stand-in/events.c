/* The driver's events, which ROCr sleeps on and through which it learns of faults and resets. */
#include "stand_in.h"

#include <stdatomic.h>
#include <unistd.h>

#define EVENT_PAGE_OFFSET 4096

/* The driver's `struct kfd_event_data`, whose size is the same in every version of the header. */
_Static_assert(sizeof(struct kfd_event_data) == 48, "ROCr passes an array of these");

static _Atomic uint32_t memory_event_id;
static _Atomic uint32_t faulted_gpu_id;
static _Atomic uint64_t faulted_address;
static _Atomic uint32_t reset_event_id;
static _Atomic uint32_t reset_gpu_id;

void create_event(struct kfd_ioctl_create_event_args *args) {
  static _Atomic uint32_t count;
  uint32_t id = 1 + atomic_fetch_add(&count, 1) % (KFD_SIGNAL_EVENT_LIMIT - 1);
  args->event_id = args->event_slot_index = args->event_trigger_data = id;
  if (!args->event_page_offset)
    args->event_page_offset = EVENT_PAGE_OFFSET;
  if (args->event_type == KFD_IOC_EVENT_MEMORY)
    memory_event_id = id;
  if (args->event_type == KFD_IOC_EVENT_HW_EXCEPTION)
    reset_event_id = id;
}

void raise_memory_fault(uint32_t gpu_id, uint64_t address) {
  faulted_address = address;
  faulted_gpu_id = gpu_id;
}

void raise_reset(uint32_t gpu_id) { reset_gpu_id = gpu_id; }

/* Fills in the event's data, if it has happened. */
static bool has_happened(struct kfd_event_data *event) {
  if (faulted_gpu_id && event->event_id == memory_event_id)
    event->memory_exception_data = (struct kfd_hsa_memory_exception_data){
        .failure.NotPresent = 1,
        .va = faulted_address,
        .gpu_id = faulted_gpu_id,
    };
  else if (reset_gpu_id && event->event_id == reset_event_id)
    event->hw_exception_data = (struct kfd_hsa_hw_exception_data){
        .reset_cause = KFD_HW_EXCEPTION_GPU_HANG,
        .memory_lost = 1,
        .gpu_id = reset_gpu_id,
    };
  else
    return false;
  return true;
}

/* Reports an event if there is one. Otherwise it naps and times out, and ROCr looks at its signals. */
void wait_for_events(struct kfd_ioctl_wait_events_args *args) {
  struct kfd_event_data *events = (void *)args->events_ptr;
  for (uint32_t i = 0; i < args->num_events; i++) {
    if (has_happened(&events[i])) {
      args->wait_result = KFD_IOC_WAIT_RESULT_COMPLETE;
      return;
    }
  }
  usleep(200);
  args->wait_result = KFD_IOC_WAIT_RESULT_TIMEOUT;
}
