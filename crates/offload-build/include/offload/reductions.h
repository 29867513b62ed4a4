/* Sums, minima and maxima of a PER_ITEM variable, over a group or over each of its subgroups.
 *
 * A subgroup is 32 consecutive items, whatever the hardware's width, and the last one may be short.
 * Every device combines the values in the same order, so a sum of floats has one answer: in a
 * subgroup, lane i takes in lane i + 16, then i + 8 and so on. The subgroups' totals follow in turn. */

/* The result for the whole group: float total = GROUP_REDUCE_ADD(sum); */
#define GROUP_REDUCE_ADD(variable) OFFLOAD_REDUCE(GROUP, add, variable)
#define GROUP_REDUCE_MIN(variable) OFFLOAD_REDUCE(GROUP, min, variable)
#define GROUP_REDUCE_MAX(variable) OFFLOAD_REDUCE(GROUP, max, variable)

/* Replaces each item's copy by the result for its subgroup: SUBGROUP_REDUCE_ADD(sum); */
#define SUBGROUP_REDUCE_ADD(variable) (void)OFFLOAD_REDUCE(SUBGROUP, add, variable)
#define SUBGROUP_REDUCE_MIN(variable) (void)OFFLOAD_REDUCE(SUBGROUP, min, variable)
#define SUBGROUP_REDUCE_MAX(variable) (void)OFFLOAD_REDUCE(SUBGROUP, max, variable)

#define OFFLOAD_REDUCE(scope, operation, variable)                                                 \
  ({                                                                                               \
    OFFLOAD_GROUP_CODE_ONLY("a reduction")                                                         \
    OFFLOAD_REDUCE_##scope(offload_combine_##operation, offload_own_##variable);                   \
  })

#define OFFLOAD_COMBINATION(operation, type, result)                                               \
  OFFLOAD_INLINE type offload_combine_##operation##_##type(type a, type b) { return result; }
#define OFFLOAD_COMBINATIONS(type, sum, least, greatest)                                           \
  OFFLOAD_COMBINATION(add, type, sum)                                                              \
  OFFLOAD_COMBINATION(min, type, least)                                                            \
  OFFLOAD_COMBINATION(max, type, greatest)
#define OFFLOAD_INTEGER_COMBINATIONS(type)                                                         \
  OFFLOAD_COMBINATIONS(type, (uint64_t)a + (uint64_t)b, b < a ? b : a, b > a ? b : a)

OFFLOAD_INTEGER_COMBINATIONS(int32_t)
OFFLOAD_INTEGER_COMBINATIONS(uint32_t)
OFFLOAD_INTEGER_COMBINATIONS(int64_t)
OFFLOAD_INTEGER_COMBINATIONS(uint64_t)
OFFLOAD_COMBINATIONS(float, a + b, fminf(a, b), fmaxf(a, b))
OFFLOAD_COMBINATIONS(double, a + b, fmin(a, b), fmax(a, b))

