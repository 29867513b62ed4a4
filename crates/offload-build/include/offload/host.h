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

/* For the strips that offload-build cuts a row into. */
OFFLOAD_INLINE uint64_t offload_row_start(const offload_group *group) {
  return (uint64_t)group->geometry.id.x * group->geometry.size.x;
}
OFFLOAD_INLINE size_t offload_row_slot(const offload_group *group, uint32_t y, uint32_t z) {
  return ((size_t)z * group->geometry.size.y + y) * group->geometry.size.x;
}

/* Notes the value of a strip's first item, and tells whether that of its last is the same. */
OFFLOAD_INLINE bool offload_agrees(uint64_t *witness, uint64_t value, bool is_last) {
  if (!is_last)
    *witness = value;
  return *witness == value;
}

/* A group with many short rows follows more streams than the processor can. The next groups in x
 * will most likely go on where this one's row ends. */
OFFLOAD_INLINE void offload_prefetch(const offload_group *group, const volatile void *row) {
  if (group->geometry.size.y > 1)
    __builtin_prefetch((const void *)((uintptr_t)row + 128));
}

/* Conversions of _Float16 that GCC can vectorise. */
#if defined(__FLT16_MAX__) && !defined(__clang__)
typedef uint16_t __attribute__((may_alias)) offload_half_bits;

OFFLOAD_INLINE float offload_load_half(const _Float16 *address) {
  const uint32_t narrow = *(const offload_half_bits *)address, bits = (narrow & 0x7fff) << 13;
  const float normal = offload_float(bits + (bits >= 31 << 23 ? 224 << 23 : 112 << 23));
  const float subnormal = offload_float(bits + (113 << 23)) - 0x1p-14f;
  return offload_float(offload_bits(bits < 1 << 23 ? subnormal : normal) | (narrow & 0x8000) << 16);
}

/* The sum with a power of two rounds the number to the last place that it has as a half. */
OFFLOAD_INLINE uint16_t offload_narrow(float x) {
  const int32_t bits = offload_bits(x) & 0x7fffffff, overflow = 143 << 23;
  const int32_t size = bits < overflow ? bits : overflow;
  const int32_t exponent = (size > 113 << 23 ? size : 113 << 23) & 0x7f800000;
  const uint32_t sum = offload_bits(offload_float(size) + offload_float(exponent + (13 << 23)));
  const uint32_t narrow = (exponent >> 13) - (113 << 10) + (sum & 0xfff);
  return (bits > 0x7f800000 ? 0x7e00 : narrow) | (offload_bits(x) >> 16 & 0x8000);
}
OFFLOAD_INLINE uint16_t offload_bits_of_half(_Float16 x) { return *(offload_half_bits *)&x; }
OFFLOAD_INLINE void offload_store_half(_Float16 *address, uint16_t bits) {
  *(offload_half_bits *)address = bits;
}
#endif

/* Only the loops over z, y and x repeat. The others hold declarations, and GCC stops vectorising
 * if more than two of them lie inside the loop over x. offload-build knows the last four loops. */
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

/* `flatten` inlines the helpers too, so that they get the caller's instruction set. `x`, `y` and `z`
 * are the required group size, or 0. */
#define OFFLOAD_CALLER(function, name, x, y, z, ...)                                               \
  __attribute__((flatten)) void function(const offload_group *offload_given,                       \
                                         const void *const *offload_args) {                        \
    offload_group offload_copy = *offload_given;                                                   \
    if (x)                                                                                         \
      offload_copy.geometry.size = (offload_xyz){x, y, z};                                         \
    offload_self = offload_given;                                                                  \
    offload_kernel_##name(&offload_copy __VA_OPT__(, ) __VA_ARGS__);                               \
  }

#if defined(__x86_64__)
#include <cpuid.h>

enum { OFFLOAD_UNDETECTED, OFFLOAD_BASELINE, OFFLOAD_AVX2, OFFLOAD_AVX512 };

/* __builtin_cpu_supports needs a part of the C compiler's runtime that rustc may not link. */
static __attribute__((cold, unused)) int offload_detect_level(void) {
  const unsigned avx = bit_OSXSAVE | bit_AVX | bit_FMA | bit_F16C;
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
  static __attribute__((target("avx512f,avx512vl,avx512bw,avx512dq,fma,f16c")))                    \
  OFFLOAD_CALLER(avx512_##symbol, __VA_ARGS__)                                                     \
  static __attribute__((target("avx2,fma,f16c"))) OFFLOAD_CALLER(avx2_##symbol, __VA_ARGS__)       \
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
