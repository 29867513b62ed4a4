//! Work runs when it is waited for, and no sooner.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::Barrier;

use cuda_sys::{CU_STREAM_PER_THREAD, CUstream};
use offload_sim::Builder;

use crate::client::*;

#[test]
fn waiting_for_one_stream_runs_only_what_it_depends_on() {
    let cu = Client::new();
    let (producer, consumer, data) = (cu.stream(), cu.stream(), cu.upload(&[0]));
    cu.add(producer, 1, data);
    let first = cu.record(producer);
    cu.add(producer, 10, data);
    ok!(cu, cuStreamSynchronize(consumer));
    assert_eq!(cu.download(data), [0]);

    ok!(cu, cuStreamWaitEvent(consumer, first, 0));
    // Recording again does not change what the stream waits for.
    ok!(cu, cuEventRecord(first, producer));
    ok!(cu, cuStreamSynchronize(consumer));
    assert_eq!(cu.download(data), [1]);
    ok!(cu, cuEventSynchronize(first));
    assert_eq!(cu.download(data), [11]);
    cu.assert_violations(&[]);
}

#[test]
fn the_legacy_stream_orders_with_blocking_streams_only() {
    let cu = Client::new();
    let (blocking, data) = (get!(cu, cuStreamCreate(0)), cu.upload(&[0]));
    ok!(cu, cuMemsetD32_v2(data, 100, 1));
    cu.add(blocking, 1, data);
    cu.add(CU_STREAM_PER_THREAD, 2, data);
    cu.add(cu.stream(), 10, data);
    assert_eq!(cu.download(data), [103]);
}

#[test]
fn a_synchronous_upload_is_done_with_its_source_but_not_yet_on_the_device() {
    let cu = Client::new();
    let (stream, data) = (cu.stream(), cu.upload(&[0]));
    let (mut source, mut early) = (1u32, 9u32);
    ok!(cu, cuMemcpyHtoD_v2(data, arg(&source), 4));
    source = 2;
    ok!(
        cu,
        cuMemcpyDtoHAsync_v2((&raw mut early).cast(), data, 4, stream)
    );
    assert_eq!(early, 9);
    ok!(cu, cuStreamSynchronize(stream));
    assert_eq!((early, cu.download(data), source), (0, [1], 2));
}

#[test]
fn fills_repeat_their_pattern_over_memory_that_starts_dirty() {
    let cu = Client::new();
    let data = get!(cu, cuMemAlloc_v2(24));
    ok!(cu, cuMemsetD8_v2(data, 1, 4));
    ok!(cu, cuMemsetD16_v2(data + 4, 0x0203, 2));
    ok!(cu, cuMemsetD32_v2(data + 8, 4, 3));
    assert_eq!(status!(cu, cuMemsetD32_v2(data + 2, 0, 1)), INVALID_VALUE);
    assert_eq!(
        cu.download(data),
        [0x0101_0101, 0x0203_0203, 4, 4, 4, 0xA5A5_A5A5]
    );
}

#[test]
fn polls_advance_by_amounts_that_the_seed_fixes() {
    let polls = |seed| {
        let cu = Client::with(Builder::cuda().seed(seed));
        let (stream, data) = (cu.stream(), cu.upload(&[0]));
        let round = |_| {
            ok!(cu, cuMemsetD32Async(data, 1, 1, stream));
            (0..100)
                .position(|_| status!(cu, cuStreamQuery(stream)) == 0)
                .unwrap()
        };
        (0..32).map(round).collect::<Vec<_>>()
    };
    let first = polls(1);
    assert!(
        first.contains(&0) && first.iter().any(|&misses| misses > 0),
        "{first:?}"
    );
    assert_eq!(first, polls(1));
    assert_ne!(first, polls(2));
}

#[test]
fn events_measure_simulated_time() {
    let cu = Client::new();
    let stream = cu.stream();
    let start = cu.record(stream);
    let (data, never_recorded) = (get!(cu, cuMemAlloc_v2(1 << 20)), get!(cu, cuEventCreate(0)));
    ok!(cu, cuMemsetD8Async(data, 0, 1 << 20, stream));
    let end = cu.record(stream);
    assert_eq!(
        status!(cu, cuEventElapsedTime(&mut 0.0, start, end)),
        NOT_READY
    );
    assert_eq!(
        status!(cu, cuEventElapsedTime(&mut 0.0, start, never_recorded)),
        INVALID_HANDLE
    );
    ok!(cu, cuEventSynchronize(end));
    assert!(get!(cu, cuEventElapsedTime(start, end)) > 0.05);
}

