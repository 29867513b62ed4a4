/* Kernels that keep every rule, though some look as if they did not. */
#include <offload.h>

typedef struct {
  int *data;
  int n;
} View;

struct node {
  unsigned flag : 1, : 2;
  union {
    int cells[2];
    struct node *next;
  };
};

static void set(int *to) { *to = 1; }
static int get(const int *from) { return *from; }
static int *row(int *rows, int i) { return rows + 4 * i; }
static void count(int *to) { ATOMIC_ADD(to, 1); }
static void divide(int a, int b, int *quotient, int *rest) {
  *quotient = a / b;
  if (rest)
    *rest = a % b;
}

/* No kernel calls these. A header that is shared with host code may hold such things. */
int puts(const char *);
static inline int factorial(int n) { return n ? n * factorial(n - 1) : puts("done"); }

KERNEL(writes, int *p, int n) {
  SHARED(int, tile[4][4]);
  PER_ITEM(int, mine[2]);
  int local[4], quotient;
  /* Between blocks: parameters and locals, directly and through pointers. */
  p += GROUP.id.x;
  n++;
  set(local);
  divide(n, 2, &quotient, NULL);
  *row(local, 0) = get(row(p, 1)) + sizeof(*p = 1) + sizeof p[0]++;
  View view = {p, n}, other = {.data = local};
  view.data += 1;
  other.data[1] = 0;
  int *either = p;
  either = local;
  *either = 2;
  __typeof__(*p = 1) copy = *p;
  uintptr_t number = (uintptr_t)local;
  *(int *)number = copy;
  EACH_ITEM (item) {
    /* In a block: the same helpers, on everything else. */
    int quotient, n = 0, *line = tile[item.y % 4];
    divide(9, 2, &quotient, &n);
    set(OWN(mine));
    set(line);
    set(row(p, item.x));
    count(p);
    view.data[item.x] = quotient + local[0];
    item.x[p] = (int[]){1, 2}[n]++;
    struct node first = {.cells = {[0 ... 1] = 3}}, second = {.next = &first};
    second.next->cells[0] = OWN(mine[0]);
  }
  for (int i = 0; i < n; i++, quotient--)
    ONE_ITEM {
      for (int i = 0; i < 2; i++)
        p[i] = quotient;
    }
}

/* Only one branch of a _Generic runs, so this neither recurses nor needs the C library. */
#define LENGTH(x) _Generic(x, View: view_length, char *: puts, default: int_length)(x)
static int int_length(int x) { return x < 0 ? -x : x; }
static int view_length(View view) { return LENGTH(view.n); }

typedef int quad __attribute__((vector_size(16)));
typedef int word;
static int (*pick(int (*rows)[4], int i))[4] { return &rows[i]; }
static int (parenthesised)(int x) {
  switch (x) {
  case 0:
    x++;
    __attribute__((fallthrough));
  default:
    return x;
  }
}
static int cell(const int grid[static 1][4], int i) { return grid[i][i]; }

KERNEL(syntax, int (*rows)[4], int n) {
  enum { FIRST = 1, SECOND = FIRST ? 2 : 3 };
  _Static_assert(SECOND == 2, "a ) in a string");
  EACH_ITEM (item) {
    __label__ done;
    __auto_type target = *pick(rows, item.x);
    word word = (*parenthesised)(n) ?: '\'' + L'}' + sizeof "a\"" "b" + 0x1p-2 + 1.e+1f + .5;
    _Alignas(16) quad lanes = {word, 0b1};
    lanes[2] = ({
      int twice = 2 * word;
      twice;
    });
    switch (n) {
    case FIRST ... SECOND:
      word += offsetof(View, n) + __builtin_types_compatible_p(int, View);
    case 3 ? 4 : 5:
    default:
      if (__builtin_expect(word < n, 0))
        goto done;
      else if (isnan((float)n))
        do
          word >>= 1;
        while (word > 9);
      else
        word = __builtin_choose_expr(1, sizeof(int[2]), sizeof (View){0}.n);
    }
    target<:0:> = lanes[2] + LENGTH(((View){target, word})) + cell((const int(*)[4])rows, 0);
  done:;
  }
}

/* As much as every GPU takes. */
typedef struct {
  uint8_t bytes[512];
  uint32_t words[380];
} Table;

KERNEL(at_the_limits, Table table, uint32_t *p) {
  SHARED(uint32_t, first[8192]);
  SHARED(uint32_t, second[4096]);
  DYNAMIC_SHARED(uint32_t, third);
  EACH_ITEM (item) {
    first[item.x] = second[item.x] = third[item.x] = table.bytes[511] + table.words[p[item.x]];
  }
  EACH_ITEM (item) {
    p[item.x] = first[p[item.x]] + second[p[item.x]] + third[p[item.x]];
  }
}
