//! Each misuse is seen, and its correct counterpart is not reported.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering};

use offload_sim::ViolationKind::*;
use offload_sim::kind;

use crate::client::*;

#[test]
fn every_kind_of_resource_is_a_leak_until_it_is_given_back() {
    let cu = Client::new();
    let mut own = [0u8; 50];
    let (stream, event, module) = (cu.stream(), get!(cu, cuEventCreate(0)), cu.module());
    let device = get!(cu, cuMemAlloc_v2(10));
    let ordered = get!(cu, cuMemAllocAsync(20, stream));
    let pinned = get!(cu, cuMemHostAlloc(30, 0));
    let managed = get!(cu, cuMemAllocManaged(40, 1));
    ok!(cu, cuMemHostRegister_v2(own.as_mut_ptr().cast(), 50, 0));

    let ledger = cu.sim.ledger();
    assert_eq!(ledger.leaks().count(), 9, "{ledger}");
    let kinds = [
        kind::DEVICE_MEMORY,
        kind::STREAM_ORDERED_MEMORY,
        kind::PINNED_MEMORY,
        kind::SHARED_MEMORY,
        kind::REGISTERED_MEMORY,
    ];
    assert_eq!(kinds.map(|kind| ledger.bytes(kind)), [10, 20, 30, 40, 50]);
    assert!(
        panic_message(|| ledger.assert_clean())
            .contains("leaked: 10 bytes of device memory from cuMemAlloc_v2")
    );

    ok!(cu, cuMemFree_v2(device));
    ok!(cu, cuMemFreeAsync(ordered, stream));
    ok!(cu, cuMemFreeHost(pinned));
    ok!(cu, cuMemFree_v2(managed));
    ok!(cu, cuMemHostUnregister(own.as_mut_ptr().cast()));
    ok!(cu, cuModuleUnload(module));
    ok!(cu, cuEventDestroy_v2(event));
    ok!(cu, cuStreamDestroy_v2(stream));
    ok!(cu, cuDevicePrimaryCtxRelease_v2(0));
    assert_eq!(cu.sim.ledger(), Default::default());
}

#[test]
fn a_default_pool_is_not_destroyed_and_a_destroyed_one_is_not_used() {
    let cu = Client::new();
    let default = get!(cu, cuDeviceGetDefaultMemPool(0));
    assert_eq!(status!(cu, cuMemPoolDestroy(default)), INVALID_VALUE);
    let mut properties = cuda_sys::CUmemPoolProps::default();
    (properties.allocType.0, properties.location.type_.0) = (1, 1);
    let pool = get!(cu, cuMemPoolCreate(&properties));
    assert_eq!(cu.sim.ledger().count(kind::MEMORY_POOL), 1);
    ok!(cu, cuMemPoolDestroy(pool));
    assert_eq!(status!(cu, cuMemPoolTrimTo(pool, 0)), INVALID_VALUE);
    cu.assert_violations(&[WrongDeallocator, UseAfterFree]);
}

#[test]
fn giving_anything_back_twice_is_a_double_free() {
    let cu = Client::new();
    let (device, pinned, stream) = (
        get!(cu, cuMemAlloc_v2(4)),
        get!(cu, cuMemAllocHost_v2(4)),
        cu.stream(),
    );
    for expected in [[0; 3], [INVALID_VALUE, INVALID_VALUE, INVALID_HANDLE]] {
        let got = [
            status!(cu, cuMemFree_v2(device)),
            status!(cu, cuMemFreeHost(pinned)),
            status!(cu, cuStreamDestroy_v2(stream)),
        ];
        assert_eq!(got, expected);
    }
    assert_eq!(
        status!(cu, cuDevicePrimaryCtxRelease_v2(1)),
        INVALID_CONTEXT
    );
    cu.assert_violations(&[DoubleFree; 4]);
}

#[test]
fn memory_must_go_back_to_its_own_deallocator() {
    let cu = Client::new();
    let (device, pinned) = (get!(cu, cuMemAlloc_v2(4)), get!(cu, cuMemAllocHost_v2(4)));
    assert_ne!(status!(cu, cuMemFree_v2(pinned as u64)), 0);
    assert_ne!(status!(cu, cuMemFreeHost(device as *mut c_void)), 0);
    assert_ne!(status!(cu, cuMemHostUnregister(pinned)), 0);
    assert_ne!(status!(cu, cuMemFreeAsync(device, null_mut())), 0);
    let primary = get!(cu, cuCtxGetCurrent());
    assert_ne!(status!(cu, cuCtxDestroy_v2(primary)), 0);
    cu.assert_violations(&[WrongDeallocator; 5]);
}

