/* A stand-in for AMD's kernel driver, to be loaded with LD_PRELOAD.
 *
 * It lets the real ROCr 6.3 see the GPUs in `topology.toml` on a machine that has none. The
 * runtime's discovery, memory pools, signals, loader and queues are then its own. Packets complete
 * in order, but nothing executes: no kernel, and no copy, which ROCr makes with a kernel too. */
#pragma once
#define _GNU_SOURCE

#include <linux/kfd_ioctl.h>
#include <stdbool.h>
#include <stdint.h>

#define EXPORT __attribute__((visibility("default")))

/* As in `topology.toml`. */
#define GPU_COUNT 2
#define FIRST_GPU_ID 1001

/* files.c */
bool is_kfd(int fd);

/* events.c */
void create_event(struct kfd_ioctl_create_event_args *args);
void wait_for_events(struct kfd_ioctl_wait_events_args *args);
void raise_memory_fault(uint32_t gpu_id, uint64_t address);
void raise_reset(uint32_t gpu_id);

/* queues.c */
int create_queue(struct kfd_ioctl_create_queue_args *args);
void destroy_queue(const struct kfd_ioctl_destroy_queue_args *args);

/* ioctl.c */
uint64_t nanoseconds(void);
