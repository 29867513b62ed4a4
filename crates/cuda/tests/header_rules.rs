//! Rules of `cuda.h` that are easy to break: the default streams, the current context, another
//! library's stream capture, and the driver's hold on host memory.
#![cfg(target_os = "linux")]

#[macro_use]
mod rig;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use cuda::sys::{CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, CUstreamCaptureMode as CaptureMode};
use cuda::{Context, ErrorKind, Launch, Ownership, Stream};
use offload_expect::assert_fails;
use offload_kernels::saxpy;
use offload_sim::Mode;
use rig::{driver, load_saxpy, machine, on};

fn legacy(context: &Context) -> Stream {
    // SAFETY: the legacy stream lasts as long as its context.
    unsafe { context.import_queue(CU_STREAM_LEGACY, Ownership::Borrowed) }.unwrap()
}

#[test]
fn a_wait_never_takes_another_contexts_legacy_stream_for_ours() {
    on(machine(), |sim, context, _| {
        let (legacy, mut values) = (legacy(context), context.alloc_pinned(2).unwrap());
        legacy.fill(&mut values, 7u8).unwrap();
        sim.bind_other_cuda_context(1);
        sim.fail("cuCtxSetCurrent", Mode::Once, 999);
        assert_fails(
            legacy.synchronize(),
            ErrorKind::Driver,
            &["cuCtxSetCurrent"],
        );
        assert_eq!(values.read().unwrap(), [7; 2]);

        // Now ours is current anyway.
        legacy.fill(&mut values, 8u8).unwrap();
        sim.fail("cuCtxSetCurrent", Mode::Once, 999);
        legacy.synchronize().unwrap();
        assert_eq!(values.read().unwrap(), [8; 2]);
    });
}

#[test]
fn a_free_never_goes_on_another_contexts_legacy_stream() {
    on(machine(), |sim, context, _| {
        let (legacy, pool) = (legacy(context), context.create_memory_pool().unwrap());
        let refused = legacy.alloc_from::<u8>(&pool, 2);
        assert_fails(refused, ErrorKind::Unsupported, &["legacy"]);
        let mut values = legacy.alloc_ordered(2).unwrap();
        legacy.fill(&mut values, 7u8).unwrap();
        sim.bind_other_cuda_context(1);
        sim.fail("cuCtxPushCurrent", Mode::Once, 999);
        drop(values);
        sim.disarm();
        legacy.synchronize().unwrap();
    });
}

#[test]
fn null_handles_and_the_per_thread_stream_are_refused() {
    on(machine(), |_, context, _| {
        // SAFETY: neither is taken.
        let (stream, null) = unsafe {
            (
                context.import_queue(CU_STREAM_PER_THREAD, Ownership::Borrowed),
                context
                    .device()
                    .import_context(null_mut(), Ownership::Borrowed),
            )
        };
        assert_fails(stream, ErrorKind::InvalidInput, &["per-thread"]);
        assert_fails(null, ErrorKind::InvalidInput, &["null"]);
        // SAFETY: null is refused.
        let module = unsafe { context.import_module(null_mut(), Ownership::Owned) };
        assert_fails(module, ErrorKind::InvalidInput, &["null"]);
        // SAFETY: as above.
        let pool = unsafe { context.import_memory_pool(null_mut(), Ownership::Owned) };
        assert_fails(pool, ErrorKind::InvalidInput, &["null"]);
    });
}

#[test]
fn a_call_replaces_only_the_top_of_the_context_stack_and_a_free_nothing() {
    on(machine(), |sim, context, stream| {
        let (driver, pinned) = (
            context.device().driver(),
            context.alloc_pinned::<u8>(1).unwrap(),
        );
        let (below, top) = (
            sim.bind_other_cuda_context(0),
            sim.retain_primary_context(1),
        );
        raw!(driver, cuCtxPushCurrent_v2(top as _));
        drop(pinned);
        assert_eq!(sim.current_cuda_context(), top);
        stream.upload(&[1]).unwrap();
        assert_eq!(sim.current_cuda_context(), context.as_raw() as usize);
        raw!(driver, cuCtxPopCurrent_v2(&mut null_mut()));
        assert_eq!(sim.current_cuda_context(), below);
    });
}

