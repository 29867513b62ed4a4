#include <hsa.h>
#include <hsa_ext_amd.h>
