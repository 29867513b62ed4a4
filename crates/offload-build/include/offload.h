/* One kernel source for NVIDIA, AMD and Intel GPUs and for the CPU.
 *
 * A kernel's body runs once per group, and each block in it runs once per item. On a GPU a block is
 * straight code and a barrier. On the CPU it is a loop, which the C compiler vectorises.
 * docs/kernels.md has the rules. */
#ifndef OFFLOAD_H
#define OFFLOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
  uint32_t x, y, z;
} offload_xyz;

/* What GROUP holds. */
typedef struct {
  offload_xyz id;    /* this group's place in the grid */
  offload_xyz count; /* groups in the grid */
  offload_xyz size;  /* items in a group */
} offload_geometry;

/* What EACH_ITEM declares. */
typedef struct {
  uint32_t x, y, z; /* this item's place in its group */
  uint32_t index;   /* the same as one number, in which x varies fastest */
  struct {
    uint64_t x, y, z;
  } global; /* this item's place in the grid */
} offload_item;

/* With no line of their own, the header's functions count as the user's line that calls them. */
#if defined(__NVPTX__) || defined(__AMDGPU__)
#pragma clang attribute push(__attribute__((nodebug)), apply_to = hasType(functionType))
#endif

#define OFFLOAD_INLINE static inline __attribute__((always_inline, unused))

OFFLOAD_INLINE offload_item offload_item_at(offload_geometry group, uint32_t x, uint32_t y,
                                            uint32_t z) {
  return (offload_item){x,
                        y,
                        z,
                        (z * group.size.y + y) * group.size.x + x,
                        {(uint64_t)group.id.x * group.size.x + x,
                         (uint64_t)group.id.y * group.size.y + y,
                         (uint64_t)group.id.z * group.size.z + z}};
}

OFFLOAD_INLINE uint32_t offload_bits(float x) {
  return (union { float number; uint32_t bits; }){.number = x}.bits;
}
OFFLOAD_INLINE float offload_float(uint32_t bits) {
  return (union { float number; uint32_t bits; }){.bits = bits}.number;
}

/* The group's offload_geometry. */
#define GROUP OFFLOAD_GEOMETRY
#define OFFLOAD_GROUP_ITEMS ((size_t)GROUP.size.x * GROUP.size.y * GROUP.size.z)

#if defined(OFFLOAD_CHECK)
#include "offload/check.h"
#else
#define OFFLOAD_GROUP_CODE_ONLY(what)
#define OFFLOAD_ITEM_CODE_ONLY(what) (void)0
#define OFFLOAD_NOTE_DYNAMIC_SHARED
#define OFFLOAD_NOTE_GROUP_SIZE(...)
#if defined(__NVPTX__) || defined(__AMDGPU__) || defined(__SPIRV__)
#include "offload/gpu.h"
#else
#include "offload/host.h"
#endif
#endif

#include "offload/atomics.h"
#include "offload/functions.h"
#include "offload/reductions.h"

#if defined(__NVPTX__) || defined(__AMDGPU__)
#pragma clang attribute pop
#endif

/* Starts a kernel's definition: KERNEL(scale, float factor, float *values) { ... } */
#define KERNEL(name, ...) OFFLOAD_KERNEL(name __VA_OPT__(, ) __VA_ARGS__)

/* Makes a launch with any other group size an error: REQUIRE_GROUP_SIZE(16, 16); */
#define REQUIRE_GROUP_SIZE(...)                                                                    \
  OFFLOAD_GROUP_CODE_ONLY("REQUIRE_GROUP_SIZE")                                                    \
  OFFLOAD_NOTE_GROUP_SIZE(__VA_ARGS__, 1, 1, 1)                                                    \
  OFFLOAD_NO_INITIALIZER

/* A block that every item of the group runs, followed by a barrier. */
#define EACH_ITEM(item) OFFLOAD_THEN_BARRIER OFFLOAD_EACH_ITEM(item)

/* The same with no barrier: items may start the next block while others are still in this one. */
#define EACH_ITEM_NO_BARRIER(item) OFFLOAD_EACH_ITEM(item)

/* A block that only the group's first item runs, followed by a barrier. */
#define ONE_ITEM OFFLOAD_THEN_BARRIER OFFLOAD_ONE_ITEM

/* Declares memory that the group's items share: SHARED(float, tile[16][16]); */
#define SHARED(type, declarator)                                                                   \
  OFFLOAD_GROUP_CODE_ONLY("SHARED")                                                                \
  OFFLOAD_SHARED(type, declarator);                                                                \
  OFFLOAD_NO_INITIALIZER

/* Declares a pointer to the shared memory whose size the launch gives. It is 16-aligned. */
#define DYNAMIC_SHARED(type, name)                                                                 \
  OFFLOAD_GROUP_CODE_ONLY("DYNAMIC_SHARED")                                                        \
  OFFLOAD_NOTE_DYNAMIC_SHARED                                                                      \
  type *const name = OFFLOAD_DYNAMIC_SHARED

/* Declares a variable of which each item has its own, from block to block: PER_ITEM(float, sum); */
#define PER_ITEM(type, declarator)                                                                 \
  OFFLOAD_GROUP_CODE_ONLY("PER_ITEM")                                                              \
  OFFLOAD_PER_ITEM(type, declarator);                                                              \
  OFFLOAD_NO_INITIALIZER

/* The running item's copy of a PER_ITEM variable, or of a part of it: OWN(sum), OWN(row[2]). An OWN
 * within the argument expands only if the argument is passed on before it is pasted. */
#define OWN(variable) OFFLOAD_OWN(variable)
#define OFFLOAD_OWN(variable) (*(OFFLOAD_ITEM_CODE_ONLY("OWN"), &offload_own_##variable))

/* Defines a variable that lives as long as the loaded module: MODULE_VARIABLE(int, calls) = 0; */
#define MODULE_VARIABLE(type, declarator) OFFLOAD_MODULE_STORAGE type offload_variable_##declarator

/* A MODULE_VARIABLE, as an lvalue: MODULE(calls), MODULE(table)[2]. */
#define MODULE(name) OFFLOAD_MODULE(name)

/* Takes the user's semicolon, and makes `= value` before it a syntax error. */
#define OFFLOAD_NO_INITIALIZER _Static_assert(1, "")

#endif
