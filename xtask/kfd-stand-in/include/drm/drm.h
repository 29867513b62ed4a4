/* <linux/kfd_ioctl.h> includes libdrm's header, but needs only these types from it. */
#include <linux/types.h>