#[test]
fn freeing_works_during_another_librarys_capture_and_leaves_it_valid() {
    on(machine(), |_, context, theirs| {
        let (driver, stream) = (context.device().driver(), context.queue().unwrap());
        context.set_pool_limit(0).unwrap();
        let handles = || {
            (
                context.alloc::<u8>(1).unwrap(),
                context.alloc_pinned::<u8>(1).unwrap(),
                context.alloc_shared::<u8>(1).unwrap(),
                context.register(vec![0u8]).unwrap(),
                stream.alloc_ordered::<u8>(1).unwrap(),
                load_saxpy(context).unwrap(),
                context.create_memory_pool().unwrap(),
            )
        };
        let (here, elsewhere) = (handles(), handles());
        stream.synchronize().unwrap();

        let (global, mut graph) = (CaptureMode::CU_STREAM_CAPTURE_MODE_GLOBAL, null_mut());
        raw!(driver, cuStreamBeginCapture_v2(theirs.as_raw(), global));
        drop(here);
        thread::spawn(|| drop(elsewhere)).join().unwrap();
        raw!(driver, cuStreamEndCapture(theirs.as_raw(), &mut graph));
        raw!(driver, cuGraphDestroy(graph));

        let mut mode = global;
        raw!(driver, cuThreadExchangeStreamCaptureMode(&mut mode));
        assert_eq!(mode, global);
        assert!(context.take_cleanup_errors().is_empty());
    });
}

#[test]
fn sizes_at_the_ends_of_their_types_never_reach_an_occupancy_query() {
    on(
        machine().compute_capability(9, 0),
        |sim, context, stream| {
            let (saxpy, mut y) = (load_saxpy(context).unwrap(), stream.alloc(1).unwrap());
            let (x, before) = (stream.alloc(1).unwrap(), sim.call_count());
            for (group, shared) in [(0, 0), (u32::MAX, 0), (1, 1 << 32), (1, usize::MAX)] {
                saxpy.max_active_groups(group, shared).unwrap_err();
                saxpy.max_cooperative_groups(group, shared).unwrap_err();
                saxpy.max_cluster_size(group, shared).unwrap_err();
            }
            saxpy.suggested_group_size(usize::MAX).unwrap_err();
            let (launch, cluster) = (Launch::linear(1, 1), [u32::MAX; 3]);
            // SAFETY: the kernel is told of no elements.
            unsafe { stream.launch_in_clusters(&saxpy, launch, cluster, (0.0, x, &mut y, 0)) }
                .unwrap_err();
            assert_eq!(sim.call_count(), before);
        },
    );
}

#[test]
fn a_vector_that_a_fault_leaves_registered_is_not_given_back_to_be_freed() {
    on(machine(), |sim, context, _| {
        let values = vec![1u8, 2];
        let registered = values.as_ptr();
        sim.fail("cuMemHostGetDevicePointer", Mode::LoseDevices, 700);
        let returned = context.register(values).unwrap_err().into_vec();
        assert_eq!(sim.ledger().count(offload_sim::kind::REGISTERED_MEMORY), 1);
        assert_ne!(returned.as_ptr(), registered);
        assert_eq!(returned, [1, 2]);
    });
}

/// Counts the linker's log buffers that each thread has allocated and not freed.
struct LogCounter;

#[global_allocator]
static ALLOCATOR: LogCounter = LogCounter;
const LOG_BYTES: usize = (32 << 10) + 1;

thread_local! {
    static LIVE_LOGS: Cell<isize> = const { Cell::new(0) };
}

// SAFETY: the system's allocator does all the work.
unsafe impl GlobalAlloc for LogCounter {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_LOGS.set(LIVE_LOGS.get() + isize::from(layout.size() == LOG_BYTES));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        LIVE_LOGS.set(LIVE_LOGS.get() - isize::from(layout.size() == LOG_BYTES));
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(memory, layout) }
    }
}

#[test]
fn a_linker_that_outlives_its_link_keeps_its_log_buffers() {
    let outcomes = [
        (None, 0),
        (Some(("cuLinkComplete", Mode::Once)), 0),
        (Some(("cuLinkDestroy", Mode::Once)), 2),
        (Some(("cuLinkComplete", Mode::LoseDevices)), 2),
    ];
    for (fault, kept) in outcomes {
        on(machine(), |sim, context, _| {
            if let Some((function, mode)) = fault {
                sim.fail(function, mode, if mode == Mode::Once { 999 } else { 700 });
            }
            let before = LIVE_LOGS.get();
            // SAFETY: this is our own kernel.
            drop(unsafe { context.linker().image("saxpy", saxpy::PTX).link() });
            assert_eq!(LIVE_LOGS.get() - before, kept, "{fault:?}");
        });
    }
}

