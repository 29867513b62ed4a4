//! Allocations, copies and fills.

use std::ptr::null_mut;

use offload_sim::ViolationKind::*;
use offload_sim::{Builder, kind};
use ze_sys::*;

use crate::client::*;

#[test]
fn copies_take_ordinary_memory() {
    let ze = Ze::new();
    let (list, on_device) = (ze.immediate(IN_ORDER), ze.device_memory(4));
    let (mut source, mut target) = ([1_u8, 2, 3, 4], [0_u8; 4]);
    ze.copy(
        list,
        on_device,
        source.as_mut_ptr().cast(),
        4,
        NO_EVENT,
        &[],
    );
    ze.copy(
        list,
        target.as_mut_ptr().cast(),
        on_device,
        4,
        NO_EVENT,
        &[],
    );
    ze.finish(list);
    assert_eq!(target, source);
    ok!(ze, zeMemFree(ze.context, on_device));
    assert_eq!(ze.sim.ledger().count(kind::COMMAND_LIST), 1);
    ok!(ze, zeCommandListDestroy(list));
    ok!(ze, zeContextDestroy(ze.context));
    ze.sim.assert_clean();
}

#[test]
fn an_address_tells_its_kind_range_and_device() {
    let ze = Ze::new();
    let shared = get!(
        ze,
        zeMemAllocShared(
            ze.context,
            &device_desc(),
            &host_desc(),
            16,
            0,
            ze.devices[1]
        )
    );
    let addresses = [
        ze.host_memory(&[0; 16]),
        ze.device_memory(16),
        shared,
        (&raw const ze).cast_mut().cast(),
    ];
    let described = addresses.map(|address| {
        let mut properties = typed!(
            ze_memory_allocation_properties_t,
            ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES
        );
        let device: ze_device_handle_t = get!(
            ze,
            zeMemGetAllocProperties(ze.context, address.wrapping_byte_add(5), &mut properties)
        );
        (properties.type_.0, device)
    });
    assert_eq!(
        described,
        [
            (1, null_mut()),
            (2, ze.devices[0]),
            (3, ze.devices[1]),
            (0, null_mut())
        ]
    );
    let mut base = null_mut();
    let len: usize = get!(
        ze,
        zeMemGetAddressRange(ze.context, shared.wrapping_byte_add(5), &mut base)
    );
    assert_eq!((base, len), (shared, 16));
}

#[test]
fn impossible_allocations_fail_with_their_own_codes() {
    let ze = Ze::on(Builder::ze().memory(1024));
    let allocate = |len, align| {
        status!(
            ze,
            zeMemAllocDevice(
                ze.context,
                &device_desc(),
                len,
                align,
                ze.devices[0],
                &mut null_mut()
            )
        )
    };
    assert_eq!(allocate(0, 0), Status::ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
    assert_eq!(allocate(1025, 0), Status::ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
    assert_eq!(
        allocate(8, 3),
        Status::ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT
    );
    assert_eq!(allocate(1000, 64), SUCCESS);
    assert_eq!(
        allocate(1000, 64),
        Status::ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
    );
    ze.assert_violations(&[]);
}

#[test]
fn a_fill_takes_powers_of_two_up_to_its_groups_limit() {
    let ze = Ze::new();
    let (target, pattern) = (ze.host_memory(&[0; 6]), [1_u8, 2, 3]);
    let fill = |list, len| {
        status!(
            ze,
            zeCommandListAppendMemoryFill(
                list,
                target,
                pattern.as_ptr().cast(),
                len,
                6,
                NO_EVENT,
                0,
                null_mut()
            )
        )
    };
    let (compute, copy) = (
        ze.immediate(0),
        ze.immediate_with(ze.devices[0], queue_desc(1, 0)),
    );
    assert_eq!(
        [fill(compute, 3), fill(copy, 2)],
        [Status::ZE_RESULT_ERROR_INVALID_SIZE; 2]
    );
    assert_eq!(fill(compute, 2), SUCCESS);
    ze.finish(compute);
    assert_eq!(read::<[u8; 6]>(target), [1, 2, 1, 2, 1, 2]);
    ze.assert_violations(&[(Misuse, "3 bytes"), (Misuse, "up to 1")]);
}

#[test]
fn a_free_does_not_wait() {
    let ze = Ze::new();
    let (list, target) = (ze.immediate(0), ze.device_memory(4));
    ze.fill(list, target, 1, 4, NO_EVENT, &[]);
    ok!(ze, zeMemFree(ze.context, target));
    assert_eq!(
        status!(ze, zeCommandListHostSynchronize(list, FOREVER)),
        Status::ZE_RESULT_ERROR_DEVICE_LOST
    );
    assert_ne!(status!(ze, zeMemFree(ze.context, target)), SUCCESS);
    ze.assert_violations(&[(FreedWhileInUse, "device memory"), (DoubleFree, "")]);
}

#[test]
fn device_memory_of_another_context_needs_the_copy_that_names_it() {
    let ze = Ze::new();
    let (list, other, target) = (
        ze.immediate(0),
        ze.another_context(),
        ze.host_memory(&[0; 4]),
    );
    let source: Address = get!(
        ze,
        zeMemAllocDevice(other, &device_desc(), 4, 0, ze.devices[1])
    );
    assert_ne!(
        status!(
            ze,
            zeCommandListAppendMemoryCopy(list, target, source, 4, NO_EVENT, 0, null_mut())
        ),
        SUCCESS
    );
    assert_ne!(status!(ze, zeMemFree(ze.context, source)), SUCCESS);
    ok!(
        ze,
        zeCommandListAppendMemoryCopyFromContext(
            list,
            target,
            other,
            source,
            4,
            NO_EVENT,
            0,
            null_mut()
        )
    );
    ze.finish(list);
    assert_ne!(read::<u32>(target), 0);
    ze.assert_violations(&[(WrongContext, "memory"), (WrongContext, "memory")]);
}

#[test]
fn a_copy_may_not_leave_its_allocation_or_reach_a_device_that_is_no_peer() {
    let ze = Ze::on(Builder::ze().peer_access(false));
    let (source, target) = (ze.device_memory(4), ze.host_memory(&[0; 8]));
    let copy = |list, len| {
        status!(
            ze,
            zeCommandListAppendMemoryCopy(list, target, source, len, NO_EVENT, 0, null_mut())
        )
    };
    assert_ne!(copy(ze.immediate(0), 5), SUCCESS);
    assert_ne!(
        copy(ze.immediate_with(ze.devices[1], queue_desc(0, 0)), 4),
        SUCCESS
    );
    ze.assert_violations(&[(OutOfBounds, ""), (Misuse, "cannot access")]);
}
