/* Prints the name of each of liboffload's devices, as list-devices.rs does of ours. */
#include <stdbool.h> /* The next header needs it. */

#include <offload/OffloadAPI.h>
#include <stdio.h>

static bool print_name(ol_device_handle_t device, void *unused) {
  char name[256];
  return !olGetDeviceInfo(device, OL_DEVICE_INFO_NAME, sizeof name, name) && puts(name) >= 0;
}

int main(void) { return olInit() || olIterateDevices(print_name, NULL); }
