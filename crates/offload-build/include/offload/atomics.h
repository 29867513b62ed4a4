/* Relaxed atomic updates. Each returns the old value.
 *
 * ATOMIC_* is atomic among all items of the launch. GROUP_ATOMIC_* is atomic only among the items
 * of one group, which on the CPU run one after another: there it is a plain update. */

#define ATOMIC_ADD(target, value) OFFLOAD_ANY_NUMBER(add, true, target, value)
#define ATOMIC_MIN(target, value) OFFLOAD_ANY_NUMBER(min, true, target, value)
#define ATOMIC_MAX(target, value) OFFLOAD_ANY_NUMBER(max, true, target, value)
#define ATOMIC_EXCHANGE(target, value) OFFLOAD_ANY_NUMBER(exchange, true, target, value)
#define ATOMIC_AND(target, value) OFFLOAD_ANY_INTEGER(and, true, target, value)
#define ATOMIC_OR(target, value) OFFLOAD_ANY_INTEGER(or, true, target, value)
#define ATOMIC_XOR(target, value) OFFLOAD_ANY_INTEGER(xor, true, target, value)
#define ATOMIC_COMPARE_EXCHANGE(target, expected, value)                                           \
  OFFLOAD_ANY_INTEGER(compare_exchange, true, target, expected, value)

#define GROUP_ATOMIC_ADD(target, value) OFFLOAD_ANY_NUMBER(add, false, target, value)
#define GROUP_ATOMIC_MIN(target, value) OFFLOAD_ANY_NUMBER(min, false, target, value)
#define GROUP_ATOMIC_MAX(target, value) OFFLOAD_ANY_NUMBER(max, false, target, value)
#define GROUP_ATOMIC_EXCHANGE(target, value) OFFLOAD_ANY_NUMBER(exchange, false, target, value)
#define GROUP_ATOMIC_AND(target, value) OFFLOAD_ANY_INTEGER(and, false, target, value)
#define GROUP_ATOMIC_OR(target, value) OFFLOAD_ANY_INTEGER(or, false, target, value)
#define GROUP_ATOMIC_XOR(target, value) OFFLOAD_ANY_INTEGER(xor, false, target, value)
#define GROUP_ATOMIC_COMPARE_EXCHANGE(target, expected, value)                                     \
  OFFLOAD_ANY_INTEGER(compare_exchange, false, target, expected, value)

#define OFFLOAD_INTEGER_CASES(operation)                                                           \
  int32_t: offload_##operation##_int32_t, uint32_t: offload_##operation##_uint32_t,                \
  int64_t: offload_##operation##_int64_t, uint64_t: offload_##operation##_uint64_t

#define OFFLOAD_ANY_INTEGER(operation, all_groups, target, ...)                                    \
  (OFFLOAD_ITEM_CODE_ONLY("an atomic update"),                                                     \
   _Generic(*(target), OFFLOAD_INTEGER_CASES(operation))(all_groups, target, __VA_ARGS__))

