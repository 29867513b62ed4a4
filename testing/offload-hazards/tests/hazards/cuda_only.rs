//! What only CUDA can get wrong: the current context, resets, old drivers and binary images.

use offload::{ErrorKind, Image, In, InOut, Launch, cuda};
use offload_kernels::saxpy;
use offload_sim::{Builder, Mode, kind};

use crate::api::Api;
use crate::rig::{Rig, Saxpy, assert_fails, run_saxpy};

const CUBIN: &[u8] =
    include_bytes!("../../../../crates/offload-image/tests/fixtures/images/kernels-sm_86.cubin");
const NEWER_CUBIN: &[u8] =
    include_bytes!("../../../../crates/offload-image/tests/fixtures/images/kernels-sm_120.cubin");
const FATBIN: &[u8] =
    include_bytes!("../../../../crates/offload-image/tests/fixtures/images/plain.fatbin");

/// Every call that gives back something within a context.
const FREES: [&str; 7] = [
    "cuMemFree",
    "cuMemFreeAsync",
    "cuMemFreeHost",
    "cuMemHostUnregister",
    "cuModuleUnload",
    "cuEventDestroy",
    "cuStreamDestroy",
];

/// One handle of each kind. If `busy`, work on them is still pending.
fn handles<A: Api>(rig: &Rig<A>, busy: bool) -> impl Sized + use<A> {
    let (context, queue) = rig.open();
    let (any, saxpy) = (A::any(&context), rig.saxpy(&context));
    let hosts = [
        any.alloc_pinned(8).unwrap(),
        any.alloc_shared(8).unwrap(),
        any.register(vec![0.0; 8]).unwrap(),
    ];
    let (device, mut ordered) = (
        queue.upload(&[0.0; 8]).unwrap(),
        queue.alloc_ordered(8).unwrap(),
    );
    for x in &hosts {
        A::launch(
            &queue,
            &saxpy,
            Launch::linear(8, 8),
            (1.0, x, &mut ordered, 8),
        )
        .unwrap();
    }
    let event = A::event(&queue).unwrap();
    if !busy {
        queue.synchronize().unwrap();
    }
    (hosts, device, ordered, event, saxpy, queue, context)
}

/// Drops every kind of handle after `upset`, and returns how many frees were tried.
fn frees_after<A: Api>(rig: &Rig<A>, busy: bool, upset: impl FnOnce()) -> u64 {
    let handles = handles(rig, busy);
    upset();
    let before = rig.sim().calls();
    drop(handles);
    let calls = rig.sim().calls().since(&before);
    assert_eq!(calls.count("cuDevicePrimaryCtxRelease"), 1);
    assert_eq!(
        calls.count("cuDevicePrimaryCtxRetain") + calls.count("cuCtxCreate"),
        0
    );
    FREES.iter().map(|free| calls.count(free)).sum()
}

