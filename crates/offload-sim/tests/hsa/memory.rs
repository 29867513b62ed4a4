//! Pools, access grants, locking and copies.

use std::ffi::c_void;
use std::ptr::{null, null_mut};

use hsa_sys::*;
use offload_sim::ViolationKind;

use crate::client::{Client, SUCCESS, Status, builder};

fn try_copy(
    client: &Client,
    target: (*mut c_void, hsa_agent_t),
    source: (*mut c_void, hsa_agent_t),
) -> Status {
    let done = client.signal(1);
    let status = call!(
        client,
        hsa_amd_memory_async_copy(target.0, target.1, source.0, source.1, 4, 0, null(), done)
    );
    assert_eq!(
        status == SUCCESS,
        status == SUCCESS && client.wait(done) == 0
    );
    status
}

#[test]
fn a_copy_runs_only_when_something_waits_for_it() {
    let client = Client::new();
    let (source, target) = (client.on_gpu(&[7_u32]), client.on_host(&[0_u32]));
    let done = client.copy(target, source, 4, &[]);
    // SAFETY: it is host memory that holds a `u32`.
    let peek = || unsafe { target.cast::<u32>().read() };
    assert_eq!((peek(), client.wait(done), peek()), (0, 0, 7));
    client.assert_no_violation();
}

#[test]
fn a_gpu_copies_neither_pageable_nor_ungranted_host_memory() {
    for is_pageable in [true, false] {
        let (client, mut pageable) = (Client::new(), 0_u32);
        let host = if is_pageable {
            (&raw mut pageable).cast()
        } else {
            client.allocate(client.cpu, 4)
        };
        let status = try_copy(
            &client,
            (client.on_gpu(&[0]), client.gpus[0]),
            (host, client.cpu),
        );
        assert_eq!(status, Status::HSA_STATUS_ERROR_INVALID_AGENT);
        client.assert_violation(ViolationKind::Misuse, "GPU 0 cannot reach");
    }
}

#[test]
fn both_gpus_of_a_peer_copy_must_reach_both_ends() {
    let client = Client::new();
    let source = (client.on_gpu(&[9_u32]), client.gpus[0]);
    let target = (client.allocate(client.gpus[1], 4), client.gpus[1]);
    client.allow(target.0, &client.gpus);
    client.allow(source.0, &client.gpus);
    assert_eq!(try_copy(&client, target, source), SUCCESS);
    client.assert_holds(target.0, [9_u32]);
    client.assert_no_violation();

    // A grant replaces the one before.
    client.allow(source.0, &client.gpus[..1]);
    assert_ne!(try_copy(&client, target, source), SUCCESS);
    client.assert_violation(ViolationKind::Misuse, "GPU 1 cannot reach");
}

#[test]
fn access_that_is_never_allowed_cannot_be_granted() {
    let client = Client::start(builder().peer_access(false));
    let pool = client.pool(client.gpus[0], 4);
    let access = get!(
        client,
        hsa_amd_agent_memory_pool_get_info(client.gpus[1], pool, Default::default())
            as hsa_amd_memory_pool_access_t
    );
    assert_eq!(
        access,
        hsa_amd_memory_pool_access_t::HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED
    );
    assert_ne!(
        call!(
            client,
            hsa_amd_agents_allow_access(1, &client.gpus[1], null(), client.on_gpu(&[0]))
        ),
        SUCCESS
    );
    client.assert_violation(ViolationKind::Misuse, "can never reach");
}

#[test]
fn gpus_reach_locked_memory_only_at_its_new_address() {
    let (client, mut values) = (Client::new(), [0_u32; 2]);
    let host = values.as_mut_ptr().cast::<c_void>();
    let locked = get!(
        client,
        hsa_amd_memory_lock(host, 8, null_mut(), 0) as *mut c_void
    );
    assert_eq!(client.run(&client.poke(locked.wrapping_byte_add(4), 3)), 0);
    // SAFETY: it points to `values`.
    assert_eq!(unsafe { host.cast::<[u32; 2]>().read() }, [0, 3]);

    let mut info = hsa_amd_pointer_info_t {
        size: size_of::<hsa_amd_pointer_info_t>() as u32,
        ..Default::default()
    };
    ok!(
        client,
        hsa_amd_pointer_info(
            host.wrapping_byte_add(4),
            &mut info,
            None,
            null_mut(),
            null_mut()
        )
    );
    assert_eq!(
        info.type_,
        hsa_amd_pointer_type_t::HSA_EXT_POINTER_TYPE_LOCKED
    );
    assert_eq!(
        (
            info.hostBaseAddress,
            info.agentBaseAddress,
            info.sizeInBytes
        ),
        (host, locked, 8)
    );
    client.assert_no_violation();

    assert_ne!(
        try_copy(
            &client,
            (client.on_gpu(&[0]), client.gpus[0]),
            (host, client.cpu)
        ),
        SUCCESS
    );
    ok!(client, hsa_amd_memory_unlock(host));
}

#[test]
fn memory_goes_back_once_and_the_way_it_came() {
    let (client, mut value) = (Client::new(), 0_u32);
    let host = (&raw mut value).cast();
    let locked = get!(
        client,
        hsa_amd_memory_lock(host, 4, null_mut(), 0) as *mut c_void
    );
    let device = client.on_gpu(&[0]);
    ok!(client, hsa_amd_memory_pool_free(device));
    let statuses = [
        call!(client, hsa_amd_memory_pool_free(host)),
        call!(client, hsa_amd_memory_unlock(locked)),
        call!(client, hsa_amd_memory_pool_free(device)),
    ];
    assert!(!statuses.contains(&SUCCESS));
    let kinds: Vec<_> = client
        .sim
        .ledger()
        .violations
        .iter()
        .map(|it| it.kind)
        .collect();
    assert_eq!(
        kinds,
        [
            ViolationKind::WrongDeallocator,
            ViolationKind::WrongDeallocator,
            ViolationKind::DoubleFree
        ]
    );
}

#[test]
fn a_full_pool_differs_from_one_that_is_too_small() {
    let client = Client::start(builder().memory(1 << 20));
    let pool = client.pool(client.gpus[0], 4);
    let allocate = |size| {
        call!(
            client,
            hsa_amd_memory_pool_allocate(pool, size, 0, &mut null_mut())
        )
    };
    let expected = [
        SUCCESS,
        Status::HSA_STATUS_ERROR_OUT_OF_RESOURCES,
        Status::HSA_STATUS_ERROR_INVALID_ALLOCATION,
    ];
    assert_eq!([1 << 20, 1, 2 << 20].map(allocate), expected);
}

#[test]
fn a_fill_counts_words_and_stays_inside_its_allocation() {
    let client = Client::new();
    let memory = client.on_gpu(&[0_u32; 3]);
    ok!(client, hsa_amd_memory_fill(memory, 6, 2));
    client.assert_holds(memory, [6_u32, 6, 0]);
    assert_ne!(call!(client, hsa_amd_memory_fill(memory, 6, 4)), SUCCESS);
    client.assert_violation(ViolationKind::OutOfBounds, "16 bytes");
}
