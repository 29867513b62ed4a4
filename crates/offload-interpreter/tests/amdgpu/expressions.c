/* Expressions that give the same bits on the host and on a GPU. Compiled for the host, this is a
 * program that reads triples of operands and writes each expression's value for each. */
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))
#define VECTOR(name, type, count) typedef type name __attribute__((ext_vector_type(count)))
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef _Float16 f16;
typedef float f32;
typedef double f64;
VECTOR(u8x4, u8, 4);
VECTOR(i8x4, i8, 4);
VECTOR(u16x2, u16, 2);
VECTOR(i16x2, i16, 2);
VECTOR(f16x2, f16, 2);
VECTOR(f32x2, f32, 2);
VECTOR(u32x16, u32, 16);

#define ELEMENTWISE(function, ...) __builtin_elementwise_##function(__VA_ARGS__)
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define AS(type, bits)                                                                             \
  ((union { u64 whole; type part; }){bits}).part

/* C leaves open which NaN comes out. */
INLINE u64 of_f16(f16 x) { return x == x ? __builtin_bit_cast(u16, x) : 1; }
INLINE u64 of_f32(f32 x) { return x == x ? __builtin_bit_cast(u32, x) : 1; }
INLINE u64 of_f64(f64 x) { return x == x ? __builtin_bit_cast(u64, x) : 1; }
INLINE u64 of_f16x2(f16x2 x) { return of_f16(x.x) | of_f16(x.y) << 16; }
INLINE u64 of_f32x2(f32x2 x) { return of_f32(x.x) | of_f32(x.y) << 32; }
#define of_bits(x) (u64)(x)
#define of_word(x) (u64) __builtin_bit_cast(u32, x)

static __attribute__((noinline)) u32 walk(u32 *path, u32 depth) {
  u32 own[3] = {path[0] * 3, path[1] + depth, path[2] ^ path[0]};
  return depth ? walk(own, depth - 1) * 5 + own[path[1] % 3] : path[2];
}
static __attribute__((noinline)) u32 twice(u32 x) { return 2 * x; }
static __attribute__((noinline)) u32 square(u32 x) { return x * x; }
static u32 (*const functions[3])(u32) = {twice, square, twice};
static const char *const words[3] = {"one", "two", "six"};

INLINE u32 pick(u32 a, u32 b, u32 c) {
  u32x16 v = (u32x16){1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16} * a;
  v[b % 16] = c;
  return v[c % 16] + v[(b + 16 * c) % 16];
}

INLINE u64 scatter(u64 a, u64 b) {
  volatile union {
    u8 bytes[80];
    i8 signed_bytes[80];
    i16 halves[40];
    u64 longs[10];
  } cells;
  for (int i = 0; i < 10; i++)
    cells.longs[i] = a * (i + 1);
  cells.bytes[b % 80] = b >> 16;
  cells.halves[a % 40] = b >> 16;
  return cells.longs[b % 10] + cells.signed_bytes[a % 80] + cells.halves[b % 40];
}

