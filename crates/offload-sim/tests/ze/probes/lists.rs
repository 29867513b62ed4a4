//! Probes of appending commands, and of executing lists.

use super::bench::*;
use super::{Difference, Probe};
use crate::client::*;

probes! { b:
    zeCommandListAppendBarrier(b.list(), nil(), 0, nil());
    zeCommandListAppendBarrier(b.list(), b.event(), 0, nil());
    zeCommandListAppendBarrier(b.regular(), nil(), 1, at(b.event()));
    zeCommandListAppendBarrier(b.regular(), nil(), 1, at(nil()))
        => CRASH, INVALID_ARGUMENT, "null is not an event";
    zeCommandListAppendBarrier(b.regular(), nil(), 1, nil());
    zeCommandListAppendBarrier(b.closed(), nil(), 0, nil())
        => SUCCESS, INVALID_ARGUMENT, "a closed list must be reset first";
    zeCommandListAppendBarrier(nil(), nil(), 0, nil());

    zeCommandListAppendMemoryCopy(b.list(), b.memory(), b.memory(), 64, nil(), 0, nil());
    zeCommandListAppendMemoryCopy(b.list(), b.memory(), plain(), 64, nil(), 0, nil());
    zeCommandListAppendMemoryCopy(b.list(), b.imported(), b.shared(), 64, nil(), 0, nil());
    zeCommandListAppendMemoryCopy(b.list(), b.memory(), b.memory(), 0, nil(), 0, nil());
    zeCommandListAppendMemoryCopy(b.list(), b.memory(), b.memory(), 65, nil(), 0, nil())
        => SUCCESS, INVALID_ARGUMENT, "the range leaves its allocation";
    zeCommandListAppendMemoryCopy(b.list(), b.memory(), b.theirs(), 64, nil(), 0, nil())
        => SUCCESS, INVALID_ARGUMENT, "memory is for its own context only";
    zeCommandListAppendMemoryCopy(b.list(), b.memory(), b.memory(), 64, nil(), 1, nil());
    zeCommandListAppendMemoryCopy(b.list(), b.memory(), nil(), 64, nil(), 0, nil());
    zeCommandListAppendMemoryCopy(b.list(), nil(), b.memory(), 64, nil(), 0, nil());
    zeCommandListAppendMemoryCopy(nil(), b.memory(), b.memory(), 64, nil(), 0, nil());

    zeCommandListAppendMemoryFill(b.list(), b.memory(), plain(), 1, 64, nil(), 0, nil());
    zeCommandListAppendMemoryFill(b.list(), b.imported(), plain(), 16, 64, nil(), 0, nil());
    zeCommandListAppendMemoryFill(b.list(), b.memory(), plain(), 1, 0, nil(), 0, nil());
    zeCommandListAppendMemoryFill(b.list(), b.memory(), plain(), 1, 65, nil(), 0, nil());
    zeCommandListAppendMemoryFill(b.list(), b.memory(), plain(), 3, 63, nil(), 0, nil())
        => SUCCESS, INVALID_SIZE, "the specification asks for a power of two";
    zeCommandListAppendMemoryFill(b.list(), b.memory(), plain(), 0, 64, nil(), 0, nil())
        => CRASH, INVALID_SIZE, "the specification asks for a power of two";
    zeCommandListAppendMemoryFill(b.list(), b.memory(), plain(), 4, 6, nil(), 0, nil());
    zeCommandListAppendMemoryFill(b.list(), plain(), plain(), 1, 64, nil(), 0, nil());
    zeCommandListAppendMemoryFill(b.list(), b.memory(), nil(), 1, 64, nil(), 0, nil());
    zeCommandListAppendMemoryFill(b.list(), nil(), plain(), 1, 64, nil(), 0, nil());
    zeCommandListAppendMemoryFill(nil(), b.memory(), plain(), 1, 64, nil(), 0, nil());

    zeCommandListAppendMemoryPrefetch(b.list(), b.shared(), 64);
    zeCommandListAppendMemoryPrefetch(b.list(), b.memory(), 64);
    zeCommandListAppendMemoryPrefetch(b.list(), b.shared(), 65)
        => SUCCESS, INVALID_ARGUMENT, "the range leaves its allocation";
    zeCommandListAppendMemoryPrefetch(b.list(), plain(), 64);
    zeCommandListAppendMemoryPrefetch(b.list(), nil(), 64);
    zeCommandListAppendMemoryPrefetch(nil(), b.shared(), 64);

    zeCommandListAppendWriteGlobalTimestamp(b.list(), b.memory().cast(), b.event(), 0, nil());
    zeCommandListAppendWriteGlobalTimestamp(b.list(), b.memory().wrapping_byte_add(1).cast(), nil(), 0, nil())
        => SUCCESS, INVALID_ARGUMENT, "the specification asks for 8-byte alignment";
    zeCommandListAppendWriteGlobalTimestamp(b.list(), nil(), nil(), 0, nil());
    zeCommandListAppendWriteGlobalTimestamp(nil(), b.memory().cast(), nil(), 0, nil());

    zeCommandListAppendLaunchKernel(b.list(), b.ready_kernel(), groups(1), nil(), 0, nil());
    zeCommandListAppendLaunchKernel(b.list(), b.ready_kernel(), groups(0), nil(), 0, nil());
    zeCommandListAppendLaunchKernel(b.list(), b.bare_kernel(), groups(1), nil(), 0, nil())
        => SUCCESS, INVALID_ARGUMENT, "the kernel would run with unset arguments";
    zeCommandListAppendLaunchKernel(b.immediate_with(b.devices[1], queue_desc(0, 0)), b.ready_kernel(), groups(1), nil(), 0, nil())
        => SUCCESS, INVALID_ARGUMENT, "a module is for its own device only";
    zeCommandListAppendLaunchKernel(b.list(), b.ready_kernel(), groups(1), nil(), 1, nil());
    zeCommandListAppendLaunchKernel(b.list(), b.ready_kernel(), nil(), nil(), 0, nil());
    zeCommandListAppendLaunchKernel(b.list(), nil(), groups(1), nil(), 0, nil());
    zeCommandListAppendLaunchKernel(nil(), b.ready_kernel(), groups(1), nil(), 0, nil());

    zeCommandQueueExecuteCommandLists(b.queue(0), 1, at(b.closed()), nil());
    { let queue = b.queue(0); } zeCommandQueueExecuteCommandLists(queue, 1, at(b.closed()), b.fence(queue));
    zeCommandQueueExecuteCommandLists(b.queue(0), 1, at(b.closed()), b.fence(b.queue(0)))
        => SUCCESS, INVALID_SYNCHRONIZATION_OBJECT, "a fence is for its own queue only";
    zeCommandQueueExecuteCommandLists(b.queue(0), 1, at(b.regular()), nil())
        => SUCCESS, INVALID_COMMAND_LIST_TYPE, "the device would run past the end of an open list";
    zeCommandQueueExecuteCommandLists(b.queue(0), 0, at(b.closed()), nil());
    zeCommandQueueExecuteCommandLists(b.queue(0), 1, nil(), nil());
    zeCommandQueueExecuteCommandLists(nil(), 1, at(b.closed()), nil());
}
