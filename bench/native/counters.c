/* Preloaded into a counting run, and never into a timed one. It sees the heap allocations of Rust,
 * C and C++ alike. */
#include <errno.h>
#include <stddef.h>
#include <stdint.h>

_Atomic uint64_t bench_allocations, bench_driver_calls;

void *__libc_malloc(size_t), *__libc_calloc(size_t, size_t), *__libc_realloc(void *, size_t),
    *__libc_memalign(size_t, size_t);

void *malloc(size_t bytes) { return bench_allocations++, __libc_malloc(bytes); }
void *calloc(size_t count, size_t bytes) { return bench_allocations++, __libc_calloc(count, bytes); }
void *realloc(void *old, size_t bytes) { return bench_allocations++, __libc_realloc(old, bytes); }

void *aligned_alloc(size_t alignment, size_t bytes) {
  return bench_allocations++, __libc_memalign(alignment, bytes);
}

int posix_memalign(void **memory, size_t alignment, size_t bytes) {
  return (*memory = aligned_alloc(alignment, bytes)) ? 0 : ENOMEM;
}
