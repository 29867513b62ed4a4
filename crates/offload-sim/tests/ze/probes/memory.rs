//! Probes of allocating, importing and freeing memory.

use ze_sys::*;

use super::bench::*;
use super::{Difference, Probe};
use crate::client::*;

probes! { b:
    zeMemAllocDevice(b.context, &device_desc(), 1, 0, b.device, out());
    zeMemAllocDevice(b.context, &device_desc(), 64, 256, b.device, out());
    zeMemAllocDevice(b.context, &device_desc(), 64, 4096, b.device, out());
    zeMemAllocDevice(b.context, &device_desc(), 64, 1 << 16, b.device, out());
    zeMemAllocDevice(b.context, &device_desc(), 64, 1 << 21, b.device, out())
        => SUCCESS, UNSUPPORTED_ALIGNMENT, "a driver need not take more than a page";
    zeMemAllocDevice(b.context, &device_desc(), 64, 3, b.device, out());
    zeMemAllocDevice(b.context, &device_desc(), 0, 0, b.device, out());
    zeMemAllocDevice(b.context, &device_desc(), 1 << 50, 0, b.device, out());
    zeMemAllocDevice(b.context, &device_desc(), usize::MAX, 0, b.device, out());
    zeMemAllocDevice(b.context, &device_desc(), 64, 0, b.device, nil());
    zeMemAllocDevice(nil(), &device_desc(), 64, 0, b.device, out());
    zeMemAllocDevice(b.context, &device_desc(), 64, 0, nil(), out());
    zeMemAllocDevice(b.context, nil(), 64, 0, b.device, out());
    zeMemAllocDevice(b.context, &ze_device_mem_alloc_desc_t { flags: 1 << 20, ..device_desc() }, 64, 0, b.device, out());
    zeMemAllocDevice(b.context, &ze_device_mem_alloc_desc_t { ordinal: 99, ..device_desc() }, 64, 0, b.device, out())
        => SUCCESS, INVALID_ARGUMENT, "the device has no such memory";

    zeMemAllocHost(b.context, &host_desc(), 1, 0, out());
    zeMemAllocHost(b.context, &host_desc(), 64, 256, out());
    zeMemAllocHost(b.context, &host_desc(), 64, 4096, out());
    zeMemAllocHost(b.context, &host_desc(), 64, 1 << 16, out())
        => SUCCESS, UNSUPPORTED_ALIGNMENT, "a driver need not take more than a page";
    zeMemAllocHost(b.context, &host_desc(), 64, 1 << 21, out())
        => SUCCESS, UNSUPPORTED_ALIGNMENT, "a driver need not take more than a page";
    zeMemAllocHost(b.context, &host_desc(), 64, 3, out());
    zeMemAllocHost(b.context, &host_desc(), 0, 0, out());
    zeMemAllocHost(b.context, &host_desc(), 1 << 50, 0, out());
    zeMemAllocHost(b.context, &host_desc(), usize::MAX, 0, out());
    zeMemAllocHost(b.context, &host_desc(), 64, 0, nil());
    zeMemAllocHost(nil(), &host_desc(), 64, 0, out());
    zeMemAllocHost(b.context, nil(), 64, 0, out());
    zeMemAllocHost(b.context, &ze_host_mem_alloc_desc_t { flags: 1 << 20, ..host_desc() }, 64, 0, out());

    zeMemAllocShared(b.context, &device_desc(), &host_desc(), 1, 0, b.device, out());
    zeMemAllocShared(b.context, &device_desc(), &host_desc(), 64, 256, b.device, out());
    zeMemAllocShared(b.context, &device_desc(), &host_desc(), 64, 4096, b.device, out());
    zeMemAllocShared(b.context, &device_desc(), &host_desc(), 64, 1 << 16, b.device, out())
        => SUCCESS, UNSUPPORTED_ALIGNMENT, "a driver need not take more than a page";
    zeMemAllocShared(b.context, &device_desc(), &host_desc(), 64, 1 << 21, b.device, out())
        => SUCCESS, UNSUPPORTED_ALIGNMENT, "a driver need not take more than a page";
    zeMemAllocShared(b.context, &device_desc(), &host_desc(), 64, 3, b.device, out());
    zeMemAllocShared(b.context, &device_desc(), &host_desc(), 0, 0, b.device, out());
    zeMemAllocShared(b.context, &device_desc(), &host_desc(), 1 << 50, 0, b.device, out());
    zeMemAllocShared(b.context, &device_desc(), &host_desc(), usize::MAX, 0, b.device, out());
    zeMemAllocShared(b.context, &device_desc(), &host_desc(), 64, 0, b.device, nil());
    zeMemAllocShared(nil(), &device_desc(), &host_desc(), 64, 0, b.device, out());
    zeMemAllocShared(b.context, &device_desc(), &host_desc(), 64, 0, nil(), out());
    zeMemAllocShared(b.context, nil(), &host_desc(), 64, 0, b.device, out());
    zeMemAllocShared(b.context, &ze_device_mem_alloc_desc_t { flags: 1 << 20, ..device_desc() }, &host_desc(), 64, 0, b.device, out());
    zeMemAllocShared(b.context, &ze_device_mem_alloc_desc_t { ordinal: 99, ..device_desc() }, &host_desc(), 64, 0, b.device, out())
        => SUCCESS, INVALID_ARGUMENT, "the device has no such memory";
    zeMemAllocShared(b.context, &device_desc(), nil(), 64, 0, b.device, out());
    zeMemAllocShared(b.context, &device_desc(), &ze_host_mem_alloc_desc_t { flags: 1 << 20, ..host_desc() }, 64, 0, b.device, out());

    zeMemFree(b.context, b.memory());
    zeMemFree(b.context, b.shared());
    zeMemFree(b.context, b.host_memory(&[0]));
    zeMemFree(b.context, b.memory().wrapping_byte_add(8))
        => SUCCESS, INVALID_ARGUMENT, "it would free the whole allocation";
    { let memory = b.memory(); ok!(b, zeMemFree(b.context, memory)); } zeMemFree(b.context, memory);
    zeMemFree(b.context, b.theirs())
        => SUCCESS, INVALID_ARGUMENT, "memory is for its own context only";
    zeMemFree(b.context, b.imported());
    zeMemFree(b.context, plain());
    zeMemFree(b.context, wild());
    zeMemFree(b.context, nil());
    zeMemFree(nil(), b.memory());

    zexDriverImportExternalPointer(b.driver, plain(), 64);
    zexDriverImportExternalPointer(b.driver, plain(), 0);
    zexDriverImportExternalPointer(b.driver, nil(), 64);
    zexDriverImportExternalPointer(b.driver, b.imported(), 64)
        => SUCCESS, HANDLE_OBJECT_IN_USE, "one release would end both imports";
    zexDriverImportExternalPointer(b.driver, b.imported().wrapping_byte_add(32), 64);
    zexDriverReleaseImportedPointer(b.driver, b.imported());
    zexDriverReleaseImportedPointer(b.driver, b.imported().wrapping_byte_add(8))
        => SUCCESS, INVALID_ARGUMENT, "it would end the whole import";
    zexDriverReleaseImportedPointer(b.driver, b.memory());
    zexDriverReleaseImportedPointer(b.driver, plain());
}
