//! Events and timestamps.

use std::ptr::{null, null_mut};

use offload_sim::Builder;
use offload_sim::ViolationKind::*;
use ze_sys::*;

use crate::client::*;

#[test]
fn an_event_that_is_not_reset_lets_a_wait_pass_early() {
    let ze = Ze::new();
    let (list, event, result) = (ze.immediate(IN_ORDER), ze.event(), ze.host_memory(&[0]));
    let fill_and_wait = |byte| {
        ze.fill(list, result, byte, 1, event, &[]);
        ok!(ze, zeEventHostSynchronize(event, FOREVER));
        read::<u8>(result)
    };
    assert_eq!(fill_and_wait(1), 1);
    ok!(ze, zeEventHostReset(event));
    assert_eq!(fill_and_wait(2), 2);
    assert_eq!(fill_and_wait(3), 2);
}

#[test]
fn the_host_can_hold_work_back_with_an_event() {
    let ze = Ze::new();
    let (list, go, result) = (ze.immediate(0), ze.event(), ze.host_memory(&[0]));
    ze.fill(list, result, 7, 1, NO_EVENT, &[go]);
    assert_eq!(
        status!(ze, zeCommandListHostSynchronize(list, 1_000_000)),
        NOT_READY
    );
    ok!(ze, zeEventHostSignal(go));
    ze.finish(list);
    assert_eq!(read::<u8>(result), 7);
    ze.assert_violations(&[]);
}

#[test]
fn resetting_or_destroying_an_event_that_a_command_waits_for_is_a_violation() {
    let ze = Ze::new();
    let (first, second, mut event) = (ze.immediate(0), ze.immediate(0), ze.event());
    ze.barrier(first, event);
    ok!(ze, zeCommandListAppendWaitOnEvents(second, 1, &mut event));
    ok!(ze, zeEventHostSynchronize(event, FOREVER));
    ok!(ze, zeCommandListAppendEventReset(first, event));
    ze.finish(first);
    ok!(ze, zeEventHostReset(event));
    ok!(ze, zeEventDestroy(event));
    ze.assert_violations(
        &[
            "zeCommandListAppendEventReset",
            "zeEventHostReset",
            "zeEventDestroy",
        ]
        .map(|call| (FreedWhileInUse, call)),
    );
}

#[test]
fn a_device_can_reset_an_event_that_it_has_waited_for() {
    let ze = Ze::new();
    let (list, event, result) = (ze.immediate(IN_ORDER), ze.event(), ze.host_memory(&[0]));
    for byte in 1..=3 {
        ze.barrier(list, event);
        ze.fill(list, result, byte, 1, NO_EVENT, &[event]);
        ok!(ze, zeCommandListAppendEventReset(list, event));
    }
    ze.finish(list);
    assert_eq!(
        (read::<u8>(result), status!(ze, zeEventQueryStatus(event))),
        (3, NOT_READY)
    );
    ze.assert_violations(&[]);
}

#[test]
fn a_wait_that_can_overtake_a_reset_is_a_violation() {
    let ze = Ze::new();
    let (first, second, mut event) = (ze.immediate(IN_ORDER), ze.immediate(0), ze.event());
    ok!(ze, zeEventHostSignal(event));
    ok!(ze, zeCommandListAppendEventReset(first, event));
    ze.barrier(first, event);
    ok!(ze, zeCommandListAppendWaitOnEvents(second, 1, &mut event));
    ze.assert_violations(&[(Race, "after its reset")]);
}

#[test]
fn seeing_writes_needs_host_scope_and_a_host_visible_pool() {
    let ze = Ze::new();
    let (list, pool) = (ze.immediate(0), ze.pool(HOST_VISIBLE));
    for (index, target, expected) in [
        (0, ze.device_memory(1), &[][..]),
        (1, ze.host_memory(&[0]), &[(Race, "no host scope")]),
    ] {
        let event = ze.event_in(pool, index, 0);
        ze.fill(list, target, 7, 1, event, &[]);
        ok!(ze, zeEventHostSynchronize(event, FOREVER));
        ze.assert_violations(expected);
    }
    assert_ne!(
        status!(
            ze,
            zeEventQueryStatus(ze.event_in(ze.pool(0), 0, HOST_SCOPE))
        ),
        SUCCESS
    );
    ze.assert_violations(&[(Race, ""), (Misuse, "not host-visible")]);
}

#[test]
fn each_place_in_a_pool_holds_one_event_at_a_time() {
    let ze = Ze::new();
    let pool = ze.pool(0);
    ok!(ze, zeEventDestroy(ze.event_in(pool, 3, 0)));
    ze.event_in(pool, 3, 0);
    for index in [3, 4] {
        assert_ne!(
            status!(
                ze,
                zeEventCreate(pool, &event_desc(index, 0), &mut null_mut())
            ),
            SUCCESS
        );
    }
    ze.assert_violations(&[(Misuse, "another event"), (Misuse, "no index 4")]);
}

#[test]
fn kernel_timestamps_wrap_at_32_bits_and_global_ones_at_36() {
    let ze = Ze::on(Builder::ze().ze_timestamp_start((1 << 32) - 10));
    let (list, stamps) = (ze.immediate(IN_ORDER), ze.host_memory(&[0; 40]));
    let mut event = ze.event_in(ze.pool(HOST_VISIBLE | TIMESTAMPS), 0, HOST_SCOPE);
    assert_eq!(
        status!(
            ze,
            zeEventQueryKernelTimestamp(event, &mut Default::default())
        ),
        NOT_READY
    );
    ze.fill(list, ze.device_memory(1), 0, 1, event, &[]);
    ok!(
        ze,
        zeCommandListAppendQueryKernelTimestamps(
            list,
            1,
            &mut event,
            stamps,
            null(),
            NO_EVENT,
            0,
            null_mut()
        )
    );
    ok!(
        ze,
        zeCommandListAppendWriteGlobalTimestamp(
            list,
            stamps.cast::<u64>().wrapping_add(4),
            NO_EVENT,
            0,
            null_mut()
        )
    );
    ze.finish(list);
    let queried: ze_kernel_timestamp_result_t = get!(ze, zeEventQueryKernelTimestamp(event));
    let [start, end, _, _, global] = read::<[u64; 5]>(stamps);
    assert_eq!(
        (start, end),
        (queried.global.kernelStart, queried.global.kernelEnd)
    );
    assert!(
        start == (1 << 32) - 10 && end < 1000 && global > (1 << 32) + end,
        "{start} {end} {global}"
    );
    ze.assert_violations(&[]);

    let ze = Ze::on(Builder::ze().ze_timestamp_start((1 << 36) + 5));
    let on_device: u64 = get!(ze, zeDeviceGetGlobalTimestamps(ze.devices[0], &mut 0));
    assert_eq!(on_device, 5);
}
