//! Probes of contexts, queues, lists, fences and events.

use ze_sys::*;

use super::bench::*;
use super::{Difference, Probe};
use crate::client::*;

probes! { b:
    zeContextCreate(b.driver, &context_desc(0), out());
    zeContextCreate(b.driver, &context_desc(2), out());
    zeContextCreate(b.driver, &context_desc(0), nil());
    zeContextCreate(b.driver, nil(), out());
    zeContextCreate(b.driver, out(), out());
    zeContextCreate(nil(), &context_desc(0), out());
    zeContextDestroy(b.another_context());
    zeContextDestroy(nil());

    zeCommandQueueCreate(b.context, b.device, &queue_desc(0, 0), out());
    zeCommandQueueCreate(b.context, b.device, &queue_desc(99, 0), out());
    zeCommandQueueCreate(b.context, b.device, &queue_desc(0, IN_ORDER), out())
        => SUCCESS, INVALID_ENUMERATION, "API 1.3 has no such flag, and would keep no order";
    zeCommandQueueCreate(b.context, b.device, &queue_desc(0, 1 << 20), out());
    zeCommandQueueCreate(b.context, b.device, &ze_command_queue_desc_t { index: 99, ..queue_desc(0, 0) }, out());
    zeCommandQueueCreate(b.context, b.device, &ze_command_queue_desc_t { mode: ze_command_queue_mode_t(3), ..queue_desc(0, 0) }, out());
    zeCommandQueueCreate(b.context, b.device, &ze_command_queue_desc_t { priority: ze_command_queue_priority_t(3), ..queue_desc(0, 0) }, out());
    zeCommandQueueCreate(b.context, b.device, nil(), out());
    zeCommandQueueCreate(b.context, b.device, &queue_desc(0, 0), nil());
    zeCommandQueueCreate(b.context, nil(), &queue_desc(0, 0), out());
    zeCommandQueueCreate(nil(), b.device, &queue_desc(0, 0), out());

    zeCommandListCreateImmediate(b.context, b.device, &queue_desc(0, 0), out());
    zeCommandListCreateImmediate(b.context, b.device, &queue_desc(99, 0), out());
    zeCommandListCreateImmediate(b.context, b.device, &queue_desc(0, IN_ORDER), out())
        => SUCCESS, INVALID_ENUMERATION, "API 1.3 has no such flag, and would keep no order";
    zeCommandListCreateImmediate(b.context, b.device, &queue_desc(0, 1 << 20), out());
    zeCommandListCreateImmediate(b.context, b.device, &ze_command_queue_desc_t { index: 99, ..queue_desc(0, 0) }, out());
    zeCommandListCreateImmediate(b.context, b.device, &ze_command_queue_desc_t { mode: ze_command_queue_mode_t(3), ..queue_desc(0, 0) }, out());
    zeCommandListCreateImmediate(b.context, b.device, &ze_command_queue_desc_t { priority: ze_command_queue_priority_t(3), ..queue_desc(0, 0) }, out());
    zeCommandListCreateImmediate(b.context, b.device, nil(), out());
    zeCommandListCreateImmediate(b.context, b.device, &queue_desc(0, 0), nil());
    zeCommandListCreateImmediate(b.context, nil(), &queue_desc(0, 0), out());
    zeCommandListCreateImmediate(nil(), b.device, &queue_desc(0, 0), out());

    zeCommandQueueDestroy(b.queue(0));
    zeCommandQueueDestroy(nil());
    zeCommandListCreate(b.context, b.device, &list_desc(0, 0), out());
    zeCommandListCreate(b.context, b.device, &list_desc(99, 0), out());
    zeCommandListCreate(b.context, b.device, &list_desc(0, 1 << 20), out());
    zeCommandListCreate(b.context, b.device, &list_desc(0, 0), nil());
    zeCommandListCreate(b.context, b.device, nil(), out());
    zeCommandListCreate(b.context, nil(), &list_desc(0, 0), out());
    zeCommandListCreate(nil(), b.device, &list_desc(0, 0), out());
    zeCommandListClose(b.regular());
    zeCommandListClose(b.closed());
    zeCommandListClose(b.list());
    zeCommandListClose(nil());
    zeCommandListDestroy(b.list());
    zeCommandListDestroy(b.regular());
    zeCommandListDestroy(nil());
    zeCommandListHostSynchronize(b.list(), 0);

    zeFenceCreate(b.queue(0), &fence_desc(0), out());
    zeFenceCreate(b.queue(0), &fence_desc(2), out());
    zeFenceCreate(b.queue(0), &fence_desc(0), nil());
    zeFenceCreate(b.queue(0), nil(), out());
    zeFenceCreate(nil(), &fence_desc(0), out());
    zeFenceHostSynchronize(b.fence(b.queue(0)), 0)
        => SUCCESS, NOT_READY, "nothing signals it, but with no hardware every wait succeeds";
    zeFenceHostSynchronize(get!(b, zeFenceCreate(b.queue(0), &fence_desc(1))), 0);
    zeFenceHostSynchronize(nil(), 0);
    zeFenceReset(b.fence(b.queue(0)));
    zeFenceReset(nil());
    zeFenceDestroy(b.fence(b.queue(0)));
    zeFenceDestroy(nil());

    zeEventPoolCreate(b.context, &pool_desc(4, HOST_VISIBLE), 0, nil(), out());
    zeEventPoolCreate(b.context, &pool_desc(4, HOST_VISIBLE), 1, at(b.device), out());
    zeEventPoolCreate(b.context, &pool_desc(4, HOST_VISIBLE), 1, at(nil()), out());
    zeEventPoolCreate(b.context, &pool_desc(4, HOST_VISIBLE), 1, nil(), out());
    zeEventPoolCreate(b.context, &pool_desc(0, HOST_VISIBLE), 0, nil(), out());
    zeEventPoolCreate(b.context, &pool_desc(4, 1 << 20), 0, nil(), out());
    zeEventPoolCreate(b.context, &pool_desc(4, 0), 0, nil(), nil());
    zeEventPoolCreate(b.context, nil(), 0, nil(), out());
    zeEventPoolCreate(nil(), &pool_desc(4, 0), 0, nil(), out());
    zeEventPoolDestroy(b.pool(0));
    zeEventPoolDestroy(nil());
    zeEventCreate(b.pool(0), &event_desc(3, HOST_SCOPE), out());
    zeEventCreate(b.pool(0), &event_desc(4, 0), out());
    zeEventCreate(b.pool(0), &event_desc(u32::MAX, 0), out());
    { let pool = b.pool(0); b.event_in(pool, 0, 0); } zeEventCreate(pool, &event_desc(0, 0), out())
        => SUCCESS, INVALID_ARGUMENT, "two events would share their memory";
    zeEventCreate(b.pool(0), &event_desc(0, 8), out());
    zeEventCreate(b.pool(0), &event_desc(0, 0), nil());
    zeEventCreate(b.pool(0), nil(), out());
    zeEventCreate(nil(), &event_desc(0, 0), out());
    zeEventHostSignal(b.event());
    zeEventHostSignal(b.event_in(b.pool(0), 0, 0))
        => SUCCESS, INVALID_SYNCHRONIZATION_OBJECT, "the pool is not host-visible";
    zeEventHostSignal(nil());
    zeEventHostReset(b.event());
    zeEventHostReset(nil());
    { let event = b.event(); ok!(b, zeEventHostSignal(event)); } zeEventHostSynchronize(event, 0);
    zeEventHostSynchronize(nil(), 0);
    zeEventDestroy(b.event());
    zeEventDestroy(nil());
}
