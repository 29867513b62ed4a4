//! What orders commands, and what does not.

use std::ptr::null_mut;

use offload_sim::Builder;
use offload_sim::ViolationKind::*;
use ze_sys::*;

use crate::client::*;

/// Fills device memory with 7, lets `order` act, and copies the memory back.
fn fill_then_copy(ze: &Ze, list: List, order: impl FnOnce()) -> Address {
    let (on_device, result) = (ze.device_memory(1), ze.host_memory(&[0]));
    ze.fill(list, on_device, 7, 1, NO_EVENT, &[]);
    order();
    ze.copy(list, result, on_device, 1, NO_EVENT, &[]);
    result
}

#[test]
fn commands_with_no_order_run_backwards() {
    let ze = Ze::new();
    let list = ze.immediate(0);
    let result = fill_then_copy(&ze, list, || {});
    ze.finish(list);
    assert_ne!(read::<u8>(result), 7);
    ze.assert_violations(&[(Race, "no order")]);
}

#[test]
fn an_in_order_list_orders_commands_and_runs_them_only_for_a_wait() {
    let ze = Ze::new();
    let list = ze.immediate(IN_ORDER);
    let result = fill_then_copy(&ze, list, || {});
    assert_eq!(read::<u8>(result), 0);
    ze.finish(list);
    assert_eq!(read::<u8>(result), 7);
    ze.assert_violations(&[]);
}

#[test]
fn barriers_order_commands_on_an_old_driver() {
    let ze = Ze::on(Builder::ze_old());
    let (list, done) = (ze.immediate(0), ze.event());
    let results: Vec<_> = (0..2000)
        .map(|_| fill_then_copy(&ze, list, || ze.barrier(list, NO_EVENT)))
        .collect();
    ze.barrier(list, done);
    ok!(ze, zeEventHostSynchronize(done, FOREVER));
    assert!(results.into_iter().all(|result| read::<u8>(result) == 7));
    ok!(ze, zeCommandListDestroy(list));
    ze.assert_violations(&[]);
}

#[test]
fn a_barrier_with_wait_events_waits_for_nothing_else() {
    let ze = Ze::new();
    let (list, mut event) = (ze.immediate(0), ze.event());
    ok!(ze, zeEventHostSignal(event));
    fill_then_copy(&ze, list, || {
        ok!(
            ze,
            zeCommandListAppendBarrier(list, NO_EVENT, 1, &mut event)
        )
    });
    ze.assert_violations(&[(Race, "no order")]);
}

#[test]
fn a_signal_does_not_wait_for_earlier_commands() {
    let ze = Ze::new();
    let (list, event, result) = (ze.immediate(0), ze.event(), ze.host_memory(&[0]));
    ze.fill(list, result, 7, 1, NO_EVENT, &[]);
    ok!(ze, zeCommandListAppendSignalEvent(list, event));
    ok!(ze, zeEventHostSynchronize(event, FOREVER));
    assert_eq!(read::<u8>(result), 0);
}

#[test]
fn an_event_orders_lists_whichever_is_submitted_first() {
    for signal_first in [true, false] {
        let ze = Ze::new();
        let (compute, copier) = (
            ze.immediate(0),
            ze.immediate_with(ze.devices[0], queue_desc(1, 0)),
        );
        let (on_device, result, filled) = (ze.device_memory(1), ze.host_memory(&[0]), ze.event());
        let fill = || ze.fill(compute, on_device, 7, 1, filled, &[]);
        signal_first.then(fill);
        ze.copy(copier, result, on_device, 1, NO_EVENT, &[filled]);
        (!signal_first).then(fill);
        ze.finish(copier);
        assert_eq!(read::<u8>(result), 7);
        ok!(ze, zeMemFree(ze.context, on_device));
        ok!(ze, zeEventDestroy(filled));
        ze.assert_violations(&[]);
    }
}

#[test]
fn a_synchronous_list_has_finished_when_an_append_returns() {
    let ze = Ze::new();
    let mode = ze_command_queue_mode_t::ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    let list = ze.immediate_with(
        ze.devices[0],
        ze_command_queue_desc_t {
            mode,
            ..queue_desc(0, 0)
        },
    );
    assert_eq!(read::<u8>(fill_then_copy(&ze, list, || {})), 7);
    ze.assert_violations(&[]);
}

