/* Kernels on a GPU: every item runs the whole body, and a block is straight code. */
#include <gpuintrin.h>

#define OFFLOAD_GPU 1

OFFLOAD_INLINE offload_geometry offload_read_geometry(void) {
  return (offload_geometry){{__gpu_block_id_x(), __gpu_block_id_y(), __gpu_block_id_z()},
                            {__gpu_num_blocks_x(), __gpu_num_blocks_y(), __gpu_num_blocks_z()},
                            {__gpu_num_threads_x(), __gpu_num_threads_y(), __gpu_num_threads_z()}};
}

OFFLOAD_INLINE offload_item offload_read_item(void) {
  return offload_item_at(offload_read_geometry(), __gpu_thread_id_x(), __gpu_thread_id_y(),
                         __gpu_thread_id_z());
}

/* A barrier must order shared and global memory within the group. gpuintrin.h's lacks the shared
 * memory fence on SPIR-V and the release fence on AMD. */
#if defined(__SPIRV__)
__attribute__((overloadable, convergent)) void __spirv_ControlBarrier(int, int, int);
#endif

OFFLOAD_INLINE void offload_barrier(void) {
#if defined(__SPIRV__)
  const int workgroup = 2, sequential = 0x10, workgroup_memory = 0x100, global_memory = 0x200;
  __spirv_ControlBarrier(workgroup, workgroup, sequential | workgroup_memory | global_memory);
#elif defined(__AMDGPU__)
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
  __builtin_amdgcn_s_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
#else
  __gpu_sync_threads();
#endif
}

/* The user's kernel takes plain pointers. offload-build writes an entry point that takes pointers
 * to global memory and calls it. */
#define OFFLOAD_KERNEL(name, ...)                                                                  \
  OFFLOAD_INLINE void offload_kernel_##name(void *offload_dynamic __VA_OPT__(, ) __VA_ARGS__)
#define OFFLOAD_GEOMETRY offload_read_geometry()
#define OFFLOAD_THEN_BARRIER                                                                       \
  for (bool offload_due = true; offload_due; offload_due = false, offload_barrier())
#define OFFLOAD_EACH_ITEM(item)                                                                    \
  for (bool offload_once = true; offload_once;)                                                    \
    for (const offload_item item = offload_read_item(); offload_once; offload_once = false)
#define OFFLOAD_ONE_ITEM                                                                           \
  for (bool offload_once = !(__gpu_thread_id_x() | __gpu_thread_id_y() | __gpu_thread_id_z());     \
       offload_once; offload_once = false)

#define OFFLOAD_SHARED(type, declarator)                                                           \
  static __gpu_local type declarator __attribute__((loader_uninitialized))
#define OFFLOAD_DYNAMIC_SHARED offload_dynamic
#define OFFLOAD_PER_ITEM(type, declarator) type offload_own_##declarator
/* The host may write even a `const` variable, so it is weak until the optimiser has run. */
#define OFFLOAD_MODULE_STORAGE __attribute__((weak, visibility("protected"))) __gpu_global
#define OFFLOAD_MODULE(name) offload_variable_##name

/* offload-build takes the prefixes off entry points and module variables after the optimiser. */
#define OFFLOAD_ENTRY(name, ...) __gpu_kernel void offload_entry_##name(OFFLOAD_OR_VOID(__VA_ARGS__))
#define OFFLOAD_OR_VOID(...) OFFLOAD_FIRST(__VA_OPT__(, ) void, ) __VA_ARGS__
#define OFFLOAD_FIRST(first, ...) first

/* Nothing writes a `const` buffer during a launch. So it may be read through NVIDIA's read-only
 * cache and AMD's scalar one. */
#if defined(__SPIRV__)
#define OFFLOAD_READ_ONLY
#else
#define OFFLOAD_READ_ONLY __restrict
#endif

/* Precedes an entry point with a required group size. AMD's metadata must give a limit that agrees. */
#if defined(__AMDGPU__)
#define OFFLOAD_ENTRY_ITEMS(items) __attribute__((amdgpu_flat_work_group_size(items, items)))
#else
#define OFFLOAD_ENTRY_ITEMS(items)
#endif

/* Dynamic shared memory is aligned as this type is. */
typedef uint32_t offload_chunk __attribute__((ext_vector_type(4)));

#if defined(__SPIRV__)
/* SPIR-V has no array whose size the launch gives, so there the memory is a last parameter. */
#define OFFLOAD_ENTRY_WITH_DYNAMIC_SHARED(name, ...)                                               \
  OFFLOAD_ENTRY(name, __VA_ARGS__ __VA_OPT__(, ) __gpu_local offload_chunk *offload_dynamic_shared)
#else
#define OFFLOAD_ENTRY_WITH_DYNAMIC_SHARED OFFLOAD_ENTRY
extern __gpu_local offload_chunk offload_dynamic_shared[];
#endif

OFFLOAD_INLINE void *offload_aligned(__gpu_local offload_chunk *shared) {
#if defined(__SPIRV__)
  /* Intel's compiler aligns the parameter to the type that it points to, and LLVM infers that type
   * from the first use. This use never runs. */
  if (__gpu_num_threads_x() == 0)
    (void)*(volatile __gpu_local offload_chunk *)shared;
#endif
  return (void *)shared;
}
