#include <ze_ddi.h>
