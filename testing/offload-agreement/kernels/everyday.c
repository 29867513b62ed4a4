/* Code that people write every day, and the smallest forms of what a compiler once got wrong.
 * src/everyday.rs has each kernel's right result, under the same name. */
#include <offload.h>

/* Each item turns three words into one. */
#define CASE(name)                                                                                 \
  static inline uint64_t compute_##name(uint64_t a, uint64_t b, uint64_t c);                       \
  KERNEL(name, const uint64_t *in, uint64_t *out) {                                                \
    EACH_ITEM (item) {                                                                             \
      const uint64_t *words = in + 3 * item.global.x;                                              \
      out[item.global.x] = compute_##name(words[0], words[1], words[2]);                           \
    }                                                                                              \
  }                                                                                                \
  static inline uint64_t compute_##name(uint64_t a, uint64_t b, uint64_t c)

#define BYTE(word, i) ((uint8_t)((word) >> 8 * (i)))

typedef union {
  uint32_t bits;
  float value;
} single;

static inline uint32_t bits_of(float value) { return (single){.value = value}.bits; }
static inline uint64_t pair(uint32_t high, uint32_t low) { return (uint64_t)high << 32 | low; }
static inline uint32_t rotate(uint32_t x, int n) { return x << n | x >> (32 - n); }

/* Hashes */

CASE(fnv1a) {
  uint64_t hash = 0xcbf29ce484222325;
  for (uint32_t i = 0; i < b % 9; i++)
    hash = (hash ^ BYTE(a, i)) * 0x100000001b3;
  return hash;
}

/* Returns whether it has hashed all that was `left`. */
static inline int hash_some(const uint8_t **next, const uint8_t *end, uint64_t *left,
                            uint64_t *hash) {
  while (*next != end) {
    *hash = (*hash ^ *(*next)++) * 0x100000001b3;
    if (--*left == 0)
      return 1;
  }
  return 0;
}

/* The outer loop does nothing but start the inner one. */
CASE(repeated_key) {
  uint8_t key[8];
  for (int i = 0; i < 8; i++)
    key[i] = BYTE(a, i);
  uint64_t hash = 1, left = c % 16 + 1;
  for (;;) {
    const uint8_t *next = key;
    if (hash_some(&next, key + 1 + b % 8, &left, &hash))
      return hash;
  }
}

CASE(murmur3) {
  uint32_t hash = b;
  for (int i = 0; i < 2; i++) {
    hash ^= rotate((uint32_t)(a >> 32 * i) * 0xcc9e2d51, 15) * 0x1b873593;
    hash = rotate(hash, 13) * 5 + 0xe6546b64;
  }
  hash = (hash ^ hash >> 16) * 0x85ebca6b;
  return hash ^ hash >> 13;
}

CASE(crc32) {
  uint32_t crc = ~0u;
  for (int i = 0; i < 8; i++) {
    crc ^= BYTE(a, i);
    for (int bit = 0; bit < 8; bit++)
      crc = crc & 1 ? crc >> 1 ^ 0xedb88320 : crc >> 1;
  }
  return ~crc;
}

CASE(adler32) {
  uint32_t low = b % 65521, high = c % 65521;
  for (int i = 0; i < 8; i++) {
    low = (low + BYTE(a, i)) % 65521;
    high = (high + low) % 65521;
  }
  return high << 16 | low;
}

CASE(pcg32) {
  const uint32_t x = (a >> 18 ^ a) >> 27, count = a >> 59;
  return x >> count | x << (-count & 31);
}

/* The high half of a 64-bit product, from four 32-bit ones. LLVM recognises it. */
CASE(multiply_high) {
  const uint64_t a0 = (uint32_t)a, a1 = a >> 32, b0 = (uint32_t)b, b1 = b >> 32;
  const uint64_t middle = a1 * b0 + (a0 * b0 >> 32), other = a0 * b1 + (uint32_t)middle;
  return a1 * b1 + (middle >> 32) + (other >> 32);
}

