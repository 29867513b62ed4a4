/* Kernels on the CPU: one call per group, and a loop per block. */

/* Laid out as offload's `host::RawGroup`. */
typedef struct {
  offload_geometry geometry;
  uint32_t shared_bytes;
  void *shared;
  void *const *globals;
} offload_group;

/* GCC builds with -fwhole-program, which hides every other symbol from the linker. */
#if defined(__clang__)
#define OFFLOAD_EXPORT
#else
#define OFFLOAD_EXPORT __attribute__((externally_visible))
#endif

/* How helper functions find their group. In a kernel, a parameter shadows it with a pointer to a
 * local copy, which no store can alias. If no helper reads it, the compiler removes it. */
static __thread const offload_group *offload_self __attribute__((unused));

#define OFFLOAD_KERNEL(name, ...)                                                                  \
  OFFLOAD_INLINE void offload_kernel_##name(                                                       \
      const offload_group *offload_self __VA_OPT__(, ) __VA_ARGS__)
#define OFFLOAD_GEOMETRY (offload_self->geometry)
#define OFFLOAD_THEN_BARRIER

/* With a counter of its own for global.x, a vector loop need not widen x in every round. */
OFFLOAD_INLINE offload_item offload_item_in_row(offload_geometry group, uint32_t x, uint32_t y,
                                                uint32_t z, uint64_t global_x) {
  offload_item item = offload_item_at(group, x, y, z);
  item.global.x = global_x;
  return item;
}

/* Only the loops over z, y and x repeat. The others hold declarations, and GCC stops vectorising
 * if more than two of them lie inside the loop over x. */
#define OFFLOAD_EACH_ITEM(item)                                                                    \
  for (uint32_t offload_z = 0; offload_z < GROUP.size.z; offload_z++)                              \
    for (uint32_t offload_y = 0; offload_y < GROUP.size.y; offload_y++)                            \
      for (uint64_t offload_row = 1, offload_global_x = (uint64_t)GROUP.id.x * GROUP.size.x;       \
           offload_row; offload_row = 0)                                                           \
        for (uint32_t offload_x = 0; offload_x < GROUP.size.x; offload_x++, offload_global_x++)    \
          for (size_t offload_once = 1,                                                            \
                      offload_slot = ((size_t)offload_z * GROUP.size.y + offload_y) * GROUP.size.x +\
                                     offload_x;                                                    \
               offload_once;)                                                                      \
            for (const offload_item item = offload_item_in_row(GROUP, offload_x, offload_y,        \
                                                               offload_z, offload_global_x);       \
                 offload_once; offload_once = 0)
#define OFFLOAD_ONE_ITEM for (size_t offload_slot = 0; offload_slot < 1; offload_slot++)

#define OFFLOAD_SHARED(type, declarator) type declarator __attribute__((aligned(64)))
#define OFFLOAD_DYNAMIC_SHARED (offload_self->shared)

/* An array with an element per item. So each item's copy is laid out as C says, and the scalars of
 * neighbouring items fill a vector register. No macro can part a name from the brackets after it,
 * so offload-build defines, for each NAME:
 *
 *   offload_declare_NAME   as   offload_items_NAME[OFFLOAD_GROUP_ITEMS]
 *   offload_own_NAME       as   offload_items_NAME[offload_slot] */
#define OFFLOAD_PER_ITEM(type, declarator) type offload_declare_##declarator

/* The C variable holds only the initial value. offload-build defines the indices. */
#define OFFLOAD_MODULE_STORAGE OFFLOAD_EXPORT
#define OFFLOAD_MODULE(name)                                                                       \
  (*(__typeof__(offload_variable_##name) *)offload_self->globals[offload_index_##name])

#define OFFLOAD_VALUE(type, index) (*(const type *)offload_args[index])
#define OFFLOAD_POINTER(index) ((void *)(uintptr_t)OFFLOAD_VALUE(uint64_t, index))

/* `flatten` inlines the helpers too, so that they get the caller's instruction set. */
#define OFFLOAD_CALLER(function, name, ...)                                                        \
  __attribute__((flatten)) void function(const offload_group *offload_given,                       \
                                         const void *const *offload_args) {                        \
    const offload_group offload_copy = *offload_given;                                             \
    offload_self = offload_given;                                                                  \
    offload_kernel_##name(&offload_copy __VA_OPT__(, ) __VA_ARGS__);                               \
  }

#if defined(__x86_64__)
#include <cpuid.h>

enum { OFFLOAD_UNDETECTED, OFFLOAD_BASELINE, OFFLOAD_AVX2, OFFLOAD_AVX512 };

/* __builtin_cpu_supports needs a part of the C compiler's runtime that rustc may not link. */
static __attribute__((cold, unused)) int offload_detect_level(void) {
  const unsigned avx = bit_OSXSAVE | bit_AVX | bit_FMA;
  const unsigned avx512 = bit_AVX512F | bit_AVX512VL | bit_AVX512BW | bit_AVX512DQ;
  /* The registers that the operating system must preserve. */
  const unsigned avx_state = 0x06, avx512_state = 0xe6;
  unsigned state, a, b, c, d;
  if (!__get_cpuid(1, &a, &b, &c, &d) || (c & avx) != avx)
    return OFFLOAD_BASELINE;
  __asm__ volatile("xgetbv" : "=a"(state), "=d"(d) : "c"(0));
  if ((state & avx_state) != avx_state || !__get_cpuid_count(7, 0, &a, &b, &c, &d) ||
      !(b & bit_AVX2))
    return OFFLOAD_BASELINE;
  return (state & avx512_state) == avx512_state && (b & avx512) == avx512 ? OFFLOAD_AVX512
                                                                          : OFFLOAD_AVX2;
}

/* Defining this lower lets a processor test the code that older ones run. */
#ifndef OFFLOAD_MAX_LEVEL
#define OFFLOAD_MAX_LEVEL OFFLOAD_AVX512
#endif

OFFLOAD_INLINE int offload_level(void) {
  static int known;
  int level = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (level == OFFLOAD_UNDETECTED) {
    level = offload_detect_level();
    __atomic_store_n(&known, level, __ATOMIC_RELAXED);
  }
  return level < OFFLOAD_MAX_LEVEL ? level : OFFLOAD_MAX_LEVEL;
}

#define OFFLOAD_ENTRY(symbol, ...)                                                                 \
  static __attribute__((target("avx512f,avx512vl,avx512bw,avx512dq,fma")))                         \
  OFFLOAD_CALLER(avx512_##symbol, __VA_ARGS__)                                                     \
  static __attribute__((target("avx2,fma"))) OFFLOAD_CALLER(avx2_##symbol, __VA_ARGS__)            \
  static __attribute__((noinline)) OFFLOAD_CALLER(baseline_##symbol, __VA_ARGS__)                  \
  OFFLOAD_EXPORT void symbol(const offload_group *offload_given,                                   \
                             const void *const *offload_args) {                                    \
    switch (offload_level()) {                                                                     \
    case OFFLOAD_AVX512:                                                                           \
      avx512_##symbol(offload_given, offload_args);                                                \
      break;                                                                                       \
    case OFFLOAD_AVX2:                                                                             \
      avx2_##symbol(offload_given, offload_args);                                                  \
      break;                                                                                       \
    default:                                                                                       \
      baseline_##symbol(offload_given, offload_args);                                              \
    }                                                                                              \
  }
#else
#define OFFLOAD_ENTRY(symbol, ...) OFFLOAD_EXPORT OFFLOAD_CALLER(symbol, __VA_ARGS__)
#endif