on_cuda! {
    fn once_a_destructor_has_seen_a_fault_no_more_frees_are_tried(rig) {
        for busy in [false, true] {
            rig.with(|builder| builder, |rig| assert!(frees_after(&rig, busy, || rig.sim().lose_device(0)) <= 1));
        }
    }

    fn once_a_wait_has_seen_a_fault_no_free_is_tried(rig) {
        let fault = || {
            rig.sim().lose_device(0);
            let context = rig.context_on(0);
            assert_fails(A::any(&context).memory_usage(), ErrorKind::DeviceLost, &["CUDA_ERROR_ILLEGAL_ADDRESS"]);
        };
        assert_eq!(frees_after(&rig, true, fault), 0);
    }

    fn after_a_foreign_reset_frees_are_skipped_and_our_retain_is_released(rig) {
        for (version, retained_again, busy) in [(13_000, false, false), (13_000, false, true), (13_000, true, false), (13_000, true, true), (11_040, false, true)] {
            rig.with(|builder| builder.driver_version(version), |rig| {
                let reset = || {
                    // SAFETY: nothing borrows host memory.
                    unsafe { rig.sim().reset_primary_context(0) };
                    if retained_again {
                        rig.sim().retain_primary_context(0);
                    }
                };
                assert_eq!(frees_after(&rig, busy, reset), 0);
            });
        }
    }

    fn after_the_driver_has_shut_down_frees_are_skipped(rig) {
        assert_eq!(frees_after(&rig, true, || rig.sim().shut_down_cuda()), 0);
    }

    fn host_memory_is_not_handed_out_after_a_foreign_reset(rig) {
        let pinned = A::any(&rig.context_on(0)).alloc_pinned::<u8>(8).unwrap();
        // SAFETY: nothing borrows host memory.
        unsafe { rig.sim().reset_primary_context(0) };
        rig.sim().retain_primary_context(0);
        assert_fails(pinned.read(), ErrorKind::DeviceLost, &["reset"]);
    }

    fn calls_and_drops_reach_their_own_context_whichever_is_current(rig) {
        let (context, queue) = rig.open();
        let saxpy = rig.saxpy(&context);
        let meddle = || rig.sim().bind_other_cuda_context(1);
        meddle();
        let (x, mut y) = (queue.upload(&[1.0]).unwrap(), queue.upload(&[1.0]).unwrap());
        meddle();
        A::launch(&queue, &saxpy, Launch::linear(1, 1), (2.0, &x, &mut y, 1)).unwrap();
        rig.sim().unbind_cuda_context();
        assert_eq!(queue.download(&y).unwrap(), [3.0]);

        drop(queue);
        let theirs = meddle();
        drop((x, y, saxpy, context));
        assert_eq!(rig.sim().current_cuda_context(), theirs);
    }

    fn a_destructor_is_tried_even_if_its_context_cannot_be_bound(rig) {
        let context = rig.context_on(0);
        let pinned = A::any(&context).alloc_pinned::<u8>(8).unwrap();
        rig.sim().fail("cuCtxPushCurrent", Mode::Once, 999);
        assert_eq!(pinned.close().unwrap_err().call(), Some("cuCtxPushCurrent_v2"));
        assert_eq!(rig.sim().ledger().count(kind::PINNED_MEMORY), 0);
    }

    fn a_failed_undo_is_reported_after_the_failure_that_caused_it(rig) {
        let context = rig.context_on(0);
        rig.sim().fail("cuMemHostGetDevicePointer", Mode::Once, 999);
        rig.sim().fail("cuMemHostUnregister", Mode::Once, 999);
        let error = offload::Error::from(A::any(&context).register(vec![0u8; 8]).unwrap_err());
        let undo: Vec<_> = error.undo_failures().iter().map(offload::Error::call).collect();
        assert_eq!((error.call(), undo), (Some("cuMemHostGetDevicePointer_v2"), vec![Some("cuMemHostUnregister")]));
    }

    fn the_oldest_supported_driver_works_and_an_older_one_says_what_is_needed(rig) {
        rig.with(|builder| builder.driver_version(11_040), |rig| run_saxpy::<A>(&rig.context_on(0)).unwrap());
        rig.with(|builder| builder.driver_version(11_010), |rig| drop(assert_fails(rig.devices(), ErrorKind::Unavailable, &["11.4"])));
    }

    fn binaries_are_checked_by_the_driver_where_it_can_and_by_the_image_elsewhere(rig) {
        for (version, image) in [(13_000, CUBIN), (11_040, CUBIN), (13_000, FATBIN)] {
            rig.with(|builder| builder.driver_version(version), |rig| {
                let (context, queue) = rig.open();
                // Included bytes have no alignment.
                let shifted = [&[0], image].concat();
                let module = A::load(&context, Image::new(&shifted[1..])).unwrap();
                let wrong = A::kernel::<(f32, In<f32>, InOut<f32>, u64)>(&module, "saxpy".into());
                assert_fails(wrong, ErrorKind::SignatureMismatch, &["parameter 3"]);
                if image == CUBIN {
                    assert_eq!(rig.sim().calls().count("cuFuncGetParamInfo") > 0, version == 13_000);
                }
                let saxpy = A::kernel::<Saxpy>(&module, "saxpy".into()).unwrap();
                let (x, mut y) = (queue.upload(&[1.0]).unwrap(), queue.upload(&[1.0]).unwrap());
                A::launch(&queue, &saxpy, Launch::linear(1, 1), (2.0, &x, &mut y, 1)).unwrap();
                assert_eq!(queue.download(&y).unwrap(), [3.0]);
            });
        }
        assert_fails(A::load(&rig.context_on(0), Image::new(NEWER_CUBIN)), ErrorKind::IncompatibleImage, &["sm_120", "sm_86"]);
    }

    fn typed_ptx_tells_integers_from_floats(rig) {
        let ptx = ".version 7.0\n.target sm_52\n.address_size 64\n.entry typed(.param .f32 a, .param .u32 b) { ret; }";
        let module = A::load(&rig.context_on(0), ptx.into()).unwrap();
        A::kernel::<(f32, i32)>(&module, "typed".into()).unwrap();
        let swapped = A::kernel::<(u32, f32)>(&module, "typed".into());
        assert_fails(swapped, ErrorKind::SignatureMismatch, &["takes (4-byte float, 4-byte integer)", "given (u32, f32)"]);
    }

    fn a_failed_build_carries_its_log(rig) {
        rig.sim().fail_next_build("line 3: no such register");
        let error = assert_fails(A::load(&rig.context_on(0), saxpy::IMAGE), ErrorKind::Build, &["no such register"]);
        assert_eq!((error.log(), error.code_name()), (Some("line 3: no such register"), Some("CUDA_ERROR_INVALID_PTX")));
    }

    fn shared_memory_is_safe_to_touch_without_concurrent_managed_access(rig) {
        rig.with(|builder| builder.concurrent_managed_access(false), |rig| {
            let (context, queue) = rig.open();
            let (mut shared, saxpy) = (A::any(&context).alloc_shared::<u8>(8).unwrap(), rig.saxpy(&context));
            let (x, mut y) = (queue.alloc(1).unwrap(), queue.alloc(1).unwrap());
            A::launch(&queue, &saxpy, Launch::linear(1, 1), (2.0, &x, &mut y, 1)).unwrap();
            shared.write().unwrap().fill(1);
            assert_eq!(queue.download(&shared).unwrap(), [1; 8]);
        });
    }
}

#[test]
fn a_successful_build_keeps_its_log_and_streams_take_priorities() {
    let sim = Builder::cuda().build();
    sim.log_next_build("used 8 registers");
    // SAFETY: the library is a simulator, which runs no code from the image.
    let (context, module) = unsafe {
        let context = cuda::Driver::open(sim.path())
            .unwrap()
            .device(0)
            .unwrap()
            .context()
            .unwrap();
        (context.clone(), context.load(saxpy::PTX).unwrap())
    };
    assert_eq!(module.log(), "used 8 registers");

    let urgent = *context.queue_priorities().unwrap().start();
    let (stream, mut priority) = (context.queue_with_priority(urgent).unwrap(), 0);
    // SAFETY: the stream is live, its context is current, and the pointer is valid.
    let status = unsafe {
        context
            .device()
            .driver()
            .as_raw()
            .cuStreamGetPriority
            .unwrap()(stream.as_raw(), &mut priority)
    };
    assert_eq!((status.0, priority), (0, -5));
}