CASE(multiply_128) {
  const unsigned __int128 product = (unsigned __int128)a * b;
  return (uint64_t)product ^ (uint64_t)(product >> 64) ^
         (uint64_t)((__int128)(int64_t)a * (int64_t)c >> 64);
}

/* Bit tricks */

CASE(count_ones) {
  a -= a >> 1 & 0x5555555555555555;
  a = (a & 0x3333333333333333) + (a >> 2 & 0x3333333333333333);
  return ((a + (a >> 4)) & 0x0f0f0f0f0f0f0f0f) * 0x0101010101010101 >> 56;
}

CASE(reverse_bits) {
  uint32_t x = a;
  x = (x & 0x55555555) << 1 | (x >> 1 & 0x55555555);
  x = (x & 0x33333333) << 2 | (x >> 2 & 0x33333333);
  x = (x & 0x0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f);
  uint8_t y = 0;
  for (int i = 0; i < 8; i++)
    y |= (b >> i & 1) << (7 - i);
  return pair(x << 24 | (x & 0xff00) << 8 | (x >> 8 & 0xff00) | x >> 24, y);
}

CASE(swap_bytes) {
  uint64_t swapped = 0;
  for (int i = 0; i < 8; i++)
    swapped = swapped << 8 | BYTE(a, i);
  return swapped ^ __builtin_bswap32(b) ^ __builtin_bswap16(c);
}

/* LLVM does these in types of 4, 10 and 48 bits. */
CASE(reverse_fields) {
  const uint32_t nibble = (a & 1) << 3 | (a & 2) << 1 | (a & 4) >> 1 | (a & 8) >> 3;
  uint32_t index = 0;
  for (int i = 0; i < 10; i++)
    index |= (b >> i & 1) << (9 - i);
  uint64_t address = 0;
  for (int i = 0; i < 6; i++)
    address |= (uint64_t)BYTE(c, i) << 8 * (5 - i);
  return (uint64_t)(float)nibble + 17 * index + 3 * address;
}

CASE(trailing_zeros) {
  static const uint8_t de_bruijn[32] = {0,  1,  28, 2,  29, 14, 24, 3,  30, 22, 20,
                                        15, 25, 17, 4,  8,  31, 27, 13, 23, 21, 19,
                                        16, 7,  26, 12, 18, 6,  11, 5,  10, 9};
  const uint32_t x = a;
  return pair(de_bruijn[(x & -x) * 0x077cb531 >> 27], __builtin_ffsll(b));
}

CASE(bit_length) {
  uint32_t length = 0;
  for (; a; a >>= 1)
    length++;
  return pair(length, b ? 64 - __builtin_clzll(b) : 0);
}

CASE(interleave) {
  uint64_t code = 0;
  for (int i = 0; i < 16; i++)
    code |= (a >> i & 1) << 2 * i | (b >> i & 1) << (2 * i + 1);
  return code;
}

CASE(bit_fields) {
  union {
    uint64_t word;
    struct {
      int64_t small : 5;
      uint64_t flag : 1, wide : 34;
      int64_t rest : 24;
    };
  } fields = {a};
  fields.wide += b;
  fields.flag = fields.small < fields.rest;
  return fields.word;
}

/* Three bytes are loaded, stored and compared as one 24-bit number. */
CASE(pixels) {
  typedef struct {
    uint8_t red, green, blue;
  } pixel;
  pixel row[4], chosen;
  for (int i = 0; i < 4; i++)
    row[i] = (pixel){BYTE(a, i), BYTE(b, i), BYTE(c, i)};
  chosen = row[a >> 32 & 3];
  row[b >> 32 & 3] = chosen;
  uint32_t word = 0;
  __builtin_memcpy(&word, &row[c >> 32 & 3], sizeof(pixel));
  return word;
}

/* Parsing */

CASE(parse_decimal) {
  int32_t value = 0;
  for (int i = 0; i < 16; i++) {
    const char letter = "0123456789012 x9"[a >> 4 * i & 15];
    if (letter < '0' || letter > '9')
      break;
    if (__builtin_mul_overflow(value, 10, &value) ||
        __builtin_add_overflow(value, letter - '0', &value))
      return UINT64_MAX;
  }
  return value;
}

