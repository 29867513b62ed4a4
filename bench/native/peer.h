/* A peer with a C interface is a library of `const char *function(uint64_t)`. Each returns null, or
 * why it failed. Those that are timed take a number of runs, so that the loop is the peer's too. */
#include <stddef.h>
#include <stdint.h>

typedef const char *failure;