#define INTEGER(X, T, U, N)                                                                        \
  X(T, bits, (T)((U)a * (U)b + (U)c))                                                              \
  X(T, bits, (T)((U)a - (U)b - 1000))                                                              \
  X(T, bits, b && b != (T)-1 ? (T)(a / b) ^ (u64)(T)(a % b) << N / 2 : 0)                          \
  X(T, bits, (T)(a / 7) ^ (T)(b % 10))                                                             \
  X(T, bits, (T)(a >> (b & (N - 1))) ^ (T)((U)c << (a & (N - 1))))                                 \
  X(T, bits, __builtin_rotateleft##N(a, b) ^ __builtin_rotateright##N(c, 3))                       \
  X(T, bits, (T)(a & b | ~a & c))                                                                  \
  X(T, bits, (T)(~(a ^ b) | ~(b & c) ^ ~(a | c)))                                                  \
  X(T, bits, MIN(MIN(a, b), c) ^ (u64)MAX(MAX(a, b), c) << 1)                                      \
  X(T, bits, MAX(MIN(a, b), MIN(MAX(a, b), c)) ^ MIN(MAX(a, 5), 99))                               \
  X(T, bits, (a < b) | (a <= c) << 1 | (b == c) << 2 | (a > 100) << 3 | (b != 120) << 4)           \
  X(T, bits, ELEMENTWISE(add_sat, a, b) ^ (u64)ELEMENTWISE(sub_sat, a, c) << 1)                    \
  X(T, bits, __builtin_add_overflow(a, b, &c) + 2 * __builtin_sub_overflow(a, b, &a))              \
  X(T, bits, (T)(a > b ? (U)a - b : (U)b - a) + (u64)c)                                            \
  X(T, bits, __builtin_bitreverse##N(a))                                                           \
  X(T, bits, (a >> 2 & 7) + (u64)(b >> (c & 3) & ((1 << (a & 3)) - 1)))                            \
  X(T, f32, (f32)a)                                                                                \
  X(T, f64, (f64)a)                                                                                \
  X(T, f16, (f16)(T)(a >> (N > 16 ? N - 20 : 0)))

#define FLOAT(X, T, ONE)                                                                           \
  X(T, T, a + b)                                                                                   \
  X(T, T, -a - ELEMENTWISE(abs, b))                                                                \
  X(T, T, (T)(a * (T)3.25) * b)                                                                    \
  X(T, T, a / b)                                                                                   \
  X(T, T, ONE / a)                                                                                 \
  X(T, T, ELEMENTWISE(fma, a, b, -c))                                                              \
  X(T, T, ELEMENTWISE(fma, a, (T)3.25, c))                                                         \
  X(T, T, ELEMENTWISE(sqrt, a))                                                                    \
  X(T, T, ELEMENTWISE(floor, a))                                                                   \
  X(T, T, ELEMENTWISE(ceil, a))                                                                    \
  X(T, T, ELEMENTWISE(trunc, a))                                                                   \
  X(T, T, ELEMENTWISE(rint, a))                                                                    \
  X(T, T, ELEMENTWISE(round, a))                                                                   \
  X(T, T, ELEMENTWISE(copysign, a, b))                                                             \
  X(T, T, a < b ? a : c)                                                                           \
  X(T, T, ELEMENTWISE(minimum, a, b))                                                              \
  X(T, T, (T)0 + ELEMENTWISE(max, ELEMENTWISE(max, (T)(a + b), (T)(b + c)), (T)(a + c)))           \
  X(T, T, (T)0 + ELEMENTWISE(min, ELEMENTWISE(max, (T)(a * b), (T)0), ONE))                        \
  X(T, T, ELEMENTWISE(min, ELEMENTWISE(max, (T)(a * b), (T)2), (T)4))                              \
  X(T, bits, (a < b) | !(a <= c) << 1 | (b == c) << 2 | (a < b || a > b) << 3 | (c != c) << 4)     \
  X(T, bits, __builtin_isnormal(a) | __builtin_issubnormal(b) << 1 | __builtin_isfinite(c) << 2)   \
  X(T, bits, a > -30000 && a < 30000 ? (i16)a : 0)                                                 \
  X(T, bits, a > -2e9 && a < 2e9 ? (i32)a : 0)                                                     \
  X(T, bits, a >= 0 && a < 4e9 ? (u32)a : 0)                                                       \
  X(T, bits, a > -9e18 && a < 9e18 ? (i64)a : 0)                                                   \
  X(T, f16, (f16)a)                                                                                \
  X(T, f32, (f32)a)                                                                                \
  X(T, f64, (f64)a)

#define PACKED_INTEGER(X, T)                                                                       \
  X(T, word, a * b + c)                                                                            \
  X(T, word, (a - b < c) & a | (a == c) & b)                                                       \
  X(T, word, (a >> (b & 7)) + (c << 3))                                                            \
  X(T, word, ELEMENTWISE(min, a, b) - ELEMENTWISE(max, b, c))                                      \
  X(T, word, ELEMENTWISE(add_sat, a, b) ^ ELEMENTWISE(sub_sat, a, c))

#define PACKED_FLOAT(X, T)                                                                         \
  X(T, T, a + b.yx)                                                                                \
  X(T, T, a.yy * -b)                                                                               \
  X(T, T, a * 2 - 1)                                                                               \
  X(T, T, ELEMENTWISE(fma, a, -b.xx, c.yx))                                                        \
  X(T, T, a / b)

/* X takes the type of a, b and c, the way to turn the value into bits, and the expression. */
#define EXPRESSIONS(X)                                                                             \
  INTEGER(X, u8, u32, 8)                                                                           \
  INTEGER(X, i8, u32, 8)                                                                           \
  INTEGER(X, u16, u32, 16)                                                                         \
  INTEGER(X, i16, u32, 16)                                                                         \
  INTEGER(X, u32, u32, 32)                                                                         \
  INTEGER(X, i32, u32, 32)                                                                         \
  INTEGER(X, u64, u64, 64)                                                                         \
  INTEGER(X, i64, u64, 64)                                                                         \
  FLOAT(X, f16, 1.0f16)                                                                            \
  FLOAT(X, f32, 1.0f)                                                                              \
  FLOAT(X, f64, 1.0)                                                                               \
  PACKED_INTEGER(X, u16x2)                                                                         \
  PACKED_INTEGER(X, i16x2)                                                                         \
  PACKED_INTEGER(X, u8x4)                                                                          \
  PACKED_INTEGER(X, i8x4)                                                                          \
  PACKED_FLOAT(X, f16x2)                                                                           \
  PACKED_FLOAT(X, f32x2)                                                                           \
  X(u8x4, word, ((u8x4){a.w, b.x, 0, b.z}))                                                        \
  X(u8x4, bits, a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w)                                     \
  X(i8x4, bits, a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w)                                     \
  X(u8x4, f32, (f32)a.y + (f32)a.z * (f32)a.w)                                                     \
  X(i16x2, bits, a.x * b.y + (a.y < b.x))                                                          \
  X(f16x2, f32, __builtin_fmaf(a.y, b.x, -c.y))                                                    \
  X(f16x2, f16x2, ((f16x2){__builtin_fmaf(a.y, b.x, 1.5f), __builtin_fmaf(a.x, b.y, c.x)}))        \
  X(f32, f32, __builtin_ldexpf(a, (i32)(__builtin_bit_cast(u32, b) % 600) - 300))                  \
  X(f64, f64, __builtin_ldexp(a, (i32)(__builtin_bit_cast(u64, b) % 4400) - 2200))                 \
  X(f32, f32, ({ int e; f32 m = __builtin_frexpf(a, &e); __builtin_isfinite(a) ? m + e : 0; }))    \
  X(f64, f64, ({ int e; f64 m = __builtin_frexp(a, &e); __builtin_isfinite(a) ? m + e : 0; }))     \
  X(u32, bits, __builtin_clzg(a, 32) | __builtin_ctzg(b, 32) << 8 | __builtin_popcount(c) << 16)   \
  X(u64, bits, __builtin_clzg(a, 64) | __builtin_ctzg(b, 64) << 8 | __builtin_popcountg(c) << 16)  \
  X(i32, bits, __builtin_clrsb(a) + (u64)ELEMENTWISE(abs, b | 1))                                  \
  X(u64, bits, __builtin_bswap64(a) ^ __builtin_bswap32(b) ^ __builtin_bswap16(c))                 \
  X(u32, bits, (a & 0xFFFFFF) * (u64)(b & 0xFFFFFF) + ((a & 0xFFFF) * (c & 0xFFF) + b))            \
  X(i32, bits, (i64)(a >> 8) * (b >> 9) + (i64)a * c)                                              \
  X(u32, bits, (a << 2) + b ^ (a + c << 5) ^ (b << 7 | c) ^ ((a ^ b) + c) ^ (a & ~(1u << b % 32))) \
  X(u64, bits, (a << 3) + b ^ (a | 1ull << c % 64) ^ (b & 0xFFFFFFFF) ^ (c + 0x80000000))          \
  X(i64, bits, (a < -100000) + 2 * (b > 0x80000000) + (c >> 20 << 40 >> 44))                       \
  X(u64, bits, (unsigned __int128)a * b >> 64)                                                     \
  X(i64, bits, (__int128)a * b >> (c & 127))                                                       \
  X(u32, bits, pick(a, b, c))                                                                      \
  X(u64, bits, scatter(a, b))                                                                      \
  X(u32, bits, walk((u32[]){a, b, c}, a % 5))                                                      \
  X(u32, bits, functions[a % 3](b) + words[b % 3][c % 4])

#define VALUE(T, out, ...)                                                                         \
  ({                                                                                               \
    T a = AS(T, in[0]), b = AS(T, in[1]), c = AS(T, in[2]);                                        \
    of_##out((__VA_ARGS__));                                                                       \
  })

#ifdef __AMDGPU__
/* Each item has a triple of its own for the vector ALU, or each group for the scalar ALU. */
#define NAMED(number, ...)                                                                         \
  KERNEL vector##number(const GLOBAL u64 *restrict all, GLOBAL u64 *restrict out) {                \
    const GLOBAL u64 *in = all + 3 * (GROUP * 64 + ITEM);                                          \
    out[GROUP * 64 + ITEM] = VALUE(__VA_ARGS__);                                                   \
  }                                                                                                \
  KERNEL scalar##number(const GLOBAL u64 *restrict all, GLOBAL u64 *restrict out) {                \
    const GLOBAL u64 *in = all + 3 * GROUP;                                                        \
    out[GROUP] = VALUE(__VA_ARGS__);                                                               \
  }
#define NUMBERED(...) NAMED(__VA_ARGS__)
#define KERNELS(...) NUMBERED(__COUNTER__, __VA_ARGS__)
EXPRESSIONS(KERNELS)
#else
#include <stdio.h>

/* One line for each expression: its text, a tab, and its values. */
#define LINE(T, out, ...)                                                                          \
  printf("%s: %s\t", #T, #__VA_ARGS__);                                                            \
  for (const u64 *in = all; in < all + count; in += 3)                                             \
    printf("%lx ", VALUE(T, out, __VA_ARGS__));                                                    \
  puts("");

int main(void) {
  static u64 all[1 << 20];
  const size_t count = fread(all, 8, 1 << 20, stdin);
  EXPRESSIONS(LINE)
}
#endif