CASE(format_decimal) {
  char digits[20] = {0};
  int length = 0;
  do
    digits[length++] = '0' + a % 10;
  while (a /= 10);
  return pair(length, digits[b % 20]);
}

CASE(hex_digit) {
  const char letter = a & 127;
  switch (letter) {
  case '0' ... '9':
    return letter - '0';
  case 'a' ... 'f':
    return letter - 'a' + 10;
  case 'A' ... 'F':
    return letter - 'A' + 10;
  default:
    return 255;
  }
}

CASE(is_separator) {
  const uint8_t letter = a & 63;
  return letter == ' ' || letter == '\t' || letter == '\n' || letter == ',';
}

CASE(count_words) {
  enum { BETWEEN, WORD, QUOTED } state = BETWEEN;
  uint32_t words = 0;
  for (int i = 0; i < 16; i++)
    switch ("ab \t,\"c\n"[a >> 3 * i & 7]) {
    case ' ':
    case '\t':
    case '\n':
    case ',':
      state = state == QUOTED ? QUOTED : BETWEEN;
      break;
    case '"':
      words += state == BETWEEN;
      state = state == QUOTED ? WORD : QUOTED;
      break;
    default:
      if (state == BETWEEN)
        words++, state = WORD;
    }
  return words;
}

CASE(encode_utf8) {
  const uint32_t code = (a & 0xfffff) >> b % 16;
  uint8_t bytes[4] = {code};
  const int length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
  if (length > 1) {
    bytes[0] = 0xf00 >> length | code >> 6 * (length - 1);
    for (int i = 1; i < length; i++)
      bytes[i] = 0x80 | (code >> 6 * (length - 1 - i) & 63);
  }
  uint32_t word;
  __builtin_memcpy(&word, bytes, 4);
  return word;
}

CASE(days_in_month) {
  const uint32_t year = b % 3000;
  switch (a % 12 + 1) {
  case 2:
    return 28 + (year % 4 == 0 && (year % 100 || year % 400 == 0));
  case 4:
  case 6:
  case 9:
  case 11:
    return 30;
  default:
    return 31;
  }
}

/* Sorting and searching */

CASE(sorting_network) {
  int16_t v[4] = {a, a >> 16, a >> 32, a >> 48};
  static const uint8_t pairs[5][2] = {{0, 1}, {2, 3}, {0, 2}, {1, 3}, {1, 2}};
  for (int i = 0; i < 5; i++) {
    const int16_t x = v[pairs[i][0]], y = v[pairs[i][1]];
    v[pairs[i][0]] = x < y ? x : y;
    v[pairs[i][1]] = x < y ? y : x;
  }
  __builtin_memcpy(&a, v, 8);
  return a;
}

CASE(insertion_sort) {
  uint8_t v[8];
  __builtin_memcpy(v, &a, 8);
  for (int i = 1; i < 8; i++) {
    const uint8_t x = v[i];
    int j = i;
    for (; j > 0 && v[j - 1] > x; j--)
      v[j] = v[j - 1];
    v[j] = x;
  }
  __builtin_memcpy(&a, v, 8);
  return a;
}

CASE(shift_array) {
  uint8_t v[24];
  __builtin_memcpy(v, (uint64_t[]){a, b, c}, 24);
  __builtin_memmove(v + 1, v, a % 24);
  __builtin_memset(v, c, b % 8);
  __builtin_memcpy(&a, v + c % 17, 8);
  return a;
}

CASE(binary_search) {
  static const int32_t bounds[] = {-70000, -5, 0, 1, 17, 256, 65536, 1 << 30};
  const int32_t *first = bounds, *end = bounds + 8;
  while (first != end) {
    const int32_t *middle = first + (end - first) / 2;
    if (*middle < (int32_t)a)
      first = middle + 1;
    else
      end = middle;
  }
  return first - bounds;
}

