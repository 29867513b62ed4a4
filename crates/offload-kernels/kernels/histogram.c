#include <offload.h>

enum { VALUES = 256, BYTES_PER_ITEM = 4 };

/* Adds to counts[v] how often v occurs in bytes[..n]. The groups share the bytes evenly, so any
 * one-dimensional launch gives the same result. */
KERNEL(count_bytes, const uint8_t *bytes, uint32_t n, uint32_t *counts) {
  /* With a table for each of an item's bytes, a run of equal bytes does not queue on one counter. */
  SHARED(uint32_t, tables[BYTES_PER_ITEM][VALUES]);
  const uint64_t step = (uint64_t)GROUP.size.x * BYTES_PER_ITEM;
  const uint64_t steps = n / step;
  const uint64_t start = steps * GROUP.id.x / GROUP.count.x * step;
  const uint64_t end = steps * (GROUP.id.x + 1) / GROUP.count.x * step;

  EACH_ITEM (item) {
    for (uint32_t value = item.x; value < VALUES; value += GROUP.size.x)
      for (int table = 0; table < BYTES_PER_ITEM; table++)
        tables[table][value] = 0;
  }
  for (uint64_t offset = start; offset < end; offset += step)
    EACH_ITEM_NO_BARRIER (item) {
      const uint8_t *mine = bytes + offset + (uint64_t)item.x * BYTES_PER_ITEM;
      for (int table = 0; table < BYTES_PER_ITEM; table++)
        GROUP_ATOMIC_ADD(&tables[table][mine[table]], 1);
    }
  EACH_ITEM (item) {
    /* The last group also takes the bytes that do not fill a step. */
    if (GROUP.id.x == GROUP.count.x - 1)
      for (uint64_t i = end + item.x; i < n; i += GROUP.size.x)
        GROUP_ATOMIC_ADD(&tables[0][bytes[i]], 1);
  }
  EACH_ITEM (item) {
    for (uint32_t value = item.x; value < VALUES; value += GROUP.size.x) {
      uint32_t count = 0;
      for (int table = 0; table < BYTES_PER_ITEM; table++)
        count += tables[table][value];
      if (count)
        ATOMIC_ADD(&counts[value], count);
    }
  }
}

/* Adds the 256 counts to the totals and clears them, one per item. The counts have only 32 bits
 * because some Intel GPUs have no 64-bit atomics. */
KERNEL(flush_counts, uint32_t *counts, uint64_t *totals) {
  EACH_ITEM (item) {
    uint64_t value = item.global.x;
    if (value < VALUES) {
      totals[value] += counts[value];
      counts[value] = 0;
    }
  }
}