#[test]
fn a_host_function_holds_its_stream_but_not_the_driver() {
    unsafe extern "C" fn meet(barrier: *mut c_void) {
        // SAFETY: the test passes a barrier, and waits for the call.
        unsafe { &*barrier.cast::<Barrier>() }.wait();
    }
    let cu = Client::new();
    let (stream, data, barrier) = (cu.stream(), cu.upload(&[0]), Barrier::new(2));
    ok!(cu, cuLaunchHostFunc(stream, Some(meet), arg(&barrier)));
    cu.add(stream, 1, data);
    cu.sim.run_pending();
    assert_eq!(status!(cu, cuStreamQuery(stream)), NOT_READY);
    assert_eq!(cu.download(data), [0]);
    barrier.wait();
    ok!(cu, cuStreamSynchronize(stream));
    assert_eq!(cu.download(data), [1]);
}

#[test]
fn a_destroyed_stream_still_finishes_its_work() {
    let cu = Client::new();
    let (stream, data) = (cu.stream(), cu.upload(&[0]));
    cu.add(stream, 1, data);
    ok!(cu, cuStreamDestroy_v2(stream));
    ok!(cu, cuCtxSynchronize());
    assert_eq!(cu.download(data), [1]);
    cu.assert_violations(&[]);
}

#[test]
fn a_stream_that_nobody_waits_for_stays_bounded() {
    const LAUNCHES: u32 = 20_000;
    let cu = Client::new();
    let (stream, add, data) = (cu.stream(), cu.function(c"add"), cu.upload(&[0]));
    for _ in 0..LAUNCHES {
        assert_eq!(
            cu.launch(add, stream, &[arg(&1u8), arg(&data), arg(&1u32)]),
            0
        );
    }
    assert_eq!(cu.download(data), [LAUNCHES - 4096]);
    let calls = cu.sim.calls();
    assert_eq!(
        (calls.count("cuLaunchKernel"), calls.in_order().len()),
        (LAUNCHES.into(), 16384)
    );
}

#[test]
fn many_threads_can_share_a_stream() {
    let cu = Client::new();
    let (stream, add, data) = (
        cu.stream() as usize,
        cu.function(c"add") as usize,
        cu.upload(&[0]),
    );
    std::thread::scope(|scope| {
        for _ in 0..8 {
            scope.spawn(|| {
                cu.bind(0);
                for _ in 0..200 {
                    assert_eq!(
                        cu.launch(add as _, stream as _, &[arg(&1u8), arg(&data), arg(&1u32)]),
                        0
                    );
                    ok!(cu, cuStreamSynchronize(stream as _));
                }
            });
        }
    });
    assert_eq!(cu.download(data), [1600]);
    ok!(cu, cuStreamQuery(null_mut()));
}

#[test]
fn a_free_and_a_copy_from_host_to_host_block_until_earlier_work_has_run() {
    let calls: [fn(&Client, [u64; 2], CUstream); 3] = [
        |cu, [device, _], _| ok!(cu, cuMemFree_v2(device)),
        |cu, [_, host], _| ok!(cu, cuMemFreeHost(host as _)),
        |cu, [_, host], stream| ok!(cu, cuMemcpyAsync(host, host + 4, 4, stream)),
    ];
    for call in calls {
        let cu = Client::new();
        let (stream, data) = (cu.stream(), cu.upload(&[0]));
        let memory = [cu.upload(&[0]), get!(cu, cuMemAllocHost_v2(8)) as u64];
        cu.add(stream, 1, data);
        cu.sim.hold(0);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                cu.sim.wait_until_blocked(1);
                cu.sim.release(0);
            });
            call(&cu, memory, stream);
        });
        assert_eq!(cu.download(data), [1]);
        cu.assert_violations(&[]);
    }
}