#[test]
fn stale_handles_and_addresses_are_refused() {
    let cu = Client::new();
    let (device, pinned, stream) = (cu.upload(&[1]), get!(cu, cuMemAllocHost_v2(4)), cu.stream());
    let (live, module) = (cu.upload(&[1]), cu.module());
    let function = get!(cu, cuModuleGetFunction(module, c"count".as_ptr()));
    ok!(cu, cuMemFree_v2(device));
    ok!(cu, cuMemFreeHost(pinned));
    ok!(cu, cuStreamDestroy_v2(stream));
    ok!(cu, cuModuleUnload(module));

    assert_eq!(status!(cu, cuMemsetD8_v2(device, 0, 4)), INVALID_VALUE);
    assert_eq!(status!(cu, cuMemcpyHtoD_v2(live, pinned, 4)), INVALID_VALUE);
    assert_eq!(status!(cu, cuStreamSynchronize(stream)), INVALID_HANDLE);
    assert_eq!(cu.launch(function, null_mut(), &[]), INVALID_HANDLE);
    cu.add(null_mut(), 1, device);
    assert_eq!(status!(cu, cuCtxSynchronize()), ILLEGAL_ADDRESS);
    cu.assert_violations(&[UseAfterFree; 5]);
}

#[test]
fn work_that_ran_but_was_never_awaited_still_holds_its_resources() {
    for awaited in [false, true] {
        let cu = Client::new();
        let (stream, module, data) = (cu.stream(), cu.module(), cu.upload(&[1]));
        let add = get!(cu, cuModuleGetFunction(module, c"add".as_ptr()));
        assert_eq!(
            cu.launch(add, stream, &[arg(&1u8), arg(&data), arg(&1u32)]),
            0
        );
        cu.sim.run_pending();
        if awaited {
            ok!(cu, cuStreamSynchronize(stream));
        }
        ok!(cu, cuMemFree_v2(data));
        ok!(cu, cuModuleUnload(module));
        cu.assert_violations(if awaited { &[] } else { &[FreedWhileInUse; 2] });
    }
}

#[test]
fn work_whose_memory_was_freed_faults() {
    let cu = Client::new();
    let stream = cu.stream();
    // Freeing any other kind would first let the work run.
    let data = get!(cu, cuMemAllocAsync(4, stream));
    ok!(cu, cuMemsetD32Async(data, 0, 1, stream));
    ok!(cu, cuMemFree_v2(data));
    assert_eq!(status!(cu, cuStreamSynchronize(stream)), ILLEGAL_ADDRESS);
    cu.assert_violations(&[FreedWhileInUse]);
}

#[test]
fn stream_ordered_memory_is_usable_only_between_its_allocation_and_its_free() {
    for ordered in [false, true] {
        let cu = Client::new();
        let (owner, other) = (cu.stream(), cu.stream());
        let data = get!(cu, cuMemAllocAsync(4, owner));
        if ordered {
            ok!(cu, cuStreamWaitEvent(other, cu.record(owner), 0));
        }
        cu.add(other, 1, data);
        if ordered {
            ok!(cu, cuStreamWaitEvent(owner, cu.record(other), 0));
        }
        ok!(cu, cuMemFreeAsync(data, owner));
        cu.assert_violations(if ordered {
            &[]
        } else {
            &[Race, FreedWhileInUse]
        });
        assert_eq!(
            status!(cu, cuCtxSynchronize()),
            if ordered { 0 } else { ILLEGAL_ADDRESS }
        );
    }
}

#[test]
fn a_context_must_outlive_what_is_in_it() {
    let cu = Client::new();
    cu.stream();
    ok!(cu, cuDevicePrimaryCtxRelease_v2(0));
    let own = get!(cu, cuCtxCreate_v2(0, 1));
    cu.upload(&[1]);
    ok!(cu, cuCtxDestroy_v2(own));
    cu.assert_violations(&[WrongDestroyOrder; 2]);
}

#[test]
fn handles_need_their_own_context_current() {
    let cu = Client::new();
    let (stream, data, count, event) = (
        cu.stream(),
        cu.upload(&[1]),
        cu.function(c"count"),
        get!(cu, cuEventCreate(0)),
    );
    cu.bind(1);
    assert_eq!(status!(cu, cuStreamSynchronize(stream)), INVALID_CONTEXT);
    assert_eq!(status!(cu, cuMemFree_v2(data)), INVALID_CONTEXT);
    assert_eq!(cu.launch(count, null_mut(), &[]), INVALID_CONTEXT);
    assert_eq!(
        status!(cu, cuEventRecord(event, null_mut())),
        INVALID_HANDLE
    );
    std::thread::scope(|scope| {
        scope.spawn(|| assert_eq!(status!(cu, cuMemAlloc_v2(&mut 0, 4)), INVALID_CONTEXT));
    });
    cu.assert_violations(&[WrongContext; 5]);
}

