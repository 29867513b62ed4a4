/* cuda.h declares superseded versions of its functions only under this macro. */
#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>