#define OFFLOAD_ANY_NUMBER(operation, all_groups, target, value)                                   \
  (OFFLOAD_ITEM_CODE_ONLY("an atomic update"),                                                     \
   _Generic(*(target), OFFLOAD_INTEGER_CASES(operation), float: offload_##operation##_float,       \
            double: offload_##operation##_double)(all_groups, target, value))

/* The macros below define `offload_OPERATION_TYPE`. `updated` is the new value, in terms of `old`
 * and `value`. */
#define OFFLOAD_UPDATE(operation, type)                                                            \
  OFFLOAD_INLINE type offload_##operation##_##type(bool all_groups, type *target, type value)

#if defined(OFFLOAD_GPU)
#define OFFLOAD_ATOMIC(builtin, ...)                                                               \
  (all_groups ? __scoped_atomic_##builtin(__VA_ARGS__, __ATOMIC_RELAXED, __MEMORY_SCOPE_DEVICE)    \
              : __scoped_atomic_##builtin(__VA_ARGS__, __ATOMIC_RELAXED, __MEMORY_SCOPE_WRKGRP))
#define OFFLOAD_UNLESS_CONCURRENT(type, updated)
#else
#define OFFLOAD_ATOMIC(builtin, ...) __atomic_##builtin(__VA_ARGS__, __ATOMIC_RELAXED)
#define OFFLOAD_UNLESS_CONCURRENT(type, updated)                                                   \
  if (!all_groups) {                                                                               \
    const type old = *target;                                                                      \
    *target = updated;                                                                             \
    return old;                                                                                    \
  }
#endif

#define OFFLOAD_BY_BUILTIN(operation, type, builtin, updated)                                      \
  OFFLOAD_UPDATE(operation, type) {                                                                \
    OFFLOAD_UNLESS_CONCURRENT(type, updated)                                                       \
    return OFFLOAD_ATOMIC(builtin, target, value);                                                 \
  }

/* Compares bits, not values, so that a NaN cannot make it loop for ever. An update that changes
 * nothing, such as adding 0, is only a load. */
#define OFFLOAD_BY_RETRYING(operation, type, bits_type, updated)                                   \
  OFFLOAD_UPDATE(operation, type) {                                                                \
    OFFLOAD_UNLESS_CONCURRENT(type, updated)                                                       \
    union {                                                                                        \
      bits_type bits;                                                                              \
      type number;                                                                                 \
    } seen = {OFFLOAD_ATOMIC(load_n, (bits_type *)target)}, wanted;                                \
    for (;;) {                                                                                     \
      const type old = seen.number;                                                                \
      const bits_type expected = seen.bits;                                                        \
      wanted.number = updated;                                                                     \
      if (wanted.bits == expected)                                                                 \
        return old;                                                                                \
      seen.bits = offload_compare_exchange_##bits_type(all_groups, (bits_type *)target, expected,  \
                                                       wanted.bits);                               \
      if (seen.bits == expected)                                                                   \
        return old;                                                                                \
    }                                                                                              \
  }

/* GCC has no builtin for an atomic minimum or maximum. */
#if defined(OFFLOAD_GPU)
#define OFFLOAD_EXTREME(operation, type, updated)                                                  \
  OFFLOAD_BY_BUILTIN(operation, type, fetch_##operation, updated)
#else
#define OFFLOAD_EXTREME(operation, type, updated)                                                  \
  OFFLOAD_BY_RETRYING(operation, type, type, updated)
#endif

/* Neither has it one for a floating-point sum, and SPIR-V has that only as an extension. */
#if defined(__NVPTX__)
/* NVIDIA's instruction for float takes a subnormal number for 0. That cannot change a sum with a
 * value of 2^-100 or more. */
#define OFFLOAD_FLOAT_SUM(type, bits_type)                                                         \
  OFFLOAD_BY_RETRYING(exact_add, type, bits_type, old + value)                                     \
  OFFLOAD_UPDATE(add, type) {                                                                      \
    if (sizeof(type) == 4 && __builtin_expect(__builtin_fabsf((float)value) < 0x1p-100f, false))   \
      return offload_exact_add_##type(all_groups, target, value);                                  \
    return OFFLOAD_ATOMIC(fetch_add, target, value);                                               \
  }
#elif defined(__AMDGPU__)
#define OFFLOAD_FLOAT_SUM(type, bits_type) OFFLOAD_BY_BUILTIN(add, type, fetch_add, old + value)
#else
#define OFFLOAD_FLOAT_SUM(type, bits_type) OFFLOAD_BY_RETRYING(add, type, bits_type, old + value)
#endif

#define OFFLOAD_INTEGER_ATOMICS(type)                                                              \
  OFFLOAD_INLINE type offload_compare_exchange_##type(bool all_groups, type *target,               \
                                                      type expected, type value) {                 \
    OFFLOAD_UNLESS_CONCURRENT(type, old == expected ? value : old)                                 \
    OFFLOAD_ATOMIC(compare_exchange_n, target, &expected, value, false, __ATOMIC_RELAXED);         \
    return expected;                                                                               \
  }                                                                                                \
  OFFLOAD_BY_BUILTIN(add, type, fetch_add, (uint64_t)old + (uint64_t)value)                        \
  OFFLOAD_BY_BUILTIN(and, type, fetch_and, old & value)                                            \
  OFFLOAD_BY_BUILTIN(or, type, fetch_or, old | value)                                              \
  OFFLOAD_BY_BUILTIN(xor, type, fetch_xor, old ^ value)                                            \
  OFFLOAD_BY_BUILTIN(exchange, type, exchange_n, value)                                            \
  OFFLOAD_EXTREME(min, type, value < old ? value : old)                                            \
  OFFLOAD_EXTREME(max, type, value > old ? value : old)

#define OFFLOAD_FLOAT_ATOMICS(type, bits_type)                                                     \
  OFFLOAD_FLOAT_SUM(type, bits_type)                                                               \
  OFFLOAD_BY_RETRYING(exchange, type, bits_type, value)                                            \
  OFFLOAD_BY_RETRYING(min, type, bits_type, value < old ? value : old)                             \
  OFFLOAD_BY_RETRYING(max, type, bits_type, value > old ? value : old)

OFFLOAD_INTEGER_ATOMICS(int32_t)
OFFLOAD_INTEGER_ATOMICS(uint32_t)
OFFLOAD_INTEGER_ATOMICS(int64_t)
OFFLOAD_INTEGER_ATOMICS(uint64_t)
OFFLOAD_FLOAT_ATOMICS(float, uint32_t)
OFFLOAD_FLOAT_ATOMICS(double, uint64_t)