CASE(three_way) {
  return pair((a > b) - (a < b), (int32_t)a < (int32_t)c ? -1 : (int32_t)a > (int32_t)c);
}

/* Pointers and structs */

CASE(keywords) {
  static const char *const words[] = {"if", "else", "while", "for", NULL};
  const char text[] = {"iewf"[a & 3], "flho"[a >> 2 & 3],
                       "\0sir"[a >> 4 & 3], "\0e"[a >> 6 & 1], 0};
  for (const char *const *word = words; *word; word++) {
    const char *x = *word, *y = text;
    while (*x && *x == *y)
      x++, y++;
    if (*x == *y)
      return word - words;
  }
  return UINT64_MAX;
}

CASE(name_length) {
  const char *name;
  switch (a % 5) {
  case 0:
    name = "north";
    break;
  case 1:
    name = "up";
    break;
  case 2:
    name = "east";
    break;
  case 3:
    name = "sideways";
    break;
  default:
    name = "";
  }
  uint32_t length = 0;
  while (name[length])
    length++;
  return pair(length, name[0]);
}

typedef struct {
  uint64_t sum;
  uint32_t largest;
  bool is_sorted;
} summary;

__attribute__((noinline)) static summary summarise(const uint32_t *values, int count, summary s) {
  for (int i = 0; i < count; i++) {
    s.is_sorted &= values[i] >= s.largest;
    s.largest = values[i] > s.largest ? values[i] : s.largest;
    s.sum += values[i];
  }
  return s;
}

CASE(struct_by_value) {
  static const uint32_t fixed[] = {1, 5, 9};
  const uint32_t local[] = {a, b, c};
  const summary s = summarise(c & 4 ? fixed : local, c % 4, (summary){b, 0, true});
  return 2 * (s.sum ^ s.largest) + s.is_sorted;
}

CASE(linked_list) {
  struct node {
    struct node *next;
    uint8_t value;
  } nodes[8], *head = NULL;
  for (int i = 0; i < 8; i++) {
    struct node **link = &head;
    while (*link && (*link)->value < BYTE(a, i))
      link = &(*link)->next;
    nodes[i] = (struct node){*link, BYTE(a, i)};
    *link = &nodes[i];
  }
  uint64_t sorted = 0;
  for (; head; head = head->next)
    sorted = sorted << 8 | head->value;
  return sorted;
}

CASE(distinct_digits) {
  bool seen[16] = {false};
  uint32_t counts[4][4] = {{0}}, distinct = 0;
  for (int i = 0; i < 16; i++, a >>= 4) {
    distinct += !seen[a & 15];
    seen[a & 15] = true;
    counts[a >> 2 & 3][a & 3]++;
  }
  return pair(distinct, counts[b >> 2 & 3][b & 3]);
}

CASE(vectors) {
  typedef int16_t lanes __attribute__((vector_size(8)));
  const lanes x = (lanes)a, y = (lanes)b, is_less = x < y;
  return (uint64_t)(((x & is_less) | (y & ~is_less)) >> 1);
}

CASE(any_lane) {
  typedef int16_t lanes __attribute__((vector_size(8)));
  const lanes is_equal = ((lanes)a & 3) == ((lanes)b & 3);
  return is_equal[0] || is_equal[1] || is_equal[2] || is_equal[3];
}

/* Saturation and overflow */

CASE(saturate_bytes) {
  const int sum = (uint8_t)a + (uint8_t)b, difference = (int8_t)a - (int8_t)b;
  return pair(sum > 255 ? 255 : sum, difference > 127 ? 127 : difference < -128 ? -128 : difference);
}

CASE(saturate_words) {
  const int64_t sum = (int64_t)(int32_t)a + (int32_t)b;
  const uint32_t x = a, y = b;
  return pair(sum > INT32_MAX ? INT32_MAX : sum < INT32_MIN ? INT32_MIN : sum, x > y ? x - y : 0);
}

CASE(saturate_product) {
  int64_t product;
  if (__builtin_mul_overflow((int64_t)a, (int64_t)b, &product))
    return (int64_t)(a ^ b) < 0 ? INT64_MIN : INT64_MAX;
  return product;
}

