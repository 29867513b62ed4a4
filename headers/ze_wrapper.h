#include <ze_api.h>
