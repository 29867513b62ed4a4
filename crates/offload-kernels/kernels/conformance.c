/* One kernel for each thing that every device must do. None needs double or 64-bit atomics. */
#include <offload.h>

KERNEL(empty) {}

/* sum[i] = a[i] + b[i] for every i below n. */
KERNEL(add, const float *a, const float *b, float *sum, uint32_t n) {
  EACH_ITEM (item) {
    uint64_t i = item.global.x;
    if (i < n)
      sum[i] = a[i] + b[i];
  }
}

typedef struct {
  uint32_t item[3], group[3], group_size[3], group_count[3];
} Place;

/* Each item of a grid of any shape describes itself. In `places`, the grid's x varies fastest. */
KERNEL(coordinates, Place *places) {
  const offload_xyz id = GROUP.id, size = GROUP.size, count = GROUP.count;
  const uint64_t width = (uint64_t)count.x * size.x, height = (uint64_t)count.y * size.y;
  EACH_ITEM (item) {
    places[(item.global.z * height + item.global.y) * width + item.global.x] =
        (Place){{item.x, item.y, item.z},
                {id.x, id.y, id.z},
                {size.x, size.y, size.z},
                {count.x, count.y, count.z}};
  }
}

/* sums[g] = the sum of group g's part of x[..n]. The group size is a power of two, up to 256. */
KERNEL(reduce, const float *x, float *sums, uint32_t n) {
  SHARED(float, tile[256]);
  EACH_ITEM (item) {
    tile[item.x] = item.global.x < n ? x[item.global.x] : 0;
  }
  for (uint32_t half = GROUP.size.x / 2; half; half /= 2)
    EACH_ITEM (item) {
      if (item.x < half)
        tile[item.x] += tile[item.x + half];
    }
  ONE_ITEM {
    sums[GROUP.id.x] = tile[0];
  }
}

/* Group g reverses the g-th run of `length` values, through 4 * length bytes of dynamic shared
 * memory. */
KERNEL(reverse, uint32_t *values, uint32_t length) {
  DYNAMIC_SHARED(uint32_t, copy);
  uint32_t *run = values + (uint64_t)GROUP.id.x * length;
  EACH_ITEM (item) {
    for (uint32_t i = item.x; i < length; i += GROUP.size.x)
      copy[i] = run[i];
  }
  EACH_ITEM (item) {
    for (uint32_t i = item.x; i < length; i += GROUP.size.x)
      run[i] = copy[length - 1 - i];
  }
}

typedef struct {
  int32_t sum, min, max;
  uint32_t all_bits, any_bits, odd_bits; /* and, or, xor */
  uint32_t count;                        /* raised by compare-and-exchange */
  int32_t last;                          /* any one of the values */
} Tally;

/* Folds values[..n] into the tally. The sum goes through shared memory first. */
KERNEL(integer_atomics, const int32_t *values, Tally *tally, uint32_t n) {
  SHARED(int32_t, group_sum);
  ONE_ITEM {
    group_sum = 0;
  }
  EACH_ITEM (item) {
    if (item.global.x >= n)
      continue;
    int32_t value = values[item.global.x];
    GROUP_ATOMIC_ADD(&group_sum, value);
    ATOMIC_MIN(&tally->min, value);
    ATOMIC_MAX(&tally->max, value);
    ATOMIC_AND(&tally->all_bits, value);
    ATOMIC_OR(&tally->any_bits, value);
    ATOMIC_XOR(&tally->odd_bits, value);
    ATOMIC_EXCHANGE(&tally->last, value);
    uint32_t expected, seen = 0;
    do {
      expected = seen;
      seen = ATOMIC_COMPARE_EXCHANGE(&tally->count, expected, expected + 1);
    } while (seen != expected);
  }
  ONE_ITEM {
    ATOMIC_ADD(&tally->sum, group_sum);
  }
}

/* Folds values[..n] into results[0] (sum), results[1] (minimum) and results[2] (maximum). */
KERNEL(float_atomics, const float *values, float *results, uint32_t n) {
  EACH_ITEM (item) {
    if (item.global.x < n) {
      float value = values[item.global.x];
      ATOMIC_ADD(&results[0], value);
      ATOMIC_MIN(&results[1], value);
      ATOMIC_MAX(&results[2], value);
    }
  }
}

typedef struct {
  uint8_t byte;
  uint64_t wide;
  int16_t narrow;
  float triple[3];
  int8_t tail;
} Mixed;

/* Stores `before`, the struct's seven numbers in order and `after` into fields[..9], each converted
 * to an integer. The two bytes around the struct show whether it was aligned. */
KERNEL(struct_argument, uint8_t before, Mixed mixed, uint8_t after, int64_t *fields) {
  ONE_ITEM {
    fields[0] = before;
    fields[1] = mixed.byte;
    fields[2] = (int64_t)mixed.wide;
    fields[3] = mixed.narrow;
    for (int i = 0; i < 3; i++)
      fields[4 + i] = (int64_t)mixed.triple[i];
    fields[7] = mixed.tail;
    fields[8] = after;
  }
}

/* Stores the six scalars in order into values[..6], each converted to an integer. */
KERNEL(scalars, uint8_t a, int64_t b, int16_t c, uint32_t d, int8_t e, float f, int64_t *values) {
  ONE_ITEM {
    values[0] = a;
    values[1] = b;
    values[2] = c;
    values[3] = d;
    values[4] = e;
    values[5] = (int64_t)f;
  }
}

/* Each item replaces its value by the next one's in its group (the last by the first's), minus its
 * own. It must carry both across the barrier. */
KERNEL(carry, int32_t *values) {
  PER_ITEM(int32_t, own);
  PER_ITEM(int32_t, next);
  int32_t *run = values + (uint64_t)GROUP.id.x * GROUP.size.x;
  EACH_ITEM (item) {
    OWN(own) = run[item.x];
    OWN(next) = run[(item.x + 1) % GROUP.size.x];
  }
  EACH_ITEM (item) {
    run[item.x] = OWN(next) - OWN(own);
  }
}

/* Adds 1 to visits[g] for each group g of a one-dimensional grid. Groups may have any shape. */
KERNEL(one_item, uint32_t *visits) {
  ONE_ITEM {
    ATOMIC_ADD(&visits[GROUP.id.x], 1);
  }
}

/* results[i] = sqrt, exp, log, sin, cos, tanh, pow(x, 1.5) and floor of x[i], for i below n. */
KERNEL(float_math, const float *x, float (*results)[8], uint32_t n) {
  EACH_ITEM (item) {
    if (item.global.x < n) {
      float value = x[item.global.x], *result = results[item.global.x];
      result[0] = sqrtf(value);
      result[1] = expf(value);
      result[2] = logf(value);
      result[3] = sinf(value);
      result[4] = cosf(value);
      result[5] = tanhf(value);
      result[6] = powf(value, 1.5f);
      result[7] = floorf(value);
    }
  }
}

static __attribute__((noinline)) uint32_t greatest_common_divisor(uint32_t a, uint32_t b) {
  while (b) {
    uint32_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

/* values[i] = gcd(values[i], other) for every i below n, through a real function call. */
KERNEL(call_helper, uint32_t *values, uint32_t other, uint32_t n) {
  EACH_ITEM (item) {
    if (item.global.x < n)
      values[item.global.x] = greatest_common_divisor(values[item.global.x], other);
  }
}

/* *target = value. With a wild pointer, it makes a GPU fault. */
KERNEL(poke, uint32_t *target, uint32_t value) {
  ONE_ITEM {
    *target = value;
  }
}
