/* The part of the standard header that the vendors' headers use, for any target. */
#include <stddef.h>
