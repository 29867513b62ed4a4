/* What a group does as a whole. src/groups.rs has the right results. */
#include <offload.h>

/* Each item stores its subgroup's sum, minimum and maximum, and then its group's. The loop has each
 * reduction follow another with no block between them. */
#define REDUCE(type)                                                                               \
  KERNEL(reduce_##type, const type *in, type (*out)[6], uint32_t rounds) {                         \
    const uint32_t first = GROUP.id.x * GROUP.size.x * GROUP.size.y * GROUP.size.z;                \
    PER_ITEM(type, value);                                                                         \
    PER_ITEM(type, copies[3]);                                                                     \
    EACH_ITEM_NO_BARRIER (item) {                                                                  \
      OWN(value) = OWN(copies[0]) = OWN(copies[1]) = OWN(copies[2]) = in[first + item.index];      \
    }                                                                                              \
    SUBGROUP_REDUCE_ADD(copies[0]);                                                                \
    SUBGROUP_REDUCE_MIN(copies[1]);                                                                \
    SUBGROUP_REDUCE_MAX(copies[2]);                                                                \
    type sum = 0, least = 0, greatest = 0;                                                         \
    for (uint32_t round = 0; round < rounds; round++) {                                            \
      sum = GROUP_REDUCE_ADD(value);                                                               \
      least = GROUP_REDUCE_MIN(value);                                                             \
      greatest = GROUP_REDUCE_MAX(value);                                                          \
    }                                                                                              \
    EACH_ITEM (item) {                                                                             \
      type *const results = out[first + item.index];                                               \
      for (int i = 0; i < 3; i++)                                                                  \
        results[i] = OWN(copies[i]);                                                               \
      results[3] = sum, results[4] = least, results[5] = greatest;                                 \
    }                                                                                              \
  }

REDUCE(int32_t)
REDUCE(uint32_t)
REDUCE(int64_t)
REDUCE(uint64_t)
REDUCE(float)
REDUCE(double)

/* Each item stores its number, and the sum of its group's numbers. */
#define NUMBER_ITEMS(name, ...)                                                                    \
  KERNEL(name, uint32_t (*out)[2]) {                                                               \
    REQUIRE_GROUP_SIZE(__VA_ARGS__);                                                               \
    PER_ITEM(uint32_t, index);                                                                     \
    EACH_ITEM (item) { OWN(index) = item.index; }                                                  \
    const uint32_t sum = GROUP_REDUCE_ADD(index);                                                  \
    EACH_ITEM (item) { out[item.index][0] = OWN(index), out[item.index][1] = sum; }                \
  }

enum { TILE = 16 };
NUMBER_ITEMS(row, 40)
NUMBER_ITEMS(tile, TILE, TILE / 2)
NUMBER_ITEMS(box, 5, 3, 7)