#[test]
fn a_regular_list_runs_at_each_execution_until_it_is_reset() {
    let ze = Ze::new();
    let (queue, mut list) = (ze.queue(0), ze.regular());
    let fence = ze.fence(queue);
    let result = fill_then_copy(&ze, list, || ze.barrier(list, NO_EVENT));
    let direct = ze.immediate(0);
    for expected in [7, 7, 0] {
        ze.fill(direct, result, 0, 1, NO_EVENT, &[]);
        ze.finish(direct);
        if expected == 0 {
            ok!(ze, zeCommandListReset(list));
        }
        ok!(ze, zeCommandListClose(list));
        ok!(
            ze,
            zeCommandQueueExecuteCommandLists(queue, 1, &mut list, fence)
        );
        while status!(ze, zeFenceQueryStatus(fence)) == NOT_READY {}
        assert_eq!(read::<u8>(result), expected);
        ok!(ze, zeFenceReset(fence));
    }
    ok!(ze, zeFenceDestroy(fence));
    ok!(ze, zeCommandQueueDestroy(queue));
    ze.assert_violations(&[]);
}

#[test]
fn a_list_must_be_closed_idle_and_of_the_queues_group_to_be_executed() {
    let ze = Ze::new();
    let (queue, list) = (ze.queue(0), ze.regular());
    let execute = |queue, mut list| {
        status!(
            ze,
            zeCommandQueueExecuteCommandLists(queue, 1, &mut list, null_mut())
        )
    };
    ze.barrier(list, NO_EVENT);
    assert_ne!(execute(queue, list), SUCCESS);
    assert_ne!(execute(queue, ze.immediate(0)), SUCCESS);
    ok!(ze, zeCommandListClose(list));
    assert_ne!(
        status!(
            ze,
            zeCommandListAppendBarrier(list, NO_EVENT, 0, null_mut())
        ),
        SUCCESS
    );
    assert_ne!(execute(ze.queue(1), list), SUCCESS);
    assert_eq!([execute(queue, list), execute(queue, list)], [SUCCESS; 2]);
    ok!(ze, zeCommandListReset(list));
    ok!(ze, zeCommandQueueDestroy(queue));
    ze.assert_violations(&[
        (Misuse, "that is closed"),
        (Misuse, "regular list"),
        (Misuse, "reset it first"),
        (Misuse, "queue group"),
        (FreedWhileInUse, "zeCommandQueueExecuteCommandLists"),
        (FreedWhileInUse, "zeCommandListReset"),
        (FreedWhileInUse, "command queue"),
    ]);
}

#[test]
fn two_threads_in_one_list_are_a_violation() {
    let ze = Ze::new();
    let mode = ze_command_queue_mode_t::ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    let list = Shared(ze.immediate_with(
        ze.devices[0],
        ze_command_queue_desc_t {
            mode,
            ..queue_desc(0, 0)
        },
    ));
    ze.sim.hold(0);
    std::thread::scope(|scope| {
        for threads in 1..=2 {
            scope.spawn(|| ze.barrier(list.get(), NO_EVENT));
            ze.sim.wait_until_blocked(threads);
        }
        ze.sim.release(0);
    });
    ze.assert_violations(&[(Race, "not thread-safe")]);
}

#[test]
fn a_wait_for_a_list_must_overlap_neither_an_append_nor_another_wait() {
    let ze = Ze::new();
    let (list, client) = (Shared(ze.immediate(IN_ORDER)), &*ze);
    ze.sim.hold(0);
    ze.barrier(list.get(), NO_EVENT);
    std::thread::scope(|scope| {
        scope.spawn(|| client.finish(list.get()));
        ze.sim.wait_until_blocked(1);
        ze.barrier(list.get(), NO_EVENT);
        let polled = status!(ze, zeCommandListHostSynchronize(list.get(), 0));
        ze.sim.release(0);
        assert_eq!(polled, NOT_READY);
    });
    ze.finish(list.get());
    ze.assert_violations(&[(Race, "AppendBarrier"), (Race, "HostSynchronize")]);
}
