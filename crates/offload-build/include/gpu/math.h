/* GPUs have no C library. This lets a header that is shared with host code include <math.h>. */
#include <offload.h>