#define OFFLOAD_COMBINE(combine, a, b)                                                             \
  _Generic(a, int32_t: combine##_int32_t, uint32_t: combine##_uint32_t,                            \
           int64_t: combine##_int64_t, uint64_t: combine##_uint64_t, float: combine##_float,       \
           double: combine##_double)(a, b)

/* The size of the subgroup that starts at item `first`. */
#define OFFLOAD_LANES(first) (OFFLOAD_GROUP_ITEMS - (first) < 32 ? OFFLOAD_GROUP_ITEMS - (first) : 32)

#if defined(OFFLOAD_CHECK)

/* offload-build adds this to the SHARED of each kernel that reaches it, as NVIDIA's compiler will. */
static __attribute__((unused)) void offload_note_totals(void) {
  __attribute__((unused)) uint64_t offload_shared_totals[32];
}

/* The loop is a block to offload-build, which so refuses `row[i++]`. */
#define OFFLOAD_REDUCE_SUBGROUP(combine, own)                                                      \
  for (int offload_once = 0; offload_once < 1; offload_once++)                                     \
  own = OFFLOAD_COMBINE(combine, own, own)
#define OFFLOAD_REDUCE_GROUP(combine, own)                                                         \
  OFFLOAD_REDUCE_SUBGROUP(combine, own);                                                           \
  offload_note_totals();                                                                           \
  own

#elif defined(OFFLOAD_GPU)

/* Intel's driver allows groups of up to 2,048 items, and the others 1,024. */
#if defined(__SPIRV__)
enum { OFFLOAD_MAX_ITEMS = 2048 };
#else
enum { OFFLOAD_MAX_ITEMS = 1024 };
#endif

static __gpu_local uint64_t offload_totals[OFFLOAD_MAX_ITEMS / 32]
    __attribute__((loader_uninitialized, unused));

/* The word of the item at `lane` in the caller's subgroup. All items of the group call it. */
OFFLOAD_INLINE uint32_t offload_shuffle(uint32_t word, uint32_t lane) {
  const uint32_t index = offload_read_item().index, first = index / 32 * 32;
#if defined(__SPIRV__)
  /* SPIR-V 1.2 has no shuffle, and Intel's compiler chooses each kernel's width. */
  static __gpu_local uint32_t words[OFFLOAD_MAX_ITEMS] __attribute__((loader_uninitialized));
  words[index] = word;
  offload_barrier();
  word = words[first + lane];
  offload_barrier();
  return word;
#else
  return __gpu_shuffle_idx_u32(UINT32_MAX >> (32 - OFFLOAD_LANES(first)), lane, word, 32);
#endif
}

#define OFFLOAD_SHUFFLE(value, lane)                                                               \
  ({                                                                                               \
    union {                                                                                        \
      __typeof__(value) number;                                                                    \
      uint32_t words[sizeof(value) / 4];                                                           \
    } offload_bits = {value};                                                                      \
    for (size_t offload_word = 0; offload_word < sizeof(value) / 4; offload_word++)                \
      offload_bits.words[offload_word] = offload_shuffle(offload_bits.words[offload_word], lane);  \
    offload_bits.number;                                                                           \
  })

/* Leaves the subgroup's total in its first item's `offload_total`. */
#define OFFLOAD_SUBGROUP_TOTAL(combine, own)                                                       \
  const uint32_t offload_index = offload_read_item().index, offload_lane = offload_index % 32;     \
  const uint32_t offload_lanes = OFFLOAD_LANES(offload_index - offload_lane);                      \
  __typeof__(own) offload_total = own;                                                             \
  for (uint32_t offload_step = 16; offload_step; offload_step /= 2) {                              \
    const bool offload_has_partner = offload_lane + offload_step < offload_lanes;                  \
    const __typeof__(own) offload_other =                                                          \
        OFFLOAD_SHUFFLE(offload_total, offload_has_partner ? offload_lane + offload_step : 0);     \
    if (offload_has_partner)                                                                       \
      offload_total = OFFLOAD_COMBINE(combine, offload_total, offload_other);                      \
  }

#define OFFLOAD_REDUCE_SUBGROUP(combine, own)                                                      \
  OFFLOAD_SUBGROUP_TOTAL(combine, own)                                                             \
  own = OFFLOAD_SHUFFLE(offload_total, 0)

/* The second barrier keeps the next reduction from overwriting totals that an item has yet to read. */
#define OFFLOAD_REDUCE_GROUP(combine, own)                                                         \
  OFFLOAD_SUBGROUP_TOTAL(combine, own)                                                             \
  __gpu_local __typeof__(own) *const offload_parts = (__gpu_local void *)offload_totals;           \
  if (offload_lane == 0)                                                                           \
    offload_parts[offload_index / 32] = offload_total;                                             \
  offload_barrier();                                                                               \
  offload_total = offload_parts[0];                                                                \
  for (uint32_t offload_first = 32; offload_first < OFFLOAD_GROUP_ITEMS; offload_first += 32)      \
    offload_total = OFFLOAD_COMBINE(combine, offload_total, offload_parts[offload_first / 32]);    \
  offload_barrier();                                                                               \
  offload_total

#else

/* In `own`, `offload_slot` chooses the item. */
#define OFFLOAD_SUBGROUP_TOTAL(combine, own, first)                                                \
  ({                                                                                               \
    const uint32_t offload_lanes = OFFLOAD_LANES(first);                                           \
    __typeof__(own) offload_parts[32] = {0};                                                       \
    for (offload_slot = first; offload_slot < first + offload_lanes; offload_slot++)               \
      offload_parts[offload_slot - first] = own;                                                   \
    for (uint32_t offload_step = 16; offload_step; offload_step /= 2)                              \
      for (uint32_t offload_lane = 0; offload_lane < offload_step; offload_lane++)                 \
        if (offload_lane + offload_step < offload_lanes)                                           \
          offload_parts[offload_lane] = OFFLOAD_COMBINE(combine, offload_parts[offload_lane],      \
                                                        offload_parts[offload_lane + offload_step]);\
    offload_parts[0];                                                                              \
  })

#define OFFLOAD_REDUCE_SUBGROUP(combine, own)                                                      \
  for (size_t offload_slot, offload_first = 0; offload_first < OFFLOAD_GROUP_ITEMS;                \
       offload_first += 32) {                                                                      \
    const __typeof__(own) offload_total = OFFLOAD_SUBGROUP_TOTAL(combine, own, offload_first);     \
    for (offload_slot = offload_first;                                                             \
         offload_slot < offload_first + OFFLOAD_LANES(offload_first); offload_slot++)              \
      own = offload_total;                                                                         \
  }

#define OFFLOAD_REDUCE_GROUP(combine, own)                                                         \
  size_t offload_slot;                                                                             \
  __typeof__(own) offload_total = 0;                                                               \
  for (size_t offload_first = 0; offload_first < OFFLOAD_GROUP_ITEMS; offload_first += 32) {       \
    const __typeof__(own) offload_part = OFFLOAD_SUBGROUP_TOTAL(combine, own, offload_first);      \
    offload_total =                                                                                \
        offload_first ? OFFLOAD_COMBINE(combine, offload_total, offload_part) : offload_part;      \
  }                                                                                                \
  offload_total

#endif