#[test]
fn an_uncorrectable_error_loses_the_context() {
    for (code, name) in [(214, "ECC"), (220, "NVLINK")] {
        let sim = machine().build();
        let context = driver(&sim).unwrap().device(0).unwrap().context().unwrap();
        let stream = context.queue().unwrap();
        let mut values = stream.alloc(2).unwrap();
        stream.fill(&mut values, 7u8).unwrap();
        sim.fail("cuStreamSynchronize", Mode::Once, code);
        assert_fails(stream.synchronize(), ErrorKind::DeviceLost, &[name]);
        assert_fails(stream.synchronize(), ErrorKind::DeviceLost, &[name]);
        assert_fails(stream.download(&values), ErrorKind::DeviceLost, &[name]);
    }
}

#[test]
fn the_first_copy_between_devices_enables_peer_access_or_does_without() {
    const TOO_MANY_PEERS: u32 = 711;
    for (has_link, is_refused) in [(true, false), (true, true), (false, false)] {
        on(machine().peer_access(has_link), |sim, context, stream| {
            if is_refused {
                sim.fail("cuCtxEnablePeerAccess", Mode::Once, TOO_MANY_PEERS);
            }
            let other = driver(sim).unwrap().device(1).unwrap().context().unwrap();
            let theirs = other.queue().unwrap().upload(&[7u8; 4]).unwrap();
            let mut ours = stream.alloc(4).unwrap();
            (0..3).for_each(|_| stream.copy(&mut ours, &theirs).unwrap());
            assert_eq!(stream.download(&ours).unwrap(), [7; 4]);
            assert_eq!(
                sim.calls().count("cuCtxEnablePeerAccess"),
                u64::from(has_link)
            );
            assert_eq!(context.enable_peer_access(&other).is_ok(), has_link);
        });
    }
}

#[test]
fn graphs_are_built_while_another_thread_waits_for_the_context() {
    on(machine(), |sim, context, stream| {
        let (kernel, x) = (
            load_saxpy(context).unwrap(),
            stream.upload(&[1.0; 2]).unwrap(),
        );
        let (mut y, mut z) = (stream.alloc(2).unwrap(), stream.alloc(2).unwrap());
        let (driver, is_done) = (driver(sim).unwrap(), AtomicBool::new(false));
        let mut build = || {
            let mut recording = stream.record();
            recording.fill(&mut y, 10.0)?;
            for _ in 0..1000 {
                // SAFETY: both buffers have two elements.
                unsafe { recording.launch(&kernel, Launch::linear(2, 2), (2.0, &x, &mut y, 2)) }?;
            }
            recording.copy(&mut z, &y)?;
            stream.replay(&recording.finish()?)
        };
        thread::scope(|scope| {
            scope.spawn(|| {
                raw!(driver, cuCtxSetCurrent(context.as_raw()));
                while !is_done.load(Relaxed) {
                    raw!(driver, cuCtxSynchronize());
                }
            });
            let built = (0..10).try_for_each(|_| build());
            is_done.store(true, Relaxed);
            built.unwrap();
        });
        assert_eq!(stream.download(&z).unwrap(), [2010.0; 2]);
        assert_eq!(sim.calls().count("cuStreamBeginCapture"), 0);
    });
}

#[test]
fn a_kernels_own_bounds_and_shared_memory_limit_its_launches() {
    const PTX: &str = ".version 7.0 .target sm_75 .address_size 64
        .func never_called() { .shared .u32 own[500]; st.volatile.shared.u32 [own], 0; }
        .entry k() .maxntid 64, 2 { .shared .u32 tile[1000]; st.volatile.shared.u32 [tile], 0; }";
    on(machine(), |_, context, stream| {
        // SAFETY: this is our own kernel.
        let kernel = unsafe { context.load(PTX) }
            .unwrap()
            .kernel::<()>("k")
            .unwrap();
        let room = context.info().limits.shared_bytes - 4000;
        assert_eq!(
            (kernel.limits().group_items, kernel.limits().shared_bytes),
            (128, room)
        );
        // SAFETY: it touches only its own shared memory.
        let launch = |items, bytes| unsafe {
            stream.launch(
                &kernel,
                Launch::groups([1], [items]).shared_bytes(bytes),
                (),
            )
        };
        launch(128, room as usize).unwrap();
        assert!(launch(129, 0).unwrap_err().call().is_none());
        assert!(launch(1, room as usize + 1).unwrap_err().call().is_none());
        stream.synchronize().unwrap();
    });
}
