/* What the do-nothing drivers share. They check nothing, run nothing and remember almost nothing. */
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#ifdef COUNTING
extern _Atomic uint64_t bench_driver_calls;
#define COUNT_CALL bench_driver_calls++
#else
#define COUNT_CALL (void)0
#endif

#define ANSWER(value) return COUNT_CALL, (value)
#define SUCCEED ANSWER(0)

/* Exports a function that ignores its arguments and succeeds, unless another file defines it. The
 * build uses this for all that the sys crate knows: handles then stay null, and lists empty. */
#define NOTHING(name)                                                                              \
  __attribute__((weak)) int nothing_##name(void) __asm__(#name);                                   \
  int nothing_##name(void) { SUCCEED; }

#define DEVICE_NAME "Do-nothing device"
#define DEVICE_BYTES (16ull << 30)
#define HANDLE ((void *)0x1000)

/* A device address with no memory behind it. */
static inline uint64_t next_address(size_t bytes) {
  static uint64_t next = 1ull << 48;
  uint64_t address = next;
  next += (bytes + 255) & ~255ull;
  return address;
}

static inline void *host_memory(size_t bytes) { return aligned_alloc(4096, (bytes + 4095) & ~4095ull); }
