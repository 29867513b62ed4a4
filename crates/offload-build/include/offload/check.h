/* The build that offload-build makes first, and never runs. It turns misuse into compile errors,
 * and its debug information describes the kernels' signatures. */

/* A kernel's first parameter and each block shadow these, which tells a macro where it stands. */
extern char offload_in_kernel;
enum { offload_in_block = 0 };
#define OFFLOAD_IN_KERNEL (sizeof offload_in_kernel > 1)

#define OFFLOAD_ASSERT(condition, message)                                                         \
  (void)sizeof(struct {                                                                            \
    _Static_assert(condition, message);                                                            \
    char unused;                                                                                   \
  })

#define OFFLOAD_GROUP_CODE_ONLY(what)                                                              \
  _Static_assert(OFFLOAD_IN_KERNEL && !offload_in_block,                                           \
                 what " belongs in a kernel, outside its blocks");

#define OFFLOAD_ITEM_CODE_ONLY(what)                                                               \
  OFFLOAD_ASSERT(!OFFLOAD_IN_KERNEL || offload_in_block, what " belongs inside a block")

/* offload-build looks for the local variable to learn which kernels use dynamic shared memory. */
extern char offload_uses_dynamic_shared;
#define OFFLOAD_NOTE_DYNAMIC_SHARED                                                                \
  _Static_assert(sizeof offload_uses_dynamic_shared == 1, "a kernel has only one DYNAMIC_SHARED"); \
  __attribute__((unused)) int offload_uses_dynamic_shared;

/* It reads the required group size from the type of this one. */
#define OFFLOAD_NOTE_GROUP_SIZE(x, y, z, ...)                                                      \
  _Static_assert(sizeof((char[]){__VA_ARGS__}) <= 3, "a group has three dimensions");  \
  _Static_assert((x) > 0 && (y) > 0 && (z) > 0 && (z) <= 64 && (x) <= 1024 / (y) / (z),            \
                 "a group has 1 to 1024 items, and at most 64 in z");                              \
  __attribute__((unused)) char(*offload_group_size)[x][y][z];

/* OpenMP forbids every jump into or out of a simd loop, so the compiler refuses `return`, `break`
 * and `goto` exactly where they would skip a barrier. offload-build knows a block by its counter. */
#define OFFLOAD_BLOCK                                                                              \
  switch (OFFLOAD_ASSERT(OFFLOAD_IN_KERNEL, "a block belongs in a kernel, not in a helper"),       \
          OFFLOAD_ASSERT(!offload_in_block, "a block cannot be inside another block"),             \
          sizeof(enum {offload_in_block = 1}))                                                     \
  default:                                                                                         \
    _Pragma("omp simd") for (int offload_once = 0; offload_once < 1; offload_once++)

offload_geometry offload_any_geometry(void);

#define OFFLOAD_KERNEL(name, ...)                                                                  \
  void offload_kernel_##name(int offload_in_kernel __VA_OPT__(, ) __VA_ARGS__)
#define OFFLOAD_GEOMETRY offload_any_geometry()
#define OFFLOAD_THEN_BARRIER
#define OFFLOAD_EACH_ITEM(item)                                                                    \
  for (const offload_item item __attribute__((unused)) = offload_item_at(GROUP, 0, 0, 0);          \
       GROUP.id.x;)                                                                                \
  OFFLOAD_BLOCK
#define OFFLOAD_ONE_ITEM OFFLOAD_BLOCK

/* The second variable tells offload-build that the first is shared. clang describes a scope only if
 * there is code in it. */
#define OFFLOAD_SHARED(type, declarator)                                                           \
  type declarator;                                                                                 \
  { __attribute__((unused)) type offload_shared_##declarator; (void)GROUP; }
extern char offload_dynamic_shared[];
#define OFFLOAD_DYNAMIC_SHARED (void *)offload_dynamic_shared
#define OFFLOAD_PER_ITEM(type, declarator) type offload_own_##declarator
#define OFFLOAD_MODULE_STORAGE
#define OFFLOAD_MODULE(name) offload_variable_##name

/* Tells offload-build a number's kind, size and value. It does not compile for anything else. */
#define OFFLOAD_DESCRIBE_CONSTANT(index, value)                                                    \
  void offload_describe_##index(void) {                                                            \
    __attribute__((used)) static const struct {                                                    \
      uint64_t offload_kind, offload_size, offload_integer;                                        \
      double offload_real;                                                                         \
    } offload_constant __asm__("offload_constant_" #index) = {                                     \
        _Generic(value, bool: 'b', float: 'f', double: 'f',                                        \
                 default: __builtin_classify_type(+value) != 1 ? '?'                               \
                          : (__typeof__(value))-1 < 0          ? 'i'                               \
                                                               : 'u'),                             \
        sizeof value, _Generic(value, float: 0, double: 0, default: value), value};                \
  }