#[test]
fn a_value_of_the_wrong_kind_is_refused() {
    let cu = Client::new();
    let (data, host) = (cu.upload(&[1, 2]), [0u32]);
    assert_eq!(
        status!(cu, cuEventDestroy_v2(cu.stream().cast())),
        INVALID_HANDLE
    );
    assert_eq!(status!(cu, cuMemFree_v2(data + 4)), INVALID_VALUE);
    assert_eq!(
        status!(cu, cuMemcpyHtoD_v2(host.as_ptr() as u64, arg(&1u32), 4)),
        INVALID_VALUE
    );
    assert_eq!(
        status!(cu, cuMemcpyDtoH_v2(data as *mut c_void, data + 4, 4)),
        INVALID_VALUE
    );
    cu.assert_violations(&[InvalidHandle; 4]);
}

#[test]
fn a_range_must_stay_in_its_allocation_and_off_its_source() {
    let cu = Client::new();
    let data = cu.upload(&[1, 2, 3]);
    ok!(cu, cuMemsetD8_v2(data + 4, 0, 8));
    assert_eq!(status!(cu, cuMemsetD8_v2(data + 4, 0, 9)), INVALID_VALUE);
    ok!(cu, cuMemcpyDtoD_v2(data + 4, data, 4));
    ok!(cu, cuMemcpyDtoD_v2(data + 4, data, 5));
    cu.assert_violations(&[OutOfBounds, Misuse]);
}

#[test]
fn unordered_transfers_race_only_where_they_overlap_and_one_writes() {
    let cu = Client::new();
    let (first, second, data, copies) = (
        cu.stream(),
        cu.stream(),
        cu.upload(&[0; 3]),
        cu.upload(&[0; 2]),
    );
    ok!(cu, cuMemsetD32Async(data, 1, 1, first));
    ok!(cu, cuMemsetD32Async(data + 4, 1, 1, second));
    ok!(cu, cuMemcpyAsync(copies, data + 8, 4, first));
    ok!(cu, cuMemcpyAsync(copies + 4, data + 8, 4, second));
    cu.assert_violations(&[]);
    ok!(cu, cuMemcpyAsync(copies + 4, data, 4, second));
    cu.assert_violations(&[Race]);
}

#[test]
fn the_host_may_not_write_the_source_of_a_pending_upload() {
    let cu = Client::new();
    let (stream, data, pinned) = (cu.stream(), cu.upload(&[0]), get!(cu, cuMemAllocHost_v2(4)));
    // The device may write it first, though.
    ok!(cu, cuMemcpyDtoHAsync_v2(pinned, data, 4, stream));
    ok!(cu, cuMemcpyHtoDAsync_v2(data, pinned, 4, stream));
    ok!(cu, cuStreamSynchronize(stream));
    cu.assert_violations(&[]);

    ok!(cu, cuMemcpyHtoDAsync_v2(data, pinned, 4, stream));
    // SAFETY: the allocation holds a `u32`.
    unsafe { pinned.cast::<u32>().write(5) };
    ok!(cu, cuStreamSynchronize(stream));
    assert_eq!(cu.download(data), [5]);
    cu.assert_violations(&[Race]);
}

#[test]
fn a_host_function_may_not_call_the_driver() {
    unsafe extern "C" fn call_back(user: *mut c_void) {
        // SAFETY: the test passes this pair, and waits for the call.
        let (cu, seen) = unsafe { &*user.cast::<(Client, AtomicU32)>() };
        seen.store(status!(cu, cuDeviceGetCount(&mut 0)), Ordering::Relaxed);
    }
    let pair = (Client::new(), AtomicU32::new(0));
    ok!(
        pair.0,
        cuLaunchHostFunc(null_mut(), Some(call_back), arg(&pair))
    );
    ok!(pair.0, cuCtxSynchronize());
    assert_eq!(pair.1.load(Ordering::Relaxed), 800);
    pair.0.assert_violations(&[CallFromHostFunction]);
}

#[test]
fn a_2d_fill_sets_its_rows_or_nothing() {
    let cu = Client::new();
    let data = cu.upload(&[0; 5]);
    let fill = |pitch, value, height| {
        status!(
            cu,
            cuMemsetD2D32Async(data, pitch, value, 2, height, null_mut())
        )
    };
    assert_eq!(fill(12, 7, 2), 0);
    assert_eq!(
        [fill(4, 8, 2), fill(10, 8, 2), fill(12, 8, 3)],
        [INVALID_VALUE; 3]
    );
    assert_eq!(cu.download(data), [7, 7, 0, 7, 7]);
    cu.assert_violations(&[offload_sim::ViolationKind::OutOfBounds]);
}
