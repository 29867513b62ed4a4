/* The kernels with which a queue fills and copies. `cargo xtask regen-kernels` builds them.
 *
 * They take no hidden argument. A group has 256 items, and `items` counts those of the grid. */

typedef unsigned char u8;
typedef unsigned int u32;
typedef unsigned long u64;
typedef u32 Chunk __attribute__((vector_size(16)));
typedef Chunk UnalignedChunk __attribute__((aligned(1)));

#define GLOBAL __attribute__((address_space(1)))
#define KERNEL __attribute__((amdgpu_kernel, amdgpu_flat_work_group_size(256, 256), visibility("protected"))) void

static u32 item(void) { return __builtin_amdgcn_workgroup_id_x() * 256 + __builtin_amdgcn_workitem_id_x(); }

/* The bytes before the first aligned chunk. */
static u64 head(GLOBAL u8 *to, u64 bytes) {
  u64 gap = -(u64)to & 15;
  return gap < bytes ? gap : bytes;
}

/* Items 0 to 15 take a byte of the head each, and 16 to 31 one of the tail. `bytes` means none. */
static u64 edge(GLOBAL u8 *to, u64 bytes) {
  u64 start = head(to, bytes), tail = bytes - (bytes - start) % 16;
  return item() < start ? item() : item() - 16 < 16 ? tail + (item() - 16) : bytes;
}

/* The byte at each address gets byte `address % 16` of the pattern, which is `low` and then `high`. */
KERNEL offload_hsa_fill(GLOBAL u8 *to, u64 low, u64 high, u64 bytes, u32 items) {
  u64 at = edge(to, bytes), place = (u64)to + at;
  if (at < bytes) to[at] = (place & 8 ? high : low) >> (place & 7) * 8;
  Chunk pattern = {low, low >> 32, high, high >> 32};
  for (at = head(to, bytes) + item() * 16ul; at + 16 <= bytes; at += items * 16ul)
    *(GLOBAL Chunk *)(to + at) = pattern;
}

KERNEL offload_hsa_copy(GLOBAL u8 *restrict to, GLOBAL const u8 *restrict from, u64 bytes, u32 items) {
  u64 at = edge(to, bytes);
  if (at < bytes) to[at] = from[at];
  for (at = head(to, bytes) + item() * 16ul; at + 16 <= bytes; at += items * 16ul)
    *(GLOBAL Chunk *)(to + at) = *(GLOBAL const UnalignedChunk *)(from + at);
}