CASE(saturate_float) {
  const float x = (single){a}.value;
  return pair(isnan(x) ? 0 : x >= 0x1p31f ? INT32_MAX : x < -0x1p31f ? INT32_MIN : (int32_t)x,
              (uint8_t)fminf(fmaxf((int32_t)b / 4.0f, 0), 255));
}

CASE(carry) {
  const uint32_t sum = (uint32_t)a + (uint32_t)b;
  return pair(sum < (uint32_t)a, sum);
}

CASE(borrow) { return pair((uint32_t)a < (uint32_t)b, (uint32_t)a - (uint32_t)b); }

CASE(wide_product_overflows) {
  return (uint64_t)((uint32_t)a >> (b & 31)) * (uint32_t)b > UINT32_MAX;
}

CASE(quotient_overflows) {
  const uint32_t y = b, x = (uint32_t)a >> (y & 31);
  return y && x > UINT32_MAX / y;
}

CASE(short_product_overflows) {
  uint16_t product;
  return __builtin_mul_overflow((uint16_t)a, (uint16_t)7, &product);
}

CASE(signed_overflows) {
  int32_t narrow;
  int64_t wide;
  uint64_t size;
  return __builtin_add_overflow((int32_t)a, (int32_t)b, &narrow) |
         __builtin_sub_overflow((int32_t)a, (int32_t)b, &narrow) << 1 |
         __builtin_mul_overflow((int32_t)a, (int32_t)b, &narrow) << 2 |
         __builtin_add_overflow((int64_t)a, (int64_t)b, &wide) << 3 |
         __builtin_sub_overflow((int64_t)a, (int64_t)b, &wide) << 4 |
         __builtin_mul_overflow(a, b, &size) << 5 | __builtin_add_overflow(a, (int64_t)b, &size) << 6;
}

/* Arithmetic */

CASE(triangular_sum) {
  uint64_t sum = 0;
  for (uint64_t j = 0; j < a >> 58; j++)
    sum += j;
  return sum;
}

CASE(multiply_24) { return ((uint32_t)a & 0xffffff) * (uint64_t)((uint32_t)b & 0xffffff) + c; }

CASE(multiply_24_signed) {
  return (int64_t)((int32_t)((uint32_t)a << 8) >> 8) * ((int32_t)((uint32_t)b << 8) >> 8) + c;
}

CASE(greatest_divisor) {
  uint32_t x = a, y = b;
  while (y) {
    const uint32_t rest = x % y;
    x = y, y = rest;
  }
  return x;
}

CASE(modular_power) {
  const uint64_t modulus = (uint32_t)c | 1;
  uint64_t result = 1 % modulus;
  for (a %= modulus, b &= 15; b; b >>= 1, a = a * a % modulus)
    if (b & 1)
      result = result * a % modulus;
  return result;
}

CASE(through_an_integer) { return bits_of((int32_t)((int8_t)a / 256.0f - (b & 1))); }

CASE(mask_to_float) {
  const int mask = a < b ? -1 : 0;
  return pair(bits_of(mask), bits_of(a < c));
}

CASE(math_edges) {
  volatile double one = 1;
  return isinf(logf(one - 1)) | (pow(0.5 * one, 1e300 * one) > 1) << 8 |
         (expf(-90 * one) > 0) << 16;
}

/* The compiler works these out, from library code that was not written with that in mind. */
CASE(math_of_constants) {
  return pair(bits_of(expm1f(-INFINITY)), isnan(expm1(NAN)) + isinf(sinh(1e300)));
}

/* An atomic sum keeps subnormal numbers. */
KERNEL(atomic_sum, const uint64_t *in, uint64_t *out) {
  EACH_ITEM (item) {
    float *halves = (float *)&out[item.global.x];
    halves[0] = (single){in[3 * item.global.x] & 0x81ffffff}.value;
    halves[1] = ATOMIC_ADD(halves, (single){in[3 * item.global.x + 1] & 0x9fffffff}.value);
  }
}
